//! What is done with a finished policy: a check on its own paths, its value and its coverage.

use super::{
    Decider, controller, coverage,
    explore::Explorer,
    job::Job,
    methods,
    tuning::{PASS_TIME, VALUE_STATES},
};
use crate::{
    Error, Result,
    engine::cpu::TILE,
    policy::{Coverage, Value},
    statistics::Samples,
};

/// The most paths that a policy is checked on, and the most states per date of a hurried value.
const FEW: usize = 1024;

/// Whether a policy's value is fitted too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    WithValue,
    Bare,
}

pub struct Finished<'a, 'b> {
    pub job: &'a Job<'a>,
    /// The one that found its training states.
    pub explorer: Explorer<'a>,
    pub decider: &'b dyn Decider,
    pub weights: &'b controller::Weights,
    /// Whether its training ran out of time.
    pub is_hurried: bool,
}

impl Finished<'_, '_> {
    /// Fails if the policy meets NaN or a dead end on its own paths. It is worth keeping without a
    /// value, and if there is no time to explore around those paths, it covers them alone.
    pub fn appraise(mut self, finish: Finish) -> Result<(Option<Value>, Coverage)> {
        let Job { plan, budget, .. } = self.job;
        let usual = (VALUE_STATES[0] / self.weights.len()).clamp(TILE, FEW);
        let paths = if self.is_hurried { TILE } else { usual };
        self.explorer.put_to_use(self.decider)?;
        let visited = budget.regardless_of_time(|| self.explorer.verify(self.weights, paths))?;
        let mut covered = coverage::of(visited.iter(), plan);
        let value = (finish == Finish::WithValue).then(|| self.value(&visited, &mut covered));
        let value = match value.transpose() {
            Err(error) if !matches!(error, Error::Cancelled) => {
                tracing::warn!(%error, "the policy has no value");
                None
            }
            outcome => outcome?,
        };
        Ok((value, covered))
    }

    /// Explores around the policy's paths, sets `covered` to those states, and fits the value there.
    fn value(&mut self, visited: &[Samples], covered: &mut Coverage) -> Result<Value> {
        let (job, dates) = (self.job, self.weights.len());
        job.begin_pass("fitting the value".into(), PASS_TIME, 1.0)?;
        job.max_steps.set(job.plan.max_steps);
        let usual = (VALUE_STATES[0] / dates).max(VALUE_STATES[1]);
        let states = job.plan.states.min(if self.is_hurried { FEW } else { usual });
        self.explorer.gather(self.weights, states)?;
        *covered = coverage::of((0..dates).map(|date| self.explorer.states(date)), job.plan);
        methods::appraise(job, &self.explorer, self.decider, self.weights, visited)
    }
}
