//! Evaluation: takes a policy, and gives its value with an error bar, in constant memory.
//!
//! The paths are independent of each other, and of every path that training saw. The value is that
//! of this policy, so it bounds the optimum from the worse side.

use std::ops::ControlFlow;

use costate_sdk::graph::Unary;

use crate::{
    Error, Result,
    dynamics::{Paths, Situation, StepRecord},
    engine::{self, Device, Draw, Engine, Hardware, Launch, Purpose, Runner},
    policy::Policy,
    program::{Builder, Program},
    statistics::Moments,
};

/// A path's number must fit the random generator's counter.
const MAX_PATHS: u64 = 4_000_000_000;
/// About how many multiply-adds go by between two reports.
const WORK_PER_REPORT: usize = 1 << 33;

/// What to evaluate.
#[derive(Clone, Debug)]
pub struct Query {
    /// The number of paths.
    pub paths: u64,
    /// Fixes the paths.
    pub seed: u64,
    /// The date to start at.
    pub step: usize,
    /// The state to start in, by default the model's start.
    pub state: Option<Vec<f64>>,
    /// The probability that the interval covers the true value.
    pub level: f64,
}

/// A policy's expected total, in its model's sense.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The mean over the paths.
    pub mean: f64,
    /// The standard error of that mean.
    pub std_error: f64,
    /// The lower end of the central-limit interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// Its level.
    pub level: f64,
    /// The number of paths so far.
    pub paths: u64,
    /// Where they were simulated.
    pub device: Device,
}

impl Default for Query {
    fn default() -> Self {
        Self { paths: 100_000, seed: 0, step: 0, state: None, level: 0.95 }
    }
}

impl Query {
    /// Checks the parts that do not depend on a policy.
    pub fn validate_sampling(&self) -> Result<()> {
        let Self { paths, level, .. } = *self;
        if !(2..=MAX_PATHS).contains(&paths) {
            return Err(Error::invalid(
                "paths",
                format!("must be from 2 to {MAX_PATHS}, not {paths}"),
            ));
        }
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::invalid("level", format!("must be between 0 and 1, not {level}")));
        }
        Ok(())
    }
}

/// Simulates the policy, and shows `observe` the estimate as it sharpens.
pub fn evaluate(
    policy: &Policy,
    query: &Query,
    hardware: Hardware,
    observe: &mut dyn FnMut(&Estimate) -> ControlFlow<()>,
) -> Result<Estimate> {
    query.validate_sampling()?;
    policy.check_step(query.step)?;
    let start = query.state.clone().unwrap_or_else(|| policy.model.start());
    policy.check_states("state", &start, 1)?;

    let engine = engine::open(hardware)?;
    let simulation = Simulation { policy, engine: &*engine, start };
    let mut totals = simulation.totals()?;
    let dates = query.step..policy.model.horizon;
    let chunk =
        (WORK_PER_REPORT / (dates.len() * policy.weights.bank().len)).clamp(1 << 10, 1 << 16);
    let draw = Draw { seed: query.seed, purpose: Purpose::Evaluation, iteration: 0 };
    let mut moments = Moments::default();
    loop {
        let samples = chunk.next_power_of_two().min((query.paths - moments.count()) as usize);
        let first_sample = moments.count() as u32;
        let launch = Launch { first_sample, ..Launch::new(dates.clone(), samples, draw) };
        let costs = totals.run(&launch)?;
        if let Some(path) = costs.iter().position(|cost| !cost.is_finite()) {
            let path = Launch { samples: 1, first_sample: first_sample + path as u32, ..launch };
            return Err(simulation.divergence(&path)?);
        }
        moments = moments.merge(Moments::of(costs.iter().copied()));
        let estimate = summarise(policy, moments, query.level, engine.device());
        if estimate.paths == query.paths {
            return Ok(estimate);
        }
        if observe(&estimate).is_break() {
            return Err(Error::Cancelled);
        }
    }
}

fn summarise(policy: &Policy, costs: Moments, level: f64, device: Device) -> Estimate {
    let (mean, std_error) = (policy.model.sense.report(costs.mean()), costs.std_error());
    let reach = Unary::NormalQuantile.apply(0.5 + level / 2.0) * std_error;
    let (low, high) = (mean - reach, mean + reach);
    Estimate { mean, std_error, low, high, level, paths: costs.count(), device }
}

struct Simulation<'a> {
    policy: &'a Policy,
    engine: &'a dyn Engine,
    start: Vec<f64>,
}

impl Simulation<'_> {
    /// A runner that outputs each path's total cost.
    fn totals(&self) -> Result<Box<dyn Runner>> {
        let paths = Paths::single(&self.policy.model, |_, now, _| self.policy.decision.action(now));
        self.load(&self.builder().total(&paths)?)
    }

    /// Retraces a path whose total is not finite, to find where it went wrong.
    fn divergence(&self, path: &Launch) -> Result<Error> {
        let Policy { model, decision, .. } = self.policy;
        let record = StepRecord(model);
        let mut runner = self.load(&self.builder().function(|scope| {
            let now = Situation { model, date: scope.date(), state: scope.input() };
            record.trace(scope, now, decision.action(now))
        })?)?;
        for date in path.dates.clone() {
            let step = runner.run(&Launch { dates: date..date + 1, ..path.clone() })?;
            if let Some(error) = record.divergence(date, &step) {
                return Ok(error);
            }
            runner.set_inputs(record.next(&step))?;
        }
        let (quantity, advice) =
            ("the total cost".into(), "it overflows; rescale the costs".into());
        Ok(Error::Diverged { date: model.horizon, quantity, advice })
    }

    fn builder(&self) -> Builder {
        Builder::new(&[self.policy.weights.bank()], self.start.len())
    }

    fn load(&self, program: &Program) -> Result<Box<dyn Runner>> {
        let mut runner = self.engine.load(program, self.policy.precision)?;
        for date in (0..self.policy.model.horizon).rev() {
            runner.set_weights(0, date, self.policy.weights.at(date))?;
        }
        runner.set_inputs(&self.start)?;
        Ok(runner)
    }
}
