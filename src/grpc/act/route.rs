//! Takes Act and ActStream ahead of the generated server.
//!
//! That server decodes and encodes on the thread that serves every connection, which a large batch
//! would hold for milliseconds. So `build.rs` leaves these two methods out of it.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture, stream};
use tokio_util::sync::CancellationToken;
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response},
    server::NamedService,
};

use super::{answer, episode::Episode, failed, wire};
use crate::{
    Error,
    grpc::{Service, proto::costate_service_server::CostateServiceServer},
    store::Store,
};

/// The whole of `CostateService`, as HTTP.
#[derive(Clone)]
pub struct Route {
    pub store: Arc<Store>,
    /// The route is cloned for each call, and cloning the token itself takes a lock.
    pub stopping: Arc<CancellationToken>,
    pub others: CostateServiceServer<Service>,
}

impl NamedService for Route {
    const NAME: &str = CostateServiceServer::<Service>::NAME;
}

impl tower::Service<Request<Body>> for Route {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let settle = |outcome: Result<_, _>| Ok(outcome.unwrap_or_else(Status::into_http));
        match request.uri().path() {
            "/costate.v1.CostateService/Act" => {
                act(self.store.clone(), request).map(settle).boxed()
            }
            "/costate.v1.CostateService/ActStream" => {
                std::future::ready(settle(act_stream(self, request))).boxed()
            }
            _ => self.others.call(request),
        }
    }
}

async fn act(store: Arc<Store>, request: Request<Body>) -> Result<Response<Body>, Status> {
    let mut messages = wire::messages(request)?;
    let message = messages.message().await?.ok_or_else(|| Status::internal("no request came"))?;
    // A reply before the client has finished sending would reset its stream.
    messages.trailers().await?;
    drop(messages);
    Ok(wire::response(stream::iter([Ok(answer(&store, message).await.map_err(failed)?)])))
}

/// One reply for each request. Only a fault of the transport ends it early, or else a shutdown,
/// between two requests.
fn act_stream(route: &Route, request: Request<Body>) -> Result<Response<Body>, Status> {
    // With a token of its own, a stream shares no lock with the others.
    let (store, stopping) = (route.store.clone(), route.stopping.child_token());
    let start = (store, stopping, wire::messages(request)?, Episode::default());
    Ok(wire::response(stream::try_unfold(
        start,
        |(store, stopping, mut messages, mut episode)| async {
            let next = stopping.run_until_cancelled(messages.message()).await;
            let Some(message) = next.ok_or(Error::Cancelled)?? else { return Ok(None) };
            let reply = episode.answer(&store, message).await;
            Ok(Some((reply, (store, stopping, messages, episode))))
        },
    )))
}
