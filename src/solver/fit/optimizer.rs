//! Each optimiser, as a sequence of the one update that engines know.

use std::f64::consts::PI;

use crate::{
    engine::Update,
    solver::{Optimizer, StepRule},
};

const MOMENTUM: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.99;
const WARM_UP_STEPS: f64 = 20.0;

impl Optimizer {
    /// The default peak rate for layers of 32, on a loss whose spread is about 1.
    pub(crate) fn rate(self) -> f64 {
        match self {
            Self::Adam => 0.015,
            Self::Rmsprop => 0.003,
            Self::Adagrad => 0.05,
            Self::Sgd => 0.05,
        }
    }
}

/// A descent of `steps` updates from a fresh state, whose rate climbs to `peak` and then follows
/// `rule`. `scale` multiplies the gradient's sum over the batch.
pub fn schedule(
    optimizer: Optimizer,
    rule: StepRule,
    peak: f64,
    steps: usize,
    scale: f64,
) -> Vec<Update> {
    let update = |step: usize| {
        let warm = ((step + 1) as f64 / WARM_UP_STEPS.min(steps as f64 / 4.0)).min(1.0);
        let rate = peak
            * match rule {
                StepRule::Cosine => warm * (1.0 + (PI * step as f64 / steps as f64).cos()) / 2.0,
                StepRule::Constant => warm,
                StepRule::InverseSqrt => 1.0 / ((step + 1) as f64).sqrt(),
            };
        let decay = unbiased(SQUARE_DECAY, step);
        let rmsprop =
            Update { scale, momentum: 0.0, decay, gain: 1.0 - decay, rate, epsilon: 1e-12 };
        match optimizer {
            Optimizer::Adam => Update { momentum: unbiased(MOMENTUM, step), ..rmsprop },
            Optimizer::Rmsprop => rmsprop,
            Optimizer::Adagrad => Update { decay: f64::from(step > 0), gain: 1.0, ..rmsprop },
            Optimizer::Sgd => Update { decay: 0.0, gain: 0.0, epsilon: 1.0, ..rmsprop },
        }
    };
    (0..steps).map(update).collect()
}

/// The decay at this step that keeps a running mean equal to Adam's bias-corrected one. It is zero
/// at the first step, which forgets any earlier descent.
fn unbiased(decay: f64, step: usize) -> f64 {
    let remembered = decay.powf(step as f64);
    decay * (1.0 - remembered) / (1.0 - decay * remembered)
}
