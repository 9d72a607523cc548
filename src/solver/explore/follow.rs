//! What a policy's own paths show, from the start and with no exploration.

use super::Explorer;
use crate::{
    Result,
    dynamics::Form,
    statistics::{Moments, Samples, Scaling},
    stepwise::Records,
};

/// A policy has strayed if its states lie this many deviations from the mean of those it trained on.
const STRAYED: f64 = 1.5;
/// A level's scale keeps this share of its first. That of one which never varies would underflow.
const LEAST_SCALE: f64 = 1e-6;

impl Explorer<'_> {
    /// Whether the paths of `policy` leave the training states, at some date and in some element.
    pub fn has_strayed(&mut self, policy: &[Vec<f64>]) -> Result<bool> {
        let precision = self.job.plan.precision;
        let mut trained: Vec<Scaling> =
            self.states.iter().rev().map(|states| states.head().scaling(precision)).collect();
        let mut has_strayed = false;
        self.follow(policy, |records| {
            let (states, trained) = (records.feasible_states(), trained.pop().unwrap_or_default());
            for (element, (center, scale)) in trained.center.iter().zip(trained.scale).enumerate() {
                let met = states.column(element);
                has_strayed |= (met.mean() - center).hypot(met.std_dev()) > STRAYED * scale;
            }
            Ok(())
        })?;
        Ok(has_strayed)
    }

    /// Fails if `policy`, followed from the start, meets NaN or a state with no feasible action.
    pub fn verify(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        self.follow(policy, |records| records.first_fault().map_or(Ok(()), Err))
    }

    /// Scales each level by its spread under `policy`, but lets it shrink only so fast.
    pub(super) fn rescale_actions(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let model = self.job.model;
        let mut taken = vec![Moments::default(); model.action_len()];
        self.follow(policy, |records| {
            let actions =
                records.iter().filter(|record| record.is_sound()).map(|record| record.action);
            let actions = Samples::from_rows(model.action_len(), actions);
            taken.iter_mut().enumerate().for_each(|(i, all)| *all = all.merge(actions.column(i)));
            Ok(())
        })?;
        let forms = model
            .actions
            .iter()
            .zip(&self.job.plan.survey.map.0)
            .flat_map(|(a, &form)| vec![form; a.len]);
        for (i, _) in
            forms.enumerate().filter(|&(_, form)| form == Form::Level { open: [false; 2] })
        {
            self.actions.center[i] = taken[i].mean();
            let least = LEAST_SCALE * self.job.plan.survey.actions.scale[i];
            self.actions.scale[i] = taken[i].std_dev().max(self.actions.scale[i] / 4.0).max(least);
        }
        Ok(())
    }

    /// Shows `visit` each date's records, on paths from the start with no exploration.
    fn follow(
        &mut self,
        policy: &[Vec<f64>],
        mut visit: impl FnMut(&Records) -> Result<()>,
    ) -> Result<()> {
        let mut states = self.starts(self.job.plan.states.min(1024))?;
        let offsets = self.stepper.offsets(self.job.draw(), states.count());
        for (date, weights) in policy.iter().enumerate() {
            let records = self.step(date, weights, &states, 0.0, &offsets)?;
            visit(&records)?;
            states = records.survivors()?;
        }
        Ok(())
    }
}
