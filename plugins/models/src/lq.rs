use costate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

/// A linear-quadratic regulator: one action pushes every state, and brings noise with it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Lq {
    /// The number of states.
    pub dim: usize,
    /// Where every state starts.
    pub start: f64,
    /// The number of steps that one unit of time is cut into.
    pub horizon: usize,
}

impl Default for Lq {
    fn default() -> Self {
        Self { dim: 10, start: 1.0, horizon: 20 }
    }
}

impl Mdp for Lq {
    const NAME: &str = "lq";

    fn define(&self, m: &Model) -> Result<()> {
        m.horizon(self.horizon);
        let h = 1.0 / self.horizon as f64;
        let x = m.state("x", Expr::from(self.start).repeat(self.dim));
        let a = m.action("a", ..);
        let e = m.noises("e", self.dim, Normal::standard());
        m.next(x, (1.0 + h) * x + h * a + h.sqrt() * a * e);
        m.cost(h * (x.norm_squared() + a.square()));
        m.terminal_cost(x.norm_squared());
        Ok(())
    }
}
