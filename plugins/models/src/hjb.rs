use costate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

/// Steering a Brownian motion towards the origin: the control problem behind a semilinear
/// Hamilton-Jacobi-Bellman equation.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Hjb {
    /// The number of states, and of actions.
    pub dim: usize,
    /// Where every state starts.
    pub start: f64,
    /// The number of steps that one unit of time is cut into.
    pub horizon: usize,
}

impl Default for Hjb {
    fn default() -> Self {
        Self { dim: 10, start: 0.0, horizon: 20 }
    }
}

impl Mdp for Hjb {
    const NAME: &str = "hjb";

    fn define(&self, m: &Model) -> Result<()> {
        m.horizon(self.horizon);
        let h = 1.0 / self.horizon as f64;
        let x = m.state("x", Expr::from(self.start).repeat(self.dim));
        let a = m.actions("a", self.dim, ..);
        let e = m.noises("e", self.dim, Normal::standard());
        m.next(x, x + 2.0 * h * a + (2.0 * h).sqrt() * e);
        m.cost(h * a.norm_squared());
        m.terminal_cost(((1.0 + x.norm_squared()) / 2.0).ln());
        Ok(())
    }
}
