//! Rewrites that hold for every value, NaN included, applied as each node is recorded.

use crate::graph::{Binary, Graph, NodeId, Number, Op, Reduce, Unary};

pub(super) enum Simplified {
    Existing(NodeId),
    New(Op),
}

impl Graph {
    pub(super) fn simplify(&self, op: Op, len: usize) -> Simplified {
        if let Some(value) = self.fold(&op) {
            return Simplified::New(Op::Scalar(Number(value)));
        }
        match self.unchanged_operand(&op) {
            Some(operand) if self[operand].len == len => Simplified::Existing(operand),
            _ => self.part_of_concat(&op, len).map_or(Simplified::New(op), Simplified::Existing),
        }
    }

    /// A node's value, if it is a constant scalar.
    pub fn constant(&self, id: NodeId) -> Option<f64> {
        match self[id].op {
            Op::Scalar(Number(value)) => Some(value),
            _ => None,
        }
    }

    fn fold(&self, op: &Op) -> Option<f64> {
        match *op {
            Op::Unary(op, a) => Some(op.apply(self.constant(a)?)),
            Op::Binary(op, a, b) => Some(op.apply(self.constant(a)?, self.constant(b)?)),
            Op::Vector(table) if self[table].values.len() == 1 => Some(self[table].values[0]),
            _ => None,
        }
    }

    /// The operand that `op` returns as it is, provided that their lengths agree.
    fn unchanged_operand(&self, op: &Op) -> Option<NodeId> {
        use Binary::{Add, Chain, Div, Max, Min, Mul, Pow, Sub};
        let is = |id, value| self.constant(id) == Some(value);
        match *op {
            Op::Binary(Add | Sub, a, b) if is(b, 0.0) => Some(a),
            Op::Binary(Add, a, b) if is(a, 0.0) => Some(b),
            Op::Binary(Mul | Chain | Div | Pow, a, b) if is(b, 1.0) => Some(a),
            Op::Binary(Mul | Chain, a, b) if is(a, 1.0) => Some(b),
            Op::Binary(Max, a, b) if is(b, f64::NEG_INFINITY) => Some(a),
            Op::Binary(Min, a, b) if is(b, f64::INFINITY) => Some(a),
            Op::Select(_, a, b) if a == b => Some(a),
            Op::Select(c, a, b) => self.constant(c).map(|c| if c != 0.0 { a } else { b }),
            Op::Slice(a, _) | Op::Repeat(a) | Op::Reduce(Reduce::Sum | Reduce::Max, a) => Some(a),
            Op::Concat(ref parts) => parts.first().copied(),
            Op::Unary(Unary::Neg, a) => match self[a].op {
                Op::Unary(Unary::Neg, inner) => Some(inner),
                _ => None,
            },
            _ => None,
        }
    }

    /// The part of a concatenation that `op` slices back out of it.
    fn part_of_concat(&self, op: &Op, len: usize) -> Option<NodeId> {
        let &Op::Slice(whole, start) = op else { return None };
        let Op::Concat(parts) = &self[whole].op else { return None };
        let mut end = 0;
        parts.iter().copied().find(|&part| {
            end += self[part].len;
            self[part].len == len && end == start + len
        })
    }
}
