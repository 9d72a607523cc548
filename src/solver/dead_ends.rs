//! Puts a price on states that have no feasible action, so that training steers away from them.
//!
//! A requirement is a condition, which has no slope. So each comparison in it is replaced by its
//! *slack*, by how much it holds, and a step pays in proportion to any slack below zero. The path then
//! goes on, as an ending might be a way to escape later costs.

use std::collections::HashMap;

use costate_sdk::{
    Definition,
    graph::{Binary, Node, NodeId, Number, Op, Reduce, Unary},
    model::{Constraint, Law, Noise, Requirement, Role},
};

use super::{
    plan::Plan,
    tuning::{CAUTION_GROWTH, DEAD_END_MARGIN, DEAD_END_WEIGHT},
};
use crate::{Result, engine::Precision, statistics::Moments};

/// A slack within this share of its deviation from zero is on its edge.
const ON_THE_EDGE: f64 = 1e-3;
/// Every combination of the ends of this many noises is tried. Further ones move along with those.
const MOST_NOISES: usize = 3;
/// An outcome with a lower chance, as in the far tail of a count, is not an end to plan for.
const LEAST_CHANCE: f64 = 1e-7;
/// More deviations than a slack has.
const OUT_OF_REACH: f64 = 1e3;

/// The model, with a penalty on each requirement as high as the plan's caution.
pub fn priced(model: Definition, plan: &Plan) -> Result<Definition> {
    let Some([weight, margin]) = weight_and_margin(plan) else { return Ok(model) };
    let mut pricing = Pricing::new(model, plan, margin)?;
    for Requirement { name, met, .. } in pricing.model.requirements.clone() {
        let slack = pricing.slack(met, 1.0);
        let shortfall = pricing.with(Binary::Min, slack, 0.0);
        // However narrowly it fails, it pays as for missing by a margin.
        let failed = pricing.with(Binary::Sub, met, 1.0);
        let failed = pricing.with(Binary::Mul, failed, margin);
        let surplus = pricing.push(Op::Binary(Binary::Add, shortfall, failed), 1);
        let mut breach = pricing.push(Op::Unary(Unary::Neg, surplus), 1);
        if !pricing.model.inputs_of([met]).iter().any(|role| matches!(role, Role::Action(_))) {
            let later = pricing.a_step_later(breach);
            breach = pricing.at_worst(later);
        }
        let penalty = pricing.with(Binary::Mul, breach, weight);
        pricing.model.constraints.push(Constraint { name, breach, penalty });
    }
    Ok(pricing.model)
}

/// From a [`priced`] model, one whose cost counts the steps that would have led to a dead end had
/// the noise been at its worst. Those are far more common than the steps that meet one, so a few thousand paths
/// can show that a policy is unsafe.
pub fn counting_near_misses(model: &Definition, plan: &Plan) -> Option<Definition> {
    let ([_, margin], mut model) = (weight_and_margin(plan)?, model.clone());
    let own = model.constraints.split_off(model.constraints.len() - model.requirements.len());
    let graph = &mut model.graph;
    let [zero, margin] = [0.0, margin].map(|number| graph.push(Op::Scalar(Number(number)), 1));
    let cost = own.iter().fold(zero, |count, constraint| {
        let misses = graph.push(Op::Binary(Binary::LessOrEqual, margin, constraint.breach), 1);
        graph.push(Op::Binary(Binary::Add, count, misses), 1)
    });
    Some(Definition { cost, terminal_cost: zero, constraints: Vec::new(), ..model })
}

fn weight_and_margin(plan: &Plan) -> Option<[f64; 2]> {
    let retries = plan.caution.checked_sub(1)? as i32;
    let [weight, margin] = CAUTION_GROWTH.map(|growth| growth.powi(retries));
    Some([weight * DEAD_END_WEIGHT * plan.survey.cost_spread, margin * DEAD_END_MARGIN])
}

/// For each comparison in a requirement, its right side less its left on the pilot's steps.
fn gaps(model: &Definition, plan: &Plan) -> Result<Vec<Vec<f64>>> {
    let needed = model.graph.needed_by(model.requirements.iter().map(|rule| rule.met));
    let mut gaps = vec![Vec::new(); needed.len()];
    for step in &plan.survey.steps {
        let values = model.interpret(step.date, &step.state, Some(&step.action), None)?;
        for (id, node) in model.graph.iter().filter(|(id, _)| needed[id.index()]) {
            let Op::Binary(Binary::Less | Binary::LessOrEqual, a, b) = node.op else { continue };
            let [left, right] = [a, b].map(|side| values[side.index()].iter().cycle());
            gaps[id.index()].extend(right.zip(left).take(node.len).map(|(b, a)| b - a));
        }
    }
    Ok(gaps)
}

struct Pricing {
    model: Definition,
    gaps: Vec<Vec<f64>>,
    /// For each node, whether it depends on more than the date.
    varies: Vec<bool>,
    margin: f64,
}

impl Pricing {
    fn new(model: Definition, plan: &Plan, margin: f64) -> Result<Self> {
        let varies = model.graph.reached_from(|slot| model.inputs[slot] != Role::Time);
        Ok(Self { gaps: gaps(&model, plan)?, varies, margin, model })
    }

