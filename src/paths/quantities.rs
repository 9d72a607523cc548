//! The numbers that can be watched along a path.

use std::collections::HashSet;

use costate_sdk::{Definition, model::Role};

use crate::{Error, Result, stepwise::Record};

/// A number that each path has at each date.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    /// Its name, such as `price` or `x[2]`.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// Its position in the state, action, noise or output vector.
    index: usize,
}

/// What a quantity is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// An element of the state that the date begins in.
    State,
    /// An element of a context.
    Context,
    /// An element of the action.
    Action,
    /// An element of the noise that follows the action.
    Noise,
    /// An element of what the model names with `output`.
    Output,
    /// The date's undiscounted cost or reward, which is the terminal one at the horizon.
    Cost,
    /// The discounted sum of those so far, this date's included.
    Total,
}

impl Quantity {
    /// Those of `world` that `wanted` names, or all. `declared` counts the noises that its author
    /// wrote, and any that a backtest has left with no effect are passed over.
    pub(super) fn select(
        world: &Definition,
        declared: usize,
        wanted: &[String],
    ) -> Result<Vec<Self>> {
        let all = Self::all(world, declared);
        if wanted.is_empty() {
            return Ok(all);
        }
        let known: HashSet<&str> = all.iter().flat_map(Self::names).collect();
        if let Some(name) = wanted.iter().find(|name| !known.contains(name.as_str())) {
            let mut known: Vec<&str> = all.iter().map(|quantity| quantity.names()[1]).collect();
            known.dedup();
            let message = format!("`{name}` is none of {}", known.join(", "));
            return Err(Error::invalid("quantities", message));
        }
        let wanted: HashSet<&str> = wanted.iter().map(String::as_str).collect();
        let is_wanted = |quantity: &Self| quantity.names().iter().any(|name| wanted.contains(name));
        Ok(all.into_iter().filter(is_wanted).collect())
    }

    /// Its value in a step, where `cost` is in the model's sense. One step does not give the total.
    pub(super) fn in_step(&self, record: &Record, outputs: &[f64], cost: f64) -> f64 {
        match self.kind {
            Kind::Action => record.action[self.index],
            Kind::Noise => record.noise[self.index],
            Kind::Output => outputs[self.index],
            _ => self.in_state(record.state, cost),
        }
    }

    /// Its value where no step is taken.
    pub(super) fn in_state(&self, state: &[f64], cost: f64) -> f64 {
        match self.kind {
            Kind::State | Kind::Context => state[self.index],
            Kind::Action | Kind::Noise | Kind::Output | Kind::Total => f64::NAN,
            Kind::Cost => cost,
        }
    }

    fn all(world: &Definition, declared: usize) -> Vec<Self> {
        let of = |kind, names: Vec<String>| {
            names.into_iter().enumerate().map(move |(index, name)| Self { name, kind, index })
        };
        let true_len = world.true_state_len();
        let states = of(Kind::State, world.state_names()).map(|state| {
            if state.index < true_len { state } else { Self { kind: Kind::Context, ..state } }
        });
        let used = world.inputs_of(world.consequences());
        let is_shown = (world.noises[..declared].iter().enumerate())
            .flat_map(|(index, noise)| vec![used.contains(&Role::Noise(index)); noise.len]);
        let noises = of(Kind::Noise, world.noise_names()).zip(is_shown);
        let word = world.sense.word();
        (states.chain(of(Kind::Action, world.action_names())))
            .chain(noises.filter_map(|(noise, is_shown)| is_shown.then_some(noise)))
            .chain(of(Kind::Output, world.output_names()))
            .chain(of(Kind::Cost, vec![word.into()]))
            .chain(of(Kind::Total, vec![format!("total {word}")]))
            .collect()
    }

    /// Its own name, and that of the vector that it is part of.
    fn names(&self) -> [&str; 2] {
        [&self.name, self.name.rsplit_once('[').map_or(&self.name, |(vector, _)| vector)]
    }
}
