//! The figures that a summary gives.

use super::{Breaches, Comparison, Interval, Stop, Summary, Tail};
use crate::{
    engine::Device,
    risk::Risk,
    statistics::{Figure, Histogram},
};

/// A policy's total, in its model's sense. It has no penalties in it.
#[derive(Clone, Debug)]
pub struct Estimate {
    /// The mean over the paths.
    pub mean: f64,
    /// The standard error of that mean, which is infinite if it rests on one draw.
    pub std_error: f64,
    /// The lower end of its interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The level of this and every other interval.
    pub level: f64,
    /// The kind of the intervals for means.
    pub interval: Interval,
    /// What it assumes, in words.
    pub assumption: String,
    /// Whether it holds its level at any number of paths.
    pub guaranteed: bool,
    /// The number of paths so far.
    pub paths: u64,
    /// In a backtest, the number of recorded histories. Intervals rest on it, and not on `paths`.
    pub histories: Option<u64>,
    /// The number of paths that sampling is expected to end at.
    pub planned_paths: u64,
    /// Why it ended, once it has.
    pub stop: Option<Stop>,
    /// Whether the paths came in antithetic pairs.
    pub antithetic: bool,
    /// Where they were simulated.
    pub device: Device,
    /// The standard deviation of one path's total.
    pub std_dev: f64,
    /// Each probability that was asked for, with its quantile.
    pub quantiles: Vec<(f64, Figure)>,
    /// The worst outcomes.
    pub tail: Tail,
    /// The measure that the policy was trained for, if that is not the mean.
    pub risk: Option<(Risk, Figure)>,
    /// The law of the total.
    pub histogram: Histogram,
    /// The share of steps taken outside what training covered.
    pub outside_share: f64,
    /// How each of the model's constraints fared.
    pub breaches: Vec<Breaches>,
    /// How the policy fares against the baseline, if there is one.
    pub comparison: Option<Comparison>,
}

impl Summary {
    /// The figures, as if no more paths were to come from this device.
    pub fn estimate(&self, device: Device) -> Estimate {
        let (Self { terms, law, .. }, paths) = (self, self.totals.count());
        let (figure, std_error) = self.draws.mean(terms.error_bound, terms);
        let Figure { value: mean, low, high } = figure;
        let quantile = |&share: &f64| (share, law.quantile(share, terms));
        Estimate {
            mean,
            std_error,
            low,
            high,
            level: terms.level,
            interval: terms.interval,
            assumption: terms.assumption(),
            guaranteed: terms.is_guarantee(),
            paths,
            histories: terms.histories,
            planned_paths: paths,
            stop: Some(Stop::Paths),
            antithetic: terms.antithetic,
            device,
            std_dev: law.std_dev(mean).unwrap_or(self.totals.std_dev()),
            quantiles: terms.quantiles.iter().map(quantile).collect(),
            tail: law.tail(terms.tail_level, terms),
            risk: terms.risk.and_then(|risk| Some((risk, law.risk(terms)?))),
            histogram: law.histogram(),
            outside_share: self.ledger.outside_share(),
            breaches: self.ledger.breaches(),
            comparison: (self.rivalry.as_ref())
                .map(|rivalry| rivalry.comparison(figure, law, paths, terms)),
        }
    }
}
