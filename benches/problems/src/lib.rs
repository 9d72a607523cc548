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
    ("auction", held_out::auction),
    ("box_lqr", control::box_lqr),
    ("cake", |m| consumption::cake(m, 20, 2.0)),
    ("cake_log", |m| consumption::cake(m, 20, 1.0)),
    ("cake_steep", |m| consumption::cake(m, 40, 5.0)),
    ("catalogue", |m| retail::catalogue(m, 7.0)),
    ("catalogue_other", |m| retail::catalogue(m, 100.0)),
    ("catalogue_wide", |m| retail::catalogue(m, 12.0)),
    ("comet", held_out::comet),
    ("criss_cross", |m| queueing::criss_cross(m, 0.6, 1.0, 600)),
    ("dual_sourcing", inventory::dual_sourcing),
    ("epidemic", held_out::epidemic),
    ("feed_in", |m| energy::feed_in(m, 0.15, 0.035)),
    ("feed_in_other", |m| energy::feed_in(m, 0.08, 0.12)),
    ("fermenter", held_out::fermenter),
    ("fishery", held_out::fishery),
    ("fixed_cost", |m| inventory::fixed_cost(m, 50.0, 20.0)),
    ("fixed_cost_other", |m| inventory::fixed_cost(m, 300.0, 35.0)),
    ("growth", consumption::growth),
    ("heavy_penalty", traps::heavy_penalty),
    ("help_desks", held_out::help_desks),
    ("heston", finance::heston),
    ("hydro_24", |m| hydro::hydro(m, 24, hydro::Inflows::Historical)),
    ("hydro_120", |m| hydro::hydro(m, 120, hydro::Inflows::Autoregressive)),
    ("irrigation", held_out::irrigation),
    ("lake", held_out::lake),
    ("lost_sales_fixed", |m| inventory::lost_sales_fixed(m, 5.0, 14.0)),
    ("lost_sales_fixed_other", |m| inventory::lost_sales_fixed(m, 25.0, 9.0)),
    ("market_making", |m| finance::market_making(m, 1000, 1e-5)),
    ("market_making_other", |m| finance::market_making(m, 200, 2e-3)),
    ("pendulum", control::pendulum),
    ("pricing", |m| revenue::pricing(m, 6.0, 30)),
    ("pricing_other", |m| revenue::pricing(m, 15.0, 80)),
    ("pump", |m| energy::pump(m, 12.0, 2.0)),
    ("pump_other", |m| energy::pump(m, 17.0, 3.0)),
    ("rare_loss", |m| traps::rare_loss(m, 1e-4)),
    ("rare_losses", traps::rare_losses),
    ("rarer_loss", |m| traps::rare_loss(m, 2e-6)),
    ("replenishment", retail::replenishment),
    ("replenishment_rule", retail::replenishment_rule),
    ("replenishment_whole", retail::replenishment_whole),
    ("road_trip", held_out::road_trip),
    ("serial", inventory::serial),
    ("site", |m| energy::site(m, 30)),
    ("site_week", |m| energy::site(m, 7)),
    ("swing", finance::swing),
    ("transshipment", inventory::transshipment),
    ("trucks", |m| traps::trucks(m, 20.0, 100.0)),
    ("trucks_other", |m| traps::trucks(m, 500.0, 4.0)),
    ("turbine", held_out::turbine),
    ("ward", held_out::ward),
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
