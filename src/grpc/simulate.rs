//! Simulate: streams paths date by date, as fast as the client reads them.

use super::{
    Service, decode, encode,
    events::{self, EventStream},
    proto::{self, simulate_response::Event},
    scenario::{self, Entrant},
};
use crate::{
    Result, engine,
    paths::{Legend, Quantity, Snapshot, View, Watch},
};

pub(super) async fn start(
    service: &Service,
    mut request: proto::SimulateRequest,
) -> Result<EventStream<proto::SimulateResponse>> {
    let hardware = decode::hardware(&request.device, request.threads)?;
    let (id, actor) = service.store.load(&request.policy).await?;
    let scenario = scenario::decode(service, actor.policy(), request.scenario.take()).await?;
    let entrant = Entrant::decode(service, request.player.take()).await?;
    let entrant = entrant.unwrap_or_else(|| Entrant::Policy(id.clone(), actor.clone()));
    let ticket = service.evaluators.admit()?;
    let (events, stream) = events::channel();

    let client = events.clone();
    tokio::spawn(async move {
        let simulation = ticket.run(move |workers| {
            let (policy, engine) = (actor.policy(), engine::open(hardware)?);
            let watch = Watch::new(&*engine, policy, entrant.player(), &scenario, &request.into())?;
            let send = |event: Event| client.deliver(event, || workers.carry_on());
            send(Event::Legend(proto::Legend {
                policy: id.to_string(),
                player: entrant.title(),
                sense: encode::sense(&policy.model).into(),
                method: Some(encode::method(policy, engine.device(), policy.precision)),
                horizon: policy.model.horizon as u32,
                in_sample: scenario.is_in_sample(&policy.model),
                ..watch.legend().into()
            }))?;
            watch.run(|snapshot| send(Event::Snapshot(snapshot.into())))
        });
        if let Err(error) = simulation.await {
            events.finish(Err::<Event, _>(error.into())).await;
        }
    });
    Ok(stream)
}

impl From<proto::SimulateRequest> for View {
    fn from(request: proto::SimulateRequest) -> Self {
        let probabilities = Some(request.probabilities).filter(|given| !given.is_empty());
        Self {
            paths: request.paths.map(|paths| paths as usize),
            seed: request.seed,
            antithetic: request.antithetic,
            samples: request.samples.map(|samples| samples as usize),
            probabilities: probabilities.unwrap_or(Self::default().probabilities),
            quantities: request.quantities,
        }
    }
}

impl From<&Legend> for proto::Legend {
    fn from(legend: &Legend) -> Self {
        let quantity = |Quantity { name, kind, .. }: &Quantity| proto::Quantity {
            name: name.clone(),
            kind: kind.to_string(),
        };
        Self {
            paths: legend.paths as u32,
            samples: legend.samples as u32,
            probabilities: legend.probabilities.clone(),
            quantities: legend.quantities.iter().map(quantity).collect(),
            ..Self::default()
        }
    }
}

impl From<Snapshot> for proto::Snapshot {
    fn from(snapshot: Snapshot) -> Self {
        let Snapshot { date, live, means, quantiles, samples, samples_live } = snapshot;
        Self { step: date as u32, live: live as u32, means, quantiles, samples, samples_live }
    }
}

impl From<Event> for proto::SimulateResponse {
    fn from(event: Event) -> Self {
        Self { event: Some(event) }
    }
}
