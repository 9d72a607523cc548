//! The law of one player's total: its quantiles, its tail and its risk.
//!
//! The two paths of an antithetic pair are not independent, so only the first counts here.

use std::borrow::Cow;

use costate_sdk::model::Sense;
use serde::{Deserialize, Serialize};

use super::{contender::Played, rare::Rare, terms::Terms};
use crate::{
    risk::{Exponentials, Risk},
    statistics::{Figure, Histogram, Sketch},
};

/// The highest costs, or the lowest rewards.
#[derive(Clone, Copy, Debug)]
pub struct Tail {
    /// The share of paths that do no worse than `var`.
    pub level: f64,
    /// The value at risk: the total at which the worst paths begin.
    pub var: Figure,
    /// The conditional value at risk: their mean total.
    pub cvar: Figure,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Law {
    sketch: Sketch,
    /// If the terms' yardstick is an entropic risk.
    exponentials: Option<Exponentials>,
    /// If there are tilted paths.
    #[serde(default)]
    rare: Option<Rare>,
}

impl Law {
    pub fn of(paths: &Played, terms: &Terms) -> Self {
        let totals = paths.plain.iter().step_by(terms.paths_per_draw() as usize).map(|it| it.total);
        let costs = totals.clone().map(|total| terms.sense.report(total));
        let exponentials = match terms.yardstick {
            Some(Risk::Entropic(gamma)) => Some(Exponentials::of(gamma, costs)),
            _ => None,
        };
        Self { sketch: Sketch::of(totals), exponentials, rare: Rare::of(paths, terms) }
    }

    pub fn merge(&self, other: &Self) -> Self {
        Self {
            sketch: self.sketch.merge(&other.sketch),
            exponentials: self.exponentials.zip(other.exponentials).map(|(a, b)| a.merge(b)),
            rare: self.rare.zip(other.rare).map(|(a, b)| a.merge(b)),
        }
    }

    pub fn histogram(&self) -> Histogram {
        self.sketch.histogram()
    }

    pub fn quantile(&self, probability: f64, terms: &Terms) -> Figure {
        self.qualified(self.sketch.quantile(probability, terms.level), terms)
    }

    /// The total's deviation about this mean, if the plain paths would understate it.
    pub fn std_dev(&self, mean: f64) -> Option<f64> {
        self.rare.map(|rare| rare.std_dev(mean))
    }

    pub fn tail(&self, level: f64, terms: &Terms) -> Tail {
        let costs = self.costs(terms);
        let plain = costs.tail_mean(level, 1.0, terms.level);
        let cvar = self.rare.map_or(plain, |rare| rare.tail.mend(plain, terms.level));
        let figures = [costs.quantile(level, terms.level), cvar];
        let [var, cvar] = figures.map(|cost| self.qualified(terms.reported(cost), terms));
        Tail { level, var, cvar }
    }

    /// The total under the terms' yardstick, if they have one.
    pub fn risk(&self, terms: &Terms) -> Option<Figure> {
        let plain = match terms.yardstick?.tail() {
            Some((level, weight)) => self.costs(terms).tail_mean(level, weight, terms.level),
            None => self.exponentials?.figure(terms.level),
        };
        let losses = self.rare.and_then(|rare| rare.yardstick);
        let cost = losses.map_or(plain, |losses| losses.mend(plain, terms.level));
        Some(self.qualified(terms.reported(cost), terms))
    }

    fn costs(&self, terms: &Terms) -> Cow<'_, Sketch> {
        match terms.sense {
            Sense::Cost => Cow::Borrowed(&self.sketch),
            Sense::Reward => Cow::Owned(self.sketch.negated()),
        }
    }

    /// These intervals need independent paths, which those that share a history are not.
    fn qualified(&self, figure: Figure, terms: &Terms) -> Figure {
        match terms.repeats_histories(self.sketch.count()) {
            true => Figure::around(figure.value, f64::INFINITY),
            false => figure,
        }
    }
}
