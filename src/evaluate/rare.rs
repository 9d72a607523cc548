//! What tilted paths add to the law of a total: the part of its variance and of its risks that plain
//! paths seldom see.

use serde::{Deserialize, Serialize};

use super::{contender::Played, terms::Terms};
use crate::{
    paths::Outcome,
    risk::Risk,
    statistics::{ErrorBound, Figure, Moments},
};

/// A loss counts up to this, so that its square is finite.
const LARGEST_LOSS: f64 = 1e140;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Rare {
    /// A number near the mean, and draws of the total's squared distance from it.
    center: f64,
    squares: Moments,
    /// For CVaR at the terms' tail level, and for their yardstick.
    pub tail: Losses,
    pub yardstick: Option<Losses>,
}

/// A risk's loss beyond a threshold that the pilot placed.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Losses {
    risk: Risk,
    threshold: f64,
    plain: Moments,
    weighted: Moments,
}

impl Rare {
    /// If there are tilted paths.
    pub fn of(paths: &Played, terms: &Terms) -> Option<Self> {
        let (pilot, stride) = (paths.tilted.as_ref()?.1, terms.paths_per_draw() as usize);
        let moments = |draws: Vec<f64>| Moments::of(draws.into_iter().step_by(stride));
        let cost = |path: Outcome| terms.sense.report(path.total);
        let losses = |risk: Risk| {
            let threshold = risk.threshold(&pilot.weighted(cost));
            let loss = |path: Outcome| risk.loss(cost(path) - threshold).min(LARGEST_LOSS);
            let plain = moments(paths.plain.iter().map(loss).collect());
            Losses { risk, threshold, plain, weighted: moments(paths.draws(loss)) }
        };
        let center = pilot.weighted(|path| path.total).mean();
        Some(Self {
            center,
            squares: moments(paths.draws(|path| (path.total - center).powi(2))),
            tail: losses(Risk::Cvar(terms.tail_level)),
            yardstick: terms.yardstick.map(losses),
        })
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            squares: self.squares.merge(other.squares),
            tail: self.tail.merge(other.tail),
            yardstick: self.yardstick.zip(other.yardstick).map(|(own, other)| own.merge(other)),
            ..self
        }
    }

    pub fn std_dev(self, mean: f64) -> f64 {
        (self.squares.mean() - (mean - self.center).powi(2)).max(0.0).sqrt()
    }
}

impl Losses {
    fn merge(self, other: Self) -> Self {
        let (plain, weighted) =
            (self.plain.merge(other.plain), self.weighted.merge(other.weighted));
        Self { plain, weighted, ..self }
    }

    /// The risk as a cost, given the figure of the plain paths alone.
    ///
    /// A tail's figure has its own mean loss swapped for the weighted one. What is left of it is the
    /// threshold, less the little by which the pilot's is not the best.
    pub fn mend(self, plain: Figure, level: f64) -> Figure {
        let Figure { value, low, high } = ErrorBound::CentralLimit.figure(self.weighted, level);
        let risk_at = |loss: f64| match self.risk {
            Risk::Entropic(gamma) => self.threshold + (gamma * loss).max(-1.0).ln_1p() / gamma,
            _ => plain.value - self.plain.mean() + loss,
        };
        let figure = Figure { value: risk_at(value), low: risk_at(low), high: risk_at(high) };
        let is_unplaced = self.risk.tail().is_some() && !plain.is_bounded();
        if is_unplaced { Figure::around(figure.value, f64::INFINITY) } else { figure }
    }
}
