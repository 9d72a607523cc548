//! Where a fit stands between two rounds, and the rule for the next one.

use serde::{Deserialize, Serialize};

use crate::{solver::Stop, statistics::Moments};

/// All that a fit needs to go on, or to be skipped.
#[derive(Deserialize, Serialize)]
pub struct Fit {
    /// The best so far.
    pub weights: Vec<f64>,
    pub course: Course,
    /// The whole training's work when it got here, which later choices depend on.
    #[serde(default)]
    pub work: f64,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Course {
    /// The steps of the rounds so far.
    pub taken: usize,
    /// The length and the peak rate of the next round.
    pub steps: usize,
    pub rate: f64,
    /// Why there is to be none.
    pub end: Option<Stop>,
}

impl Course {
    /// Counts a round that made `gain` on the best weights. Returns whether to keep its own.
    pub fn finish_round(&mut self, gain: &Moments, tolerance: f64, first_rate: f64) -> bool {
        self.taken += self.steps;
        // Within the noise, trust the weights that have seen more samples.
        let accepted = gain.mean() >= -gain.std_error();
        if gain.mean() > tolerance.max(2.0 * gain.std_error()) {
            self.steps *= 2;
        } else if gain.mean() <= 0.0 && self.rate > first_rate / if accepted { 2.0 } else { 8.0 } {
            self.rate /= 4.0;
        } else {
            self.end = Some(Stop::Converged);
        }
        accepted
    }
}
