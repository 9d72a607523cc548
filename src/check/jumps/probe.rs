//! A model's values at one point of a line between two of its steps, computed only as they are asked for.

use costate_sdk::{
    Definition,
    graph::{NodeId, Op},
    model::{Law, Role},
};

use super::Timing;
use crate::check::pilot::Step;

/// The inputs at both ends of a line, by slot. Only those that move differ.
pub struct Line(Vec<[Vec<f64>; 2]>);

pub struct Probe<'a> {
    model: &'a Definition,
    /// Whether actions are held within their bounds.
    clamps: bool,
    /// How far along the line it is.
    share: f64,
    values: Vec<Vec<f64>>,
    /// For each node, the visit in which its value was computed.
    stamps: Vec<u64>,
    visit: u64,
}

impl Line {
    /// From one step towards another, and `stretch` times as far.
    pub fn new(
        model: &Definition,
        (timing, moves): (Timing, &dyn Fn(Role) -> bool),
        [from, to]: [&Step; 2],
        stretch: f64,
    ) -> Self {
        let (date, states) = match timing {
            Timing::Terminal => (model.horizon, [&from.next, &to.next]),
            _ => (from.date, [&from.state, &to.state]),
        };
        let noise = if stretch > 1.0 { extreme(model, from, to) } else { from.noise.clone() };
        let states = states.map(|all| parts(all, model.states.iter().map(|it| it.len)));
        let actions = [from, to].map(|it| parts(&it.action, model.actions.iter().map(|it| it.len)));
        let noises = parts(&noise, model.noises.iter().map(|it| it.len));
        let ends = |&role: &Role| {
            let [first, last] = match role {
                Role::Time => return [(); 2].map(|()| vec![date as f64]),
                Role::Draw(i) => return [(); 2].map(|()| vec![f64::NAN; model.draws[i].len]),
                Role::Noise(i) => [noises[i]; 2],
                Role::State(i) => [states[0][i], states[usize::from(moves(role))][i]],
                Role::Action(i) => [actions[0][i], actions[usize::from(moves(role))][i]],
            };
            [first.to_vec(), first.iter().zip(last).map(|(a, b)| a + (b - a) * stretch).collect()]
        };
        Self(model.inputs.iter().map(ends).collect())
    }
}

impl<'a> Probe<'a> {
    pub fn new(model: &'a Definition, timing: Timing) -> Self {
        let (count, clamps) = (model.graph.nodes.len(), timing == Timing::Immediate);
        let (values, stamps) = (vec![Vec::new(); count], vec![0; count]);
        Self { model, clamps, share: 0.0, values, stamps, visit: 0 }
    }

    /// Goes to this share of the way along a line, and forgets what it had computed.
    pub fn move_to(&mut self, share: f64) {
        (self.share, self.visit) = (share, self.visit + 1);
    }

    /// A node's value. Its time is in proportion to the nodes that it needs and that are not known.
    pub fn value(&mut self, line: &Line, node: NodeId) -> &[f64] {
        let mut stack = vec![node];
        while let Some(&id) = stack.last() {
            let depth = stack.len();
            if self.stamps[id.index()] != self.visit {
                let needs = self.needs(id).into_iter();
                stack.extend(needs.filter(|need| self.stamps[need.index()] != self.visit));
                if stack.len() > depth {
                    continue;
                }
                self.values[id.index()] = self.compute(line, id);
                self.stamps[id.index()] = self.visit;
            }
            stack.pop();
        }
        &self.values[node.index()]
    }

    /// A node's operands, or the bounds of an action that is held within them.
    fn needs(&self, id: NodeId) -> Vec<NodeId> {
        match self.model.graph[id].op {
            Op::Input(slot) => match self.model.inputs[slot as usize] {
                Role::Action(i) if self.clamps => {
                    vec![self.model.actions[i].low, self.model.actions[i].high]
                }
                _ => Vec::new(),
            },
            ref op => op.operands(),
        }
    }

    fn compute(&self, line: &Line, id: NodeId) -> Vec<f64> {
        let Op::Input(slot) = self.model.graph[id].op else {
            return self.model.graph.interpret_node(id, &self.values);
        };
        let [first, last] = &line.0[slot as usize];
        let blend = first.iter().zip(last).map(|(a, b)| a + (b - a) * self.share);
        let [low, high] = self.needs(id)[..] else { return blend.collect() };
        let [low, high] = [low, high].map(|end| self.values[end.index()].iter().cycle());
        blend.zip(low.zip(high)).map(|(level, (&low, &high))| level.max(low).min(high)).collect()
    }
}

fn parts(mut all: &[f64], lens: impl Iterator<Item = usize>) -> Vec<&[f64]> {
    lens.map(|len| all.split_off(..len).expect("a step has every element")).collect()
}

/// One step's noise, moved away from the other's wherever its law has no ends, so that rare events show.
fn extreme(model: &Definition, step: &Step, other: &Step) -> Vec<f64> {
    let laws = model.noises.iter().flat_map(|noise| vec![&noise.law; noise.len]);
    let widen = |((&own, &other), law): ((&f64, &f64), &Law)| match law {
        Law::Normal { .. } | Law::StudentT { .. } => 2.0 * own - other,
        Law::LogNormal { .. } => own * own / other,
        Law::Exponential { .. } | Law::Gamma { .. } => 2.0 * own,
        _ => own,
    };
    step.noise.iter().zip(&other.noise).zip(laws).map(widen).collect()
}
