//! The in-process API: one state or many, with no server.

use std::sync::Arc;

use costate::{
    Error,
    policy::{Actor, Decisions, Policy, Query},
    solver::Settings,
    store::{Store, open_policy},
};
use costate_models::{Battery, GasStorage, Hjb, LostSales, Microgrid};
use costate_sdk::{Definition, Mdp, prelude::*};

use crate::{assert_near, define, solve};

fn rough(model: &Definition) -> Actor {
    let settings = Settings { max_steps: Some(20), passes: Some(1), ..Settings::default() };
    Actor::new(Arc::new(solve(model, &settings))).unwrap()
}

/// Tracks a target that is known only at run time, and should keep its level under 1.
fn tracker() -> Definition {
    define(2, |m| {
        let (level, target) = (m.state("level", 0.0), m.context("target", -1.0..=1.0));
        let push = m.action("push", -2.0..=2.0);
        m.typical(level, -1.0..=1.0);
        m.next(level, level + push + m.noise("shock", Normal::new(0.0, 0.01)));
        m.reward(-(level + push - target).square() - level.square());
        m.at_most("low", level, 1.0, 0.0001);
    })
}

fn decide(actor: &Actor, query: Query) -> costate::Result<Decisions> {
    let mut decisions = Decisions::default();
    actor.decide(query, &mut decisions).map(|()| decisions)
}

/// `count` states and their contexts, spread over what training covered at date 1.
fn covered(policy: &Policy, count: usize) -> [Vec<f64>; 2] {
    let ([low, high], len) = (policy.coverage.at(1), policy.model.state_len());
    let share = |index: usize| 0.25 + 0.5 * (index as f64 * 0.618_034).fract();
    let element = |index: usize| {
        let value = low[index % len] + share(index) * (high[index % len] - low[index % len]);
        let lattice = policy.coverage.lattices.iter().find(|it| it.element == index % len);
        lattice.map_or(value, |it| it.origin + it.step * ((value - it.origin) / it.step).round())
    };
    let is_state = |index: &usize| index % len < len - policy.model.context_len();
    let (states, contexts): (Vec<_>, Vec<_>) = (0..count * len).partition(is_state);
    [states, contexts].map(|indices| indices.into_iter().map(element).collect())
}

#[test]
fn a_batch_agrees_with_its_states_one_by_one() {
    let models = [
        Hjb { horizon: 2, ..Default::default() }.trace(),
        GasStorage { horizon: 3, ..Default::default() }.trace(),
        Microgrid { horizon: 3, ..Default::default() }.trace(),
        LostSales { horizon: 3, ..Default::default() }.trace(),
        Battery::default().trace(),
    ];
    for model in models.map(|model| model.unwrap()) {
        let (actor, count) = (rough(&model), 1100);
        let [states, context] = &covered(actor.policy(), count);
        let query = Query { step: 1, states, count, context, with_value: true };
        let (batch, mut singles) = (decide(&actor, query).unwrap(), Decisions::default());
        for index in 0..count {
            let [states, context] =
                [states, context].map(|all| &all[index * all.len() / count..][..all.len() / count]);
            let single = decide(&actor, Query { states, context, count: 1, ..query }).unwrap();
            singles.actions.extend(single.actions);
            singles.values.extend(single.values);
            singles.gradients.extend(single.gradients);
        }
        assert_eq!((batch.gradients.len(), batch.outside.len()), (states.len(), 0));
        let numbers = |all: Decisions| [all.actions, all.values, all.gradients].concat();
        let (batch, singles) = (numbers(batch), numbers(singles));
        assert_eq!(batch.len(), singles.len());
        for (together, alone) in batch.into_iter().zip(singles) {
            assert_near(together, alone, 1e-9 * alone.abs().max(1.0));
        }
    }
}

#[test]
fn a_single_state_allocates_nothing_even_when_it_is_flagged() {
    let (actor, mut decisions) = (rough(&tracker()), Decisions::default());
    let query =
        |step, state| Query { context: &[0.5], with_value: true, ..Query::new(step, state) };
    actor.decide(query(0, &[0.0]), &mut decisions).unwrap();
    assert_eq!((decisions.breaches.len(), decisions.outside.len()), (0, 0));

    let counted = allocation_counter::measure(|| {
        actor.decide(query(1, &[0.3]), &mut decisions).unwrap();
        actor.decide(query(1, &[1000.0]), &mut decisions).unwrap();
    });
    assert_eq!(counted.count_total, 0);
    assert_eq!((decisions.breaches.len(), decisions.outside.len()), (1, 1));
    assert_eq!(decisions.actions[0].clamp(-2.0, 2.0), decisions.actions[0]);
}

#[test]
fn context_steers_the_action_and_the_value_is_in_the_models_sense() {
    let actor = Actor::new(Arc::new(solve(&tracker(), &Settings::default()))).unwrap();
    let query =
        Query { step: 1, states: &[0.5, -0.5], count: 2, context: &[0.2], with_value: true };
    let shared = decide(&actor, query).unwrap();
    let own = decide(&actor, Query { context: &[0.2, -0.8], ..query }).unwrap();
    for (actual, expected) in [
        (&shared.actions, [-0.3, 0.7]),
        (&own.actions, [-0.3, -0.3]),
        (&own.values, [-0.25, -0.25]),
        (&own.gradients, [-1.0, 1.0]),
    ] {
        assert_eq!(actual.len(), 2);
        actual.iter().zip(expected).for_each(|(&a, e)| assert_near(a, e, 0.05));
    }
    assert_eq!(decide(&actor, Query { context: &[0.2, 9.0], ..query }).unwrap().outside, [1]);
    for context in [&[][..], &[0.0; 3], &[f64::NAN]] {
        let error = decide(&actor, Query { context, ..query }).unwrap_err();
        assert!(matches!(error, Error::Invalid { field: "context", .. }), "{error}");
    }
}

#[test]
fn a_policy_opens_from_a_store_or_a_file_with_no_runtime() {
    let (folder, trained) = (tempfile::tempdir().unwrap(), rough(&tracker()));
    let publish =
        async { Store::open(folder.path())?.publish("tracker", trained.policy().clone()).await };
    tokio::runtime::Runtime::new().unwrap().block_on(publish).unwrap();

    let (id, stored) = open_policy(folder.path(), "tracker").unwrap();
    let filed = Actor::open(folder.path().join("tracker/1.policy")).unwrap();
    assert_eq!(id.to_string(), "tracker:1");
    let query = Query { context: &[0.5], ..Query::new(0, &[0.1]) };
    for actor in [&*stored, &filed] {
        assert_eq!(decide(actor, query).unwrap(), decide(&trained, query).unwrap());
    }
    assert!(matches!(open_policy(folder.path(), "tracker:2"), Err(Error::NotFound { .. })));
}
