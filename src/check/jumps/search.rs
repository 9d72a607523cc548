//! Tells the step functions that make a model jump from those that do not.
//!
//! Not every comparison is a jump: `select(x > 0, x, 0)` and an interpolated table are
//! continuous. So each step function is tested: find two points that it tells apart, bisect to
//! where it switches, and follow the difference across that point until it dies out or reaches a
//! result. That visits only the nodes near the step, so many of them take linear time.

use std::collections::BTreeSet;

use costate_sdk::{
    Definition,
    graph::{NodeId, Op},
    model::{Requirement, Role},
};

use super::{
    Timing, is_step,
    probe::{Line, Probe},
    reached,
};
use crate::{Result, check::pilot::Step, dynamics::ActionMap};

/// The fewest and the most switches that are examined for each step function. A jump may show only
/// at some dates or for some noise, so small models get as many as `WORK` allows.
const TRIES: [usize; 2] = [6, 64];
/// About how many elements a search may compute.
const WORK: usize = 400_000;
const BISECTIONS: usize = 44;
/// A jump is more than this share of the change along the whole line.
const LEAST_JUMP: f64 = 1e-5;

pub struct Search<'a> {
    model: &'a Definition,
    timing: Timing,
    moves: &'a dyn Fn(Role) -> bool,
    /// What must be continuous.
    results: BTreeSet<NodeId>,
    /// For each node, those that read it on the way to a result.
    readers: Vec<Vec<NodeId>>,
    /// At the line's two ends, and on either side of a switch.
    ends: [Probe<'a>; 2],
    sides: [Probe<'a>; 2],
}

impl<'a> Search<'a> {
    pub fn new(
        model: &'a Definition,
        map: &ActionMap,
        timing: Timing,
        moves: &'a dyn Fn(Role) -> bool,
    ) -> Self {
        // Levels stand still while the state moves, so bounds that they use up may seem to cross.
        let limits_a_choice = |rule: &&Requirement| {
            let inputs = model.inputs_of([rule.met]);
            let uses = |level| {
                inputs.iter().any(|it| matches!(*it, Role::Action(i) if map.is_level(i) == level))
            };
            uses(false) && !(rule.of_bounds && timing == Timing::Later && uses(true))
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
            results.extend(model.requirements.iter().filter(limits_a_choice).map(|r| r.met));
            results.extend(model.actions.iter().flat_map(|action| [action.low, action.high]));
            results.extend(model.noises.iter().flat_map(|noise| noise.law.parameters()));
        }
        let (needed, mut readers) =
            (model.graph.needed_by(results.clone()), vec![Vec::new(); model.graph.nodes.len()]);
        for (id, node) in model.graph.iter().filter(|(id, _)| needed[id.index()]) {
            node.op.operands().iter().for_each(|operand| readers[operand.index()].push(id));
        }
        let [ends, sides] = [(); 2].map(|()| [(); 2].map(|()| Probe::new(model, timing)));
        Self { model, timing, moves, results: results.into_iter().collect(), readers, ends, sides }
    }

    /// The step functions that give a jump.
    pub fn run(mut self, steps: &[Step], carry_on: &dyn Fn() -> Result<()>) -> Result<Vec<NodeId>> {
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
            let pair = [index * 47, index * 37 + 11].map(|at| &steps[at % steps.len()]);
            let stretch = if index < steps.len() { 1.0 } else { 8.0 };
            let line = &Line::new(self.model, (self.timing, self.moves), pair, stretch);
            self.ends.iter_mut().zip([0.0, 1.0]).for_each(|(probe, end)| probe.move_to(end));
            carry_on()?;
            for (node, tries) in &mut suspects {
                let [first, last] = &mut self.ends;
                if first.value(line, *node) != last.value(line, *node) {
                    carry_on()?;
                    *tries += 1;
                    if self.jumps_at(line, *node) {
                        return Ok(vec![*node]);
                    }
                }
            }
            suspects.retain(|&(_, tries)| tries < most_tries);
        }
        Ok(found)
    }

    fn is_discrete(&self, role: Role) -> bool {
        let Role::Noise(noise) = role else { return false };
        self.model.noises[noise].law.is_count()
    }

    /// Whether the results jump where `node` first switches along the line.
    fn jumps_at(&mut self, line: &Line, node: NodeId) -> bool {
        let mut shares = [0.0, 1.0];
        for _ in 0..BISECTIONS {
            let middle = (shares[0] + shares[1]) / 2.0;
            self.sides[0].move_to(middle);
            let has_switched = self.sides[0].value(line, node) != self.ends[0].value(line, node);
            shares[usize::from(has_switched)] = middle;
        }
        self.sides.iter_mut().zip(shares).for_each(|(probe, share)| probe.move_to(share));
        let mut pending = BTreeSet::from([node]);
        while let Some(id) = pending.pop_first() {
            let [before, after] = self.sides.each_mut().map(|probe| probe.value(line, id));
            let [first, last] = self.ends.each_mut().map(|probe| probe.value(line, id));
            let jumps = |i: usize| {
                let least = LEAST_JUMP * (last[i] - first[i]).abs() + 1e-10 * before[i].abs();
                (after[i] - before[i]).abs() > least + 1e-11
            };
            let is_finite = |i: usize| (after[i] - before[i]).is_finite();
            if self.results.contains(&id) && (0..before.len()).any(|i| is_finite(i) && jumps(i)) {
                return true;
            }
            // What is not finite here may yet decide a finite result.
            let is_clear = |i: usize| is_finite(i) && (last[i] - first[i]).is_finite();
            if id == node || (0..before.len()).any(|i| jumps(i) || !is_clear(i)) {
                pending.extend(&self.readers[id.index()]);
            }
        }
        false
    }
}
