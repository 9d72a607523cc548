//! Benchmark problems as one plugin: `costate solve libcostate_problems.so --set case=NAME`.
//!
//! Each is written as a user would write it, with no hints for the solver. The code is the
//! definition that the reference values belong to, so never add a feature, a range or a rule to
//! make a case pass.

mod consumption;
mod control;
mod energy;
mod finance;
mod held_out;
mod hydro;
mod inventory;
mod queueing;
mod retail;
mod revenue;
mod traps;

use costate_sdk::{Definition, prelude::*};
use serde::{Deserialize, Serialize};

/// A case's name, and the function that declares it.
type Case = (&'static str, fn(&Model));

const CASES: &[Case] = &[
    ("acrobot", control::acrobot),
    ("advertising", held_out::advertising),
    ("airline", revenue::airline),
    ("box_lqr", control::box_lqr),
    ("cake", |m| consumption::cake(m, 20, 2.0)),
    ("cake_log", |m| consumption::cake(m, 20, 1.0)),
    ("cake_steep", |m| consumption::cake(m, 40, 5.0)),
    ("catalogue", |m| retail::catalogue(m, 7.0)),
    ("catalogue_wide", |m| retail::catalogue(m, 12.0)),
    ("comet", held_out::comet),
    ("criss_cross", |m| queueing::criss_cross(m, 0.6, 1.0, 600)),
    ("dual_sourcing", inventory::dual_sourcing),
    ("epidemic", held_out::epidemic),
    ("feed_in", energy::feed_in),
    ("fermenter", held_out::fermenter),
    ("fixed_cost", inventory::fixed_cost),
    ("growth", consumption::growth),
    ("heavy_penalty", traps::heavy_penalty),
    ("heston", finance::heston),
    ("hydro_24", |m| hydro::hydro(m, 24, hydro::Inflows::Historical)),
    ("hydro_120", |m| hydro::hydro(m, 120, hydro::Inflows::Autoregressive)),
    ("irrigation", held_out::irrigation),
    ("lake", held_out::lake),
    ("lost_sales_fixed", inventory::lost_sales_fixed),
    ("market_making", finance::market_making),
    ("pendulum", control::pendulum),
    ("pricing", revenue::pricing),
    ("pump", energy::pump),
    ("rare_loss", |m| traps::rare_loss(m, 1e-4)),
    ("rarer_loss", |m| traps::rare_loss(m, 2e-6)),
    ("replenishment", retail::replenishment),
    ("replenishment_rule", retail::replenishment_rule),
    ("replenishment_whole", retail::replenishment_whole),
    ("serial", inventory::serial),
    ("site", |m| energy::site(m, 30)),
    ("site_week", |m| energy::site(m, 7)),
    ("swing", finance::swing),
    ("transshipment", inventory::transshipment),
    ("trucks", traps::trucks),
];

/// The name of every case.
pub fn cases() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|&(name, _)| name)
}

/// The definition of a case. The error for an unknown one lists the cases.
pub fn trace(case: &str) -> Result<Definition> {
    Problems { case: case.to_owned() }.trace()
}

#[derive(Deserialize, Serialize)]
struct Problems {
    case: String,
}

/// A host traces the defaults to describe a plugin, so they name a real case.
impl Default for Problems {
    fn default() -> Self {
        Self { case: "cake".to_owned() }
    }
}

impl Mdp for Problems {
    const NAME: &str = "problems";

    fn define(&self, m: &Model) -> Result<()> {
        let Some((_, declare)) = CASES.iter().find(|(name, _)| *name == self.case) else {
            let known = cases().collect::<Vec<_>>().join(", ");
            let message = format!("there is no case `{}`; the cases are: {known}", self.case);
            return Err(Error::new(message));
        };
        declare(m);
        Ok(())
    }
}

export!(Problems);

/// A vector state that starts at zero.
fn zero_state(m: &Model, name: &str, len: usize) -> Expr {
    m.state(name, Expr::from(0.0).repeat(len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_traces() {
        for case in cases() {
            trace(case).unwrap_or_else(|error| panic!("{case}: {error}"));
        }
    }

    #[test]
    fn an_unknown_case_is_answered_with_the_known_ones() {
        let message = trace("cakes").unwrap_err().to_string();
        assert!(message.contains("there is no case `cakes`"), "{message}");
        assert!(cases().all(|case| message.contains(case)), "{message}");
    }
}
