//! Puts recorded series in the place of what a model would draw.
//!
//! A recorded state becomes a noise that is its next value, so that a step replays only noises.

use std::borrow::Cow;

use costate_sdk::{
    Definition, Expr, Table,
    graph::{MAX_TABLE_VALUES, Node, NodeId, Op},
    model::{Law, Noise, Role},
};

use super::{Recorded, Scenario};
use crate::{Error, Result};

/// The checked series of a scenario.
pub struct Replay<'a> {
    series: Vec<Series<'a>>,
    /// The first date of each history.
    step: usize,
    /// The number of histories, which is 1 if nothing is replayed.
    pub histories: usize,
}

struct Series<'a> {
    recorded: &'a Recorded,
    /// The entry of the model's states that it starts, unless it is a noise.
    state: Option<usize>,
    /// The noise that it replaces, unless it is a context.
    noise: Option<usize>,
    /// The numbers at one date.
    len: usize,
    /// The dates of one history.
    dates: usize,
}

impl<'a> Replay<'a> {
    /// Checks the series, and gives `world` a noise for each recorded state.
    pub fn new(world: &mut Cow<Definition>, scenario: &'a Scenario) -> Result<Self> {
        let mut series: Vec<Series> = Vec::new();
        for recorded in &scenario.recorded {
            let next = Series::new(world, scenario.step, recorded)?;
            series.iter().try_for_each(|earlier| next.check_beside(earlier))?;
            series.push(next);
        }
        let true_states = world.true_states().len();
        let drivers: Vec<(usize, Vec<Role>)> = (series.iter())
            .filter_map(|series| series.state.filter(|&state| state < true_states))
            .map(|state| (state, world.inputs_of([world.states[state].next])))
            .collect();
        for series in &mut series {
            if let Some(state) = series.state.filter(|&state| state < true_states) {
                series.noise = Some(feed(world.to_mut(), state));
            }
        }
        let histories = series.first().map_or(1, Series::histories);
        let replay = Self { series, step: scenario.step, histories };
        drivers.iter().try_for_each(|(state, inputs)| replay.check_cut(world, *state, inputs))?;
        Ok(replay)
    }

    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// Whether this entry of the model's states, or this noise, is recorded.
    pub fn has(&self, role: Role) -> bool {
        self.series.iter().any(|series| {
            series.state.map(Role::State) == Some(role)
                || series.noise.map(Role::Noise) == Some(role)
        })
    }

    /// The first value in `history` of an entry of the model's states, if it is recorded.
    pub fn start(&self, state: usize, history: Expr) -> Option<Expr> {
        let series = self.series.iter().find(|series| series.state == Some(state))?;
        Some(series.at(history, 0.0.into()))
    }

    /// Replaces each recorded noise with its value in `history` at `date`.
    pub fn overwrite(&self, noises: &mut [Expr], history: Expr, date: Expr) {
        for series in &self.series {
            if let Some(noise) = series.noise {
                let ahead = f64::from(series.state.is_some());
                noises[noise] = series.at(history, date + (ahead - self.step as f64));
            }
        }
    }

    /// A noise that moved a recorded state must not be drawn afresh for anything else, as the two
    /// would no longer move together.
    fn check_cut(&self, world: &Definition, state: usize, drivers: &[Role]) -> Result<()> {
        let used = world.inputs_of(world.consequences());
        let is_loose = |role: &&Role| matches!(role, Role::Noise(_)) && !self.has(**role);
        let loose = drivers.iter().filter(is_loose).find(|role| used.contains(role));
        let Some((noise, _)) = loose.and_then(|&role| world.variable(role)) else { return Ok(()) };
        Err(refusal(format!(
            "`{}` cannot be replayed alone, as the noise `{noise}` that moves it has other effects \
             too: replay `{noise}`, or every state that it moves",
            world.states[state].name
        )))
    }
}

impl<'a> Series<'a> {
    fn new(model: &Definition, step: usize, recorded: &'a Recorded) -> Result<Self> {
        let name = &recorded.name;
        let state = model.states.iter().position(|state| state.name == *name);
        let noise = model.noises.iter().position(|noise| noise.name == *name);
        let Some(role) = state.map(Role::State).or(noise.map(Role::Noise)) else {
            let noises = model.noises.iter().map(|noise| &*noise.name);
            let known: Vec<&str> = noises.chain(model.states.iter().map(|s| &*s.name)).collect();
            let known = known.join(", ");
            return Err(refusal(format!("`{name}` is no noise, state or context ({known})")));
        };
        if let Some(action) = influence(model, role) {
            return Err(refusal(format!(
                "`{name}` cannot be replayed, as the action `{action}` influences it: other \
                 decisions would have given another history"
            )));
        }
        let dates = match state {
            Some(state) if model.states[state].context.is_some() => 1,
            _ => model.horizon - step + usize::from(state.is_some()),
        };
        let len = model.variable(role).map_or(1, |(_, len)| len);
        let series = Self { recorded, state, noise, len, dates };
        series.check_values(model, step)?;
        Ok(series)
    }

