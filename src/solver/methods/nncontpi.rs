//! NNContPI (section 3.1 of Huré, Pham, Bachouch and Langrené).
//!
//! The policy of date n minimises its step's cost plus the simulated cost of following the frozen
//! later policies to the end. No value network biases it, but its work grows as the horizon squared.

use std::ops::Range;

use super::{Method, choices::Steering};
use crate::{
    Result,
    dynamics::Paths,
    program::{Builder, Storage, TRAINED},
    solver::{
        Decider,
        explore::Explorer,
        fit::{Objective, Subject, banks},
        job::Job,
    },
};

pub struct NnContPi<'a> {
    objective: Objective<'a>,
    horizon: usize,
}

impl<'a> NnContPi<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let steering = Steering::new(job);
        let paths = Paths::paired(job.model, job.path_tilt(), |scope, now, trained| {
            steering.decide(scope, now, trained).action
        });
        let banks = banks(Storage::dated(job.controller.weight_count()), &[]);
        let builder = || Builder::new(&banks, steering.width());
        let (loss, gradient) = (builder().total(&paths)?, builder().total_gradient(&paths, false)?);
        Ok(Self {
            objective: Objective::new(job, Subject::Levels, &loss, &gradient)?,
            horizon: job.model.horizon,
        })
    }
}

impl<'a> Method<'a> for NnContPi<'a> {
    fn objective(&mut self, date: usize) -> Result<(&mut Objective<'a>, Range<usize>)> {
        Ok((&mut self.objective, date..self.horizon))
    }

    fn conclude(&mut self, date: usize, _: &Explorer, weights: &[f64]) -> Result<()> {
        self.objective.freeze(TRAINED, date, weights)
    }
}
