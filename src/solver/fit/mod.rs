//! Minimises a loss, and decides when to stop.
//!
//! Training goes in rounds, each a whole schedule of rates. After a round, the new weights meet the
//! best so far on held-out inputs with common noise. Rounds double in length while they gain, and
//! a round that does harm is undone and tried again at a lower rate.

use std::ops::Range;

use costate_sdk::Expr;

use super::{job::Job, samples::Samples, schedule};
use crate::{
    Error, Result,
    engine::{Launch, Purpose, Runner},
    program::{Program, Storage, TRAINED},
    statistics::Moments,
};

/// The bank that holds [`gradient_limit`]. A loss's own banks come after it.
pub const LIMIT: usize = 1;
/// One input in this many is held out.
const HOLD_OUT_EVERY: usize = 4;
/// One sample's gradient may be this many times the spread of the loss.
const GRADIENT_LIMIT: f64 = 100.0;

/// The largest gradient that one sample may send into a network's outputs. A pole in the cost would
/// otherwise wreck the weights in a single step.
pub fn gradient_limit() -> Expr {
    Expr::weights(LIMIT, 0, 1).stop_gradient()
}

/// The banks of a loss: the trained weights, the gradient limit, and any frozen ones.
pub fn banks(trained: Storage, frozen: &[Storage]) -> Vec<Storage> {
    [&[trained, Storage::shared(1)], frozen].concat()
}

/// What kind of loss is minimised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// A policy's cost, whose least value is unknown.
    Policy,
    /// A value network's squared error, in units of its target's variance.
    Value,
}

/// A loss, compiled to be measured and to be descended.
pub struct Objective<'a> {
    job: &'a Job<'a>,
    subject: Subject,
    loss: Box<dyn Runner>,
    gradient: Box<dyn Runner>,
}

/// The best weights found, and their mean loss.
pub struct Fitted {
    pub weights: Vec<f64>,
    pub loss: f64,
}

/// Weights, and their loss on each held-out input.
struct Candidate {
    weights: Vec<f64>,
    losses: Vec<f64>,
}

impl<'a> Objective<'a> {
    pub fn new(
        job: &'a Job<'a>,
        subject: Subject,
        loss: &Program,
        gradient: &Program,
    ) -> Result<Self> {
        let mut objective =
            Self { job, subject, loss: job.load(loss)?, gradient: job.load(gradient)? };
        objective.freeze(LIMIT, 0, &[f64::INFINITY])?;
        Ok(objective)
    }

    /// Sets weights that the loss reads, but that are not being trained.
    pub fn freeze(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        self.loss.set_weights(bank, date, weights)?;
        self.gradient.set_weights(bank, date, weights)
    }

    /// Trains the weights of the first of `dates` on `inputs`, from the best of `starts`.
    pub fn minimise(
        &mut self,
        dates: Range<usize>,
        inputs: &Samples,
        starts: Vec<Vec<f64>>,
    ) -> Result<Fitted> {
        let (job, date, cold) = (self.job, dates.start, starts.len() == 1);
        let held = (inputs.len() / HOLD_OUT_EVERY).max(1);
        self.loss.set_inputs(&inputs.values[..held * inputs.width])?;
        self.gradient.set_inputs(&inputs.values[held * inputs.width..])?;
        let validation = Launch::new(dates, held, job.draws(Purpose::Validation, 1));
        let mut best = self.best_of(starts, &validation)?;

        let spread = match self.subject {
            Subject::Policy => best.spread(),
            Subject::Value => 1.0,
        };
        self.gradient.set_weights(LIMIT, date, &[GRADIENT_LIMIT * spread])?;
        let mut steps = self.subject.first_round() * if cold { 4 } else { 1 };
        let (mut left, mut rate) = (job.plan.max_steps, job.plan.rate);
        while left > 0 {
            steps = steps.min(left);
            left -= steps;
            let weights = self.descend(&validation, &best.weights, rate, steps, spread)?;
            let challenger = self.measure(weights, &validation)?;
            let (gain, tolerance) = (best.lead_of(&challenger), self.subject.tolerance(&best));
            // Within the noise, trust the weights that have seen more samples.
            let accepted = gain.mean() >= -gain.std_error();
            if accepted {
                best = challenger;
            }
            if gain.mean() > tolerance.max(2.0 * gain.std_error()) {
                steps *= 2;
            } else if gain.mean() <= 0.0 && rate > job.plan.rate / if accepted { 2.0 } else { 8.0 }
            {
                rate /= 4.0;
            } else {
                break;
            }
        }
        let finite = best.finite();
        if finite.count() < held.div_ceil(2) as u64 {
            return Err(self.divergence(date, "look for a cost that is undefined in some states"));
        }
        Ok(Fitted { weights: best.weights, loss: finite.mean() })
    }

