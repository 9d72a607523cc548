//! `costate doctor`

use std::fs;

use anyhow::{Result, ensure};
use costate::engine::{self, Device, Hardware};
use serde_json::{Value, json};

use super::output::{Format, Report};

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    format: Format,
}

/// What came of running a program on a device.
struct Finding {
    asked: Device,
    /// The device that the engine started on, if it did.
    opened: Option<Device>,
    error: Option<String>,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let processors = [Device::Cpu, Device::TorchCpu].map(Finding::of);
        let devices: Vec<_> = processors.into_iter().chain(gpus()).collect();
        let (auto, driver) = (Finding::of(Device::Auto), driver());

        let report = Report::new()
            .line("driver", driver.as_deref().unwrap_or("no NVIDIA driver is loaded"))
            .key("driver", &driver)
            .key("devices", devices.iter().map(Finding::json).collect::<Vec<_>>())
            .key("auto", auto.json());
        let line = |report: Report, found: &Finding| report.row(found.cells());
        self.format.print(devices.iter().chain([&auto]).fold(report, line))?;
        ensure!(auto.error.is_none(), "the default device does not work");
        Ok(())
    }
}

impl Finding {
    fn of(asked: Device) -> Self {
        let engine = engine::open(Hardware { device: asked, threads: None });
        let opened = engine.as_ref().ok().map(|engine| engine.device());
        let outcome = engine.and_then(|engine| engine::prove(&*engine));
        Self { asked, opened, error: outcome.err().map(|error| error.to_string()) }
    }

    fn device(&self) -> Device {
        self.opened.unwrap_or(self.asked)
    }

    fn cells(&self) -> [String; 2] {
        let device = self.device();
        let verdict = match &self.error {
            Some(error) => format!("does not work: {error}"),
            None if device == self.asked => format!("works, on engine {}", device.engine()),
            None => format!("picks {device}"),
        };
        [self.asked.to_string(), verdict]
    }

    fn json(&self) -> Value {
        json!({
            "device": self.device().to_string(),
            "engine": self.device().engine(),
            "works": self.error.is_none(),
            "error": self.error,
        })
    }
}

/// Each GPU that the driver lists or that an engine opens. `cuda:0` is there in any case, so that
/// the report says why there is none.
fn gpus() -> impl Iterator<Item = Finding> {
    let listed = fs::read_dir("/proc/driver/nvidia/gpus").map_or(0, Iterator::count);
    (0..).map_while(move |index| {
        let found = Finding::of(Device::Cuda(index));
        (index < listed.max(1) || found.opened.is_some()).then_some(found)
    })
}

/// How the NVIDIA driver describes itself.
fn driver() -> Option<String> {
    let text = fs::read_to_string("/proc/driver/nvidia/version").ok()?;
    let description = text.lines().next()?.trim_start_matches("NVRM version:");
    Some(description.split_whitespace().collect::<Vec<_>>().join(" "))
}
