//! Judges policies by what they really cost, on whole paths.

use super::{fit::Candidate, job::Job, totals::Totals};
use crate::{
    Result,
    dynamics::Mode,
    engine::{Draw, Purpose},
    statistics::{Moments, Samples},
};

/// The pairs of paths on which two policies meet.
pub const PAIRS: usize = 8192;

pub struct Contest<'a> {
    job: &'a Job<'a>,
    totals: Totals,
}

/// How far a policy falls short of what its value networks expected.
#[derive(Clone, Copy, Default)]
pub struct Surprise {
    /// In standard deviations of its cost.
    pub in_deviations: f64,
    /// In interquartile ranges, which a few wild paths do not inflate.
    pub in_usual_spreads: f64,
}

impl<'a> Contest<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        Ok(Self { job, totals: Totals::new(job, Mode::Exact)? })
    }

    /// How much less `challenger` costs than `holder`, on common paths from the model's start.
    pub fn lead(&mut self, holder: &[Vec<f64>], challenger: &[Vec<f64>]) -> Result<Moments> {
        let draw = self.job.draws(Purpose::Validation, 1);
        let starts = self.job.starts(PAIRS, draw)?;
        Ok(self.measure(holder, &starts, draw)?.lead_of(&self.measure(challenger, &starts, draw)?))
    }

    /// The mean of that lead, in units of the spread of the challenger's cost.
    pub fn gain(&mut self, holder: &[Vec<f64>], challenger: &[Vec<f64>]) -> Result<f64> {
        let draw = self.job.draws(Purpose::Validation, 1);
        let starts = self.job.starts(PAIRS / 8, draw)?;
        let (old, new) =
            (self.measure(holder, &starts, draw)?, self.measure(challenger, &starts, draw)?);
        Ok(old.lead_of(&new).mean() / new.finite().scale(self.job.plan.precision))
    }

    /// How much more `policy` costs from these states of date 0 than was `expected`.
    pub fn surprise(
        &mut self,
        policy: &[Vec<f64>],
        states: &Samples,
        expected: f64,
    ) -> Result<Surprise> {
        // So rough a figure can share its numbers with whatever is validated next.
        let draw = self.job.draws(Purpose::Validation, 0);
        let mut paid = self.measure(policy, &states.head(), draw)?;
        let all = paid.finite();
        paid.losses.retain(|loss| loss.is_finite());
        paid.losses.sort_by(f64::total_cmp);
        let quartile = |k: usize| paid.losses.get(k * paid.losses.len() / 4).unwrap_or(&f64::NAN);
        let gap = all.mean() - expected;
        Ok(Surprise {
            in_deviations: gap / all.scale(self.job.plan.precision),
            in_usual_spreads: gap / (quartile(3) - quartile(1)),
        })
    }

    /// Notes in the job's history what a pass's `policy` costs. It decides nothing.
    pub fn record(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let job = self.job;
        // Every pass meets the same paths, so that the curve shows progress and not noise.
        let draw = Draw { iteration: 0, ..job.draws(Purpose::Validation, 0) };
        let paid = self.measure(policy, &job.starts(PAIRS / 8, draw)?, draw)?.finite();
        let cost = if paid.count() > 0 { paid.mean() } else { f64::NAN };
        job.history.borrow_mut().finish_pass(job.model.sense.report(cost));
        Ok(())
    }

    fn measure(&mut self, policy: &[Vec<f64>], states: &Samples, draw: Draw) -> Result<Candidate> {
        for (date, weights) in policy.iter().enumerate() {
            self.totals.set_weights(date, weights)?;
        }
        Ok(Candidate { weights: Vec::new(), losses: self.totals.from(0, states, draw)? })
    }
}
