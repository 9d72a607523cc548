//! Checks that each of a model's functions has the right length, and uses only what it may know.

use super::{MAX_VARIABLES, declared_range};
use crate::{
    Error, Result, ensure,
    graph::{NodeId, Op, TableData},
    model::{Action, Definition, Kind, Law, Named, Noise, Requirement, Role, State},
};

/// The moments of a step, in order. A function may use only what is known by its own moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    Always,
    Context,
    Date,
    State,
    Action(usize),
    AllActions,
    Noise,
}

/// What a function may use: the inputs known by a moment, and perhaps the draws.
#[derive(Clone, Copy)]
struct Known(Moment, Draws);

#[derive(Clone, Copy, PartialEq)]
enum Draws {
    Allowed,
    Forbidden,
}

pub(super) fn check(model: &Definition) -> Result<()> {
    let checker = Checker::new(model);
    model.states.iter().try_for_each(|state| checker.state(state))?;
    model.actions.iter().enumerate().try_for_each(|(i, action)| checker.action(i, action))?;
    model.noises.iter().try_for_each(|noise| checker.noise(noise, Moment::AllActions))?;
    model.draws.iter().try_for_each(|draw| checker.noise(draw, Moment::Date))?;
    model.requirements.iter().try_for_each(|requirement| checker.requirement(requirement))?;
    for Named { name, value } in &model.outputs {
        checker.function(&format!("output `{name}`"), *value, &[], by(Moment::Noise))?;
    }
    for Named { name, value } in &model.rules {
        let what = format!("the action of rule `{name}`");
        checker.function(&what, *value, &[model.action_len()], by(Moment::State))?;
    }
    let scalar = |what: &str, id, moment| checker.function(what, id, &[1], by(moment));
    scalar("the cost", model.cost, Moment::Noise)?;
    scalar("the terminal cost", model.terminal_cost, Moment::State)?;
    model.stop.iter().try_for_each(|&stop| scalar("the stop", stop, Moment::Noise))?;
    let constraints = model.constraints.iter().flat_map(|c| [c.breach, c.penalty]);
    constraints.into_iter().try_for_each(|id| scalar("a constraint", id, Moment::Noise))?;
    model
        .value_bounds
        .iter()
        .flatten()
        .try_for_each(|&id| scalar("a value bound", id, Moment::Date))?;
    model
        .features
        .iter()
        .try_for_each(|&id| checker.function("a feature", id, &[], by(Moment::State)))
}

struct Checker<'a> {
    model: &'a Definition,
    /// For each node, the input that it depends on which is known latest, draws aside.
    latest: Vec<Option<Role>>,
    /// For each node, a draw that it depends on.
    draw: Vec<Option<Role>>,
}

impl<'a> Checker<'a> {
    fn new(model: &'a Definition) -> Self {
        let (mut latest, mut draw): (Vec<Option<Role>>, Vec<Option<Role>>) = Default::default();
        for node in &model.graph.nodes {
            let own = match node.op {
                Op::Input(slot) => Some(model.inputs[slot as usize]),
                _ => None,
            };
            let operands = node.op.operands();
            let inherited = |of: &[Option<Role>]| -> Vec<Role> {
                operands.iter().filter_map(|operand| of[operand.index()]).chain(own).collect()
            };
            latest.push(inherited(&latest).into_iter().max_by_key(|&role| moment(model, role)));
            draw.push(inherited(&draw).into_iter().find(|role| matches!(role, Role::Draw(_))));
        }
        Self { model, latest, draw }
    }

    fn state(&self, state: &State) -> Result<()> {
        let State { name, len, start, next, training, .. } = state;
        let drawn = |moment| Known(moment, Draws::Allowed);
        self.function(&format!("the start of `{name}`"), *start, &[*len], drawn(Moment::Context))?;
        self.function(&format!("the next value of `{name}`"), *next, &[*len], by(Moment::Noise))?;
        if let Some(law) = *training {
            let what = format!("the training law of `{name}`");
            self.function(&what, law, &[*len], drawn(Moment::Date))?;
        }
        let Some((what, ends)) = declared_range(state) else { return Ok(()) };
        ends.iter().try_for_each(|&end| self.function(&what, end, &[*len, 1], by(Moment::Always)))
    }

