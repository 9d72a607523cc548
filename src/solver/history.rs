//! What a policy remembers of its training, for drawing curves. Its size is bounded.

use serde::{Deserialize, Serialize};

use super::Progress;

/// When there are this many passes, every other one is forgotten.
const MAX_PASSES: usize = 64;
/// The most dates of one pass, evenly spaced from date 0.
const MAX_DATES: usize = 64;

/// The passes of a training run, in order.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct History(pub Vec<PassRecord>);

/// How one pass over the dates went. Its figures are finite, and in the model's sense.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct PassRecord {
    /// What it did, such as `hybrid-now, pass 1 of 3`.
    pub phase: String,
    /// The job's gradient steps when it ended.
    pub steps: u64,
    /// Its policy's mean total, penalties included, on validation paths that all passes share.
    /// There is none if it made no policy.
    pub objective: Option<f64>,
    /// Dates as it finished them, each with the value to go averaged over its training states.
    pub values: Vec<(u32, f64)>,
}

impl History {
    pub(super) fn begin_pass(&mut self, phase: String, steps: u64) {
        if self.0.len() == MAX_PASSES {
            self.0 = self.0.drain(..).step_by(2).collect();
        }
        self.0.push(PassRecord { phase, steps, ..PassRecord::default() });
    }

    pub(super) fn finish_date(&mut self, progress: &Progress, horizon: usize) {
        let (Some(pass), &Progress { date, steps, value, .. }) = (self.0.last_mut(), progress)
        else {
            return;
        };
        pass.steps = steps;
        if date.is_multiple_of(horizon.div_ceil(MAX_DATES)) && value.is_finite() {
            pass.values.push((date as u32, value));
        }
    }

    pub(super) fn finish_pass(&mut self, objective: f64, steps: u64) {
        if let Some(pass) = self.0.last_mut() {
            pass.steps = steps;
            pass.objective = objective.is_finite().then_some(objective);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_ends_within_the_bounds() {
        let (mut history, horizon) = (History::default(), 8760);
        for pass in 0..200 {
            history.begin_pass(pass.to_string(), 0);
            for date in (0..horizon).rev() {
                history.finish_date(&Progress { date, ..Progress::default() }, horizon);
            }
        }
        let History(passes) = history;
        assert!(passes.len() <= MAX_PASSES);
        assert_eq!([&passes[0].phase, &passes[passes.len() - 1].phase], ["0", "199"]);
        assert!(passes.iter().all(|pass| pass.values.len() == MAX_DATES));
        assert!(passes.iter().all(|pass| pass.values.last() == Some(&(0, 0.0))));
    }
}
