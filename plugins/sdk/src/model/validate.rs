//! The checks that every definition passes, wherever it came from.

use std::collections::HashSet;

use super::{Action, Definition, Law, Noise, Role, State};
use crate::{
    Error, Result, ensure,
    graph::{Entries, MatrixRef, NodeId, Op},
};

/// The longest horizon.
pub const MAX_HORIZON: usize = 100_000;
/// The most elements that the state, the action or the noise may have.
pub const MAX_VARIABLES: usize = 4096;

const DECLARED: [fn(usize) -> Role; 3] = [Role::State, Role::Action, Role::Noise];

/// The moments of a step, in order. A function may use only what is known by its own moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Always,
    Date,
    State,
    Action(usize),
    AllActions,
    Noise,
}

impl Definition {
    /// Returns the definition if it is complete, consistent and within the limits.
    pub fn validated(self) -> Result<Self> {
        self.graph.validate()?;
        self.check_sizes()?;
        self.check_names()?;
        let checker = Checker { model: &self, latest: self.latest_inputs()? };
        self.states.iter().try_for_each(|state| checker.state(state))?;
        self.actions.iter().enumerate().try_for_each(|(i, action)| checker.action(i, action))?;
        self.noises.iter().try_for_each(|noise| checker.noise(noise))?;
        checker.function("the cost", self.cost, &[1], Moment::Noise)?;
        checker.function("the terminal cost", self.terminal_cost, &[1], Moment::State)?;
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
        ensure!(!self.states.is_empty(), "the model declares no state");
        ensure!(!self.actions.is_empty(), "the model declares no action");
        for (kind, role) in ["state", "action", "noise"].into_iter().zip(DECLARED) {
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
            ensure!(!name.is_empty(), "a state, action or noise has an empty name");
            ensure!(seen.insert(name), "the name `{name}` is declared twice");
            ensure!(len > 0, "`{name}` has no elements");
        }
        Ok(())
    }

    /// For each node, the input that it depends on which is known latest.
    fn latest_inputs(&self) -> Result<Vec<Option<Role>>> {
        let mut latest: Vec<Option<Role>> = Vec::new();
        for (id, node) in self.graph.iter() {
            latest.push(match node.op {
                Op::Input(slot) => {
                    let role = self.inputs.get(slot as usize).copied();
                    let len = role.and_then(|role| self.variable(role)).map(|(_, len)| len);
                    ensure!(len == Some(node.len), "node {} matches no declared input", id.0);
                    role
                }
                Op::Weights(_) | Op::Product(MatrixRef { entries: Entries::Weights(_), .. }, _) => {
                    return Err(Error::new(format_args!("node {}: a model has no weights", id.0)));
                }
                ref op => {
                    let inputs = op.operands().into_iter().filter_map(|a| latest[a.index()]);
                    inputs.max_by_key(|&role| moment(role))
                }
            });
        }
        let declared = self.inputs.iter().all(|&role| self.variable(role).is_some());
        ensure!(declared, "an input slot names a variable that is not declared");
        Ok(latest)
    }

    /// A look-up clamps its index, which would hide a series that ends too early.
    fn check_series(&self) -> Result<()> {
        let in_terminal_cost = self.graph.needed_by([self.terminal_cost]);
        for (id, node) in self.graph.iter() {
            if let Op::Lookup(table, index) = node.op
                && let Op::Input(slot) = self.graph[index].op
                && self.inputs[slot as usize] == Role::Time
            {
                let rows = self.graph[table].rows();
                let dates = self.horizon + usize::from(in_terminal_cost[id.index()]);
                ensure!(
                    rows >= dates,
                    "a series has {rows} entries, but is read at {dates} dates{}",
                    self.graph.whereabouts(id)
                );
            }
        }
        Ok(())
    }

