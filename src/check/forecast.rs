//! What the check may find, told from the graph alone.

use costate_sdk::{
    Definition,
    graph::Op,
    model::{Law, Role},
};

use super::{
    FEW_VALUES, Grid, MOST_VALUES, TWO_VALUES,
    grids::{MOST_GRIDS, most_cells},
    jumps::is_step,
};
use crate::dynamics::ActionMap;

/// The ways in which the check may have the actions decided, each with the largest grids that it
/// may then find. It simulates nothing, and its time is linear in the model's size.
pub fn possible_surveys(model: &Definition) -> Vec<(ActionMap, Vec<Grid>)> {
    let most_values =
        [TWO_VALUES, FEW_VALUES].into_iter().chain(may_jump(model).then_some(MOST_VALUES));
    let survey = |most_values| {
        let map = ActionMap::new(model, |_| most_values);
        let grids = largest_grids(model, &map);
        (map, grids)
    };
    most_values.map(survey).collect()
}

/// Whether a step function of the state or the action bears on a cost or on the dynamics.
fn may_jump(model: &Definition) -> bool {
    let is_steered = |slot: usize| matches!(model.inputs[slot], Role::State(_) | Role::Action(_));
    let steered = model.graph.reached_from(is_steered);
    let roots = (model.consequences().chain([model.terminal_cost]))
        .chain(model.constraints.iter().map(|constraint| constraint.penalty))
        .chain(model.actions.iter().flat_map(|action| [action.low, action.high]))
        .chain(model.noises.iter().flat_map(|noise| noise.law.parameters()));
    let needed = model.graph.needed_by(roots);
    let mut nodes = model.graph.iter();
    nodes.any(|(id, node)| needed[id.index()] && steered[id.index()] && is_step(&node.op))
}

/// A full grid for each element that neither a level nor a continuous noise moves smoothly.
fn largest_grids(model: &Definition, map: &ActionMap) -> Vec<Grid> {
    let mut flows: Vec<bool> = Vec::new();
    for node in &model.graph.nodes {
        flows.push(match node.op {
            Op::Input(slot) => match model.inputs[slot as usize] {
                Role::Action(action) => map.is_level(action),
                Role::Noise(noise) => is_continuous(&model.noises[noise].law),
                _ => false,
            },
            ref op => !is_step(op) && op.operands().iter().any(|operand| flows[operand.index()]),
        });
    }
    let states = model.true_states().iter();
    let elements = states.flat_map(|state| vec![flows[state.next.index()]; state.len]).enumerate();
    let grid = |element| Grid { element, low: 0.0, step: 1.0, cells: most_cells(model), lot: None };
    elements.filter(|(_, flows)| !flows).take(MOST_GRIDS).map(|(at, _)| grid(at)).collect()
}

fn is_continuous(law: &Law) -> bool {
    !law.is_count() && !matches!(law, Law::Finite { .. } | Law::Resampled { .. })
}
