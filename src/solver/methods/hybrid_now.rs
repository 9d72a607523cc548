//! Hybrid-Now (section 3.2.1 of Huré, Pham, Bachouch and Langrené).
//!
//! The policy of date n minimises f + Vₙ₊₁(X'). Vₙ is then a network, fitted on the training
//! states of date n to sampled values of the same sum.

use super::{Method, explore::Explorer, fit::Fitted, hybrid::Hybrid, job::Job};
use crate::{Result, dynamics::Shocks};

/// The draws of the noise that one value target averages.
const TARGET_DRAWS: usize = 8;

pub struct HybridNow<'a>(Hybrid<'a>);

impl<'a> HybridNow<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        Hybrid::new(job, &|model, scope| {
            let draws = Shocks::pairs(model, scope, TARGET_DRAWS);
            let weight = 1.0 / draws.len() as f64;
            draws.into_iter().map(|shocks| (shocks, weight)).collect()
        })
        .map(Self)
    }
}

impl Method for HybridNow<'_> {
    fn train(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        starts: Vec<Vec<f64>>,
    ) -> Result<Fitted> {
        let states = explorer.states(date);
        let policy = self.0.train_policy(date, states, starts)?;
        if date > 0 {
            self.0.fit_value(date, states, &policy.weights)?;
        }
        Ok(policy)
    }
}
