//! A state between the evenly spaced points that training met is flagged.

use std::sync::Arc;

use costate::{
    policy::{Actor, Policy},
    solver::{Algorithm, Settings},
};
use costate_models::GasStorage;
use costate_sdk::{Definition, prelude::*};

use crate::{define, estimate, solve, starting, using};

fn briefly(model: &Definition) -> Policy {
    solve(model, &Settings { passes: Some(1), max_steps: Some(20), ..using(Algorithm::HybridNow) })
}

fn is_flagged(policy: &Policy, state: &[f64]) -> bool {
    !Actor::new(Arc::new(policy.clone())).unwrap().act(4, state, 1).unwrap().outside.is_empty()
}

#[test]
fn a_stock_that_no_lots_add_up_to_is_outside_coverage() {
    let policy = briefly(&GasStorage { horizon: 8, ..GasStorage::default() }.trace().unwrap());
    let stored = Policy::from_bytes(&policy.to_bytes()).unwrap();
    let flags = [4.0, 4.0001, 4.02, 4.2].map(|stock| is_flagged(&stored, &[5.0, stock]));
    assert_eq!(flags, [false, false, true, false]);
    assert_eq!(estimate(&policy, &starting(4, &[5.0, 4.02])).unwrap().outside_share, 1.0);
}

#[test]
fn a_typical_range_covers_what_lies_between() {
    let model = define(8, |m| {
        let stock = m.state("stock", 4.0);
        let flow = m.choice("trade", [("buy", 1.0), ("sell", -1.0)]);
        m.typical(stock, 0.0..=8.0);
        m.next(stock, stock + flow);
        m.cost((stock - 5.0).square());
    });
    assert!(!is_flagged(&briefly(&model), &[4.4]));
}
