//! Hybrid-Now's policies, with each value network fitted to the simulated cost of the later ones.
//!
//! A policy seeks out the places where a value network errs low. Hybrid-Now's next target then
//! counts that error as a gain, and over many dates the values can run away. Here a target is a
//! cost that was really paid, so an error ends at its own date. The work grows as the horizon
//! squared, but takes no gradient through the paths, which may be chaotic.

use super::{
    hybrid::Hybrid,
    hybrid_now::HybridNow,
    value::{Regression, Targets},
};
use crate::{
    Result,
    dynamics::Mode,
    solver::{job::Job, totals::Totals},
    statistics::Samples,
};

pub fn method<'a>(job: &'a Job<'a>) -> Result<HybridNow<'a>> {
    let hybrid = Hybrid::new(job, false)?;
    Ok(HybridNow::with_targets(hybrid, Rollouts { job, totals: Totals::new(job, Mode::Relaxed)? }))
}

struct Rollouts<'a> {
    job: &'a Job<'a>,
    totals: Totals,
}

impl Targets for Rollouts<'_> {
    fn fit(
        &mut self,
        values: &mut Regression,
        date: usize,
        states: &Samples,
        policy: &[f64],
    ) -> Result<()> {
        self.totals.set_weights(date, policy)?;
        values.fit(date, states, self.totals.from(date, states, self.job.draw())?).map(drop)
    }
}
