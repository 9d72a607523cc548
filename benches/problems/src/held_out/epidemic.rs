//! Public health. Costs are in millions of dollars, and a date is a week.

use std::f64::consts::TAU;

use costate_sdk::prelude::*;

const WEEKS: usize = 78;
const PEOPLE: f64 = 1e6;
/// The infectious visitors of a week.
const IMPORTED: f64 = 50.0;
const BEDS: f64 = 500.0;

/// A city cuts its contacts until a vaccine arrives. The disease spreads faster in winter, immunity
/// wanes, and a patient who finds no bed is costly. A case is infectious for one week.
pub fn epidemic(m: &Model) {
    m.horizon(WEEKS);
    let seasonal = |week| 1.7 + 0.35 * (TAU * (week as f64 - 18.0) / 52.0).cos();
    let reproduction = m.series((0..WEEKS).map(seasonal).collect::<Vec<_>>());
    let susceptible = m.state("susceptible", 950_000.0);
    let infectious = m.state("infectious", 400.0);
    let distancing = m.action("distancing", 0.0..=0.7);

    let mixing = m.noise("mixing", LogNormal::new(0.0, 0.12));
    let contacts = reproduction * (1.0 - distancing) * (infectious + IMPORTED) * mixing;
    let cases = susceptible * (1.0 - (-contacts / PEOPLE).exp());
    m.next(susceptible, susceptible - cases + 0.004 * (PEOPLE - susceptible));
    m.next(infectious, cases);

    let patients = 0.02 * cases;
    m.cost(120.0 * distancing.square() + 0.0008 * cases + 0.25 * (patients - BEDS).max(0.0));
}
