//! The options that say where paths start, and what they meet.

use anyhow::{Error, Result};
use costate::grpc::proto::{self, scenario::Source};

use super::{
    numbers::{Numbers, by_name, by_position, cite, recorded},
    options::Parameters,
    service::Target,
};

#[derive(clap::Args)]
pub struct Scenario {
    /// The date to start at
    #[arg(long, value_name = "N", default_value_t = 0)]
    step: u32,
    /// The states to start in, in order, or one by name (repeatable) [default: the model's start]
    #[arg(long, value_name = "[NAME=]X,X,..", allow_hyphen_values = true)]
    state: Vec<Numbers>,
    /// The contexts in order, or one by name (repeatable) [default: drawn for each path]
    #[arg(long, value_name = "[NAME=]X,X,..", allow_hyphen_values = true)]
    context: Vec<Numbers>,
    /// A backtest: what a noise, context or exogenous state was, date after date (repeatable)
    #[arg(long, value_name = "NAME=@FILE[:COLUMN,..]")]
    replay: Vec<Numbers>,
    #[command(flatten)]
    parameters: Parameters,
    /// Simulate this model or plugin, whose defaults --set then changes [default: the policy's
    /// model, with the parameters that it was trained with]
    #[arg(long)]
    model: Option<String>,
}

impl Scenario {
    pub async fn message(&self, target: &Target) -> Result<proto::Scenario> {
        let (source, (parameters, tables)) = match &self.model {
            None => (None, self.parameters.fields()?),
            Some(model) => {
                let other =
                    self.parameters.source(model, &target.local, Source::Model, Source::Definition);
                let (source, parameters, tables) = other.await?;
                (Some(source), (parameters, tables))
            }
        };
        Ok(proto::Scenario {
            step: self.step,
            state: by_position(&self.state),
            context: by_position(&self.context),
            named: by_name(self.state.iter().chain(&self.context))?,
            parameters,
            tables,
            source,
            recorded: recorded(&self.replay)?,
        })
    }

    /// A request's error, with the files that the scenario read.
    pub fn cite(&self, error: Error) -> Error {
        cite(self.state.iter().chain(&self.context).chain(&self.replay), error)
    }
}
