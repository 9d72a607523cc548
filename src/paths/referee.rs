//! Judges actions that nothing has made feasible: a rule's, a constant, a policy's under stress.

use costate_sdk::{
    Condition, Definition, Expr,
    model::{Action, Kind, whole_limits},
};

use crate::{
    Error,
    dynamics::{Situation, split_actions},
    stepwise::{Record, context},
};

/// 0 if each declared action is a value that it may take, and else 1 plus the index of the first
/// that is not.
pub fn out_of_bounds(now: Situation, action: Expr) -> Expr {
    let parts = split_actions(now.model, action);
    (0..parts.len()).rev().fold(0.0.into(), |later, index| {
        fits(now, &parts[..index], parts[index]).select(later, (index + 1) as f64)
    })
}

fn fits(now: Situation, earlier: &[Expr], value: Expr) -> Condition {
    let Action { low, high, kind, .. } = &now.model.actions[earlier.len()];
    let of = |node| now.call(&[node], earlier, &[])[0];
    let within = (value.ge(of(*low)) & value.le(of(*high))).lenient().all();
    match *kind {
        Kind::Continuous => within,
        Kind::Whole | Kind::Choice(_) => within & value.eq(value.round()).all(),
        Kind::Shares { total, exact, whole } => {
            let total = if whole { whole_limits([0.0.into(), of(total)])[1] } else { of(total) };
            let sums = if exact { value.sum().eq(total) } else { value.sum().le(total) }.lenient();
            if whole { within & sums & value.eq(value.round()).all() } else { within & sums }
        }
    }
}

/// The error for a step in which `player` took the declared action at `index` out of bounds, or
/// else failed a requirement. There is none if it did neither.
pub fn foul(
    model: &Definition,
    player: &str,
    date: usize,
    record: Record,
    index: Option<usize>,
) -> Option<Error> {
    let reason = match index {
        Some(index) => demand(model, date, record, &model.actions[index]),
        None => {
            let requirement = &model.requirements[record.unmet?];
            format!("it fails `{}`{}", requirement.name, model.graph.whereabouts(requirement.met))
        }
    };
    let action = model.action_names().into_iter().zip(record.action.iter().copied());
    let state = model.state_names().into_iter().zip(record.state.iter().copied());
    Some(Error::Infeasible(format!(
        "the simulated model forbids what {player} does at date {date}{}: {reason}",
        context(action.chain(state))
    )))
}

/// What an action has to be in this step.
fn demand(model: &Definition, date: usize, record: Record, action: &Action) -> String {
    let values =
        model.interpret(date, &record.state[..model.state_len()], Some(record.action), None);
    let [low, high] = [action.low, action.high].map(|end| {
        match values.as_ref().map(|values| &values[end.index()][..]) {
            // Adding zero turns -0 into 0.
            Ok(&[end]) => (end as f32 + 0.0).to_string(),
            _ => "its bounds".into(),
        }
    });
    let name = &action.name;
    match action.kind {
        Kind::Continuous => format!("`{name}` must be from {low} to {high}"),
        Kind::Whole => format!("`{name}` must be a whole number from {low} to {high}"),
        Kind::Choice(_) => format!("`{name}` must be the index of an option, from 0 to {high}"),
        Kind::Shares { exact, whole, .. } => {
            let amounts = if whole { "whole numbers" } else { "amounts" };
            let sum = if exact { high } else { format!("at most {high}") };
            format!("`{name}` must be {amounts} from 0 up that sum to {sum}")
        }
    }
}
