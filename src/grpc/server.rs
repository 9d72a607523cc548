//! The life of a server: it listens, becomes ready, serves, and drains.

use std::{future::pending, sync::Arc, time::Duration};

use futures::{FutureExt, future::select_all};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tonic::{server::NamedService, service::Routes};
use tonic_health::{ServingStatus, server::HealthReporter};

use super::{
    Listener, Service, act::Route, connection::Connections, monitor::Monitor, proto, telemetry,
};
use crate::{Error, Result, access::Access, priority::LowRuntime, store::Store};

/// How long connections have to deliver the last replies. One whose client reads only while it
/// waits for a reply would never acknowledge the end.
const LINGER: Duration = Duration::from_secs(1);
/// The pause before asking again a store that could not be listed.
const STORE_RETRY: Duration = Duration::from_secs(2);
/// Anyone may ask for health, and so must not be able to take memory by asking.
const MAX_HEALTH_REQUEST_BYTES: usize = 1024;
/// The names under which health is reported. The empty one is the server as a whole.
const HEALTH_NAMES: [&str; 2] = ["", Route::NAME];

/// A service and its sockets.
///
/// Call [`favour_decisions`](crate::priority::favour_decisions) before making the service and its
/// store, or their work will delay decisions.
pub struct Server {
    /// What it offers, with health and reflection beside it.
    pub service: Service,
    /// Where it does so.
    pub listeners: Vec<Listener>,
    /// Where it offers `/metrics` and `/ready`.
    pub monitor: Option<Listener>,
    /// To whom.
    pub access: Arc<Access>,
    /// How long calls and jobs have to end at shutdown.
    pub drain: Duration,
    /// Whether it loads every labelled policy before it is ready.
    pub preloads: bool,
}

/// Says whether the server should be sent calls.
struct Readiness {
    health: HealthReporter,
    is_ready: watch::Sender<bool>,
}

impl Server {
    /// Serves until `shutdown` resolves. Then it saves the jobs, ends the streams of decisions, and
    /// gives other calls until the deadline.
    pub async fn run(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        let Self { service, listeners, monitor, access, drain, preloads } = self;
        let (readiness, routes) = routes(&service).await?;
        let (slow, graceful) = (LowRuntime::new("bulk")?, GracefulShutdown::new());
        let (open, surplus, calls) = Default::default();
        let connections =
            Connections { routes, access, slow: slow.handle().clone(), open, surplus, calls };
        let monitor = monitor.map(|listener| -> Result<_> {
            let monitor = Monitor {
                metrics: telemetry::recorder()?,
                access: connections.access.clone(),
                store: service.store.clone(),
                is_ready: readiness.is_ready.subscribe(),
                connections: connections.open.clone(),
            };
            Ok(monitor.run(listener))
        });
        let monitor = monitor.transpose()?;
        // This reports the queue: after the recorder is there, and before the first scrape.
        service.jobs.start();
        let monitor = monitor.map(tokio::spawn);

        let accepting = async {
            loop {
                let next = select_all(listeners.iter().map(|listener| listener.accept().boxed()));
                connections.spawn(next.await.0, graceful.watcher());
            }
        };
        tokio::select! {
            never = accepting => never,
            never = readiness.follow(&service.store, preloads).then(|()| pending()) => never,
            () = shutdown => tracing::info!("shutting down"),
        }

        drop(listeners);
        readiness.end().await;
        let closing = async {
            tokio::select! {
                () = graceful.shutdown() => {}
                () = connections.calls.closed().then(|()| sleep(LINGER)) => {}
            }
        };
        if timeout(drain, async { tokio::join!(closing, service.stop()) }).await.is_err() {
            tracing::warn!("calls that were still open after {drain:?} are cut off");
        }
        monitor.inspect(|task| task.abort());
        Ok(())
    }
}

async fn routes(service: &Service) -> Result<(Readiness, Routes)> {
    let (health, health_server) = tonic_health::server::health_reporter();
    let readiness = Readiness { health, is_ready: watch::Sender::new(false) };
    readiness.report(ServingStatus::NotServing).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = Routes::new(service.clone().into_server())
        .add_service(health_server.max_decoding_message_size(MAX_HEALTH_REQUEST_BYTES))
        .add_service(reflection().build_v1().map_err(Error::internal)?)
        .add_service(reflection().build_v1alpha().map_err(Error::internal)?);
    Ok((readiness, routes.prepare()))
}

impl Readiness {
    /// Reports that the server is ready, once it has loaded every labelled policy that it can.
    async fn follow(&self, store: &Store, preloads: bool) {
        while preloads && let Err(error) = store.load_labelled().await {
            tracing::error!(%error, "not ready");
            sleep(STORE_RETRY).await;
        }
        self.report(ServingStatus::Serving).await;
        tracing::info!("ready");
    }

    /// Tells those who watch the server's health that it is going, and ends their streams.
    async fn end(mut self) {
        self.report(ServingStatus::NotServing).await;
        for name in HEALTH_NAMES {
            self.health.clear_service_status(name).await;
        }
    }

    async fn report(&self, status: ServingStatus) {
        self.is_ready.send_replace(status == ServingStatus::Serving);
        for name in HEALTH_NAMES {
            self.health.set_service_status(name, status).await;
        }
    }
}
