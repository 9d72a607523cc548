//! Calls a model from inside a program: takes its definition, and gives symbolic steps and paths.

mod actions;
mod contexts;
mod counts;
mod discrete;
mod feasibility;
mod gamma;
mod laws;
mod outcomes;
mod paths;
mod shares;
mod shocks;
mod tilt;

pub use actions::{ActionMap, Decided, Form, Given, Mode, Wishes};
pub use contexts::{Spread, draw_contexts};
use costate_sdk::{Definition, Expr, graph::NodeId, model::Role, symbolic::inline};
pub use feasibility::feasibility_work;
pub use laws::Standard;
pub use outcomes::Expectation;
pub use paths::{Judged, Paths, Walker};
pub use shocks::{Drawn, Shocks};
pub use tilt::Tilt;

use crate::program::Scope;

/// A model at one date and state, all of them symbols.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The model.
    pub model: &'a Definition,
    /// The date.
    pub date: Expr,
    /// The state vector, of [`state_width`] elements.
    pub state: Expr,
}

/// What one step leads to.
#[derive(Clone)]
pub struct Transition {
    /// The next state vector.
    pub next: Expr,
    /// The step's cost.
    pub cost: Expr,
    /// What training adds to it for broken constraints.
    pub penalty: Expr,
    /// How far each constraint is broken.
    pub breaches: Vec<Expr>,
    /// 0 if the episode ends here, and else 1.
    pub goes_on: Expr,
    /// The value of each noise.
    pub noises: Vec<Expr>,
    /// Their likelihood ratio under any [`Tilt`], by which this step and all after it count.
    pub ratio: Expr,
}

/// The length of a state vector in programs. A model with no state carries one zero, so that no
/// vector is empty.
pub fn state_width(model: &Definition) -> usize {
    model.state_len().max(1)
}

/// The length of [`Situation::observed`].
pub fn observed_width(model: &Definition) -> usize {
    state_width(model) + model.features.iter().map(|&id| model.graph[id].len).sum::<usize>()
}

impl<'a> Situation<'a> {
    /// The current date, in the state that each sample's input begins with.
    pub fn of_input(model: &'a Definition, scope: &Scope) -> Self {
        Self { model, date: scope.date(), state: scope.input().slice(0..state_width(model)) }
    }

    /// The state that each sample's input begins with, at the date that follows it there.
    pub fn of_dated_input(model: &'a Definition, scope: &Scope) -> Self {
        Self { date: scope.input().at(state_width(model)), ..Self::of_input(model, scope) }
    }

    /// One step with this action vector and this randomness.
    pub fn step(self, action: Expr, shocks: &Shocks) -> Transition {
        let drawn = self.draw(action, shocks);
        Transition { ratio: drawn.ratio(), ..self.step_with(action, drawn.noises) }
    }

    /// What this randomness makes of each noise here.
    pub fn draw(self, action: Expr, shocks: &Shocks) -> Drawn {
        let actions = split_actions(self.model, action);
        shocks.drawn(self.model, |roots| self.call(roots, &actions, &[]))
    }

    /// One step with this action vector, in which each noise has this value.
    pub fn step_with(self, action: Expr, noises: Vec<Expr>) -> Transition {
        let (model, actions) = (self.model, split_actions(self.model, action));
        let call = |roots: Vec<NodeId>| self.call(&roots, &actions, &noises);
        let stop = call(model.stop.into_iter().collect()).pop();
        Transition {
            next: whole_state(call(model.states.iter().map(|state| state.next).collect())),
            cost: call(vec![model.cost])[0],
            penalty: call(model.constraints.iter().map(|c| c.penalty).collect()).into_iter().sum(),
            breaches: call(model.constraints.iter().map(|c| c.breach).collect()),
            goes_on: stop.map_or(1.0.into(), |stop| stop.eq(0.0).indicator()),
            noises,
            ratio: 1.0.into(),
        }
    }

    /// How much a quantizer's point counts here, beyond its fixed weight.
    pub fn likelihood(self, action: Expr, shocks: &Shocks) -> Expr {
        let actions = split_actions(self.model, action);
        shocks.likelihood(&self.model.noises, |roots| self.call(roots, &actions, &[]))
    }

