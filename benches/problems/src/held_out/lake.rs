//! Water quality. Phosphorus is in tonnes, rewards in millions of dollars, and a date is a year.

use costate_sdk::prelude::*;

/// The phosphorus in the water at which the lake is half turbid.
const TIPPING: f64 = 60.0;

/// A regulator caps the phosphorus that farms let into a shallow lake, which starts out turbid.
/// The mud of a turbid lake releases its store, so both a clear lake and a turbid one tend to last.
pub fn lake(m: &Model) {
    m.horizon(200);
    m.discount(0.98);
    let water = m.state("water", 110.0);
    let mud = m.state("mud", 1000.0);
    let load = m.action("load", 0.0..=30.0);

    let turbid = water.powi(4) / (water.powi(4) + TIPPING.powi(4));
    let (settled, flushed) = (0.35 * water, 0.15 * water);
    let (released, buried) = (0.04 * mud * turbid, 0.015 * mud);
    let runoff = m.noise("runoff", LogNormal::new(1.2, 0.6));
    m.next(water, water + load + runoff + released - settled - flushed);
    m.next(mud, mud + settled - released - buried);

    let (farming, recreation) = (6.0 * (1.0 + load / 4.0).ln(), 12.0 * (1.0 - turbid));
    m.reward(farming + recreation);
}
