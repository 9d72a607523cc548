//! The port of the simulator.

use costate_sdk::prelude::*;

use super::{RAIN, integrator::integrate, vendor};

/// The same plant as a model.
pub fn plant(m: &Model) {
    let level = m.state("level", 0.5);
    let power = m.action("power", 0.0..=2.0);
    let rain = m.noise("rain", Finite::new(RAIN));

    // The solver loop runs as often as its worst case needs.
    let mut flow = power;
    for _ in 0..7 {
        flow -= (flow + flow.powi(3) - power) / (1.0 + 3.0 * flow.powi(2));
    }
    let next = integrate(level, |level| {
        // The branch is a select.
        let spill = level.gt(1.5).select(2.0 * (level - 1.5).pow(1.5), 0.0);
        flow + rain - 0.6 * level.sqrt() - spill
    });
    // The black box is sampled into a curve.
    let powers: Vec<f64> = (0..=200).map(|i| 0.01 * f64::from(i)).collect();
    let wear: Vec<f64> = powers.iter().copied().map(vendor::wear).collect();

    m.next(level, next);
    m.cost((next - 1.4).square() + 0.05 * Curve::new(powers, wear).at(power));
}
