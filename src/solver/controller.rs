//! From a network's outputs to an action within its bounds.

use costate_sdk::{
    Expr,
    graph::{Binary, Unary},
};

use super::{Network, fit::gradient_limit};
use crate::{
    dynamics::{Situation, split_actions},
    program::TRAINED,
};

/// How far an action stays from an open bound, as a share of its scale or of its range.
const OPEN_MARGIN: f64 = 1e-3;

/// One date's policy, with its weights in the first bank.
///
/// The action is the network's output, clamped to its bounds. So a bound is met exactly, and a
/// loose one costs no resolution.
pub struct Controller {
    /// The network from states to actions.
    pub network: Network,
    /// For each declared action, whether the model is undefined at its lower and upper bound, as a
    /// logarithm is at zero.
    pub open_bounds: Vec<[bool; 2]>,
}

impl Controller {
    /// The policy's action.
    pub fn action(&self, now: Situation) -> Expr {
        self.perturbed(now, 0.0.into())
    }

    /// The action when `perturbation`, in the actions' units, is added before the bounds apply.
    pub fn perturbed(&self, now: Situation, perturbation: Expr) -> Expr {
        let proposal = self.proposal(self.raw(now)) + perturbation;
        self.confine(now, proposal, |_, action, _| action)
    }

    /// The policy's action, with a gradient that is fit to train on: limited in size, and alive at
    /// the bounds.
    pub fn trained(&self, now: Situation) -> Expr {
        let raw = self.raw(now).binary(Binary::ClipGradient, gradient_limit());
        self.confine(now, self.proposal(raw), |proposal, action, scale| {
            let excess = (proposal - action.stop_gradient()) / scale;
            action + scale * excess.unary(Unary::Tether)
        })
    }

    fn raw(&self, now: Situation) -> Expr {
        self.network.raw(TRAINED, self.network.standardise(TRAINED, now.state))
    }

    fn proposal(&self, raw: Expr) -> Expr {
        let [center, scale] = self.network.output_scaling(TRAINED);
        center + scale * raw
    }

    /// Clamps a proposal. `finish` gets each bounded action's proposal, value and scale.
    fn confine(
        &self,
        now: Situation,
        proposal: Expr,
        finish: impl Fn(Expr, Expr, Expr) -> Expr,
    ) -> Expr {
        let proposals = split_actions(now.model, proposal);
        let scales = split_actions(now.model, self.network.output_scaling(TRAINED)[1]);
        now.act(|index, [low, high]| {
            let (proposal, scale) = (proposals[index], scales[index]);
            let margin = OPEN_MARGIN * scale.min(high - low);
            let [below, above] =
                self.open_bounds[index].map(|open| if open { margin } else { 0.0.into() });
            let action = proposal.clamp(low + below, high - above);
            if action.id() == proposal.id() { action } else { finish(proposal, action, scale) }
        })
    }
}
