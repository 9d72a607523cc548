//! Between state vectors with a total and without.

use costate_sdk::{Definition, Expr};

/// The place in a model's state vector where a total goes: after the states, before the contexts.
#[derive(Clone, Copy)]
pub struct Seam {
    /// The total's position.
    pub position: usize,
    contexts: usize,
}

impl Seam {
    /// The place in a model that has no total yet.
    pub fn of(model: &Definition) -> Self {
        Self { position: model.true_state_len(), contexts: model.context_len() }
    }

    /// The total in a vector that has one.
    pub fn total(self, state: Expr) -> Expr {
        state.at(self.position)
    }

    /// A vector with this total or with none, from one with or without.
    pub fn with(self, state: Expr, total: Option<Expr>) -> Expr {
        let own = (self.position > 0).then(|| state.slice(0..self.position));
        let contexts =
            (self.contexts > 0).then(|| state.slice(state.len() - self.contexts..state.len()));
        let parts: Vec<Expr> = [own, total, contexts].into_iter().flatten().collect();
        if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) }
    }
}
