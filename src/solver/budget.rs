//! Holds a training to its time budget, lets its observer cancel it, and counts its work.
//!
//! Every long launch goes through a [`Metered`] runner, which cuts it into short parts and checks
//! the budget between them. The parts give the same numbers as the whole.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
    time::{Duration, Instant},
};

use super::{Progress, tuning::PART_SECONDS};
use crate::{
    Error, Result,
    engine::{Engine, Launch, Precision, Runner, Update, cpu::TILE},
    program::{Program, Work},
};

/// The work of a first part, before its speed is known. The slowest engine does it in a moment.
const FIRST_PART: f64 = 2e8;

/// Is shown the progress, and may stop the training.
pub type Observer<'a> = &'a dyn Fn(&Progress) -> ControlFlow<()>;

pub struct Budget<'a> {
    observe: Observer<'a>,
    progress: RefCell<Progress>,
    deadline: Cell<Option<Instant>>,
    work: Cell<f64>,
}

/// A runner whose launches count against a budget.
pub struct Metered<'a> {
    runner: Box<dyn Runner>,
    budget: &'a Budget<'a>,
    pub work: Work,
    /// The work that takes about [`PART_SECONDS`], as last measured.
    part: f64,
}

impl<'a> Budget<'a> {
    pub fn new(observe: Observer<'a>, deadline: Option<Instant>) -> Self {
        Self { observe, progress: RefCell::default(), deadline: deadline.into(), work: 0.0.into() }
    }

    /// Fails if the observer cancels the training, or the deadline has passed.
    pub fn check(&self) -> Result<()> {
        self.report(|_| ())?;
        let is_late = self.deadline.get().is_some_and(|end| Instant::now() >= end);
        if is_late { Err(Error::OutOfTime) } else { Ok(()) }
    }

    /// Changes the progress, and shows it to the observer, who may cancel the training.
    pub fn report(&self, change: impl FnOnce(&mut Progress)) -> Result<()> {
        change(&mut self.progress.borrow_mut());
        (self.observe)(&self.progress.borrow()).continue_value().ok_or(Error::Cancelled)
    }

    pub fn steps(&self) -> u64 {
        self.progress.borrow().steps
    }

    /// Whether work of this length would end before any deadline.
    pub fn has_time_for(&self, work: Duration) -> bool {
        self.deadline.get().is_none_or(|end| Instant::now() + work < end)
    }

    pub fn set_deadline(&self, deadline: Option<Instant>) {
        self.deadline.set(deadline);
    }

    /// Does the little that no result can do without, however late it is. It can still be cancelled.
    pub fn regardless_of_time<T>(&self, work: impl FnOnce() -> T) -> T {
        let deadline = self.deadline.take();
        let outcome = work();
        self.deadline.set(deadline);
        outcome
    }

    /// Does work that must end within this share of the time left.
    pub fn within_share<T>(&self, share: f64, work: impl FnOnce() -> T) -> T {
        let deadline = self.deadline.replace(self.after_share(share));
        let outcome = work();
        self.deadline.set(deadline);
        outcome
    }

    /// The moment when this share of the time left has gone by, if there is a deadline.
    pub fn after_share(&self, share: f64) -> Option<Instant> {
        self.deadline.get().map(|end| on_the_way(end, share))
    }

    /// The multiply-adds so far, with those that a checkpoint has spared.
    pub fn work(&self) -> f64 {
        self.work.get()
    }

    pub fn count_work(&self, work: f64) {
        self.work.update(|done| done + work);
    }

    pub fn load(
        &'a self,
        engine: &dyn Engine,
        program: &Program,
        precision: Precision,
    ) -> Result<Metered<'a>> {
        self.check()?;
        let runner = engine.load(program, precision)?;
        Ok(Metered { runner, budget: self, work: program.work(), part: FIRST_PART })
    }
}

impl Metered<'_> {
    /// The work of one launch.
    pub fn work_of(&self, launch: &Launch) -> f64 {
        self.work.of(launch.samples, launch.dates.len())
    }

    /// How many pieces of this much work make a part.
    fn pieces(&self, work: f64) -> usize {
        ((self.part / work) as usize).max(1)
    }

    fn run_part<T>(
        &mut self,
        work: f64,
        launch: impl FnOnce(&mut dyn Runner) -> Result<T>,
    ) -> Result<T> {
        self.budget.check()?;
        let began = Instant::now();
        let result = launch(&mut *self.runner)?;
        self.part = work * PART_SECONDS / began.elapsed().as_secs_f64();
        self.budget.count_work(work);
        Ok(result)
    }
}

impl Runner for Metered<'_> {
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        self.runner.set_weights(bank, date, weights)
    }

    fn trained_weights(&self, date: usize) -> Result<Vec<f64>> {
        self.runner.trained_weights(date)
    }

    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        self.runner.set_inputs(inputs)
    }

    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        let (mut outputs, mut done) = (Vec::new(), 0);
        while done < launch.samples {
            let tiles = self.pieces(self.work.of(TILE, launch.dates.len()));
            let part = launch.part(done, tiles.saturating_mul(TILE));
            outputs.extend(self.run_part(self.work_of(&part), |runner| runner.run(&part))?);
            done += part.samples;
        }
        Ok(outputs)
    }

    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()> {
        let (step, mut done) = (self.work_of(launch), 0);
        while done < updates.len() {
            let part = &updates[done..][..self.pieces(step).min(updates.len() - done)];
            let launch = launch.at_step(done);
            self.run_part(step * part.len() as f64, |runner| runner.descend(&launch, part))?;
            done += part.len();
        }
        Ok(())
    }

    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        self.run_part(self.work_of(launch), |runner| runner.gradient(launch))
    }
}

/// The moment that is this share of the way from now to `end`.
pub fn on_the_way(end: Instant, share: f64) -> Instant {
    let now = Instant::now();
    now + end.saturating_duration_since(now).mul_f64(share)
}
