//! Training paths that begin at different dates, for the methods that descend on whole paths.

use costate_sdk::Expr;

use crate::{
    program::{Rollout, Scope},
    solver::{explore::Explorer, tuning::LATE_EVERY},
    statistics::Samples,
};

/// Where each path begins: a training state, followed by its date. Most begin at date 0. The others
/// keep later dates from forgetting the states that no path from date 0 reaches.
pub fn beginnings(explorer: &Explorer, horizon: usize) -> Samples {
    let first = explorer.states(0);
    let mut rows = Samples { width: first.width + 1, values: Vec::new() };
    for index in 0..first.count() {
        // Multiples of the golden ratio spread any run of rows evenly over the dates.
        let share = ((index / LATE_EVERY) as f64 * 0.618_033_988_75).fract();
        let date = if index % LATE_EVERY == LATE_EVERY - 1 {
            (share * horizon as f64) as usize
        } else {
            0
        };
        rows.values.extend(explorer.states(date).rows().nth(index).into_iter().flatten());
        rows.values.push(date as f64);
    }
    rows
}

/// Paths that wait, at no cost, until the date that ends their input.
pub struct Staggered<R>(pub R);

impl<R: Rollout> Rollout for Staggered<R> {
    fn carried_len(&self) -> usize {
        self.0.carried_len()
    }

    fn start(&self, scope: &Scope) -> Expr {
        self.0.start(scope)
    }

    fn step(&self, scope: &Scope, carried: Expr, trained: bool) -> (Expr, Expr) {
        let has_begun = scope.date().ge(scope.input().at(scope.input().len() - 1));
        let (next, cost) = self.0.step(scope, carried, trained);
        (has_begun.select(next, carried), has_begun.select(cost, 0.0))
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        self.0.end(scope, carried)
    }
}

/// A path that has failed gives no gradient, but a NaN among a layer's inputs would still spoil the
/// sum over all paths.
pub fn finite(state: Expr) -> Expr {
    state.abs().lt(1e30).select(state, 0.0)
}
