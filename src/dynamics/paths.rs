//! Whole paths of a model under a policy.

use costate_sdk::{Definition, Expr};

use super::{Shocks, Situation, Transition, split, state_width};
use crate::program::{Rollout, Scope};

/// A point on a path: the situation, and how much its costs count.
#[derive(Clone, Copy)]
pub struct Walker<'a> {
    /// Where the path is.
    pub now: Situation<'a>,
    /// The discount so far, or zero once the episode has ended.
    pub weight: Expr,
}

impl<'a> Walker<'a> {
    /// The length of the vector that carries a walker from date to date.
    pub fn width(model: &Definition) -> usize {
        state_width(model) + 1
    }

    /// That vector, for a path that begins in `state`.
    pub fn begin(state: Expr) -> Expr {
        Expr::concat([state, 1.0.into()])
    }

    /// The walker that a vector carries into the current date.
    pub fn resume(model: &'a Definition, scope: &Scope, carried: Expr) -> Self {
        let len = state_width(model);
        let now = Situation { model, date: scope.date(), state: carried.slice(0..len) };
        let always_one = model.stop.is_none() && model.discount == 1.0;
        Self { now, weight: if always_one { 1.0.into() } else { carried.at(len).stop_gradient() } }
    }

    /// The vector to carry after `step`. An ended path stands still, so that it stays finite.
    pub fn after(self, step: &Transition) -> Expr {
        let weight = self.count(step.goes_on * self.now.model.discount);
        Expr::concat([weight.gt(0.0).select(step.next, self.now.state), weight])
    }

    /// A cost paid here, as it counts in the path's total.
    pub fn count(self, cost: Expr) -> Expr {
        self.weight.gt(0.0).select(self.weight * cost, 0.0)
    }
}

/// Follows a policy from the state that each sample's input begins with, and totals the cost that
/// training minimises, penalties included.
pub struct Paths<'a, P> {
    model: &'a Definition,
    /// The paths per sample.
    copies: usize,
    is_strict: bool,
    policy: P,
}

impl<'a, P: Fn(&Scope, Situation, bool) -> Expr> Paths<'a, P> {
    /// One path per sample. `policy` gives the action, and is told whether it is being trained.
    pub fn single(model: &'a Definition, policy: P) -> Self {
        Self { model, copies: 1, is_strict: false, policy }
    }

    /// An antithetic pair of paths per sample, whose mean cost is the total.
    pub fn paired(model: &'a Definition, policy: P) -> Self {
        let copies = if model.noises.is_empty() { 1 } else { 2 };
        Self { copies, ..Self::single(model, policy) }
    }

    /// Makes the total NaN on a path where an action fails a requirement.
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    fn walkers(&self, scope: &Scope, carried: Expr) -> Vec<Walker<'a>> {
        let parts = split(carried, vec![Walker::width(self.model); self.copies]);
        parts.into_iter().map(|part| Walker::resume(self.model, scope, part)).collect()
    }
}

impl<P: Fn(&Scope, Situation, bool) -> Expr> Rollout for Paths<'_, P> {
    fn carried_len(&self) -> usize {
        self.copies * Walker::width(self.model)
    }

    fn start(&self, scope: &Scope) -> Expr {
        Expr::concat(vec![Walker::begin(Situation::of_input(self.model, scope).state); self.copies])
    }

    fn step(&self, scope: &Scope, carried: Expr, trained: bool) -> (Expr, Expr) {
        let shocks = Shocks::pairs(self.model, scope, self.copies);
        let steps =
            self.walkers(scope, carried).into_iter().zip(&shocks).map(|(walker, shocks)| {
                let action = (self.policy)(scope, walker.now, trained);
                let step = walker.now.step(action, shocks);
                let unmet = if self.is_strict { walker.now.unmet(action) } else { 0.0.into() };
                let cost = unmet.eq(0.0).select(step.cost + step.penalty, f64::NAN);
                (walker.after(&step), walker.count(cost))
            });
        let (nexts, costs): (Vec<Expr>, Vec<Expr>) = steps.unzip();
        (Expr::concat(nexts), costs.into_iter().sum::<Expr>() / self.copies as f64)
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        let walkers = self.walkers(scope, carried).into_iter();
        walkers.map(|walker| walker.count(walker.now.terminal_cost())).sum::<Expr>()
            / self.copies as f64
    }
}
