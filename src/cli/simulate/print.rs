//! A simulation as CSV or as JSON.

use std::io;

use anyhow::Result;
use costate::grpc::proto::{Legend, Quantity, Snapshot};
use serde_json::{Value, json};

use crate::cli::output::{Report, rounded};

/// All that Simulate sent.
pub struct Simulated {
    pub legend: Legend,
    pub snapshots: Vec<Snapshot>,
}

impl Simulated {
    /// A header, and a row for each date of each sample path until its episode ends.
    pub fn path_rows(&self) -> impl Iterator<Item = Vec<String>> {
        let Legend { samples, quantities, .. } = &self.legend;
        let names = quantities.iter().map(|quantity| text(&quantity.name));
        let header = ["path", "step"].map(String::from).into_iter().chain(names).collect();
        let rows = (0..*samples as usize).flat_map(move |path| {
            self.snapshots.iter().filter(move |date| date.samples_live[path]).map(move |date| {
                let values = &date.samples[path * quantities.len()..][..quantities.len()];
                let cells = values.iter().map(|&value| self.cell(value));
                [path.to_string(), date.step.to_string()].into_iter().chain(cells).collect()
            })
        });
        [header].into_iter().chain(rows)
    }

    /// A header, and a row for each quantity at each date on which it exists.
    pub fn band_rows(&self) -> impl Iterator<Item = Vec<String>> {
        let Legend { probabilities, quantities, .. } = &self.legend;
        let shares = probabilities.iter().map(|share| format!("p{}", rounded(100.0 * share, 12)));
        let labels = ["quantity", "kind", "step", "live", "mean"].map(String::from);
        let header = labels.into_iter().chain(shares).collect();
        let rows = quantities.iter().enumerate().flat_map(move |(index, quantity)| {
            self.snapshots.iter().filter(move |date| !date.means[index].is_nan()).map(move |date| {
                let band = [&date.means[index]].into_iter().chain(self.band(date, index));
                let place = [date.step, date.live].map(|count| count.to_string());
                let labels = [text(&quantity.name), quantity.kind.clone()].into_iter().chain(place);
                labels.chain(band.map(|&value| self.cell(value))).collect()
            })
        });
        [header].into_iter().chain(rows)
    }

    /// For each quantity, its bands or its sample paths, as series by date.
    pub fn report(&self, bands: bool) -> Report {
        let legend = &self.legend;
        let quantity = |(index, Quantity { name, kind }): (usize, &Quantity)| {
            if !bands {
                let path = |path| self.series(|date| date.samples[path * date.means.len() + index]);
                let samples: Vec<Value> = (0..legend.samples as usize).map(path).collect();
                return json!({"name": name, "kind": kind, "samples": samples});
            }
            let quantile = |rank: usize| self.series(|date| self.band(date, index)[rank]);
            let quantiles: Vec<Value> = (0..legend.probabilities.len()).map(quantile).collect();
            let mean = self.series(|date| date.means[index]);
            json!({"name": name, "kind": kind, "mean": mean, "quantiles": quantiles})
        };
        Report::new()
            .key("policy", &legend.policy)
            .key("player", &legend.player)
            .method(legend.method.as_ref())
            .key("sense", legend.sense().word())
            .key("paths", legend.paths)
            .key("probabilities", &legend.probabilities)
            .key("steps", self.series(|date| date.step))
            .key("live", self.series(|date| date.live))
            .key("quantities", Value::from_iter(legend.quantities.iter().enumerate().map(quantity)))
    }

    fn series<T: Into<Value>>(&self, value: impl Fn(&Snapshot) -> T) -> Value {
        self.snapshots.iter().map(value).collect()
    }

    fn band<'s>(&self, date: &'s Snapshot, quantity: usize) -> &'s [f64] {
        let count = self.legend.probabilities.len();
        &date.quantiles[quantity * count..][..count]
    }

    /// A number with the digits that it was computed with, or nothing for one that does not exist.
    fn cell(&self, value: f64) -> String {
        match &self.legend.method {
            _ if value.is_nan() => String::new(),
            Some(method) if method.precision == "float32" => (value as f32).to_string(),
            _ => value.to_string(),
        }
    }
}

/// Prints rows. A reader that has left, as `head` does, is no error.
pub fn csv(mut rows: impl Iterator<Item = Vec<String>>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(io::stdout().lock());
    let written = rows.try_for_each(|row| writer.write_record(row));
    let Err(error) = written.and_then(|()| Ok(writer.flush()?)) else { return Ok(()) };
    match error.kind() {
        csv::ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error.into()),
    }
}

/// A name, marked as text if a spreadsheet could take it for a formula, a number or a date.
fn text(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    if is_plain { name.to_owned() } else { format!("'{name}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_never_a_formula() {
        let names = ["x[2]", "=1+1", "-in", "@a", " =b", "1/2"].map(super::text);
        assert_eq!(names, ["x[2]", "'=1+1", "'-in", "'@a", "' =b", "'1/2"]);
    }
}
