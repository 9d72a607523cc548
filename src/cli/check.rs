//! `costate check`

use anyhow::{Result, ensure};
use costate::grpc::proto::{self, check_model_request::Source};

use super::{
    models,
    options::Model,
    output::{Format, Report, listed, number, percent},
    service::Target,
};

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    model: Model,
    /// Fixes the pilot simulation
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Check {
    /// Prints the findings even if the command then fails: they explain the obstacle.
    pub async fn run(self) -> Result<()> {
        let mut client = self.target.client().await?;
        let (source, parameters, tables) =
            self.model.source(&self.target.local, Source::Model, Source::Definition).await?;
        let request =
            proto::CheckModelRequest { source: Some(source), parameters, tables, seed: self.seed };
        let found = client.check_model(request).await?.into_inner();
        self.format.print(report(&found))?;
        ensure!(found.obstacle.is_empty(), "the model cannot be trained: {}", found.obstacle);
        Ok(())
    }
}

fn report(found: &proto::CheckModelResponse) -> Report {
    let error = percent(found.float32_error);
    let precision = format!("{}, as float32 errs by {error} of the spread", found.precision);
    let obstacle = Some(&found.obstacle).filter(|obstacle| !obstacle.is_empty());
    found
        .model
        .as_ref()
        .map(models::report)
        .unwrap_or_default()
        .row([])
        .line("pilot", format_args!("{} steps under random actions", found.steps))
        .key("steps", found.steps)
        .and(ranges(&found.ranges))
        .row([])
        .line("not finite", faults(found.not_finite.as_ref()))
        .key("not_finite", &found.not_finite)
        .line("infeasible", faults(found.infeasible.as_ref()))
        .key("infeasible", &found.infeasible)
        .line("unused", listed(&found.unused))
        .key("unused", &found.unused)
        .lines("jumps", found.jumps.is_empty().then_some("none"))
        .lines("jump", found.jumps.iter().map(|jump| &jump.message))
        .key("jumps", &found.jumps)
        .line("precision", precision)
        .key("precision", &found.precision)
        .key("float32_error", found.float32_error)
        .line("verdict", obstacle.map_or("can be trained", |_| "cannot be trained"))
        .key("obstacle", obstacle)
}

fn ranges(ranges: &[proto::Range]) -> Report {
    let header = Report::new().row(["", "low", "high", "mean", "deviation"].map(String::from));
    let table = ranges.iter().fold(header, |table, range| {
        let [low, high, mean, std_dev] =
            [range.low, range.high, range.mean, range.std_dev].map(number);
        table.row([format!("  {}", range.name), low, high, mean, std_dev])
    });
    table.key("ranges", ranges)
}

fn faults(faults: Option<&proto::Faults>) -> String {
    match faults {
        Some(proto::Faults { count, first }) => format!("{count} of the steps. First, {first}"),
        None => "none".to_owned(),
    }
}
