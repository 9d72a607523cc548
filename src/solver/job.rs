//! What every part of one training run shares: its engine, random numbers, budget and progress.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
    time::{Duration, Instant},
};

use costate_sdk::Definition;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Controller, History, Trainer, plan::Plan};
use crate::{
    Error, Result,
    dynamics::{Situation, Spread, observed_width, state_width},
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
    /// Every network of the last pass had stopped improving.
    Converged,
    /// One of them was still improving when it had taken `max_steps`.
    StepBudget,
    /// The time ran out.
    TimeBudget,
}

/// The share of a time budget that is kept back from the policy, for fitting its value.
pub const VALUE_TIME: f64 = 0.2;

type Observer<'a> = &'a dyn Fn(&Progress) -> ControlFlow<()>;

pub struct Job<'a> {
    pub model: &'a Definition,
    pub plan: &'a Plan,
    pub controller: &'a Controller,
    pub engine: &'a dyn Engine,
    pub checkpoint: Option<&'a Checkpoint>,
    /// The latest weights of each date's value network, whichever method fitted it.
    pub values: RefCell<Vec<Option<Vec<f64>>>>,
    pub history: RefCell<History>,
    starts: RefCell<Starts>,
    /// From a state to what networks see.
    observed: RefCell<Box<dyn Runner>>,
    /// How many sets of random numbers have been handed out.
    draws: Cell<u64>,
    /// When the policy, or later its value, must be done, and when the work in hand must.
    deadline: Cell<Option<Instant>>,
    share_ends: Cell<Option<Instant>>,
    stop: Cell<Stop>,
    passes_planned: Cell<usize>,
    passes_begun: Cell<usize>,
    progress: RefCell<Progress>,
    observe: Observer<'a>,
}

impl<'a> Job<'a> {
    pub fn new(
        model: &'a Definition,
        plan: &'a Plan,
        controller: &'a Controller,
        trainer: Trainer<'a>,
    ) -> Result<Self> {
        let Trainer { engine, checkpoint, began, observe, .. } = trainer;
        let observed = Builder::new(&[], state_width(model))
            .function(|scope| Situation::of_input(model, scope).observed())?;
        let budget = plan.settings.time_budget.map(Duration::from_secs_f64);
        let deadline = budget.map(|budget| began + budget.mul_f64(1.0 - VALUE_TIME));
        Ok(Self {
            model,
            plan,
            controller,
            engine,
            checkpoint,
            values: vec![None; model.horizon + 2].into(),
            history: RefCell::default(),
            starts: Starts::new(engine, model, Spread::Declared)?.into(),
            observed: engine.load(&observed, plan.precision)?.into(),
            draws: Cell::new(0),
            deadline: deadline.into(),
            share_ends: deadline.into(),
            stop: Stop::Converged.into(),
            passes_planned: Cell::new(plan.stages.iter().map(|stage| stage.passes).sum()),
            passes_begun: Cell::new(0),
            progress: RefCell::default(),
            observe,
        })
    }

    pub fn load(&self, program: &Program) -> Result<Box<dyn Runner>> {
        self.engine.load(program, self.plan.precision)
    }

    /// `count` states from the model's start.
    pub fn starts(&self, count: usize, draw: Draw) -> Result<Samples> {
        self.starts.borrow_mut().draw(count, draw)
    }

    /// The scaling of the networks' inputs, for a date with these states.
    pub fn input_scaling(&self, date: usize, states: &Samples) -> Result<Scaling> {
        let (mut runner, states) = (self.observed.borrow_mut(), states.head());
        runner.set_inputs(&states.values)?;
        let values = runner.run(&Launch::new(date..date + 1, states.count(), self.draw()))?;
        Ok(Samples { width: observed_width(self.model), values }
            .finite()
            .scaling(self.plan.precision))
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

    /// Takes a rough look at something, on numbers that the work after it may use again.
    pub fn aside<T>(&self, look: impl FnOnce() -> T) -> T {
        let draws = self.draws.get();
        let seen = look();
        self.draws.set(draws);
        seen
    }

    /// Gives the work that follows one of `parts` equal parts of the time that is left.
    pub fn share_time(&self, parts: usize) {
        let now = Instant::now();
        self.share_ends.set(
            self.deadline.get().map(|end| now + end.saturating_duration_since(now) / parts as u32),
        );
    }

    /// The seconds left to the work in hand, if there is a time budget.
    pub fn seconds_left(&self) -> Option<f64> {
        self.share_ends.get().map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    /// Whether the job's time is up, which is then the reason that it stops.
    pub fn is_out_of_time(&self) -> bool {
        let is_out = self.deadline.get().is_some_and(|end| Instant::now() >= end);
        if is_out {
            self.cut_short(Stop::TimeBudget);
        }
        is_out
    }

    pub fn cut_short(&self, reason: Stop) {
        self.stop.set(self.stop.get().max(reason));
    }

    pub fn stop(&self) -> Stop {
        self.stop.get()
    }

    pub fn steps(&self) -> u64 {
        self.progress.borrow().steps
    }

    /// Notes that `passes` more are to come before the value's, whatever was planned.
    pub fn replan(&self, passes: usize) {
        self.passes_planned.set(self.passes_begun.get() + passes);
    }

    /// Begins a pass that was not planned.
    pub fn begin_extra_pass(&self, phase: String) -> Result<()> {
        self.passes_planned.update(|passes| passes + 1);
        self.begin_pass(phase)
    }

    pub fn begin_pass(&self, phase: String) -> Result<()> {
        if self.stop.get() == Stop::StepBudget {
            self.stop.set(Stop::Converged);
        }
        self.passes_begun.set(self.passes_begun.get() + 1);
        self.history.borrow_mut().begin_pass(phase.clone(), self.steps());
        self.report(|progress| progress.phase = phase)
    }

    /// Begins the pass that fits the finished policy's value, with the time kept back for it.
    pub fn begin_appraisal(&self) -> Result<()> {
        let kept = self.plan.settings.time_budget.unwrap_or(0.0) * VALUE_TIME;
        self.deadline.update(|end| end.map(|end| end + Duration::from_secs_f64(kept)));
        self.replan(0);
        self.begin_pass("fitting the value".into())
    }

    /// Counts gradient steps, and gives the observer a chance to stop the job.
    pub fn count_steps(&self, steps: usize) -> Result<()> {
        self.report(|progress| progress.steps += steps as u64)
    }

    /// Counts gradient steps that an earlier run took, and passes over their random numbers.
    pub fn skip_steps(&self, steps: usize) -> Result<()> {
        self.draws(Purpose::Training, steps);
        self.count_steps(steps)
    }

    /// Notes that the pass has come down to `date`, from which it costs about `cost` to go on.
    pub fn finish_date(&self, date: usize, cost: f64) -> Result<()> {
        let done = self.passes_begun.get() as f64 - date as f64 / self.model.horizon as f64;
        self.report(|progress| {
            progress.date = date;
            progress.fraction =
                progress.fraction.max(done / (self.passes_planned.get() + 1) as f64);
            progress.value = self.model.sense.report(cost);
            self.history.borrow_mut().finish_date(progress, self.model.horizon);
        })
    }

    fn report(&self, change: impl FnOnce(&mut Progress)) -> Result<()> {
        change(&mut self.progress.borrow_mut());
        match (self.observe)(&self.progress.borrow()) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}
