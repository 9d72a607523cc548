//! Tells the step functions that make a model jump from those that do not.
//!
//! Not every comparison is a jump: `select(x > 0, x, 0)` and an interpolated table are
//! continuous. So each step function is tested: find two points that it tells apart, bisect to
//! where it switches, and see whether the model's results differ across that point.

use costate_sdk::{
    Definition,
    graph::{NodeId, Op},
    model::{Law, Role},
};

use super::{Timing, is_step, reached};
use crate::{Result, check::pilot::Step, dynamics::ActionMap};

/// The fewest and the most switches that are examined for each step function. A jump may show only
/// at some dates or for some noise, so small models get as many as `WORK` allows.
const TRIES: [usize; 2] = [6, 64];
/// About how many elements a search may compute.
const WORK: usize = 400_000;
const BISECTIONS: usize = 44;
/// A jump is more than this share of the change along the whole line.
const LEAST_JUMP: f64 = 1e-5;

/// The values of every node at one point.
type Values = Vec<Vec<f64>>;

pub struct Search<'a> {
    model: &'a Definition,
    timing: Timing,
    moves: &'a dyn Fn(Role) -> bool,
    /// What must be continuous.
    results: Vec<NodeId>,
}

impl<'a> Search<'a> {
    pub fn new(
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
            results.extend(model.actions.iter().flat_map(|action| [action.low, action.high]));
            results.extend(model.noises.iter().flat_map(|noise| noise.law.parameters()));
        }
        Self { model, timing, moves, results }
    }

    /// The step functions that give a jump.
    pub fn run(&self, steps: &[Step]) -> Result<Vec<NodeId>> {
        let (graph, reached) = (&self.model.graph, reached(self.model, self.moves));
        let needed = graph.needed_by(self.results.iter().copied());
        let live = graph.iter().filter(|(id, _)| needed[id.index()] && reached[id.index()]);
        let (mut found, mut suspects) = (Vec::new(), Vec::new());
        for (id, node) in live {
            match node.op {
                Op::Input(slot) if self.is_discrete(self.model.inputs[slot as usize]) => {
                    found.push(id)
                }
                ref op if is_step(op) => suspects.push((id, 0)),
                _ => {}
            }
        }
        let elements: usize = graph.iter().map(|(_, node)| node.len).sum();
        let most_tries =
            (WORK / (elements * BISECTIONS * suspects.len().max(1))).clamp(TRIES[0], TRIES[1]);
        // Lines join pairs of the pilot's steps, in an order that mixes the dates. The later ones go
        // well past their second end.
        for index in 0..2 * steps.len() {
            if suspects.is_empty() || !found.is_empty() {
                break;
            }
            let line = (
                &steps[index * 47 % steps.len()],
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
            suspects.retain(|&(_, tries)| tries < most_tries);
        }
        Ok(found)
    }

    fn is_discrete(&self, role: Role) -> bool {
        let Role::Noise(noise) = role else { return false };
        matches!(self.model.noises[noise].law, Law::Poisson { .. } | Law::Categorical { .. })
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
        let (date, [first, last]) = match self.timing {
            Timing::Terminal => (model.horizon, [&from.next, &to.next]),
            _ => (from.date, [&from.state, &to.state]),
        };
        let state = blend(Role::State, model.states.iter().map(|s| s.len).collect(), first, last);
        let mut action = blend(
            Role::Action,
            model.actions.iter().map(|a| a.len).collect(),
            &from.action,
            &to.action,
        );
        let noise =
            if stretch > 1.0 { self.extreme(&from.noise, &to.noise) } else { from.noise.clone() };
        let values = model.interpret(date, &state, Some(&action), Some(&noise))?;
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
        Ok(model.interpret(date, &state, Some(&action), Some(&noise))?)
    }

    /// `noise`, moved away from `other` wherever its law has no ends, so that rare events show.
    fn extreme(&self, noise: &[f64], other: &[f64]) -> Vec<f64> {
        let laws = self.model.noises.iter().flat_map(|noise| vec![&noise.law; noise.len]);
        let widen = |((&own, &other), law): ((&f64, &f64), &Law)| match law {
            Law::Normal { .. } | Law::StudentT { .. } => 2.0 * own - other,
            Law::LogNormal { .. } => own * own / other,
            Law::Exponential { .. } => 2.0 * own,
            _ => own,
        };
        noise.iter().zip(other).zip(laws).map(widen).collect()
    }
}
