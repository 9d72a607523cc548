//! A time budget or a cancel ends training in whatever phase it comes.

use std::ops::ControlFlow::{Break, Continue};

use costate::{
    Error,
    risk::Risk,
    solver::{Progress, Settings, Stop, train},
};
use costate_models::LostSales;
use costate_sdk::Mdp;

use crate::{define, hardware, solve, value};

#[test]
fn with_no_time_to_learn_a_long_horizon_gets_its_rule() {
    let model = LostSales { horizon: 2000, ..LostSales::default() }.trace().unwrap();
    for risk in [None, Some(Risk::Cvar(0.9))] {
        let policy =
            solve(&model, &Settings { time_budget: Some(1e-6), risk, ..Settings::default() });
        let made = &policy.provenance;
        assert_eq!(
            (&*made.algorithm, made.stop, made.steps),
            ("rule:base-stock", Stop::TimeBudget, 0)
        );
        assert!(value(&policy, 100).mean < 5.0 * 2000.0);
    }
}

#[test]
fn with_no_time_to_learn_many_switches_stay_off() {
    let model = define(10, |m| m.cost(m.switches("on", 200).sum()));
    let policy = solve(&model, &Settings { time_budget: Some(1e-6), ..Settings::default() });
    assert_eq!((policy.provenance.stop, value(&policy, 10).mean), (Stop::TimeBudget, 0.0));
}

#[test]
fn with_no_time_to_learn_many_coupled_switches_meet_their_count() {
    let model = define(2, |m| {
        let on = m.switches("on", 100);
        m.require("count", on.sum().eq(37.0));
        m.cost(on.sum());
    });
    let policy = solve(&model, &Settings { time_budget: Some(1e-6), ..Settings::default() });
    assert_eq!(value(&policy, 10).mean, 74.0);
}

#[test]
fn every_phase_can_be_cancelled_and_nothing_runs_after() {
    let model = LostSales { horizon: 4, ..LostSales::default() }.trace().unwrap();
    let settings = Settings { max_steps: Some(20), ..Settings::default() };
    let mut phases = Vec::new();
    let mut note = |progress: &Progress| {
        phases.push(progress.phase.clone());
        Continue(())
    };
    train(&model, &settings, hardware(), &mut note).unwrap();
    phases.dedup();
    assert!(phases.len() >= 6, "{phases:?}");
    for phase in phases {
        let mut calls = 0;
        let outcome = train(&model, &settings, hardware(), &mut |progress| {
            calls += usize::from(calls > 0 || progress.phase == phase);
            if calls < 2 { Continue(()) } else { Break(()) }
        });
        assert!(matches!(outcome, Err(Error::Cancelled)) && calls == 2, "{phase}: {calls} calls");
    }
}
