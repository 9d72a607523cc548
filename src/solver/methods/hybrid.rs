//! What the two hybrid methods share: a policy that minimises one step's cost plus a later value.

use std::ops::Range;

use costate_sdk::{Definition, Expr};

use super::{ValueNetwork, choices::Steering, value::Regression};
use crate::{
    Result,
    dynamics::{Mode, Shocks, Situation, state_width},
    engine::{Launch, Runner},
    program::{Builder, Program, Scope, Storage, TRAINED},
    solver::{
        explore::Explorer,
        fit::{Objective, Subject, banks},
        job::Job,
    },
    statistics::Samples,
};

/// The bank that holds the next date's value network.
const LATER: usize = 2;

/// What stands for the cost from the next date on.
#[derive(Clone, Copy)]
pub enum Later<'a> {
    /// The terminal cost, at the last date.
    Terminal,
    /// A value network, at all others.
    Network(&'a ValueNetwork),
}

impl Later<'_> {
    /// f + V(X') for this action and these shocks, with V discounted, or zero if the episode ends.
    fn cost(self, now: Situation, action: Expr, shocks: &Shocks) -> Expr {
        let step = now.step(action, shocks);
        let later = match self {
            Self::Terminal => now.then(step.next).terminal_cost(),
            Self::Network(network) => network.at(LATER, now.then(step.next)),
        };
        step.cost + step.penalty + step.goes_on.gt(0.0).select(now.model.discount * later, 0.0)
    }

    /// The mean of [`cost`](Self::cost) over `draws` draws of the noise, in antithetic pairs.
    fn mean_cost(self, scope: &Scope, now: Situation, action: Expr, draws: usize) -> Expr {
        let shocks = Shocks::pairs(now.model, scope, draws);
        shocks.iter().map(|shocks| self.cost(now, action, shocks)).sum::<Expr>()
            / shocks.len() as f64
    }

    /// Begins a program whose banks are the policy, the gradient limit and the later value.
    pub fn builder(self, weight_count: usize, input_len: usize) -> Builder {
        let policy = Storage::shared(weight_count);
        match self {
            Self::Terminal => Builder::new(&banks(policy, &[]), input_len),
            Self::Network(network) => Builder::new(&banks(policy, &[network.bank()]), input_len),
        }
    }
}

/// The program of one gradient step on a date's levels. `decide` gives each sample's situation and
/// action, which is tried on `draws` draws of the noise.
pub fn policy_gradient<'m>(
    builder: Builder,
    later: Later,
    draws: usize,
    decide: impl FnOnce(&Scope) -> (Situation<'m>, Expr),
) -> Result<Program> {
    builder.gradient(|scope| {
        let (now, action) = decide(scope);
        later.mean_cost(scope, now, action, draws)
    })
}

/// The shocks that a value target averages over, with their weights.
pub type Expectation<'e> = &'e dyn Fn(&Definition, &Scope) -> Vec<(Shocks, f64)>;

/// Trains policies and value networks in turn.
pub struct Hybrid<'a> {
    job: &'a Job<'a>,
    values: Regression<'a>,
    /// The programs of the last date, and of all the others.
    last: Programs<'a>,
    earlier: Programs<'a>,
}

struct Programs<'a> {
    policy: Objective<'a>,
    /// From a state to the value target there.
    targets: Box<dyn Runner>,
}

impl<'a> Hybrid<'a> {
    pub fn new(job: &'a Job<'a>, expectation: Expectation) -> Result<Self> {
        let values = Regression::new(job)?;
        let last = Programs::new(job, &values, Later::Terminal, expectation)?;
        let earlier = Programs::new(job, &values, Later::Network(&values.network), expectation)?;
        Ok(Self { job, values, last, earlier })
    }

    /// At the last date, fits a network to a terminal cost that jumps, so that levels can see it.
    pub fn prepare_end(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        weights: &[f64],
    ) -> Result<()> {
        let (job, end) = (self.job, date + 1);
        if end < job.model.horizon || !job.plan.fits_terminal_cost {
            return Ok(());
        }
        let builder = Builder::new(&[], state_width(job.model));
        let mut costs = job.load(
            &builder.function(|scope| Situation::of_input(job.model, scope).terminal_cost())?,
        )?;
        let states = explorer.reached(date, weights)?;
        costs.set_inputs(&states.values)?;
        self.values.fit(
            end,
            &states,
            costs.run(&Launch::new(end..end + 1, states.count(), job.draw()))?,
        )
    }

    /// The cost of `date`, against the value network of the next.
    pub fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        Ok((&mut self.programs(date)?.policy, date..date + 1))
    }

    /// Fits the value network of `date` to the cost of following `policy` from these states.
    pub fn fit_value(&mut self, date: usize, states: &Samples, policy: &[f64]) -> Result<()> {
        let launch = Launch::new(date..date + 1, states.count(), self.job.draw());
        let runner = &mut self.programs(date)?.targets;
        runner.set_weights(TRAINED, date, policy)?;
        runner.set_inputs(&states.values)?;
        let targets = runner.run(&launch)?;
        self.values.fit(date, states, targets)
    }

    /// The programs of `date`, loaded with the value network of the next.
    fn programs(&mut self, date: usize) -> Result<&mut Programs<'a>> {
        if date + 1 == self.job.model.horizon && !self.job.plan.fits_terminal_cost {
            return Ok(&mut self.last);
        }
        let later = &self.values.latest;
        self.earlier.policy.freeze(LATER, date, later)?;
        self.earlier.targets.set_weights(LATER, date, later)?;
        Ok(&mut self.earlier)
    }
}

impl<'a> Programs<'a> {
    fn new(
        job: &'a Job<'a>,
        values: &Regression,
        later: Later,
        expectation: Expectation,
    ) -> Result<Self> {
        let (model, steering) = (job.model, Steering::new(job));
        let builder = |input_len| later.builder(job.controller.weight_count(), input_len);
        let decide = |scope: &Scope, trained| {
            let now = Situation::of_input(model, scope);
            (now, steering.decide(scope, now, trained).action)
        };
        let loss = builder(steering.width()).function(|scope| {
            let (now, action) = decide(scope, false);
            later.mean_cost(scope, now, action, 2)
        })?;
        let gradient =
            policy_gradient(builder(steering.width()), later, 2, |scope| decide(scope, true))?;
        let targets = builder(state_width(model)).function(|scope| {
            let now = Situation::of_input(model, scope);
            let action = job.controller.action(now, Mode::Relaxed);
            let term = |(shocks, weight): (Shocks, f64)| {
                later.cost(now, action, &shocks) * (now.likelihood(action, &shocks) * weight)
            };
            values.target(now.state, expectation(model, scope).into_iter().map(term))
        })?;
        Ok(Self {
            policy: Objective::new(job, Subject::Levels, &loss, &gradient)?,
            targets: job.load(&targets)?,
        })
    }
}