    /// 0 if the action meets every requirement, and else 1 plus the index of the first that fails.
    pub fn unmet(self, action: Expr) -> Expr {
        let roots: Vec<NodeId> = self.model.requirements.iter().map(|r| r.met).collect();
        let met = self.call(&roots, &split_actions(self.model, action), &[]);
        let first =
            |later, (index, met): (usize, &Expr)| met.eq(0.0).select((index + 1) as f64, later);
        met.iter().enumerate().rev().fold(0.0.into(), first)
    }

    /// The cost of ending here.
    pub fn terminal_cost(self) -> Expr {
        self.call(&[self.model.terminal_cost], &[], &[])[0]
    }

    /// What networks see: the state, and then the model's features.
    pub fn observed(self) -> Expr {
        Expr::concat([self.state].into_iter().chain(self.call(&self.model.features, &[], &[])))
    }

    /// An estimate of the cost to go from here, clipped to any bounds that the model knows.
    pub fn truncate(self, value: Expr) -> Expr {
        let bounds = self.model.value_bounds.map(|ends| self.call(&ends, &[], &[]));
        bounds.map_or(value, |ends| value.clamp(ends[0], ends[1]))
    }

    /// The situation a date later, in state `next`.
    pub fn then(self, next: Expr) -> Self {
        Self { date: self.date + 1.0, state: next, ..self }
    }

    /// The model's start under these contexts, which end it. It is drawn afresh if it is random.
    pub fn start(model: &Definition, scope: &Scope, contexts: &[Expr]) -> Expr {
        let starts: Vec<NodeId> = model.states.iter().map(|state| state.start).collect();
        whole_state(Situation::at_outset(model, contexts).call_with_draws(scope, &starts))
    }

    /// This state, with each part that has a training law drawn from it.
    pub fn redrawn(self, scope: &Scope) -> Expr {
        let parts =
            self.model.states.iter().enumerate().map(|(index, state)| match state.training {
                Some(law) => self.call_with_draws(scope, &[law])[0],
                None => self.state_part(index),
            });
        whole_state(parts.collect())
    }

    /// Any of the model's functions, given the actions and noises that it needs.
    pub fn call(self, roots: &[NodeId], actions: &[Expr], noises: &[Expr]) -> Vec<Expr> {
        if roots.is_empty() {
            return Vec::new();
        }
        inline(&self.model.graph, roots, |slot| match self.model.inputs[slot] {
            Role::Time => self.date,
            Role::State(index) => self.state_part(index),
            Role::Action(index) => actions[index],
            // No function uses both noises and draws.
            Role::Noise(index) | Role::Draw(index) => noises[index],
        })
    }

    /// Date 0, when only the contexts have a value.
    fn at_outset(model: &'a Definition, contexts: &[Expr]) -> Self {
        let unknown = model.true_states().iter().map(|state| Expr::from(0.0).repeat(state.len));
        let state = whole_state(unknown.chain(contexts.iter().copied()).collect());
        Self { model, date: 0.0.into(), state }
    }

    fn call_with_draws(self, scope: &Scope, roots: &[NodeId]) -> Vec<Expr> {
        let shocks = Shocks::of_draws(self.model, scope);
        self.call(roots, &[], &shocks.noises(&self.model.draws, |roots| self.call(roots, &[], &[])))
    }

    fn state_part(self, index: usize) -> Expr {
        let start = self.model.states[..index].iter().map(|state| state.len).sum();
        self.state.slice(start..start + self.model.states[index].len)
    }
}

/// For each element of the action vector, whether it is a whole number.
pub fn whole_elements(model: &Definition) -> Vec<bool> {
    model.actions.iter().flat_map(|action| vec![action.is_whole(); action.len]).collect()
}

/// Cuts a vector as long as the action vector into the declared actions.
pub fn split_actions(model: &Definition, whole: Expr) -> Vec<Expr> {
    split(whole, model.actions.iter().map(|action| action.len))
}

/// Cuts a vector into consecutive parts of these lengths.
pub fn split(whole: Expr, lens: impl IntoIterator<Item = usize>) -> Vec<Expr> {
    let mut end = 0;
    let part = |len| {
        end += len;
        whole.slice(end - len..end)
    };
    lens.into_iter().map(part).collect()
}

fn whole_state(parts: Vec<Expr>) -> Expr {
    if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) }
}
