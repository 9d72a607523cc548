//! Lets a connection's calls through, if their caller has the role that each needs.

use std::{convert::Infallible, sync::Arc};

use futures::future::{Either, Ready, ready};
use hyper::body::Incoming;
use hyper_util::service::TowerToHyperService;
use tokio::sync::watch;
use tonic::{
    Status,
    body::Body,
    codegen::http::{Request, Response, header::AUTHORIZATION},
    service::Routes,
};

use super::telemetry;
use crate::access::{Caller, Role, Visitor};

/// The most calls and streams that one connection may have open. HTTP/2's own limit would make
/// further ones wait for ever behind streams that stay open, so they are refused.
pub(super) const MAX_CALLS: usize = 1024;

pub(super) struct Gate {
    pub routes: TowerToHyperService<Routes>,
    /// Or else the answer to every call.
    pub visitor: Result<Arc<Visitor>, Status>,
    /// Has a receiver for each open call of the connection.
    pub open: watch::Sender<()>,
}

/// What a call asks of its caller.
enum Need {
    Nothing,
    Role(Role),
    /// The role of admin, even where no other call needs a credential.
    AdminCredential,
}

type Routed = <TowerToHyperService<Routes> as hyper::service::Service<Request<Incoming>>>::Future;

impl hyper::service::Service<Request<Incoming>> for Gate {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Either<Routed, Ready<Result<Response<Body>, Infallible>>>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        // Nothing behind the gate sees the token, so nothing can log it.
        let header = request.headers_mut().remove(AUTHORIZATION);
        match self.admit(header.as_ref().map(AsRef::as_ref), need(request.uri().path())) {
            Ok(()) => Either::Left(self.routes.call(request)),
            Err(status) => {
                telemetry::refused(status.code());
                Either::Right(ready(Ok(status.into_http())))
            }
        }
    }
}

impl Gate {
    fn admit(&self, authorization: Option<&[u8]>, need: Need) -> Result<(), Status> {
        let caller = self.visitor.as_ref().map_err(Status::clone)?.identify(authorization);
        let needed = if let Need::Role(role) = need { role } else { Role::Admin };
        match (caller, need) {
            _ if self.open.receiver_count() >= MAX_CALLS => Err(Status::resource_exhausted(
                format!("a connection can have {MAX_CALLS} calls open: use another"),
            )),
            (_, Need::Nothing) | (Caller::Local, Need::Role(_)) => Ok(()),
            (Caller::Local, Need::AdminCredential) => Err(Status::permission_denied(
                "uploading a plugin needs an admin credential, and this server accepts none: \
                 start it with --tokens, or copy the plugin into its folder",
            )),
            (Caller::Stranger(reason), _) => Err(Status::unauthenticated(reason)),
            (Caller::Known(role), _) if role >= needed => Ok(()),
            (Caller::Known(role), _) => Err(Status::permission_denied(format!(
                "this call needs the role `{needed}`, and the credential has `{role}`"
            ))),
        }
    }
}

/// What is not listed is for admins: the RPCs of roll-outs, and any new one until it is given a role.
fn need(path: &str) -> Need {
    let Some(method) = path.strip_prefix("/costate.v1.CostateService/") else {
        // The others are health, which probes ask with no credential, and reflection.
        let is_probe = path.starts_with("/grpc.health.v1.Health/");
        return if is_probe { Need::Nothing } else { Need::Role(Role::Act) };
    };
    match method {
        "Act" | "ActStream" | "ListPolicies" | "DescribePolicy" => Need::Role(Role::Act),
        "Train" | "ListJobs" | "WatchJob" | "CancelJob" | "Evaluate" | "MergeEstimates"
        | "Simulate" | "ExportPolicy" | "EstimateDemand" | "ListModels" | "DescribeModel"
        | "CheckModel" | "ListChanges" => Need::Role(Role::Train),
        "UploadPlugin" => Need::AdminCredential,
        _ => Need::Role(Role::Admin),
    }
}
