//! One learner in a race: its method, its training states and its best policy so far.

use super::rule::Standing;
use crate::{
    Result,
    solver::{
        Algorithm, Stop,
        controller::Weights,
        explore::Explorer,
        fit::Candidate,
        job::Job,
        methods::{self, Pass, Round},
        plan::Recipe,
        tuning::{
            ASSURED_PASSES, ITERATION_PASSES, MOST_WORK, PASSES, REFINING_AGE, TRIAL_STATES,
            TRIAL_STEPS,
        },
        validation::Scorer,
    },
    statistics::{Moments, Scaling},
};

/// A limit on the shared network's passes, which its work reaches long before.
const MOST_SHARED_PASSES: usize = 14;

pub struct Entrant<'a> {
    job: &'a Job<'a>,
    method: Recipe,
    /// The method's programs, once it has had a pass.
    pass: Option<Box<dyn Pass + 'a>>,
    pub explorer: Explorer<'a>,
    seed: Option<Weights>,
    /// There is none until it has finished a pass, unless it was given a start.
    pub best: Option<Candidate<Weights>>,
    /// What that policy came from, in order.
    pub lineage: Vec<String>,
    pub standing: Standing,
    round: Round,
    /// Why its last pass ended.
    pub stop: Stop,
}

impl<'a> Entrant<'a> {
    /// One that starts from the constant action at the center of `actions`.
    pub fn new(job: &'a Job<'a>, method: Recipe, actions: &Scaling) -> Result<Self> {
        let mut explorer = Explorer::new(job, job.controller, actions.clone())?;
        if method == Recipe::ActorCritic {
            explorer = explorer.exact(job.controller)?;
        }
        Ok(Self {
            job,
            method,
            pass: None,
            explorer,
            seed: None,
            best: None,
            lineage: Vec::new(),
            standing: first_standing(job, method),
            round: Round { is_first: true, ..Round::default() },
            stop: Stop::Converged,
        })
    }

    pub fn method(&self) -> Recipe {
        self.method
    }

    /// Whether any pass has got to its end, even if its start then proved better.
    pub fn has_trained(&self) -> bool {
        self.standing.work > 0.0
    }

    /// Gives it a trained policy to improve on.
    pub fn start_from(&mut self, start: Candidate<Weights>, name: &str) {
        (self.best, self.lineage, self.round.is_first) = (Some(start), vec![name.into()], false);
    }

    /// Gives its first pass a policy to set out from, which that pass need not beat.
    pub fn seed(&mut self, weights: Weights, lineage: Vec<String>) {
        (self.seed, self.lineage, self.round.is_first) = (Some(weights), lineage, false);
    }

    /// Takes up an earlier training, which spares it the early passes.
    pub fn resume(&mut self, warm: Candidate<Weights>) {
        self.start_from(warm, "warm-start");
        if self.method.is_shared() || self.job.plan.settings.passes.is_none() {
            self.standing.passes[0] = 1;
        }
        self.round.inherited = PASSES.saturating_sub(self.standing.passes[0]);
    }

    /// Goes on from its best policy by another method, which only refines it.
    pub fn switch_to(&mut self, method: Recipe) {
        let (inherited, passes) = match method {
            _ if method.is_shared() => {
                (REFINING_AGE, [2, first_standing(self.job, Recipe::Shared).passes[1]])
            }
            Recipe::Joint => (0, [1, PASSES]),
            _ => (0, [1; 2]),
        };
        (self.method, self.pass, self.round) =
            (method, None, Round { inherited, ..Round::default() });
        self.standing = Standing { passes, work: self.standing.work, ..Standing::default() };
    }

    /// What its next pass is called.
    pub fn phase(&self, is_trial: bool) -> String {
        let (method, number) = (self.method, self.standing.gains.len() + 1);
        match self.standing.passes {
            _ if is_trial => format!("{method}, trial pass {number}"),
            [least, most] if least == most => format!("{method}, pass {number} of {most}"),
            _ => format!("{method}, pass {number}"),
        }
    }

    /// A guess at the share of all the work left that its next pass is.
    pub fn share_of_progress(&self, is_trial: bool) -> f64 {
        let doubling = 0.02 * 2_f64.powi(self.standing.gains.len() as i32);
        if is_trial || self.method.is_shared() { doubling.min(0.3) } else { 0.3 }
    }

    /// Takes one pass, and keeps the result if it holds its own. A trial is a backward pass of little
    /// work. With no policy yet, the gain is measured on the `baseline`.
    pub fn train(
        &mut self,
        scorer: &mut Scorer,
        baseline: &Candidate<Weights>,
        is_trial: bool,
    ) -> Result<()> {
        let (job, began) = (self.job, self.job.budget.work());
        let mut weights = match self.best.as_ref().map(|it| it.weights.clone()).or(self.seed.take())
        {
            Some(weights) => weights,
            None => vec![self.explorer.idle_policy()?; job.model.horizon],
        };
        self.explore(&weights, is_trial)?;
        let pass = match &mut self.pass {
            Some(pass) => pass,
            none => none.insert(methods::load(job, self.method)?),
        };
        pass.pass(&mut self.explorer, &mut weights, self.round)?;
        let result = scorer.score(weights)?;
        self.stop = job.stop();
        self.record(&result)?;
        let gain = self.best.as_ref().unwrap_or(baseline).lead_of(&result);
        let (cost, work) = (result.finite().mean(), job.budget.work() - began);
        tracing::debug!(pass = self.phase(is_trial), cost, gain = gain.mean(), work, "validated");
        self.judge(result, gain);
        self.count(work, is_trial);
        Ok(())
    }

