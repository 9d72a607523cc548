//! Farming. Water is in millimetres, the crop in tonnes a hectare, and a date is a day.

use costate_sdk::prelude::*;

use super::peak;

const DAYS: usize = 120;
/// The most water that the roots' soil holds. The rest drains away.
const CAPACITY: f64 = 140.0;
/// The crop wilts when the soil holds less than this.
const COMFORT: f64 = 75.0;

/// A maize grower spreads too small an allocation of water over a season, for a revenue in dollars
/// a hectare. Each dry day takes a share of the crop, and by far the most at flowering.
pub fn irrigation(m: &Model) {
    m.horizon(DAYS);
    let daily = |f: fn(usize) -> f64| m.series((0..DAYS).map(f).collect::<Vec<_>>());
    let demand = daily(|day| 2.0 + 5.0 * peak(day, 68.0, 35.0));
    let sensitivity = daily(|day| 0.006 + 0.05 * peak(day, 65.0, 12.0));
    let soil = m.state("soil", 90.0);
    let allocation = m.state("allocation", 180.0);
    let crop = m.state("crop", 13.0);
    let applied = m.action("applied", (0.0, allocation.min(12.0)));

    let rains = m.noise("rains", Finite::new([(0.0, 0.85), (1.0, 0.15)]));
    let rain = rains * m.noise("storm", Exponential::with_mean(11.0));
    let moist = (soil + 0.85 * applied).min(CAPACITY);
    let supply = (moist / COMFORT).min(1.0);
    m.next(soil, (moist - demand * supply + rain).min(CAPACITY));
    m.next(allocation, allocation - applied);
    m.next(crop, crop * (1.0 - sensitivity * (1.0 - supply).pow(1.5)));

    m.terminal_reward(190.0 * crop);
}
