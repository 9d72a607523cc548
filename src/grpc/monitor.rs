//! A port of plain HTTP requests for monitors: `/metrics` for Prometheus, and `/ready` for probes.

use std::{convert::Infallible, sync::Arc, time::Duration};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::{
    sync::{Semaphore, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use tonic::codegen::http::{
    Request, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};

use super::{
    Listener,
    listener::{Arrival, Socket},
    telemetry,
};
use crate::{
    access::{Access, Audience, Caller},
    store::Store,
};

const MAX_CONNECTIONS: usize = 64;
/// A connection makes one request, within this time.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often the latest times go into their buckets. Until then each takes memory.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Monitor {
    pub metrics: PrometheusHandle,
    pub access: Arc<Access>,
    pub store: Arc<Store>,
    pub is_ready: watch::Receiver<bool>,
    /// Has a receiver for each gRPC connection.
    pub connections: watch::Sender<()>,
}

impl Monitor {
    pub async fn run(self, listener: Listener) -> Infallible {
        let (monitor, room) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let accepting = async {
            loop {
                let (socket, monitor) = (listener.accept().await, monitor.clone());
                let Ok(place) = room.clone().try_acquire_owned() else { continue };
                tokio::spawn(async move {
                    _ = timeout(PATIENCE, monitor.converse(socket)).await;
                    drop(place);
                });
            }
        };
        let upkeep = async {
            loop {
                sleep(UPKEEP_INTERVAL).await;
                let metrics = monitor.metrics.clone();
                _ = spawn_blocking(move || metrics.run_upkeep()).await;
            }
        };
        tokio::select! { never = accepting => never, never = upkeep => never }
    }

    async fn converse(self: Arc<Self>, socket: Socket) {
        let arrival = socket.secure(self.access.clone(), Audience::Monitors);
        let Some(Arrival { stream, visitor }) = arrival.await else { return };
        let answer = service_fn(|request: Request<Incoming>| {
            let header = request.headers().get(AUTHORIZATION).map(AsRef::as_ref);
            let caller = visitor.as_ref().map(|it| it.identify(header)).map_err(|&why| why);
            let monitor = self.clone();
            spawn_blocking(move || monitor.answer(request.uri().path(), caller))
        });
        _ = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), answer)
            .await;
    }

    fn answer(&self, path: &str, caller: Result<Caller, &str>) -> Response<String> {
        let is_ready = *self.is_ready.borrow();
        let (status, text) = match (path, caller) {
            (_, Err(why)) => (StatusCode::BAD_REQUEST, format!("{why}\n")),
            ("/ready", _) if is_ready => (StatusCode::OK, "ready\n".into()),
            ("/ready", _) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
            ("/metrics", Ok(Caller::Stranger(why))) => {
                (StatusCode::UNAUTHORIZED, format!("{why}\n"))
            }
            ("/metrics", _) => {
                let connections = self.connections.receiver_count();
                telemetry::server(is_ready, connections, self.store.loaded_bytes());
                (StatusCode::OK, self.metrics.render())
            }
            _ => (StatusCode::NOT_FOUND, "there are only /metrics and /ready\n".into()),
        };
        let response = Response::builder().header(CONTENT_TYPE, "text/plain; version=0.0.4");
        response.status(status).body(text).expect("the header is well formed")
    }
}
