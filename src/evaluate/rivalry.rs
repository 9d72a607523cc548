//! A policy against a baseline on the same paths, by the mean or by a risk.
//!
//! To first order, an estimated risk errs as the mean of each path's loss beyond the best threshold
//! does. So the paired differences of those losses give the interval for a difference of risks.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    contender::{Contender, Played},
    draws::Draws,
    law::Law,
    terms::Terms,
};
use crate::{
    Result,
    paths::Outcome,
    risk::Risk,
    statistics::{ErrorBound, Figure},
};

/// A policy against a baseline, on the same paths.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    /// What they are judged by, unless it is the mean: the policy's risk, or else the baseline's.
    pub measure: Option<Risk>,
    /// The policy's total by that measure.
    pub own: Figure,
    /// The baseline's.
    pub total: Figure,
    /// The first less the second.
    pub difference: Figure,
    /// The standard error of that difference.
    pub std_error: f64,
    /// What its interval says of the policy.
    pub verdict: Verdict,
    /// The policy's expected total less the baseline's, whatever the measure.
    pub mean_difference: Figure,
    /// The share of paths on which the policy breaks a constraint, less the baseline's.
    pub extra_breaches: Figure,
    /// The share of paths on which the policy does strictly better.
    pub win_share: f64,
}

/// How a policy compares with a baseline.
#[derive(Clone, Copy, Debug, Display, PartialEq)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The whole interval favours the policy.
    Better,
    /// The whole interval favours the baseline.
    Worse,
    /// The interval holds zero.
    Undecided,
}

/// How a baseline fared on the same paths.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Rivalry {
    baseline: Draws,
    /// The policy's total less the baseline's.
    gaps: Draws,
    /// 1 where only the policy broke a constraint, and -1 where only the baseline did.
    breaches: Draws,
    /// The paths on which the policy did better.
    wins: u64,
    /// If they are judged by a risk: the baseline's law, and the policy's loss less the baseline's.
    by_risk: Option<(Law, Draws)>,
}

/// A risk, and the policy's and the baseline's best thresholds for it, as costs.
#[derive(Clone, Copy)]
pub(super) struct Thresholds(Risk, [f64; 2]);

impl Thresholds {
    pub fn place(risk: Risk, players: [&mut Contender<'_>; 2], seed: u64) -> Result<Self> {
        let [own, baseline] = players.map(|player| player.threshold(risk, seed));
        Ok(Self(risk, [own?, baseline?]))
    }
}

impl Rivalry {
    /// From both players' paths, beginning with path `first`.
    pub fn of(
        [own, baseline]: [&Played; 2],
        first: u64,
        terms: &Terms,
        thresholds: Option<Thresholds>,
    ) -> Self {
        let less = |own: Vec<f64>, other: Vec<f64>| -> Vec<f64> {
            own.iter().zip(other).map(|(own, other)| own - other).collect()
        };
        let total = |path: Outcome| path.total;
        let breaks = |path: Outcome| f64::from(path.breaches().any(|tally| tally.steps > 0));
        let by_risk = thresholds.map(|Thresholds(risk, [ours, theirs])| {
            let loss = |threshold| {
                move |path: Outcome| risk.loss(terms.sense.report(path.total) - threshold)
            };
            let gaps = less(own.draws(loss(ours)), baseline.draws(loss(theirs))).into_iter();
            let gaps: Vec<f64> = gaps.step_by(terms.paths_per_draw() as usize).collect();
            (Law::of(baseline, terms), Draws::of(&gaps))
        });
        let plain_gaps = less(own.plain.totals(), baseline.plain.totals());
        let draws = |values: Vec<f64>| Draws::of_paths(&values, first, terms);
        Self {
            baseline: draws(baseline.draws(total)),
            gaps: draws(less(own.draws(total), baseline.draws(total))),
            breaches: draws(less(own.draws(breaks), baseline.draws(breaks))),
            wins: plain_gaps.iter().filter(|&&gap| terms.sense.report(gap) < 0.0).count() as u64,
            by_risk,
        }
    }

    pub fn merge(&self, other: &Self) -> Self {
        let both = self.by_risk.as_ref().zip(other.by_risk.as_ref());
        Self {
            baseline: self.baseline.merge(&other.baseline),
            gaps: self.gaps.merge(&other.gaps),
            breaches: self.breaches.merge(&other.breaches),
            wins: self.wins + other.wins,
            by_risk: both.map(|(own, other)| (own.0.merge(&other.0), own.1.merge(&other.1))),
        }
    }

    /// The draws whose spread is that of the difference.
    pub fn subject(&self) -> &Draws {
        self.by_risk.as_ref().map_or(&self.gaps, |(_, gaps)| gaps)
    }

    /// The figures, given the policy's mean and law on so many paths.
    pub fn comparison(&self, mean: Figure, law: &Law, paths: u64, terms: &Terms) -> Comparison {
        let (mean_difference, std_error) = self.gaps.mean(terms.error_bound.of_difference(), terms);
        let by_mean = || {
            let (total, _) = self.baseline.mean(terms.error_bound, terms);
            ([mean, total, mean_difference], std_error)
        };
        let ([own, total, difference], std_error) = self.risks(law, terms).unwrap_or_else(by_mean);
        let verdict = match terms.reported(difference) {
            extra_cost if extra_cost.high < 0.0 => Verdict::Better,
            extra_cost if extra_cost.low > 0.0 => Verdict::Worse,
            _ => Verdict::Undecided,
        };
        Comparison {
            measure: terms.yardstick,
            own,
            total,
            difference,
            std_error,
            verdict,
            mean_difference,
            extra_breaches: self.breaches.mean(ErrorBound::CentralLimit, terms).0,
            win_share: self.wins as f64 / paths as f64,
        }
    }

    /// Both risks, their difference and its standard error. Where the paths cannot bound a risk,
    /// they cannot bound the difference on that side.
    fn risks(&self, law: &Law, terms: &Terms) -> Option<([Figure; 3], f64)> {
        let (baseline, gaps) = self.by_risk.as_ref()?;
        let (own, total) = (law.risk(terms)?, baseline.risk(terms)?);
        let value = own.value - total.value;
        let unpaired = Figure { value, low: own.low - total.high, high: own.high - total.low };
        if !(unpaired.is_bounded() && gaps.moments.std_error().is_finite()) {
            return Some(([own, total, unpaired], f64::INFINITY));
        }
        let paired = ErrorBound::CentralLimit.figure(gaps.moments, terms.level);
        let difference = Figure::around(value, paired.high - paired.value);
        Some(([own, total, difference], gaps.moments.std_error()))
    }
}
