//! What every part of one training run shares: its engine, random numbers, budget and progress.

use std::{
    cell::{Cell, RefCell},
    time::Instant,
};

use costate_sdk::Definition;
use serde::{Deserialize, Serialize};

use super::{
    Checkpoint, Controller, Decider, History, Trainer,
    budget::{Budget, Metered, on_the_way},
    plan::Plan,
    tuning::{FEWEST_JOINT_STEPS, JOINT_WORK, SHORT_HORIZON},
};
use crate::{
    Result,
    dynamics::{Situation, Spread, Tilt, observed_width, state_width},
    engine::{Draw, Engine, Launch, Purpose, Runner},
    program::{Builder, Program},
    statistics::{Samples, Scaling},
    stepwise::Starts,
};

/// How far training has come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// What is being done, such as `hybrid-now, pass 1 of 3`.
    pub phase: String,
    /// The date trained last.
    pub date: usize,
    /// The share of the whole job that is done, from 0 to 1.
    pub fraction: f64,
    /// The gradient steps taken so far.
    pub steps: u64,
    /// The value from `date` on, averaged over its training states, in the model's sense.
    pub value: f64,
}

/// Why training ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stop {
    /// More steps had stopped gaining, which does not show that the policy is optimal.
    Converged,
    /// A network was still gaining when its steps ran out.
    StepBudget,
    /// The time ran out.
    TimeBudget,
}

pub struct Job<'a> {
    pub model: &'a Definition,
    pub plan: &'a Plan,
    pub controller: &'a Controller,
    pub engine: &'a dyn Engine,
    pub budget: &'a Budget<'a>,
    pub checkpoint: Option<&'a Checkpoint>,
    /// The most steps of one fit, for the pass in hand.
    pub max_steps: Cell<usize>,
    /// The latest weights of each date's value network, whichever method fitted it.
    pub values: RefCell<Vec<Option<Vec<f64>>>>,
    pub history: RefCell<History>,
    starts: RefCell<Starts>,
    /// From a state to what networks see.
    observed: RefCell<Box<dyn Runner>>,
    /// How many sets of random numbers have been handed out.
    draws: Cell<u64>,
    /// Under a time budget, when the pass in hand should end, and when its current date should.
    pass_ends: Cell<Option<Instant>>,
    share_ends: Cell<Option<Instant>>,
    stop: Cell<Stop>,
    /// The stretch of the whole job's progress that the pass in hand covers.
    stretch: Cell<[f64; 2]>,
}

impl<'a> Job<'a> {
    pub fn new(
        model: &'a Definition,
        plan: &'a Plan,
        controller: &'a Controller,
        budget: &'a Budget<'a>,
        Trainer { engine, checkpoint, .. }: Trainer<'a>,
    ) -> Result<Self> {
        let observed = Builder::new(&[], state_width(model))
            .function(|scope| Situation::of_input(model, scope).observed())?;
        Ok(Self {
            model,
            plan,
            controller,
            engine,
            budget,
            checkpoint,
            max_steps: plan.max_steps.into(),
            values: vec![None; model.horizon + 2].into(),
            history: RefCell::default(),
            starts: Starts::new(engine, model, Spread::Declared)?.into(),
            observed: engine.load(&observed, plan.precision)?.into(),
            draws: Cell::new(0),
            pass_ends: None.into(),
            share_ends: None.into(),
            stop: Stop::Converged.into(),
            stretch: Cell::default(),
        })
    }

