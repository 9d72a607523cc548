//! The backward pass that every method but joint training shares.

use super::{
    Method, Pass, Round,
    choices::{Chooser, Steering},
    search::Search,
};
use crate::{
    Result,
    solver::{explore::Explorer, fit::Task, job::Job},
};

pub struct Backward<'a> {
    job: &'a Job<'a>,
    method: Box<dyn Method<'a> + 'a>,
    chooser: Option<Chooser<'a>>,
    /// If a descent may be trapped.
    search: Option<Search<'a>>,
}

impl<'a> Backward<'a> {
    pub(super) fn new(job: &'a Job<'a>, method: Box<dyn Method<'a> + 'a>) -> Result<Self> {
        let chooser = (job.plan.survey.map.option_count() > 0).then(|| Chooser::new(job));
        let search = (job.plan.survey.map.has_levels() && !job.plan.survey.is_convex)
            .then(|| Search::new(job));
        Ok(Self { job, method, chooser: chooser.transpose()?, search: search.transpose()? })
    }

    /// Trains the levels and then the choices, and returns the weights with their mean cost.
    fn train(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        (weights, is_first): (&Vec<f64>, bool),
        neighbour: Option<&Vec<f64>>,
    ) -> Result<(Vec<f64>, f64)> {
        let job = self.job;
        let trainee = job.controller.trainee(explorer.action_scaling());
        let scaling = job.input_scaling(date, explorer.states(date))?;
        let own = (!is_first).then_some(weights);
        let mut starts = trainee.starts(own, neighbour, &scaling, job.draw());
        if is_first && neighbour.is_some() && job.plan.survey.map.has_levels() {
            // The next date's policy may be ruinous here, as spending everything is before the end.
            starts.push(trainee.initial(job.draw(), &scaling));
        }
        self.method.prepare(date, explorer, weights)?;

        let (states, is_cold) = (explorer.states(date), own.or(neighbour).is_none());
        let (trainee, mut cost) = (&trainee, 0.0);
        if job.plan.survey.map.has_levels() {
            let (objective, dates) = self.method.level_objective(date)?;
            let inputs = &Steering::new(job).varied(date, states);
            let task = &Task { trainee, dates, inputs, starts, is_cold };
            let mut best = objective.minimise(task)?;
            if let Some(search) = &mut self.search {
                best = search.improve(objective, task, best)?;
            }
            (cost, starts) = (best.finite().mean(), vec![best.weights]);
        }
        let Some(chooser) = &mut self.chooser else { return Ok((starts.swap_remove(0), cost)) };
        let (objective, dates) = self.method.objective(date)?;
        chooser.train(objective, Task { trainee, dates, inputs: states, starts, is_cold })
    }
}

impl Pass for Backward<'_> {
    /// Trains each date from the last. If time runs out, the earlier dates keep what they have, or
    /// in the first pass take the policy of the date after.
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        Round { is_first, .. }: Round,
    ) -> Result<()> {
        for date in (0..weights.len()).rev() {
            if date + 1 < weights.len() && self.job.is_out_of_time() {
                if is_first {
                    weights[date] = weights[date + 1].clone();
                }
                continue;
            }
            self.job.share_time(if is_first { date + 1 } else { 1 });
            let own = (&weights[date], is_first);
            let (trained, cost) = self.train(date, explorer, own, weights.get(date + 1))?;
            self.method.conclude(date, explorer, &trained)?;
            weights[date] = trained;
            self.job.finish_date(date, cost)?;
        }
        Ok(())
    }
}
