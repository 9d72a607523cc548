//! The world that paths are simulated in.

use std::collections::BTreeMap;

use costate_sdk::{Definition, model::Kind};

use crate::{Error, Result, in_sample::in_sample};

/// Where paths start and what they meet. By default, all is as the policy's own model says.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    /// The date to start at.
    pub step: usize,
    /// The state to start in, by default the model's start.
    pub state: Option<Vec<f64>>,
    /// The contexts, end to end. By default each path draws them from their ranges or rows.
    pub context: Option<Vec<f64>>,
    /// Any of the states and contexts by name, in place of `state` or `context`.
    pub named: BTreeMap<String, Vec<f64>>,
    /// A stress test: the world follows this model, while players decide as they always did. It has
    /// the horizon, sense, states, contexts and actions of the policy's.
    pub model: Option<Definition>,
    /// A backtest: series to replay. Path i replays history i, modulo their number.
    pub recorded: Vec<Recorded>,
}

/// What a noise, a context, or a state that no action influences was in one or more histories.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// Its name in the model.
    pub name: String,
    /// History after history, and within each date after date, from the scenario's `step`. A noise
    /// has a value for each decision, a state one more for the horizon, and a context only one.
    pub values: Vec<f64>,
}

impl Scenario {
    /// Whether its paths rest on data that training on `trained` used.
    pub fn is_in_sample(&self, trained: &Definition) -> bool {
        let is_context = |name: &str| trained.contexts().iter().any(|part| part.name == name);
        let named = self.named.iter().filter(|(name, _)| is_context(name));
        let mut rest = self.context.as_deref().unwrap_or_default();
        let contexts = trained.contexts().iter();
        let mut given: Vec<(&str, &[f64])> =
            contexts.map_while(|part| Some((&*part.name, rest.split_off(..part.len)?))).collect();
        given.extend(named.map(|(name, values)| (&**name, &**values)));
        given.extend(self.recorded.iter().map(|series| (&*series.name, &*series.values)));
        in_sample(trained, self.model.as_ref().unwrap_or(trained), &given)
    }
}

/// Checks that a player of either model can play in the other. `field` is what brought `other`.
pub(super) fn check_signature(
    field: &'static str,
    own: &Definition,
    other: &Definition,
) -> Result<()> {
    match signature(own).into_iter().zip(signature(other)).find(|(own, other)| own != other) {
        Some(((what, own), (_, other))) => {
            let message = format!("it has the {what} {other}, where the policy's model has {own}");
            Err(Error::invalid(field, message))
        }
        None => Ok(()),
    }
}

fn signature(model: &Definition) -> [(&'static str, String); 5] {
    let sized = |name: &str, len| if len == 1 { name.into() } else { format!("{name}[..{len}]") };
    let listed = |parts: Vec<String>| format!("({})", parts.join(", "));
    let [states, contexts] = [model.true_states(), model.contexts()]
        .map(|parts| listed(parts.iter().map(|part| sized(&part.name, part.len)).collect()));
    let actions = model.actions.iter().map(|action| match &action.kind {
        Kind::Choice(options) => format!("{}: {}", action.name, options.join("|")),
        _ => sized(&action.name, action.len),
    });
    [
        ("horizon", model.horizon.to_string()),
        ("sense", model.sense.word().to_owned()),
        ("states", states),
        ("contexts", contexts),
        ("actions", listed(actions.collect())),
    ]
}
