//! The example of `docs/porting.md`: a simulator in plain Rust, and its port.

mod integrator;
mod port;
mod simulator;

use crate::{
    assert_near, define,
    exact::{backward, expect, least},
    methods::{Method, test_methods},
};

test_methods!(slow the_port_trains_to_the_simulators_optimum);

const RAIN: [(f64, f64); 3] = [(0.0, 0.5), (0.2, 0.3), (0.7, 0.2)];
const HORIZON: usize = 6;

/// Stands for a library that takes only numbers.
mod vendor {
    pub fn wear(power: f64) -> f64 {
        power.cosh() - 1.0 + 0.5 * power
    }
}

#[test]
fn the_port_matches_the_simulator_step_for_step() {
    let (model, mut level, mut highest) = (define(HORIZON, port::plant), 0.5, 0.0);
    for i in 0..200 {
        let (power, rain) = (1.0 + (0.3 * i as f64).sin(), RAIN[i % 3].0);
        let ported = model.step(0, &[level], &[power], &[rain]).unwrap();
        let (next, cost) = simulator::step(level, power, rain);
        assert_near(ported.next[0], next, 1e-12);
        assert_near(ported.cost, cost, 1e-5);
        (level, highest) = (next, next.max(highest));
    }
    assert!(highest > 1.5, "the run must take both sides of the branch");
}

fn the_port_trains_to_the_simulators_optimum(method: Method) {
    // Dynamic programming on the simulator, with levels from 0.3 to 2.3 in steps of 0.01.
    let best = |cell: usize, later: &[f64]| {
        let total = |power, rain| {
            let (next, cost) = simulator::step(0.3 + 0.01 * cell as f64, power, rain);
            let at = ((next - 0.3) / 0.01).clamp(0.0, 199.999);
            cost + later[at as usize] * (1.0 - at.fract()) + later[at as usize + 1] * at.fract()
        };
        least((0..=50).map(|i| expect(&RAIN, |rain| total(0.04 * f64::from(i), rain))))
    };
    let optimum = backward(HORIZON, 201, best)[20];
    method.reach(&define(HORIZON, port::plant), optimum, 0.005 * optimum);
}

#[test]
fn the_page_shows_this_code() {
    let page = include_str!("../../../docs/porting.md");
    for file in
        [include_str!("simulator.rs"), include_str!("port.rs"), include_str!("integrator.rs")]
    {
        let code = &file[file.find("///").unwrap()..];
        assert!(page.contains(code), "the page lacks:\n{code}");
    }
}
