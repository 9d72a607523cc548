//! The problems of `benches/problems` that each need one mechanism of the solver. `make
//! bench-problems` has them all, on three seeds.

use costate::{
    policy::Policy,
    solver::{Algorithm, Settings},
};

use crate::{NAMED, act, solve, using, value};

/// Trains a case, whose mean total must be at least as good as `limit`.
#[track_caller]
fn reach(case: &str, settings: &Settings, limit: f64) -> Policy {
    let model = costate_problems::trace(case).unwrap();
    let policy = solve(&model, settings);
    let (found, method) = (value(&policy, 20_000), &policy.provenance.algorithm);
    let excess = model.sense.report(found.mean - limit);
    assert!(excess <= 2.0 * found.std_error, "{case} by {method}: {} for {limit}", found.mean);
    policy
}

#[test]
fn one_network_runs_a_supply_chain_that_idle_paths_leave_empty() {
    // The total is mostly that of filling the chain. The best seen is 5,891.
    let policy = reach("serial", &Settings::default(), 5900.0);
    assert!(policy.provenance.algorithm.starts_with("shared"));
}

#[test]
fn a_pole_at_a_bound_that_moves_is_avoided() {
    reach("cake_steep", &Settings::default(), -0.0162);
    for algorithm in NAMED.into_iter().chain([Algorithm::Auto]) {
        reach("growth", &using(algorithm), -5.55);
    }
}

#[test]
#[ignore = "slow"]
fn each_algorithm_eats_the_cake() {
    for algorithm in NAMED {
        reach("cake", &using(algorithm), -2.14);
    }
}

#[test]
fn a_huge_penalty_is_approached_and_not_paid() {
    let policy = reach("heavy_penalty", &Settings::default(), 11.9);
    assert!(value(&policy, 20_000).breaches[0].path_share < 1e-3);
}

#[test]
fn a_budget_is_kept_for_a_late_season() {
    // Spending it on the first season earns 2,750 at most.
    reach("advertising", &Settings { passes: Some(1), ..Settings::default() }, 4000.0);
}

#[test]
fn policy_iteration_swings_a_pendulum_up() {
    // A path's gradient ends near 500.
    let policy = reach("pendulum", &Settings { passes: Some(1), ..Settings::default() }, 155.0);
    assert!(policy.provenance.algorithm.contains("actor-critic"));
}

#[test]
fn a_price_sets_the_chance_of_a_sale() {
    reach("pricing", &Settings { passes: Some(1), ..Settings::default() }, 8.62);
}

#[test]
fn a_whole_number_is_priced_as_it_is_rounded() {
    // Rounding the best real number costs 20.
    let policy = reach("trucks", &Settings { passes: Some(3), ..Settings::default() }, 8.7);
    assert!(policy.provenance.algorithm.ends_with("actor-critic"));
}

#[test]
fn a_uniform_that_is_only_compared_is_summed_exactly() {
    let model = costate_problems::trace("market_making").unwrap();
    let policy = solve(&model, &Settings { passes: Some(1), ..Settings::default() });
    // It asks more for the side that would add to its position, around 2/3.
    let [bid, ask] = act(&policy, 100, &[5.0])[..] else { panic!() };
    assert!((0.67..0.8).contains(&bid) && (0.55..0.66).contains(&ask), "{bid} {ask}");
}

#[test]
fn a_search_crosses_a_rise_in_the_cost_of_a_step() {
    // Descent alone ends at 4.88 or more.
    reach("feed_in", &Settings { passes: Some(1), ..using(Algorithm::HybridNow) }, 4.6);
}

#[test]
fn with_no_noise_exploration_keeps_the_paths_that_save_their_starts() {
    reach("pump", &Settings { passes: Some(1), ..using(Algorithm::HybridNow) }, 2.29);
}

#[test]
#[ignore = "slow"]
fn random_feedback_finds_a_goal_that_idle_paths_never_reach() {
    reach("acrobot", &Settings::default(), 69.0);
}

#[test]
fn a_choice_is_learnt_beside_many_levels() {
    // The best constant costs 4,600.
    let brief = Settings { max_steps: Some(128), widths: Some(vec![16]), ..Settings::default() };
    reach("replenishment", &brief, 3000.0);
}

#[cfg(feature = "torch")]
#[test]
fn one_network_trains_on_libtorch() {
    use costate::engine::{Device, Hardware};

    let model = costate_problems::trace("growth").unwrap();
    let settings = Settings { max_steps: Some(200), passes: Some(1), ..Settings::default() };
    let hardware = Hardware { device: Device::TorchCpu, threads: None };
    let policy = costate::solver::train(&model, &settings, hardware, &mut |_| crate::Continue(()));
    let first = policy.unwrap().provenance.history.0.swap_remove(0);
    assert_eq!(first.phase, "shared, pass 1");
    assert!(first.objective.unwrap() > -5.55, "{first:?}");
}

#[cfg(feature = "torch")]
#[test]
fn the_actor_critic_trains_on_libtorch() {
    use costate::engine::{Device, Hardware};
    use costate_sdk::prelude::*;

    let model = crate::define(3, |m| {
        let (stock, price) = (m.state("stock", 3.0), m.action("price", 0.0..=4.0));
        let sold = m.noise("luck", Uniform::new(0.0, 1.0)).lt((-price).exp()).indicator();
        m.next(stock, stock - sold);
        m.reward(price * sold);
    });
    let settings = Settings { max_steps: Some(200), passes: Some(1), ..Settings::default() };
    let hardware = Hardware { device: Device::TorchCpu, threads: None };
    let policy = costate::solver::train(&model, &settings, hardware, &mut |_| crate::Continue(()));
    let history = policy.unwrap().provenance.history.0;
    let own = history.iter().find(|pass| pass.phase == "actor-critic, pass 1").unwrap();
    // A price of 1 earns 3/e, and the gradient of a path leads to 4, which earns a fifth of that.
    assert!(own.objective.unwrap() > 0.9, "{own:?}");
}
