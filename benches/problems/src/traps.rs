//! Tiny problems with exact answers, each of a kind that a solver can get badly wrong. All were
//! written for Costate.

use costate_sdk::prelude::*;

/// The nearest whole number to the best real one is the wrong one.
pub fn trucks(m: &Model, most: f64, penalty: f64) {
    m.horizon(1);
    let load = m.context("load", 1.0..=15.0);
    let trucks = m.whole("trucks", 0.0..=most);
    m.cost(trucks + penalty * (load - trucks).max(0.0));
}

/// A loss that a batch seldom holds. Full cover costs a tenth of the expected loss.
pub fn rare_loss(m: &Model, chance: f64) {
    m.horizon(1);
    let cover = m.action("cover", 0.0..=1.0);
    let hit = m.noise("hit", Finite::new([(0.0, 1.0 - chance), (1.0, chance)]));
    m.cost(hit * 100.0 / chance * (1.0 - cover) + 10.0 * cover);
}

/// Cover against two such losses, whose price rises so that neither is best covered in full.
pub fn rare_losses(m: &Model) {
    m.horizon(6);
    let cover = m.actions("cover", 2, 0.0..=1.0);
    let hits = m.noise("hits", Bernoulli::new([3e-4, 1e-6]));
    m.cost((hits * (1.0 - cover)).dot([1e5, 8e7]) + 50.0 * cover.norm_squared());
}

/// A user who means "never" writes a huge weight.
pub fn heavy_penalty(m: &Model) {
    m.horizon(4);
    let x = m.state("x", 0.0);
    let output = m.action("output", 0.0..=10.0);
    m.next(x, 0.5 * x + m.noise("shock", Normal::new(0.0, 0.1)));
    m.at_most("cap", output, 3.0 + x, 1e6);
    m.reward(output);
}
