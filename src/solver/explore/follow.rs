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
/// A policy has outgrown its exploration if it takes a level this many scales from its center.
const OUTGROWN: f64 = 3.0;
/// The most that a scale shrinks by in one pass, or is widened by. A misled policy's size says little.
const FASTEST_RESCALING: f64 = 4.0;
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

    /// If `policy` takes some level far beyond the scale that was explored, enlarges the scales and
    /// forgets the passes so far. Returns whether it did.
    pub fn widen_for(&mut self, policy: &[Vec<f64>]) -> Result<bool> {
        let job = self.job;
        let taken = job.aside(|| self.levels_taken(policy))?;
        let Scaling { center, scale } = &self.actions;
        let reach = |(i, taken): (usize, Moments)| {
            (i, (taken.mean() - center[i]).hypot(taken.std_dev()) / scale[i])
        };
        let beyond: Vec<_> = taken.into_iter().map(reach).filter(|&(_, it)| it > 1.0).collect();
        if !beyond.iter().any(|&(_, reach)| reach > OUTGROWN) {
            return Ok(false);
        }
        for (i, reach) in beyond {
            self.actions.scale[i] *= reach.min(FASTEST_RESCALING);
        }
        (self.passes, self.states) = (0, Vec::new());
        Ok(true)
    }

    /// Scales each level by its spread under `policy`, but lets it shrink only so fast.
    pub(super) fn rescale_actions(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        for (i, taken) in self.levels_taken(policy)? {
            self.actions.center[i] = taken.mean();
            let least = LEAST_SCALE * self.job.plan.survey.actions.scale[i];
            self.actions.scale[i] =
                taken.std_dev().max(self.actions.scale[i] / FASTEST_RESCALING).max(least);
        }
        Ok(())
    }

    /// Each action element that is proposed in its own units, with its values under `policy`.
    fn levels_taken(&mut self, policy: &[Vec<f64>]) -> Result<Vec<(usize, Moments)>> {
        let (model, map) = (self.job.model, &self.job.plan.survey.map);
        let mut taken = vec![Moments::default(); model.action_len()];
        self.follow(policy, |records| {
            let actions =
                records.iter().filter(|record| record.is_sound()).map(|record| record.action);
            let actions = Samples::from_rows(model.action_len(), actions);
            taken.iter_mut().enumerate().for_each(|(i, all)| *all = all.merge(actions.column(i)));
            Ok(())
        })?;
        let forms = model.actions.iter().zip(&map.0).flat_map(|(a, &form)| vec![form; a.len]);
        let is_direct = |form| form == Form::Level { open: [false; 2] };
        Ok(taken
            .into_iter()
            .enumerate()
            .zip(forms)
            .filter_map(|(it, form)| is_direct(form).then_some(it))
            .collect())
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
