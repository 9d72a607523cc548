//! Act and ActStream: take encoded requests, and give encoded replies from policies in memory.
//!
//! A small request is answered on the thread that read it, with no hand-over. A large one is decoded,
//! computed and encoded on threads that yield to every other, so that it delays no control loop.

mod episode;
mod named;
mod route;
mod wire;

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use costate_sdk::Definition;
use prost::Message;
use rayon::{ThreadPool, ThreadPoolBuilder};
pub(super) use route::Route;
use tokio::sync::oneshot;
use tonic::Status;

use super::{
    MAX_MESSAGE_BYTES, codec, encode, proto,
    telemetry::{self, Stopwatch},
};
use crate::{
    Error, Result,
    policy::{Actor, Decisions, Query},
    priority::lower_priority,
    store::{PolicyId, Store},
};

/// A request of up to this size is decoded on the thread that read it.
const MAX_INLINE_BYTES: usize = 32 << 10;
/// A batch of up to this many operations, some tens of microseconds, is answered there too.
const MAX_INLINE_WORK: usize = 1 << 20;
/// The least that a state counts for, as reading and answering it is work too.
const LEAST_WORK: usize = 1 << 10;
/// A request's size is no limit on its work: for a model with no state, any count is a few bytes.
const MAX_STATES: usize = 1 << 20;
/// The most bytes that a breach takes in a reply, beside its constraint's name.
const BREACH_BYTES: usize = 24;
/// The most bytes that a position in the batch takes.
const POSITION_BYTES: usize = 3;
/// Room for the parts of a reply that do not grow with the batch.
const FIXED_BYTES: usize = 1024;

/// The version that a reference led to.
type Version = (PolicyId, Arc<Actor>);

/// The reply to a unary call.
async fn answer(store: &Store, message: Bytes) -> Result<Bytes> {
    let clock = Stopwatch::start();
    let request: proto::ActRequest = decode(message).await?;
    reply(store.load(&request.policy).await?, request, clock, |response| response).await
}

/// Counts a request that failed, and gives its status.
fn failed(error: Error) -> Status {
    let status = Status::from(error);
    telemetry::act_failed(status.code());
    status
}

async fn decode<M: Message + Default + 'static>(message: Bytes) -> Result<M> {
    let is_small = message.len() <= MAX_INLINE_BYTES;
    run(is_small, move || codec::decode(&*message)).await
}

/// The decisions of this version, as the message that `wrap` makes of them.
async fn reply<M: Message + 'static>(
    version: Version,
    request: proto::ActRequest,
    clock: Stopwatch,
    wrap: fn(proto::ActResponse) -> M,
) -> Result<Bytes> {
    let work = version.1.work(request.with_value).max(LEAST_WORK);
    let is_small = request.count <= 1 || request.count as usize <= MAX_INLINE_WORK / work;
    run(is_small, move || {
        let reply = wire::frame(&wrap(decide(&version, request)?));
        clock.acted(&version.0);
        Ok(reply)
    })
    .await
}

fn decide((id, actor): &Version, mut request: proto::ActRequest) -> Result<proto::ActResponse> {
    let (model, with_value) = (&actor.policy().model, request.with_value);
    let (count, most) = (request.count.max(1) as usize, most_states(model, with_value));
    if count > most {
        let message = format!("must be at most {most}, not {count}: split the batch");
        return Err(Error::invalid("count", message));
    }
    named::arrange(model, count, &mut request).map_err(|error| actor.policy().with_duty(error))?;
    let proto::ActRequest { step, ref states, ref context, .. } = request;
    let mut decisions = Decisions::default();
    actor.decide(
        Query { step: step as usize, states, count, context, with_value },
        &mut decisions,
    )?;
    Ok(encode::decisions(id, actor.policy(), decisions))
}

/// The largest batch whose reply fits a message, even if every state has every flag.
fn most_states(model: &Definition, with_value: bool) -> usize {
    let breaches = model.constraints.iter().map(|constraint| BREACH_BYTES + constraint.name.len());
    let numbers = model.action_len() + if with_value { 1 + model.state_len() } else { 0 };
    let bytes = size_of::<f64>() * numbers + POSITION_BYTES + breaches.sum::<usize>();
    ((MAX_MESSAGE_BYTES - FIXED_BYTES) / bytes).min(MAX_STATES)
}

/// Does small work here and now, and any other on every core at low priority.
async fn run<T: Send + 'static>(
    is_small: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    static THREADS: LazyLock<Result<ThreadPool, rayon::ThreadPoolBuildError>> =
        LazyLock::new(|| {
            ThreadPoolBuilder::new()
                .thread_name(|index| format!("costate-act-{index}"))
                .start_handler(|_| lower_priority())
                // Without a handler, a panic ends the process. With it, the sender is dropped.
                .panic_handler(drop)
                .build()
        });
    if is_small {
        return work();
    }
    let (sender, outcome) = oneshot::channel();
    THREADS.as_ref().map_err(Error::internal)?.spawn(move || {
        if !sender.is_closed() {
            _ = sender.send(work());
        }
    });
    outcome.await.map_err(|_| Error::internal("the batch panicked, which is a bug in Costate"))?
}
