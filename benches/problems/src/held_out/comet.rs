//! Spacecraft guidance. Distances are in kilometres, and speeds and costs in metres a second.

use costate_sdk::prelude::*;

/// The days from each chance to burn until the next, or until arrival.
const DAYS: [f64; 10] = [8.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.5, 0.3, 0.2];
/// The kilometres that a metre a second covers in a day.
const KM_A_DAY: f64 = 86.4;
/// The standard deviation of the push along each axis, in metres a second a day.
const PUSH: f64 = 0.03;

/// A probe corrects its course to pass within 15 km of a point beside a comet, whose jets push it
/// about. An early burn is cheap, but its own error and the later jets undo some of it. The states
/// are departures from the planned path.
pub fn comet(m: &Model) {
    m.horizon(DAYS.len());
    let scatter = |name: &str, spread: f64| {
        m.state(name, m.draw(&format!("first_{name}"), Normal::new([0.0; 3], [spread; 3])))
    };
    let offset = scatter("offset", 600.0);
    let velocity = scatter("velocity", 0.3);
    let push = scatter("push", PUSH);
    let burn = m.actions("burn", 3, -5.0..=5.0);

    let days = m.series(DAYS);
    let error = 0.04 * burn.norm() * m.noises("execution", 3, Normal::standard());
    let coasting = velocity + burn + error;
    m.next(offset, offset + KM_A_DAY * days * (coasting + 0.5 * days * push));
    m.next(velocity, coasting + days * push);
    let memory = (-days / 5.0).exp();
    let gust = PUSH * (1.0 - memory.square()).sqrt() * m.noises("jets", 3, Normal::standard());
    m.next(push, memory * push + gust);

    m.cost(burn.norm());
    m.terminal_cost(0.2 * (offset.norm() - 15.0).max(0.0));
}
