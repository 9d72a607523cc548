//! How often 95% intervals cover known values, over 1,000 seeds. `--nocapture` prints the counts.

use std::ops::{ControlFlow::Continue, RangeInclusive};

use costate::{
    engine,
    evaluate::{Estimate, Interval, Query, Stop, compare_on},
    paths::Player,
    policy::Policy,
    solver::Settings,
};
use costate_sdk::{graph::Unary, prelude::*};

use crate::{act, define, hardware, solve};

const NOMINAL: RangeInclusive<usize> = 930..=970;
/// The spread of the logarithm of [`skewed`]'s total.
const SIGMA: f64 = 0.5;

/// A policy, however poor, for one date with an action from 0 to 1.
pub fn untrained(body: impl FnOnce(&Model, Expr)) -> Policy {
    let model = define(1, |m| body(m, m.action("a", 0.0..=1.0)));
    solve(&model, &Settings { max_steps: Some(1), widths: Some(vec![2]), ..Settings::default() })
}

/// The same for a model with no state, with an action of a half whether or not that is best.
pub fn halfway(body: impl FnOnce(&Model, Expr)) -> Policy {
    let model = define(1, |m| body(m, m.action("a", 0.0..=1.0)));
    Policy { model, value: None, ..untrained(|m, a| m.cost((a - 0.5).square())) }
}

/// A lognormal cost that no action changes.
pub fn skewed() -> Policy {
    untrained(|m, a| m.cost(m.noise("z", Normal::new(0.0, SIGMA)).exp() + 0.0 * a))
}

fn skewed_mean() -> f64 {
    (SIGMA * SIGMA / 2.0).exp()
}

fn repeat(policy: &Policy, baseline: Option<Player>, query: &Query) -> Vec<Estimate> {
    let engine = engine::open(hardware()).unwrap();
    let once = |seed| {
        let query = Query { seed, ..query.clone() };
        compare_on(&*engine, policy, baseline, &query, &mut |_| Continue(())).unwrap().0
    };
    (0..1000).map(once).collect()
}

#[track_caller]
fn assert_covers(
    what: &str,
    repeats: &[Estimate],
    expected: RangeInclusive<usize>,
    covers: impl Fn(&Estimate) -> bool,
) {
    let count = repeats.iter().filter(|estimate| covers(estimate)).count();
    let pairs = if repeats[0].antithetic { ", antithetic" } else { "" };
    println!("{what}{pairs}: {count} of {}", repeats.len());
    assert!(expected.contains(&count), "{what}{pairs} covers {count} times");
}

fn holding(mean: f64) -> impl Fn(&Estimate) -> bool {
    move |estimate| (estimate.low..=estimate.high).contains(&mean)
}

#[test]
fn means_quantiles_and_tails_are_covered_with_and_without_pairs() {
    let (policy, z) = (skewed(), Unary::NormalQuantile.apply(0.95));
    let cvar = skewed_mean() * Unary::NormalCdf.apply(SIGMA - z) / 0.05;
    let std_errors = [false, true].map(|antithetic| {
        let query = Query { paths: 8000, antithetic, quantiles: vec![0.5], ..Query::default() };
        let repeats = repeat(&policy, None, &query);
        assert_covers("mean", &repeats, NOMINAL, holding(skewed_mean()));
        assert_covers("median", &repeats, NOMINAL, |each| each.quantiles[0].1.covers(1.0));
        assert_covers("VaR", &repeats, NOMINAL, |each| each.tail.var.covers((SIGMA * z).exp()));
        assert_covers("CVaR", &repeats, NOMINAL, |each| each.tail.cvar.covers(cvar));
        repeats[0].std_error
    });
    assert!(std_errors[1] < 0.6 * std_errors[0], "{std_errors:?}");
}

#[test]
fn sequential_stopping_meets_its_tolerance_and_keeps_the_level() {
    let policy = skewed();
    for antithetic in [false, true] {
        let tolerance = if antithetic { 0.008 } else { 0.015 };
        let query = Query { tolerance: Some(tolerance), antithetic, ..Query::default() };
        let repeats = repeat(&policy, None, &query);
        assert_covers("sequential mean", &repeats, NOMINAL, holding(skewed_mean()));
        for Estimate { stop, mean, high, .. } in &repeats {
            assert!(*stop == Some(Stop::Tolerance) && high - mean <= tolerance);
        }
        // Knowing the variance, one would draw about 6,200 paths, or 4,800 in pairs.
        let paths = repeats.iter().map(|estimate| estimate.paths).sum::<u64>() / 1000;
        assert!(paths < 12_000, "{paths} paths on average");
    }
}

#[test]
fn sequential_stopping_is_not_fooled_by_a_pilot_that_misses_a_rare_loss() {
    let loss = Finite::new([(0.0, 0.998), (1.0, 0.002)]);
    let policy = untrained(|m, a| m.cost(m.noise("loss", loss) + 0.0 * a));
    let repeats = repeat(&policy, None, &Query { tolerance: Some(0.001), ..Query::default() });
    assert_covers("sequential mean of a rare loss", &repeats, NOMINAL, holding(0.002));
}

#[test]
fn the_two_bounds_plan_their_paths_and_cover_at_least_as_often_as_they_say() {
    let policy = untrained(|m, a| {
        m.total_bounds(0.0..=1.0);
        m.cost(m.noise("coin", Finite::new([(0.0, 0.6), (1.0, 0.4)])) + 0.0 * a);
    });
    for (interval, draws) in [(Interval::Hoeffding, 738), (Interval::Chebyshev, 2000)] {
        for antithetic in [false, true] {
            let query = Query { interval, antithetic, tolerance: Some(0.05), ..Query::default() };
            let repeats = repeat(&policy, None, &query);
            assert_covers(&interval.to_string(), &repeats, 950..=1000, holding(0.4));
            let Estimate { paths, guaranteed, .. } = repeats[0];
            assert!(guaranteed && paths == draws << u8::from(antithetic), "{paths} paths");
        }
    }
}

#[test]
fn a_paired_difference_is_covered_and_far_sharper_than_either_total() {
    let policy = halfway(|m, a| {
        let u = m.noise("u", Uniform::new(0.0, 1.0));
        m.reward(10.0 * m.noise("z", Normal::new(0.0, 1.0)).abs() + a * u * u);
    });
    let gap = (act(&policy, 0, &[])[0] - 1.0) / 3.0;
    for (antithetic, tolerance) in [(false, None), (true, None), (false, Some(0.02 * gap.abs()))] {
        let paths = if tolerance.is_some() { 100_000 } else { 1000 };
        let query = Query { paths, antithetic, tolerance, ..Query::default() };
        let repeats = repeat(&policy, Some(Player::Constant(&[1.0])), &query);
        let what = if tolerance.is_some() { "sequential difference" } else { "difference" };
        let covers = |each: &Estimate| each.comparison.unwrap().difference.covers(gap);
        assert_covers(what, &repeats, NOMINAL, covers);
        assert!(repeats[0].comparison.unwrap().std_error < repeats[0].std_error / 10.0);
    }
}
