//! What an estimate says beyond its mean, and when it refuses to say anything.

use std::ops::ControlFlow::Continue;

use costate::{
    engine,
    evaluate::{Interval, MAX_PATHS, Query, Stop, Verdict, compare_on},
    paths::{Player, Recorded, Scenario},
};
use costate_sdk::prelude::*;

use crate::{
    assert_near, estimate, hardware,
    intervals::{halfway, skewed, untrained},
};

#[test]
fn the_bad_tail_of_a_reward_is_its_low_one() {
    let policy = untrained(|m, a| m.reward(m.noise("u", Uniform::new(100.0, 101.0)) + 0.0 * a));
    let found = estimate(&policy, &Query { tail_level: 0.9, ..Query::default() }).unwrap();
    assert_near(found.tail.var.value, 100.1, 0.003);
    assert_near(found.tail.cvar.value, 100.05, 0.002);
    assert!(found.tail.cvar.low < found.tail.cvar.value);
    found.quantiles.iter().for_each(|(p, total)| assert_near(total.value, 100.0 + p, 0.005));
    found.histogram.shares.iter().for_each(|&share| assert_near(share, 1.0 / 60.0, 0.002));
}

#[test]
fn a_verdict_follows_the_sense_of_the_model() {
    let engine = engine::open(hardware()).unwrap();
    let verdicts = [Model::cost as fn(&Model, Expr), Model::reward].map(|pay| {
        let policy = halfway(|m, a| pay(m, a + m.noise("z", Normal::new(0.0, 1.0))));
        let query = Query { paths: 100, ..Query::default() };
        [Player::Constant(&[1.0]), Player::Policy(&policy)].map(|baseline| {
            let both = compare_on(&*engine, &policy, Some(baseline), &query, &mut |_| Continue(()));
            both.unwrap().0.comparison.map(|found| (found.verdict, found.win_share)).unwrap()
        })
    });
    let tie = (Verdict::Undecided, 0.0);
    assert_eq!(verdicts, [[(Verdict::Better, 1.0), tie], [(Verdict::Worse, 0.0), tie]]);
}

#[test]
fn only_a_known_bound_makes_a_guarantee_and_a_false_one_is_an_error() {
    let policy = skewed();
    let ask = |interval, bounds, max_std_dev| {
        estimate(&policy, &Query { paths: 2000, interval, bounds, max_std_dev, ..Query::default() })
    };
    let guessed = ask(Interval::Chebyshev, None, None).unwrap();
    assert!(!guessed.guaranteed && guessed.assumption.contains("sample"));
    let known = ask(Interval::Chebyshev, None, Some(1.0)).unwrap();
    assert!(known.guaranteed);
    assert_near(known.high - known.mean, 0.1, 1e-9);
    assert!(ask(Interval::Hoeffding, None, None).unwrap_err().to_string().starts_with("bounds"));
    let error = ask(Interval::Hoeffding, Some([0.0, 3.0]), None).unwrap_err().to_string();
    assert!(error.contains("outside the declared bounds of 0 to 3"), "{error}");

    let mistaken = untrained(|m, a| {
        m.total_bounds(0.0..=1.0);
        m.cost(m.noise("z", Normal::new(0.5, 1.0)) + 0.0 * a);
    });
    let error = estimate(&mistaken, &Query::default()).unwrap_err().to_string();
    assert!(error.contains("outside the declared bounds of 0 to 1"), "{error}");
}

#[test]
fn sampling_says_why_it_stopped() {
    let (policy, fine) = (skewed(), Query { tolerance: Some(1e-7), ..Query::default() });
    let capped = estimate(&policy, &fine).unwrap();
    assert_eq!((capped.stop, capped.paths), (Some(Stop::Paths), 100_000));
    let endless = Query { paths: MAX_PATHS, ..fine };
    assert!(estimate(&policy, &endless).unwrap_err().to_string().starts_with("tolerance"));
    let hurried = estimate(&policy, &Query { time_budget: Some(0.01), ..endless }).unwrap();
    assert_eq!(hurried.stop, Some(Stop::TimeBudget));
}

#[test]
fn a_backtest_replays_each_history_once_and_never_in_pairs() {
    let policy = untrained(|m, a| m.cost(m.noise("z", Normal::new(0.0, 1.0)) + 0.0 * a));
    let replay = |values: &[f64]| {
        let recorded = vec![Recorded { name: "z".into(), values: values.into() }];
        let scenario = Scenario { recorded, ..Scenario::default() };
        estimate(&policy, &Query { scenario, antithetic: true, ..Query::default() }).unwrap()
    };
    let three = replay(&[1.0, 2.0, 6.0]);
    assert_eq!((three.paths, three.mean, three.antithetic), (3, 3.0, false));
    assert_near(three.high - 3.0, 4.303 * (7.0_f64 / 3.0).sqrt(), 0.001);
    let one = replay(&[5.0]);
    assert_eq!((one.paths, one.mean, one.high), (1, 5.0, f64::INFINITY));
}

#[test]
fn a_history_is_one_draw_however_many_paths_replay_it() {
    let policy = untrained(|m, a| {
        m.cost(m.noise("z", Normal::standard()) + m.noise("w", Normal::standard()) + 0.0 * a);
    });
    let replay = |values: &[f64], tolerance| {
        let recorded = vec![Recorded { name: "z".into(), values: values.into() }];
        let scenario = Scenario { recorded, ..Scenario::default() };
        estimate(&policy, &Query { scenario, tolerance, ..Query::default() })
    };
    let three = replay(&[1.0, 2.0, 6.0], None).unwrap();
    assert_near(three.mean, 3.0, 0.02);
    assert_near(three.std_error, (7.0_f64 / 3.0).sqrt(), 0.02);
    assert_eq!((three.histories, three.tail.cvar.is_bounded()), (Some(3), false));
    let one = replay(&[5.0], None).unwrap();
    assert_eq!([one.std_error, one.high], [f64::INFINITY; 2]);
    assert!(replay(&[5.0], Some(0.1)).unwrap_err().to_string().starts_with("tolerance"));
}

#[test]
fn a_start_or_a_context_that_training_never_saw_counts_as_outside() {
    let policy = untrained(|m, a| {
        let (x, price) = (m.state("x", 1.0), m.context("price", 1.0..=2.0));
        m.next(x, x);
        m.cost(price * x * a);
    });
    let outside = |name: &str, value| {
        let named = [(name.to_owned(), vec![value])].into();
        let scenario = Scenario { named, ..Scenario::default() };
        estimate(&policy, &Query { scenario, paths: 10, ..Query::default() }).unwrap().outside_share
    };
    assert_eq!([outside("price", 1.5), outside("price", 9.0), outside("x", 1e6)], [0.0, 1.0, 1.0]);
}

#[test]
fn a_comparison_counts_the_paths_that_only_one_player_breaks_a_constraint_on() {
    let policy = untrained(|m, a| {
        m.cost(a);
        m.at_least("served", a, m.noise("need", Uniform::new(0.1, 0.9)), 1.0);
    });
    let (engine, query) = (engine::open(hardware()).unwrap(), Query::default());
    for (level, baseline_share) in [(0.0, 1.0), (1.0, 0.0)] {
        let action = [level];
        let baseline = Some(Player::Constant(&action));
        let found =
            compare_on(&*engine, &policy, baseline, &query, &mut |_| Continue(())).unwrap().0;
        let extra = found.comparison.unwrap().extra_breaches.value;
        assert_near(extra, found.breaches[0].path_share - baseline_share, 1e-9);
    }
}
