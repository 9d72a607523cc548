//! What a client must know of a policy to send it states and to read its actions.

use costate_sdk::{
    Definition,
    model::{Action, Kind, State},
};
use serde::{Deserialize, Serialize};

/// The names, sizes and order of a model's variables. Bounds, costs and the horizon are not in it.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Signature {
    states: Vec<String>,
    context: Vec<String>,
    actions: Vec<String>,
}

impl Signature {
    pub fn of(model: &Definition) -> Self {
        let shape = |state: &State| shape(&state.name, state.len);
        Self {
            states: model.true_states().iter().map(shape).collect(),
            context: model.contexts().iter().map(shape).collect(),
            actions: model.actions.iter().map(action).collect(),
        }
    }

    /// How `new` differs from this one, in words, if it does.
    pub fn change_to(&self, new: &Self) -> Option<String> {
        let parts = [
            ("states", &self.states, &new.states),
            ("context", &self.context, &new.context),
            ("actions", &self.actions, &new.actions),
        ];
        let (part, old, new) = parts.into_iter().find(|(_, old, new)| old != new)?;
        Some(format!("the {part} from ({}) to ({})", old.join(", "), new.join(", ")))
    }
}

fn action(action: &Action) -> String {
    let values = match &action.kind {
        Kind::Continuous | Kind::Shares { whole: false, .. } => String::new(),
        Kind::Whole | Kind::Shares { whole: true, .. } => ": whole".to_owned(),
        Kind::Choice(options) => format!(": {}", options.join(" | ")),
    };
    shape(&action.name, action.len) + &values
}

/// A variable as signatures and descriptions write it: `price`, or `x[3]` for a vector.
pub fn shape(name: &str, len: usize) -> String {
    if len == 1 { name.to_owned() } else { format!("{name}[{len}]") }
}
