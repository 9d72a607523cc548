//! Each named algorithm against the bundled models' optima, which `benches/peers/optimum.py` gives.

use std::ops::ControlFlow::Continue;

use costate::{
    engine::{Device, Hardware},
    solver::{Activation, Algorithm, Optimizer, Settings, train},
};
use costate_models::{Bakery, GasStorage, Hedging, Hjb, LostSales, Lq, MaxCall, Microgrid};
use costate_sdk::{Definition, Mdp};

use crate::{NAMED, act, device, solve, using, value};

/// A model, its optimum, and the cost to reach: 98% of the way from doing nothing.
fn cases() -> [(Definition, f64, f64); 3] {
    let case = |model: costate_sdk::Result<Definition>, optimum: f64, idle: f64| {
        (model.unwrap(), optimum, optimum + 0.02 * (idle - optimum))
    };
    [
        case(Lq { dim: 1, ..Lq::default() }.trace(), 5.43301, 9.98632),
        case(Hjb { dim: 2, ..Hjb::default() }.trace(), 0.4179, 0.6477),
        (Hedging::default().trace().unwrap(), 0.10789, 0.15),
    ]
}

fn check(device: Device, algorithm: Algorithm, (model, optimum, limit): &(Definition, f64, f64)) {
    let hardware = Hardware { device, threads: None };
    let policy = train(model, &using(algorithm), hardware, &mut |_| Continue(())).unwrap();
    assert_eq!(policy.provenance.algorithm, algorithm.to_string());
    assert_eq!(policy.provenance.device, device.to_string());
    let value = value(&policy, 1_000_000);
    let context = format!("{} by {algorithm} on {device}: {value:?}", model.name);
    assert!(value.high <= *limit, "{context}");
    assert!(value.mean >= optimum - 4.0 * value.std_error, "{context}");
}

#[test]
#[ignore = "slow"]
fn each_algorithm_is_near_optimal() {
    for case in &cases() {
        NAMED.into_iter().for_each(|algorithm| check(device(), algorithm, case));
    }
}

#[cfg(feature = "torch")]
#[test]
fn hybrid_now_hedges_on_libtorch() {
    check(Device::TorchCpu, Algorithm::HybridNow, &cases()[2]);
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "takes minutes"]
fn each_algorithm_is_near_optimal_on_libtorch() {
    for case in &cases() {
        NAMED.into_iter().for_each(|algorithm| check(Device::TorchCpu, algorithm, case));
    }
}

/// With default settings, the value lies between the `limit` and the optimum, within its error.
fn check_default(model: impl Mdp, limit: f64, optimum: f64, paths: u64) {
    let value = value(&solve(&model.trace().unwrap(), &Settings::default()), paths);
    let reach = 3.0 * value.std_error;
    assert!(reach < (limit - optimum).abs(), "too few paths: {value:?}");
    let range = limit.min(optimum) - reach..limit.max(optimum) + reach;
    assert!(range.contains(&value.mean), "{value:?} is outside {range:?}");
}

#[test]
fn defaults_solve_hedging() {
    check_default(Hedging::default(), 0.109, 0.10789, 8_000_000);
}

#[test]
fn defaults_solve_gas_storage() {
    check_default(GasStorage::default(), 0.115, 0.1217, 200_000);
}

#[test]
fn defaults_solve_the_microgrid() {
    check_default(Microgrid::default(), 32.87, 32.83, 8_000_000);
}

#[test]
fn defaults_solve_max_call() {
    check_default(MaxCall::default(), 26.13, 26.174, 8_000_000);
}

#[test]
fn defaults_solve_lost_sales() {
    check_default(LostSales { lead_time: 4, ..LostSales::default() }, 200.15, 199.938, 1_000_000);
}

#[test]
fn defaults_solve_the_bakery() {
    let policy = solve(&Bakery::default().trace().unwrap(), &Settings::default());
    assert_eq!(act(&policy, 0, &[]), [53.0]);
}

#[test]
fn every_setting_still_learns() {
    let (model, _, limit) = &cases()[0];
    let base = using(Algorithm::HybridNow);
    let optimizers = [Optimizer::Rmsprop, Optimizer::Adagrad, Optimizer::Sgd];
    let activations = [Activation::Relu, Activation::Elu, Activation::Sigmoid];
    let settings = (optimizers.map(|optimizer| Settings { optimizer, ..base.clone() }).into_iter())
        .chain(activations.map(|activation| Settings { activation, ..base.clone() }))
        .chain([vec![], vec![7, 20, 5]].map(|w| Settings { widths: Some(w), ..base.clone() }))
        .chain([Settings { batch: Some(37), rate: Some(0.005), seed: 9, ..base.clone() }]);
    for settings in settings {
        let value = value(&solve(model, &settings), 200_000);
        assert!(value.mean <= *limit, "{settings:?}: {value:?}");
    }
}

#[test]
fn the_budget_caps_the_steps() {
    let settings = Settings { max_steps: Some(10), passes: Some(2), ..using(Algorithm::Nncontpi) };
    // Two passes and the value's, over six dates.
    assert_eq!(solve(&cases()[2].0, &settings).provenance.steps, 10 * (2 + 1) * 6);
}
