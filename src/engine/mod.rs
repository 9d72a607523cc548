//! Engines: take programs, and run them on many samples. They know nothing of control.

pub mod cpu;
mod device;
mod launch;
mod proof;
mod tape;
#[cfg(feature = "torch")]
pub mod torch;

use std::{path::Path, sync::Once};

pub use device::{Device, Hardware};
pub use launch::{Draw, Launch, Purpose, Update};
pub use proof::prove;
use serde::{Deserialize, Serialize};

use crate::{Result, program::Program};

/// A file that exists wherever an NVIDIA GPU can be reached, in containers too.
const NVIDIA_DRIVER: &str = "/dev/nvidiactl";

/// A place to run programs.
pub trait Engine {
    /// The device that it runs on, which is never [`Device::Auto`].
    fn device(&self) -> Device;

    /// Compiles a program.
    fn load(&self, program: &Program, precision: Precision) -> Result<Box<dyn Runner>>;
}

/// A compiled program, with its own copy of the weights and inputs that it works on.
///
/// Weights and inputs must be set before a launch that reads them.
pub trait Runner {
    /// Sets the weights that a bank has at `date`, which is every date if the bank is shared. Any
    /// beyond the bank's length are ignored.
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()>;

    /// The weights that the trained bank has at `date`.
    fn trained_weights(&self, date: usize) -> Result<Vec<f64>>;

    /// Sets the inputs, sample after sample. A launch of more samples goes round them again.
    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()>;

    /// Returns the outputs, sample after sample.
    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>>;

    /// Takes one gradient step per update, each as [`Launch::at_step`] says.
    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()>;

    /// The gradient of a shared bank, summed over samples, for an optimiser on the host. The bank's
    /// weights must be set again before the next launch, and a descent must start afresh.
    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>>;
}

/// The numbers that an engine computes with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    /// About 7 digits.
    #[default]
    Float32,
    /// About 16 digits, at half the speed.
    Float64,
}

impl Precision {
    /// The share of its size by which rounding may move a number that took many operations.
    pub fn slack(self) -> f64 {
        match self {
            Self::Float32 => 1e-5,
            Self::Float64 => 1e-12,
        }
    }
}

/// Starts the engine that `hardware` asks for.
pub fn open(hardware: Hardware) -> Result<Box<dyn Engine>> {
    let cpu = || Ok(Box::new(cpu::CpuEngine::new(hardware.threads)?) as _);
    match hardware.device {
        Device::Cpu => cpu(),
        Device::Auto if !Path::new(NVIDIA_DRIVER).exists() => cpu(),
        Device::Auto => open(Hardware { device: Device::Cuda(0), ..hardware }).or_else(|why| {
            static SAID: Once = Once::new();
            SAID.call_once(|| tracing::warn!("using the CPU though there is a GPU, as {why}"));
            cpu()
        }),
        #[cfg(feature = "torch")]
        Device::TorchCpu => {
            // A later job may want the GPU. If that cannot work, it is told why then.
            _ = Path::new(NVIDIA_DRIVER).exists().then(torch::cuda::register);
            Ok(Box::new(torch::EagerEngine::new()))
        }
        #[cfg(feature = "torch")]
        Device::Cuda(index) => Ok(Box::new(torch::cuda::open(index)?)),
        #[cfg(not(feature = "torch"))]
        device => Err(crate::Error::Unsupported(format!(
            "device `{device}` needs libtorch, which this build lacks: build with `make build`, \
             or use device `cpu`"
        ))),
    }
}
