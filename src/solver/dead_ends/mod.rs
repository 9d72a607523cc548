//! Puts a price on states that have no feasible action, so that training steers away from them.
//!
//! A step pays in proportion to how far a requirement is from holding. The path then goes on, as an
//! ending might be a way to escape later costs.

mod foresight;
mod slack;

use costate_sdk::{
    Definition,
    graph::{Binary, Graph, NodeId, Number, Op, Unary},
    model::{Constraint, Requirement, Role},
};
use slack::Slacks;

use super::{
    plan::Plan,
    tuning::{CAUTION_GROWTH, DEAD_END_MARGIN, DEAD_END_WEIGHT},
};
use crate::Result;

/// The model, with a last constraint for each requirement, priced as high as the plan's caution.
pub fn priced(mut model: Definition, plan: &Plan) -> Result<Definition> {
    let Some([weight, margin]) = weight_and_margin(plan) else { return Ok(model) };
    let slacks = Slacks::new(&model, &plan.survey.steps, margin)?;
    for Requirement { name, met, .. } in model.requirements.clone() {
        let graph = &mut model.graph;
        let slack = slacks.add(graph, met, 1.0);
        let shortfall = with(graph, Binary::Min, slack, 0.0);
        // However narrowly it fails, it pays as for missing by a margin.
        let failed = with(graph, Binary::Sub, met, 1.0);
        let failed = with(graph, Binary::Mul, failed, margin);
        let surplus = graph.push(Op::Binary(Binary::Add, shortfall, failed), 1);
        let mut breach = graph.push(Op::Unary(Unary::Neg, surplus), 1);
        if !model.inputs_of([met]).iter().any(|role| matches!(role, Role::Action(_))) {
            let later = foresight::a_step_later(&mut model, breach);
            breach = foresight::at_worst(&mut model, later);
        }
        let penalty = with(&mut model.graph, Binary::Mul, breach, weight);
        model.constraints.push(Constraint { name, breach, penalty });
    }
    Ok(model)
}

/// From a [`priced`] model, one whose cost counts the steps that would have led to a dead end had
/// the noise been at its worst. Those are far more common than the steps that meet one, so a few
/// thousand paths can show that a policy is unsafe.
pub fn counting_near_misses(model: &Definition, plan: &Plan) -> Option<Definition> {
    let ([_, margin], mut model) = (weight_and_margin(plan)?, model.clone());
    let own = model.constraints.split_off(model.constraints.len() - model.requirements.len());
    let graph = &mut model.graph;
    let [zero, margin] = [0.0, margin].map(|value| number(graph, value));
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

fn number(graph: &mut Graph, value: f64) -> NodeId {
    graph.push(Op::Scalar(Number(value)), 1)
}

/// Adds an operation on a node and a number.
fn with(graph: &mut Graph, op: Binary, node: NodeId, value: f64) -> NodeId {
    let (other, len) = (number(graph, value), graph[node].len);
    graph.push(Op::Binary(op, node, other), len)
}
