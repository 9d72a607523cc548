//! What the two hybrid methods share: a policy that minimises one step's cost plus a later value.

use costate_sdk::{Definition, Expr};

use super::{
    Controller, ValueNetwork,
    fit::{Fitted, Objective, Subject, banks},
    job::Job,
    samples::Samples,
    value::Regression,
};
use crate::{
    Result,
    dynamics::{Shocks, Situation},
    engine::{Launch, Runner},
    program::{Builder, Program, Scope, Storage, TRAINED},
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
    /// f + V(X'), for this action and these shocks.
    pub fn cost(self, now: Situation, action: Expr, shocks: &Shocks) -> Expr {
        let step = now.step(action, shocks);
        step.cost
            + match self {
                Self::Terminal => now.then(step.next).terminal_cost(),
                Self::Network(network) => network.at(LATER, step.next),
            }
    }

    fn builder(self, controller: &Controller, input_len: usize) -> Builder {
        let policy = Storage::shared(controller.network.weight_count());
        match self {
            Self::Terminal => Builder::new(&banks(policy, &[]), input_len),
            Self::Network(network) => Builder::new(&banks(policy, &[network.bank()]), input_len),
        }
    }

    /// The mean of [`cost`](Self::cost) over `draws` draws of the noise, in antithetic pairs.
    fn mean_cost(self, scope: &Scope, now: Situation, action: Expr, draws: usize) -> Expr {
        let shocks = Shocks::pairs(now.model, scope, draws);
        shocks.iter().map(|shocks| self.cost(now, action, shocks)).sum::<Expr>()
            / shocks.len() as f64
    }
}

/// The program of one gradient step on a date's policy, with `draws` draws of the noise for each
/// state that `states` gives. Its banks are the policy, the gradient limit and the later value.
pub fn policy_gradient(
    model: &Definition,
    controller: &Controller,
    later: Later,
    draws: usize,
    states: impl FnOnce(&Scope) -> Expr,
) -> Result<Program> {
    later.builder(controller, model.state_len()).gradient(|scope| {
        let now = Situation { model, date: scope.date(), state: states(scope) };
        later.mean_cost(scope, now, controller.trained(now), draws)
    })
}

/// Averages the cost of an action over the noise, as weighted terms.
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
    /// `expectation` gives the shocks and weights that value targets average over.
    pub fn new(job: &'a Job<'a>, expectation: Expectation) -> Result<Self> {
        let (values, model, controller) = (Regression::new(job)?, job.model, job.controller);
        let programs = |later: Later| -> Result<Programs> {
            let builder = || later.builder(controller, model.state_len());
            let situation =
                |scope: &Scope| Situation { model, date: scope.date(), state: scope.input() };
            let loss = builder().function(|scope| {
                later.mean_cost(scope, situation(scope), controller.action(situation(scope)), 2)
            })?;
            let gradient = policy_gradient(model, controller, later, 2, |scope| scope.input())?;
            let targets = builder().function(|scope| {
                let (now, terms) = (situation(scope), expectation(model, scope));
                let action = controller.action(now);
                let costs =
                    terms.iter().map(|(shocks, weight)| later.cost(now, action, shocks) * *weight);
                values.target(now.state, costs)
            })?;
            let policy = Objective::new(job, Subject::Policy, &loss, &gradient)?;
            Ok(Programs { policy, targets: job.load(&targets)? })
        };
        let (last, earlier) =
            (programs(Later::Terminal)?, programs(Later::Network(&values.network))?);
        Ok(Self { job, values, last, earlier })
    }

    /// Trains the policy of `date` against the value network of the next.
    pub fn train_policy(
        &mut self,
        date: usize,
        states: &Samples,
        starts: Vec<Vec<f64>>,
    ) -> Result<Fitted> {
        self.programs(date)?.policy.minimise(date..date + 1, states, starts)
    }

    /// Fits the value network of `date` to the cost of following `policy` from these states.
    pub fn fit_value(&mut self, date: usize, states: &Samples, policy: &[f64]) -> Result<()> {
        let launch = Launch::new(date..date + 1, states.len(), self.job.draw());
        let runner = &mut self.programs(date)?.targets;
        runner.set_weights(TRAINED, date, policy)?;
        runner.set_inputs(&states.values)?;
        let targets = runner.run(&launch)?;
        self.values.fit(date, states, targets)
    }

    /// The programs of `date`, loaded with the value network of the next.
    fn programs(&mut self, date: usize) -> Result<&mut Programs<'a>> {
        if date + 1 == self.job.model.horizon {
            return Ok(&mut self.last);
        }
        let later = self.values.weights(date + 1);
        self.earlier.policy.freeze(LATER, date, later)?;
        self.earlier.targets.set_weights(LATER, date, later)?;
        Ok(&mut self.earlier)
    }
}
