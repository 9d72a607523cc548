//! The loop over dates, and its adjoint.

use costate_sdk::Expr;

use super::{Builder, Program, Scope, Storage, TRAINED, When, differentiate};
use crate::Result;

/// A simulation that carries a vector from date to date, and totals a cost on the way.
pub trait Rollout {
    /// The length of what is carried.
    fn carried_len(&self) -> usize;

    /// What is carried into the first date.
    fn start(&self, scope: &Scope) -> Expr;

    /// What is carried out of the current date, and the date's cost. `trained` says that the
    /// gradient of this date's weights will be taken, and must not change either result.
    fn step(&self, scope: &Scope, carried: Expr, trained: bool) -> (Expr, Expr);

    /// The cost after the last date, followed by anything else that the total should output.
    fn end(&self, scope: &Scope, carried: Expr) -> Expr;
}

impl Builder {
    /// The program that outputs a rollout's total cost.
    pub fn total(mut self, rollout: &impl Rollout) -> Result<Program> {
        let carried = self.register(Storage::shared(rollout.carried_len()));
        let total = self.register(Storage::shared(1));
        self.stage(When::First, |scope| {
            scope.keep(carried, rollout.start(scope));
            scope.keep(total, 0.0);
        })?;
        self.stage(When::Forward, |scope| {
            let (next, cost) = rollout.step(scope, scope.read(carried), false);
            scope.keep(carried, next);
            scope.keep(total, scope.read(total) + cost);
        })?;
        self.stage(When::End, |scope| {
            let end = rollout.end(scope, scope.read(carried));
            let rest = end.elements().skip(1);
            scope.output(Expr::concat([scope.read(total) + end.at(0)].into_iter().chain(rest)));
        })?;
        Ok(self.finish())
    }

    /// The program that takes the gradient of a rollout's total cost, for the weights of the first
    /// date or of `every_date`.
    ///
    /// The way forward keeps only what is carried into each date. The way back computes each step
    /// again, which costs less than fetching every date's activations from beyond the cache.
    pub fn total_gradient(mut self, rollout: &impl Rollout, every_date: bool) -> Result<Program> {
        let len = rollout.carried_len();
        let [carried, adjoint] = [(); 2].map(|()| self.register(Storage::shared(len)));
        let trail = self.register(Storage::dated(len));
        self.stage(When::First, |scope| scope.keep(carried, rollout.start(scope)))?;
        self.stage(When::Forward, |scope| {
            scope.keep(trail, scope.read(carried));
            scope.keep(carried, rollout.step(scope, scope.read(carried), false).0);
        })?;
        self.stage(When::End, |scope| {
            let last = scope.read(carried);
            let seeds = [(rollout.end(scope, last), 1.0.into())];
            scope.keep(adjoint, differentiate(&seeds, &[last], None).inputs[0]);
        })?;
        let step_back = |scope: &Scope, trained: bool, earlier_dates: bool| {
            let before = scope.read(trail);
            let (next, cost) = rollout.step(scope, before, trained);
            let seeds = [(next, scope.read(adjoint)), (cost, 1.0.into())];
            // Apart, as a tether's pull would otherwise be handed back, and grow from date to date.
            if earlier_dates {
                scope.keep(adjoint, differentiate(&seeds, &[before], None).inputs[0]);
            }
            if trained {
                scope.add_terms(differentiate(&seeds, &[], Some(TRAINED)).terms);
            }
        };
        self.stage(When::BackToSecond, |scope| step_back(scope, every_date, true))?;
        self.stage(When::First, |scope| step_back(scope, true, false))?;
        Ok(self.finish())
    }
}
