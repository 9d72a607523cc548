//! Reverse-mode differentiation, from graph to graph.

use std::collections::BTreeSet;

use costate_sdk::{
    Expr, Matrix,
    graph::{NodeId, Op, Reduce, Unary},
};

use super::{Spread, Term, derivative};

/// The result of [`differentiate`].
pub struct Gradient {
    /// The gradient for each symbol asked about.
    pub inputs: Vec<Expr>,
    /// The gradient for the weights of the bank asked about.
    pub terms: Vec<Term>,
}

/// Records, in the current trace, the gradient of Σ output · seed for `inputs` and for the weights
/// of `bank`. The result is made of ordinary operations, so it can be differentiated in turn.
///
/// A tether pulls on weights, and is no true slope. So with no `bank` it passes nothing on.
pub fn differentiate(seeds: &[(Expr, Expr)], inputs: &[Expr], bank: Option<usize>) -> Gradient {
    let symbols = seeds.iter().map(|(output, _)| output).chain(inputs);
    let count = symbols.map(|symbol| symbol.id().0 + 1).max().unwrap_or(0);
    let nodes: Vec<Expr> = (0..count).map(|id| Expr::of(NodeId(id))).collect();
    let mut sweep = Sweep {
        active: active_nodes(&nodes, inputs, bank),
        pending: vec![Vec::new(); nodes.len()],
        bank,
        terms: Vec::new(),
    };
    seeds.iter().for_each(|&(output, seed)| sweep.send(output.id(), seed, output.len()));

    let mut adjoints = vec![None; nodes.len()];
    for (&node, slot) in nodes.iter().zip(&mut adjoints).rev() {
        *slot = gather(std::mem::take(&mut sweep.pending[node.id().index()]), node.len());
        if let Some(adjoint) = *slot {
            sweep.propagate(node, adjoint);
        }
    }
    let of = |x: &Expr| adjoints[x.id().index()].unwrap_or_else(|| 0.0.into()).repeat(x.len());
    Gradient { inputs: inputs.iter().map(of).collect(), terms: sweep.terms }
}

/// A contribution to the adjoint of elements `start..end` of a node. A scalar stands for each of
/// them, so that the gradient of a sum is not copied out before it is used.
#[derive(Clone, Copy)]
struct Piece {
    start: usize,
    end: usize,
    adjoint: Expr,
}

struct Sweep {
    active: Vec<bool>,
    pending: Vec<Vec<Piece>>,
    bank: Option<usize>,
    terms: Vec<Term>,
}

impl Sweep {
    fn propagate(&mut self, node: Expr, adjoint: Expr) {
        let len = node.len();
        match node.op() {
            Op::Input(_) | Op::Scalar(_) | Op::Vector(_) => {}
            Op::Lookup(..) | Op::Search(..) | Op::Reduce(Reduce::ArgMax, _) => {}
            Op::Weights(_) => self.add_term(node, adjoint.repeat(len).id(), Spread::Vector),
            Op::Embed(matrix, index) => {
                self.add_term(node, adjoint.repeat(len).id(), Spread::Row(index, matrix.rows));
            }
            Op::Unary(Unary::Tether, _) if self.bank.is_none() => {}
            Op::Unary(op, x) => {
                if let Some(part) = derivative::unary(op, Expr::of(x), node, adjoint) {
                    self.send(x, part, len);
                }
            }
            Op::Binary(op, a, b) => {
                let parts = derivative::binary(op, Expr::of(a), Expr::of(b), node, adjoint);
                for (operand, part) in [a, b].into_iter().zip(parts.into_iter().flatten()) {
                    self.send(operand, part, len);
                }
            }
            Op::Select(condition, a, b) => {
                let is_false = Expr::of(condition).eq(0.0);
                self.send(a, is_false.select(0.0, adjoint), len);
                self.send(b, is_false.select(adjoint, 0.0), len);
            }
            Op::Reduce(Reduce::Sum, x) => self.send(x, adjoint, Expr::of(x).len()),
            Op::Reduce(Reduce::Max, x) => {
                let all = Expr::of(x);
                let at_largest = Expr::positions(all.len()).eq(all.argmax());
                self.send(x, at_largest.select(adjoint, 0.0), all.len());
            }
            Op::Slice(x, start) => self.add(x, Piece { start, end: start + len, adjoint }),
            Op::Concat(parts) => {
                let (whole, mut start) = (Piece { start: 0, end: len, adjoint }, 0);
                for part in parts {
                    let len = Expr::of(part).len();
                    self.send(part, whole.cut(start, start + len), len);
                    start += len;
                }
            }
            Op::Repeat(x) => self.send(x, adjoint, len),
            Op::Product(matrix, x) => {
                let adjoint = adjoint.repeat(len);
                match matrix.transposed {
                    true => self.add_term(node, x, Spread::Outer(adjoint.id())),
                    false => self.add_term(node, adjoint.id(), Spread::Outer(x)),
                }
                self.send(x, Matrix::from(matrix.transpose()) * adjoint, Expr::of(x).len());
            }
        }
    }

