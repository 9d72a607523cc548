//! One client's connection: its handshake, and HTTP/2 behind the gate.

use std::{future::pending, sync::Arc, time::Duration};

use futures::FutureExt;
use hyper::{rt::Executor, server::conn::http2};
use hyper_util::{rt::TokioIo, server::graceful::Watcher, service::TowerToHyperService};
use tokio::{runtime::Handle, sync::watch, time::sleep};
use tonic::{Status, service::Routes};

use super::{
    gate::{Gate, MAX_CALLS},
    lane::Lane,
    listener::{Arrival, Socket, Stream},
};
use crate::access::{Access, Audience, Visitor};

const MAX_CONNECTIONS: usize = 4096;
/// How many more are kept for long enough to be told so. Any beyond are just closed.
const MAX_SURPLUS: usize = 64;
const REFUSAL_TIME: Duration = Duration::from_secs(5);
/// Where credentials are needed, a connection that shows none in this time loses its place.
const STRANGER_PATIENCE: Duration = Duration::from_secs(30);
/// How many bytes a client may send before it must wait to be told to go on.
const WINDOW_BYTES: u32 = 4 << 20;
const FRAME_BYTES: u32 = 64 << 10;

/// What all connections share.
pub(super) struct Connections {
    pub routes: Routes,
    pub access: Arc<Access>,
    /// The runtime for those that carry bulk data.
    pub slow: Handle,
    /// These have a receiver for each connection, for each past the limit, and for each call.
    pub open: watch::Sender<()>,
    pub surplus: watch::Sender<()>,
    pub calls: watch::Sender<()>,
}

/// Runs a connection's calls in its lane, and counts them for it and for the server.
#[derive(Clone)]
struct Calls {
    lane: Lane,
    counts: [watch::Sender<()>; 2],
}

impl Connections {
    /// Serves a socket until either side closes it, or `shutdown` does.
    pub fn spawn(&self, socket: Socket, shutdown: Watcher) {
        let has_room = self.open.receiver_count() < MAX_CONNECTIONS;
        if !has_room && self.surplus.receiver_count() >= MAX_SURPLUS {
            return;
        }
        let counted = if has_room { &self.open } else { &self.surplus }.subscribe();
        let (lane, open) = (Lane::new(self.slow.clone()), watch::Sender::new(()));
        let calls = Calls { lane: lane.clone(), counts: [open.clone(), self.calls.clone()] };
        let routes = TowerToHyperService::new(self.routes.clone());
        let arrival = socket.secure(self.access.clone(), Audience::Clients);
        lane.spawn(async move {
            let Some(Arrival { stream, visitor }) = arrival.await else { return };
            let visitor = match visitor {
                _ if !has_room => Err(Status::resource_exhausted(format!(
                    "the server has {MAX_CONNECTIONS} connections open, which is its limit"
                ))),
                visitor => visitor.map(Arc::new).map_err(Status::unauthenticated),
            };
            let gate = Gate { routes, visitor: visitor.clone(), open };
            tokio::select! {
                biased;
                () = welcome(visitor.ok()) => {}
                () = converse(stream, gate, calls, shutdown) => {}
            }
            drop(counted);
        });
    }
}

async fn converse(stream: Box<dyn Stream>, gate: Gate, calls: Calls, shutdown: Watcher) {
    let stream = TokioIo::new(calls.lane.meter(stream));
    let connection = http2::Builder::new(calls)
        // The gate refuses calls long before this makes them wait.
        .max_concurrent_streams(2 * MAX_CALLS as u32)
        .initial_connection_window_size(WINDOW_BYTES)
        .initial_stream_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .auto_date_header(false)
        .serve_connection(stream, gate);
    if let Err(error) = shutdown.watch(connection).await {
        tracing::debug!(%error, "a connection failed");
    }
}

/// Lasts for as long as a connection may stay.
async fn welcome(visitor: Option<Arc<Visitor>>) {
    let Some(visitor) = visitor else { return sleep(REFUSAL_TIME).await };
    let patience = async {
        sleep(STRANGER_PATIENCE).await;
        if !visitor.is_stranger() {
            pending().await
        }
    };
    tokio::select! {
        biased;
        () = patience => tracing::debug!("a stranger's connection is closed"),
        () = visitor.revoked() => tracing::info!("a connection is closed: its credential changed"),
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Calls {
    fn execute(&self, call: F) {
        let counted = self.counts.each_ref().map(watch::Sender::subscribe);
        self.lane.spawn(call.map(move |()| drop(counted)));
    }
}
