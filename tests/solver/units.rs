//! Policies are as good in awkward units as in natural ones.

use costate::engine::Precision;
use costate_sdk::prelude::*;

use crate::{
    act, assert_near,
    choices::{battery, battery_optimum},
    define,
    methods::{Method, test_methods},
    settings::{REGULATOR_OPTIMUM, regulator},
};

test_methods!(levels_in_any_units, choices_in_any_units, a_small_signal_on_a_large_state);

fn levels_in_any_units(method: Method) {
    for units @ [.., cost] in [[1e4, 1e-4, 1e4], [1e-4, 1e4, 1e-4], [1e4, 1e4, 1e-4]] {
        method.reach(&regulator(units), REGULATOR_OPTIMUM * cost, 0.005 * cost);
    }
}

fn choices_in_any_units(method: Method) {
    for (state, cost) in [(1e4, 1e-4), (1e-4, 1e4)] {
        method.reach(&battery(state, cost), battery_optimum() * cost, 0.005 * cost);
    }
}

fn a_small_signal_on_a_large_state(method: Method) {
    // Float32 cannot tell 1e9 + 18 from 1e9.
    let model = define(2, |m| {
        let (x, a) = (m.state("x", 1e9 + 18.0), m.action("a", ..));
        m.next(x, x + a + m.noise("e", Normal::standard()));
        m.cost(a.square());
        m.terminal_cost((x - 1e9).square());
    });
    let policy = method.reach(&model, 18.0 * 18.0 / 3.0 + 1.5, 0.1);
    assert_eq!(policy.precision, Precision::Float64);
    assert_near(act(&policy, 0, &[1e9 + 18.0])[0], -6.0, 0.2);
}
