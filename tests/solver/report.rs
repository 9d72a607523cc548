//! What the model check reports.

use costate::{
    Error,
    check::{Report, check},
    engine::Precision,
};
use costate_sdk::prelude::*;

use crate::{assert_near, define};

fn report(horizon: usize, body: impl FnOnce(&Model)) -> Report {
    check(&define(horizon, body), 0, None, &|| Ok(())).unwrap()
}

#[test]
fn a_sound_model_has_ranges_and_no_faults() {
    let report = report(4, |m| {
        let clock = m.state("clock", 10.0);
        m.next(clock, clock + 2.0);
        m.reward(clock + m.switch("bonus"));
    });
    let ranges: Vec<_> = report.extents.iter().map(|e| (&*e.name, e.low, e.high)).collect();
    assert_eq!(ranges, [("clock", 10.0, 16.0), ("bonus", 0.0, 1.0), ("reward", 10.0, 17.0)]);
    assert_near(report.extents[0].moments.mean(), 13.0, 1e-9);
    assert_eq!((report.not_finite, report.infeasible), (None, None));
    assert!(report.unused.is_empty() && report.jumps.is_empty() && report.obstacle.is_none());
    assert_eq!(report.precision, Precision::Float32);
}

#[test]
fn the_first_nan_is_traced_to_its_operation_and_line() {
    let line = line!() + 4;
    let report = report(4, |m| {
        let level = m.state("level", 1.5);
        m.next(level, level - 1.0);
        let outflow = level.sqrt();
        m.cost(3.0 * outflow.exp() + m.action("a", ..).square());
    });
    let (message, _) = report.not_finite.unwrap();
    for part in ["date 2", "sqrt(-0.5)", &format!("report.rs:{line}"), "level = -0.5"] {
        assert!(message.contains(part), "{message}");
    }
    assert!(matches!(report.obstacle, Some(Error::Diverged { date: 2, .. })));
}

#[test]
fn a_nan_in_a_constraint_is_traced_too() {
    let report = report(2, |m| {
        let (level, a) = (m.state("level", -1.0), m.action("a", ..));
        m.next(level, level);
        m.cost(a.square());
        m.balance("head", a - level.ln(), 0.1, 1.0);
    });
    let (message, _) = report.not_finite.unwrap();
    assert!(message.contains("ln(-1)") && message.contains("report.rs:"), "{message}");
}

#[test]
fn a_nan_in_a_branch_not_taken_is_no_fault() {
    let report = report(4, |m| {
        let x = m.state("x", 0.0);
        m.next(x, x + m.noise("e", Normal::standard()));
        m.cost(x.gt(0.0).select(x.sqrt(), 0.0) + m.action("a", ..).square());
    });
    assert_eq!(report.not_finite, None);
}

#[test]
fn inputs_that_reach_no_cost_are_listed() {
    let report = report(3, |m| {
        let (x, drift, diary) = (m.state("x", 0.0), m.state("drift", 1.0), m.state("diary", 0.0));
        let (a, _) = (m.action("a", ..), m.action("spare", ..));
        m.next(x, x + a + m.noise("e", Normal::new(drift, 1.0)));
        m.next(drift, 0.5 * drift);
        m.next(diary, diary + x + m.noise("ink", Normal::standard()));
        m.terminal_cost(x.square());
    });
    assert_eq!(report.unused, ["diary", "spare", "ink"]);
}

#[test]
fn states_with_no_feasible_action_are_counted_but_no_obstacle() {
    let report = report(2, |m| {
        let demand = m.state("demand", 1.0);
        m.next(demand, m.noise("e", Uniform::new(0.0, 4.0)));
        m.cost(m.action("supply", (demand, 3.0)));
    });
    let (message, count) = report.infeasible.unwrap();
    assert!(message.contains("supply") && message.contains("demand = 3."), "{message}");
    assert_near(count as f64 / report.steps as f64, 0.125, 0.04);
    assert!(report.obstacle.is_none());
}

#[test]
fn float64_is_chosen_only_where_float32_loses_the_signal() {
    let precision = |start: f64, constant: f64| {
        let report = report(3, |m| {
            let (x, a) = (m.state("x", start + 18.0), m.action("a", ..));
            m.next(x, x + a);
            m.cost(constant + a.square() + (x - start).square());
        });
        report.precision
    };
    assert_eq!(precision(100.0, 100.0), Precision::Float32);
    assert_eq!([precision(1e9, 0.0), precision(0.0, 1e9)], [Precision::Float64; 2]);
}

#[test]
fn the_check_can_be_cancelled() {
    let model = define(4, |m| m.cost(m.action("push", -1.0..=1.0).square()));
    assert!(matches!(check(&model, 0, None, &|| Err(Error::Cancelled)), Err(Error::Cancelled)));
}
