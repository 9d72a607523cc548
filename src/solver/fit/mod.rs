//! Minimises a loss, and decides when to stop.
//!
//! Training goes in rounds, each a whole schedule of rates. After a round, the new weights meet the
//! best so far on held-out inputs with common noise. Rounds double in length while they gain, and
//! a round that does harm is undone and tried again at a lower rate.

mod candidate;
mod course;
mod optimizer;
mod soap;
mod subject;
mod trainee;

use std::{ops::Range, time::Instant};

pub use candidate::Candidate;
use costate_sdk::Expr;
pub use course::{Course, Fit};
pub use optimizer::schedule;
pub use soap::Soap;
pub use subject::Subject;
pub use trainee::Trainee;

use super::{Stop, budget::Metered, checkpoint::Memory, job::Job, tuning::GRADIENT_LIMIT};
use crate::{
    Error, Result,
    engine::{Draw, Launch, Purpose, Runner},
    program::{Program, Storage, TRAINED},
    statistics::Samples,
};

/// The bank that holds [`gradient_limit`]. A loss's own banks come after it.
pub const LIMIT: usize = 1;
/// One input in this many is held out.
const HOLD_OUT_EVERY: usize = 4;
/// The fewest steps of a round, however short of time the job is.
const SHORTEST_ROUND: usize = 16;

/// The largest gradient that one sample may send into a network's outputs. A pole in the cost would
/// otherwise wreck the weights in a single step.
pub fn gradient_limit() -> Expr {
    Expr::weights(LIMIT, 0, 1).stop_gradient()
}

/// The banks of a loss: the trained weights, the gradient limit, and any frozen ones.
pub fn banks(trained: Storage, frozen: &[Storage]) -> Vec<Storage> {
    [&[trained, Storage::shared(1)], frozen].concat()
}

/// A loss, compiled to be measured and to be descended.
pub struct Objective<'a> {
    job: &'a Job<'a>,
    subject: Subject,
    loss: Metered<'a>,
    gradient: Metered<'a>,
    /// As last measured. Only a time budget makes any use of it.
    seconds_per_step: f64,
}

/// One network, or one for each of several dates, to train on some inputs.
pub struct Task<'t> {
    pub trainee: &'t Trainee<'t>,
    /// The dates that the loss runs over. The weights trained begin with the first.
    pub dates: Range<usize>,
    pub inputs: &'t Samples,
    /// The weights to choose a start from.
    pub starts: Vec<Vec<f64>>,
    /// Whether those have never been trained.
    pub is_cold: bool,
}

impl Task<'_> {
    /// A short pass does not stint its first fit, which those of all the other dates start from.
    fn max_steps(&self, job: &Job) -> usize {
        (job.max_steps.get() * if self.is_cold { 16 } else { 1 }).min(job.plan.max_steps)
    }
}

impl<'a> Objective<'a> {
    pub fn new(
        job: &'a Job<'a>,
        subject: Subject,
        loss: &Program,
        gradient: &Program,
    ) -> Result<Self> {
        let (loss, gradient) = (job.load(loss)?, job.load(gradient)?);
        let mut objective = Self { job, subject, loss, gradient, seconds_per_step: f64::INFINITY };
        objective.freeze(LIMIT, 0, &[f64::INFINITY])?;
        Ok(objective)
    }

    /// Sets weights that the loss reads, but that are not being trained.
    pub fn freeze(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        self.loss.set_weights(bank, date, weights)?;
        self.gradient.set_weights(bank, date, weights)
    }

    /// The loss of each input, with these weights at the first of `dates`.
    pub fn losses(
        &mut self,
        dates: Range<usize>,
        weights: &[f64],
        inputs: &Samples,
        draw: Draw,
    ) -> Result<Vec<f64>> {
        self.loss.set_weights(TRAINED, dates.start, weights)?;
        self.loss.set_inputs(&inputs.values)?;
        self.loss.run(&Launch::new(dates, inputs.count(), draw))
    }

    /// Trains until it no longer pays, or a budget runs out.
    pub fn minimise(&mut self, task: &Task) -> Result<Candidate> {
        let (job, inputs) = (self.job, task.inputs);
        let held = inputs.count().div_ceil(HOLD_OUT_EVERY);
        self.loss.set_inputs(&inputs.values[..held * inputs.width])?;
        self.gradient.set_inputs(&inputs.values[held.min(inputs.count() - 1) * inputs.width..])?;
        let validation = Launch::new(task.dates.clone(), held, job.draws(Purpose::Validation, 1));
        let starts =
            task.starts.iter().map(|weights| self.measure(task, weights.clone(), &validation));
        let start = starts
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .reduce(Candidate::or_better)
            .expect("a start is given");

        let best = self.improve(task, start, &validation)?;
        if best.finite().count() < held.div_ceil(2) as u64 {
            return Err(self.divergence(task, "look for a cost that is undefined in many states"));
        }
        Ok(best)
    }

