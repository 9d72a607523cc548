//! A trained policy: all that Act and Evaluate need, with no plugin and no knowledge of training.

mod actor;
mod coverage;
mod format;
mod query;
mod value;

pub use actor::Actor;
use costate_sdk::{
    Definition, Expr,
    graph::{Graph, NodeId},
    symbolic::{inline, trace},
};
pub use coverage::{Coverage, Lattice};
pub(crate) use query::check_numbers;
pub use query::{Breach, Decisions, Query};
use serde::{Deserialize, Serialize};
pub use value::Value;

use crate::{
    Error, Result,
    dynamics::{Situation, state_width},
    engine::Precision,
    program::Storage,
    risk::Aversion,
    solver::{Comparison, History, Layout, Settings, Stop},
};

/// A feedback policy for every date of a model. It never changes.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Policy {
    /// The model that it was trained on, with any [`carried`](Self::carried) state added.
    pub model: Definition,
    /// How it decides.
    pub decision: Decision,
    /// The weights that the decision reads.
    pub weights: Weights,
    /// What following it is expected to cost, unless that could not be fitted, or not in the time.
    pub value: Option<Value>,
    /// The states that it was trained for.
    pub coverage: Coverage,
    /// The risk that it minimises, unless that is the mean.
    pub aversion: Option<Aversion>,
    /// The numbers that its model is simulated with.
    pub precision: Precision,
    /// How it was made.
    pub provenance: Provenance,
}

/// A graph from the date (slot 0), the state (slot 1) and the date's weights (bank 0) to the
/// action, with scaling and bounds inside.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Decision {
    graph: Graph,
    action: NodeId,
}

/// Sets of weights, and which of them each date uses.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Weights {
    /// The length of one set.
    len: usize,
    set_of_date: Vec<u32>,
    /// Stored after the rest, as raw numbers.
    #[serde(skip)]
    values: Vec<f64>,
}

/// How a policy was made.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Provenance {
    /// The methods that gave it, in order, such as `hybrid-now+joint`.
    pub algorithm: String,
    /// The engine that trained it.
    pub engine: String,
    /// The device that trained it.
    pub device: String,
    /// The settings, with the automatic choices filled in.
    pub settings: Settings,
    /// What the weights mean.
    pub layout: Layout,
    /// The policy that training started from, if any.
    pub origin: Option<Origin>,
    /// The gradient steps taken in all.
    pub steps: u64,
    /// Why training ended.
    pub stop: Stop,
    /// How it compared with each baseline that kept to the model.
    #[serde(default)]
    pub baselines: Vec<Comparison>,
    /// How each pass went.
    pub history: History,
    /// The version of Costate.
    pub costate_version: String,
}

/// The policy that another's training started from.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Origin {
    /// Its name and version.
    pub policy: String,
    /// Date t started from its date t + `shift`, or from its last.
    pub shift: usize,
}

impl Policy {
    /// The number of weights, over all dates.
    pub fn weight_count(&self) -> usize {
        self.weights.values.len()
    }

    /// The name of the running total, if its caller must carry one as the last state.
    pub fn carried(&self) -> Option<&str> {
        self.aversion.as_ref()?.carried.as_deref()
    }

    /// An error about the states of a call, with what its caller must carry if that may be the cause.
    pub fn with_duty(&self, error: Error) -> Error {
        let duty = self.aversion.as_ref().and_then(|a| Some((a.risk, a.duty(&self.model)?)));
        match (error, duty, self.carried()) {
            (Error::Invalid { field, message }, Some((risk, duty)), Some(name))
                if message.contains(name) =>
            {
                Error::invalid(field, format!("{message}. This policy minimises {risk}, so {duty}"))
            }
            (error, ..) => error,
        }
    }

    /// Checks that a decision is due at `step`.
    pub fn check_step(&self, field: &'static str, step: usize) -> Result<()> {
        let last = self.model.horizon - 1;
        if step <= last {
            return Ok(());
        }
        let message = format!("{step} is past the horizon: steps run from 0 to {last}");
        Err(Error::OutOfRange { field, message })
    }
}

impl Decision {
    /// Records how `decide` acts in any situation of `model`.
    pub fn trace(model: &Definition, decide: impl FnOnce(Situation) -> Expr) -> Result<Self> {
        let (graph, action) = trace_situation(model, decide)?;
        Ok(Self { graph, action })
    }

    /// The action in a situation of the current trace.
    pub fn action(&self, now: Situation) -> Expr {
        inline(&self.graph, &[self.action], |slot| [now.date, now.state][slot])[0]
    }
}

impl Weights {
    /// A set for each date, all equally long, rounded as they will be stored.
    pub fn by_date(sets: Vec<Vec<f64>>, precision: Precision) -> Self {
        let round = |weight: f64| match precision {
            Precision::Float32 => f64::from(weight as f32),
            Precision::Float64 => weight,
        };
        let (len, set_of_date) = (sets[0].len(), (0..sets.len() as u32).collect());
        Self { len, set_of_date, values: sets.into_iter().flatten().map(round).collect() }
    }

    /// The set that `date` uses.
    pub fn at(&self, date: usize) -> &[f64] {
        &self.values[self.set_of_date[date] as usize * self.len..][..self.len]
    }

    /// The bank that holds every date's set.
    pub fn bank(&self) -> Storage {
        Storage::dated(self.len)
    }
}

/// The graph of a function of the date (slot 0) and the state (slot 1), and the node of its result.
fn trace_situation(
    model: &Definition,
    function: impl FnOnce(Situation) -> Expr,
) -> Result<(Graph, NodeId)> {
    let input = |slot, len| Expr::record(costate_sdk::graph::Op::Input(slot), len);
    Ok(trace(|| {
        function(Situation { model, date: input(0, 1), state: input(1, state_width(model)) }).id()
    })?)
}
