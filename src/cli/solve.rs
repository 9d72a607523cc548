//! `costate solve`

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use costate::{
    evaluate::Query,
    grpc::proto::{self, train_request::Source},
};

use super::{
    act, evaluate, jobs,
    options::{Hardware, Model},
    output::{Format, Report},
    policies,
    service::Target,
    settings::Settings,
};

#[derive(clap::Args)]
pub struct Solve {
    #[command(flatten)]
    model: Model,
    /// The name to store the policy under [default: the model's]
    #[arg(long)]
    name: Option<String>,
    /// A stored policy to start from, which saves steps: NAME:VERSION, NAME:LABEL or NAME
    #[arg(long, value_name = "POLICY")]
    from: Option<String>,
    /// Start each date from the one this many dates later in that policy
    #[arg(long, value_name = "N", default_value_t = 0, requires = "from")]
    shift: u32,
    /// The paths to evaluate the policy on
    #[arg(long, value_name = "N", default_value_t = Query::default().paths)]
    paths: u64,
    /// Makes the command safe to repeat: there is one job and one policy for this id
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Print the job once the server has accepted it, and neither wait nor evaluate
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    target: Target,
}

impl Solve {
    pub async fn run(self) -> Result<()> {
        Query { paths: self.paths, ..Query::default() }.validate_sampling()?;
        ensure!(
            !self.detach || self.target.is_remote(),
            "--detach needs a server to leave the job to"
        );
        let mut client = self.target.client().await?;
        let started = Instant::now();
        let mut events = client.train(self.train_request().await?).await?.into_inner();
        if self.detach {
            let job = jobs::accepted(&mut events).await?;
            if let Some(failure) = &job.failure {
                bail!("job `{}` has already ended with no policy: {}", job.id, failure.message);
            }
            return self.format.print(jobs::report(&job));
        }
        let policy = jobs::follow(events).await?;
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
            .key("steps", policy.steps)
            .and(policies::outcome(&policy))
            .and(policies::risk(&policy));
        let first = act::without_state(&mut client, &policy).await?;
        let value = super::estimate::report(&estimate).and(super::estimate::in_sample(&estimate));
        self.format.print(value.and(training).and(first))
    }

    async fn train_request(&self) -> Result<proto::TrainRequest> {
        let (source, parameters, tables) =
            self.model.source(&self.target.local, Source::Model, Source::Definition).await?;
        Ok(proto::TrainRequest {
            source: Some(source),
            parameters,
            tables,
            name: self.name.clone().unwrap_or_default(),
            request_id: self.request_id.clone().unwrap_or_default(),
            settings: Some(self.settings.message()),
            warm_start: self
                .from
                .clone()
                .map(|policy| proto::WarmStart { policy, shift: self.shift }),
            device: self.hardware.device.clone(),
            threads: self.hardware.threads,
        })
    }
}
