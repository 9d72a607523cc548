//! Whole paths of a model under a policy.

use costate_sdk::{Definition, Expr};

use super::{Shocks, Situation, split};
use crate::program::{Rollout, Scope};

/// Follows a policy from the state that is each sample's input, and totals the cost.
pub struct Paths<'a, P> {
    model: &'a Definition,
    /// The paths per sample.
    copies: usize,
    policy: P,
}

impl<'a, P: Fn(&Scope, Situation, bool) -> Expr> Paths<'a, P> {
    /// One path per sample. `policy` gives the action, and is told whether it is being trained.
    pub fn single(model: &'a Definition, policy: P) -> Self {
        Self { model, copies: 1, policy }
    }

    /// An antithetic pair of paths per sample, whose mean cost is the total.
    pub fn paired(model: &'a Definition, policy: P) -> Self {
        Self { model, copies: if model.noises.is_empty() { 1 } else { 2 }, policy }
    }

    fn situations(&self, scope: &Scope, carried: Expr) -> impl Iterator<Item = Situation<'a>> {
        let (model, date) = (self.model, scope.date());
        let states = split(carried, vec![model.state_len(); self.copies]);
        states.into_iter().map(move |state| Situation { model, date, state })
    }
}

impl<P: Fn(&Scope, Situation, bool) -> Expr> Rollout for Paths<'_, P> {
    fn carried_len(&self) -> usize {
        self.copies * self.model.state_len()
    }

    fn start(&self, scope: &Scope) -> Expr {
        Expr::concat(vec![scope.input().slice(0..self.model.state_len()); self.copies])
    }

    fn step(&self, scope: &Scope, carried: Expr, trained: bool) -> (Expr, Expr) {
        let shocks = Shocks::pairs(self.model, scope, self.copies);
        let steps = self.situations(scope, carried).zip(&shocks).map(|(now, shocks)| {
            let step = now.step((self.policy)(scope, now, trained), shocks);
            (step.next, step.cost)
        });
        let (nexts, costs): (Vec<Expr>, Vec<Expr>) = steps.unzip();
        (Expr::concat(nexts), costs.into_iter().sum::<Expr>() / self.copies as f64)
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        let costs = self.situations(scope, carried).map(Situation::terminal_cost);
        costs.sum::<Expr>() / self.copies as f64
    }
}
