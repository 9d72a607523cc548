//! Finds the jumps that a level meets on its way to the cost.
//!
//! A pathwise gradient is blind to a jump, so it would train a poor policy without a sign of it.
//! Not every comparison is a jump, though: `select(x > 0, x, 0)` and an interpolated table are
//! continuous. So each step function is tested: find two points that it tells apart, bisect to
//! where it switches, and see whether the model's results differ across that point.

use costate_sdk::{
    Definition,
    graph::{Binary, NodeId, Op, Reduce, Unary},
    model::{Law, Role},
};

use super::pilot::Step;
use crate::{Result, dynamics::ActionMap};

/// The switches that are examined for each step function.
const TRIES: usize = 6;
const BISECTIONS: usize = 44;
/// A jump is more than this share of the change along the whole line.
const LEAST_JUMP: f64 = 1e-5;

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
    /// In the step that takes the action. No method here sees it.
    Immediate,
    /// In a later step, through the state. A value network is fitted across it, so the hybrid
    /// methods see it.
    Later,
    /// In the terminal cost. The hybrid methods see it by fitting a network to that too.
    Terminal,
}

/// The jumps that levels meet, and whether the cost to go is free of jumps in every state.
pub(super) fn find(
    model: &Definition,
    map: &ActionMap,
    steps: &[Step],
) -> Result<(Vec<Jump>, bool)> {
    let levels: Vec<usize> = (0..model.actions.len()).filter(|&i| map.is_level(i)).collect();
    let steered = steered_states(model, |action| map.is_level(action));
    let is_level = |role| matches!(role, Role::Action(i) if map.is_level(i));
    let is_steered = |role| matches!(role, Role::State(i) if steered[i]);
    let is_state = |role| matches!(role, Role::State(_));
    let search =
        |timing, moves: &dyn Fn(Role) -> bool| Search::new(model, map, timing, moves).run(steps);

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
            "{found}. Gradients cannot see a jump, so training would give a poor policy. Decide \
             the jump with a `switch` that sets the action's bounds, as for a fixed cost; or test \
             the state at the next date, where a value network sees it; or smooth it with `sigmoid`"
        ),
        Timing::Later | Timing::Terminal => format!(
            "{found}, by way of the state. Simulated paths carry no gradient across it, but a value \
             network does: use auto, hybrid-now or hybrid-laterq"
        ),
    }
}

/// The values of every node at one point.
type Values = Vec<Vec<f64>>;

struct Search<'a> {
    model: &'a Definition,
    timing: Timing,
    moves: &'a dyn Fn(Role) -> bool,
    /// What must be continuous.
    results: Vec<NodeId>,
}

impl<'a> Search<'a> {
    fn new(
        model: &'a Definition,
        map: &ActionMap,
        timing: Timing,
        moves: &'a dyn Fn(Role) -> bool,
    ) -> Self {
        let limits_a_choice = |met: &NodeId| {
            model
                .inputs_of([*met])
                .iter()
                .any(|role| matches!(*role, Role::Action(i) if !map.is_level(i)))
        };
        let mut results = vec![model.terminal_cost];
        if timing != Timing::Terminal {
            results = model
                .states
                .iter()
                .map(|state| state.next)
                .chain([model.cost])
                .chain(model.stop)
                .collect();
            results.extend(model.constraints.iter().map(|constraint| constraint.penalty));
            results.extend(model.requirements.iter().map(|r| r.met).filter(limits_a_choice));
            results.extend(model.noises.iter().flat_map(|noise| noise.law.parameters()));
        }
        Self { model, timing, moves, results }
    }

