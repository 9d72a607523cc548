//! Joint training (remark 3.1 of the paper, after Han and E): every date's levels at once, on the
//! simulated total. It has no value network to be biased by, but cannot move a choice.

use super::{
    Pass, Round,
    staggered::{Staggered, beginnings, finite},
};
use crate::{
    Result,
    dynamics::{Mode, Paths, Situation, state_width},
    program::{Builder, Storage},
    solver::{
        Algorithm, Decider,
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
        let paths = Paths::paired(job.model, job.path_tilt(), |_, now, trained| match trained {
            true => {
                job.controller.action(Situation { state: finite(now.state), ..now }, Mode::Trained)
            }
            false => job.controller.action(now, Mode::Relaxed),
        });
        let banks = banks(Storage::dated(job.controller.weight_count()), &[]);
        let (builder, paths) =
            (|| Builder::new(&banks, state_width(job.model) + 1), Staggered(paths));
        let (loss, gradient) = (builder().total(&paths)?, builder().total_gradient(&paths, true)?);
        Ok(Self { job, objective: Objective::new(job, Subject::AllLevels, &loss, &gradient)? })
    }

    /// As it refines a race's winner, two rounds bring most of its gain, and more would take longer
    /// than the whole race. It has no such limit where the result's precision is left to it.
    fn most_steps(&self) -> usize {
        let is_refining = self.job.plan.settings.algorithm == Algorithm::Auto;
        let is_limited = is_refining && !self.job.leaves_precision_to_joint();
        if is_limited { 3 * self.job.joint_steps() } else { usize::MAX }
    }
}

impl Pass for Joint<'_> {
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        Round { is_first, .. }: Round,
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
        let (dates, inputs) = (0..weights.len(), &beginnings(explorer, weights.len()));
        let task = Task { trainee, dates, inputs, starts: vec![start], is_cold: is_first };
        let best = self.job.briefly(self.most_steps(), || self.objective.minimise(&task))?;
        weights
            .iter_mut()
            .zip(best.weights.chunks(trainee.weight_count()))
            .for_each(|(old, new)| old.copy_from_slice(new));
        self.job.finish_date(0, best.finite().mean())
    }
}
