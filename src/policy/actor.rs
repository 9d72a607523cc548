//! Decisions, in the caller's thread.

use std::sync::Arc;

use super::Policy;
use crate::{Error, Result, dynamics::Situation, engine::cpu::Function, program::Builder};

/// A policy compiled for deciding. Any number of threads may share it.
///
/// It computes in float64 whatever the policy trained in, so actions meet their bounds exactly.
pub struct Actor {
    policy: Arc<Policy>,
    decide: Function,
}

impl Actor {
    /// Compiles a policy.
    pub fn new(policy: Arc<Policy>) -> Result<Self> {
        let Policy { model, decision, weights, .. } = &*policy;
        let program = Builder::new(&[weights.bank()], model.state_len()).function(|scope| {
            decision.action(Situation { model, date: scope.date(), state: scope.input() })
        })?;
        let by_date = (0..model.horizon).flat_map(|date| weights.at(date)).copied().collect();
        Ok(Self { decide: Function::new(&program, vec![by_date]), policy })
    }

    /// The policy.
    pub fn policy(&self) -> &Arc<Policy> {
        &self.policy
    }

    /// The actions at `step` for `count` states. Both are flat, one after another.
    pub fn act_batch(&self, step: usize, states: &[f64], count: usize) -> Result<Vec<f64>> {
        self.policy.check_step(step)?;
        self.policy.check_states("states", states, count)?;
        let actions = self.decide.call(step, states, count);
        let Some(at) = actions.iter().position(|action| !action.is_finite()) else {
            return Ok(actions);
        };
        let names = self.policy.model.action_names();
        let (state, name) = (at / names.len(), &names[at % names.len()]);
        let message =
            format!("state {state} is outside the model's domain: `{name}` is not finite");
        Err(Error::invalid("states", message))
    }
}
