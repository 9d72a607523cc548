//! Training that starts from an earlier policy.

use std::ops::ControlFlow::Continue;

use costate::{
    policy::{Origin, Policy},
    solver::{Activation, Algorithm, Prior, Settings, WarmStart, train_from},
};
use costate_models::{GasStorage, Lq};
use costate_sdk::{Definition, prelude::*};

use crate::{act, assert_near, define, hardware, solve, using, value};

fn resume(
    old: &Policy,
    shift: usize,
    model: &Definition,
    settings: &Settings,
) -> costate::Result<Policy> {
    let start =
        WarmStart { policy: old.clone().into(), origin: Origin { policy: "old:1".into(), shift } };
    train_from(
        Prior { start: Some(&start), checkpoint: None },
        model,
        settings,
        hardware(),
        &mut |_| Continue(()),
    )
}

/// A warm start must take under three quarters of a cold one's steps, and end within `tolerance` of its value.
#[track_caller]
fn assert_saves(old: &Definition, shift: usize, new: &Definition, tolerance: f64) {
    let settings = &Settings::default();
    let (warm, cold) =
        (resume(&solve(old, settings), shift, new, settings).unwrap(), solve(new, settings));
    let [warm_steps, cold_steps] = [&warm, &cold].map(|policy| policy.provenance.steps);
    assert!(warm_steps * 4 < cold_steps * 3, "{warm_steps} steps against {cold_steps}");
    assert_near(value(&warm, 100_000).mean, value(&cold, 100_000).mean, tolerance);
}

#[test]
fn it_saves_steps_when_the_start_and_horizon_change() {
    let [old, new] = [(1.0, 9), (1.3, 8)].map(|(start, horizon)| Lq { dim: 3, start, horizon });
    assert_saves(&old.trace().unwrap(), 1, &new.trace().unwrap(), 0.02);
}

#[test]
fn it_saves_steps_on_a_table_whose_grid_has_shrunk() {
    let [old, new] = [14, 10].map(|horizon| GasStorage { horizon, ..GasStorage::default() });
    assert_saves(&old.trace().unwrap(), 4, &new.trace().unwrap(), 0.003);
}

/// A stock that is to be at each of `targets` in turn.
fn tracker(targets: &[f64]) -> Definition {
    define(targets.len(), |m| {
        let (stock, order) = (m.state("stock", 0.0), m.action("order", ..));
        m.next(stock, stock + order + m.noise("error", Normal::new(0.0, 0.1)));
        m.cost((stock + order - m.series(targets)).square());
    })
}

#[test]
fn each_date_starts_from_a_later_one_or_the_last() {
    let old = solve(&tracker(&[0.5, 0.0, 1.0, 0.7]), &Settings::default());
    let idle = Settings { rate: Some(1e-12), max_steps: Some(1), ..using(Algorithm::HybridNow) };
    let new = resume(&old, 2, &tracker(&[1.0, 0.7, 0.7]), &idle).unwrap();
    for (date, from) in [(0, 2), (1, 3), (2, 3)] {
        assert_near(act(&new, date, &[0.2])[0], act(&old, from, &[0.2])[0], 1e-3);
    }
    assert_eq!(new.provenance.origin, Some(Origin { policy: "old:1".into(), shift: 2 }));
}

#[test]
fn it_catches_up_with_a_model_that_has_moved_far() {
    let old = solve(&tracker(&[0.0, 0.1, 0.0]), &Settings::default());
    let new = resume(&old, 0, &tracker(&[3.0, 6.0, 9.0]), &Settings::default()).unwrap();
    assert_near(value(&new, 10_000).mean, 0.0, 0.005);
}

#[test]
fn a_policy_that_cannot_serve_is_refused_with_the_reason() {
    let lq = |dim| Lq { dim, start: 1.0, horizon: 2 }.trace().unwrap();
    let quick = Settings { max_steps: Some(1), ..Settings::default() };
    let old = solve(&lq(1), &Settings { widths: Some(vec![5]), ..quick.clone() });
    for (model, settings, reason) in [
        (lq(2), quick.clone(), "states"),
        (lq(1), Settings { widths: Some(vec![6]), ..quick.clone() }, "widths [5]"),
        (lq(1), Settings { activation: Activation::Relu, ..quick.clone() }, "activation silu"),
    ] {
        let error = resume(&old, 0, &model, &settings).unwrap_err().to_string();
        assert!(error.contains("cannot start from `old:1`") && error.contains(reason), "{error}");
    }
    assert_eq!(resume(&old, 0, &lq(1), &quick).unwrap().provenance.settings.widths, Some(vec![5]));
}
