//! One learner in a race: its method, its training states and its best policy so far.

use super::{
    allowance::{self, LastPass},
    rule::Standing,
};
use crate::{
    Result,
    dynamics::Mode,
    solver::{
        Stop,
        controller::Weights,
        explore::Explorer,
        fit::Candidate,
        job::Job,
        methods::{self, Pass, Round},
        plan::Recipe,
        tuning::{PASSES, REFINING_AGE, TRIAL_STATES, TRIAL_STEPS},
        validation::Scorer,
    },
    statistics::{Moments, Scaling},
};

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
    pub round: Round,
    /// Why its last pass ended.
    pub stop: Stop,
}

impl<'a> Entrant<'a> {
    /// One that starts from the constant action at the center of `actions`.
    pub fn new(job: &'a Job<'a>, method: Recipe, actions: &Scaling) -> Result<Self> {
        let mode = if method == Recipe::ActorCritic { Mode::Exact } else { Mode::Relaxed };
        let explorer = Explorer::in_mode(job, job.controller, actions.clone(), mode)?;
        Ok(Self {
            job,
            method,
            pass: None,
            explorer,
            seed: None,
            best: None,
            lineage: Vec::new(),
            standing: allowance::to_race(job, method),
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
        let inherited = if method.is_shared() { REFINING_AGE } else { 0 };
        (self.method, self.pass, self.round) =
            (method, None, Round { inherited, ..Round::default() });
        self.standing =
            Standing { work: self.standing.work, ..allowance::to_refine(self.job, method) };
    }

    /// What its next pass is called.
    pub fn phase(&self, is_trial: bool) -> String {
        let (method, number) = (self.method, self.standing.gains.len() + 1);
        match self.standing.passes {
            _ if is_trial => format!("{method}, trial pass"),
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
            self.explorer.resume_after(self.round.inherited);
            (states, steps) = (TRIAL_STATES, TRIAL_STEPS);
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
        self.standing.work += work;
        if is_trial {
            // A trial is too rough to explore around less widely.
            self.explorer.resume_after(self.round.inherited);
            // Being short is no reason for training to end.
            (self.standing.passes, self.stop) = (allowance::after_trial(self.job), Stop::Converged);
        }
        let last = LastPass { method: self.method, work, is_trial, stop: self.stop };
        self.standing.next_work = last.next_work();
        self.standing.is_spent = allowance::is_spent(self.job, &self.standing, last);
    }
}
