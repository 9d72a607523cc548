use costate_sdk::{graph::Unary, prelude::*};
use serde::{Deserialize, Serialize};

const HOURS: usize = 24;
/// The share of a price's departure from its forecast that is left an hour later.
const PERSISTENCE: f64 = 0.8;

/// Trading from a battery for a day, on a forecast of prices that is known only on that day.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Battery {
    /// The most energy that it holds.
    pub capacity: f64,
    /// The most that it draws from the grid in an hour.
    pub charge_power: f64,
    /// The most that it gives to the grid in an hour.
    pub discharge_power: f64,
    /// The share of energy that is kept on the way in, and again on the way out.
    pub efficiency: f64,
    /// The standard deviation of each hour's shock to the price. At 0 the forecast is exact.
    pub noise: f64,
    /// Past forecasts to train on, each of 24 prices, in place of a synthetic year.
    pub forecasts: Option<Vec<Vec<f64>>>,
}

impl Default for Battery {
    fn default() -> Self {
        Self {
            capacity: 4.0,
            charge_power: 1.0,
            discharge_power: 1.0,
            efficiency: 0.95,
            noise: 0.0,
            forecasts: None,
        }
    }
}

impl Mdp for Battery {
    const NAME: &str = "battery";

    fn define(&self, m: &Model) -> Result<()> {
        let Self { capacity, charge_power, discharge_power, efficiency, noise, .. } = *self;
        let forecasts = match &self.forecasts {
            Some(given) => given,
            None => &Self::synthetic_days(0, 365),
        };
        ensure!(efficiency > 0.0 && efficiency <= 1.0, "`efficiency` must be in (0, 1]");
        ensure!(
            capacity.min(charge_power).min(discharge_power) > 0.0,
            "`capacity`, `charge_power` and `discharge_power` must be above 0"
        );
        ensure!(noise >= 0.0, "`noise` must not be negative");
        ensure!(
            !forecasts.is_empty() && forecasts.iter().all(|day| day.len() == HOURS),
            "`forecasts` needs one or more rows, each of {HOURS} prices"
        );

        m.horizon(HOURS);
        let charge = m.state("charge", 0.0);
        let prices = m.context_like("prices", forecasts);
        let mut price = m.current(prices);
        if noise > 0.0 {
            let surprise = m.state("surprise", 0.0);
            m.next(surprise, PERSISTENCE * surprise + m.noise("shock", Normal::new(0.0, noise)));
            price += surprise;
        }
        let most_out = (charge * efficiency).min(discharge_power);
        let most_in = ((capacity - charge) / efficiency).min(charge_power);
        let power = m.action("power", -most_out..=most_in);
        m.next(charge, charge + (power * efficiency).min(power / efficiency));
        m.reward(-price * power);
        m.typical(charge, 0.0..=capacity);
        // A trade pays by how later prices compare with this one.
        m.feature(prices.window(m.time() + 1.0, HOURS - 1) - price);
        m.output("price", price);
        m.rule("buy-low", price.lt(prices.mean()).select(most_in, -most_out));
        Ok(())
    }
}

impl Battery {
    /// Made-up days of hourly prices: a level, morning and evening peaks and a midday dip, each of
    /// a random size and time, and a rough drift over them. Other seeds give other days.
    pub fn synthetic_days(seed: u64, count: usize) -> Vec<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..count).map(|_| synthetic_day(&mut random)).collect()
    }
}

fn synthetic_day(random: &mut fastrand::Rng) -> Vec<f64> {
    let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
    let level = between(40.0, 80.0);
    // The hour, the width and the height of each.
    let bumps = [
        (between(6.5, 9.5), 1.5, between(0.0, 40.0)),
        (between(11.5, 14.5), 2.5, between(-35.0, 0.0)),
        (between(17.5, 20.5), 2.0, between(10.0, 70.0)),
    ];
    let mut drift = 0.0;
    let price = |hour: usize| {
        drift = 0.7 * drift + 4.0 * Unary::NormalQuantile.apply(between(1e-9, 1.0));
        let bump = |(center, width, height): (f64, f64, f64)| {
            height * (-0.5 * ((hour as f64 - center) / width).powi(2)).exp()
        };
        level + bumps.into_iter().map(bump).sum::<f64>() + drift
    };
    (0..HOURS).map(price).collect()
}
