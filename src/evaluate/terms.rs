//! The terms on which paths are read: what is assumed of their totals, and what is reported.

use costate_sdk::{Definition, model::Sense};
use serde::{Deserialize, Serialize};

use super::{Interval, Query};
use crate::{
    Error, Result,
    engine::Precision,
    paths::{Outcomes, Scenario, Simulation},
    risk::Risk,
    statistics::{ErrorBound, Figure},
};

/// What a query and a simulation settle between them. Only summaries on equal terms can be merged.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Terms {
    pub fingerprint: u32,
    pub sense: Sense,
    pub antithetic: bool,
    /// The number of histories, in a backtest.
    pub histories: Option<u64>,
    pub level: f64,
    pub interval: Interval,
    pub error_bound: ErrorBound,
    /// The tighter of the model's and the query's. Either end may be infinite.
    pub bounds: [f64; 2],
    pub quantiles: Vec<f64>,
    pub tail_level: f64,
    /// The measure that the policy was trained for.
    pub risk: Option<Risk>,
    /// That measure, or else the baseline's. A comparison goes by it.
    pub yardstick: Option<Risk>,
    /// Whether means come from tilted paths.
    #[serde(default)]
    pub is_weighted: bool,
}

impl Terms {
    /// `risks` are those that the policy and its baseline were trained for.
    pub fn new(query: &Query, simulation: &Simulation, risks: [Option<Risk>; 2]) -> Result<Self> {
        let model = simulation.model();
        let own = model.total_bounds.filter(|_| starts_as_declared(&query.scenario, model));
        let declared = [query.bounds, own].into_iter().flatten();
        let bounds = declared.fold([f64::NEG_INFINITY, f64::INFINITY], |[low, high], bounds| {
            [low.max(bounds[0]), high.min(bounds[1])]
        });
        Ok(Self {
            fingerprint: query.fingerprint(),
            sense: model.sense,
            antithetic: query.is_paired(),
            histories: simulation.histories(),
            level: query.level,
            interval: query.interval,
            error_bound: error_bound(query, bounds[1] - bounds[0])?,
            bounds,
            quantiles: query.quantiles.clone(),
            tail_level: query.tail_level,
            risk: risks[0],
            yardstick: risks[0].or(risks[1]),
            is_weighted: false,
        })
    }

    /// The paths that make one independent draw.
    pub fn paths_per_draw(&self) -> u64 {
        1 + u64::from(self.antithetic)
    }

    /// Whether so many paths replay some history more than once.
    pub fn repeats_histories(&self, paths: u64) -> bool {
        self.histories.is_some_and(|histories| paths > histories)
    }

    /// Turns a cost into the model's sense, or back.
    pub fn reported(&self, figure: Figure) -> Figure {
        if self.sense == Sense::Reward { figure.negated() } else { figure }
    }

    /// Refuses a total that passes the bounds by more than rounding. `paths` begin at `first`.
    pub fn check(
        &self,
        who: &str,
        paths: &Outcomes,
        first: u64,
        precision: Precision,
    ) -> Result<()> {
        let [low, high] = self.bounds;
        let size = self.bounds.into_iter().filter(|end| end.is_finite()).map(f64::abs);
        let slack = precision.slack() * size.fold(0.0, f64::max);
        let mut totals = paths.iter().map(|path| path.total).zip(first..);
        match totals.find(|(total, _)| !(low - slack..=high + slack).contains(total)) {
            Some((total, path)) => Err(Error::Unsupported(format!(
                "{who} has the total {total} on path {path}, outside the declared bounds of {low} \
                 to {high}: no interval that rests on them would hold"
            ))),
            None => Ok(()),
        }
    }

    /// Whether the level holds at any number of paths. Nothing makes recorded history independent.
    pub fn is_guarantee(&self) -> bool {
        self.error_bound.is_guarantee() && self.histories.is_none()
    }

    /// What the interval for the mean assumes, in words.
    pub fn assumption(&self) -> String {
        let [low, high] = self.bounds;
        let draws = if self.histories.is_some() { "histories" } else { "paths" };
        let assumed = match self.error_bound {
            ErrorBound::CentralLimit => format!("the mean of this many {draws} is close to normal"),
            ErrorBound::Chebyshev(None) => "the sample's standard deviation is the true one".into(),
            ErrorBound::Chebyshev(Some(most)) => {
                format!("the standard deviation is at most {most}")
            }
            ErrorBound::Hoeffding(_) => format!("every total lies from {low} to {high}"),
        };
        let weights = self.is_weighted.then_some(", with rare outcomes oversampled and weighted");
        let histories =
            self.histories.map(|_| ", and the recorded histories are independent and typical");
        [Some(&*assumed), weights, histories].into_iter().flatten().collect()
    }
}

impl Query {
    /// Recorded history has no mirror image, so a backtest is never paired.
    pub(super) fn is_paired(&self) -> bool {
        self.antithetic && self.scenario.recorded.is_empty()
    }
}

/// A model's bounds are on the totals from its own start.
fn starts_as_declared(scenario: &Scenario, model: &Definition) -> bool {
    let is_named = model.true_states().iter().any(|state| scenario.named.contains_key(&state.name));
    scenario.step == 0 && scenario.state.is_none() && !is_named
}

/// `width` is that of the bounds on the total.
fn error_bound(query: &Query, width: f64) -> Result<ErrorBound> {
    if width < 0.0 {
        return Err(Error::invalid("bounds", "they have nothing in common with the model's own"));
    }
    let width = Some(width).filter(|width| width.is_finite());
    match query.interval {
        Interval::Clt => Ok(ErrorBound::CentralLimit),
        Interval::Chebyshev => {
            // Popoviciu's inequality: a standard deviation is at most half the range.
            let known = [query.max_std_dev, width.map(|width| width / 2.0)];
            Ok(ErrorBound::Chebyshev(known.into_iter().flatten().reduce(f64::min)))
        }
        Interval::Hoeffding => width.map(ErrorBound::Hoeffding).ok_or_else(|| {
            let message = "Hoeffding's interval needs the least and greatest possible total: give \
                           them, unless the model declares them and the paths begin at its start";
            Error::invalid("bounds", message)
        }),
    }
}
