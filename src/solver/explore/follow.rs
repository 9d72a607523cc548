//! What a policy's own paths show, from the start and with no exploration.

use super::Explorer;
use crate::{
    Result,
    dynamics::{Form, whole_elements},
    solver::tuning::{FASTEST_RESCALING, LEAST_SCALE},
    statistics::{Moments, Samples},
    stepwise::Records,
};

impl Explorer<'_> {
    /// Each date's states on `count` paths of `policy`. Fails if one meets NaN, or a state with no
    /// feasible action.
    pub fn verify(&mut self, policy: &[Vec<f64>], count: usize) -> Result<Vec<Samples>> {
        let mut visited = Vec::new();
        self.follow(policy, count, |records| {
            records.first_fault().map_or(Ok(()), Err)?;
            visited.push(records.feasible_states());
            Ok(())
        })?;
        Ok(visited)
    }

    /// Scales each level by its spread under `policy`, but lets it shrink only so fast.
    pub(super) fn rescale_actions(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let is_whole = whole_elements(self.job.model);
        for (i, taken) in self.levels_taken(policy, self.count.min(1024))? {
            self.actions.center[i] = taken.mean();
            // On a scale under one, a whole number's neighbours would never be tried.
            let first = self.job.plan.survey.actions.scale[i];
            let least = if is_whole[i] { 1.0 } else { LEAST_SCALE * first };
            self.actions.scale[i] =
                taken.std_dev().max(self.actions.scale[i] / FASTEST_RESCALING).max(least);
        }
        Ok(())
    }

    /// Each action element that is proposed in its own units, with its values under `policy`.
    pub fn levels_taken(
        &mut self,
        policy: &[Vec<f64>],
        count: usize,
    ) -> Result<Vec<(usize, Moments)>> {
        let (model, map) = (self.job.model, &self.job.plan.survey.map);
        let mut taken = vec![Moments::default(); model.action_len()];
        self.follow(policy, count, |records| {
            let actions =
                records.iter().filter(|record| record.is_sound()).map(|record| record.action);
            let actions = Samples::from_rows(model.action_len(), actions);
            taken.iter_mut().enumerate().for_each(|(i, all)| *all = all.merge(actions.column(i)));
            Ok(())
        })?;
        Ok(taken
            .into_iter()
            .enumerate()
            .zip(map.by_element(model))
            .filter_map(|(it, form)| (form == Form::DIRECT).then_some(it))
            .collect())
    }

    /// Shows `visit` each date's records, on paths from the start with no exploration.
    fn follow(
        &mut self,
        policy: &[Vec<f64>],
        count: usize,
        mut visit: impl FnMut(&Records) -> Result<()>,
    ) -> Result<()> {
        let mut states = self.starts(count)?;
        let offsets = self.stepper.offsets(self.job.draw(), states.count());
        for (date, weights) in policy.iter().enumerate() {
            let records = self.step(date, weights, &states, 0.0, &offsets)?;
            visit(&records)?;
            states = records.survivors()?;
        }
        Ok(())
    }
}
