//! The log, on standard error. `RUST_LOG` sets its level.

use std::{
    io::{self, IsTerminal},
    panic,
    process::ExitCode,
};

use anyhow::Result;
use tracing_subscriber::EnvFilter;

/// A client prints its job's failure itself, but only the log has an engine's warnings.
const CLIENT_FILTER: &str = "costate::engine=warn";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    /// Lines for people
    Text,
    /// One object on each line
    Json,
}

impl LogFormat {
    /// Puts the error that ends a server in its JSON log, where a plain line would be dropped.
    pub fn record(self, outcome: Result<ExitCode>) -> Result<ExitCode> {
        match (self, outcome) {
            (Self::Json, Err(error)) if tracing::enabled!(tracing::Level::ERROR) => {
                tracing::error!(error = super::explain(&error), "the server cannot run");
                Ok(ExitCode::FAILURE)
            }
            (_, outcome) => outcome,
        }
    }
}

/// Starts a server's log in this format, or with none a client's.
pub fn start(server: Option<LogFormat>) {
    let usual = if server.is_some() { "info" } else { CLIENT_FILTER };
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_default_env().unwrap_or_else(|_| usual.into()))
        .with_writer(io::stderr)
        // Its report of a failed write would panic, and a log on a full disk must cost no call.
        .log_internal_errors(false)
        .with_target(false);
    match server {
        Some(LogFormat::Json) => {
            log.json().flatten_event(true).with_span_list(false).init();
            panic::set_hook(Box::new(|panic| tracing::error!(%panic, "a bug in Costate")));
        }
        _ => log.with_ansi(io::stderr().is_terminal()).init(),
    }
}

#[cfg(test)]
mod tests {
    use tracing::{Level, enabled};

    #[test]
    fn a_client_logs_only_the_warnings_of_engines() {
        let subscriber = tracing_subscriber::fmt().with_env_filter(super::CLIENT_FILTER).finish();
        tracing::subscriber::with_default(subscriber, || {
            assert!(enabled!(target: "costate::engine", Level::WARN));
            assert!(enabled!(target: "costate::engine::torch", Level::WARN));
            assert!(!enabled!(target: "costate::engine", Level::INFO));
            assert!(!enabled!(target: "costate::grpc::jobs", Level::WARN));
        });
    }
}