    /// A node that is above zero where `condition` is true and below where it is false, by about 1 for
    /// a deviation. `sign` is -1 if the requirement wants it false, and else 1.
    fn slack(&mut self, condition: NodeId, sign: f64) -> NodeId {
        let Node { op, len, .. } = self.model.graph[condition].clone();
        let op = match op {
            // No policy can change it, so it must not hide the slope of an alternative to it.
            Op::Binary(Binary::Less | Binary::LessOrEqual, ..)
                if !self.varies[condition.index()] =>
            {
                let side = self.with(Binary::Sub, condition, 0.5);
                return self.with(Binary::Mul, side, OUT_OF_REACH);
            }
            Op::Binary(Binary::Less | Binary::LessOrEqual, a, b) => {
                let (scale, margin) = self.scale_and_margin(condition);
                let gap = self.push(Op::Binary(Binary::Sub, b, a), len);
                let scaled = self.with(Binary::Div, gap, scale);
                return self.with(Binary::Sub, scaled, sign * margin);
            }
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                Op::Binary(op, self.slack(a, sign), self.slack(b, sign))
            }
            Op::Reduce(Reduce::Max, a) => Op::Reduce(Reduce::Max, self.slack(a, sign)),
            Op::Unary(Unary::Neg, a) => Op::Unary(Unary::Neg, self.slack(a, -sign)),
            Op::Binary(Binary::Sub, one, a) if self.model.graph.constant(one) == Some(1.0) => {
                Op::Unary(Unary::Neg, self.slack(a, -sign))
            }
            _ => return self.with(Binary::Sub, condition, 0.5),
        };
        self.push(op, len)
    }

    /// What a scalar function of time and state will be at the next decision, or zero if there is none.
    /// The step that leads to a dead end then pays for it, and no value network need learn its edge.
    fn a_step_later(&mut self, root: NodeId) -> NodeId {
        let time = self.model.input(Role::Time);
        let date = self.with(Binary::Add, time, 1.0);
        let nexts: Vec<NodeId> = self.model.states.iter().map(|state| state.next).collect();
        let later = self.substitute(root, |role| match role {
            Role::State(index) => Some(nexts[index]),
            _ => Some(date),
        });
        let zero = self.push(Op::Scalar(Number(0.0)), 1);
        let goes_on = self.with(Binary::Less, date, self.model.horizon as f64);
        let later = self.push(Op::Select(goes_on, later, zero), 1);
        self.model.stop.map_or(later, |stop| self.push(Op::Select(stop, zero, later), 1))
    }

    /// The greatest of a breach under the noise as it is drawn, and with the bounded noises at their
    /// ends. A breach that only one draw in a thousand shows would weigh a thousandth as much.
    fn at_worst(&mut self, breach: NodeId) -> NodeId {
        let noises = self.model.inputs_of([breach]).into_iter().filter_map(|role| match role {
            Role::Noise(index) => Some((index, self.ends(index)?)),
            _ => None,
        });
        let noises: Vec<(usize, [NodeId; 2])> = noises.collect();
        let corners = if noises.is_empty() { 0 } else { 1 << noises.len().min(MOST_NOISES) };
        (0..corners).fold(breach, |worst, corner: usize| {
            let there = self.substitute(breach, |role| {
                let place = noises.iter().position(|&(index, _)| role == Role::Noise(index))?;
                Some(noises[place].1[corner >> (place % MOST_NOISES) & 1])
            });
            self.push(Op::Binary(Binary::Max, worst, there), 1)
        })
    }

    /// The least and the greatest value of a noise, if it has such.
    fn ends(&mut self, noise: usize) -> Option<[NodeId; 2]> {
        let Noise { len, law, .. } = self.model.noises[noise].clone();
        let mut numbers = |ends: [f64; 2]| ends.map(|end| self.push(Op::Scalar(Number(end)), 1));
        let ends = match law {
            Law::Uniform { low, high } => [low, high],
            Law::Bernoulli { .. } | Law::Beta { .. } => numbers([0.0, 1.0]),
            Law::Finite { outcomes, probabilities } if outcomes[0].len() == 1 => {
                let likely = outcomes.iter().zip(probabilities).filter(|it| it.1 > LEAST_CHANCE);
                let values = likely.map(|(outcome, _)| outcome[0]);
                numbers([values.clone().reduce(f64::min)?, values.reduce(f64::max)?])
            }
            _ => return None,
        };
        let is_whole = |end: NodeId| self.model.graph[end].len == len;
        let ends = ends.map(|end| (end, is_whole(end)));
        Some(
            ends.map(
                |(end, is_whole)| if is_whole { end } else { self.push(Op::Repeat(end), len) },
            ),
        )
    }

    /// A copy of a function, with other nodes in place of some of its inputs.
    fn substitute(&mut self, root: NodeId, other: impl Fn(Role) -> Option<NodeId>) -> NodeId {
        let (needed, mut copies) = (self.model.graph.needed_by([root]), HashMap::new());
        for id in (0..needed.len() as u32).map(NodeId).filter(|id| needed[id.index()]) {
            let Node { mut op, len, .. } = self.model.graph[id].clone();
            op.for_each_operand(|operand| *operand = copies[operand]);
            let copy = match op {
                Op::Input(slot) => other(self.model.inputs[slot as usize]).unwrap_or(id),
                op => self.push(op, len),
            };
            copies.insert(id, copy);
        }
        copies[&root]
    }

    /// A comparison has no margin if the pilot came to its very edge, as a whole number or an emptied
    /// stock does, for that may be the best place to be.
    fn scale_and_margin(&self, comparison: NodeId) -> (f64, f64) {
        let gaps = &self.gaps[comparison.index()];
        let scale = Moments::of_finite(gaps).scale(Precision::Float32);
        let on_the_edge = gaps.iter().filter(|gap| gap.abs() < ON_THE_EDGE * scale).count();
        (scale, if on_the_edge > 1 { 0.0 } else { self.margin })
    }

    fn with(&mut self, op: Binary, node: NodeId, number: f64) -> NodeId {
        let number = self.push(Op::Scalar(Number(number)), 1);
        self.push(Op::Binary(op, node, number), self.model.graph[node].len)
    }

    fn push(&mut self, op: Op, len: usize) -> NodeId {
        self.model.graph.push(op, len)
    }
}
