//! From the library's values to the messages of replies.
//!
//! The narrowing casts lose nothing: models and settings have limits far below 2³².

use costate_sdk::{
    Definition,
    model::{Action, Kind, Sense},
};

use super::proto::{self, model_entry::Outcome};
use crate::{
    Result,
    engine::{Device, Precision},
    plugin,
    policy::{Breach, Decisions, Policy},
    solver::{Comparison, PassRecord, Progress, Settings},
    store::{self, PolicyId, Store},
};

pub(super) async fn stored_policy(store: &Store, reference: &str) -> Result<proto::Policy> {
    let (id, actor) = store.load(reference).await?;
    Ok(policy(&id, actor.policy()))
}

pub(super) fn policy(id: &PolicyId, policy: &Policy) -> proto::Policy {
    let made = &policy.provenance;
    proto::Policy {
        id: id.to_string(),
        model: Some((&policy.model).into()),
        method: Some(proto::Method {
            algorithm: made.algorithm.clone(),
            engine: made.engine.clone(),
            device: made.device.clone(),
            precision: policy.precision.to_string(),
        }),
        settings: Some((&made.settings).into()),
        steps: made.steps,
        weight_count: policy.weight_count() as u64,
        costate_version: made.costate_version.clone(),
        stop: made.stop.to_string(),
        risk: policy.aversion.as_ref().map(|aversion| proto::RiskObjective {
            measure: aversion.risk.to_string(),
            threshold: aversion.threshold,
            carried: aversion.carried.clone().unwrap_or_default(),
            duty: aversion.duty(&policy.model).unwrap_or_default(),
        }),
        history: made.history.0.iter().map(Into::into).collect(),
        baselines: made.baselines.iter().map(Into::into).collect(),
        warm_start: made.origin.as_ref().map(|origin| proto::WarmStart {
            policy: origin.policy.clone(),
            shift: origin.shift as u32,
        }),
    }
}

pub(super) fn decisions(id: &PolicyId, policy: &Policy, made: Decisions) -> proto::ActResponse {
    proto::ActResponse {
        actions: made.actions,
        carried: policy.carried().unwrap_or_default().to_owned(),
        policy: id.to_string(),
        method: Some(method(policy, Device::Cpu, Precision::Float64)),
        breaches: made.breaches.into_iter().map(Into::into).collect(),
        outside: made.outside.into_iter().map(|position| position as u32).collect(),
        values: made.values,
        gradients: made.gradients,
    }
}

/// The method of a result that was computed with this policy on this device.
pub(super) fn method(policy: &Policy, device: Device, precision: Precision) -> proto::Method {
    proto::Method {
        algorithm: policy.provenance.algorithm.clone(),
        engine: device.engine().to_owned(),
        device: device.to_string(),
        precision: precision.to_string(),
    }
}

pub(super) fn sense(model: &Definition) -> proto::Sense {
    match model.sense {
        Sense::Cost => proto::Sense::Cost,
        Sense::Reward => proto::Sense::Reward,
    }
}

impl proto::Policy {
    /// Why its training ended, in words that claim no more than is known.
    pub fn stop_in_words(&self) -> &str {
        match &*self.stop {
            "converged" => "more steps had stopped gaining, which does not show that it is optimal",
            "step-budget" => "step-budget: more --passes or a larger --max-steps may do better",
            "time-budget" => {
                "time-budget: it is the best so far, and a larger --time-budget may do better"
            }
            other => other,
        }
    }
}

impl From<&Comparison> for proto::Baseline {
    fn from(Comparison { name, mean, lead, std_error, verdict }: &Comparison) -> Self {
        let (name, verdict) = (name.clone(), verdict.to_string());
        Self { name, mean: *mean, lead: *lead, lead_std_error: *std_error, verdict }
    }
}

impl proto::Sense {
    /// What totals of this sense are called: `cost` or `reward`.
    pub fn word(self) -> &'static str {
        let sense = if self == Self::Reward { Sense::Reward } else { Sense::Cost };
        sense.word()
    }
}