    /// The step functions that give a jump.
    fn run(&self, steps: &[Step]) -> Result<Vec<NodeId>> {
        let (graph, reached) = (&self.model.graph, reached(self.model, self.moves));
        let needed = graph.needed_by(self.results.iter().copied());
        let live = graph.iter().filter(|(id, _)| needed[id.index()] && reached[id.index()]);
        let (mut found, mut suspects) = (Vec::new(), Vec::new());
        for (id, node) in live {
            match node.op {
                Op::Input(slot) if self.is_discrete(self.model.inputs[slot as usize]) => {
                    found.push(id)
                }
                Op::Unary(Unary::Floor, _)
                | Op::Reduce(Reduce::ArgMax, _)
                | Op::Lookup(..)
                | Op::Search(..)
                | Op::Binary(Binary::Less | Binary::LessOrEqual | Binary::Equal, ..) => {
                    suspects.push((id, 0))
                }
                _ => {}
            }
        }
        // Lines join pairs of the pilot's steps, and some go well past their second end.
        for (index, from) in steps.iter().chain(steps).enumerate() {
            if suspects.is_empty() || !found.is_empty() {
                break;
            }
            let line = (
                from,
                &steps[(index * 37 + 11) % steps.len()],
                if index < steps.len() { 1.0 } else { 8.0 },
            );
            let ends = [self.at(line, 0.0)?, self.at(line, 1.0)?];
            for (node, tries) in
                suspects.iter_mut().filter(|(id, _)| ends[0][id.index()] != ends[1][id.index()])
            {
                *tries += 1;
                if found.is_empty() && self.jumps_at(line, *node, &ends)? {
                    found.push(*node);
                }
            }
            suspects.retain(|&(_, tries)| tries < TRIES);
        }
        Ok(found)
    }

    fn is_discrete(&self, role: Role) -> bool {
        matches!(role, Role::Noise(i) if matches!(self.model.noises[i].law, Law::Poisson { .. } | Law::Categorical { .. }))
    }

    /// Whether the results jump where `node` first switches along the line.
    fn jumps_at(
        &self,
        line: (&Step, &Step, f64),
        node: NodeId,
        ends: &[Values; 2],
    ) -> Result<bool> {
        let (mut before, mut after) = (0.0, 1.0);
        for _ in 0..BISECTIONS {
            let middle = (before + after) / 2.0;
            let is_same = self.at(line, middle)?[node.index()] == ends[0][node.index()];
            *(if is_same { &mut before } else { &mut after }) = middle;
        }
        let sides = [self.at(line, before)?, self.at(line, after)?];
        let mut elements = self
            .results
            .iter()
            .flat_map(|&id| (0..self.model.graph[id].len).map(move |i| (id.index(), i)));
        Ok(elements.any(|(id, i)| {
            let (jump, change) =
                (sides[1][id][i] - sides[0][id][i], ends[1][id][i] - ends[0][id][i]);
            jump.is_finite()
                && jump.abs() > LEAST_JUMP * change.abs() + 1e-10 * sides[0][id][i].abs() + 1e-11
        }))
    }

    /// The model's values at a share of the way along a line. Only the inputs that move do so, and
    /// actions stay within their bounds.
    fn at(&self, (from, to, stretch): (&Step, &Step, f64), share: f64) -> Result<Values> {
        let model = self.model;
        let blend = |role: fn(usize) -> Role, lens: Vec<usize>, a: &[f64], b: &[f64]| -> Vec<f64> {
            let moves =
                lens.into_iter().enumerate().flat_map(|(i, len)| vec![(self.moves)(role(i)); len]);
            let mix = |((a, b), moves): ((&f64, &f64), bool)| {
                if moves { a + (b - a) * stretch * share } else { *a }
            };
            a.iter().zip(b).zip(moves).map(mix).collect()
        };
        let state = blend(
            Role::State,
            model.states.iter().map(|s| s.len).collect(),
            &from.state,
            &to.state,
        );
        let mut action = blend(
            Role::Action,
            model.actions.iter().map(|a| a.len).collect(),
            &from.action,
            &to.action,
        );
        let date = if self.timing == Timing::Terminal { model.horizon } else { from.date };
        let values = model.interpret(date, &state, Some(&action), Some(&from.noise))?;
        if self.timing != Timing::Immediate {
            return Ok(values);
        }
        let end = |id: NodeId, i: usize| values[id.index()][i % model.graph[id].len];
        let bounds =
            model.actions.iter().flat_map(|a| (0..a.len).map(|i| (end(a.low, i), end(a.high, i))));
        action
            .iter_mut()
            .zip(bounds)
            .for_each(|(level, (low, high))| *level = level.max(low).min(high));
        Ok(model.interpret(date, &state, Some(&action), Some(&from.noise))?)
    }
}
