//! Batteries and flexible loads. All were written for Costate, and their data are synthetic.

use std::f64::consts::PI;

use costate_sdk::prelude::*;

/// A battery beside solar panels and a load, by the quarter-hour, with a charge on the peak import.
/// Eight autoregressive factors move the prices, the sun and the load.
pub fn site(m: &Model, days: usize) {
    const MEMORY: [f64; 8] = [0.997, 0.993, 0.993, 0.85, 0.99, 0.8, 0.995, 0.8];
    let (capacity, most, efficiency, hours) = (800.0, 250.0, 0.94, 0.25);
    m.horizon(96 * days);
    let daily = |at_hour: &dyn Fn(f64) -> f64| {
        m.series((0..96 * days).map(|t| at_hour((t % 96) as f64 / 4.0)).collect::<Vec<_>>())
    };
    let bump =
        |centre: f64, width: f64| daily(&|hour| (-0.5 * ((hour - centre) / width).powi(2)).exp());
    let sun = daily(&clear_sky);

    let (charge, peak) = (m.state("charge", 400.0), m.state("peak", 0.0));
    let f = m.state("f", m.draw("f0", Normal::new([0.0; 8], [1.0; 8])));
    let spread = MEMORY.map(|r| (1.0 - r * r).sqrt());
    m.next(f, f * MEMORY + m.noises("news", 8, Normal::standard()) * spread);
    let price = 0.1
        + 0.02 * f.at(0)
        + bump(18.5, 1.8) * (0.12 + 0.06 * f.at(1))
        + bump(8.0, 1.3) * (0.04 + 0.03 * f.at(2))
        - 0.04 * bump(13.0, 2.2)
        + 0.015 * f.at(3);
    let load = (200.0 + 220.0 * bump(10.0, 2.5) + 260.0 * bump(16.5, 2.5))
        * (1.0 + 0.06 * f.at(6) + 0.05 * f.at(7));
    let solar = 300.0 * sun * (0.65 + 0.22 * f.at(4) + 0.12 * f.at(5)).clamp(0.0, 1.0);

    let lowest = -(charge * efficiency / hours).min(most);
    let highest = ((capacity - charge) / efficiency / hours).min(most);
    let power = m.action("power", (lowest, highest));
    let grid = load - solar + power;
    let stored = hours * (efficiency * power.max(0.0) + power.min(0.0) / efficiency);
    m.next(charge, (charge + stored).clamp(0.0, capacity));
    m.next(peak, peak.max(grid));
    let bill = hours * price.max(0.0) * (grid.max(0.0) + 0.5 * grid.min(0.0));
    m.cost(bill + hours * 0.015 * power.abs());
    m.cost(15.0 * (grid - peak).max(0.0));
    m.terminal_cost(-0.08 * charge);
}

/// The share of the panels' power that a cloudless day gives at this hour.
fn clear_sky(hour: f64) -> f64 {
    if hour > 6.0 && hour < 19.0 { (PI * (hour - 6.0) / 13.0).sin().powf(1.5) } else { 0.0 }
}

/// A battery whose export pays more than import costs, so that a step's cost is not convex.
pub fn feed_in(m: &Model, premium: f64, swing: f64) {
    m.horizon(24);
    let price = 0.8 + swing * (0.5 * m.time()).sin();
    let charge = m.state("charge", 5.0);
    let power = m.action("power", ((-charge).max(-5.0), (10.0 - charge).min(5.0)));
    let grid = 0.5 + power;
    m.next(charge, charge + power);
    m.cost(price * grid + premium * grid.min(0.0) + 0.03 * power.abs());
    m.terminal_cost(-0.8 * (charge - 5.0));
}

/// A pump that must run for some half-hours of 48, in at most so many blocks.
pub fn pump(m: &Model, slots: f64, blocks: f64) {
    m.horizon(48);
    let dip = |hour: f64, centre: f64, width: f64| (-((hour - centre) / width).powi(2)).exp();
    let price = |t: usize| {
        let (hour, jitter) = (t as f64 / 2.0, (t * 7 % 5) as f64 - 2.0);
        0.3 - 0.12 * dip(hour, 3.5, 2.0) - 0.15 * dip(hour, 13.0, 1.5) + 0.02 * jitter
    };
    let due = m.state("due", slots);
    let starts = m.state("starts", blocks);
    let was_on = m.state("was_on", 0.0);
    let on = m.switch("on");
    let starts_left = starts - on * (1.0 - was_on);
    m.require("limits", (due - on).ge(0.0) & starts_left.ge(0.0));
    m.next(due, due - on);
    m.next(starts, starts_left);
    m.next(was_on, on);
    m.cost(m.series((0..48).map(price).collect::<Vec<_>>()) * on);
    m.terminal_cost(2.0 * due);
}
