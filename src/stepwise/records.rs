//! Everything that happened in one step of many paths.

use costate_sdk::{Definition, Expr, model::Role};

use super::blame;
use crate::{
    Error, Result,
    dynamics::{Situation, Transition, state_width},
    statistics::Samples,
};

/// With fewer sound steps than one in this many, the fault is the model's and not exploration's.
const FEWEST_SOUND: usize = 8;
/// The single numbers that a row begins with.
const SCALARS: usize = 5;
/// The place among them of the requirement that the action fails.
const UNMET: usize = 3;

/// The steps that many paths took at one date.
pub struct Records<'a> {
    model: &'a Definition,
    date: usize,
    rows: Samples,
}

/// One path's step.
#[derive(Clone, Copy)]
pub struct Record<'r> {
    /// The state that it began in.
    pub state: &'r [f64],
    /// The action.
    pub action: &'r [f64],
    /// The next state.
    pub next: &'r [f64],
    /// The noise.
    pub noise: &'r [f64],
    /// The cost.
    pub cost: f64,
    /// What training adds to it for broken constraints.
    pub penalty: f64,
    /// The terminal cost, at the last date of an episode that goes on, and else zero.
    pub terminal_cost: f64,
    /// Whether the episode goes on.
    pub goes_on: bool,
    /// The first requirement that the action fails.
    pub unmet: Option<usize>,
}

impl<'a> Records<'a> {
    /// The output for one step that [`new`](Self::new) reads.
    pub fn row(now: Situation, action: Expr, step: Transition) -> Expr {
        let after = now.then(step.next);
        let is_paid = after.date.eq(now.model.horizon as f64) & step.goes_on.gt(0.0);
        let terminal_cost = is_paid.select(after.terminal_cost(), 0.0);
        let scalars = [step.cost, terminal_cost, step.goes_on, now.unmet(action), step.penalty];
        Expr::concat(scalars.into_iter().chain([now.state, action, step.next]).chain(step.noises))
    }

    /// From the outputs of a program that [`row`](Self::row) wrote.
    pub fn new(model: &'a Definition, date: usize, values: Vec<f64>) -> Self {
        Self { model, date, rows: Samples { width: Self::width(model), values } }
    }

    /// The length of one path's output.
    pub fn width(model: &Definition) -> usize {
        let noise_len: usize = model.noises.iter().map(|noise| noise.len).sum();
        SCALARS + 2 * state_width(model) + model.action_len() + noise_len
    }

    /// The same steps, as if each had met the requirements.
    pub fn through_dead_ends(mut self) -> Self {
        self.rows.rows_mut().for_each(|row| row[UNMET] = 0.0);
        self
    }

    /// Each path's step.
    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.rows.rows().map(|row| Record::read(self.model, row))
    }

    /// The error for the first step that is not sound, if there is one.
    pub fn first_fault(&self) -> Option<Error> {
        self.iter().find(|record| !record.is_sound()).map(|record| self.fault(record))
    }

    /// What went wrong in a step that is not sound.
    pub fn fault(&self, record: Record) -> Error {
        record.fault(self.model, self.date)
    }

    /// The states that the steps began in, with those that have no feasible action replaced.
    pub fn feasible_states(&self) -> Samples {
        let feasible = self.iter().filter(|record| record.unmet.is_none());
        self.fill(&feasible.map(|record| record.state).collect::<Vec<_>>())
    }

    /// The next states. Paths that failed or ended are replaced by copies of others, but a path
    /// that merely chose to stop goes on as if it had not.
    pub fn survivors(&self) -> Result<Samples> {
        let sound: Vec<Record> = self.iter().filter(|record| record.is_sound()).collect();
        let fewest = self.rows.count().div_ceil(FEWEST_SOUND);
        if let Some(fault) = (sound.len() < fewest).then(|| self.first_fault()).flatten() {
            return Err(fault);
        }
        let inputs = self.model.stop.map(|stop| self.model.inputs_of([stop])).unwrap_or_default();
        let is_voluntary = inputs.iter().all(|role| matches!(role, Role::Action(_)));
        let goes_on = |record: &&Record| {
            record.goes_on || is_voluntary && record.next.iter().all(|x| x.is_finite())
        };
        let next: Vec<&[f64]> = sound.iter().filter(goes_on).map(|record| record.next).collect();
        let standing =
            || sound.iter().map(|record| if record.goes_on { record.next } else { record.state });
        Ok(self.fill(&if next.len() < fewest { standing().collect() } else { next }))
    }

    fn fill(&self, states: &[&[f64]]) -> Samples {
        let rows = states.iter().copied().cycle().take(self.rows.count());
        Samples::from_rows(state_width(self.model), rows)
    }
}

impl<'r> Record<'r> {
    /// From one output of [`Records::row`].
    pub fn read(model: &Definition, row: &'r [f64]) -> Self {
        let (state, rest) = row[SCALARS..].split_at(state_width(model));
        let (action, rest) = rest.split_at(model.action_len());
        let (next, noise) = rest.split_at(state.len());
        let (cost, terminal_cost, penalty) = (row[0], row[1], row[4]);
        let (goes_on, unmet) = (row[2] != 0.0, (row[UNMET] as usize).checked_sub(1));
        Self { state, action, next, noise, cost, penalty, terminal_cost, goes_on, unmet }
    }

    /// What went wrong in it, if it is not sound.
    pub fn fault(self, model: &Definition, date: usize) -> Error {
        match self.unmet {
            Some(requirement) => infeasible(model, date, self.state, requirement),
            None => blame::divergence(model, date, self),
        }
    }

    /// Whether the step was feasible, and all that matters in it is finite.
    pub fn is_sound(self) -> bool {
        let finite =
            |values: &[f64]| values.iter().fold(true, |all, value| all & value.is_finite());
        self.unmet.is_none()
            && finite(&[self.cost, self.penalty, self.terminal_cost])
            && finite(self.action)
            && (!self.goes_on || finite(self.next))
    }
}

/// The error for a state in which no action meets a requirement.
pub fn infeasible(model: &Definition, date: usize, state: &[f64], requirement: usize) -> Error {
    let requirement = &model.requirements[requirement];
    Error::Infeasible(format!(
        "no action meets `{}`{} at date {date}{}",
        requirement.name,
        model.graph.whereabouts(requirement.met),
        blame::context(model.state_names().into_iter().zip(state.iter().copied())),
    ))
}
