//! Moves the price of a dead end to the step that may lead to it.

use std::collections::HashMap;

use costate_sdk::{
    Definition,
    graph::{Binary, Node, NodeId, Op},
    model::{Law, Noise, Role},
};

use super::{number, with};

/// Every combination of the ends of this many noises is tried. Further ones move along with those.
const MOST_NOISES: usize = 3;
/// An outcome with a lower chance, as in the far tail of a count, is not an end to plan for.
const LEAST_CHANCE: f64 = 1e-7;

/// What a scalar function of time and state will be at the next decision, or zero if there is none.
/// No value network then need learn its edge.
pub fn a_step_later(model: &mut Definition, root: NodeId) -> NodeId {
    let time = model.input(Role::Time);
    let date = with(&mut model.graph, Binary::Add, time, 1.0);
    let nexts: Vec<NodeId> = model.states.iter().map(|state| state.next).collect();
    let later = substitute(model, root, |role| match role {
        Role::State(index) => Some(nexts[index]),
        _ => Some(date),
    });
    let graph = &mut model.graph;
    let (zero, goes_on) =
        (number(graph, 0.0), with(graph, Binary::Less, date, model.horizon as f64));
    let later = graph.push(Op::Select(goes_on, later, zero), 1);
    model.stop.map_or(later, |stop| graph.push(Op::Select(stop, zero, later), 1))
}

/// The greatest of a breach under the noise as it is drawn, and with the bounded noises at their ends.
/// A breach that only one draw in a thousand shows would weigh a thousandth as much.
pub fn at_worst(model: &mut Definition, breach: NodeId) -> NodeId {
    let noises = model.inputs_of([breach]).into_iter().filter_map(|role| match role {
        Role::Noise(index) => Some((role, ends(model, index)?)),
        _ => None,
    });
    let noises: Vec<(Role, [NodeId; 2])> = noises.collect();
    let corners = if noises.is_empty() { 0 } else { 1 << noises.len().min(MOST_NOISES) };
    (0..corners).fold(breach, |worst, corner: usize| {
        let there = substitute(model, breach, |role| {
            let place = noises.iter().position(|noise| noise.0 == role)?;
            Some(noises[place].1[corner >> (place % MOST_NOISES) & 1])
        });
        model.graph.push(Op::Binary(Binary::Max, worst, there), 1)
    })
}

/// The least and the greatest value of a noise, if it has such.
fn ends(model: &mut Definition, noise: usize) -> Option<[NodeId; 2]> {
    let (Noise { len, law, .. }, graph) = (&model.noises[noise], &mut model.graph);
    let ends = match law {
        &Law::Uniform { low, high } => [low, high],
        Law::Bernoulli { .. } | Law::Beta { .. } => [0.0, 1.0].map(|end| number(graph, end)),
        Law::Finite { outcomes, probabilities } if outcomes[0].len() == 1 => {
            let likely = outcomes.iter().zip(probabilities).filter(|it| *it.1 > LEAST_CHANCE);
            let values = likely.map(|(outcome, _)| outcome[0]);
            let ends = [values.clone().reduce(f64::min)?, values.reduce(f64::max)?];
            ends.map(|end| number(graph, end))
        }
        _ => return None,
    };
    Some(
        ends.map(
            |end| if graph[end].len == *len { end } else { graph.push(Op::Repeat(end), *len) },
        ),
    )
}

/// A copy of a function, with other nodes in place of some of its inputs.
fn substitute(
    model: &mut Definition,
    root: NodeId,
    other: impl Fn(Role) -> Option<NodeId>,
) -> NodeId {
    let (needed, mut copies) = (model.graph.needed_by([root]), HashMap::new());
    for id in (0..needed.len() as u32).map(NodeId).filter(|id| needed[id.index()]) {
        let Node { mut op, len, .. } = model.graph[id].clone();
        op.for_each_operand(|operand| *operand = copies[operand]);
        let copy = match op {
            Op::Input(slot) => other(model.inputs[slot as usize]).unwrap_or(id),
            op => model.graph.push(op, len),
        };
        copies.insert(id, copy);
    }
    copies[&root]
}
