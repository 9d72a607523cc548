//! Turns a window of simulated steps into targets for the critic.

use crate::{
    solver::tuning::{PRIOR_SAMPLES, TRACE_DECAY},
    statistics::{Samples, Scaling},
};

/// A prime, so that steps of this stride visit each place of a list once.
const STRIDE: usize = 1_000_003;

/// The first step of every walker, then the second, and so on.
pub struct Experience {
    pub steps: Vec<Step>,
    /// The state that each began in.
    pub states: Samples,
    /// That of what networks saw of those states.
    pub scaling: Scaling,
    pub walkers: usize,
    pub discount: f64,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub date: usize,
    /// The price of the policy's action, and the state's value, both without offsets.
    pub cost: f64,
    pub value: f64,
    /// How much the next date's offset counts.
    pub continuation: f64,
    /// Whether the walker's next step follows from the policy's own action.
    pub leads_on: bool,
}

impl Step {
    pub fn is_sound(&self) -> bool {
        (self.cost + self.value).is_finite()
    }

    /// The temporal difference: the price of the policy's action, less the state's value.
    fn error(&self, offsets: &[f64]) -> f64 {
        self.cost + self.continuation * offsets[self.date + 1] - self.value - offsets[self.date]
    }
}

impl Experience {
    /// Moves each date's offset, from the last, by the mean error that is left there.
    pub fn center(&self, offsets: &mut [f64]) {
        let (mut by_date, mut all) = (vec![[0.0; 3]; offsets.len() - 1], [0.0; 3]);
        for step in self.steps.iter().filter(|step| step.is_sound()) {
            for (index, term) in
                [1.0, step.error(offsets), step.continuation].into_iter().enumerate()
            {
                by_date[step.date][index] += term;
                all[index] += term;
            }
        }
        let mut change = 0.0;
        for (date, own) in by_date.iter().enumerate().rev() {
            let mean =
                |i: usize| (own[i] + PRIOR_SAMPLES * all[i] / all[0]) / (own[0] + PRIOR_SAMPLES);
            change = mean(1) + mean(2) * change;
            offsets[date] += change;
        }
    }

    /// Rows of a state, its date and its λ-return less that date's offset, in a mixed order.
    ///
    /// Each error in the sum is a mean over the noise, so the return has little noise of its own.
    pub fn returns(&self, offsets: &[f64]) -> Samples {
        let (count, width) = (self.steps.len(), self.states.width);
        let (mut sums, decay) = (vec![0.0; count + self.walkers], TRACE_DECAY * self.discount);
        for (index, step) in self.steps.iter().enumerate().rev().filter(|it| it.1.is_sound()) {
            let later = if step.leads_on { sums[index + self.walkers] } else { 0.0 };
            sums[index] = step.error(offsets) + decay * later;
        }
        let mut rows = Samples { width: width + 2, values: Vec::new() };
        let mixed = (0..count).map(|place| place * STRIDE % count);
        for index in mixed.filter(|&index| self.steps[index].is_sound()) {
            let Step { date, value, .. } = self.steps[index];
            rows.values.extend(&self.states.values[index * width..][..width]);
            rows.values.extend([date as f64, value + sums[index]]);
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_sum_errors_along_the_policys_own_steps_and_offsets_take_their_mean() {
        let step =
            |date, cost, leads_on| Step { date, cost, value: 0.0, continuation: 1.0, leads_on };
        let experience = Experience {
            steps: vec![
                step(0, 6.0, true),
                step(0, 4.0, false),
                step(1, 8.0, false),
                step(1, 2.0, false),
            ],
            states: Samples { width: 1, values: vec![0.0, 1.0, 2.0, 3.0] },
            scaling: Scaling::default(),
            walkers: 2,
            discount: 1.0,
        };
        let mut offsets = [0.0; 3];
        experience.center(&mut offsets);
        assert_eq!(offsets, [10.0, 5.0, 0.0]);
        let mut targets = [f64::NAN; 4];
        experience.returns(&offsets).rows().for_each(|row| targets[row[0] as usize] = row[2]);
        assert_eq!(targets, [1.0 + 3.0 * TRACE_DECAY, -1.0, 3.0, -3.0]);
    }
}
