//! The one schema that plugins return, Train accepts and policies store.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    graph::{Graph, NodeId},
};

/// A traced model: one graph, and the nodes in it that are the model's functions.
///
/// Unknown fields are refused, so that an older solver never ignores part of a newer model.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// The model's name.
    pub name: String,
    /// The parameters that it was traced with, as JSON.
    pub parameters: String,
    /// The number of decisions. Dates run from 0, and the terminal cost falls at this one.
    pub horizon: usize,
    /// Whether totals are reported as costs or as rewards.
    pub sense: Sense,
    /// Every expression of the model.
    pub graph: Graph,
    /// What each input slot of the graph stands for.
    pub inputs: Vec<Role>,
    /// The states, in the order of the state vector.
    pub states: Vec<State>,
    /// The actions, in the order of the action vector.
    pub actions: Vec<Action>,
    /// The noises, which are independent of each other and from date to date.
    pub noises: Vec<Noise>,
    /// The cost of one step. Rewards count as negative costs.
    pub cost: NodeId,
    /// The cost of the final state.
    pub terminal_cost: NodeId,
}

/// How a model reports its totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sense {
    /// Lower is better.
    Cost,
    /// Higher is better.
    Reward,
}

/// The meaning of an input slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The date, from 0.
    Time,
    /// This entry of [`Definition::states`].
    State(usize),
    /// This entry of [`Definition::actions`].
    Action(usize),
    /// This entry of [`Definition::noises`].
    Noise(usize),
}

/// A named part of the state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// Its name.
    pub name: String,
    /// Its number of elements.
    pub len: usize,
    /// Its value at date 0.
    pub start: NodeId,
    /// Its value at the next date.
    pub next: NodeId,
    /// The constant ends of a range that training should cover.
    #[serde(default)]
    pub typical: Option<[NodeId; 2]>,
}

/// A named part of the action.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// Its name.
    pub name: String,
    /// Its number of elements.
    pub len: usize,
    /// Its lower bound, which may be -∞, and may depend on time, state and earlier actions.
    pub low: NodeId,
    /// Its upper bound, likewise.
    pub high: NodeId,
}

/// A named source of randomness.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Noise {
    /// Its name.
    pub name: String,
    /// Its number of elements.
    pub len: usize,
    /// Its distribution.
    pub law: Law,
}

/// A distribution. Parameters may depend on time, state and action.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Law {
    /// Independent normal elements.
    Normal {
        /// The mean.
        mean: NodeId,
        /// The standard deviation.
        std_dev: NodeId,
    },
    /// Independent uniform elements.
    Uniform {
        /// The lower end.
        low: NodeId,
        /// The upper end.
        high: NodeId,
    },
    /// Independent draws from a list of outcomes, end to end.
    Finite {
        /// The outcomes, all equally long.
        outcomes: Vec<Vec<f64>>,
        /// The probability of each outcome.
        probabilities: Vec<f64>,
    },
}

impl Definition {
    /// The length of the state vector.
    pub fn state_len(&self) -> usize {
        self.states.iter().map(|state| state.len).sum()
    }

    /// The length of the action vector.
    pub fn action_len(&self) -> usize {
        self.actions.iter().map(|action| action.len).sum()
    }

    /// A name for each element of the state vector, such as `price` or `x[2]`.
    pub fn state_names(&self) -> Vec<String> {
        self.states.iter().flat_map(|state| element_names(&state.name, state.len)).collect()
    }

    /// A name for each element of the action vector.
    pub fn action_names(&self) -> Vec<String> {
        self.actions.iter().flat_map(|action| element_names(&action.name, action.len)).collect()
    }

    /// The definition in CBOR.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        ciborium::into_writer(self, &mut bytes).expect("writing to memory cannot fail");
        bytes
    }

    /// Reads and checks a definition in CBOR.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        ciborium::from_reader::<Self, _>(bytes)
            .map_err(|error| Error::new(format_args!("not a model definition in CBOR: {error}")))?
            .validated()
    }
}

impl Sense {
    /// A cost, as the model reports it.
    pub fn report(self, cost: f64) -> f64 {
        match self {
            Self::Cost => cost,
            Self::Reward => 0.0 - cost,
        }
    }
}

impl Law {
    /// The nodes that the distribution depends on.
    pub fn parameters(&self) -> Vec<NodeId> {
        match *self {
            Self::Normal { mean, std_dev } => vec![mean, std_dev],
            Self::Uniform { low, high } => vec![low, high],
            Self::Finite { .. } => Vec::new(),
        }
    }
}

fn element_names(name: &str, len: usize) -> impl Iterator<Item = String> {
    (0..len).map(move |i| if len == 1 { name.to_owned() } else { format!("{name}[{i}]") })
}
