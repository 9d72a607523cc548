//! Hybrid-LaterQ (section 3.2.2 of Huré, Pham, Bachouch and Langrené).
//!
//! Vₙ(x) = Σ pₗ·[f + W(X')] over the quantizer's points is a formula, and has no noise. The network
//! W interpolates Vₙ₊₁ at the next states that date n reaches. The policy of date n descends on W
//! too, which costs one network per draw where Vₙ₊₁ itself would cost one per point.

use super::{
    Method, explore::Explorer, fit::Fitted, hybrid::Hybrid, job::Job, quantizer::quantize,
};
use crate::{Result, dynamics::Shocks};

pub struct LaterQ<'a> {
    hybrid: Hybrid<'a>,
    horizon: usize,
    /// The policy of the date trained last.
    next_policy: Vec<f64>,
}

impl<'a> LaterQ<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let points = quantize(job.model)?;
        let hybrid = Hybrid::new(job, &|model, _| {
            points.iter().map(|point| (Shocks::fixed(model, &point.at), point.weight)).collect()
        })?;
        Ok(Self { hybrid, horizon: job.model.horizon, next_policy: Vec::new() })
    }
}

impl Method for LaterQ<'_> {
    fn train(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        starts: Vec<Vec<f64>>,
    ) -> Result<Fitted> {
        if date + 1 < self.horizon {
            let reached = explorer.reached(date, &starts[0])?;
            self.hybrid.fit_value(date + 1, &reached, &self.next_policy)?;
        }
        let policy = self.hybrid.train_policy(date, explorer.states(date), starts)?;
        self.next_policy.clone_from(&policy.weights);
        Ok(policy)
    }
}
