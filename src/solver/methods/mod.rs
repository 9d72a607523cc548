//! The training methods, each a loss and a schedule.

mod appraisal;
mod backward;
mod bellman;
mod choices;
mod hybrid;
mod hybrid_now;
mod joint;
mod later_q;
mod nncontpi;
mod quantizer;
mod rollouts;
mod value;

use std::ops::Range;

pub use appraisal::appraise;
use backward::Backward;
pub use hybrid::{Later, policy_gradient};
use hybrid_now::HybridNow;
use joint::Joint;
use later_q::LaterQ;
use nncontpi::NnContPi;
pub use value::ValueNetwork;

use super::{explore::Explorer, fit::Objective, job::Job, plan::Recipe};
use crate::Result;

/// A way to train every date's weights once.
pub trait Pass {
    /// Improves `weights` on the explorer's states. If `is_first`, they have never been trained.
    ///
    /// A backward pass that gets to date 0 returns the mean cost that it expects from the states there.
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        is_first: bool,
    ) -> Result<Option<f64>>;
}

/// Loads the programs of a recipe.
pub fn load<'a>(job: &'a Job<'a>, recipe: Recipe) -> Result<Box<dyn Pass + 'a>> {
    let method: Box<dyn Method> = match recipe {
        Recipe::Joint => return Ok(Box::new(Joint::new(job)?)),
        Recipe::Nncontpi => Box::new(NnContPi::new(job)?),
        Recipe::HybridNow => Box::new(HybridNow::new(job)?),
        Recipe::HybridLaterq => Box::new(LaterQ::new(job)?),
        Recipe::Rollouts => Box::new(rollouts::method(job)?),
    };
    Ok(Box::new(Backward::new(job, method)?))
}

/// A way to price one date's decisions, once all the later dates are trained.
trait Method<'a> {
    /// Gets ready for `date`, whose policy will start from about `weights`.
    fn prepare(&mut self, _date: usize, _explorer: &mut Explorer, _weights: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The cost from `date` on, as a loss on [`choices::Steering`] inputs, and the dates it spans.
    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)>;

    /// Learns what earlier dates need to know of the policy that `date` has ended with.
    fn conclude(&mut self, date: usize, explorer: &Explorer, weights: &[f64]) -> Result<()>;
}
