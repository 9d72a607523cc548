//! Finds, in a model's own graph, the functions of the state that are worth showing to networks.

use std::collections::HashSet;

use costate_sdk::{
    Definition,
    graph::{Binary, Graph, NodeId, Number, Op, Reduce, Unary},
    model::Role,
};

use super::tuning::MOST_INTERMEDIATES;

/// The model, with the sines and cosines that it takes of its state among its features.
///
/// Such a model repeats itself at every turn, which a network of the bare angle would have to learn
/// turn by turn.
pub fn with_angles(model: &Definition) -> Definition {
    let mut shown = model.clone();
    // Sums and products of states and constants, which are defined in every state.
    let mut is_plain = Vec::new();
    let varies = model.graph.reached_from(|_| true);
    let declared: HashSet<_> = model.features.iter().collect();
    for (id, node) in model.graph.iter() {
        is_plain.push(match node.op {
            Op::Input(slot) => matches!(model.inputs[slot as usize], Role::State(_)),
            Op::Scalar(_) | Op::Vector(_) => true,
            Op::Slice(x, _) | Op::Repeat(x) | Op::Unary(Unary::Neg, x) => is_plain[x.index()],
            Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, a, b) => {
                is_plain[a.index()] && is_plain[b.index()]
            }
            _ => false,
        });
        if let Op::Unary(Unary::Sin | Unary::Cos, angle) = node.op
            && is_plain[angle.index()]
            && varies[angle.index()]
            && !declared.contains(&id)
        {
            shown.features.push(id);
        }
    }
    shown
}

/// The model, with more features: the functions of time and state that bound an action or that it
/// combines with one, such as a price or a net load.
///
/// Only those are taken that a network could not form in one layer, and that are continuous and
/// defined in every state. The choice depends on the graph alone, so other parameters seldom change it.
pub fn with_intermediates(model: &Definition) -> Definition {
    let (graph, kinds) = (&model.graph, dependence(model));
    let acted_on = graph.reached_from(|slot| matches!(model.inputs[slot], Role::Action(_)));
    let (needed, is_summand) = (graph.needed_by(dynamics(model)), summands(model));
    let combining = graph
        .iter()
        .filter(|(id, _)| needed[id.index()] && acted_on[id.index()] && !is_summand[id.index()]);
    let bounds = model.actions.iter().flat_map(|action| [action.low, action.high]);
    let (mut shown, mut seen, mut room) = (model.clone(), HashSet::new(), MOST_INTERMEDIATES);
    for id in bounds.chain(combining.flat_map(|(_, node)| node.op.operands())) {
        if kinds[id.index()] == Dependence::Curved && graph[id].len <= room && seen.insert(id) {
            room -= graph[id].len;
            let feature = finite_or_zero(&mut shown.graph, id);
            shown.features.push(feature);
        }
    }
    shown
}

/// The functions of time alone that the dynamics and costs read, such as a tariff or a season.
pub fn series(model: &Definition) -> Vec<NodeId> {
    let (graph, kinds) = (&model.graph, dependence(model));
    let needed = graph.needed_by(dynamics(model));
    let readers =
        graph.iter().filter(|(id, _)| needed[id.index()] && kinds[id.index()] > Dependence::Time);
    let mut seen = HashSet::new();
    (readers.flat_map(|(_, node)| node.op.operands()).chain(dynamics(model)))
        .filter(|&id| kinds[id.index()] == Dependence::Time && seen.insert(id))
        .collect()
}

/// What a node depends on, and how. Each kind takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    Constant,
    Time,
    /// A fixed linear function of the state and the features, plus any function of time.
    Linear,
    /// Any function of time and state that has no jump and no pole.
    Curved,
    Other,
}

fn dependence(model: &Definition) -> Vec<Dependence> {
    use Dependence::{Constant, Curved, Linear, Other, Time};
    let shown: HashSet<_> = model.features.iter().collect();
    let mut kinds: Vec<Dependence> = Vec::new();
    for (id, node) in model.graph.iter() {
        let of = |operand: NodeId| kinds[operand.index()];
        let most = node.op.operands().into_iter().map(of).max().unwrap_or(Constant);
        kinds.push(match node.op {
            Op::Input(slot) => match model.inputs[slot as usize] {
                Role::Time => Time,
                Role::State(_) => Linear,
                _ => Other,
            },
            _ if most <= Time => most,
            _ if shown.contains(&id) => Linear,
            _ if is_linear(&node.op, |operand| of(operand) == Constant) => most,
            Op::Binary(Binary::Mul | Binary::Min | Binary::Max, ..)
            | Op::Unary(Unary::Abs | Unary::Exp | Unary::Sin | Unary::Cos, _)
            | Op::Unary(Unary::Tanh | Unary::Sigmoid, _)
            | Op::Reduce(Reduce::Max, _) => most.max(Curved),
            Op::Binary(Binary::Div, _, by) | Op::Select(by, ..) if of(by) <= Time => {
                most.max(Curved)
            }
            _ => Other,
        });
    }
    kinds
}

