//! `costate serve`

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use costate::grpc;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{options::Local, report};

#[derive(clap::Args)]
pub struct Serve {
    /// The address to listen on. Port 0 takes any free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    listen: String,
    /// How many trainings run at once, and how many evaluations and checks. Others wait their turn
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    local: Local,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        let service = self.local.service(self.jobs)?;
        let listener = TcpListener::bind(&self.listen).await;
        let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
        self.local.create_store()?;
        let shutdown = interrupted()?;

        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            tracing::warn!("there is no authentication: whoever reaches {address} can use it");
        }
        report::print(format_args!("listening on {address}"))?;
        Ok(grpc::serve(service, listener, shutdown).await?)
    }
}

/// Catches SIGINT and SIGTERM from now on, and resolves at the first.
fn interrupted() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