    fn action(&self, index: usize, Action { name, len, low, high, kind }: &Action) -> Result<()> {
        let known = by(index.checked_sub(1).map_or(Moment::State, Moment::Action));
        match kind {
            Kind::Choice(options) => {
                let distinct = (1..options.len()).all(|i| !options[..i].contains(&options[i]));
                let is_choice = *len == 1 && !options.is_empty() && distinct;
                ensure!(is_choice, "`{name}` needs one or more options, each with its own name");
            }
            Kind::Shares { total, .. } => {
                self.function(&format!("the total of `{name}`"), *total, &[1], known)?;
            }
            Kind::Continuous | Kind::Whole => {}
        }
        let what = format!("a bound of `{name}`");
        [*low, *high].into_iter().try_for_each(|end| self.function(&what, end, &[*len, 1], known))
    }

    fn requirement(&self, Requirement { name, met, of_bounds }: &Requirement) -> Result<()> {
        self.function(&format!("requirement `{name}`"), *met, &[1], by(Moment::AllActions))?;
        let Some(Role::Action(last)) = self.latest[met.index()] else { return Ok(()) };
        let (action, place) = (&self.model.actions[last], self.model.graph.whereabouts(*met));
        ensure!(
            *of_bounds || !action.options().is_empty(),
            "requirement `{name}` can rule out only options, but limits `{}`: make it a bound of \
             that action, or a constraint with `at_least`{place}",
            action.name
        );
        Ok(())
    }

    fn noise(&self, Noise { name, len, law }: &Noise, known: Moment) -> Result<()> {
        let lens: &[usize] = match law {
            Law::Categorical { .. } => &[],
            Law::Resampled { .. } => &[1],
            _ => &[*len, 1],
        };
        for parameter in law.parameters() {
            self.function(&format!("a parameter of `{name}`"), parameter, lens, by(known))?;
        }
        let is_finite = |rows: &[Vec<f64>], width| {
            rows.iter().all(|row| row.len() == width && row.iter().all(|value| value.is_finite()))
        };
        match law {
            Law::CorrelatedNormal { factor, .. } => {
                let is_square = factor.len() == *len && is_finite(factor, *len);
                ensure!(is_square, "`{name}` needs a finite {len}×{len} covariance");
            }
            Law::StudentT { freedom, .. } => {
                ensure!(
                    *freedom > 0.0 && freedom.is_finite(),
                    "`{name}` needs degrees of freedom above 0"
                );
            }
            Law::Finite { outcomes, probabilities } => {
                let width = outcomes.first().map_or(0, Vec::len);
                let are_alike = len.is_multiple_of(width) && is_finite(outcomes, width);
                ensure!(are_alike, "`{name}` needs one or more finite outcomes, all equally long");
                ensure!(
                    probabilities.len() == outcomes.len()
                        && probabilities.iter().all(|&p| p >= 0.0),
                    "`{name}` needs a probability of 0 or more for each outcome"
                );
                let total: f64 = probabilities.iter().sum();
                ensure!(
                    (total - 1.0).abs() < 1e-6,
                    "the probabilities of `{name}` sum to {total}, not 1"
                );
            }
            Law::Categorical { weights } => {
                let count = self.model.graph[*weights].len;
                ensure!(
                    count <= MAX_VARIABLES,
                    "`{name}` has {count} categories; the limit is {MAX_VARIABLES}"
                );
            }
            Law::Resampled { history, pool, .. } => {
                [history, pool].into_iter().try_for_each(TableData::validate)?;
                ensure!(pool.width == *len, "`{name}` needs a history with rows of {len}");
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks that a node exists, has one of `lens` if any are given, and uses only what is known.
    fn function(
        &self,
        what: &str,
        id: NodeId,
        lens: &[usize],
        Known(by, draws): Known,
    ) -> Result<()> {
        let graph = &self.model.graph;
        ensure!(id.index() < graph.nodes.len(), "{what} is not a node of the graph");
        let (len, place) = (graph[id].len, graph.whereabouts(id));
        ensure!(
            lens.is_empty() || lens.contains(&len),
            "{what} has length {len}, not {}{place}",
            lens[0]
        );
        let too_late = self.latest[id.index()].filter(|&role| moment(self.model, role) > by);
        let forbidden = too_late.or(self.draw[id.index()].filter(|_| draws == Draws::Forbidden));
        match forbidden.and_then(|role| self.model.variable(role)) {
            Some((name, _)) => Err(Error::new(format_args!("{what} cannot use `{name}`{place}"))),
            None => Ok(()),
        }
    }
}

fn by(moment: Moment) -> Known {
    Known(moment, Draws::Forbidden)
}

fn moment(model: &Definition, role: Role) -> Moment {
    match role {
        Role::Draw(_) => Moment::Always,
        Role::Time => Moment::Date,
        Role::State(index) if model.states[index].context.is_some() => Moment::Context,
        Role::State(_) => Moment::State,
        Role::Action(index) => Moment::Action(index),
        Role::Noise(_) => Moment::Noise,
    }
}
