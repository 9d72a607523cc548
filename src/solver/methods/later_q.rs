//! Hybrid-LaterQ (section 3.2.2 of Huré, Pham, Bachouch and Langrené).
//!
//! Vₙ(x) = Σ pₗ·[f + W(X')] over the quantizer's points is a formula, and has no noise. The network
//! W interpolates Vₙ₊₁ at the next states that date n reaches. The policy of date n descends on W
//! too, which costs one network per draw where Vₙ₊₁ itself would cost one per point.

use std::ops::Range;

use super::{Method, bellman::Bellman, hybrid::Hybrid, quantizer::quantize, value::Targets};
use crate::{
    Result,
    dynamics::Shocks,
    solver::{explore::Explorer, fit::Objective, job::Job},
};

pub struct LaterQ<'a> {
    hybrid: Hybrid<'a>,
    bellman: Bellman<'a>,
    horizon: usize,
    /// The policy of the date trained last.
    next_policy: Vec<f64>,
}

impl<'a> LaterQ<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let points = quantize(job.model)?;
        let hybrid = Hybrid::new(job, job.plan.survey.is_smooth)?;
        let bellman = Bellman::new(job, &hybrid.values, &|model, _| {
            points.iter().map(|point| (Shocks::quantized(model, &point.at), point.weight)).collect()
        })?;
        Ok(Self { hybrid, bellman, horizon: job.model.horizon, next_policy: Vec::new() })
    }
}

impl<'a> Method<'a> for LaterQ<'a> {
    fn prepare(&mut self, date: usize, explorer: &mut Explorer, weights: &[f64]) -> Result<()> {
        if date + 1 == self.horizon {
            return self.hybrid.prepare_end(date, explorer, weights);
        }
        let states = explorer.reached(date, weights)?;
        self.bellman.fit(&mut self.hybrid.values, date + 1, &states, &self.next_policy)
    }

    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        self.hybrid.objective(date)
    }

    fn conclude(&mut self, _: usize, _: &Explorer, weights: &[f64]) -> Result<()> {
        self.next_policy = weights.to_vec();
        Ok(())
    }
}
