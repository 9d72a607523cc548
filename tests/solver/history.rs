//! Noise that is resampled from history, and results on data that training used.

use costate::in_sample::in_sample;
use costate_sdk::{graph::Unary, prelude::*};

use crate::*;

const WEEK: [f64; 7] = [0.0, 0.0, 1.0, 2.0, 6.0, 9.0, 3.0];

/// A weekly pattern, and on it x' = `lags[0]`·x + `lags[1]`·(the x before) + a standard normal.
fn series(seed: u64, len: usize, lags: [f64; 2]) -> Vec<f64> {
    let (mut random, mut x) = (fastrand::Rng::with_seed(seed), [0.0; 2]);
    let next = |date: usize| {
        let shock = Unary::NormalQuantile.apply(random.f64().max(1e-12));
        x = [lags[0] * x[0] + lags[1] * x[1] + shock, x[0]];
        WEEK[date % 7] + x[0]
    };
    (0..len).map(next).collect()
}

/// The mean over two weeks of a function of the noise's departures from its pattern: this date's,
/// and those of the two before.
fn mean_of(history: &History, statistic: fn(Expr, Expr) -> Expr) -> f64 {
    let model = define(16, |m| {
        let before = m.state("before", Expr::from(0.0).repeat(2));
        let now = m.resample("x", history.clone()) - m.series(&WEEK.repeat(3)[..16]);
        m.next(before, Expr::concat([now, before.at(0)]));
        m.cost(m.time().ge(2.0).indicator() * statistic(now, before) / 14.0);
        m.cost(m.action("idle", 0.0..=1.0) * 1e-9);
    });
    let settings = Settings { max_steps: Some(1), passes: Some(1), ..using(Algorithm::HybridNow) };
    value(&solve(&model, &settings), 20_000).mean
}

#[test]
fn blocks_keep_the_season_and_the_autocorrelation() {
    let rows = History::new(series(0, 20_000, [0.6, 0.0])).season(7);
    let blocks = rows.clone().block(2);
    let variance = 1.0 / (1.0 - 0.36);
    // A wrong season would add the pattern's variance, which is 10.
    assert_near(mean_of(&rows, |now, _| now.square()), variance, 0.06);
    assert_near(mean_of(&blocks, |now, _| now.square()), variance, 0.06);
    assert_near(mean_of(&rows, |now, before| now * before.at(0)) / variance, 0.0, 0.02);
    assert_near(mean_of(&blocks, |now, before| now * before.at(0)) / variance, 0.6, 0.04);
    assert_near(mean_of(&blocks, |now, before| now * before.at(1)) / variance, 0.36, 0.04);
}

#[test]
fn longer_blocks_keep_later_lags() {
    let blocks = History::new(series(0, 20_000, [0.0, 0.6])).season(7).block(3);
    assert_near(mean_of(&blocks, |now, before| now * before.at(1)) * (1.0 - 0.36), 0.6, 0.05);
}

/// A policy that knew its place in the history would guess each value, and pay nothing.
#[test]
fn a_policy_foresees_only_what_the_past_tells() {
    let history = History::new(series(1, 2000, [0.8, 0.0])).season(7).block(2);
    let model = define(7, |m| {
        let guess = m.action("guess", -10.0..=20.0);
        m.cost((m.resample("x", history) - guess).square() / 7.0);
    });
    assert_eq!(model.state_names(), ["x_past"]);
    // The shock's variance is 1, and a guess by the season alone errs by 2.8.
    assert_near(value(&solve(&model, &Settings::default()), 20_000).mean, 1.05, 0.15);
}

#[test]
fn the_elements_of_a_row_are_drawn_together() {
    let model = define(1, |m| {
        let row = m.resample("row", History::from_rows([[1.0, 4.0], [2.0, 5.0], [6.0, 0.0]]));
        m.cost(row.at(0) * row.at(1) + m.action("idle", 0.0..=1.0) * 1e-9);
    });
    let settings = Settings { max_steps: Some(1), ..Settings::default() };
    assert_near(value(&solve(&model, &settings), 100_000).mean, 14.0 / 3.0, 0.05);
}

#[test]
fn data_that_training_used_is_recognised() {
    let counts = |seed, len| series(seed, len, [0.0; 2]).into_iter().map(|x| (2.0 * x).round());
    let (past, fresh): (Vec<_>, Vec<_>) = (counts(2, 100_000).collect(), counts(3, 500).collect());
    let on = |history: &[f64]| {
        define(30, |m| m.cost(m.resample("x", History::new(history)) * m.action("a", 0.0..=1.0)))
    };
    let trained = on(&past);
    let backtest = |values: &[f64]| in_sample(&trained, &trained, &[("x", values)]);
    assert!(in_sample(&trained, &trained, &[]) && in_sample(&trained, &on(&past[70..900]), &[]));
    assert!(backtest(&past[5000..5030]) && backtest(&[&past[99_970..], &fresh].concat()));
    assert!(!backtest(&fresh) && !in_sample(&trained, &on(&fresh), &[]));
}

#[test]
fn laterq_quantizes_a_history() {
    // Of one column or two, and of fewer rows than a quantizer has points or of more.
    for (rows, columns) in [(5, 1), (1000, 1), (1000, 2)] {
        let row = |i: usize| vec![(i * 7 % rows) as f64 / (rows - 1) as f64 * 12.0; columns];
        let history = History::from_rows((0..rows).map(row));
        let model = define(3, |m| {
            let (x, a) = (m.state("x", 0.0), m.action("a", ..));
            m.next(x, x + m.resample("drift", history.clone()).mean() - a);
            m.cost(a.square() * m.series([1.0, 2.0, 2.0]));
            m.terminal_cost(x.square());
        });
        // The mean drift of 18 is shared in inverse proportion to the four weights.
        let policy = solve(&model, &using(Algorithm::HybridLaterq));
        assert_eq!(policy.provenance.algorithm, "hybrid-laterq");
        assert_near(act(&policy, 0, &[0.0])[0], 6.0, 0.15);
    }
}
