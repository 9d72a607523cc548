//! The plant in plain Rust, with a solver loop, a branch and a black box.

use super::{integrator::integrate, vendor};

/// One step of the plant: the next level, and the step's cost.
pub fn step(level: f64, power: f64, rain: f64) -> (f64, f64) {
    // The pump's flow q solves q + q³ = power.
    let mut flow = power;
    while (flow + flow.powi(3) - power).abs() > 1e-13 {
        flow -= (flow + flow.powi(3) - power) / (1.0 + 3.0 * flow.powi(2));
    }
    let next = integrate(level, |level| {
        let spill = if level > 1.5 { 2.0 * (level - 1.5).powf(1.5) } else { 0.0 };
        flow + rain - 0.6 * level.sqrt() - spill
    });
    (next, (next - 1.4).powi(2) + 0.05 * vendor::wear(power))
}
