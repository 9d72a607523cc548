//! What every part of one training run shares.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
};

use costate_sdk::Definition;

use super::{Controller, plan::Plan};
use crate::{
    Error, Result,
    engine::{Draw, Engine, Purpose, Runner},
    program::Program,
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

type Observer<'a> = dyn Fn(&Progress) -> ControlFlow<()> + 'a;

pub struct Job<'a> {
    pub model: &'a Definition,
    pub plan: &'a Plan,
    pub controller: &'a Controller,
    engine: &'a dyn Engine,
    /// How many sets of random numbers have been handed out.
    draws: Cell<u64>,
    progress: RefCell<Progress>,
    observe: Box<Observer<'a>>,
}

impl<'a> Job<'a> {
    pub fn new(
        model: &'a Definition,
        plan: &'a Plan,
        engine: &'a dyn Engine,
        controller: &'a Controller,
        observe: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Self {
        let observe = RefCell::new(observe);
        let observe = Box::new(move |progress: &Progress| observe.borrow_mut()(progress));
        Self {
            model,
            plan,
            controller,
            engine,
            observe,
            draws: Cell::new(1),
            progress: RefCell::default(),
        }
    }

    pub fn load(&self, program: &Program) -> Result<Box<dyn Runner>> {
        self.engine.load(program, self.plan.precision)
    }

    /// Training numbers that nothing has used yet.
    pub fn draw(&self) -> Draw {
        self.draws(Purpose::Training, 1)
    }

    /// The first of `count` consecutive sets of numbers that nothing has used yet.
    pub fn draws(&self, purpose: Purpose, count: usize) -> Draw {
        let iteration = self.draws.replace(self.draws.get() + count as u64);
        Draw { seed: self.plan.seed, purpose, iteration }
    }

    pub fn steps(&self) -> u64 {
        self.progress.borrow().steps
    }

    /// Counts gradient steps, and gives the observer a chance to stop the job.
    pub fn count_steps(&self, steps: usize) -> Result<()> {
        self.progress.borrow_mut().steps += steps as u64;
        if self.progress.borrow().phase.is_empty() { Ok(()) } else { self.report() }
    }

    pub fn finish_date(&self, pass: usize, date: usize, cost: f64) -> Result<()> {
        let (Plan { algorithm, passes, .. }, horizon) = (self.plan, self.model.horizon);
        self.progress.replace_with(|before| Progress {
            phase: format!("{algorithm}, pass {} of {passes}", pass + 1),
            date,
            fraction: ((pass + 1) * horizon - date) as f64 / (passes * horizon) as f64,
            steps: before.steps,
            value: self.model.sense.report(cost),
        });
        self.report()
    }

    fn report(&self) -> Result<()> {
        match (self.observe)(&self.progress.borrow()) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }
}
