//! Whole paths of a model under a policy.

use costate_sdk::{Definition, Expr};

use super::{Shocks, Situation, Tilt, Transition, split, state_width};
use crate::program::{Rollout, Scope};

/// A point on a path: the situation, and how much its costs count.
#[derive(Clone, Copy)]
pub struct Walker<'a> {
    /// Where the path is.
    pub now: Situation<'a>,
    /// The discount and any likelihood ratio so far, or zero once the episode has ended.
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

    /// The walker that a vector carries into the current date, on a path whose steps have this tilt.
    pub fn resume(model: &'a Definition, scope: &Scope, carried: Expr, tilt: Tilt) -> Self {
        let len = state_width(model);
        let now = Situation { model, date: scope.date(), state: carried.slice(0..len) };
        let always_one = model.stop.is_none() && model.discount == 1.0 && !tilt.is_some();
        Self { now, weight: if always_one { 1.0.into() } else { carried.at(len).stop_gradient() } }
    }

    /// The vector to carry after `step`. An ended path stands still, so that it stays finite.
    pub fn after(self, step: &Transition) -> Expr {
        let weight = self.count(step.goes_on * step.ratio * self.now.model.discount);
        Expr::concat([weight.gt(0.0).select(step.next, self.now.state), weight])
    }

    /// What `step` adds to the total that training minimises.
    pub fn charge(self, step: &Transition) -> Expr {
        self.count(step.ratio * (step.cost + step.penalty))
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
    tilt: Tilt,
    policy: P,
}

/// Paths whose total is followed by two more outputs: 1 if any met a dead end and else 0, and their
/// likelihood ratio, which is then no part of the total. Under a tilt, a sample is a single path.
pub struct Judged<'a, P>(Paths<'a, P>);

impl<'a, P: Fn(&Scope, Situation, bool) -> Expr> Paths<'a, P> {
    /// One path per sample. `policy` gives the action, and is told whether it is being trained.
    pub fn single(model: &'a Definition, tilt: Tilt, policy: P) -> Self {
        Self { model, copies: 1, tilt, policy }
    }

    /// An antithetic pair of paths per sample, whose mean cost is the total.
    pub fn paired(model: &'a Definition, tilt: Tilt, policy: P) -> Self {
        let copies = if model.noises.is_empty() { 1 } else { 2 };
        Self { copies, ..Self::single(model, tilt, policy) }
    }

    /// The same paths, with the outputs of [`Judged`].
    pub fn judged(self) -> Judged<'a, P> {
        Judged(Self { copies: if self.tilt.is_some() { 1 } else { self.copies }, ..self })
    }

    fn walkers(&self, scope: &Scope, carried: Expr) -> Vec<Walker<'a>> {
        let parts = split(carried, vec![Walker::width(self.model); self.copies]);
        parts.into_iter().map(|part| Walker::resume(self.model, scope, part, self.tilt)).collect()
    }

    /// One step of each path, which `watch` may change before it is taken.
    fn advance(
        &self,
        scope: &Scope,
        (carried, trained): (Expr, bool),
        mut watch: impl FnMut(Walker, Expr, &mut Transition),
    ) -> (Expr, Expr) {
        let shocks = Shocks::pairs(self.model, scope, self.copies, self.tilt);
        let steps =
            self.walkers(scope, carried).into_iter().zip(&shocks).map(|(walker, shocks)| {
                let action = (self.policy)(scope, walker.now, trained);
                let mut step = walker.now.step(action, shocks);
                watch(walker, action, &mut step);
                (walker.after(&step), walker.charge(&step))
            });
        let (nexts, costs): (Vec<Expr>, Vec<Expr>) = steps.unzip();
        (Expr::concat(nexts), costs.into_iter().sum::<Expr>() / self.copies as f64)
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
        self.advance(scope, (carried, trained), |_, _, _| {})
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        let walkers = self.walkers(scope, carried).into_iter();
        walkers.map(|walker| walker.count(walker.now.terminal_cost())).sum::<Expr>()
            / self.copies as f64
    }
}

impl<P: Fn(&Scope, Situation, bool) -> Expr> Rollout for Judged<'_, P> {
    fn carried_len(&self) -> usize {
        self.0.carried_len() + 2
    }

    fn start(&self, scope: &Scope) -> Expr {
        Expr::concat([self.0.start(scope), 0.0.into(), 1.0.into()])
    }

    fn step(&self, scope: &Scope, carried: Expr, _: bool) -> (Expr, Expr) {
        let [mut is_dead, mut ratio] = [2, 1].map(|back| carried.at(carried.len() - back));
        let (next, cost) = self.0.advance(scope, (carried, false), |walker, action, step| {
            is_dead = is_dead.max(walker.count(walker.now.unmet(action)).gt(0.0).indicator());
            ratio *=
                walker.weight.gt(0.0).select(std::mem::replace(&mut step.ratio, 1.0.into()), 1.0);
        });
        (Expr::concat([next, is_dead, ratio]), cost)
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        Expr::concat([self.0.end(scope, carried), carried.slice(carried.len() - 2..carried.len())])
    }
}
