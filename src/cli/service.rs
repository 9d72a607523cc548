//! The options that say which service a command uses: one in this process, or a server.

use std::{
    env, fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use costate::{
    grpc::{self, Client, Credentials, JobOptions, Service},
    plugin::{Catalog, Sandbox},
    store::{Location, Store},
};
use sysinfo::System;
use tonic::transport::{Certificate, Identity};

use super::options::seconds;

/// What a service in this process works with.
///
/// The variables of these two options and of `--server` are read by hand, so that a flag for a local
/// service outranks a variable for a server, and the reverse.
#[derive(Args)]
pub struct Local {
    /// The stored policies: a folder, or s3://BUCKET/PREFIX [env: COSTATE_STORE] [default: ./costate-store]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// A folder of plugins, where libNAME.so is the model NAME [env: COSTATE_PLUGINS]
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// How long a plugin may take to define its model
    #[arg(long, env = "COSTATE_PLUGIN_TIMEOUT", value_name = "SECONDS")]
    #[arg(default_value = "30", value_parser = seconds)]
    plugin_timeout: Duration,
}

/// A server, and the way in.
#[derive(Args)]
#[command(next_help_heading = "Service")]
pub struct Remote {
    /// The server to use: HOST:PORT, https://HOST:PORT or unix:PATH [env: COSTATE_SERVER]
    #[arg(long, value_name = "ADDR")]
    server: Option<String>,
    /// A file with the token to show it [default: the token in COSTATE_TOKEN]
    #[arg(long, env = "COSTATE_TOKEN_FILE", value_name = "FILE")]
    #[arg(hide_env_values = true)]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust these authorities in place of the system's
    #[arg(long, env = "COSTATE_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Use TLS, and show this certificate
    #[arg(long, env = "COSTATE_CERT", value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, env = "COSTATE_KEY", value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
}

/// Either of them.
#[derive(Args)]
#[command(mut_arg("server", |server| server.conflicts_with_all(["store", "plugins"])))]
pub struct Target {
    #[command(flatten)]
    remote: Remote,
    #[command(flatten)]
    pub local: Local,
}

impl Local {
    pub fn store(&self) -> Location {
        self.store.clone().or(variable("COSTATE_STORE")).unwrap_or("./costate-store".into()).into()
    }

    pub fn service(&self, jobs: JobOptions, policy_memory: u64) -> Result<Service> {
        let plugins = self.plugins.clone().or(variable("COSTATE_PLUGINS"));
        let catalog = Catalog::new(plugins, self.sandbox()?)?;
        Ok(Service::new(catalog, Store::with_budget(self.store(), policy_memory)?, jobs)?)
    }

    pub fn sandbox(&self) -> Result<Sandbox> {
        // This path is the running program even after an upgrade has replaced its file.
        let running = PathBuf::from("/proc/self/exe");
        let program = if running.exists() { running } else { env::current_exe()? };
        Ok(Sandbox::new(program, self.plugin_timeout))
    }
}

impl Remote {
    pub async fn client(&self) -> Result<Client> {
        let address = self.address().context("this needs a server: give --server ADDR")?;
        let connection = grpc::connect_with(&address, self.credentials()?).await;
        connection.with_context(|| format!("cannot reach a server at {address}"))
    }

    fn address(&self) -> Option<String> {
        self.server.clone().or(variable("COSTATE_SERVER"))
    }

    /// No option takes the token itself, as other users can read a command line.
    fn credentials(&self) -> Result<Credentials> {
        let token = self.token_file.as_deref().map(|file| {
            // The path is left out: it may be the token, given by mistake.
            let bytes = fs::read(file).context("cannot read the file of --token-file")?;
            anyhow::Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
        });
        let identity = self.cert.as_deref().zip(self.key.as_deref());
        let identity =
            identity.map(|(cert, key)| anyhow::Ok(Identity::from_pem(pem(cert)?, pem(key)?)));
        Ok(Credentials {
            token: token.transpose()?.or(variable("COSTATE_TOKEN")),
            authorities: self.ca.as_deref().map(pem).transpose()?.map(Certificate::from_pem),
            identity: identity.transpose()?,
        })
    }
}

impl Target {
    pub fn is_remote(&self) -> bool {
        self.local.store.is_none()
            && self.local.plugins.is_none()
            && self.remote.address().is_some()
    }

    pub async fn client(&self) -> Result<Client> {
        if self.is_remote() {
            return self.remote.client().await;
        }
        let jobs = JobOptions {
            at_once: NonZeroUsize::MIN,
            queue: 1,
            memory: total_memory(),
            folder: None,
            checkpoint_interval: Duration::MAX,
        };
        Ok(grpc::in_process(self.local.service(jobs, u64::MAX)?))
    }
}

/// The bytes that the machine has, or that its container may use.
pub fn total_memory() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
}

fn variable<T: From<String>>(name: &str) -> Option<T> {
    env::var(name).ok().filter(|value| !value.is_empty()).map(T::from)
}

fn pem(file: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        String::from_utf8_lossy(&bytes).contains("-----BEGIN"),
        "{} is not PEM",
        file.display()
    );
    Ok(bytes)
}
