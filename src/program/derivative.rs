//! The derivative of each element-wise operation.
//!
//! Every rule multiplies by [`Binary::Chain`], for which zero wins over NaN and infinity. A branch
//! that a select does not take receives a zero adjoint, so nothing in it can spoil a gradient.

use std::f64::consts::TAU;

use costate_sdk::{
    Expr,
    graph::{Binary, Unary},
};

/// The share of the gradient that reaches an output while it is clamped.
const TETHER_LEAK: f64 = 0.25;

/// The adjoint of `x`, given that of `y = op(x)`. `None` stands for zero.
pub fn unary(op: Unary, x: Expr, y: Expr, adjoint: Expr) -> Option<Expr> {
    let slope = match op {
        Unary::Floor | Unary::StopGradient => return None,
        Unary::Neg => return Some(-adjoint),
        Unary::Tether => return Some(tether(x, adjoint)),
        Unary::Abs => x.sign(),
        Unary::Sqrt => 0.5 / y,
        Unary::Exp => y,
        Unary::Ln => 1.0 / x,
        Unary::Sin => x.cos(),
        Unary::Cos => -x.sin(),
        Unary::Tanh => 1.0 - y.square(),
        Unary::Sigmoid => y * (1.0 - y),
        Unary::Silu => x.unary(Unary::SiluSlope),
        Unary::SiluSlope => {
            let s = x.sigmoid();
            2.0 * s * (1.0 - s) + (1.0 - 2.0 * s) * (y - s)
        }
        Unary::NormalCdf => (-0.5 * x.square()).exp() / TAU.sqrt(),
        Unary::NormalQuantile => (0.5 * y.square()).exp() * TAU.sqrt(),
    };
    Some(chain(adjoint, slope))
}

/// The adjoints of `a` and `b`, given that of `y = op(a, b)`. `None` stands for zeros.
pub fn binary(op: Binary, a: Expr, b: Expr, y: Expr, adjoint: Expr) -> Option<[Expr; 2]> {
    let slopes = match op {
        Binary::Less | Binary::LessOrEqual | Binary::Equal => return None,
        Binary::Add => return Some([adjoint, adjoint]),
        Binary::Sub => return Some([adjoint, -adjoint]),
        Binary::ClipGradient => {
            return Some([adjoint.eq(adjoint).select(adjoint.clamp(-b, b), 0.0), 0.0.into()]);
        }
        Binary::Min | Binary::Max => {
            let first = if op == Binary::Min { a.le(b) } else { a.ge(b) };
            return Some([first.select(adjoint, 0.0), first.select(0.0, adjoint)]);
        }
        Binary::Mul | Binary::Chain => [b, a],
        Binary::Div => [1.0 / b, -y / b],
        Binary::Pow => [chain(b, a.pow(b - 1.0)), chain(y, a.ln())],
        Binary::Atan2 => {
            let inverse = 1.0 / (a.square() + b.square());
            [chain(b, inverse), chain(-a, inverse)]
        }
    };
    Some(slopes.map(|slope| chain(adjoint, slope)))
}

fn chain(adjoint: Expr, slope: Expr) -> Expr {
    adjoint.binary(Binary::Chain, slope)
}

/// A clamp has no gradient, so an output that is clamped at one date would stay stuck at every
/// date warm-started from it. Letting the gradient g through, with a pull of |g| per unit of
/// `excess`, holds the output within one unit of its bound and in any units of cost. It leaves the
/// bound exactly when the mean gradient points inwards, so noise does not bias the action.
fn tether(excess: Expr, adjoint: Expr) -> Expr {
    excess.eq(0.0).select(0.0, TETHER_LEAK * (adjoint + adjoint.abs() * excess))
}
