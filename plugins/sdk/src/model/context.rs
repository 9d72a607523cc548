//! Contexts: inputs that are known only at run time, and hold for a whole episode.
//!
//! A definition keeps them as the last of its states, so the solver sees one vector.

use serde::{Deserialize, Serialize};

use super::{Bounds, Definition, Model, Role, State};
use crate::{
    Error, Expr, Result, Table, ensure,
    graph::{NodeId, Op, TableData, TableId},
};

/// The values that a context takes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Context {
    /// Each element lies anywhere between these constant ends.
    Range([NodeId; 2]),
    /// It resembles the rows of this table.
    Rows(TableId),
}

impl Model {
    /// Declares an input that is known only at run time, such as a target, and that lies anywhere
    /// in `range`. It is a scalar or a vector, as the ends are.
    #[track_caller]
    pub fn context(&self, name: &str, range: impl Bounds) -> Expr {
        let [low, high] = range.limits();
        self.add_context(name, low.len().max(high.len()), Context::Range([low.id(), high.id()]))
    }

    /// Declares an input that is known only at run time, such as a forecast, by examples of it.
    /// Training covers these rows and blends of them.
    #[track_caller]
    pub fn context_like(
        &self,
        name: &str,
        rows: impl IntoIterator<Item = impl AsRef<[f64]>>,
    ) -> Expr {
        let table = Table::from_rows(rows);
        self.add_context(name, table.width, Context::Rows(table.id))
    }

    /// The current date's element of a vector, such as a forecast. It needs an element for every
    /// date, and one more if a terminal cost uses it.
    #[track_caller]
    pub fn current(&self, vector: Expr) -> Expr {
        let element = vector.pick(self.time());
        self.0.borrow_mut().read_by_date.push((element.id(), vector.len()));
        element
    }
}

impl Definition {
    /// The entries of [`states`](Self::states) that are not contexts.
    pub fn true_states(&self) -> &[State] {
        &self.states[..self.states.partition_point(|state| state.context.is_none())]
    }

    /// The entries that are contexts, which follow the others.
    pub fn contexts(&self) -> &[State] {
        &self.states[self.true_states().len()..]
    }

    /// How many elements of the state vector come before the context.
    pub fn true_state_len(&self) -> usize {
        self.true_states().iter().map(|state| state.len).sum()
    }

    /// How many elements at the end of the state vector are context.
    pub fn context_len(&self) -> usize {
        self.contexts().iter().map(|context| context.len).sum()
    }

    /// The model in which a context is the constant `values`, and so a context no longer.
    pub fn given(&self, name: &str, values: &[f64]) -> Result<Self> {
        let is_it = |state: &State| state.context.is_some() && state.name == name;
        let index = (self.states.iter().position(is_it))
            .ok_or_else(|| Error::new(format_args!("the model has no context `{name}`")))?;
        let (len, actual) = (self.states[index].len, values.len());
        ensure!(len == actual, "context `{name}` has {len} elements, not {actual}");
        ensure!(values.iter().all(|value| value.is_finite()), "context `{name}` is not finite");

        let mut model = self.clone();
        let table = TableId(model.graph.tables.len() as u32);
        model.graph.tables.push(TableData { width: 1, values: values.into() });
        model.states.remove(index);
        model.inputs.clear();
        for node in &mut model.graph.nodes {
            let Op::Input(slot) = node.op else { continue };
            let role = match self.inputs[slot as usize] {
                Role::State(i) if i == index => {
                    node.op = Op::Vector(table);
                    continue;
                }
                Role::State(i) if i > index => Role::State(i - 1),
                role => role,
            };
            node.op = Op::Input(model.inputs.len() as u32);
            model.inputs.push(role);
        }
        model.validated()
    }
}
