//! How long, how fast and how far each pass of the shared network goes.

use crate::{
    engine::cpu::TILE,
    solver::{
        methods::Round,
        tuning::{
            FEW_DATES, FIRST_STEPS, LENGTHENING, LEVEL_NOISE, MANY_DATES, MOST_STEPS, NOISE_DECAY,
            PASS_DECAY, SETBACK_DECAY, SHORTEST_PATHS,
        },
    },
};

#[derive(Debug, PartialEq)]
pub struct Schedule {
    pub steps: usize,
    pub batch: usize,
    /// The peak rate, as a share of the plan's.
    pub rate: f64,
    /// The deviation that the levels' noise starts with, in their own scale.
    pub noise: f64,
    /// The share of the steps over which the paths grow back to date 0.
    pub lengthening: f64,
}

impl Schedule {
    pub fn new(round: Round, horizon: usize) -> Self {
        let (effort, [kept, spared]) = (FIRST_STEPS << round.kept, [round.kept, round.inherited]);
        let steps = effort.min(MOST_STEPS);
        let decay = PASS_DECAY.powi(kept as i32) * NOISE_DECAY.powi(spared as i32);
        // On whole paths a policy may use up a resource early, and never learn what later dates would
        // give for it. So it first starts near the end, as dynamic programming does. Those short paths
        // pay for more steps.
        let lengthens = round.is_first;
        let boost = (horizon as f64 / MANY_DATES as f64).sqrt().clamp(1.0, 2.0);
        Self {
            steps: if lengthens { steps * 3 / 2 } else { steps },
            batch: TILE * (effort / steps) * if horizon < FEW_DATES { 2 } else { 1 },
            rate: boost * decay * SETBACK_DECAY.powi(round.undone as i32),
            noise: NOISE_DECAY.powi((spared + kept) as i32) * LEVEL_NOISE / (boost * boost),
            lengthening: if lengthens { LENGTHENING } else { 0.0 },
        }
    }

    /// The date at which paths begin, once this share of the steps is done.
    pub fn first_date(&self, horizon: usize, done: f64) -> usize {
        // In a few stages, as a GPU plans afresh for each new range of dates.
        const STAGES: f64 = 24.0;
        if done >= self.lengthening {
            return 0;
        }
        let stage = (done / self.lengthening * STAGES).floor();
        ((1.0 - SHORTEST_PATHS) * (1.0 - stage / STAGES) * horizon as f64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kept_pass_doubles_the_work_and_a_setback_lowers_the_rate() {
        let after = |kept, undone| Schedule::new(Round { kept, undone, ..Round::default() }, 100);
        for kept in 0..9 {
            let [this, next] = [kept, kept + 1].map(|kept| after(kept, 0));
            assert_eq!(next.steps * next.batch, 2 * this.steps * this.batch);
            assert!(next.rate < this.rate && after(kept, 1).rate < this.rate);
        }
    }
}
