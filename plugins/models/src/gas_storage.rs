use costate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

/// Trading gas at a mean-reverting price, from a tank that pays for ending emptier than it began.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GasStorage {
    /// The amount bought in one step.
    pub inject: f64,
    /// The amount sold in one step.
    pub withdraw: f64,
    /// The number of trading dates.
    pub horizon: usize,
}

impl Default for GasStorage {
    fn default() -> Self {
        Self { inject: 0.2, withdraw: 0.25, horizon: 30 }
    }
}

impl Mdp for GasStorage {
    const NAME: &str = "gas_storage";

    fn define(&self, m: &Model) -> Result<()> {
        m.horizon(self.horizon);
        let price = m.state("price", 4.0);
        let stock = m.state("stock", 4.0);
        let flow = m.choice(
            "trade",
            [("inject", self.inject), ("hold", 0.0), ("withdraw", -self.withdraw)],
        );
        let shock = m.noise("shock", Normal::new(0.0, 0.05_f64.sqrt()));
        m.require("tank", (stock + flow).between(0.0, 8.0));
        m.next(price, 2.5 + 0.5 * price + shock);
        m.next(stock, stock + flow);
        m.reward(-price * flow - 0.01 * stock);
        m.terminal_reward(-2.0 * price * (4.0 - stock).max(0.0));
        // The price reverts to 5, and a surplus is worth nothing unless there is time to sell it.
        let surplus = stock - 4.0;
        let sellable = self.withdraw * (self.horizon as f64 - 1.0 - m.time());
        let buys = price.lt(5.0) & (surplus + self.inject).le((sellable / 2.0).min(4.0));
        let sells = (price.gt(5.0) | surplus.gt(sellable)) & surplus.ge(self.withdraw);
        m.rule("buy-low", buys.select(0.0, sells.select(2.0, 1.0)));
        Ok(())
    }
}
