//! ExportPolicy: a policy as a file for other runtimes.

use tokio::task::spawn_blocking;

use super::{MAX_MESSAGE_BYTES, Service, proto};
use crate::{Error, Result, engine::Precision, export};

/// Room for the rest of the reply.
const FIXED_BYTES: usize = 1024;

pub(super) async fn answer(
    service: &Service,
    request: proto::ExportPolicyRequest,
) -> Result<proto::ExportPolicyResponse> {
    let (id, actor) = service.store.load(&request.policy).await?;
    let interface = if request.float64 { Precision::Float64 } else { Precision::Float32 };
    let write = move || {
        let policy = id.to_string();
        let onnx = export::onnx(&policy, actor.policy(), interface)?;
        if onnx.len() > MAX_MESSAGE_BYTES - FIXED_BYTES {
            let (size, limit) = (onnx.len() >> 20, MAX_MESSAGE_BYTES >> 20);
            let message = format!("{id} takes {size} MiB as ONNX; the limit is {limit} MiB");
            return Err(Error::Unsupported(message));
        }
        Ok(proto::ExportPolicyResponse { policy, onnx })
    };
    spawn_blocking(write).await?
}
