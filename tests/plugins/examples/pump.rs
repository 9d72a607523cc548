//! A model with a random start, a choice and constraints, whose every figure is known.
//!
//! The level is uniform and never moves. Running earns 1, and is allowed up to a level of 0.5.
//! Above 1.5 even resting is not. The alarm is broken above 0.75, whatever the policy does.

use costate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
struct Pump {
    highest_start: f64,
}

impl Default for Pump {
    fn default() -> Self {
        Self { highest_start: 1.0 }
    }
}

impl Mdp for Pump {
    const NAME: &str = "pump";

    fn define(&self, m: &Model) -> Result<()> {
        m.horizon(2);
        m.discount(0.5);
        let level = m.state("level", m.draw("rainfall", Uniform::new(0.0, self.highest_start)));
        let runs = m.options("mode", ["rest", "run"]).is("run").indicator();
        m.require("headroom", (level + runs).le(1.5));
        m.at_most("alarm", level, 0.75, 1.0);
        m.at_least("wet", level, 0.0, 1.0);
        m.next(level, level);
        m.reward(runs);
        Ok(())
    }
}

export!(Pump);
