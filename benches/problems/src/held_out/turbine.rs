//! Maintenance. A date is a week, and costs are in thousands.

use costate_sdk::prelude::*;

/// A turbine wears by gamma steps. Wear costs a little output, and raises the chance of a wreck, which
/// is a few in a million and costs far more than any repair. A wrecked turbine is replaced.
pub fn turbine(m: &Model) {
    m.horizon(52);
    let wear = m.state("wear", 1.0);
    let work = m.options("work", ["none", "service", "overhaul"]);
    let left = wear * Table::new([1.0, 0.6, 0.0]).at(work.index());
    let wrecked = m.noise("wrecked", Bernoulli::new(1e-6 * left.exp()));
    let worn = (left + m.noise("wearing", Gamma::new(1.5, 0.2))).min(8.0);
    m.next(wear, (1.0 - wrecked) * worn);
    m.cost(Table::new([0.0, 14.0, 30.0]).at(work.index()) + 0.2 * left + 2e5 * wrecked);
}
