//! The parts of the method that a model or a setting turns on.

use costate::{
    Error,
    solver::{Algorithm, Settings, StepRule, Stop, ValueLoss},
};
use costate_sdk::{Definition, prelude::*};

use crate::{
    act, assert_near,
    choices::battery,
    define,
    methods::{Method, test_hybrids, test_methods},
    solve, try_solve, using, value,
};

test_methods!(a_training_law_covers_states_that_no_path_reaches);
test_hybrids!(values_are_clipped_to_their_bounds);
test_methods!(the_regulator_is_solved: joint Joint);

/// With k dates left, the regulator's cost to go is x²/(k + 1) and a constant.
pub const REGULATOR_OPTIMUM: f64 = 9.0 / 4.0 + 0.25 * (1.0 / 3.0 + 1.0 / 2.0 + 1.0);

/// Steers a noisy state from 3 to 0, with states, actions and costs in the given units.
pub fn regulator([state, action, cost]: [f64; 3]) -> Definition {
    define(3, |m| {
        let (x, a) = (m.state("x", 3.0 * state), m.action("a", ..) / action);
        m.next(x, x + state * a + m.noise("e", Normal::new(0.0, 0.5 * state)));
        m.cost(cost * a.square());
        m.terminal_cost(cost * (x / state).square());
    })
}

/// The share by which a policy for the regulator costs more than the best.
fn excess(settings: &Settings) -> f64 {
    value(&solve(&regulator([1.0; 3]), settings), 1_000_000).mean / REGULATOR_OPTIMUM - 1.0
}

fn the_regulator_is_solved(method: Method) {
    method.reach(&regulator([1.0; 3]), REGULATOR_OPTIMUM, 0.003);
}

fn a_training_law_covers_states_that_no_path_reaches(method: Method) {
    let model = define(2, |m| {
        let x = m.state("x", 0.0);
        m.training_law(x, 50.0 * m.time() + m.draw("spread", Uniform::new(-3.0, 3.0)));
        m.next(x, x + 50.0);
        m.cost((m.action("a", ..) - (x - 50.0 * m.time()).abs() - m.time()).square());
    });
    let policy = method.solve(&model);
    for (date, x) in [(0, -2.0), (0, 2.0), (1, 48.0), (1, 52.0)] {
        assert_near(act(&policy, date, &[x])[0], 2.0 + date as f64, 0.1);
    }
}

fn values_are_clipped_to_their_bounds(method: Method) {
    // Saving s costs s²/2 and earns 2s a date later, so it is best at 2 and makes 2. A false bound of
    // 1 on the later reward shows that it is applied, as saving then stops paying at a half, which
    // makes 7/8. `auto` also trains on whole paths, which no bound can mislead.
    let misled = if method.algorithm == Algorithm::Auto { 2.0 } else { 0.875 };
    for (most, made) in [(6.0, 2.0), (1.0, misled)] {
        let model = define(2, |m| {
            let (wealth, save) = (m.state("wealth", 0.0), m.action("save", 0.0..=3.0));
            m.next(wealth, save);
            m.reward(2.0 * wealth - 0.5 * save.square());
            m.value_bounds(-5.0..=most);
        });
        // A constant beats a misled policy and would be stored, so this looks at the passes.
        let passes = method.solve(&model).provenance.history.0;
        assert_near(passes.iter().rev().find_map(|pass| pass.objective).unwrap(), made, 0.15);
    }
}

#[test]
fn laterq_learns_by_each_loss_and_no_other_method_takes_one() {
    for value_loss in [ValueLoss::Squared, ValueLoss::Absolute, ValueLoss::Relative] {
        assert_near(excess(&Settings { value_loss, ..using(Algorithm::HybridLaterq) }), 0.0, 0.005);
    }
    let settings = Settings { value_loss: ValueLoss::Absolute, ..using(Algorithm::HybridNow) };
    let error = try_solve(&regulator([1.0; 3]), &settings).unwrap_err();
    assert!(matches!(error, Error::Invalid { field: "settings.value_loss", .. }), "{error}");
}

#[test]
fn each_step_rule_learns() {
    for step_rule in [StepRule::Constant, StepRule::InverseSqrt] {
        assert_near(excess(&Settings { step_rule, ..using(Algorithm::HybridNow) }), 0.0, 0.005);
    }
}

#[test]
fn loose_norm_caps_cost_nothing_and_tight_ones_flatten_the_policy() {
    let capped = |inner, outer| Settings {
        inner_norm: Some(inner),
        outer_norm: Some(outer),
        ..using(Algorithm::HybridNow)
    };
    assert_near(excess(&capped(5.0, 50.0)), 0.0, 0.005);
    for settings in [capped(1e-5, 50.0), capped(5.0, 1e-5)] {
        let policy = solve(&regulator([1.0; 3]), &settings);
        assert_near(act(&policy, 2, &[1.0])[0], act(&policy, 2, &[2.0])[0], 1e-3);
    }
}

#[test]
fn joint_training_refuses_choices() {
    let error = try_solve(&battery(1.0, 1.0), &using(Algorithm::Joint)).unwrap_err();
    assert!(matches!(&error, Error::Unsupported(message) if message.contains("choices")));
}

#[test]
fn training_says_why_it_stopped_and_always_leaves_a_feasible_policy() {
    let cases = [
        (Settings { time_budget: Some(1e6), ..Settings::default() }, Stop::Converged),
        (Settings { max_steps: Some(3), ..Settings::default() }, Stop::StepBudget),
        (Settings { time_budget: Some(1e-9), ..Settings::default() }, Stop::TimeBudget),
    ];
    for (settings, stop) in cases {
        for model in [regulator([1.0; 3]), battery(1.0, 1.0)] {
            let policy = solve(&model, &settings);
            assert_eq!(policy.provenance.stop, stop, "{settings:?}");
            assert!(value(&policy, 1000).mean.is_finite());
        }
    }
}
