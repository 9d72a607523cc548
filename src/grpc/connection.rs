//! One client's connection: its handshake, and HTTP/2 behind the gate.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::FutureExt;
use hyper::{rt::Executor, server::conn::http2};
use hyper_util::{rt::TokioIo, server::graceful::Watcher, service::TowerToHyperService};
use tokio::{runtime::Handle, sync::watch, time::sleep};
use tonic::service::Routes;

use super::{gate::Gate, lane::Lane, listener::Socket};
use crate::access::{Access, Audience};

const MAX_CONNECTIONS: usize = 4096;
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
    /// These have a receiver for each connection, and for each call of any.
    pub open: watch::Sender<()>,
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
        if self.open.receiver_count() >= MAX_CONNECTIONS {
            return tracing::warn!("a connection is refused, as {MAX_CONNECTIONS} are open");
        }
        let (lane, own_calls) = (Lane::new(self.slow.clone()), watch::Sender::new(()));
        let calls = Calls { lane: lane.clone(), counts: [own_calls.clone(), self.calls.clone()] };
        let is_vouched_for = Arc::new(AtomicBool::new(!self.access.authenticates()));
        let gate = Gate {
            routes: TowerToHyperService::new(self.routes.clone()),
            access: self.access.clone(),
            is_certified: false,
            open: own_calls,
            is_vouched_for: is_vouched_for.clone(),
        };
        let counted = self.open.subscribe();
        lane.spawn(async move {
            tokio::select! {
                biased;
                () = converse(socket, gate, calls, shutdown) => {}
                () = outstay(&is_vouched_for) => tracing::debug!("a stranger's connection is closed"),
            }
            drop(counted);
        });
    }
}

async fn converse(socket: Socket, gate: Gate, calls: Calls, shutdown: Watcher) {
    let Some((stream, is_certified)) = socket.secure(&gate.access, Audience::Clients).await else {
        return;
    };
    gate.is_vouched_for.fetch_or(is_certified, Relaxed);
    let stream = TokioIo::new(calls.lane.meter(stream));
    let connection = http2::Builder::new(calls)
        // The gate has the limit.
        .max_concurrent_streams(None)
        .initial_connection_window_size(WINDOW_BYTES)
        .initial_stream_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .auto_date_header(false)
        .serve_connection(stream, Gate { is_certified, ..gate });
    if let Err(error) = shutdown.watch(connection).await {
        tracing::debug!(%error, "a connection failed");
    }
}

/// Resolves if a connection is still a stranger's once patience has run out.
async fn outstay(is_vouched_for: &AtomicBool) {
    if !is_vouched_for.load(Relaxed) {
        sleep(STRANGER_PATIENCE).await;
    }
    if is_vouched_for.load(Relaxed) {
        pending().await
    }
}

impl<F: Future<Output = ()> + Send + 'static> Executor<F> for Calls {
    fn execute(&self, call: F) {
        let counted = self.counts.each_ref().map(watch::Sender::subscribe);
        self.lane.spawn(call.map(move |()| drop(counted)));
    }
}
