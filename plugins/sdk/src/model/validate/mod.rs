//! The checks that every definition passes, wherever it came from.

mod bulk;
mod functions;

use std::collections::HashSet;

pub(super) use bulk::check_items;

use super::{Action, Context, Definition, Law, Named, Noise, Role, State};
use crate::{
    Data, Result, ensure,
    graph::{NodeId, Op, TableData},
};

/// The longest horizon.
pub const MAX_HORIZON: usize = 100_000;
/// The most elements that the state, the action or the noise may have.
pub const MAX_VARIABLES: usize = 4096;
/// The most options that all of a model's choices may have together.
pub const MAX_OPTIONS: usize = 512;

const DECLARED: [fn(usize) -> Role; 4] = [Role::State, Role::Action, Role::Noise, Role::Draw];

impl Definition {
    /// Returns the definition if it is complete, consistent and within the limits.
    pub fn validated(self) -> Result<Self> {
        self.check_sizes()?;
        bulk::check(&self)?;
        self.graph.validate()?;
        self.tables.values().try_for_each(Data::validate)?;
        self.check_names()?;
        self.check_inputs()?;
        self.check_contexts()?;
        functions::check(&self)?;
        self.check_reporting()?;
        self.check_series()?;
        self.check_constants()?;
        Ok(self)
    }

    /// The name and length of an input, if the model declares it.
    pub fn variable(&self, role: Role) -> Option<(&str, usize)> {
        match role {
            Role::Time => Some(("time", 1)),
            Role::State(i) => self.states.get(i).map(|v| (v.name.as_str(), v.len)),
            Role::Action(i) => self.actions.get(i).map(|v| (v.name.as_str(), v.len)),
            Role::Noise(i) => self.noises.get(i).map(|v| (v.name.as_str(), v.len)),
            Role::Draw(i) => self.draws.get(i).map(|v| (v.name.as_str(), v.len)),
        }
    }

    fn declared(&self, role: fn(usize) -> Role) -> impl Iterator<Item = (&str, usize)> {
        (0..).map_while(move |index| self.variable(role(index)))
    }