    /// Adds to the gradient of the weights that `node` reads, if they are in the bank asked about.
    fn add_term(&mut self, node: Expr, values: NodeId, spread: Spread) {
        if let Some(address) = node.op().weights().filter(|address| Some(address.bank) == self.bank)
        {
            self.terms.push(Term { offset: address.offset, values, spread });
        }
    }

    /// Adds to the adjoint of an operand that was paired with `user_len` elements.
    fn send(&mut self, operand: NodeId, adjoint: Expr, user_len: usize) {
        let end = Expr::of(operand).len();
        let adjoint = match (end == user_len, adjoint.len()) {
            (true, _) => adjoint,
            (false, 1) => adjoint * user_len as f64,
            (false, _) => adjoint.sum(),
        };
        self.add(operand, Piece { start: 0, end, adjoint });
    }

    fn add(&mut self, node: NodeId, piece: Piece) {
        if self.active[node.index()] {
            self.pending[node.index()].push(piece);
        }
    }
}

impl Piece {
    fn cut(self, start: usize, end: usize) -> Expr {
        match self.adjoint.len() {
            1 => self.adjoint,
            _ => self.adjoint.slice(start - self.start..end - self.start),
        }
    }
}

/// Sums the pieces of an adjoint. The partial ones are joined by a single concatenation, so that
/// taking a vector apart element by element has a gradient of linear cost.
fn gather(pieces: Vec<Piece>, len: usize) -> Option<Expr> {
    let (whole, partial): (Vec<Piece>, Vec<Piece>) =
        pieces.into_iter().partition(|piece| piece.end - piece.start == len);
    let joined = (!partial.is_empty()).then(|| {
        let cuts = partial.iter().flat_map(|piece| [piece.start, piece.end]).chain([0, len]);
        let cuts: Vec<usize> = cuts.collect::<BTreeSet<_>>().into_iter().collect();
        Expr::concat(cuts.windows(2).map(|run| {
            let covering = partial.iter().filter(|p| p.start <= run[0] && run[1] <= p.end);
            covering.map(|piece| piece.cut(run[0], run[1])).sum::<Expr>().repeat(run[1] - run[0])
        }))
    });
    whole.iter().map(|piece| piece.adjoint).chain(joined).reduce(|sum, part| sum + part)
}

/// For each node, whether it depends on any of `inputs` or on the weights of `bank`.
fn active_nodes(nodes: &[Expr], inputs: &[Expr], bank: Option<usize>) -> Vec<bool> {
    let mut active = vec![false; nodes.len()];
    inputs.iter().for_each(|input| active[input.id().index()] = true);
    for (index, node) in nodes.iter().enumerate() {
        let op = node.op();
        let trained = op.weights().is_some_and(|address| Some(address.bank) == bank);
        active[index] |= trained || op.operands().iter().any(|operand| active[operand.index()]);
    }
    active
}
