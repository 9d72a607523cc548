//! `costate demand`

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use costate::{demand::check_day, grpc::proto};

use super::{
    csv,
    output::{Format, Report, number, percent},
    service::Target,
};

#[derive(clap::Args)]
pub struct Demand {
    /// A CSV file with a row for each day
    file: PathBuf,
    /// The name or number of the column of sales
    #[arg(long, value_name = "COLUMN")]
    sales: String,
    /// The name or number of the column of what there was to sell
    #[arg(long, value_name = "COLUMN")]
    stock: String,
    /// Write the law to this CSV file too, for `--set demand=@FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Demand {
    pub async fn run(self) -> Result<()> {
        let request = self.request()?;
        let days = request.sales.len();
        let law = self.target.client().await?.estimate_demand(request).await?.into_inner();
        if let Some(out) = &self.out {
            let is_input = out.canonicalize().ok() == Some(self.file.canonicalize()?);
            ensure!(!is_input, "--out would overwrite the sales in {}", out.display());
            fs::write(out, as_csv(&law))
                .with_context(|| format!("cannot write {}", out.display()))?;
        }
        self.format.print(report(&law, days))
    }

    /// Checks each day here, where its row is known.
    fn request(&self) -> Result<proto::EstimateDemandRequest> {
        let table = csv::read(&self.file, &[&self.sales, &self.stock])?;
        let days = table.values().as_chunks().0;
        for (row, &[sales, stock]) in days.iter().enumerate() {
            check_day(sales, stock)
                .map_err(|fault| table.fault(row, usize::from(stock < 0.0), &fault))?;
        }
        let (sales, stock) = days.iter().map(|&[sales, stock]| (sales, stock)).unzip();
        Ok(proto::EstimateDemandRequest { sales, stock })
    }
}

fn outcomes(law: &proto::EstimateDemandResponse) -> impl Iterator<Item = (f64, f64)> {
    law.values.iter().copied().zip(law.probabilities.iter().copied())
}

fn as_csv(law: &proto::EstimateDemandResponse) -> String {
    let rows = outcomes(law).map(|(value, probability)| format!("{value},{probability}\n"));
    "values,probabilities\n".to_owned() + &rows.collect::<String>()
}

fn report(law: &proto::EstimateDemandResponse, days: usize) -> Report {
    let mean = number(outcomes(law).map(|(value, probability)| value * probability).sum());
    let unseen = law.values.last().filter(|_| law.unidentified > 0.0).map(|&last| {
        let (share, last) = (percent(law.unidentified), number(last));
        format!(
            "{share} of days want {last} or more, and count as {last}: stock more to see how many"
        )
    });
    let sold_out = percent(law.sold_out_days as f64 / days as f64);
    let summary = Report::new()
        .line("days", format_args!("{days}, of which {sold_out} sold out"))
        .line("mean", if unseen.is_some() { format!("at least {mean}") } else { mean })
        .lines("unidentified", unseen)
        .row([])
        .line("demand", "probability");
    outcomes(law)
        .fold(summary, |report, (value, chance)| report.line(&number(value), number(chance)))
        .key("values", &law.values)
        .key("probabilities", &law.probabilities)
        .key("unidentified", law.unidentified)
        .key("days", days)
        .key("sold_out_days", law.sold_out_days)
}
