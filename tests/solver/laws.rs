//! Each law of noise: its moments when sampled, and its quantizer in Hybrid-LaterQ.

use costate::{
    engine::Device,
    evaluate::Query,
    solver::{Algorithm, Settings},
};
use costate_sdk::prelude::*;
use statrs::distribution::ContinuousCDF;

use crate::{
    act, assert_near, define, device, estimate,
    methods::{Method, test_methods},
    solve, using,
};

test_methods!(a_markov_chain_is_foreseen, a_choice_sets_the_odds, a_level_sets_the_spread);

/// A noise, its mean and its variance.
type Case = (&'static str, fn(&Model) -> Expr, f64, f64);

/// The laws. Those that vary do so through `one`, which the tracer cannot tell is constant.
fn cases() -> [Case; 15] {
    fn one(m: &Model) -> Expr {
        m.time().max(5.0) / 5.0
    }
    let correlated =
        |m: &Model| m.noise("e", Normal::correlated([1.0, 2.0], &[[1.0, -0.6], [-0.6, 2.0]])).sum();
    let spread = 0.25_f64.exp();
    [
        ("normal", |m| m.noise("e", Normal::new(one(m), 2.0)), 1.0, 4.0),
        ("correlated", correlated, 3.0, 1.8),
        ("log", |m| m.noise("e", LogNormal::new(0.0, 0.5)), spread.sqrt(), spread * (spread - 1.0)),
        ("uniform", |m| m.noise("e", Uniform::new(one(m), 4.0)), 2.5, 0.75),
        ("exponential", |m| m.noise("e", Exponential::with_mean(2.0)), 2.0, 4.0),
        ("student", |m| m.noise("e", StudentT::new(8.0, 1.0, 1.5)), 1.0, 3.0),
        ("poisson", |m| m.noise("e", Poisson::new(3.0)), 3.0, 3.0),
        ("small poisson", |m| m.noise("e", Poisson::new(0.7 * one(m))), 0.7, 0.7),
        ("large poisson", |m| m.noise("e", Poisson::new(40.0 * one(m))) - 36.0, 4.0, 40.0),
        ("finite", |m| m.noise("e", Finite::new([(0.0, 0.75), (4.0, 0.25)])), 1.0, 3.0),
        ("index", |m| m.noise("e", Categorical::new(one(m) * [1.0, 0.0, 3.0])), 1.5, 0.75),
        ("bernoulli", |m| m.noise("e", Bernoulli::new(0.3 * one(m))), 0.3, 0.21),
        ("binomial", |m| m.noise("e", Binomial::new(10.0, 0.3)), 3.0, 2.1),
        ("negative binomial", |m| m.noise("e", NegativeBinomial::new(2.0, 0.4)), 3.0, 7.5),
        ("gamma", |m| m.noise("e", Gamma::new(9.0 * one(m), 0.5)), 4.5, 2.25),
    ]
}

/// Checks the mean and variance of a noise at date 2, in state 3.
#[track_caller]
fn assert_moments(device: Device, noise: impl Fn(&Model, Expr) -> Expr, mean: f64, variance: f64) {
    let model = define(3, |m| {
        let x = m.state("x", 1.0);
        m.next(x, x);
        m.cost(noise(m, x) + 0.0 * m.action("a", 0.0..=1.0));
    });
    let settings = Settings { max_steps: Some(1), passes: Some(1), ..Settings::default() };
    let query = Query { paths: 1_000_000, ..crate::starting(2, &[3.0]) };
    let method = Method { algorithm: Algorithm::Auto, device };
    let sampled = method.estimate(&solve(&model, &settings), &query).unwrap();
    assert_near(sampled.mean, mean, 4.0 * sampled.std_error);
    assert_near(sampled.std_error.powi(2) * 1e6, variance, 0.012 * variance);
}

fn every_law_has_its_moments(device: Device) {
    for (_, noise, mean, variance) in cases() {
        assert_moments(device, |m, _| noise(m), mean, variance);
    }
    assert_moments(device, |m, x| m.noise("e", Normal::new(m.time(), x)), 2.0, 9.0);
    assert_moments(device, |m, x| m.noise("e", Poisson::new(x * m.time())), 6.0, 6.0);
    assert_moments(device, |m, x| m.noises("e", 2, Exponential::with_mean(x)).sum(), 6.0, 18.0);
    assert_moments(device, |m, x| m.noise("e", Binomial::new(2.5 * x, 0.8)), 5.6, 1.12);
    assert_moments(device, |m, x| m.noise("e", Binomial::new(100.0 * x, 0.4)), 120.0, 72.0);
    assert_moments(
        device,
        |m, x| m.noise("e", NegativeBinomial::with_mean(10.0 * x, 2.0)),
        30.0,
        480.0,
    );
    assert_moments(device, |m, x| m.noise("e", Gamma::new(x / 4.0, [1.0, 2.0])).sum(), 2.25, 3.75);
    assert_moments(device, |m, x| m.noise("e", Beta::new(0.5, x)), 1.0 / 7.0, 1.5 / 55.125);
    let pairs = || Finite::joint([([0.0, 2.0], 0.5), ([3.0, 1.0], 0.5)]);
    assert_moments(device, |m, _| m.noises("e", 2, pairs()).sum(), 6.0, 2.0);
}

#[test]
fn every_law_has_its_moments_on_the_tested_device() {
    every_law_has_its_moments(device());
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "libtorch is slow on small networks"]
fn every_law_has_its_moments_on_libtorch() {
    every_law_has_its_moments(Device::TorchCpu);
}

#[test]
fn gamma_quantiles_are_those_of_the_law() {
    for shape in [0.3, 1.0, 50.0] {
        let model = define(1, |m| {
            m.cost(m.noise("e", Gamma::new(shape, 1.0)) + 0.0 * m.action("a", 0.0..=1.0));
        });
        let settings = Settings { max_steps: Some(1), passes: Some(1), ..Settings::default() };
        let query = Query { paths: 1_000_000, level: 0.9999, ..Query::default() };
        let law = statrs::distribution::Gamma::new(shape, 1.0).unwrap();
        for (share, found) in estimate(&solve(&model, &settings), &query).unwrap().quantiles {
            assert!((law.cdf(found.low)..=law.cdf(found.high)).contains(&share), "{shape} {share}");
        }
    }
}

#[test]
fn laterq_quantizes_every_law() {
    for (name, noise, mean, variance) in cases() {
        // The last step costs x·e², so the first action is minus half the noise's second moment.
        let model = define(2, |m| {
            let (x, a, e) = (m.state("x", 0.0), m.action("a", ..), noise(m));
            m.next(x, x + a);
            m.cost(a.square() + x * e.square());
        });
        let first = act(&solve(&model, &using(Algorithm::HybridLaterq)), 0, &[0.0])[0];
        let ratio = -2.0 * first / (mean * mean + variance);
        assert!((ratio - 1.0).abs() < 0.03, "{name}: {ratio}");
    }
}

fn a_markov_chain_is_foreseen(method: Method) {
    const CHAIN: [[f64; 3]; 3] = [[0.8, 0.2, 0.0], [0.1, 0.3, 0.6], [0.5, 0.0, 0.5]];
    const PRICES: [f64; 3] = [1.0, 2.0, 6.0];
    // What is made sells at the last regime's price, so the best amount is that price's forecast.
    let model = define(3, |m| {
        let (regime, stock) = (m.state("regime", 1.0), m.state("stock", 0.0));
        let made = m.action("made", ..);
        m.next(regime, m.noise("shift", Categorical::markov(&CHAIN, regime)));
        m.next(stock, stock + made);
        m.cost(0.5 * made.square());
        m.terminal_reward(Table::new(PRICES).at(regime) * stock);
    });
    let ahead = |of: [f64; 3]| CHAIN.map(|row| (0..3).map(|j| row[j] * of[j]).sum::<f64>());
    let (mut forecast, mut gain) = (PRICES, [0.0; 3]);
    for _ in 0..3 {
        forecast = ahead(forecast);
        gain = std::array::from_fn(|i| ahead(gain)[i] + 0.5 * forecast[i].powi(2));
    }
    let policy = method.reach(&model, gain[1], 0.02);
    assert_near(act(&policy, 0, &[1.0, 0.0])[0], forecast[1], 0.1);
}

fn a_choice_sets_the_odds(method: Method) {
    // Care costs 1, and cuts the chance of a breakdown from 0.5 to 0.1.
    let model = define(3, |m| {
        let (broken, care) = (m.state("broken", 0.0), m.switch("care"));
        let odds = Table::from_rows([[0.5, 0.5], [0.9, 0.1]]).at(care);
        m.next(broken, m.noise("breaks", Categorical::new(odds)));
        m.cost(care + broken * m.series([0.0, 4.0, 2.0]));
    });
    let policy = method.reach(&model, 1.4 + 1.0, 1e-3);
    assert_eq!([0, 1, 2].map(|date| act(&policy, date, &[0.0])[0]), [1.0, 0.0, 0.0]);
}

fn a_level_sets_the_spread(method: Method) {
    let model = define(2, |m| {
        let (x, risk) = (m.state("x", 0.0), m.action("risk", 0.0..=5.0));
        m.next(x, x + m.noise("e", Normal::new(0.0, risk)));
        m.reward(2.0 * risk);
        m.terminal_cost(x.square());
    });
    let policy = method.reach(&model, 2.0, 0.005);
    let last = crate::starting(1, &[1.0]);
    assert_near(estimate(&policy, &last).unwrap().mean, 0.0, 0.04);
}
