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
mod search;
mod shared;
mod staggered;
mod value;

use std::ops::Range;

pub use appraisal::appraise;
use backward::Backward;
pub use hybrid::{Later, policy_gradient};
use hybrid_now::HybridNow;
use joint::Joint;
use later_q::LaterQ;
use nncontpi::NnContPi;
pub use shared::imitate;
use shared::{ActorCritic, Gradient, Shared};
pub use value::ValueNetwork;

use super::{explore::Explorer, fit::Objective, job::Job, plan::Recipe};
use crate::Result;

/// A way to train every date's weights once.
pub trait Pass {
    /// Improves `weights` on the explorer's states.
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        round: Round,
    ) -> Result<()>;
}

/// What went before a pass.
#[derive(Clone, Copy, Default)]
pub struct Round {
    /// Whether the weights have never been trained.
    pub is_first: bool,
    /// The earlier passes that were kept, and those that did harm and were undone.
    pub kept: usize,
    pub undone: usize,
    /// The passes that a warm start stands for.
    pub inherited: usize,
    /// Whether no learner has yet beaten the baselines, though this one has tried.
    pub is_stuck: bool,
}

/// Loads the programs of a recipe.
pub fn load<'a>(job: &'a Job<'a>, recipe: Recipe) -> Result<Box<dyn Pass + 'a>> {
    let shared = |gradient| Ok(Box::new(Shared::new(job, gradient)?) as _);
    let method: Box<dyn Method> = match recipe {
        Recipe::Shared => return shared(Gradient::Relaxed),
        Recipe::SharedDiscounted => return shared(Gradient::Discounted),
        Recipe::SharedRounded => return shared(Gradient::StraightThrough),
        Recipe::ActorCritic => return Ok(Box::new(ActorCritic::new(job)?)),
        Recipe::Joint => return Ok(Box::new(Joint::new(job)?)),
        Recipe::Nncontpi => Box::new(NnContPi::new(job)?),
        Recipe::HybridNow => Box::new(HybridNow::new(job)?),
        Recipe::HybridLaterq => Box::new(LaterQ::new(job)?),
    };
    Ok(Box::new(Backward::new(job, method)?))
}

/// A way to price one date's decisions, once all the later dates are trained.
trait Method<'a> {
    /// Gets ready for `date`, whose training states were found with `weights`.
    fn prepare(&mut self, _date: usize, _explorer: &mut Explorer, _weights: &[f64]) -> Result<()> {
        Ok(())
    }

    /// The cost from `date` on, as a loss on [`choices::Steering`] inputs, and the dates it spans.
    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)>;

    /// The same for the levels' descent, if that takes another estimate of it.
    fn level_objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        self.objective(date)
    }

    /// Learns what earlier dates need to know of the policy that `date` has ended with.
    fn conclude(&mut self, date: usize, explorer: &Explorer, weights: &[f64]) -> Result<()>;
}