    fn check_sizes(&self) -> Result<()> {
        let horizon = self.horizon;
        ensure!(
            (1..=MAX_HORIZON).contains(&horizon),
            "the horizon must be from 1 to {MAX_HORIZON}, not {horizon}"
        );
        let discount = self.discount;
        ensure!(
            discount > 0.0 && discount <= 1.0,
            "the discount must be in (0, 1], not {discount}"
        );
        let options: usize = self.actions.iter().map(|action| action.options().len()).sum();
        ensure!(
            options <= MAX_OPTIONS,
            "the choices have {options} options; the limit is {MAX_OPTIONS}"
        );
        ensure!(!self.actions.is_empty(), "the model declares no action");
        for (kind, role) in ["state", "action", "noise", "draw"].into_iter().zip(DECLARED) {
            let len = self.declared(role).fold(0, |sum: usize, (_, len)| sum.saturating_add(len));
            ensure!(
                len <= MAX_VARIABLES,
                "the {kind} has {len} elements; the limit is {MAX_VARIABLES}"
            );
        }
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, len) in DECLARED.into_iter().flat_map(|role| self.declared(role)) {
            ensure!(!name.is_empty(), "a state, context, action or noise has an empty name");
            ensure!(seen.insert(name), "the name `{name}` is declared twice");
            ensure!(len > 0, "`{name}` has no elements");
        }
        Ok(())
    }

    fn check_reporting(&self) -> Result<()> {
        let variables = DECLARED.into_iter().flat_map(|role| self.declared(role));
        let taken: HashSet<&str> = variables.map(|(name, _)| name).collect();
        for (mut seen, functions) in [(taken, &self.outputs), (HashSet::new(), &self.rules)] {
            for Named { name, .. } in functions {
                ensure!(!name.is_empty(), "an output or rule has an empty name");
                ensure!(seen.insert(name), "the name `{name}` is declared twice");
            }
        }
        let len: usize = self.outputs.iter().map(|output| self.graph[output.value].len).sum();
        ensure!(
            len <= MAX_VARIABLES,
            "the outputs have {len} elements; the limit is {MAX_VARIABLES}"
        );
        ensure!(
            self.total_bounds.is_none_or(|[low, high]| low <= high && (high - low).is_finite()),
            "the bounds on the total must be finite, with the lower first"
        );
        Ok(())
    }

    fn check_inputs(&self) -> Result<()> {
        for (id, node) in self.graph.iter() {
            ensure!(node.op.weights().is_none(), "node {}: a model has no weights", id.0);
            if let Op::Input(slot) = node.op {
                let input = self.inputs.get(slot as usize).and_then(|&role| self.variable(role));
                let matches = input.is_some_and(|(_, len)| len == node.len);
                ensure!(matches, "node {} matches no declared input", id.0);
            }
        }
        let declared = self.inputs.iter().all(|&role| self.variable(role).is_some());
        ensure!(declared, "an input slot names a variable that is not declared");
        Ok(())
    }

    fn check_contexts(&self) -> Result<()> {
        let are_last = self.states.is_sorted_by_key(|state| state.context.is_some());
        ensure!(are_last, "contexts must follow the states");
        let mut checked = HashSet::new();
        for (index, state) in self.states.iter().enumerate().skip(self.true_states().len()) {
            let State { ref name, len, start, next, typical, training, context } = *state;
            let is_itself = start == next && self.role(next) == Some(Role::State(index));
            let stands_still = is_itself && typical.is_none() && training.is_none();
            ensure!(stands_still, "context `{name}` must keep the value that it is given");
            if let Some(Context::Rows(table)) = context {
                let rows = self.graph.tables.get(table.0 as usize).filter(|rows| rows.width == len);
                let is_finite = |rows: &TableData| rows.values.iter().all(|x| x.is_finite());
                ensure!(
                    rows.is_some_and(|rows| !checked.insert(table) || is_finite(rows)),
                    "context `{name}` needs rows of {len} finite values"
                );
            }
        }
        Ok(())
    }

    /// The input that a node is, if it is one.
    fn role(&self, id: NodeId) -> Option<Role> {
        let Op::Input(slot) = self.graph.nodes.get(id.index())?.op else { return None };
        Some(self.inputs[slot as usize])
    }

    /// A look-up clamps its index, which would hide a series that ends too early.
    fn check_series(&self) -> Result<()> {
        let reads = self.graph.iter().filter_map(|(id, node)| match node.op {
            Op::Lookup(table, index) if self.role(index) == Some(Role::Time) => {
                Some((id, self.graph[table].rows()))
            }
            _ => None,
        });
        self.check_dates(reads, usize::ge)
    }

    /// Checks that each node, which reads one of so many entries by date, has a number of them
    /// that `fits` the number of dates.
    pub(super) fn check_dates(
        &self,
        reads: impl IntoIterator<Item = (NodeId, usize)>,
        fits: fn(&usize, &usize) -> bool,
    ) -> Result<()> {
        let in_terminal_cost = self.graph.needed_by([self.terminal_cost]);
        for (id, entries) in reads {
            let dates = self.horizon + usize::from(in_terminal_cost[id.index()]);
            ensure!(
                fits(&entries, &dates),
                "a series has {entries} entries, but is read at {dates} dates{}",
                self.graph.whereabouts(id)
            );
        }
        Ok(())
    }

    /// Checks the values that are known before any simulation.
    fn check_constants(&self) -> Result<()> {
        let values = self.constants();
        let of = |id: NodeId| &values[id.index()];
        let finite = |id| of(id).iter().all(|value| value.is_finite());
        for state @ State { name, start, .. } in &self.states {
            ensure!(finite(*start), "the start of `{name}` is not finite");
            if let Some((what, [low, high])) = declared_range(state) {
                ensure!(finite(low) && finite(high), "{what} is not finite");
                ensure!(!crossed(of(low), of(high)), "{what} is empty");
            }
        }
        for Action { name, low, high, .. } in &self.actions {
            ensure!(!crossed(of(*low), of(*high)), "`{name}` has a lower bound above its upper");
        }
        for Noise { name, law, .. } in self.noises.iter().chain(&self.draws) {
            for (parameter, limit) in law.limits() {
                let fault = of(parameter).iter().find_map(|&value| limit.fault(value));
                ensure!(fault.is_none(), "`{name}` has {}", fault.unwrap_or_default());
            }
            let empty = matches!(*law, Law::Uniform { low, high } if crossed(of(low), of(high)));
            ensure!(!empty, "`{name}` has an empty interval");
        }
        Ok(())
    }
}

/// The typical range of a state or the range of a context, and what messages call it.
fn declared_range(State { name, typical, context, .. }: &State) -> Option<(String, [NodeId; 2])> {
    match *context {
        Some(Context::Range(ends)) => Some((format!("the range of context `{name}`"), ends)),
        _ => typical.map(|ends| (format!("the typical range of `{name}`"), ends)),
    }
}

/// Whether any lower limit is known to lie above its upper one.
fn crossed(low: &[f64], high: &[f64]) -> bool {
    let len = if low.is_empty() || high.is_empty() { 0 } else { low.len().max(high.len()) };
    (0..len).any(|i| low[i % low.len()] > high[i % high.len()])
}
