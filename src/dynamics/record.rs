//! One step of a model with everything in view, for exploring and for explaining NaN.

use costate_sdk::{Definition, Expr};

use super::{Shocks, Situation};
use crate::{Error, program::Scope};

/// The layout of a step's record: the action, the next state, the cost, and at the last date the
/// terminal cost.
#[derive(Clone, Copy)]
pub struct StepRecord<'a>(pub &'a Definition);

impl StepRecord<'_> {
    /// Takes a step with fresh noise, and returns its record.
    pub fn trace(self, scope: &Scope, now: Situation, action: Expr) -> Expr {
        let step = now.step(action, &Shocks::draw(self.0, scope, 0));
        let after = now.then(step.next);
        let terminal = after.date.eq(self.0.horizon as f64).select(after.terminal_cost(), 0.0);
        Expr::concat([action, step.next, step.cost, terminal])
    }

    /// The length of a record.
    pub fn width(self) -> usize {
        self.0.action_len() + self.0.state_len() + 2
    }

    /// The action in a record.
    pub fn action(self, record: &[f64]) -> &[f64] {
        &record[..self.0.action_len()]
    }

    /// The next state in a record.
    pub fn next(self, record: &[f64]) -> &[f64] {
        &record[self.0.action_len()..record.len() - 2]
    }

    /// The error for the first number that is not finite in any of these records, made at `date`.
    pub fn divergence(self, date: usize, records: &[f64]) -> Option<Error> {
        let model = self.0;
        let at = records.iter().position(|value| !value.is_finite())? % self.width();
        let actions = model.action_names().into_iter().map(|name| format!("action `{name}`"));
        let states = model.state_names().into_iter().map(|name| format!("the next `{name}`"));
        let costs = ["the cost", "the terminal cost"].map(String::from);
        Some(Error::Diverged {
            date: date + usize::from(at + 1 == self.width()),
            quantity: actions.chain(states).chain(costs).nth(at)?,
            advice: "look for a logarithm, root or division outside its domain, or for growth \
                     without limit, and bound the actions that lead there"
                .to_owned(),
        })
    }
}
