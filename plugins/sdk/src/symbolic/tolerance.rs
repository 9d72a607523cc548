//! Comparisons that forgive rounding, so that twenty steps of 0.2 fill a tank of 4.

use std::collections::HashMap;

use super::{Condition, Expr};
use crate::graph::{Binary, NodeId, Op, Reduce, Unary};

/// In a requirement, two sides count as equal when they differ by less than this share of their
/// scale. The scale is the size of the terms that they add up, plus any constant that the same
/// requirement compares them with.
pub const TOLERANCE: f64 = 1e-5;

/// How deep into a sum its terms are sought.
const TERM_DEPTH: usize = 4;

impl Condition {
    /// The condition with each comparison made to within [`TOLERANCE`].
    #[track_caller]
    pub fn lenient(self) -> Self {
        let (mut logic, mut pending) = (Vec::new(), vec![self.0.id()]);
        let mut limits: HashMap<NodeId, f64> = HashMap::new();
        while let Some(id) = pending.pop() {
            if logic.contains(&id) {
                continue;
            }
            logic.push(id);
            match Expr::of(id).op() {
                op if is_connective(&op) => pending.extend(op.operands()),
                Op::Binary(_, a, b) => {
                    for (side, other) in [(a, b), (b, a)] {
                        let limit = Expr::of(other).constant().filter(|limit| limit.is_finite());
                        let largest = limits.entry(side).or_default();
                        *largest = largest.max(limit.map_or(0.0, f64::abs));
                    }
                }
                _ => {}
            }
        }
        logic.sort();
        let mut relaxed: HashMap<NodeId, Expr> = HashMap::new();
        for id in logic {
            let new = match Expr::of(id).op() {
                mut op if is_connective(&op) => {
                    op.for_each_operand(|operand| *operand = relaxed[operand].id());
                    Expr::record(op, 0)
                }
                Op::Binary(op, a, b) => compare(op, a, b, limits[&a].max(limits[&b])),
                _ => Expr::of(id),
            };
            relaxed.insert(id, new);
        }
        Self(relaxed[&self.0.id()])
    }
}

/// Whether an operation, met in a condition, combines other conditions.
fn is_connective(op: &Op) -> bool {
    match *op {
        Op::Binary(Binary::Min | Binary::Max, ..) | Op::Unary(Unary::Neg, _) => true,
        Op::Reduce(Reduce::Max, _) => true,
        Op::Binary(Binary::Sub, one, _) => Expr::of(one).constant() == Some(1.0),
        _ => false,
    }
}

#[track_caller]
fn compare(op: Binary, a: NodeId, b: NodeId, limit: f64) -> Expr {
    let (a, b) = (Expr::of(a), Expr::of(b));
    let scale = size(a, TERM_DEPTH) + size(b, TERM_DEPTH) + limit;
    let slack = scale.lt(f64::INFINITY).select(TOLERANCE * scale, 0.0);
    match op {
        Binary::Less => (a + slack).lt(b).0,
        Binary::Equal => (a - b).abs().le(slack).0,
        _ => a.le(b + slack).0,
    }
}

fn size(x: Expr, depth: usize) -> Expr {
    match x.op() {
        Op::Binary(Binary::Add | Binary::Sub, a, b) if depth > 0 => {
            size(Expr::of(a), depth - 1) + size(Expr::of(b), depth - 1)
        }
        _ => x.abs(),
    }
}
