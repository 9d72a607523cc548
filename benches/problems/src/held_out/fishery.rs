//! Fisheries. A date is a year, and the stock is a share of what the sea can carry.

use costate_sdk::prelude::*;

/// A cooperative sends out whole boats, and pays to run its plant in any year that it fishes at all.
/// A small stock breeds poorly.
pub fn fishery(m: &Model) {
    m.horizon(30);
    m.discount(0.95);
    let stock = m.state("stock", 0.3);
    let boats = m.whole("boats", 0.0..=200.0);
    let left = stock * (-0.06 * boats).exp();
    let growth = 0.5 * left * (1.0 - left) * left / (left + 0.15);
    m.next(stock, ((left + growth) * m.noise("year", LogNormal::new(0.0, 0.1))).min(1.5));
    m.reward(1000.0 * (stock - left) - 6.0 * boats - boats.gt(0.0).select(45.0, 0.0));
}
