//! Hybrid-Now (section 3.2.1 of Huré, Pham, Bachouch and Langrené).
//!
//! The policy of date n minimises f + Vₙ₊₁(X'). Vₙ is then a network, fitted on the training
//! states of date n to sampled values of the same sum.

use std::ops::Range;

use super::{Method, bellman::Bellman, hybrid::Hybrid};
use crate::{
    Result,
    dynamics::Shocks,
    solver::{explore::Explorer, fit::Objective, job::Job},
};

/// The draws of the noise that one value target averages.
pub const TARGET_DRAWS: usize = 8;

pub struct HybridNow<'a> {
    hybrid: Hybrid<'a>,
    bellman: Bellman<'a>,
}

impl<'a> HybridNow<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let hybrid = Hybrid::new(job, job.plan.survey.is_smooth)?;
        let bellman = Bellman::new(job, &hybrid.values, &|model, scope| {
            let draws = Shocks::pairs(model, scope, TARGET_DRAWS, job.step_tilt());
            let weight = 1.0 / draws.len() as f64;
            draws.into_iter().map(|shocks| (shocks, weight)).collect()
        })?;
        Ok(Self { hybrid, bellman })
    }
}

impl<'a> Method<'a> for HybridNow<'a> {
    fn prepare(&mut self, date: usize, explorer: &mut Explorer, weights: &[f64]) -> Result<()> {
        self.hybrid.prepare_end(date, explorer, weights)
    }

    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        self.hybrid.objective(date)
    }

    fn conclude(&mut self, date: usize, explorer: &Explorer, weights: &[f64]) -> Result<()> {
        if date == 0 {
            return Ok(());
        }
        self.bellman.fit(&mut self.hybrid.values, date, explorer.states(date), weights)
    }
}