    /// Finds the pass's training states, and sets its most steps.
    fn explore(&mut self, weights: &Weights, is_trial: bool) -> Result<()> {
        let (Job { plan, model, .. }, taken) = (self.job, self.standing.gains.len());
        let (mut states, mut steps) = (plan.states, plan.max_steps);
        if self.method.is_shared() {
            // Whole paths reach far by themselves, and exploring less does not sharpen them.
            self.explorer.resume_after(1 + taken.min(1));
            states = plan.shared_states(model);
        } else if is_trial {
            self.explorer.resume_after(self.round.inherited.max(taken.min(1)));
            (states, steps) = (TRIAL_STATES << taken, TRIAL_STEPS << (2 * taken));
        } else if taken == 0 {
            // The passes that a warm start spares still explore, or its states would be too narrow.
            (0..self.round.inherited).try_for_each(|_| self.explorer.gather(weights, states))?;
        }
        self.job.max_steps.set(steps.min(plan.max_steps));
        self.explorer.gather(weights, states.min(plan.states))
    }

    /// Notes a pass's result in the job's progress and history.
    fn record(&self, result: &Candidate<Weights>) -> Result<()> {
        let (job, costs) = (self.job, result.finite());
        let cost = if costs.count() > 0 { costs.mean() } else { f64::NAN };
        if self.method.is_shared() {
            job.finish_date(0, cost)?;
        }
        job.history.borrow_mut().finish_pass(job.model.sense.report(cost), job.budget.steps());
        Ok(())
    }

    fn judge(&mut self, result: Candidate<Weights>, gain: Moments) {
        let is_noise = self.best.is_some() && gain.mean().abs() < gain.std_error();
        self.standing.gains.push(if is_noise { 0.0 } else { gain.mean() });
        // Another pass of one method has seen more, and is kept unless it is plainly worse.
        let doubt = if self.round.kept > 0 { 2.0 * gain.std_error() } else { 0.0 };
        if self.best.is_some() && gain.mean() <= -doubt {
            self.round.undone += 1;
            return;
        }
        (self.best, self.round.is_first) = (Some(result), false);
        self.round.kept += 1;
        self.lineage.push(self.method.to_string());
        self.lineage.dedup();
    }

    /// Counts a pass's work, and settles how many more it may take.
    fn count(&mut self, work: f64, is_trial: bool) {
        let (settings, taken) = (&self.job.plan.settings, self.standing.gains.len());
        let is_auto = settings.algorithm == Algorithm::Auto;
        self.standing.work += work;
        if is_trial {
            // Trials stand for the first full pass. Being short is no reason for training to end.
            let most = taken.min(PASSES) + settings.passes.unwrap_or(PASSES).max(2) - 1;
            (self.standing.passes, self.stop) = ([1, most], Stop::Converged);
        }
        let (growth, assured) = match self.method.is_shared() {
            true => (2.0, ASSURED_PASSES),
            false => (if is_trial { 4.0 } else { 1.0 }, 1),
        };
        let is_limited = is_auto && settings.passes.is_none() && settings.time_budget.is_none();
        let is_dear =
            is_limited && taken >= assured && self.job.budget.work() + growth * work > MOST_WORK;
        let is_at_most_steps = self.method.is_shared() && self.stop == Stop::StepBudget;
        // A backward pass finds its own rates, so after one that did harm there is no lower to try.
        let did_harm = self.standing.gains.last().is_some_and(|&gain| gain < 0.0);
        let is_done =
            !self.method.is_shared() && did_harm && taken >= self.standing.passes[0].max(2);
        self.standing.is_spent = is_dear || is_at_most_steps || (is_done && !is_trial);
    }
}

/// How many passes a learner takes, and when.
fn first_standing(job: &Job, method: Recipe) -> Standing {
    let (asked, map) = (job.plan.settings.passes, &job.plan.survey.map);
    let most = |usual: usize| asked.map_or(usual, |asked| MOST_SHARED_PASSES.min(asked + 2));
    // The shared network's first two passes are about the work of a first pass of the others.
    let delay = if map.has_levels() { 2 } else { 0 };
    let (passes, unjudged, delay) = match method {
        Recipe::Shared => {
            let usual = if job.leaves_precision_to_joint() {
                ASSURED_PASSES + 1
            } else {
                MOST_SHARED_PASSES
            };
            // With choices its first pass does not see the date.
            ([2, most(usual)], 1 + usize::from(map.option_count() > 0), 0)
        }
        Recipe::ActorCritic => (
            [ASSURED_PASSES, most(ITERATION_PASSES).min(ITERATION_PASSES)],
            if job.plan.survey.is_differentiable { 1 } else { ASSURED_PASSES },
            delay + 1,
        ),
        Recipe::HybridNow if job.plan.learners.len() > 1 => {
            ([asked.unwrap_or(2), asked.unwrap_or(PASSES)], 1, delay)
        }
        _ => ([asked.unwrap_or(PASSES); 2], 1, delay),
    };
    Standing {
        passes,
        unjudged,
        delay,
        is_erratic: method == Recipe::ActorCritic,
        ..Standing::default()
    }
}
