//! `costate evaluate`

use anyhow::{Result, bail};
use costate::grpc::{
    Client,
    proto::{self, evaluate_response::Event},
};

use super::{
    estimate::{self, mean},
    options::Hardware,
    output::{Format, Report},
    progress::Bar,
    sampling::{Baseline, Sampling},
    scenario::Scenario,
    service::Target,
};

#[derive(clap::Args)]
pub struct Evaluate {
    /// NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: String,
    #[command(flatten)]
    pub scenario: Scenario,
    /// Show these quantiles of the total, with their intervals
    #[arg(long, value_name = "P,P,..", value_delimiter = ',')]
    quantiles: Vec<f64>,
    /// The level of VaR and CVaR [default: 0.95]
    #[arg(long, value_name = "P")]
    tail_level: Option<f64>,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    pub target: Target,
}

impl Evaluate {
    pub async fn run(self) -> Result<()> {
        let request = self.request().await?;
        let estimate = estimate(&mut self.target.client().await?, request).await;
        let estimate = estimate.map_err(|error| self.scenario.cite(error))?;
        self.format.print(self.report(&estimate))
    }

    pub async fn request(&self) -> Result<proto::EvaluateRequest> {
        Ok(proto::EvaluateRequest {
            policy: self.policy.clone(),
            scenario: Some(self.scenario.message(&self.target).await?),
            baseline: self.baseline.clone().player(),
            quantiles: self.quantiles.clone(),
            tail_level: self.tail_level,
            device: self.hardware.device.clone(),
            threads: self.hardware.threads,
            ..self.sampling.clone().request()
        })
    }

    pub fn report(&self, estimate: &proto::Estimate) -> Report {
        estimate::report(estimate)
            .and(estimate::spread(estimate, !self.quantiles.is_empty()))
            .and(estimate::comparison(estimate))
            .and(estimate::caveats(estimate, self.sampling.clone().request().tolerance))
    }
}

/// Calls Evaluate, and shows its progress.
pub async fn estimate(
    client: &mut Client,
    request: proto::EvaluateRequest,
) -> Result<proto::Estimate> {
    let mut events = client.evaluate(request).await?.into_inner();
    let bar = Bar::new("evaluating");
    while let Some(response) = events.message().await? {
        match response.event {
            Some(Event::Progress(so_far)) => {
                bar.show(so_far.paths as f64 / so_far.planned_paths as f64, mean(&so_far));
            }
            Some(Event::Estimate(estimate)) => return Ok(estimate),
            None => {}
        }
    }
    bail!("the server ended the evaluation without an estimate")
}
