//! What the hybrid methods share: a policy that minimises one step's cost plus a later value.

use std::ops::Range;

use costate_sdk::Expr;

use super::{ValueNetwork, choices::Steering, staggered::finite, value::Regression};
use crate::{
    Result,
    dynamics::{Shocks, Situation, Tilt, state_width},
    engine::{Launch, Runner},
    program::{Builder, Program, Scope, Storage},
    solver::{
        Decider,
        explore::Explorer,
        fit::{Objective, Subject, banks},
        job::Job,
    },
};

/// The bank that holds the next date's value network.
pub const LATER: usize = 2;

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
    pub(super) fn cost(self, now: Situation, action: Expr, shocks: &Shocks) -> Expr {
        Self::step_then(now, action, shocks, |next| match self {
            Self::Terminal => next.terminal_cost(),
            Self::Network(network) => network.at(LATER, next),
        })
    }

    /// The same, with any function for V.
    pub(super) fn step_then(
        now: Situation,
        action: Expr,
        shocks: &Shocks,
        value: impl Fn(Situation) -> Expr,
    ) -> Expr {
        let step = now.step(action, shocks);
        let later = now.model.discount * value(now.then(step.next));
        let cost = step.cost + step.penalty + step.goes_on.gt(0.0).select(later, 0.0);
        if !shocks.is_tilted() {
            return cost;
        }
        // The ratio has mean 1, so any center will do. One near the cost keeps it from adding noise.
        let center = finite(value(now.then(now.state)));
        center + step.ratio * (cost - center)
    }

    /// The mean of [`cost`](Self::cost) over `draws` draws of the noise, in antithetic pairs.
    fn mean_cost(
        self,
        scope: &Scope,
        now: Situation,
        action: Expr,
        (draws, tilt): (usize, Tilt),
    ) -> Expr {
        let shocks = Shocks::pairs(now.model, scope, draws, tilt);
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
/// action, which is tried on so many `draws` of the noise, under their tilt.
pub fn policy_gradient<'m>(
    builder: Builder,
    later: Later,
    draws: (usize, Tilt),
    decide: impl FnOnce(&Scope) -> (Situation<'m>, Expr),
) -> Result<Program> {
    builder.gradient(|scope| {
        let (now, action) = decide(scope);
        later.mean_cost(scope, now, action, draws)
    })
}

/// Trains policies against value networks. Each method has its own targets to fit those to.
pub struct Hybrid<'a> {
    job: &'a Job<'a>,
    pub values: Regression<'a>,
    policies: ByLater<Objective<'a>>,
}

/// A program that reads a [`Later`], in its form for the last date and for all the others.
pub struct ByLater<T> {
    last: T,
    earlier: T,
}

impl<'a> Hybrid<'a> {
    /// If `with_slopes`, each value target comes with its gradient.
    pub fn new(job: &'a Job<'a>, with_slopes: bool) -> Result<Self> {
        let values = Regression::new(job, Subject::Value, with_slopes)?;
        let policies = ByLater::new(&values, |later| policy_objective(job, later))?;
        Ok(Self { job, values, policies })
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
        let costs = costs.run(&Launch::new(end..end + 1, states.count(), job.draw()))?;
        self.values.fit(end, &states, costs).map(drop)
    }

    /// The cost of `date`, against the value network of the next.
    pub fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        let latest = &self.values.latest;
        let objective =
            self.policies.at(self.job, date, |objective| objective.freeze(LATER, date, latest))?;
        Ok((objective, date..date + 1))
    }
}

impl<T> ByLater<T> {
    pub fn new(values: &Regression, load: impl Fn(Later) -> Result<T>) -> Result<Self> {
        Ok(Self { last: load(Later::Terminal)?, earlier: load(Later::Network(&values.network))? })
    }

    /// The program of `date`. If it reads a network, `upload` is to give it the weights.
    pub fn at(
        &mut self,
        job: &Job,
        date: usize,
        upload: impl FnOnce(&mut T) -> Result<()>,
    ) -> Result<&mut T> {
        if date + 1 == job.model.horizon && !job.plan.fits_terminal_cost {
            return Ok(&mut self.last);
        }
        upload(&mut self.earlier)?;
        Ok(&mut self.earlier)
    }
}

fn policy_objective<'a>(job: &'a Job<'a>, later: Later) -> Result<Objective<'a>> {
    let (steering, draws) = (Steering::new(job), (2, job.step_tilt()));
    let builder = || later.builder(job.controller.weight_count(), steering.width());
    let decide = |scope: &Scope, trained| {
        let now = Situation::of_input(job.model, scope);
        (now, steering.decide(scope, now, trained).action)
    };
    let loss = builder().function(|scope| {
        let (now, action) = decide(scope, false);
        later.mean_cost(scope, now, action, draws)
    })?;
    let gradient = policy_gradient(builder(), later, draws, |scope| decide(scope, true))?;
    Objective::new(job, Subject::Levels, &loss, &gradient)
}
