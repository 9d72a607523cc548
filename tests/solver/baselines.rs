//! Every training is compared with simple policies, and never returns one that is clearly worse.

use costate::{
    policy::{Origin, Policy},
    risk::Risk,
    solver::{Algorithm, Comparison, Prior, Settings, Verdict, WarmStart, train_from},
};
use costate_models::GasStorage;
use costate_sdk::{Definition, prelude::*};

use crate::{Continue, NAMED, act, assert_near, define, hardware, solve, using, value};

/// Each date's target is normal about 3. The best constant costs 1 a date, and the rule nothing.
fn tracker(has_rule: bool) -> Definition {
    define(4, |m| {
        let target = m.state("target", m.draw("first", Normal::new(3.0, 1.0)));
        m.next(target, m.noise("later", Normal::new(3.0, 1.0)));
        m.cost((m.action("aim", ..) - target).square());
        if has_rule {
            m.rule("exact", target);
            m.rule("timid", target / 2.0);
        }
    })
}

fn hobbled(algorithm: Algorithm) -> Settings {
    Settings { max_steps: Some(1), rate: Some(1e-9), ..using(algorithm) }
}

fn baseline<'a>(policy: &'a Policy, name: &str) -> &'a Comparison {
    policy.provenance.baselines.iter().find(|baseline| baseline.name == name).unwrap()
}

#[test]
fn a_policy_says_how_it_compared_with_each() {
    let policy = solve(&tracker(false), &Settings::default());
    for (name, cost) in [("idle", 40.0), ("constant", 4.0)] {
        let Comparison { mean, lead, verdict, .. } = *baseline(&policy, name);
        assert_near(mean / cost, 1.0, 0.04);
        assert_near(lead / cost, 1.0, 0.04);
        assert_eq!(verdict, Verdict::Better);
    }
}

#[test]
fn a_rule_that_training_cannot_match_is_stored_and_can_be_started_from() {
    for algorithm in NAMED.into_iter().chain([Algorithm::Joint, Algorithm::Auto]) {
        let policy = Policy::from_bytes(&solve(&tracker(true), &hobbled(algorithm)).to_bytes());
        let policy = policy.unwrap();
        assert_eq!(policy.provenance.algorithm, "rule:exact", "{algorithm}");
        assert_eq!(act(&policy, 2, &[4.5]), [4.5]);
        assert_eq!(baseline(&policy, "rule:timid").verdict, Verdict::Better);
        assert!(policy.value.is_some() && policy.coverage.contains(2, [&[4.5], &[]]));
    }
    let policy = solve(&tracker(true), &hobbled(Algorithm::Auto)).into();
    let start = WarmStart { policy, origin: Origin { policy: "old:1".into(), shift: 0 } };
    let prior = Prior { start: Some(&start), checkpoint: None };
    let settings = &Settings::default();
    let next = train_from(prior, &tracker(false), settings, hardware(), &mut |_| Continue(()));
    assert_near(value(&next.unwrap(), 10_000).mean, 0.0, 0.01);
}

#[test]
fn training_starts_from_the_best_rule_and_improves_on_it() {
    let model = define(4, |m| {
        let target = m.state("target", m.draw("first", Normal::standard()));
        m.next(target, m.noise("later", Normal::standard()));
        m.cost((m.action("aim", ..) - target).square());
        m.rule("timid", 0.8 * target);
    });
    let policy = solve(&model, &Settings { passes: Some(1), ..Settings::default() });
    let phases: Vec<_> = policy.provenance.history.0.iter().map(|pass| &*pass.phase).collect();
    assert_eq!(phases[..2], ["imitating rule:timid", "shared, pass 1"]);
    assert_near(baseline(&policy, "rule:timid").lead, 4.0 * 0.04, 0.02);
}

#[test]
fn doing_nothing_takes_the_option_whose_value_is_zero() {
    let model = GasStorage { horizon: 5, ..GasStorage::default() }.trace().unwrap();
    // Holding pays only for the stock of 4.
    assert_near(baseline(&solve(&model, &hobbled(Algorithm::Auto)), "idle").mean, -0.2, 1e-6);
}

#[test]
fn the_constant_has_the_best_options_and_a_baseline_that_fails_is_left_out() {
    let model = define(3, |m| {
        let size = m.choice("size", [("none", 0.0), ("small", 1.0), ("large", 2.0)]);
        m.cost((size - 1.2).square() - size.ln() * 1e-6);
    });
    let policy = solve(&model, &hobbled(Algorithm::Auto));
    assert_eq!(act(&policy, 0, &[]), [1.0]);
    assert_eq!(policy.provenance.baselines.len(), 1);
    assert_near(baseline(&policy, "constant").mean, 0.12, 1e-5);
}

#[test]
fn under_a_risk_the_safest_is_kept() {
    let settings = Settings { risk: Some(Risk::Cvar(0.9)), ..hobbled(Algorithm::Auto) };
    let policy = solve(&tracker(true), &settings);
    assert_eq!(policy.provenance.algorithm, "rule:exact");
    assert_eq!(act(&policy, 1, &[4.5, 0.0]), [4.5]);
    // The constant's total is χ² with four degrees, whose worst tenth has a mean of 10.2.
    assert_near(baseline(&policy, "constant").lead, 10.2, 1.0);
}
