//! The one schema that plugins return, Train accepts and policies store.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Context, Law, validate::check_items};
use crate::{
    Data, Error, Result,
    graph::{Graph, Node, NodeId, Op},
};

/// A traced model: one graph, and the nodes in it that are the model's functions.
///
/// Unknown fields are refused, so that an older solver never ignores part of a newer model.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// The model's name.
    pub name: String,
    /// The parameters that it was traced with, as JSON. A table's summary stands in for it.
    pub parameters: String,
    /// The parameters that were given as tables.
    #[serde(default)]
    pub tables: BTreeMap<String, Data>,
    /// The number of decisions. Dates run from 0, and the terminal cost falls at this one.
    pub horizon: usize,
    /// Whether totals are reported as costs or as rewards.
    pub sense: Sense,
    /// Every expression of the model.
    pub graph: Graph,
    /// What each input slot of the graph stands for.
    pub inputs: Vec<Role>,
    /// The states and then the contexts, in the order of the state vector.
    pub states: Vec<State>,
    /// The actions, in the order of the action vector.
    pub actions: Vec<Action>,
    /// The noises, which are independent of each other and from date to date.
    pub noises: Vec<Noise>,
    /// Random values from outside the dynamics, for starts and training laws.
    #[serde(default)]
    pub draws: Vec<Noise>,
    /// The cost of one step. Rewards count as negative costs.
    pub cost: NodeId,
    /// The cost of the final state.
    pub terminal_cost: NodeId,
    /// The factor by which each date counts less than the one before.
    pub discount: f64,
    /// Not zero if the step ends the episode. Nothing is paid after it, not even the terminal cost.
    #[serde(default)]
    pub stop: Option<NodeId>,
    /// What every action must meet.
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    /// What actions should meet, on pain of a penalty.
    #[serde(default)]
    pub constraints: Vec<Constraint>,
    /// Functions of time and state that networks see beside the state.
    #[serde(default)]
    pub features: Vec<NodeId>,
    /// Limits that the cost to go is known to lie within, as functions of time.
    #[serde(default)]
    pub value_bounds: Option<[NodeId; 2]>,
    /// Limits that the total of every path from the start lies within, in the model's own sense.
    #[serde(default)]
    pub total_bounds: Option<[f64; 2]>,
    /// Quantities of each step that simulations show.
    #[serde(default)]
    pub outputs: Vec<Named>,
    /// Action vectors, as functions of time and state, that policies are compared with.
    #[serde(default)]
    pub rules: Vec<Named>,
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
    /// This entry of [`Definition::draws`].
    Draw(usize),
}

/// A named part of the state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// Its name.
    pub name: String,
    /// Its number of elements.
    pub len: usize,
    /// Its value at date 0, which may depend on draws and contexts.
    pub start: NodeId,
    /// Its value at the next date.
    pub next: NodeId,
    /// The constant ends of a range that training should cover.
    #[serde(default)]
    pub typical: Option<[NodeId; 2]>,
    /// A function of time and draws whose law it is trained on.
    #[serde(default)]
    pub training: Option<NodeId>,
    /// The values that it takes, if it is a context. Its start and next value are then itself.
    #[serde(default)]
    pub context: Option<Context>,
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
    /// Which values within the bounds it takes.
    pub kind: Kind,
}

/// The values that an action takes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    /// Any.
    Continuous,
    /// Whole numbers.
    Whole,
    /// The index of one of these named options.
    Choice(Vec<String>),
    /// Amounts from 0 up, that share a budget. The bounds are 0 and the budget.
    Shares {
        /// The budget, which may depend on time, state and earlier actions.
        total: NodeId,
        /// Whether all of it must be used.
        exact: bool,
        /// Whether the amounts are whole numbers, which share the budget rounded down.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        whole: bool,
    },
}

/// A condition on time, state and action that holds by construction.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// Its name.
    pub name: String,
    /// Not zero where it is met.
    pub met: NodeId,
    /// Whether it only says that an action's bounds leave room for a value.
    pub of_bounds: bool,
}

/// A condition that training pays a penalty to break.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    /// Its name.
    pub name: String,
    /// How far the step breaks it, or zero.
    pub breach: NodeId,
    /// What training adds to the step's cost.
    pub penalty: NodeId,
}

