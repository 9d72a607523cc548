//! Looks for levels that a descent cannot reach, because a rise in the cost lies between.
//!
//! Each training state prices a spread of fixed proposals, out to the bounds. Where those beat the
//! policy, it is fitted to the best of them, and descends again from there.

use costate_sdk::Expr;

use super::choices::Steering;
use crate::{
    Result,
    dynamics::{Form, Situation},
    engine::{Launch, Runner},
    program::{Builder, Scope, Storage, TRAINED, Variate},
    solver::{
        Decider,
        budget::Metered,
        fit::{Candidate, Objective, Subject, Task, banks},
        job::Job,
        tuning::{CANDIDATES, LEAST_FIND},
    },
    statistics::{Moments, Samples, Scaling},
};

pub struct Search<'a> {
    job: &'a Job<'a>,
    /// From a steering input to the policy's proposals.
    proposals: Metered<'a>,
    /// On rows of a steering input and the proposals that are wanted there.
    imitation: Objective<'a>,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (steering, len) = (Steering::new(job), job.model.action_len());
        let banks = banks(Storage::shared(job.controller.weight_count()), &[]);
        let proposed = |scope: &Scope| {
            steering.decide(scope, Situation::of_input(job.model, scope), false).proposed
        };
        let error = |scope: &Scope| {
            let wanted = scope.input().slice(steering.width()..steering.width() + len);
            ((proposed(scope) - wanted) / Expr::from(&job.plan.survey.actions.scale[..]))
                .abs()
                .sum()
        };
        let builder = || Builder::new(&banks, steering.width() + len);
        let (loss, gradient) = (builder().function(error)?, builder().gradient(error)?);
        Ok(Self {
            job,
            proposals: job.load(&Builder::new(&banks, steering.width()).function(proposed)?)?,
            imitation: Objective::new(job, Subject::Proposals, &loss, &gradient)?,
        })
    }

    /// The weights `found` by descent on a task, or better ones.
    pub fn improve(
        &mut self,
        pricing: &mut Objective,
        task: &Task,
        found: Candidate,
    ) -> Result<Candidate> {
        let Some(rows) = self.best_proposals(pricing, task, &found.weights)? else {
            return Ok(found);
        };
        let (dates, starts) = (task.dates.start..task.dates.start + 1, vec![found.weights.clone()]);
        let fitted = self.imitation.minimise(&Task { dates, inputs: &rows, starts, ..*task })?;
        let from = |starts| Task { dates: task.dates.clone(), starts, ..*task };
        let refined = pricing.minimise(&from(vec![fitted.weights]))?;
        pricing.minimise(&from(vec![found.weights, refined.weights]))
    }

    /// Some of the task's inputs, each with its best proposals, unless those gain next to nothing.
    fn best_proposals(
        &mut self,
        pricing: &mut Objective,
        task: &Task,
        weights: &[f64],
    ) -> Result<Option<Samples>> {
        let (job, inputs, date) = (self.job, task.inputs.head(), task.dates.start);
        // One draw picks the winner and another measures its gain, which luck then does not swell.
        let draws = [job.draw(), job.draw()];
        let mut price = |weights: &[f64]| -> Result<[Vec<f64>; 2]> {
            let [first, second] =
                draws.map(|draw| pricing.losses(task.dates.clone(), weights, &inputs, draw));
            Ok([first?, second?])
        };
        self.proposals.set_weights(TRAINED, date, weights)?;
        self.proposals.set_inputs(&inputs.values)?;
        let values = self.proposals.run(&Launch::new(date..date + 1, inputs.count(), draws[0]))?;
        let mut wanted = Samples { width: job.model.action_len(), values };
        let [mut least, own] = price(weights)?;
        let mut gains = vec![0.0; own.len()];
        for candidate in self.candidates().rows() {
            let [first, second] = price(&job.controller.proposing(weights, candidate))?;
            for (index, row) in wanted.rows_mut().enumerate() {
                if first[index] < least[index] {
                    (least[index], gains[index]) = (first[index], own[index] - second[index]);
                    row.copy_from_slice(candidate);
                }
            }
        }
        let gain = Moments::of_finite(&gains);
        let spread = Moments::of_finite(&own).scale(job.plan.precision);
        let is_found = gain.mean() > 3.0 * gain.std_error() + LEAST_FIND * spread;
        Ok(is_found.then(|| inputs.beside(&wanted).finite()))
    }

    /// A Latin hypercube, whose outer rows lie just past the bounds of a tight box.
    fn candidates(&self) -> Samples {
        let Job { model, plan, .. } = self.job;
        let Scaling { center, scale } = &plan.survey.actions;
        let mut rows = Samples::random(self.job.draw(), Variate::Uniform, CANDIDATES, center.len());
        for (element, form) in plan.survey.map.by_element(model).into_iter().enumerate() {
            let keys: Vec<f64> = rows.rows().map(|row| row[element]).collect();
            for row in rows.rows_mut() {
                let rank = keys.iter().filter(|&&key| key < row[element]).count() as f64;
                let offset = 1.25 * (2.0 * rank / (CANDIDATES - 1) as f64 - 1.0);
                let is_level = matches!(form, Form::Level { .. });
                row[element] = f64::from(is_level) * (center[element] + scale[element] * offset);
            }
        }
        rows
    }
}
