//! `costate simulate`

mod print;

use anyhow::{Context, Result, ensure};
use costate::grpc::{
    Client,
    proto::{self, player::Kind, simulate_response::Event},
};
use print::Simulated;

use super::{
    options::Hardware, output::Format, progress::Bar, scenario::Scenario, service::Target,
};

/// The paths to print, unless a backtest has its own number.
const SAMPLES: u32 = 5;

#[derive(clap::Args)]
pub struct Simulate {
    /// NAME:VERSION, NAME:LABEL, or NAME for its newest version
    policy: String,
    /// Print each date's mean and quantiles, and not the paths themselves
    #[arg(long)]
    bands: bool,
    /// The paths to simulate [default: 5, or 10000 with --bands]
    #[arg(long, value_name = "N")]
    paths: Option<u32>,
    /// Fixes the paths, which are the first that `evaluate` uses for it
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make them antithetic pairs, as `evaluate --antithetic` does
    #[arg(long)]
    antithetic: bool,
    /// The quantities to show [default: all]
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    show: Vec<String>,
    /// The bands' probabilities [default: 0.05,0.25,0.5,0.75,0.95]
    #[arg(long, value_name = "P,..", value_delimiter = ',', requires = "bands")]
    quantiles: Vec<f64>,
    /// Play this rule of the model, in the policy's place
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Play this action at every date, in the policy's place
    #[arg(long, value_name = "X,X,..", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(conflicts_with = "rule")]
    action: Vec<f64>,
    #[command(flatten)]
    scenario: Scenario,
    #[command(flatten)]
    hardware: Hardware,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Simulate {
    pub async fn run(self) -> Result<()> {
        let scenario = self.scenario.message(&self.target).await?;
        let few = (!self.bands && scenario.recorded.is_empty()).then_some(SAMPLES);
        let constant = (!self.action.is_empty()).then_some(proto::Values { values: self.action });
        let kind = self.rule.map(Kind::Rule).or(constant.map(Kind::Action));
        let request = proto::SimulateRequest {
            policy: self.policy,
            scenario: Some(scenario),
            player: Some(proto::Player { kind }),
            paths: self.paths.or(few),
            seed: self.seed,
            samples: if self.bands { Some(0) } else { self.paths },
            probabilities: self.quantiles,
            quantities: self.show,
            antithetic: self.antithetic,
            device: self.hardware.device,
            threads: self.hardware.threads,
        };
        let simulated = simulate(&mut self.target.client().await?, request).await;
        let simulated = simulated.map_err(|error| self.scenario.cite(error))?;
        let in_sample = simulated.legend.in_sample;
        if in_sample {
            eprintln!("in-sample: training used this data");
        }
        match (self.format.json, self.bands) {
            (true, _) => {
                self.format.print(simulated.report(self.bands).key("in_sample", in_sample))
            }
            (false, true) => print::csv(simulated.band_rows()),
            (false, false) => print::csv(simulated.path_rows()),
        }
    }
}

/// Calls Simulate, and shows its progress.
async fn simulate(client: &mut Client, request: proto::SimulateRequest) -> Result<Simulated> {
    let mut events = client.simulate(request).await?.into_inner();
    let bar = Bar::new("simulating");
    let (mut legend, mut snapshots) = (None, Vec::new());
    while let Some(response) = events.message().await? {
        match response.event {
            Some(Event::Legend(first)) => legend = Some(first),
            Some(Event::Snapshot(snapshot)) => {
                let horizon = legend.as_ref().map_or(1, |legend| legend.horizon);
                bar.show(f64::from(snapshot.step) / f64::from(horizon), String::new());
                snapshots.push(snapshot);
            }
            None => {}
        }
    }
    let legend = legend.context("the server sent no simulation")?;
    let is_whole = snapshots.last().is_some_and(|last| last.step == legend.horizon);
    ensure!(is_whole, "the server ended the simulation before its horizon");
    Ok(Simulated { legend, snapshots })
}
