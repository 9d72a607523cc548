//! `costate solve`

use std::{env::consts::DLL_SUFFIX, path::Path, time::Instant};

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use costate::{
    evaluate::Query,
    grpc::{
        Client,
        proto::{self, train_request::Source, train_response::Event},
    },
    solver::{Activation, Algorithm, Optimizer},
};
use strum::VariantNames;

use super::{
    evaluate,
    options::{Hardware, Parameters, Target},
    progress::Bar,
    report::{Format, Report, number},
};

#[derive(clap::Args)]
pub struct Solve {
    /// A model's name, or the path of a plugin
    model: String,
    #[command(flatten)]
    parameters: Parameters,
    /// The name to store the policy under [default: the model's]
    #[arg(long)]
    name: Option<String>,
    /// The paths to evaluate the policy on
    #[arg(long, value_name = "N", default_value_t = Query::default().paths)]
    paths: u64,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training (what is not given is chosen from the model)")]
struct Settings {
    /// The method
    #[arg(long, value_parser = PossibleValuesParser::new(Algorithm::VARIANTS))]
    algorithm: Option<String>,
    /// The widths of the hidden layers
    #[arg(long, value_name = "N,N,..", value_delimiter = ',')]
    widths: Vec<u32>,
    /// The hidden layers' activation
    #[arg(long, value_parser = PossibleValuesParser::new(Activation::VARIANTS))]
    activation: Option<String>,
    /// The rule that turns gradients into steps
    #[arg(long, value_parser = PossibleValuesParser::new(Optimizer::VARIANTS))]
    optimizer: Option<String>,
    /// The peak learning rate
    #[arg(long, allow_negative_numbers = true)]
    rate: Option<f64>,
    /// The states in one gradient step
    #[arg(long, value_name = "N")]
    batch: Option<u32>,
    /// The most gradient steps for one network at one date in one pass
    #[arg(long, value_name = "N")]
    max_steps: Option<u32>,
    /// The number of backward passes over the dates
    #[arg(long, value_name = "N")]
    passes: Option<u32>,
    /// Fixes every random number of training and evaluation
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Solve {
    pub async fn run(self) -> Result<()> {
        Query { paths: self.paths, ..Query::default() }.validate_sampling()?;
        let mut client = self.target.client().await?;
        if self.target.is_local() {
            self.target.local.create_store()?;
        }

        let started = Instant::now();
        let policy = train(&mut client, self.train_request().await?).await?;
        let seconds = started.elapsed().as_secs_f64();

        let request = proto::EvaluateRequest {
            policy: policy.id.clone(),
            paths: Some(self.paths),
            seed: self.settings.seed,
            device: self.hardware.device,
            threads: self.hardware.threads,
            ..Default::default()
        };
        let estimate = evaluate::estimate(&mut client, request).await;
        let estimate = estimate
            .with_context(|| format!("`{}` is stored, but its evaluation failed", policy.id))?;
        let training = Report::new()
            .line("training", format_args!("{seconds:.2} s, {} gradient steps", policy.steps))
            .key("train_seconds", seconds)
            .key("steps", policy.steps);
        self.format.print(evaluate::report(&estimate).and(training))
    }

    /// A library is traced here and sent as a definition, because RPCs take no paths.
    async fn train_request(&self) -> Result<proto::TrainRequest> {
        let (source, parameters) = if self.model.contains('/') || self.model.ends_with(DLL_SUFFIX) {
            let request = costate_sdk::Request { parameters: self.parameters.values() };
            let model =
                self.target.local.sandbox()?.trace(Path::new(&self.model), &request).await?;
            (Source::Definition(model.to_bytes()), String::new())
        } else {
            (Source::Model(self.model.clone()), self.parameters.json())
        };
        Ok(proto::TrainRequest {
            source: Some(source),
            parameters,
            name: self.name.clone().unwrap_or_default(),
            settings: Some(self.settings.message()),
            device: self.hardware.device.clone(),
            threads: self.hardware.threads,
        })
    }
}

impl Settings {
    fn message(&self) -> proto::Settings {
        proto::Settings {
            algorithm: self.algorithm.clone().unwrap_or_default(),
            widths: self.widths.clone(),
            activation: self.activation.clone().unwrap_or_default(),
            optimizer: self.optimizer.clone().unwrap_or_default(),
            rate: self.rate,
            batch: self.batch,
            max_steps: self.max_steps,
            passes: self.passes,
            seed: self.seed,
        }
    }
}

async fn train(client: &mut Client, request: proto::TrainRequest) -> Result<proto::Policy> {
    let mut events = client.train(request).await?.into_inner();
    let bar = Bar::new("training");
    while let Some(response) = events.message().await? {
        match response.event {
            Some(Event::Job(job)) => bar.show(0.0, format!("job {} is waiting to start", job.id)),
            Some(Event::Progress(proto::Progress { phase, date, fraction, value, .. })) => {
                bar.show(fraction, format!("{phase}, date {date}, value {}", number(value)));
            }
            Some(Event::Policy(policy)) => return Ok(*policy),
            None => {}
        }
    }
    bail!("the server ended the job without a policy")
}