    /// Checks the values that are known before any simulation.
    fn check_constants(&self) -> Result<()> {
        let values = self.constants();
        let of = |id: NodeId| &values[id.index()];
        let finite = |id| of(id).iter().all(|value| value.is_finite());
        for State { name, start, typical, .. } in &self.states {
            ensure!(finite(*start), "the start of `{name}` is not finite");
            if let Some([low, high]) = *typical {
                ensure!(finite(low) && finite(high), "the typical range of `{name}` is not finite");
                ensure!(!crossed(of(low), of(high)), "the typical range of `{name}` is empty");
            }
        }
        for Action { name, low, high, .. } in &self.actions {
            ensure!(!crossed(of(*low), of(*high)), "`{name}` has a lower bound above its upper");
        }
        for Noise { name, law, .. } in &self.noises {
            let (low, high, fault) = match *law {
                Law::Normal { std_dev, .. } => (&[0.0][..], of(std_dev), "a negative deviation"),
                Law::Uniform { low, high } => (&of(low)[..], of(high), "an empty interval"),
                Law::Finite { .. } => continue,
            };
            ensure!(!crossed(low, high), "noise `{name}` has {fault}");
        }
        Ok(())
    }
}

struct Checker<'a> {
    model: &'a Definition,
    latest: Vec<Option<Role>>,
}

impl Checker<'_> {
    fn state(&self, State { name, len, start, next, typical }: &State) -> Result<()> {
        self.function(&format!("the start of `{name}`"), *start, &[*len], Moment::Always)?;
        self.function(&format!("the next value of `{name}`"), *next, &[*len], Moment::Noise)?;
        let what = format!("the typical range of `{name}`");
        typical
            .iter()
            .flatten()
            .try_for_each(|&end| self.function(&what, end, &[*len, 1], Moment::Always))
    }

    fn action(&self, index: usize, Action { name, len, low, high }: &Action) -> Result<()> {
        let known = index.checked_sub(1).map_or(Moment::State, Moment::Action);
        let what = format!("a bound of `{name}`");
        [*low, *high].into_iter().try_for_each(|end| self.function(&what, end, &[*len, 1], known))
    }

    fn noise(&self, Noise { name, len, law }: &Noise) -> Result<()> {
        for parameter in law.parameters() {
            let what = format!("a parameter of `{name}`");
            self.function(&what, parameter, &[*len, 1], Moment::AllActions)?;
        }
        let Law::Finite { outcomes, probabilities } = law else { return Ok(()) };
        let width = outcomes.first().map_or(0, Vec::len);
        ensure!(
            len.is_multiple_of(width) && outcomes.iter().all(|outcome| outcome.len() == width),
            "`{name}` needs one or more outcomes, all equally long"
        );
        ensure!(outcomes.iter().flatten().all(|v| v.is_finite()), "`{name}` is not finite");
        ensure!(
            probabilities.len() == outcomes.len() && probabilities.iter().all(|&p| p >= 0.0),
            "`{name}` needs a probability of 0 or more for each outcome"
        );
        let total: f64 = probabilities.iter().sum();
        ensure!((total - 1.0).abs() < 1e-6, "the probabilities of `{name}` sum to {total}, not 1");
        Ok(())
    }

    /// Checks that a node exists, has one of `lens`, and uses nothing later than `known`.
    fn function(&self, what: &str, id: NodeId, lens: &[usize], known: Moment) -> Result<()> {
        let graph = &self.model.graph;
        ensure!(id.index() < graph.nodes.len(), "{what} is not a node of the graph");
        let (len, place) = (graph[id].len, graph.whereabouts(id));
        ensure!(lens.contains(&len), "{what} has length {len}, not {}{place}", lens[0]);
        let too_late = self.latest[id.index()].filter(|&role| moment(role) > known);
        match too_late.and_then(|role| self.model.variable(role)) {
            Some((name, _)) => Err(Error::new(format_args!("{what} cannot use `{name}`{place}"))),
            None => Ok(()),
        }
    }
}

fn moment(role: Role) -> Moment {
    match role {
        Role::Time => Moment::Date,
        Role::State(_) => Moment::State,
        Role::Action(index) => Moment::Action(index),
        Role::Noise(_) => Moment::Noise,
    }
}

/// Whether any lower limit is known to lie above its upper one.
fn crossed(low: &[f64], high: &[f64]) -> bool {
    let len = if low.is_empty() || high.is_empty() { 0 } else { low.len().max(high.len()) };
    (0..len).any(|i| low[i % low.len()] > high[i % high.len()])
}
