//! Gamma variables as smooth functions of their shape and of standard normals.
//!
//! There is no rejection, so a gradient reaches the shape, and mirrored normals give an antithetic pair.

use costate_sdk::Expr;

use super::split;

/// The standard normals that one variable takes.
pub const NORMALS: usize = 4;

/// The logarithms of gamma variables with scale 1, or NaN where `shape` is negative.
///
/// A variable of shape a is one of shape a + 1 times U^(1/a), for a uniform U. Three such steps raise
/// the shape to where Temme's (1992) expansion of the quantile puts probabilities within 1e-4.
pub fn logarithm(shape: Expr, normals: Expr) -> Expr {
    let parts = split(normals, [normals.len() / NORMALS; NORMALS]);
    let raised = shape + (NORMALS - 1) as f64;
    let first = parts[0] / raised.sqrt();
    let corrections = [
        polynomial(first, &[-1.0 / 3.0, 1.0 / 36.0, 1.0 / 1620.0, -7.0 / 6480.0, 5.0 / 18144.0]),
        polynomial(first, &[-7.0 / 405.0, -7.0 / 2592.0, 533.0 / 204_120.0]),
    ];
    let eta = first + (corrections[0] + corrections[1] / raised) / raised;
    // The series of ln λ, where λ - 1 - ln λ = η²/2.
    let series = [0.0, 1.0, -1.0 / 6.0, 1.0 / 36.0, -1.0 / 270.0, 1.0 / 4320.0, 1.0 / 17010.0];
    let step = |(z, k): (&Expr, u32)| z.normal_cdf().ln() / (shape + f64::from(k));
    let steps: Expr = parts[1..].iter().zip(0..).map(step).sum();
    shape.ge(0.0).select(raised.ln() + polynomial(eta, &series) + steps, f64::NAN)
}

/// With these coefficients, from the constant up.
fn polynomial(x: Expr, coefficients: &[f64]) -> Expr {
    let terms = coefficients.iter().rev().map(|&coefficient| Expr::from(coefficient));
    terms.reduce(|higher, coefficient| higher * x + coefficient).expect("there is a coefficient")
}
