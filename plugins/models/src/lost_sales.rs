use costate_sdk::prelude::*;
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
    /// The number of orders.
    pub horizon: usize,
}

impl Default for LostSales {
    fn default() -> Self {
        Self { lead_time: 2, penalty: 4.0, demand_mean: 5.0, horizon: 30 }
    }
}

impl Mdp for LostSales {
    const NAME: &str = "lost_sales";

    fn define(&self, m: &Model) -> Result<()> {
        ensure!(self.lead_time >= 1, "`lead_time` must be at least 1");
        m.horizon(self.horizon);
        // The stock, then the orders on their way, the next to arrive first.
        let x = m.state("x", Expr::from(0.0).repeat(self.lead_time));
        let order = m.whole("order", 0.0..=3.0 * self.demand_mean);
        let surplus = x.at(0) - m.noise("demand", Poisson::new(self.demand_mean));
        let left = surplus.max(0.0);
        let mut next: Vec<Expr> = x.elements().skip(1).chain([order]).collect();
        next[0] += left;
        m.next(x, Expr::concat(next));
        m.cost(left + self.penalty * (left - surplus));
        Ok(())
    }
}
