//! Charging an electric lorry on its route. A date is a stop, and energy is in kilowatt-hours.

use costate_sdk::prelude::*;

const PRICES: [f64; 12] = [0.3, 0.7, 0.5, 0.8, 0.35, 0.9, 0.6, 0.4, 0.8, 0.7, 0.5, 0.9];

/// Each stop to charge costs the driver's time, and a lorry that runs flat is stranded.
pub fn road_trip(m: &Model) {
    m.horizon(12);
    let battery = m.state("battery", 150.0);
    let charge = m.action("charge", (0.0, 400.0 - battery));
    m.require("not stranded", battery.ge(0.0));
    m.next(battery, battery + charge - m.noise("used", Uniform::new(60.0, 110.0)));
    m.cost(m.series(PRICES) * charge + charge.gt(0.0).select(25.0, 0.0));
}
