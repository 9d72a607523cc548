//! `costate models`

use anyhow::Result;
use costate::{
    grpc::proto::{self, model_entry::Outcome},
    store::shape,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    options::Parameters,
    output::{Format, Report, assignments, listed, named_values, number},
    service::Target,
};

#[derive(clap::Args)]
#[command(mut_arg("set", |set| set.requires("name")))]
pub struct Models {
    /// The model to describe
    name: Option<String>,
    #[command(flatten)]
    parameters: Parameters,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Models {
    pub async fn run(self) -> Result<()> {
        let mut client = self.target.client().await?;
        let Some(model) = self.name else {
            let listing = client.list_models(proto::ListModelsRequest {}).await?.into_inner();
            return self.format.print(list(&listing.models));
        };
        let (parameters, tables) = self.parameters.fields()?;
        let request = proto::DescribeModelRequest { model, parameters, tables };
        let reply = client.describe_model(request).await?.into_inner();
        self.format.print(report(&reply.model.unwrap_or_default()))
    }
}

pub fn report(model: &proto::Model) -> Report {
    let parameters = parameters(model);
    Report::new()
        .field("model", &model.name)
        .line("parameters", assignments(&parameters))
        .key("parameters", parameters)
        .field("horizon", model.horizon)
        .field("sense", model.sense().word())
        .line("discount", number(model.discount))
        .key("discount", model.discount)
        .and(parts("states", &model.states, variable))
        .and(parts("contexts", &model.contexts, variable))
        .and(parts("actions", &model.actions, action))
        .and(parts("noises", &model.noises, variable))
        .and(parts("requirements", &model.requirements, String::clone))
        .and(parts("constraints", &model.constraints, String::clone))
        .and(parts("outputs", &model.outputs, variable))
        .and(parts("rules", &model.rules, String::clone))
        .line("start", start(model))
        .key("start", &model.start)
}

pub fn list(entries: &[proto::ModelEntry]) -> Report {
    let (mut listing, mut objects) = (Report::new(), Vec::new());
    for proto::ModelEntry { name, library, outcome } in entries {
        let source = if library.is_empty() { "bundled" } else { library };
        let (summary, key, value) = match outcome {
            Some(Outcome::Model(model)) => {
                (assignments(&parameters(model)), "parameters", parameters(model))
            }
            Some(Outcome::Error(error)) => (format!("broken: {error}"), "error", json!(error)),
            None => continue,
        };
        listing = listing.row([name.clone(), source.to_owned(), summary]);
        objects.push(json!({ "name": name, "source": source, key: value }));
    }
    listing.key("models", objects)
}

fn parameters(model: &proto::Model) -> Value {
    serde_json::from_str(&model.parameters).unwrap_or_default()
}

fn parts<T: Serialize>(label: &str, parts: &[T], describe: fn(&T) -> String) -> Report {
    Report::new().line(label, listed(parts.iter().map(describe))).key(label, parts)
}

fn variable(variable: &proto::Variable) -> String {
    shape(&variable.name, variable.size as usize)
}

fn action(proto::Action { name, size, kind, options }: &proto::Action) -> String {
    let values = if options.is_empty() { kind } else { &options.join(" | ") };
    format!("{} ({values})", shape(name, *size as usize))
}

fn start(model: &proto::Model) -> String {
    match (&model.states[..], &model.start[..]) {
        ([], _) => "none".to_owned(),
        (_, []) if model.contexts.is_empty() => "random".to_owned(),
        (_, []) => "random, or set by a context".to_owned(),
        (states, values) => named_values(
            states.iter().map(|state| (&*state.name, state.size)),
            values.iter().copied().map(number),
        ),
    }
}
