//! Constraints by penalty, and the account that Evaluate and Act give of them.

use std::sync::Arc;

use costate::policy::Actor;
use costate_sdk::prelude::*;

use crate::{
    act, assert_near, define,
    methods::{Method, test_methods},
};

test_methods!(
    breaches_are_reported_apart_from_the_cost,
    a_noisy_limit_is_broken_as_often_as_its_weight_allows,
    a_balance_holds_to_its_tolerance,
);

fn breaches_are_reported_apart_from_the_cost(method: Method) {
    // Needs above 3 cannot be met.
    let model = define(2, |m| {
        let need = m.state("need", m.draw("first", Uniform::new(0.0, 4.0)));
        let supply = m.action("supply", 0.0..=3.0);
        m.next(need, m.noise("later", Uniform::new(0.0, 4.0)));
        m.cost(supply);
        m.at_least("served", supply, need, 100.0);
    });
    let policy = method.reach(&model, 2.0 * 15.0 / 8.0, 0.05);
    let account = &method.value(&policy).breaches[0];
    assert_eq!(account.name, "served");
    assert_near(account.step_share, 0.25, 0.02);
    assert_near(account.path_share, 1.0 - 0.75 * 0.75, 0.03);
    assert_near(account.mean * account.step_share, 0.125, 0.002);
    assert_near(account.worst, 1.0, 0.001);

    let decisions = Actor::new(Arc::new(policy)).unwrap().act(0, &[1.5, 3.75], 2).unwrap();
    let [breach] = &decisions.breaches[..] else { panic!("{decisions:?}") };
    assert_eq!((breach.state, &*breach.constraint, breach.amount), (1, "served", 0.75));
}

fn a_noisy_limit_is_broken_as_often_as_its_weight_allows(method: Method) {
    // One more unit earns 1, and costs 10 times the chance of a breach.
    let model = define(1, |m| {
        let load = m.action("load", 0.0..);
        m.reward(load);
        m.at_most("line", load, m.noise("rating", Uniform::new(5.0, 15.0)), 10.0);
    });
    let policy = method.reach(&model, 6.0, 0.1);
    assert_near(method.value(&policy).breaches[0].step_share, 0.1, 0.01);
    let decisions = Actor::new(Arc::new(policy)).unwrap().act(0, &[], 1).unwrap();
    assert_eq!(decisions.breaches, [], "Act cannot foresee the noise");
}

fn a_balance_holds_to_its_tolerance(method: Method) {
    for (weight, broken) in [(200.0, 0.0), (1.0, 1.0)] {
        let model = define(1, |m| {
            let output = m.actions("output", 2, ..);
            m.cost(output.square().dot([1.0, 2.0]));
            m.balance("load", output.sum() - 3.0, 0.05, weight);
        });
        // A total s costs 2s²/3 at best, by making two thirds of it at the cheaper plant.
        let total = 3.0 * weight / (weight + 2.0 / 3.0);
        let policy = method.reach(&model, 2.0 * total * total / 3.0, 0.02);
        assert_near(act(&policy, 0, &[])[0], 2.0 * total / 3.0, 0.03);
        assert_eq!(method.value(&policy).breaches[0].step_share, broken);
    }
}
