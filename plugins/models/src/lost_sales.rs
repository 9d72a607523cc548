use costate_sdk::{graph::Unary, prelude::*};
use serde::{Deserialize, Serialize};

/// Inventory with a lead time, where demand that finds no stock is lost.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct LostSales {
    /// The steps from an order until it can be sold.
    pub lead_time: usize,
    /// The cost of a lost sale. Holding a unit for a step costs 1.
    pub penalty: f64,
    /// The mean of the Poisson demand.
    pub demand_mean: f64,
    /// The mean for each date, in place of `demand_mean`.
    pub profile: Option<Vec<f64>>,
    /// Past demands, oldest first, to resample in place of the Poisson law.
    pub history: Option<Vec<f64>>,
    /// The dates in the history's cycle, such as 7.
    pub season: usize,
    /// The consecutive demands of the history whose dependence is kept.
    pub block: usize,
    /// The number of orders.
    pub horizon: usize,
}

impl Default for LostSales {
    fn default() -> Self {
        Self {
            lead_time: 2,
            penalty: 4.0,
            demand_mean: 5.0,
            profile: None,
            history: None,
            season: 1,
            block: 1,
            horizon: 30,
        }
    }
}

impl Mdp for LostSales {
    const NAME: &str = "lost_sales";

    fn define(&self, m: &Model) -> Result<()> {
        ensure!(self.lead_time >= 1, "`lead_time` must be at least 1");
        m.horizon(self.horizon);
        // The stock, then the orders on their way, the next to arrive first.
        let x = m.state("x", Expr::from(0.0).repeat(self.lead_time));
        let (demand, most) = self.demand(m)?;
        let order = m.whole("order", 0.0..=most);
        let surplus = x.at(0) - demand;
        let left = surplus.max(0.0);
        let mut next: Vec<Expr> = x.elements().skip(1).chain([order]).collect();
        next[0] += left;
        m.next(x, Expr::concat(next));
        m.cost(left + self.penalty * (left - surplus));
        m.output("lost", left - surplus);
        m.rule("base-stock", (self.base_stock() - x.sum()).clamp(0.0, most).floor());
        Ok(())
    }
}

impl LostSales {
    /// The demand, and the largest order that is worth allowing.
    fn demand(&self, m: &Model) -> Result<(Expr, f64)> {
        let Self { demand_mean, season, block, horizon, .. } = *self;
        let largest = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let Some(history) = &self.history else {
            ensure!(season == 1 && block == 1, "`season` and `block` need a `history`");
            let Some(profile) = &self.profile else {
                return Ok((m.noise("demand", Poisson::new(demand_mean)), 3.0 * demand_mean));
            };
            let len = profile.len();
            ensure!(len == horizon, "`profile` has {len} entries, but the horizon is {horizon}");
            ensure!(profile.iter().all(|&mean| mean >= 0.0), "`profile` has a negative mean");
            return Ok((
                m.noise("demand", Poisson::new(m.series(profile))),
                3.0 * largest(profile),
            ));
        };
        ensure!(self.profile.is_none(), "give `history` or `profile`, not both");
        ensure!(history.iter().all(|&demand| demand >= 0.0), "`history` has a negative demand");
        let demand = m.resample("demand", History::new(history).season(season).block(block));
        let mean = history.iter().sum::<f64>() / history.len() as f64;
        Ok((demand, largest(history).max(3.0 * mean)))
    }

    /// The level to order up to: a quantile of the demand until an order has arrived, as if that
    /// were normal, and alike and independent from date to date.
    fn base_stock(&self) -> f64 {
        let steady = [self.demand_mean];
        let series = self.history.as_deref().or(self.profile.as_deref()).unwrap_or(&steady);
        let mean = series.iter().sum::<f64>() / series.len() as f64;
        let spread = series.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / series.len() as f64;
        let variance = if self.history.is_some() { spread } else { spread + mean };
        let dates = self.lead_time as f64 + 1.0;
        let safety = Unary::NormalQuantile.apply(self.penalty / (self.penalty + dates));
        (dates * mean + safety * (dates * variance).sqrt()).round().max(0.0)
    }
}
