//! Named options, switches, and the requirements that rule options out.

use std::sync::Arc;

use costate::{
    engine::Device,
    policy::Actor,
    solver::{Algorithm, Settings},
};
use costate_models::MaxCall;
use costate_sdk::{Definition, prelude::*};

use crate::{
    act, assert_near, define,
    exact::{backward, expect, least, uniform},
    methods::{Method, test_methods},
    solve, using,
};

test_methods!(slow ten_switches_meet_a_shared_requirement);
test_methods!(
    a_battery_trades_within_its_limits,
    twenty_steps_of_a_fifth_fill_a_tank_of_four,
    a_switch_sets_the_bounds_of_a_level,
);

const PRICES: [(f64, f64); 3] = [(1.0, 0.3), (2.0, 0.4), (4.0, 0.3)];

/// A battery of two cells that trades at independent prices, in the given units.
pub fn battery(state_unit: f64, cost_unit: f64) -> Definition {
    define(5, |m| {
        let (charge, price) = (m.state("charge", 0.0), m.state("price", state_unit));
        let flow = m.choice("trade", [("buy", state_unit), ("hold", 0.0), ("sell", -state_unit)]);
        m.require("cells", (charge + flow).between(0.0, 2.0 * state_unit));
        m.next(charge, charge + flow);
        m.next(price, state_unit * m.noise("quote", Finite::new(PRICES)));
        m.cost(cost_unit / state_unit.powi(2) * price * flow);
    })
}

pub fn battery_optimum() -> f64 {
    let best = |charge: usize, price: f64, later: &[f64]| {
        let reachable = charge.saturating_sub(1)..=(charge + 1).min(2);
        least(reachable.map(|next| price * (next as f64 - charge as f64) + later[next]))
    };
    best(0, 1.0, &backward(4, 3, |charge, later| expect(&PRICES, |p| best(charge, p, later))))
}

fn a_battery_trades_within_its_limits(method: Method) {
    let policy = method.reach(&battery(1.0, 1.0), battery_optimum(), 0.005);
    let states = [[0.0, 1.0], [2.0, 1.0], [0.0, 4.0], [2.0, 4.0]];
    assert_eq!(states.map(|state| act(&policy, 2, &state)[0]), [0.0, 1.0, 1.0, 2.0]);
}

fn twenty_steps_of_a_fifth_fill_a_tank_of_four(method: Method) {
    let model = define(21, |m| {
        let level = m.state("level", 0.0);
        let flow = m.choice("valve", [("shut", 0.0), ("open", 0.2)]);
        m.require("tank", (level + flow).le(4.0));
        m.next(level, level + flow);
        m.reward(flow * (2.0 - m.time() / 21.0));
    });
    let policy = method.reach(&model, 0.2 * (40.0 - 190.0 / 21.0), 1e-4);
    let level = (0..21).fold(0.0, |level, date| level + 0.2 * act(&policy, date, &[level])[0]);
    assert!(level > 4.0, "rounding must overfill the tank, or this proves nothing");
    assert_near(level, 4.0, 1e-12);
}

fn a_switch_sets_the_bounds_of_a_level(method: Method) {
    // Demand is bought at 3, or made at a cost of 2 plus half its square, which pays up to 3 units.
    let model = define(2, |m| {
        let demand = m.state("demand", m.draw("first", Uniform::new(0.0, 4.0)));
        let on = m.switch("generator");
        let power = m.action("power", (0.0, on * demand));
        m.next(demand, m.noise("later", Uniform::new(0.0, 4.0)));
        m.cost(2.0 * on + 0.5 * power.square() + 3.0 * (demand - power));
    });
    let made = |demand: f64| 2.0 + 0.5 * demand.min(3.0).powi(2) + 3.0 * (demand - 3.0).max(0.0);
    let optimum = 2.0 * expect(&uniform(0.0, 4.0), |demand| made(demand).min(3.0 * demand));
    let policy = method.reach(&model, optimum, 0.01);
    assert_eq!([act(&policy, 0, &[0.3]), act(&policy, 0, &[2.0])], [[0.0, 0.0], [1.0, 2.0]]);
    assert_near(act(&policy, 0, &[3.8])[1], 3.0, 0.1);
}

fn ten_switches_meet_a_shared_requirement(method: Method) {
    const SIZES: [f64; 10] = [3.0, 1.0, 4.0, 2.0, 5.0, 1.5, 2.5, 6.0, 3.5, 1.0];
    const COSTS: [f64; 10] = [4.5, 1.0, 4.4, 3.6, 6.0, 3.0, 3.2, 9.6, 4.9, 1.7];
    // Operation by operation, ten take libtorch many minutes. It gets three.
    let count = if method.device == Device::TorchCpu { 3 } else { 10 };
    let (sizes, costs) = (&SIZES[..count], &COSTS[..count]);
    let (low, high) = (0.5 * count as f64, 2.5 * count as f64);
    let model = define(2, |m| {
        let demand = m.state("demand", m.draw("first", Uniform::new(low, high)));
        let on = m.switches("unit", count);
        m.require("capacity", on.dot(sizes).ge(demand));
        m.next(demand, m.noise("later", Uniform::new(low, high)));
        m.cost(on.dot(costs));
    });
    let total = |of: &[f64], set: usize| (0..count).map(|i| of[i] * (set >> i & 1) as f64).sum();
    let sets: Vec<(f64, f64)> =
        (0..1 << count).map(|s| (total(sizes, s), total(costs, s))).collect();
    let cheapest = |demand| least(sets.iter().filter(|set| set.0 >= demand).map(|set| set.1));
    let optimum = 2.0 * expect(&uniform(low, high), cheapest);
    let policy = method.reach(&model, optimum, 0.02 * optimum);
    assert_eq!(act(&policy, 0, &[sizes.iter().sum()]), vec![1.0; count], "this takes all of them");
}

#[test]
fn an_option_that_is_worth_nothing_is_not_exercised() {
    let model = MaxCall { assets: 1, ..MaxCall::default() }.trace().unwrap();
    let policy = solve(&model, &Settings { passes: Some(2), ..using(Algorithm::HybridNow) });
    let actor = Actor::new(Arc::new(policy)).unwrap();
    let prices: Vec<f64> = (55..100).map(f64::from).collect();
    for date in 5..9 {
        assert_eq!(actor.act(date, &prices, prices.len()).unwrap().actions, [0.0; 45], "{date}");
    }
}
