//! Evaluate: simulates paths for as long as someone waits for the answer.

use std::{ops::ControlFlow, sync::Arc, time::Duration};

use tonic::Status;

use super::{
    Service, decode, encode, estimate,
    events::{self, EventStream},
    proto::{self, evaluate_response::Event},
    scenario::{self, Entrant},
};
use crate::{
    Error, Result,
    engine::{self, Hardware},
    evaluate::{Estimate, MAX_PATHS, Query, compare_on},
    paths::Scenario,
    policy::Actor,
    store::PolicyId,
};

/// A request, with everything that it names.
struct Evaluation {
    id: PolicyId,
    actor: Arc<Actor>,
    baseline: Option<Entrant>,
    query: Query,
    hardware: Hardware,
    with_summary: bool,
}

/// The work stops when the stream is dropped, or once `timeout` has passed.
pub(super) async fn start(
    service: &Service,
    request: proto::EvaluateRequest,
    timeout: Option<Duration>,
) -> Result<EventStream<proto::EvaluateResponse>> {
    let expiry = tokio::time::sleep(timeout.unwrap_or(Duration::MAX));
    let evaluation = Evaluation::decode(service, request).await?;
    let ticket = service.evaluators.admit()?;
    let (events, stream) = events::channel();

    let mut client = events.clone();
    tokio::spawn(async move {
        // The job's thread outlives this task by a batch at most, and learns of its end from this.
        let waiter = Arc::new(());
        let awaited = Arc::downgrade(&waiter);
        let work = ticket.run(move |workers| {
            evaluation.run(|so_far| {
                client.progress(|| Event::Progress(evaluation.encode(so_far)));
                if awaited.strong_count() == 0 {
                    ControlFlow::Break(())
                } else {
                    workers.carry_on()
                }
            })
        });
        let outcome = tokio::select! {
            outcome = work => outcome.map(Event::Estimate).map_err(Status::from),
            () = expiry => Err(Status::deadline_exceeded(
                "the deadline passed; with `time_budget`, the estimate so far is the answer",
            )),
            () = events.left() => return,
        };
        drop((waiter, ticket));
        events.finish(outcome).await;
    });
    Ok(stream)
}

impl Evaluation {
    async fn decode(service: &Service, mut request: proto::EvaluateRequest) -> Result<Self> {
        let hardware = decode::hardware(&request.device, request.threads)?;
        let (id, actor) = service.store.load(&request.policy).await?;
        let scenario = scenario::decode(service, actor.policy(), request.scenario.take()).await?;
        let baseline = Entrant::decode(service, request.baseline.take()).await?;
        let with_summary = request.with_summary;
        let query = query(request, scenario)?;
        Ok(Self { id, actor, baseline, query, hardware, with_summary })
    }

    fn run(
        &self,
        mut observe: impl FnMut(&Estimate) -> ControlFlow<()>,
    ) -> Result<proto::Estimate> {
        let (engine, policy) = (engine::open(self.hardware)?, self.actor.policy());
        let baseline = self.baseline.as_ref().map(Entrant::player);
        let (estimate, summary) =
            compare_on(&*engine, policy, baseline, &self.query, &mut observe)?;
        tracing::info!(policy = %self.id, estimate.mean, estimate.paths, "evaluated");
        let summary = if self.with_summary { estimate::pack(&summary)? } else { Vec::new() };
        let in_sample = self.query.scenario.is_in_sample(&policy.model);
        Ok(proto::Estimate { summary, in_sample, ..self.encode(&estimate) })
    }

    fn encode(&self, figures: &Estimate) -> proto::Estimate {
        let policy = self.actor.policy();
        let labels = proto::Estimate {
            policy: self.id.to_string(),
            sense: encode::sense(&policy.model).into(),
            method: Some(encode::method(policy, figures.device, policy.precision)),
            ..Default::default()
        };
        estimate::encode(figures, labels, self.baseline.as_ref().map(Entrant::title))
    }
}

fn query(request: proto::EvaluateRequest, scenario: Scenario) -> Result<Query> {
    let defaults = Query::default();
    let is_open_ended = request.tolerance.or(request.time_budget).is_some();
    let most = MAX_PATHS.saturating_sub(request.first_path).max(2);
    let bounds = match request.bounds[..] {
        [] => None,
        [low, high] => Some([low, high]),
        _ => return Err(Error::invalid("bounds", "expected two numbers: the least and greatest")),
    };
    let query = Query {
        paths: request.paths.unwrap_or(if is_open_ended { most } else { defaults.paths }),
        first_path: request.first_path,
        seed: request.seed,
        antithetic: request.antithetic,
        scenario,
        tolerance: request.tolerance,
        time_budget: request.time_budget,
        level: request.level.unwrap_or(defaults.level),
        interval: decode::choice("interval", &request.interval)?,
        bounds,
        max_std_dev: request.max_std_dev,
        quantiles: if request.quantiles.is_empty() {
            defaults.quantiles
        } else {
            request.quantiles
        },
        tail_level: request.tail_level.unwrap_or(defaults.tail_level),
    };
    query.validate_sampling()?;
    Ok(query)
}

impl From<Event> for proto::EvaluateResponse {
    fn from(event: Event) -> Self {
        Self { event: Some(event) }
    }
}
