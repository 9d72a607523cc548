//! `costate models`

use anyhow::Result;
use costate::grpc::proto::{self, model_entry::Outcome};
use serde_json::{Value, json};

use super::{
    options::{Parameters, Target},
    report::{Format, Report, assignments, named_values, sense},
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
        let request = proto::DescribeModelRequest { model, parameters: self.parameters.json() };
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
        .field("sense", sense(model.sense()))
        .and(variables("states", &model.states))
        .and(variables("actions", &model.actions))
        .and(variables("noises", &model.noises))
        .line("start", named_values(&model.states, &model.start))
        .key("start", &model.start)
}

fn list(entries: &[proto::ModelEntry]) -> Report {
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

fn variables(kind: &str, variables: &[proto::Variable]) -> Report {
    let shape = |proto::Variable { name, size }: &_| match size {
        1 => name.clone(),
        _ => format!("{name}[{size}]"),
    };
    let shapes: Vec<_> = variables.iter().map(shape).collect();
    Report::new().line(kind, shapes.join(", ")).key(kind, variables)
}
