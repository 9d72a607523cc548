//! How many passes each learner must and may take.

use super::rule::Standing;
use crate::solver::{
    Algorithm, Decider, Stop,
    job::Job,
    plan::Recipe,
    tuning::{
        ASSURED_PASSES, FEW_WEIGHTS, ITERATION_PASSES, MOST_SHARED_PASSES, MOST_WORK, PASSES,
    },
};

/// The pass that a learner has just taken.
#[derive(Clone, Copy)]
pub struct LastPass {
    pub method: Recipe,
    pub work: f64,
    pub is_trial: bool,
    pub stop: Stop,
}

impl LastPass {
    /// About the work of the pass after it.
    pub fn next_work(self) -> f64 {
        let growth = if self.method.is_shared() { 2.0 } else { 1.0 };
        self.work * if self.is_trial { 8.0 } else { growth }
    }
}

/// Where a learner stands before its first pass.
pub fn to_race(job: &Job, method: Recipe) -> Standing {
    let (asked, survey) = (job.plan.settings.passes, &job.plan.survey);
    // The shared network's first two passes are about the work of a first pass of the others.
    let delay = if survey.map.has_levels() { 2 } else { 0 };
    let usual = Standing {
        passes: [asked.unwrap_or(PASSES); 2],
        unjudged: 1,
        delay,
        ..Standing::default()
    };
    // A path's gradient is blind to a jump by way of the state, and a trial is too rough to show that
    // a value network does better. So Hybrid-Now then goes first, with full passes, if those are cheap.
    let is_cheap = job.model.horizon * job.controller.weight_count() <= FEW_WEIGHTS;
    let is_hybrid_first = job.plan.has_jumps && survey.is_differentiable && is_cheap;
    match method {
        Recipe::HybridNow if is_hybrid_first => {
            Standing { unjudged: usual.passes[1], delay: 0, ..usual }
        }
        Recipe::Shared => Standing {
            passes: [2, most_shared_passes(job)],
            // With choices its first pass does not see the date.
            unjudged: 1 + usize::from(survey.map.option_count() > 0),
            delay: if is_hybrid_first { delay } else { 0 },
            ..usual
        },
        Recipe::ActorCritic => Standing {
            passes: [ASSURED_PASSES, asked.map_or(usize::MAX, |it| it + 2).min(ITERATION_PASSES)],
            unjudged: if survey.is_differentiable { 1 } else { ASSURED_PASSES },
            delay: delay + 1,
            is_erratic: true,
            ..usual
        },
        _ if job.plan.learners.len() > 1 => {
            Standing { passes: [asked.unwrap_or(2), usual.passes[1]], ..usual }
        }
        _ => usual,
    }
}

/// Likewise for a method that refines the winner.
pub fn to_refine(job: &Job, method: Recipe) -> Standing {
    let passes = match method {
        _ if method.is_shared() => [2, most_shared_passes(job)],
        Recipe::Joint => [1, PASSES],
        _ => [1; 2],
    };
    Standing { passes, ..Standing::default() }
}

/// The fewest and most passes of a backward method that has had a trial.
pub fn after_trial(job: &Job) -> [usize; 2] {
    [1, job.plan.settings.passes.unwrap_or(PASSES) + 1]
}

/// Whether a learner may take no more passes, however well it stands.
pub fn is_spent(job: &Job, standing: &Standing, last: LastPass) -> bool {
    let (settings, taken) = (&job.plan.settings, standing.gains.len());
    let is_limited = settings.algorithm == Algorithm::Auto
        && settings.passes.is_none()
        && settings.time_budget.is_none();
    let is_dear = is_limited && job.budget.work() + last.next_work() > MOST_WORK;
    if last.method.is_shared() {
        return last.stop == Stop::StepBudget || (taken >= ASSURED_PASSES && is_dear);
    }
    if last.method == Recipe::Joint && settings.algorithm == Algorithm::Auto {
        // Its own rounds go on while they gain, unless they run out of steps.
        return is_dear || last.stop != Stop::StepBudget;
    }
    // A backward pass finds its own rates, so after one that did harm there is no lower to try.
    let did_harm = standing.gains.last().is_some_and(|&gain| gain < 0.0);
    is_dear || (did_harm && taken >= standing.passes[0].max(2))
}

fn most_shared_passes(job: &Job) -> usize {
    match job.plan.settings.passes {
        Some(asked) => MOST_SHARED_PASSES.min(asked + 2),
        None if job.leaves_precision_to_joint() => ASSURED_PASSES + 1,
        None => MOST_SHARED_PASSES,
    }
}
