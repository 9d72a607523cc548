//! Options and trading.

use costate_sdk::prelude::*;

/// A swing option on gas: up to 6 units a day for 31 days at a strike of 20, and from 140 to 200
/// units in all.
///
/// From Lemaire, Pagès and Yeo, 2024.
pub fn swing(m: &Model) {
    let (days, least, most) = (31, 140.0, 200.0);
    let rho = (-4.0_f64 / 365.0).exp();
    let spread = ((1.0 - rho * rho) / 8.0).sqrt();
    m.horizon(days);
    let x = m.state("x", m.draw("first", Normal::new(0.0, spread)));
    let taken = m.state("taken", 0.0);
    let due = (least - taken - 6.0 * (days as f64 - 1.0 - m.time())).clamp(0.0, 6.0);
    let volume = m.action("volume", (due, (most - taken).min(6.0).max(due)));
    let log_move = 0.7 * x - 0.49 / 16.0 * (1.0 - (-8.0 / 365.0 * (m.time() + 1.0)).exp());
    let price = 20.0 * log_move.exp();
    m.next(x, rho * x + m.noise("shock", Normal::new(0.0, spread)));
    m.next(taken, taken + volume);
    m.reward(volume * (price - 20.0));
}

/// Quoting a bid and an ask, whose depths set the chances of a fill. The gain from holding stock
/// has mean zero, and is left out.
///
/// From Cartea, Jaimungal and Penalva, 2015.
pub fn market_making(m: &Model, dates: usize, aversion: f64) {
    m.horizon(dates);
    let held = m.state("held", 0.0);
    let depth = m.actions("depth", 2, 0.0..=3.07);
    let luck = m.noises("luck", 2, Uniform::new(0.0, 1.0));
    let filled = luck.lt(0.14 * (-1.5 * depth).exp()).indicator();
    let after = held + filled.at(0) - filled.at(1);
    m.next(held, after);
    m.reward(filled.dot(depth) - aversion * after.square());
    m.terminal_reward(-1e-3 * held.square());
}

/// Hedging a short call under Heston's model, with trading costs. A real hedger does not see
/// `variance`.
///
/// Written for Costate.
pub fn heston(m: &Model) {
    let (pull, usual, wobble, dt) = (2.0, 0.04, 0.6, 1.0 / 252.0);
    let correlation: f64 = -0.7;
    m.horizon(60);
    let price = m.state("price", 100.0);
    let held = m.state("held", 0.0);
    let variance = m.state("variance", usual);
    let hold = m.action("hold", -0.2..=1.2);
    let (z, w) = (m.noise("z", Normal::standard()), m.noise("w", Normal::standard()));
    let spread = (variance.max(1e-6) * dt).sqrt();
    let after = price * (spread * z - 0.5 * spread.square()).exp();
    let shock = correlation * z + (1.0 - correlation * correlation).sqrt() * w;
    let reverted = variance + pull * (usual - variance) * dt;
    m.next(variance, (reverted + wobble * spread * shock).max(1e-6));
    m.next(price, after);
    m.next(held, hold);
    m.cost(0.002 * price * (hold - held).abs() - hold * (after - price));
    m.terminal_cost((price - 100.0).max(0.0));
}
