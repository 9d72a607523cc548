//! NNContPI (section 3.1 of Huré, Pham, Bachouch and Langrené).
//!
//! The policy of date n minimises its step's cost plus the simulated cost of following the frozen
//! later policies to the end. No value network biases it, but its work grows as the horizon squared.

use super::{
    Method,
    explore::Explorer,
    fit::{Fitted, Objective, Subject, banks},
    job::Job,
};
use crate::{
    Result,
    dynamics::Paths,
    program::{Builder, Storage, TRAINED},
};

pub struct NnContPi<'a> {
    objective: Objective<'a>,
    horizon: usize,
}

impl<'a> NnContPi<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let Job { model, controller, .. } = *job;
        let paths = Paths::paired(model, |_, now, trained| match trained {
            true => controller.trained(now),
            false => controller.action(now),
        });
        let banks = banks(Storage::dated(controller.network.weight_count()), &[]);
        let builder = || Builder::new(&banks, model.state_len());
        let (loss, gradient) = (builder().total(&paths)?, builder().total_gradient(&paths, false)?);
        let objective = Objective::new(job, Subject::Policy, &loss, &gradient)?;
        Ok(Self { objective, horizon: model.horizon })
    }
}

impl Method for NnContPi<'_> {
    fn train(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        starts: Vec<Vec<f64>>,
    ) -> Result<Fitted> {
        let policy = self.objective.minimise(date..self.horizon, explorer.states(date), starts)?;
        self.objective.freeze(TRAINED, date, &policy.weights)?;
        Ok(policy)
    }
}
