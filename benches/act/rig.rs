//! A store that holds the policy, and servers of it.

use std::{
    io::{BufRead, BufReader},
    num::NonZeroUsize,
    ops::ControlFlow,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
};

use anyhow::{Context, Result, ensure};
use costate::{
    engine::{Device, Hardware},
    grpc::{self, Client, proto},
    policy::Actor,
    solver::{Algorithm, Settings, train},
    store::Store,
};
use costate_models::Hjb;
use costate_sdk::Mdp;
use tempfile::TempDir;

pub const DIM: usize = 10;
pub const LIVE: &str = "hjb:live";
/// The store has a further copy of the policy for each, so that each has one to load.
pub const PROMOTIONS: u32 = 100;

pub struct Rig {
    pub actor: Actor,
    folder: TempDir,
}

/// `costate serve`, which is killed when dropped.
pub struct Server {
    pub tcp: String,
    pub unix: String,
    process: Child,
    /// Its own, or the next server would resume the trainings that were its load.
    _jobs: TempDir,
}

impl Rig {
    pub async fn new() -> Result<Self> {
        let model = Hjb { dim: DIM, ..Hjb::default() }.trace()?;
        let settings = Settings {
            algorithm: Algorithm::HybridNow,
            widths: Some(vec![64, 64]),
            max_steps: Some(50),
            passes: Some(1),
            ..Settings::default()
        };
        let hardware = Hardware { device: Device::Cpu, threads: None };
        let policy =
            Arc::new(train(&model, &settings, hardware, &mut |_| ControlFlow::Continue(()))?);
        ensure!(policy.provenance.algorithm == "hybrid-now", "a baseline has no network to time");
        let folder = TempDir::new()?;
        let store = Store::open(folder.path().join("store"))?;
        for _ in 0..=PROMOTIONS {
            store.publish("hjb", Arc::clone(&policy)).await?;
        }
        Ok(Self { actor: Actor::new(policy)?, folder })
    }

    /// A new server, on which the first version is live.
    pub async fn serve(&self) -> Result<Server> {
        let socket = format!("--listen=unix:{}", self.folder.path().join("socket").display());
        let jobs = TempDir::new()?;
        let mut process = Command::new(env!("CARGO_BIN_EXE_costate"))
            .args(["serve", "--store=store", "--listen=127.0.0.1:0", &socket])
            .arg(format!("--jobs={}", cores()))
            .arg(format!("--jobs-dir={}", jobs.path().display()))
            .current_dir(&self.folder)
            .env("RUST_LOG", "error")
            .stdout(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(process.stdout.take().context("no output")?).lines();
        let mut addresses =
            lines.map_while(|line| Some(line.ok()?.strip_prefix("listening on ")?.to_owned()));
        let (tcp, unix) = addresses.next().zip(addresses.next()).context("no server started")?;
        let server = Server { tcp, unix, process, _jobs: jobs };
        promote(&mut grpc::connect(&server.tcp).await?, 1).await?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub async fn promote(client: &mut Client, version: u32) -> Result<()> {
    let (policy, label) = (format!("hjb:{version}"), "live".to_owned());
    client.promote(proto::PromoteRequest { policy, label, ..Default::default() }).await?;
    Ok(())
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}
