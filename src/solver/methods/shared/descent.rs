//! One schedule of steps on weights that all dates share.

use std::time::Instant;

use crate::{
    Result,
    engine::{Draw, Launch, Purpose, Runner, Update},
    program::TRAINED,
    solver::{
        Stop,
        budget::Metered,
        checkpoint::Memory,
        fit::{Candidate, Course, Soap, Trainee, schedule},
        job::Job,
    },
};

pub struct Descent<'a> {
    pub job: &'a Job<'a>,
    pub steps: usize,
    /// The peak of the schedule.
    pub rate: f64,
}

/// One step of a descent.
#[derive(Clone, Copy)]
pub struct Step {
    pub index: usize,
    /// The share of the schedule that is done.
    pub done: f64,
    /// Its own random numbers.
    pub draw: Draw,
    pub update: Update,
}

/// Networks, with the program that takes their gradient and the optimiser that follows it.
pub struct Learner<'a, 'b> {
    job: &'a Job<'a>,
    trainee: Trainee<'b>,
    pub runner: &'b mut Metered<'a>,
    optimizer: Soap,
}

impl Descent<'_> {
    /// Lets `take` move the `weights` at each step, or takes the result from the checkpoint.
    pub fn run(
        mut self,
        weights: Vec<f64>,
        take: impl FnMut(&mut [f64], Step) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let job = self.job;
        if self.steps > job.plan.max_steps {
            self.steps = job.plan.max_steps;
            job.cut_short(Stop::StepBudget);
        }
        let start = Candidate { weights, losses: Vec::new() };
        let memory = Memory::begin(job, &start, job.draw());
        if let Some(fit) = memory.recall() {
            memory.skip(self.steps, fit.work)?;
            return Ok(fit.weights);
        }
        let weights = self.take_steps(start.weights, take)?;
        let Self { steps, rate, .. } = self;
        memory.note(&weights, Course { taken: steps, steps, rate, end: Some(Stop::Converged) });
        Ok(weights)
    }

    /// Short of time, it goes through the schedule by the clock, so that the rate still ends low.
    fn take_steps(
        &self,
        mut weights: Vec<f64>,
        mut take: impl FnMut(&mut [f64], Step) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let Self { job, steps, rate } = *self;
        let (settings, first) = (&job.plan.settings, job.draws(Purpose::Training, steps));
        let updates = schedule(settings.optimizer, settings.step_rule, rate, steps, 1.0);
        let (began, seconds) = (Instant::now(), job.seconds_left());
        for (index, update) in updates.iter().enumerate() {
            let elapsed = seconds.map_or(0.0, |all| began.elapsed().as_secs_f64() / all.max(1e-9));
            let place = index.max((elapsed * steps as f64) as usize);
            if place > index + steps / 16 {
                job.cut_short(Stop::TimeBudget);
            }
            let Some(due) = updates.get(place) else { break };
            let draw = Draw { iteration: first.iteration + index as u64, ..first };
            let update = Update { rate: due.rate, ..*update };
            take(&mut weights, Step { index, done: place as f64 / steps as f64, draw, update })?;
            job.count_steps(1)?;
        }
        Ok(weights)
    }
}

impl<'a, 'b> Learner<'a, 'b> {
    /// For gradients on `batch` samples over this many `dates`.
    pub fn new(
        job: &'a Job<'a>,
        trainee: Trainee<'b>,
        runner: &'b mut Metered<'a>,
        (batch, dates): (usize, usize),
    ) -> Self {
        let layers = trainee.0.iter().flat_map(|(network, _)| network.blocks());
        let optimizer = Soap::new(layers, runner.work.of(batch, dates));
        Self { job, trainee, runner, optimizer }
    }

    /// Moves `weights` down their gradient on one launch.
    pub fn step(&mut self, weights: &mut [f64], launch: &Launch, update: &Update) -> Result<()> {
        self.runner.set_weights(TRAINED, 0, weights)?;
        self.optimizer.step(weights, self.runner.gradient(launch)?, update);
        self.trainee.cap(weights, &self.job.plan.settings);
        Ok(())
    }
}

impl Step {
    /// A launch on its own random numbers, and on the inputs after those of the step before.
    pub fn launch(self, dates: std::ops::Range<usize>, batch: usize) -> Launch {
        Launch { first_input: self.index * batch, ..Launch::new(dates, batch, self.draw) }
    }
}
