//! Bioprocessing. Volumes are in cubic metres, masses in kilograms, and a date is an hour.

use costate_sdk::prelude::*;

const TANK: f64 = 10.0;
/// The sugar in a cubic metre of feed.
const SYRUP: f64 = 200.0;
/// The cells that a kilogram of sugar grows.
const YIELD: f64 = 0.5;
/// The hours in each of a date's two steps of integration.
const STEP: f64 = 0.5;

/// A fed batch makes an enzyme, for a profit in dollars. The cells grow fastest in plenty of sugar,
/// make the enzyme only when nearly starved, and are poisoned by an excess. There is no noise.
pub fn fermenter(m: &Model) {
    m.horizon(60);
    let volume = m.state("volume", 5.0);
    let cells = m.state("cells", 5.0);
    let sugar = m.state("sugar", 10.0);
    let enzyme = m.state("enzyme", 0.0);
    let feed = m.action("feed", (0.0, (TANK - volume).clamp(0.0, 0.4)));

    let before = Broth { volume, cells, sugar, enzyme };
    let after = before.advance(feed).advance(feed);
    m.next(volume, after.volume);
    m.next(cells, after.cells);
    m.next(sugar, after.sugar);
    m.next(enzyme, after.enzyme);

    m.cost(120.0 * feed);
    m.terminal_reward(60.0 * enzyme);
}

struct Broth {
    volume: Expr,
    cells: Expr,
    sugar: Expr,
    enzyme: Expr,
}

impl Broth {
    /// One step of Haldane kinetics. It is implicit in the sugar, which therefore stays positive.
    fn advance(self, feed: Expr) -> Self {
        let volume = self.volume + STEP * feed;
        let fed = self.sugar + STEP * feed * SYRUP;
        let level = fed / volume;
        let uptake = 0.25 / (2.0 + level + level.square() / 30.0) * self.cells / volume / YIELD;
        let sugar = fed / (1.0 + STEP * uptake);
        let cells = self.cells + YIELD * (fed - sugar);
        let level = sugar / volume;
        let secretion = 0.02 * level / (0.2 + level + level.square() / 0.8);
        Self { volume, cells, sugar, enzyme: self.enzyme + STEP * secretion * cells }
    }
}
