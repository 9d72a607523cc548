//! Marketing. Money is in thousands of dollars, sales in thousands of units, and a date is a week.

use costate_sdk::prelude::*;

use super::peak;

const WEEKS: usize = 52;
/// The weeks from booking a slot to its airing.
const LEAD: usize = 6;

/// A brand books television from a year's budget, and sets its price, for a market that peaks in
/// summer and before Christmas. A small campaign goes unnoticed, and a large one saturates.
pub fn advertising(m: &Model) {
    m.horizon(WEEKS);
    let size = |week| 350.0 * (1.0 + 2.0 * peak(week, 24.0, 4.0) + 6.0 * peak(week, 48.0, 3.0));
    let market = m.series((0..WEEKS).map(size).collect::<Vec<_>>());
    let goodwill = m.state("goodwill", 30.0);
    let booked = m.state("booked", [0.0; LEAD]);
    let budget = m.state("budget", 2000.0);
    let spend = m.action("spend", (0.0, budget.min(300.0)));
    let price = m.action("price", 2.0..=8.0);

    let airing = booked.at(0);
    let lift = 22.0 * airing.square() / (airing.square() + 110.0 * 110.0);
    m.next(goodwill, 0.9 * goodwill + lift + m.noise("buzz", Normal::new(0.0, 3.0)));
    m.next(booked, Expr::concat([booked.slice(1..LEAD), spend]));
    m.next(budget, budget - spend);

    // A better-known brand reaches more buyers, and they mind its price less.
    let reach = ((goodwill - 45.0) / 15.0).sigmoid();
    let sold = market * reach * (-price / (1.5 + reach)).exp();
    m.reward((price - 2.0) * sold - spend);
}
