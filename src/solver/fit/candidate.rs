//! Weights with their losses on held-out inputs, and how two such are compared.

use crate::{engine::Precision, solver::tuning::RUIN, statistics::Moments};

/// The weights are one list, or one for each date.
#[derive(Clone)]
pub struct Candidate<W = Vec<f64>> {
    pub weights: W,
    /// One per held-out input, on noise that all candidates share.
    pub losses: Vec<f64>,
}

impl<W> Candidate<W> {
    pub fn finite(&self) -> Moments {
        Moments::of_finite(&self.losses)
    }

    /// Whether no input failed.
    pub fn is_sound(&self) -> bool {
        self.losses.iter().all(|loss| loss.is_finite())
    }

    /// By how much `other` does better, input by input.
    pub fn lead_of(&self, other: &Self) -> Moments {
        let spread = |candidate: &Self| candidate.finite().scale(Precision::Float64);
        let ruin = RUIN * spread(self).min(spread(other));
        let lead = |(&own, &other): (&f64, &f64)| match (own.is_finite(), other.is_finite()) {
            (true, true) => own - other,
            (own, other) => ruin * (f64::from(other) - f64::from(own)),
        };
        Moments::of(self.losses.iter().zip(&other.losses).map(lead))
    }

    /// The better of the two, and the first in a tie.
    pub fn or_better(self, other: Self) -> Self {
        if self.lead_of(&other).mean() > 0.0 { other } else { self }
    }
}
