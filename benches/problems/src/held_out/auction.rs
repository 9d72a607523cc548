//! Bidding in a run of sealed first-price auctions.

use costate_sdk::prelude::*;

/// A dealer with a budget sees what each lot is worth to her, and wins it if she outbids the best rival.
pub fn auction(m: &Model) {
    m.horizon(40);
    let budget = m.state("budget", 30.0);
    let worth = m.state("worth", 5.0);
    let bid = m.action("bid", (0.0, budget.min(10.0)));
    let wins = m.noise("rival", LogNormal::new(1.0, 0.4)).lt(bid).indicator();
    m.next(budget, budget - wins * bid);
    m.next(worth, 12.0 * m.noise("lot", Beta::new(2.0, 3.0)));
    m.reward(wins * (worth - bid));
}
