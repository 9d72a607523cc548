//! Trading on a signal against quadratic costs, after Gârleanu and Pedersen. No constant rate of
//! trade is nearly as large as the best ones, so the model check guesses far too small a scale.

use costate::solver::{Algorithm, Settings};
use costate_sdk::{Definition, prelude::*};

use crate::{define, solve, using, value};

fn portfolio(assets: usize) -> Definition {
    const IMPACT: f64 = 2e-9;
    define(40, |m| {
        let held = m.state("held", vec![0.0; assets]);
        let signal = m.state("signal", vec![5e-4; assets]);
        let trade = m.actions("trade", assets, ..);
        let news = m.noises("news", assets, Normal::new(0.0, 5e-4 * 0.19_f64.sqrt()));
        let position = held + trade;
        let variance =
            0.015_f64.powi(2) * (position.norm_squared() + position.sum().square()) / 2.0;
        m.next(held, position);
        m.next(signal, 0.9 * signal + news);
        m.reward(position.dot(signal) - 0.5e-6 * variance - IMPACT / 2.0 * trade.norm_squared());
        m.terminal_cost(IMPACT / 2.0 * held.norm_squared());
    })
}

/// The optima are from the Riccati recursion.
#[test]
#[ignore = "slow"]
fn exploration_widens_to_the_trades_that_pay() {
    let cases = [
        (3, 44_199.5, Settings::default()),
        (3, 44_199.5, Settings { seed: 1, ..using(Algorithm::HybridNow) }),
        (10, 162_354.3, Settings::default()),
    ];
    for (assets, optimum, settings) in cases {
        let reward = value(&solve(&portfolio(assets), &settings), 400_000);
        assert!((reward.mean / optimum - 1.0).abs() < 0.005, "{assets} assets: {reward:?}");
    }
}
