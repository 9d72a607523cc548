//! Training and evaluation through the library, on problems with known answers.
//!
//! They run on `cpu`, or on the device that `COSTATE_TEST_DEVICE` names, such as `cuda`.

mod accuracy;
mod acting;
mod baselines;
mod battery;
mod budgets;
mod checkpoints;
mod choices;
mod constraints;
mod contexts;
mod dead_ends;
mod deadlines;
mod episodes;
mod estimates;
mod evaluation;
mod exact;
mod history;
mod intervals;
mod jumps;
mod lattices;
mod laws;
mod methods;
mod paths;
mod pendulum;
mod portfolio;
mod porting;
mod problems;
mod rare;
mod report;
mod risk;
mod robustness;
mod settings;
mod units;
mod values;
mod warm;
mod wholes;

use std::{ops::ControlFlow::Continue, sync::Arc};

use costate::{
    engine::{Device, Hardware},
    evaluate::{Estimate, Query, evaluate},
    paths::Scenario,
    policy::{Actor, Policy},
    solver::{Algorithm, Settings, train},
};
use costate_sdk::{Definition, Model};

const NAMED: [Algorithm; 3] = [Algorithm::Nncontpi, Algorithm::HybridNow, Algorithm::HybridLaterq];

fn device() -> Device {
    std::env::var("COSTATE_TEST_DEVICE").map_or(Device::Cpu, |name| name.parse().unwrap())
}

fn hardware() -> Hardware {
    Hardware { device: device(), threads: None }
}

fn define(horizon: usize, body: impl FnOnce(&Model)) -> Definition {
    let define = |m: &Model| {
        m.horizon(horizon);
        body(m);
        Ok(())
    };
    Model::trace("test", "{}".into(), define).unwrap()
}

fn using(algorithm: Algorithm) -> Settings {
    Settings { algorithm, ..Settings::default() }
}

fn try_solve(model: &Definition, settings: &Settings) -> costate::Result<Policy> {
    train(model, settings, hardware(), &mut |_| Continue(()))
}

fn solve(model: &Definition, settings: &Settings) -> Policy {
    try_solve(model, settings).unwrap()
}

fn estimate(policy: &Policy, query: &Query) -> costate::Result<Estimate> {
    evaluate(policy, query, hardware(), &mut |_| Continue(()))
}

fn value(policy: &Policy, paths: u64) -> Estimate {
    estimate(policy, &Query { paths, ..Query::default() }).unwrap()
}

fn act(policy: &Policy, step: usize, state: &[f64]) -> Vec<f64> {
    Actor::new(Arc::new(policy.clone())).unwrap().act(step, state, 1).unwrap().actions
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

fn starting(step: usize, state: &[f64]) -> Query {
    let scenario = Scenario { step, state: Some(state.into()), ..Scenario::default() };
    Query { scenario, ..Query::default() }
}