    pub fn load(&self, program: &Program) -> Result<Metered<'a>> {
        self.budget.load(self.engine, program, self.plan.precision)
    }

    /// Whether there are levels that meet no jump, and few enough weights in all for joint training to
    /// show a gain.
    pub fn affords_joint(&self) -> bool {
        let has_steps = self.joint_steps() >= FEWEST_JOINT_STEPS;
        self.plan.survey.map.has_levels() && !self.plan.has_jumps && has_steps
    }

    /// The steps that the work of a first round of joint training pays for.
    pub fn joint_steps(&self) -> usize {
        JOINT_WORK / (self.model.horizon * self.controller.weight_count())
    }

    /// Does a fit that is meant to be brief. Ending at its `steps` is no reason for training to stop.
    pub fn briefly<T>(&self, steps: usize, fit: impl FnOnce() -> T) -> T {
        let (usual, stop) = (self.max_steps.get(), self.stop());
        self.max_steps.set(usual.min(steps));
        let outcome = fit();
        self.max_steps.set(usual);
        if steps < usual && self.stop() == Stop::StepBudget {
            self.stop.set(stop);
        }
        outcome
    }

    /// Whether the dates are so few that each one's own weights soon gain more than shared ones do.
    pub fn leaves_precision_to_joint(&self) -> bool {
        (2..=SHORT_HORIZON).contains(&self.model.horizon) && self.affords_joint()
    }

    /// The tilt of whole paths.
    pub fn path_tilt(&self) -> Tilt {
        self.tilt_over(self.model.horizon)
    }

    /// That of single steps, whose ratios do not multiply, so that it can be far stronger.
    pub fn step_tilt(&self) -> Tilt {
        self.tilt_over(1)
    }

    fn tilt_over(&self, dates: usize) -> Tilt {
        if self.plan.is_tilted { Tilt::over(self.model, dates) } else { Tilt::NONE }
    }

    /// `count` states from the model's start.
    pub fn starts(&self, count: usize, draw: Draw) -> Result<Samples> {
        self.starts.borrow_mut().draw(count, draw)
    }

    /// What networks see of the first of these states, where it is finite.
    pub fn observe(&self, date: usize, states: &Samples) -> Result<Samples> {
        let (mut runner, states) = (self.observed.borrow_mut(), states.head());
        runner.set_inputs(&states.values)?;
        let values = runner.run(&Launch::new(date..date + 1, states.count(), self.draw()))?;
        Ok(Samples { width: observed_width(self.model), values }.finite())
    }

    /// The scaling of the networks' inputs, for a date with these states.
    pub fn input_scaling(&self, date: usize, states: &Samples) -> Result<Scaling> {
        Ok(self.observe(date, states)?.scaling(self.plan.precision))
    }

    /// Training numbers that nothing has used yet.
    pub fn draw(&self) -> Draw {
        self.draws(Purpose::Training, 1)
    }

    /// The first of `count` consecutive sets of numbers that nothing has used yet.
    pub fn draws(&self, purpose: Purpose, count: usize) -> Draw {
        let iteration = self.draws.replace(self.draws.get() + count as u64);
        Draw { seed: self.plan.settings.seed, purpose, iteration }
    }

    /// Gives the work that follows one of `parts` equal parts of the time left to its pass.
    pub fn share_time(&self, parts: usize) {
        self.share_ends.set(self.pass_ends.get().map(|end| on_the_way(end, 1.0 / parts as f64)));
    }

    /// The seconds left to the work in hand, if there is a time budget.
    pub fn seconds_left(&self) -> Option<f64> {
        self.share_ends.get().map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    /// Whether the pass's time is up, which is then the reason that it stops.
    pub fn is_out_of_time(&self) -> bool {
        let is_out = self.pass_ends.get().is_some_and(|end| Instant::now() >= end);
        if is_out {
            self.cut_short(Stop::TimeBudget);
        }
        is_out
    }

    pub fn cut_short(&self, reason: Stop) {
        self.stop.set(self.stop.get().max(reason));
    }

    /// Why the pass in hand ended.
    pub fn stop(&self) -> Stop {
        self.stop.get()
    }

    /// Begins a pass that may take the share `time` of the time left, and that is expected to be
    /// the share `progress` of what is left to do.
    pub fn begin_pass(&self, phase: String, time: f64, progress: f64) -> Result<()> {
        self.stop.set(Stop::Converged);
        self.pass_ends.set(self.budget.after_share(time));
        self.share_time(1);
        self.stretch.update(|[_, done]| [done, done + (1.0 - done) * progress]);
        self.history.borrow_mut().begin_pass(phase.clone(), self.budget.steps());
        self.budget.report(|progress| progress.phase = phase)
    }

    /// Counts gradient steps, and gives the observer a chance to stop the job.
    pub fn count_steps(&self, steps: usize) -> Result<()> {
        self.budget.report(|progress| progress.steps += steps as u64)
    }

    /// Notes that the pass has come down to `date`, from which it costs about `cost` to go on.
    pub fn finish_date(&self, date: usize, cost: f64) -> Result<()> {
        let [from, to] = self.stretch.get();
        let done = to - (to - from) * date as f64 / self.model.horizon as f64;
        self.budget.report(|progress| {
            progress.date = date;
            progress.fraction = progress.fraction.max(done);
            progress.value = self.model.sense.report(cost);
            self.history.borrow_mut().finish_date(progress, self.model.horizon);
        })
    }
}