/// Whether an operation is linear in those of its operands that are not constant.
fn is_linear(op: &Op, is_constant: impl Fn(NodeId) -> bool) -> bool {
    match *op {
        Op::Slice(..) | Op::Concat(_) | Op::Repeat(_) | Op::Product(..) => true,
        Op::Unary(Unary::Neg, _) | Op::Reduce(Reduce::Sum, _) => true,
        Op::Binary(Binary::Add | Binary::Sub, ..) => true,
        Op::Binary(Binary::Mul, a, b) => is_constant(a) || is_constant(b),
        Op::Binary(Binary::Div, _, b) => is_constant(b),
        _ => false,
    }
}

/// For each node, whether all that it does is to add terms up into the step's cost. The terms of
/// such a sum do not bear on each other.
fn summands(model: &Definition) -> Vec<bool> {
    let graph = &model.graph;
    let (varies, needed) = (graph.reached_from(|_| true), graph.needed_by(dynamics(model)));
    let mut is_summand = vec![true; graph.nodes.len()];
    for root in dynamics(model).filter(|&root| root != model.cost) {
        is_summand[root.index()] = false;
    }
    for (id, node) in graph.iter().rev().filter(|(id, _)| needed[id.index()]) {
        is_summand[id.index()] &= is_linear(&node.op, |operand| !varies[operand.index()]);
        if !is_summand[id.index()] {
            node.op.operands().into_iter().for_each(|operand| is_summand[operand.index()] = false);
        }
    }
    is_summand
}

/// The functions that a step's outcome depends on.
fn dynamics(model: &Definition) -> impl Iterator<Item = NodeId> {
    (model.states.iter().map(|state| state.next).chain([model.cost]).chain(model.stop))
        .chain(model.constraints.iter().map(|constraint| constraint.penalty))
        .chain(model.actions.iter().flat_map(|action| [action.low, action.high]))
        .chain(model.noises.iter().flat_map(|noise| noise.law.parameters()))
}

/// A new node that is `value`, or zero where that is infinite, as a bound may be at some dates.
fn finite_or_zero(graph: &mut Graph, value: NodeId) -> NodeId {
    let len = graph[value].len;
    let mut push = |op, len| graph.push(op, len);
    let [zero, infinity] = [0.0, f64::INFINITY].map(|number| push(Op::Scalar(Number(number)), 1));
    let size = push(Op::Unary(Unary::Abs, value), len);
    let is_finite = push(Op::Binary(Binary::Less, size, infinity), len);
    push(Op::Select(is_finite, value, zero), len)
}

#[cfg(test)]
mod tests {
    use costate_sdk::{Definition, Model};

    fn define(body: impl FnOnce(&Model)) -> Definition {
        let define = |m: &Model| {
            m.horizon(2);
            body(m);
            Ok(())
        };
        Model::trace("test", "{}".into(), define).unwrap()
    }

    #[test]
    fn only_angles_of_the_state_are_added_and_none_twice() {
        let model = define(|m| {
            let (angle, push) = (m.state("angle", 1.0), m.action("push", ..));
            m.feature(angle.cos());
            m.next(angle, (angle + push).sin() + m.time().sin() + angle.sqrt().sin());
            m.cost(angle.cos() + (2.0 * angle).sin());
        });
        assert_eq!(super::with_angles(&model).features.len(), 2);
    }

    #[test]
    fn prices_and_bounds_are_shown_but_not_sums_jumps_poles_or_terms_of_the_cost() {
        let model = define(|m| {
            let x = m.state("x", 3.0);
            let (tariff, sale) = (m.series([2.0, 5.0]), m.action("sale", (0.0, x.min(1.0))));
            m.next(x, (2.0 * x + 1.0) - sale / x.sqrt() + sale * x.gt(1.0).indicator());
            m.cost(x.square() - (tariff * x) * sale);
        });
        let shown = super::with_intermediates(&model);
        let values = shown.interpret(1, &[3.0], None, None).unwrap();
        let features: Vec<f64> = shown.features.iter().map(|id| values[id.index()][0]).collect();
        assert_eq!(features, [1.0, 15.0]);
        assert_eq!(super::series(&model).len(), 1);
    }
}
