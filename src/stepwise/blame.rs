//! Finds the first operation that made a step's result NaN or infinite.

use costate_sdk::{
    Definition,
    graph::{NodeId, Op},
    model::Role,
};

use super::Record;
use crate::Error;

/// The most values that a message lists.
const MOST_VALUES: usize = 6;

/// The error for a step in which something is not finite.
pub fn divergence(model: &Definition, date: usize, record: Record) -> Error {
    let diverged = |date, quantity: String, advice: Option<String>| {
        let advice =
            advice.unwrap_or_else(|| "it overflows; bound what grows, or rescale it".into());
        Error::Diverged { date, quantity, advice }
    };
    let first_bad = |values: &[f64]| values.iter().position(|value| !value.is_finite());
    let during = |roots: Vec<NodeId>| explain(model, date, record.state, Some(record), &roots);
    if let Some(at) = first_bad(record.action) {
        let bounds = model.actions.iter().flat_map(|action| [action.low, action.high]);
        let varying = bounds.filter(|&end| model.graph.constant(end).is_none());
        let roots = varying.chain(model.features.iter().copied()).collect();
        return diverged(date, format!("action `{}`", model.action_names()[at]), during(roots));
    }
    if let Some(at) = first_bad(record.next).filter(|_| record.goes_on) {
        let roots = model.states.iter().map(|state| state.next).collect();
        return diverged(date, format!("the next `{}`", model.state_names()[at]), during(roots));
    }
    if !record.cost.is_finite() {
        return diverged(date, "the cost".into(), during(vec![model.cost]));
    }
    if !record.penalty.is_finite() {
        let roots = model.constraints.iter().map(|constraint| constraint.penalty).collect();
        return diverged(date, "a constraint".into(), during(roots));
    }
    let advice = explain(model, date + 1, record.next, None, &[model.terminal_cost]);
    diverged(date + 1, "the terminal cost".into(), advice)
}

/// Lists named values as `, where a = 1, b = 2`.
pub fn context(values: impl Iterator<Item = (String, f64)>) -> String {
    let mut parts: Vec<String> =
        values.map(|(name, value)| format!("{name} = {}", value as f32)).collect();
    if parts.len() > MOST_VALUES {
        parts.splice(MOST_VALUES.., ["...".to_owned()]);
    }
    if parts.is_empty() { String::new() } else { format!(", where {}", parts.join(", ")) }
}

/// Follows the first of `roots` that is not finite back to the operation that began it.
fn explain(
    model: &Definition,
    date: usize,
    state: &[f64],
    step: Option<Record>,
    roots: &[NodeId],
) -> Option<String> {
    let state = &state[..model.state_len()];
    let values =
        model.interpret(date, state, step.map(|s| s.action), step.map(|s| s.noise)).ok()?;
    let element = |id: NodeId, at: usize| values[id.index()][at % model.graph[id].len];
    let bad = |id: NodeId| Some((id, values[id.index()].iter().position(|x| !x.is_finite())?));
    let (mut id, mut at) = roots.iter().copied().find_map(bad)?;
    loop {
        let op = &model.graph[id].op;
        let operands = match *op {
            Op::Select(condition, yes, no) => {
                vec![if element(condition, at) != 0.0 { yes } else { no }]
            }
            _ => op.operands(),
        };
        // An infinite constant, such as an absent bound, is no fault in itself.
        match operands.into_iter().filter(|&a| model.graph.constant(a).is_none()).find_map(bad) {
            Some(earlier) => (id, at) = earlier,
            None => break,
        }
    }
    let node = &model.graph[id];
    let operands: Vec<String> =
        node.op.operands().iter().map(|&a| (element(a, at) as f32).to_string()).collect();
    let operation = match node.op {
        Op::Unary(op, _) => format!("{op:?}").to_lowercase(),
        Op::Binary(op, ..) => format!("{op:?}").to_lowercase(),
        Op::Input(slot) => {
            let (name, _) = model.variable(model.inputs[slot as usize])?;
            return Some(format!("`{name}` is {}: check its law's parameters", element(id, at)));
        }
        _ => "select".to_owned(),
    };
    let (operands, result, place) =
        (operands.join(", "), element(id, at), model.graph.whereabouts(id));
    Some(format!(
        "{operation}({operands}) gives {result}{place}{}",
        context(inputs(model, id, &values))
    ))
}

/// The named inputs that a node depends on, with their values.
fn inputs<'a>(
    model: &'a Definition,
    id: NodeId,
    values: &'a [Vec<f64>],
) -> impl Iterator<Item = (String, f64)> {
    let needed = model.graph.needed_by([id]);
    let named = model.graph.iter().filter_map(move |(input, node)| match node.op {
        Op::Input(slot) if needed[input.index()] => Some((model.inputs[slot as usize], input)),
        _ => None,
    });
    named.filter(|&(role, _)| role != Role::Time).flat_map(|(role, input)| {
        let (name, len) = model.variable(role).unwrap_or_default();
        let label = move |i| if len == 1 { name.to_owned() } else { format!("{name}[{i}]") };
        values[input.index()].iter().enumerate().map(move |(i, &value)| (label(i), value))
    })
}
