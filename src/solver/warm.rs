//! Starts training from an earlier policy.

use std::sync::Arc;

use costate_sdk::Definition;
use serde::{Deserialize, Serialize};

use super::{Controller, Decider, Network, Settings, Shape, Skip, controller::Weights, job::Job};
use crate::{
    Error, Result,
    dynamics::ActionMap,
    policy::{Origin, Policy},
    risk::Risk,
};

/// A policy to start from. Its model may have had other parameters, and another horizon.
#[derive(Clone, Debug)]
pub struct WarmStart {
    /// The policy.
    pub policy: Arc<Policy>,
    /// What to call it, and how far it is shifted.
    pub origin: Origin,
}

/// What a policy's weights mean, which a warm start needs to know.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Layout {
    /// The shape of the policy's networks.
    pub(super) shape: Shape,
    /// How their outputs decide each action.
    pub(super) map: ActionMap,
    /// How many of their features, at the end, are the model's intermediate values.
    #[serde(default)]
    pub(super) intermediates: usize,
    /// Whether the policy is a baseline, which has no networks at all.
    #[serde(default)]
    pub(super) is_simple: bool,
}

impl WarmStart {
    /// `settings`, with the earlier policy's widths. Fails if that policy plainly cannot serve.
    pub fn settings(&self, model: &Definition, settings: &Settings) -> Result<Settings> {
        let (old, used) = (&self.policy.model, &self.policy.provenance.settings);
        let listed = |names: Vec<String>| format!("({})", names.join(", "));
        let objective = |settings: &Settings| match settings.risk {
            None => "mean",
            Some(Risk::Cvar(_) | Risk::MeanCvar(..)) => "cvar",
            Some(Risk::Entropic(_)) => "entropic",
        };
        self.same("objective", objective(used), objective(settings))?;
        let mut own = old.state_names();
        own.retain(|name| Some(&**name) != self.policy.carried());
        self.same("states", listed(own), listed(model.state_names()))?;
        self.same("actions", listed(old.action_names()), listed(model.action_names()))?;
        let widths = settings.widths.clone().or(used.widths.clone());
        let [was, now] = [&used.widths, &widths].map(|widths| widths.clone().unwrap_or_default());
        self.same("widths", format!("{was:?}"), format!("{now:?}"))?;
        self.same("activation", used.activation, settings.activation)?;
        let norms = |settings: &Settings| if settings.is_capped() { "capped" } else { "free" };
        self.same("norms", norms(used), norms(settings))?;
        Ok(Settings { widths, ..settings.clone() })
    }

    /// Each date's starting weights for the `new` layout. It also gives the job's value networks
    /// their starts. There are none if the policy has no networks, or if other parameters have changed
    /// the model's intermediate values, which is no fault of the user's.
    pub(super) fn weights(&self, job: &Job, new: &Layout) -> Result<Option<Weights>> {
        let Policy { model, weights, value, provenance, .. } = &*self.policy;
        let old = &provenance.layout;
        let [was, now] = [old, new].map(|it| it.shape.features.saturating_sub(it.intermediates));
        self.same("number of features", was, now)?;
        if old.is_simple || old.intermediates != new.intermediates {
            tracing::info!("training afresh, as the earlier policy has no networks that fit");
            return Ok(None);
        }
        if let Some(index) = old.map.0.iter().zip(&new.map.0).position(|(old, new)| old != new) {
            let name = &job.model.actions[index].name;
            return Err(self.refusal(format!("`{name}` had other options or open bounds")));
        }
        // Of the stored shape only the grids are used, as they alone may differ.
        let old_shape =
            |skip| Shape { grids: old.shape.grids.clone(), ..job.plan.shape(job.model, skip) };
        let old_controller = Controller::new(job.model, new.map.clone(), &old_shape(Skip::Linear));
        let [old_value, new_value] =
            [old_shape(Skip::Quadratic).served(), job.plan.shape(job.model, Skip::Quadratic)]
                .map(|shape| Network::new(&shape, 1, 0));
        let is_whole =
            old.shape.grids.iter().all(|grid| (1..weights.bank().len).contains(&grid.cells))
                && old_controller.weight_count() == weights.bank().len
                && value.as_ref().is_none_or(|value| value.weights.bank().len == old_value.end());
        if !is_whole {
            return Err(self.refusal("its networks are laid out differently".into()));
        }

        let dates = (0..job.model.horizon)
            .map(|date| date.saturating_add(self.origin.shift).min(model.horizon - 1));
        for (start, date) in job.values.borrow_mut().iter_mut().zip(dates.clone()) {
            *start =
                value.as_ref().map(|value| new_value.adopt(&old_value, value.weights.at(date)));
        }
        Ok(Some(
            dates.map(|date| job.controller.adopt(&old_controller, weights.at(date))).collect(),
        ))
    }

    fn same<T: PartialEq + std::fmt::Display>(&self, what: &str, old: T, new: T) -> Result<()> {
        if old == new {
            return Ok(());
        }
        Err(self.refusal(format!("it has the {what} {old}, where this training has {new}")))
    }

    fn refusal(&self, reason: String) -> Error {
        let message = format!("cannot start from `{}`: {reason}", self.origin.policy);
        Error::invalid("warm_start.policy", message)
    }
}