    fn check_values(&self, model: &Definition, step: usize) -> Result<()> {
        let Recorded { name, values } = self.recorded;
        let (count, each) = (values.len(), self.len * self.dates);
        if count > MAX_TABLE_VALUES {
            return Err(refusal(format!(
                "`{name}` has {count} values; the limit is {MAX_TABLE_VALUES}"
            )));
        }
        if count == 0 || !count.is_multiple_of(each) {
            let (len, last) = (self.len, step + self.dates - 1);
            let span = format!(" ({len} for each date from {step} to {last})");
            let span = if self.dates == 1 { "" } else { &span };
            return Err(refusal(format!(
                "`{name}` has {count} values, but each history needs {each}{span}"
            )));
        }
        let options = self.noise.and_then(|noise| match model.noises[noise].law {
            Law::Categorical { weights } => Some(model.graph[weights].len as f64),
            Law::Bernoulli { .. } => Some(2.0),
            _ => None,
        });
        let is_index = |value: f64, count| value.fract() == 0.0 && (0.0..count).contains(&value);
        let fits = |&value: &f64| options.map_or(value.is_finite(), |count| is_index(value, count));
        let Some(at) = values.iter().position(|value| !fits(value)) else { return Ok(()) };
        let (history, date, value) = (at / each, step + at % each / self.len, values[at]);
        Err(refusal(format!("`{name}` cannot be {value}, as in history {history} at date {date}")))
    }

    fn check_beside(&self, other: &Self) -> Result<()> {
        let [name, other_name] = [self, other].map(|series| &series.recorded.name);
        let [count, other_count] = [self, other].map(Self::histories);
        if name == other_name {
            return Err(refusal(format!("`{name}` is recorded twice")));
        }
        if count != other_count {
            let message = format!("{count} for `{name}`, and {other_count} for `{other_name}`");
            return Err(refusal(format!("the numbers of histories differ: {message}")));
        }
        Ok(())
    }

    fn histories(&self) -> usize {
        self.recorded.values.len() / (self.len * self.dates)
    }

    fn at(&self, history: Expr, row: Expr) -> Expr {
        Table::from_rows(self.recorded.values.chunks(self.len))
            .at(history * self.dates as f64 + row)
    }
}

/// An action that a state or a noise depends on, now or through earlier dates.
fn influence(model: &Definition, role: Role) -> Option<&str> {
    let mut reached = vec![role];
    loop {
        let inputs = model.inputs_of(reached.iter().flat_map(|&role| match role {
            Role::State(index) => vec![model.states[index].next],
            Role::Noise(index) => model.noises[index].law.parameters(),
            _ => Vec::new(),
        }));
        if let Some(&action) = inputs.iter().find(|role| matches!(role, Role::Action(_))) {
            return model.variable(action).map(|(name, _)| name);
        }
        let new: Vec<Role> = inputs.into_iter().filter(|role| !reached.contains(role)).collect();
        if new.is_empty() {
            return None;
        }
        reached.extend(new);
    }
}

/// Makes a new noise the next value of a state, and returns its index. Whatever else used that
/// random next value, such as the gain on a hedge, then gets the recorded one too.
fn feed(model: &mut Definition, state: usize) -> usize {
    let (noise, next, len) =
        (model.noises.len(), model.states[state].next, model.states[state].len);
    let is_random = model.inputs_of([next]).iter().any(|role| matches!(role, Role::Noise(_)));
    let is_shared = model.states.iter().filter(|state| state.next == next).count() > 1;
    let node = Node { op: Op::Input(model.inputs.len() as u32), len, origin: None };
    if is_random && !is_shared {
        model.graph.nodes[next.index()] = node;
    } else {
        model.states[state].next = NodeId(model.graph.nodes.len() as u32);
        model.graph.nodes.push(node);
    }
    let law = Law::Finite { outcomes: vec![vec![0.0; len]], probabilities: vec![1.0] };
    model.noises.push(Noise { name: format!("the next {}", model.states[state].name), len, law });
    model.inputs.push(Role::Noise(noise));
    noise
}

fn refusal(message: String) -> Error {
    Error::invalid("scenario.recorded", message)
}
