//! Finds the jumps that a level meets on its way to the cost.
//!
//! A pathwise gradient is blind to a jump, so it would train a poor policy without a sign of it.

mod probe;
mod search;

use costate_sdk::{
    Definition,
    graph::{Binary, NodeId, Op, Reduce, Unary},
    model::Role,
};
use search::Search;

use super::{Inspection, pilot::Step};
use crate::{Result, dynamics::ActionMap};

/// A step function that levels reach, and that the cost depends on.
#[derive(Clone, Debug)]
pub struct Jump {
    /// Where between the action and the cost it lies.
    pub timing: Timing,
    /// The declared actions that reach it.
    pub actions: Vec<usize>,
    /// The jump, its source line and a remedy.
    pub message: String,
}

/// Where a jump lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// In the step that takes the action. Only the actor-critic sees it.
    Immediate,
    /// In a later step, through the state. A value network is fitted across it, so the hybrid
    /// methods see it.
    Later,
    /// In the terminal cost. The hybrid methods see it by fitting a network to that too.
    Terminal,
}

/// The jumps that levels meet, and whether the cost to go is free of jumps in every state.
pub(super) fn find(
    &Inspection { model, carry_on, .. }: &Inspection,
    map: &ActionMap,
    steps: &[Step],
) -> Result<(Vec<Jump>, bool)> {
    let levels: Vec<usize> = (0..model.actions.len()).filter(|&i| map.is_level(i)).collect();
    let steered = steered_states(model, |action| map.is_level(action));
    let is_level = |role| matches!(role, Role::Action(i) if map.is_level(i));
    let is_steered = |role| matches!(role, Role::State(i) if steered[i]);
    let is_state = |role| matches!(role, Role::State(_));
    let search = |timing, moves: &dyn Fn(Role) -> bool| {
        Search::new(model, map, timing, moves).run(steps, carry_on)
    };

    let mut jumps = Vec::new();
    for (timing, moves) in [
        (Timing::Immediate, &is_level as &dyn Fn(Role) -> bool),
        (Timing::Later, &is_steered),
        (Timing::Terminal, &is_steered),
    ] {
        for node in search(timing, moves)? {
            let actions: Vec<usize> =
                levels.iter().copied().filter(|&i| reaches(model, i, node, timing)).collect();
            jumps.push(Jump { timing, message: message(model, &actions, node, timing), actions });
        }
    }
    let is_smooth = jumps.is_empty()
        && search(Timing::Later, &is_state)?.is_empty()
        && search(Timing::Terminal, &is_state)?.is_empty();
    Ok((jumps, is_smooth))
}

/// Whether an operation is a step function: constant, but where it jumps.
pub(super) fn is_step(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary(Unary::Floor, _)
            | Op::Binary(Binary::Less | Binary::LessOrEqual | Binary::Equal, ..)
            | Op::Reduce(Reduce::ArgMax, _)
            | Op::Lookup(..)
            | Op::Search(..)
    )
}

/// For each declared state, whether the actions that `is_source` picks ever move it.
pub(super) fn steered_states(model: &Definition, is_source: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut steered = vec![false; model.states.len()];
    loop {
        let reached = reached(model, &|role| match role {
            Role::Action(i) => is_source(i),
            Role::State(i) => steered[i],
            _ => false,
        });
        let now: Vec<bool> = model.states.iter().map(|state| reached[state.next.index()]).collect();
        if now == steered {
            return steered;
        }
        steered = now;
    }
}

/// For each node, whether it depends on an input that `moves`, through a noise's law too.
fn reached(model: &Definition, moves: &dyn Fn(Role) -> bool) -> Vec<bool> {
    let direct = model.graph.reached_from(|slot| moves(model.inputs[slot]));
    model.graph.reached_from(|slot| match model.inputs[slot] {
        Role::Noise(i) => model.noises[i].law.parameters().iter().any(|p| direct[p.index()]),
        role => moves(role),
    })
}

fn reaches(model: &Definition, action: usize, node: NodeId, timing: Timing) -> bool {
    let steered = steered_states(model, |other| other == action);
    let moves = |role| match role {
        Role::State(i) => timing != Timing::Immediate && steered[i],
        _ => timing == Timing::Immediate && role == Role::Action(action),
    };
    reached(model, &moves)[node.index()]
}

fn message(model: &Definition, actions: &[usize], node: NodeId, timing: Timing) -> String {
    let name = actions.first().map_or("an action", |&action| &model.actions[action].name);
    let what = match model.graph[node].op {
        Op::Unary(..) => "a rounding",
        Op::Lookup(..) | Op::Search(..) => "a table",
        Op::Input(_) => "the law of a discrete noise",
        _ => "a comparison",
    };
    let found = format!(
        "`{name}` reaches the cost through a jump, in {what}{}",
        model.graph.whereabouts(node)
    );
    match timing {
        Timing::Immediate => format!(
            "{found}. Gradients cannot see a jump, and of the algorithms only auto does without \
             them. For another, decide the jump with a `switch` that sets the action's bounds"
        ),
        Timing::Later | Timing::Terminal => format!(
            "{found}, by way of the state. Simulated paths carry no gradient across it, but a value \
             network does: use auto, hybrid-now or hybrid-laterq"
        ),
    }
}
