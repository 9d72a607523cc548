//! Value targets that take one step, and leave the rest to the next date's value network.

use costate_sdk::Definition;

use super::{
    hybrid::{ByLater, LATER},
    value::Regression,
};
use crate::{
    Result,
    dynamics::{Mode, Shocks, Situation, state_width},
    engine::{Launch, Runner},
    program::{Scope, TRAINED},
    solver::{Decider, budget::Metered, job::Job},
    statistics::Samples,
};

/// The shocks that a target averages over, with their weights.
pub type Expectation<'e> = &'e dyn Fn(&Definition, &Scope) -> Vec<(Shocks, f64)>;

pub struct Bellman<'a> {
    job: &'a Job<'a>,
    /// From a state to the target there.
    targets: ByLater<Metered<'a>>,
}

impl<'a> Bellman<'a> {
    pub fn new(job: &'a Job<'a>, values: &Regression, expectation: Expectation) -> Result<Self> {
        let Job { model, controller, .. } = *job;
        let targets = ByLater::new(values, |later| {
            let builder = later.builder(controller.weight_count(), state_width(model));
            job.load(&builder.function(|scope| {
                let now = Situation::of_input(model, scope);
                let action = controller.action(now, Mode::Relaxed);
                let term = |(shocks, weight): (Shocks, f64)| {
                    later.cost(now, action, &shocks) * (now.likelihood(action, &shocks) * weight)
                };
                values.target(now.state, expectation(model, scope).into_iter().map(term))
            })?)
        })?;
        Ok(Self { job, targets })
    }

    /// Fits the value network of `date` to the cost of following `policy` from these states. Later
    /// dates must have come first.
    pub fn fit(
        &mut self,
        values: &mut Regression,
        date: usize,
        states: &Samples,
        policy: &[f64],
    ) -> Result<()> {
        let runner = self
            .targets
            .at(self.job, date, |runner| runner.set_weights(LATER, date, &values.latest))?;
        runner.set_weights(TRAINED, date, policy)?;
        runner.set_inputs(&states.values)?;
        let targets = runner.run(&Launch::new(date..date + 1, states.count(), self.job.draw()))?;
        values.fit(date, states, targets).map(drop)
    }
}
