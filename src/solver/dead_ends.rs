//! Puts a price on states that have no feasible action, so that training steers away from them.
//!
//! A requirement is a condition, which has no slope. So each comparison in it is replaced by its
//! *slack*, by how much it holds, and a step pays in proportion to any slack below zero. The path then
//! goes on, as an ending might be a way to escape later costs.

use costate_sdk::{
    Definition,
    graph::{Binary, Node, NodeId, Number, Op, Reduce, Unary},
    model::{Constraint, Role},
};

use super::{
    plan::Plan,
    tuning::{CAUTION_GROWTH, DEAD_END_MARGIN, DEAD_END_WEIGHT},
};
use crate::{Result, engine::Precision, statistics::Moments};

/// A slack within this share of its deviation from zero is on its edge.
const ON_THE_EDGE: f64 = 1e-3;
/// More deviations than a slack has.
const OUT_OF_REACH: f64 = 1e3;

/// The model, with a penalty on each requirement as high as the plan's caution.
pub fn priced(model: Definition, plan: &Plan) -> Result<Definition> {
    let Some([weight, margin]) = weight_and_margin(plan) else { return Ok(model) };
    let mut pricing = Pricing::new(model, plan, margin)?;
    for requirement in pricing.model.requirements.clone() {
        let slack = pricing.slack(requirement.met, 1.0);
        let shortfall = pricing.with(Binary::Min, slack, 0.0);
        // However narrowly it fails, it pays as for missing by a margin.
        let failed = pricing.with(Binary::Sub, requirement.met, 1.0);
        let failed = pricing.with(Binary::Mul, failed, margin);
        let breach = pricing.push(Op::Binary(Binary::Add, shortfall, failed), 1);
        let penalty = pricing.with(Binary::Mul, breach, -weight);
        let breach = pricing.push(Op::Unary(Unary::Neg, breach), 1);
        pricing.model.constraints.push(Constraint { name: requirement.name, breach, penalty });
    }
    Ok(pricing.model)
}

/// The model, with requirements that keep half the plan's margin, if it has one.
///
/// No number of paths shows that a policy never meets a dead end. That they all keep well clear is far
/// better evidence than that none met one.
pub fn tightened(model: &Definition, plan: &Plan) -> Result<Option<Definition>> {
    let Some([_, margin]) = weight_and_margin(plan) else { return Ok(None) };
    let mut pricing = Pricing::new(model.clone(), plan, margin / 2.0)?;
    for index in 0..model.requirements.len() {
        let slack = pricing.slack(model.requirements[index].met, 1.0);
        let breach = pricing.push(Op::Unary(Unary::Neg, slack), 1);
        pricing.model.requirements[index].met = pricing.with(Binary::LessOrEqual, breach, 0.0);
    }
    Ok(Some(pricing.model))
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
