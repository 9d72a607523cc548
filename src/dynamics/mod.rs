//! Calls a model from inside a program: takes its definition, and gives steps and whole paths.

mod paths;
mod record;
mod shocks;

use costate_sdk::{
    Definition, Expr,
    graph::NodeId,
    model::{Law, Role},
    symbolic::inline,
};
pub use paths::Paths;
pub use record::StepRecord;
pub use shocks::{Shocks, Variates, variates_of};

/// A model at one date and state, all of them symbols.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    /// The model.
    pub model: &'a Definition,
    /// The date.
    pub date: Expr,
    /// The state vector.
    pub state: Expr,
}

/// What one step leads to.
#[derive(Clone, Copy)]
pub struct Transition {
    /// The next state vector.
    pub next: Expr,
    /// The step's cost.
    pub cost: Expr,
}

impl Situation<'_> {
    /// Builds an action vector one declared action at a time, as later bounds may depend on earlier
    /// actions. `settle` gets the action's index and its lower and upper bounds.
    pub fn act(self, mut settle: impl FnMut(usize, [Expr; 2]) -> Expr) -> Expr {
        let mut actions = Vec::new();
        for (index, action) in self.model.actions.iter().enumerate() {
            let bounds = self.call(&[action.low, action.high], &actions, &[]);
            actions.push(settle(index, [bounds[0], bounds[1]]));
        }
        Expr::concat(actions)
    }

    /// The action within the bounds that is nearest to `proposal`.
    pub fn clamp(self, proposal: Expr) -> Expr {
        let parts = split_actions(self.model, proposal);
        self.act(|index, [low, high]| parts[index].clamp(low, high))
    }

    /// One step with this action vector and this randomness.
    pub fn step(self, action: Expr, shocks: &Shocks) -> Transition {
        let actions = split_actions(self.model, action);
        let noises = self.model.noises.iter().zip(shocks.parts());
        let noises = noises.map(|(noise, variate)| self.noise(&noise.law, variate, &actions));
        let noises: Vec<Expr> = noises.collect();
        let nexts = self.model.states.iter().map(|state| state.next);
        let roots: Vec<NodeId> = [self.model.cost].into_iter().chain(nexts).collect();
        let values = self.call(&roots, &actions, &noises);
        Transition { cost: values[0], next: Expr::concat(values[1..].iter().copied()) }
    }

    /// The cost of ending here.
    pub fn terminal_cost(self) -> Expr {
        self.call(&[self.model.terminal_cost], &[], &[])[0]
    }

    /// The situation a date later, in state `next`.
    pub fn then(self, next: Expr) -> Self {
        Self { date: self.date + 1.0, state: next, ..self }
    }

    /// Turns standard random numbers into a noise.
    fn noise(self, law: &Law, variate: Expr, actions: &[Expr]) -> Expr {
        let parameters = self.call(&law.parameters(), actions, &[]);
        match law {
            Law::Normal { .. } => parameters[0] + parameters[1] * variate,
            Law::Uniform { .. } => parameters[0] + (parameters[1] - parameters[0]) * variate,
            Law::Finite { outcomes, probabilities } => {
                shocks::finite_outcome(outcomes, probabilities, variate)
            }
        }
    }

    fn call(self, roots: &[NodeId], actions: &[Expr], noises: &[Expr]) -> Vec<Expr> {
        let model = self.model;
        inline(&model.graph, roots, |slot| match model.inputs[slot] {
            Role::Time => self.date,
            Role::State(index) => {
                let start = model.states[..index].iter().map(|state| state.len).sum();
                self.state.slice(start..start + model.states[index].len)
            }
            Role::Action(index) => actions[index],
            Role::Noise(index) => noises[index],
        })
    }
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
