//! Gives a condition a slope, by replacing each comparison in it with its *slack*: by how much it holds.

use costate_sdk::{
    Definition,
    graph::{Binary, Graph, Node, NodeId, Op, Reduce, Unary},
    model::Role,
};

use super::with;
use crate::{Result, check::Step, engine::Precision, statistics::Moments};

/// A slack within this share of its deviation from zero is on its edge.
const ON_THE_EDGE: f64 = 1e-3;
/// More deviations than a slack has.
const OUT_OF_REACH: f64 = 1e3;

/// What the pilot's steps show of the comparisons in a model's requirements.
pub struct Slacks {
    /// For each comparison, its right side less its left on those steps.
    gaps: Vec<Vec<f64>>,
    /// For each node, whether it depends on more than the date.
    varies: Vec<bool>,
    /// The share of its deviation by which a comparison is to hold.
    margin: f64,
}

impl Slacks {
    pub fn new(model: &Definition, steps: &[Step], margin: f64) -> Result<Self> {
        let needed = model.graph.needed_by(model.requirements.iter().map(|rule| rule.met));
        let mut gaps = vec![Vec::new(); needed.len()];
        for step in steps {
            let values = model.interpret(step.date, &step.state, Some(&step.action), None)?;
            for (id, node) in model.graph.iter().filter(|(id, _)| needed[id.index()]) {
                let Op::Binary(Binary::Less | Binary::LessOrEqual, a, b) = node.op else {
                    continue;
                };
                let [left, right] = [a, b].map(|side| values[side.index()].iter().cycle());
                gaps[id.index()].extend(right.zip(left).take(node.len).map(|(b, a)| b - a));
            }
        }
        let varies = model.graph.reached_from(|slot| model.inputs[slot] != Role::Time);
        Ok(Self { gaps, varies, margin })
    }

    /// Adds a node that is above zero where `condition` is true and below where it is false, by about 1
    /// for a deviation. `sign` is -1 if the requirement wants it false, and else 1.
    pub fn add(&self, graph: &mut Graph, condition: NodeId, sign: f64) -> NodeId {
        let Node { op, len, .. } = graph[condition].clone();
        let op = match op {
            // No policy can change it, so it must not hide the slope of an alternative to it.
            Op::Binary(Binary::Less | Binary::LessOrEqual, ..)
                if !self.varies[condition.index()] =>
            {
                let side = with(graph, Binary::Sub, condition, 0.5);
                return with(graph, Binary::Mul, side, OUT_OF_REACH);
            }
            Op::Binary(Binary::Less | Binary::LessOrEqual, a, b) => {
                let (scale, margin) = self.scale_and_margin(condition);
                let gap = graph.push(Op::Binary(Binary::Sub, b, a), len);
                let scaled = with(graph, Binary::Div, gap, scale);
                return with(graph, Binary::Sub, scaled, sign * margin);
            }
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                Op::Binary(op, self.add(graph, a, sign), self.add(graph, b, sign))
            }
            Op::Reduce(Reduce::Max, a) => Op::Reduce(Reduce::Max, self.add(graph, a, sign)),
            Op::Unary(Unary::Neg, a) => Op::Unary(Unary::Neg, self.add(graph, a, -sign)),
            Op::Binary(Binary::Sub, one, a) if graph.constant(one) == Some(1.0) => {
                Op::Unary(Unary::Neg, self.add(graph, a, -sign))
            }
            _ => return with(graph, Binary::Sub, condition, 0.5),
        };
        graph.push(op, len)
    }

    /// A comparison has no margin if the pilot came to its very edge, as a whole number or an emptied
    /// stock does, for that may be the best place to be.
    fn scale_and_margin(&self, comparison: NodeId) -> (f64, f64) {
        let gaps = &self.gaps[comparison.index()];
        let scale = Moments::of_finite(gaps).scale(Precision::Float32);
        let on_the_edge = gaps.iter().filter(|gap| gap.abs() < ON_THE_EDGE * scale).count();
        (scale, if on_the_edge > 1 { 0.0 } else { self.margin })
    }
}
