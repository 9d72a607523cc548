//! States that have no feasible action: training steers away from them, and errors name them.

use std::sync::Arc;

use costate::{Error, policy::Actor, solver::Settings};
use costate_sdk::{Definition, prelude::*};

use crate::{
    define,
    methods::{Method, test_methods},
    solve, try_solve, value,
};

test_methods!(slow a_machine_is_pushed_as_often_as_it_can_be);

/// A machine that no option can run once it has been pushed three times.
fn a_machine_is_pushed_as_often_as_it_can_be(method: Method) {
    let model = define(5, |m| {
        let wear = m.state("wear", 0.0);
        let push = m.switch("push");
        m.require("intact", wear.le(2.0));
        m.next(wear, wear + push);
        m.reward(1.0 + 1000.0 * push);
    });
    // The third push is free at the last date.
    let policy = method.reach(&model, 3005.0, 1e-6);
    assert_names_dead_end(method.estimate(&policy, &crate::starting(3, &[3.0])).unwrap_err());
    assert_names_dead_end(Actor::new(Arc::new(policy)).unwrap().act(3, &[3.0], 1).unwrap_err());
}

#[test]
fn a_dead_end_that_no_policy_avoids_fails_training() {
    let doomed = define(5, |m| {
        let wear = m.state("wear", 0.0);
        m.require("intact", wear.le(2.0));
        m.next(wear, wear + 1.0);
        m.cost(m.action("push", 0.0..=1.0));
    });
    let brief = Settings { max_steps: Some(8), passes: Some(1), ..Settings::default() };
    assert_names_dead_end(try_solve(&doomed, &brief).unwrap_err());
}

#[test]
fn a_deadline_that_random_actions_miss_is_met() {
    let model = define(12, |m| {
        let (done, work) = (m.state("done", 0.0), m.action("work", 0.0..=1.0));
        m.require("in time", m.time().lt(11.0) | done.ge(9.5));
        m.next(done, done + work);
        m.cost(work.square());
    });
    assert_within(&model, 9.5 * 9.5 / 11.0, 0.015);
}

#[test]
fn bounds_do_not_cross_under_the_worst_noise() {
    // Selling is best done at once, but a unit must be left for the next date, whatever leaks.
    let model = define(2, |m| {
        let stock = m.state("stock", 10.0);
        let sold = m.action("sold", (1.0, stock));
        m.next(stock, stock - sold - m.noise("leak", Uniform::new(0.0, 2.0)));
        m.reward(sold * m.series([3.0, 1.0]));
    });
    assert_within(&model, 3.0 * 7.0 + 2.0, 0.015);
}

/// Evaluate fails if any path meets a dead end.
#[track_caller]
fn assert_within(model: &Definition, optimum: f64, share: f64) {
    let found = value(&solve(model, &Settings::default()), 200_000).mean;
    assert!((found / optimum - 1.0).abs() < share, "{found} for {optimum}");
}

#[track_caller]
fn assert_names_dead_end(error: Error) {
    let names = |message: &str| ["`intact`", "at date", "wear = 3"].map(|s| message.contains(s));
    assert!(matches!(&error, Error::Infeasible(message) if names(message) == [true; 3]), "{error}");
}
