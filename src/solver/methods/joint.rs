//! Joint training (remark 3.1 of the paper, after Han and E): every date's levels at once, on the
//! simulated total. It has no value network to be biased by, but cannot move a choice.

use costate_sdk::Expr;

use crate::{
    Result,
    dynamics::{Mode, Paths, Situation, state_width},
    program::{Builder, Storage},
    solver::{
        explore::Explorer,
        fit::{Objective, Subject, Task, banks},
        job::Job,
    },
};

pub struct Joint<'a> {
    job: &'a Job<'a>,
    objective: Objective<'a>,
}

impl<'a> Joint<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let paths = Paths::paired(job.model, |_, now, trained| match trained {
            true => {
                job.controller.action(Situation { state: finite(now.state), ..now }, Mode::Trained)
            }
            false => job.controller.action(now, Mode::Relaxed),
        });
        let banks = banks(Storage::dated(job.controller.weight_count()), &[]);
        let builder = || Builder::new(&banks, state_width(job.model));
        let (loss, gradient) = (builder().total(&paths)?, builder().total_gradient(&paths, true)?);
        Ok(Self { job, objective: Objective::new(job, Subject::AllLevels, &loss, &gradient)? })
    }

    /// Trains on paths from the training states of date 0.
    pub fn pass(
        &mut self,
        explorer: &Explorer,
        weights: &mut [Vec<f64>],
        is_first: bool,
    ) -> Result<()> {
        let trainee = &self.job.controller.trainee(explorer.action_scaling());
        let mut start = Vec::new();
        for (date, old) in weights.iter().enumerate() {
            let inputs = self.job.input_scaling(date, explorer.states(date))?;
            start.extend(if is_first {
                trainee.initial(self.job.draw(), &inputs)
            } else {
                trainee.rescaled(old, &inputs)
            });
        }
        self.job.share_time(1);
        let (dates, inputs) = (0..weights.len(), explorer.states(0));
        let best = self.objective.minimise(&Task {
            trainee,
            dates,
            inputs,
            starts: vec![start],
            is_cold: is_first,
        })?;
        weights
            .iter_mut()
            .zip(best.weights.chunks(trainee.weight_count()))
            .for_each(|(old, new)| old.copy_from_slice(new));
        self.job.finish_date(0, best.finite().mean())
    }
}

/// A path that has failed gives no gradient, but a NaN among a layer's inputs would still spoil the
/// sum over all paths.
fn finite(state: Expr) -> Expr {
    state.abs().lt(1e30).select(state, 0.0)
}
