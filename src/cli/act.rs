//! `costate act`

use std::iter::repeat_n;

use anyhow::Result;
use costate::grpc::{Client, proto};

use super::{
    numbers::{Numbers, by_name, by_position, cite},
    output::{Format, Report, named_values, number},
    policies,
    service::Target,
};

const OUTSIDE: &str = "this is outside what training covered, so the action may be poor";

#[derive(clap::Args)]
pub struct Act {
    /// NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: String,
    /// The date, from 0
    #[arg(long, value_name = "N")]
    step: u32,
    /// The states in order, or one by name (repeatable). Leave it out if the model has none
    #[arg(long, value_name = "[NAME=]X,X,..", allow_hyphen_values = true)]
    state: Vec<Numbers>,
    /// The contexts in order, or one by name (repeatable)
    #[arg(long, value_name = "[NAME=]X,X,..", allow_hyphen_values = true)]
    context: Vec<Numbers>,
    /// Give the expected total from here on too, and its gradient in the state
    #[arg(long)]
    value: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Act {
    pub async fn run(self) -> Result<()> {
        let named = by_name(self.state.iter().chain(&self.context))?;
        let (states, context) = (by_position(&self.state), by_position(&self.context));
        let mut client = self.target.client().await?;
        let described = policies::describe(&mut client, self.policy).await?;
        let (policy, step, with_value) = (described.id, self.step, self.value);
        let request =
            proto::ActRequest { policy, step, states, count: 1, context, named, with_value };
        let with_files =
            |status: tonic::Status| cite(self.state.iter().chain(&self.context), status.into());
        let reply = client.act(request).await.map_err(with_files)?.into_inner();
        let duty = described.risk.map(|risk| risk.duty).filter(|duty| !duty.is_empty());
        let carry = duty.map_or(Report::new(), |duty| {
            Report::new().line("next", duty).key("carried", &reply.carried)
        });
        self.format.print(report(&described.model.unwrap_or_default(), &reply).and(carry))
    }
}

/// The action at date 0, if the model has no state or context for it to depend on.
pub async fn without_state(client: &mut Client, policy: &proto::Policy) -> Result<Report> {
    // A running total starts at zero.
    let states: Vec<f64> =
        policy.risk.iter().filter(|r| !r.carried.is_empty()).map(|_| 0.0).collect();
    let is_blind =
        |model: &&proto::Model| model.states.len() == states.len() && model.contexts.is_empty();
    let Some(model) = policy.model.as_ref().filter(is_blind) else { return Ok(Report::new()) };
    let request = proto::ActRequest { policy: policy.id.clone(), states, ..Default::default() };
    let action = client.act(request).await?.into_inner().actions;
    Ok(Report::new().line("action", in_words(&model.actions, &action)).key("action", action))
}

fn report(model: &proto::Model, reply: &proto::ActResponse) -> Report {
    let is_outside = !reply.outside.is_empty();
    let report = Report::new()
        .field("policy", &reply.policy)
        .keys(&reply.method)
        .line("action", in_words(&model.actions, &reply.actions))
        .key("action", &reply.actions)
        .lines("breach", reply.breaches.iter().map(breach))
        .key("breaches", &reply.breaches)
        .lines("warning", is_outside.then_some(OUTSIDE))
        .key("outside", is_outside);
    let Some(&value) = reply.values.first() else { return report };
    let states = model.states.iter().map(|state| (&*state.name, state.size));
    let gradient = named_values(states, reply.gradients.iter().copied().map(number));
    report
        .line("value", number(value))
        .key("value", value)
        .lines("gradient", Some(gradient).filter(|text| !text.is_empty()))
        .key("gradient", &reply.gradients)
}

/// An action by its parts, with each choice as its option's name: `generator=on power=0.4`.
fn in_words(actions: &[proto::Action], values: &[f64]) -> String {
    let options = actions.iter().flat_map(|action| repeat_n(&action.options, action.size as usize));
    let words = options.zip(values).map(|(options, &value)| {
        options.get(value as usize).cloned().unwrap_or_else(|| number(value))
    });
    named_values(actions.iter().map(|action| (&*action.name, action.size)), words)
}

fn breach(breach: &proto::Breach) -> String {
    format!("`{}` is broken by {}", breach.constraint, number(breach.amount))
}
