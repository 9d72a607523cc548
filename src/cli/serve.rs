//! `costate serve`

use std::{io, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use costate::{
    access::{Access, AccessFiles, Role},
    grpc::{JobOptions, Listener, Server},
    store::Location,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    logging::LogFormat,
    options::seconds,
    output,
    service::{Local, total_memory},
};

const MAX_QUEUE: i64 = 100_000;

#[derive(clap::Args)]
pub struct Serve {
    /// HOST:PORT or unix:PATH to listen on. Repeat it for more. Port 0 takes any free port
    #[arg(long, env = "COSTATE_LISTEN", value_name = "ADDR", value_delimiter = ',')]
    #[arg(default_value = "127.0.0.1:50051")]
    listen: Vec<String>,
    /// Where to offer /metrics and /ready over HTTP
    #[arg(long, env = "COSTATE_METRICS", value_name = "ADDR")]
    metrics: Option<String>,
    #[command(flatten)]
    local: Local,
    /// The most memory for loaded policies, such as 512MiB [default: half of the machine's]
    #[arg(long, env = "COSTATE_POLICY_MEMORY", value_name = "SIZE")]
    policy_memory: Option<ByteSize>,
    /// How long open calls have to end after SIGTERM
    #[arg(long, env = "COSTATE_DRAIN", value_name = "SECONDS")]
    #[arg(default_value = "5", value_parser = seconds)]
    drain: Duration,
    /// Compute for the program that started it: at the usual priority, with no job kept on disk and
    /// no policy loaded ahead, until standard input closes
    #[arg(long, conflicts_with = "jobs_dir")]
    attached: bool,
    /// How to write the log, which goes to standard error
    #[arg(long, env = "COSTATE_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    guards: Guards,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Jobs")]
struct Jobs {
    /// How many trainings run at once, and how many evaluations and checks. Others wait their turn
    #[arg(long, env = "COSTATE_JOBS", value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    /// How many trainings may be running or waiting. With 0, the server trains nothing
    #[arg(long, env = "COSTATE_QUEUE", value_name = "N", default_value_t = 1024)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=MAX_QUEUE))]
    queue: u32,
    /// The most memory for running trainings together [default: half of the machine's]
    #[arg(long, env = "COSTATE_JOB_MEMORY", value_name = "SIZE")]
    job_memory: Option<ByteSize>,
    /// Where jobs are kept [default: .jobs in the store, or for a bucket under ./costate-jobs]
    #[arg(long, env = "COSTATE_JOBS_DIR", value_name = "DIR")]
    jobs_dir: Option<PathBuf>,
    /// How often a training saves its work
    #[arg(long, env = "COSTATE_CHECKPOINT_EVERY", value_name = "SECONDS")]
    #[arg(default_value = "10", value_parser = seconds)]
    checkpoint_every: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Access (SIGHUP reads the files again)")]
struct Guards {
    /// Use TLS on every TCP port, with this certificate chain
    #[arg(long, env = "COSTATE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "COSTATE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Require clients to show a certificate from one of these authorities
    #[arg(long, env = "COSTATE_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
    /// The role of such a client, if it shows no token [default: act]
    #[arg(long, env = "COSTATE_CLIENT_ROLE", value_name = "ROLE", requires = "client_ca")]
    #[arg(ignore_case = true)]
    client_role: Option<Role>,
    /// Require a credential, and accept the tokens that `costate token` has added to this file
    #[arg(long, env = "COSTATE_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        if !self.attached {
            costate::priority::favour_decisions();
        }
        allow_many_sockets();
        let access = Arc::new(Access::open(self.guards.files())?);
        let shutdown = signals(access.clone())?;
        let bind = async |address: &String| {
            let listener = Listener::bind(address, &access).await;
            listener.with_context(|| format!("cannot listen on {address}"))
        };
        let (mut listeners, mut monitor) = (Vec::new(), None);
        for address in &self.listen {
            listeners.push(bind(address).await?);
        }
        if let Some(address) = &self.metrics {
            monitor = Some(bind(address).await?);
        }
        let jobs = self.jobs.options(&self.local.store());
        let jobs = JobOptions { folder: jobs.folder.filter(|_| !self.attached), ..jobs };
        let service = self.local.service(jobs, or_half(self.policy_memory))?;

        for listener in &listeners {
            output::print(format_args!("listening on {listener}"))?;
        }
        if let Some(listener) = &monitor {
            output::print(format_args!("metrics on {listener}"))?;
        }
        let (drain, preloads) = (self.drain, !self.attached);
        let server = Server { service, listeners, monitor, access, drain, preloads };
        Ok(server.run(or_end_of_input(shutdown, self.attached)).await?)
    }
}

impl Jobs {
    fn options(self, store: &Location) -> JobOptions {
        let usual = match store {
            Location::Folder(folder) => folder.join(".jobs"),
            // No server of another store must take these jobs over.
            Location::Bucket(url) => PathBuf::from("costate-jobs")
                .join(url.trim_end_matches('/').replace("://", "+").replace('/', "+")),
        };
        JobOptions {
            at_once: self.jobs,
            queue: self.queue as usize,
            memory: or_half(self.job_memory),
            folder: (self.queue > 0).then(|| self.jobs_dir.unwrap_or(usual)),
            checkpoint_interval: self.checkpoint_every,
        }
    }
}

impl Guards {
    fn files(self) -> AccessFiles {
        AccessFiles {
            identity: self.tls_cert.zip(self.tls_key),
            clients: self.client_ca.map(|file| (file, self.client_role.unwrap_or_default())),
            tokens: self.tokens,
        }
    }
}

fn or_half(memory: Option<ByteSize>) -> u64 {
    memory.map_or_else(|| total_memory() / 2, |size| size.0)
}

/// The usual soft limit of 1,024 descriptors is below the limit on connections.
fn allow_many_sockets() {
    let most = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
}

/// A pipe closes however its writer dies, so an attached server never outlives its parent.
async fn or_end_of_input(shutdown: impl Future<Output = ()>, is_attached: bool) {
    let read_all = || io::copy(&mut io::stdin(), &mut io::sink());
    tokio::select! {
        () = shutdown => {}
        _ = async { tokio::task::spawn_blocking(read_all).await }, if is_attached => {}
    }
}

/// Catches signals from now on. It resolves at SIGINT or SIGTERM, and reloads `access` at SIGHUP.
fn signals(access: Arc<Access>) -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    // A write past a limit on the size of files is then an error like a full disk, and not the end.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    Ok(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => return,
                _ = terminate.recv() => return,
                _ = hangup.recv() => match access.reload() {
                    Ok(()) => tracing::info!("read the certificates and tokens again"),
                    Err(error) => tracing::error!(%error, "the old certificates and tokens hold"),
                },
            }
        }
    })
}
