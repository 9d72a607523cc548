//! Train: checks the request, then runs a job that no longer depends on its client.

use std::sync::Arc;

use costate_sdk::Definition;
use tracing::Instrument;
use uuid::Uuid;

use super::{
    Service, decode, encode,
    events::{self, EventStream, Events},
    proto::{self, train_response::Event},
    source,
    workers::Ticket,
};
use crate::{
    Result,
    engine::Hardware,
    policy::Origin,
    solver::{self, Settings, WarmStart},
    store::Store,
};

struct Job {
    name: String,
    model: Definition,
    settings: Settings,
    start: Option<WarmStart>,
    hardware: Hardware,
}

pub(super) async fn start(
    service: &Service,
    request: proto::TrainRequest,
) -> Result<EventStream<proto::TrainResponse>> {
    let job = Job::from_request(service, request).await?;
    let (ticket, store) = (service.trainers.admit()?, service.store.clone());
    let id = Uuid::new_v4().to_string();
    let span = tracing::info_span!("train", job = id, name = job.name);
    let (events, stream) = events::channel();
    events.offer(Event::Job(proto::Job { id }));

    let running = async move {
        tracing::info!(model = job.model.name, "accepted");
        let outcome = job.run(ticket, &store, events.clone()).await;
        match &outcome {
            Ok(policy) => tracing::info!(policy = policy.id, "stored"),
            Err(error) => tracing::warn!(%error, "failed"),
        }
        events.finish(outcome.map(|policy| Event::Policy(policy.into()))).await;
    };
    tokio::spawn(running.instrument(span));
    Ok(stream)
}

impl Job {
    async fn from_request(service: &Service, request: proto::TrainRequest) -> Result<Self> {
        let settings = request.settings.unwrap_or_default().try_into()?;
        let hardware = decode::hardware(&request.device, request.threads)?;
        let parameters = decode::parameters(&request.parameters, request.tables)?;
        let model = source::model(service, request.source, parameters).await?;
        let name = decode::given(&request.name).unwrap_or(&model.name).to_owned();
        service.store.check_name(&name).await?;
        let start = match request.warm_start {
            Some(start) => Some(warm_start(service, start, &model, &settings).await?),
            None => None,
        };
        Ok(Self { name, model, settings, start, hardware })
    }

    /// Holds the ticket until the policy is stored, so that a shutdown waits for the write.
    async fn run(
        self,
        ticket: Ticket,
        store: &Store,
        mut events: Events<proto::TrainResponse>,
    ) -> Result<proto::Policy> {
        let Self { name, model, settings, start, hardware } = self;
        let training = ticket.run(move |workers| {
            solver::train_from(
                solver::Prior { start: start.as_ref(), checkpoint: None },
                &model,
                &settings,
                hardware,
                &mut |progress| {
                    events.progress(|| Event::Progress(progress.into()));
                    workers.carry_on()
                },
            )
        });
        let policy = Arc::new(training.await?);
        let id = store.publish(&name, policy.clone()).await?;
        Ok(encode::policy(&id, &policy))
    }
}

/// Loads the policy, and refuses one that plainly cannot serve before the job waits its turn.
async fn warm_start(
    service: &Service,
    request: proto::WarmStart,
    model: &Definition,
    settings: &Settings,
) -> Result<WarmStart> {
    let (id, actor) = service.store.load(&request.policy).await?;
    let origin = Origin { policy: id.to_string(), shift: request.shift as usize };
    let start = WarmStart { policy: actor.policy().clone(), origin };
    start.settings(model, settings).map(|_| start)
}

impl From<Event> for proto::TrainResponse {
    fn from(event: Event) -> Self {
        Self { event: Some(event) }
    }
}