impl From<&Definition> for proto::Model {
    fn from(model: &Definition) -> Self {
        let variable = |name: &str, len| proto::Variable { name: name.into(), size: len as u32 };
        let declared = model.requirements.iter().filter(|requirement| !requirement.of_bounds);
        Self {
            name: model.name.clone(),
            parameters: model.parameters.clone(),
            horizon: model.horizon as u32,
            sense: sense(model).into(),
            states: model.true_states().iter().map(|v| variable(&v.name, v.len)).collect(),
            contexts: model.contexts().iter().map(|v| variable(&v.name, v.len)).collect(),
            actions: model.actions.iter().map(Into::into).collect(),
            noises: model.noises.iter().map(|v| variable(&v.name, v.len)).collect(),
            start: model.start().unwrap_or_default(),
            discount: model.discount,
            requirements: declared.map(|requirement| requirement.name.clone()).collect(),
            constraints: model.constraints.iter().map(|rule| rule.name.clone()).collect(),
            outputs: model
                .outputs
                .iter()
                .map(|v| variable(&v.name, model.graph[v.value].len))
                .collect(),
            rules: model.rules.iter().map(|rule| rule.name.clone()).collect(),
        }
    }
}

impl From<&Action> for proto::Action {
    fn from(action: &Action) -> Self {
        let kind = match action.kind {
            Kind::Continuous => "continuous",
            Kind::Whole => "whole",
            Kind::Choice(_) => "choice",
            Kind::Shares { whole: false, .. } => "shares",
            Kind::Shares { whole: true, .. } => "whole-shares",
        };
        Self {
            name: action.name.clone(),
            size: action.len as u32,
            kind: kind.to_owned(),
            options: action.options().to_vec(),
        }
    }
}

impl From<Breach> for proto::Breach {
    fn from(Breach { state, constraint, amount }: Breach) -> Self {
        Self { state: state as u32, constraint: constraint.to_string(), amount }
    }
}

impl From<&Settings> for proto::Settings {
    fn from(settings: &Settings) -> Self {
        let narrow = |number: usize| number as u32;
        Self {
            risk: settings.risk.map(|risk| risk.to_string()).unwrap_or_default(),
            algorithm: settings.algorithm.to_string(),
            widths: settings.widths.iter().flatten().copied().map(narrow).collect(),
            activation: settings.activation.to_string(),
            optimizer: settings.optimizer.to_string(),
            rate: settings.rate,
            batch: settings.batch.map(narrow),
            max_steps: settings.max_steps.map(narrow),
            passes: settings.passes.map(narrow),
            seed: settings.seed,
            step_rule: settings.step_rule.to_string(),
            time_budget: settings.time_budget,
            value_loss: settings.value_loss.to_string(),
            inner_norm: settings.inner_norm,
            outer_norm: settings.outer_norm,
        }
    }
}

impl From<&Progress> for proto::Progress {
    fn from(progress: &Progress) -> Self {
        let &Progress { ref phase, date, fraction, steps, value } = progress;
        Self { phase: phase.clone(), date: date as u32, fraction, steps, value }
    }
}

impl From<&PassRecord> for proto::Pass {
    fn from(pass: &PassRecord) -> Self {
        let &PassRecord { ref phase, steps, objective, ref values } = pass;
        let (dates, values) = values.iter().copied().unzip();
        Self { phase: phase.clone(), steps, objective, dates, values }
    }
}

impl From<plugin::Entry> for proto::ModelEntry {
    fn from(entry: plugin::Entry) -> Self {
        let outcome = match entry.definition {
            Ok(model) => Outcome::Model((&model).into()),
            Err(error) => Outcome::Error(error.to_string()),
        };
        Self {
            name: entry.name,
            library: entry.library.unwrap_or_default(),
            outcome: Some(outcome),
        }
    }
}

impl From<store::Entry> for proto::PolicyEntry {
    fn from(entry: store::Entry) -> Self {
        Self {
            id: entry.id.to_string(),
            size_bytes: entry.size,
            store_time: Some(entry.stored.into()),
            labels: entry.labels,
        }
    }
}