    fn improve(
        &mut self,
        task: &Task,
        mut best: Candidate,
        validation: &Launch,
    ) -> Result<Candidate> {
        let job = self.job;
        let spread = match self.subject {
            Subject::Levels | Subject::AllLevels => best.finite().scale(job.plan.precision),
            _ => 1.0,
        };
        self.gradient.set_weights(LIMIT, 0, &[GRADIENT_LIMIT * spread])?;
        let (steps, first_rate) = self.subject.first_round(job, task.is_cold, best.weights.len());
        let mut course = Course { taken: 0, steps, rate: first_rate, end: None };
        let memory = Memory::begin(job, &best, validation.draw);
        if let Some(fit) = memory.recall() {
            (best, course) = (self.price(task, fit.weights, validation)?, fit.course);
            memory.skip(course.taken, fit.work)?;
        }
        while course.end.is_none() {
            course.steps = self.affordable(course.steps.min(task.max_steps(job) - course.taken));
            let weights = self.descend(task, &best.weights, course.rate, course.steps, spread)?;
            let challenger = self.measure(task, weights, validation)?;
            let tolerance = self.subject.tolerance(job, &best, spread);
            if course.finish_round(&best.lead_of(&challenger), tolerance, first_rate) {
                best = challenger;
            }
            if course.rate < first_rate && !self.subject.retries(job) {
                course.end = Some(Stop::Converged);
            }
            course.end = course.end.or_else(|| self.spent_budget(task, course.taken));
            memory.note(&best.weights, course);
        }
        job.cut_short(course.end.unwrap_or(Stop::Converged));
        Ok(best)
    }

    /// The budget that leaves no room for another round after `taken` steps, if any.
    fn spent_budget(&self, task: &Task, taken: usize) -> Option<Stop> {
        let shortest = 2.0 * SHORTEST_ROUND as f64 * self.seconds_per_step;
        let no_time = self.job.seconds_left().is_some_and(|left| left < shortest);
        let no_steps = taken >= task.max_steps(self.job);
        no_time.then_some(Stop::TimeBudget).or(no_steps.then_some(Stop::StepBudget))
    }

    /// As many of `steps` as fit in half the time left, which leaves some for the date's other work.
    fn affordable(&self, steps: usize) -> usize {
        let fit = self.job.seconds_left().map(|left| (left / 2.0 / self.seconds_per_step) as usize);
        steps.min(fit.map_or(steps, |fit| fit.max(SHORTEST_ROUND)))
    }

    fn measure(
        &mut self,
        task: &Task,
        mut weights: Vec<f64>,
        validation: &Launch,
    ) -> Result<Candidate> {
        task.trainee.cap(&mut weights, &self.job.plan.settings);
        self.price(task, weights, validation)
    }

    fn price(&mut self, task: &Task, weights: Vec<f64>, validation: &Launch) -> Result<Candidate> {
        upload(&mut self.loss, task, &weights)?;
        Ok(Candidate { losses: self.loss.run(validation)?, weights })
    }

    fn descend(
        &mut self,
        task: &Task,
        start: &[f64],
        rate: f64,
        steps: usize,
        spread: f64,
    ) -> Result<Vec<f64>> {
        let (job, began, settings) = (self.job, Instant::now(), &self.job.plan.settings);
        let scale = 1.0 / (spread * job.plan.batch as f64);
        let updates = schedule(settings.optimizer, settings.step_rule, rate, steps, scale);
        let launch =
            Launch::new(task.dates.clone(), job.plan.batch, job.draws(Purpose::Training, steps));
        // The weights come back between runs of steps, to be checked and projected onto any caps.
        let run = if settings.is_capped() { 8 } else { 256 };
        let (mut weights, dates) = (start.to_vec(), start.len() / task.trainee.weight_count());
        for (index, updates) in updates.chunks(run).enumerate() {
            upload(&mut self.gradient, task, &weights)?;
            self.gradient.descend(&launch.at_step(index * run), updates)?;
            let trained =
                task.dates.clone().take(dates).map(|date| self.gradient.trained_weights(date));
            weights = trained.collect::<Result<Vec<_>>>()?.concat();
            if !weights.iter().all(|weight| weight.is_finite()) {
                return Err(self.divergence(
                    task,
                    "lower the rate, or bound the actions if the cost has no minimum",
                ));
            }
            task.trainee.cap(&mut weights, settings);
            job.count_steps(updates.len())?;
        }
        self.seconds_per_step = began.elapsed().as_secs_f64() / steps as f64;
        Ok(weights)
    }

    fn divergence(&self, task: &Task, advice: &str) -> Error {
        let quantity = match self.subject {
            Subject::Value | Subject::ServedValue => "the value network's training loss",
            _ => "the policy's training loss",
        };
        Error::Diverged {
            date: task.dates.start,
            quantity: quantity.to_owned(),
            advice: advice.to_owned(),
        }
    }
}

fn upload(runner: &mut dyn Runner, task: &Task, weights: &[f64]) -> Result<()> {
    let mut by_date = task.dates.clone().zip(weights.chunks(task.trainee.weight_count()));
    by_date.try_for_each(|(date, weights)| runner.set_weights(TRAINED, date, weights))
}