/// A function that is known by its name.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: NodeId,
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

impl Definition {
    /// The length of the state vector, with the context that ends it.
    pub fn state_len(&self) -> usize {
        self.states.iter().map(|state| state.len).sum()
    }

    /// The length of the action vector.
    pub fn action_len(&self) -> usize {
        self.actions.iter().map(|action| action.len).sum()
    }

    /// A name for each element of the state vector, such as `price` or `x[2]`.
    pub fn state_names(&self) -> Vec<String> {
        self.states.iter().flat_map(State::element_names).collect()
    }

    /// A name for each element of the action vector.
    pub fn action_names(&self) -> Vec<String> {
        self.actions.iter().flat_map(|action| element_names(&action.name, action.len)).collect()
    }

    /// The names of each element of the noise vector.
    pub fn noise_names(&self) -> Vec<String> {
        self.noises.iter().flat_map(|noise| element_names(&noise.name, noise.len)).collect()
    }

    /// The names of each element of the outputs.
    pub fn output_names(&self) -> Vec<String> {
        let outputs = self.outputs.iter();
        outputs
            .flat_map(|output| element_names(&output.name, self.graph[output.value].len))
            .collect()
    }

    /// Everything that a step gives: next states, cost, stop, breaches and outputs.
    pub fn consequences(&self) -> impl Iterator<Item = NodeId> {
        (self.states.iter().map(|state| state.next).chain([self.cost]).chain(self.stop))
            .chain(self.constraints.iter().map(|constraint| constraint.breach))
            .chain(self.outputs.iter().map(|output| output.value))
    }

    /// The inputs that any of `roots` depends on.
    pub fn inputs_of(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<Role> {
        let needed = self.graph.needed_by(roots);
        let role = |(id, node): (NodeId, &Node)| match node.op {
            Op::Input(slot) if needed[id.index()] => Some(self.inputs[slot as usize]),
            _ => None,
        };
        self.graph.iter().filter_map(role).collect()
    }

    /// The node of a scalar input, which is added if the model lacks it.
    pub fn input(&mut self, role: Role) -> NodeId {
        let slot = self.inputs.iter().position(|&known| known == role).unwrap_or_else(|| {
            self.inputs.push(role);
            self.inputs.len() - 1
        });
        let op = Op::Input(slot as u32);
        let known = self.graph.iter().find(|(_, node)| node.op == op).map(|(id, _)| id);
        known.unwrap_or_else(|| self.graph.push(op, 1))
    }

    /// Whether `other` differs at most in the source lines that it came from.
    pub fn is_same_problem(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|model| {
            let mut model = model.clone();
            model.graph.files.clear();
            model.graph.nodes.iter_mut().for_each(|node| node.origin = None);
            model
        });
        own == other
    }

    /// The definition in CBOR.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        ciborium::into_writer(self, &mut bytes).expect("writing to memory cannot fail");
        bytes
    }

    /// Reads and checks a definition in CBOR.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        check_items(bytes)?;
        ciborium::from_reader::<Self, _>(bytes)
            .map_err(|error| Error::new(format_args!("not a model definition in CBOR: {error}")))?
            .validated()
    }
}

impl State {
    /// A name for each of its elements, such as `price` or `x[2]`.
    pub fn element_names(&self) -> impl Iterator<Item = String> {
        element_names(&self.name, self.len)
    }
}

impl Action {
    /// Whether its elements are whole numbers, other than the index of an option.
    pub fn is_whole(&self) -> bool {
        matches!(self.kind, Kind::Whole | Kind::Shares { whole: true, .. })
    }

    /// The names of its options, of which only a choice has any.
    pub fn options(&self) -> &[String] {
        match &self.kind {
            Kind::Choice(options) => options,
            _ => &[],
        }
    }
}

impl Sense {
    /// What the model's totals are called: `cost` or `reward`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Cost => "cost",
            Self::Reward => "reward",
        }
    }

    /// A cost, as the model reports it.
    pub fn report(self, cost: f64) -> f64 {
        match self {
            Self::Cost => cost,
            Self::Reward => 0.0 - cost,
        }
    }
}

fn element_names(name: &str, len: usize) -> impl Iterator<Item = String> {
    (0..len).map(move |i| if len == 1 { name.to_owned() } else { format!("{name}[{i}]") })
}