    fn best_of(&mut self, starts: Vec<Vec<f64>>, validation: &Launch) -> Result<Candidate> {
        let measured = starts.into_iter().map(|weights| self.measure(weights, validation));
        let better = |a: Candidate, b| if a.lead_of(&b).mean() > 0.0 { b } else { a };
        Ok(measured
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .reduce(better)
            .expect("a start is given"))
    }

    fn measure(&mut self, weights: Vec<f64>, validation: &Launch) -> Result<Candidate> {
        self.loss.set_weights(TRAINED, validation.dates.start, &weights)?;
        Ok(Candidate { losses: self.loss.run(validation)?, weights })
    }

    fn descend(
        &mut self,
        validation: &Launch,
        start: &[f64],
        rate: f64,
        steps: usize,
        spread: f64,
    ) -> Result<Vec<f64>> {
        let (job, dates) = (self.job, validation.dates.clone());
        let (batch, date) = (job.plan.batch, dates.start);
        let updates = schedule(job.plan.optimizer, rate, steps, 1.0 / (spread * batch as f64));
        let launch = Launch::new(dates, batch, job.draws(Purpose::Training, steps));
        self.gradient.set_weights(TRAINED, date, start)?;
        for (index, updates) in updates.chunks(256).enumerate() {
            self.gradient.descend(&launch.at_step(index * 256), updates)?;
            job.count_steps(updates.len())?;
        }
        let weights = self.gradient.trained_weights(date)?;
        if weights.iter().all(|weight| weight.is_finite()) {
            return Ok(weights);
        }
        Err(self
            .divergence(date, "lower the rate, or bound the actions if the cost has no minimum"))
    }

    fn divergence(&self, date: usize, advice: &str) -> Error {
        let quantity = match self.subject {
            Subject::Policy => "the policy's training loss",
            Subject::Value => "the value network's training loss",
        };
        Error::Diverged { date, quantity: quantity.to_owned(), advice: advice.to_owned() }
    }
}

impl Subject {
    /// The steps in the first round from a warm start.
    fn first_round(self) -> usize {
        match self {
            Self::Policy => 96,
            Self::Value => 128,
        }
    }

    /// The gain over `best` that is too small to be worth another round.
    fn tolerance(self, best: &Candidate) -> f64 {
        match self {
            Self::Policy => 1e-4 * best.spread(),
            Self::Value => 0.2 * best.finite().mean() + 1e-6,
        }
    }
}

impl Candidate {
    fn finite(&self) -> Moments {
        Moments::of(self.losses.iter().copied().filter(|loss| loss.is_finite()))
    }

    /// A positive number of the size by which losses differ.
    fn spread(&self) -> f64 {
        let losses = self.finite();
        let sizes = [losses.std_dev().max(1e-6 * losses.mean().abs()), 1.0];
        sizes.into_iter().find(|&size| size > 1e-30).unwrap_or(1.0)
    }

    /// By how much `other` does better, input by input. A loss that is not finite counts as far
    /// worse than any that is.
    fn lead_of(&self, other: &Self) -> Moments {
        let ruin = GRADIENT_LIMIT * self.spread().min(other.spread());
        let lead = |(&own, &other): (&f64, &f64)| match (own.is_finite(), other.is_finite()) {
            (true, true) => own - other,
            (own, other) => ruin * (f64::from(other) - f64::from(own)),
        };
        Moments::of(self.losses.iter().zip(&other.losses).map(lead))
    }
}
