//! How long, how fast and how far each pass of the shared network goes.

use crate::{
    engine::cpu::TILE,
    solver::{
        methods::Round,
        tuning::{
            FEW_DATES, FIRST_REACH, FIRST_STEPS, LENGTHENING, LEVEL_NOISE, MANY_DATES, MOST_STEPS,
            PASS_DECAY, SETBACK_DECAY,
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
    /// What is left of the discounted gradient for each date that it goes back.
    pub discount: f64,
    /// The share of the steps over which the paths grow back from the last date to the first.
    pub lengthening: f64,
}

impl Schedule {
    pub fn new(round: Round, horizon: usize, is_discounted: bool) -> Self {
        let (effort, age) = (FIRST_STEPS << round.kept, round.inherited + round.kept);
        let (steps, decay) = (effort.min(MOST_STEPS), PASS_DECAY.powi(age as i32));
        // Once a longer reach has done harm, the last one that did not is kept.
        let doublings =
            round.first_setback.map_or(age, |kept| (round.inherited + kept).saturating_sub(1));
        // On whole paths a policy may use up a resource early, and never learn what later dates would
        // give for it. So it first starts near the end, as dynamic programming does. Those short paths
        // pay for more steps.
        let lengthens = round.is_first && !is_discounted;
        let boost = (horizon as f64 / MANY_DATES as f64).sqrt().clamp(1.0, 2.0);
        Self {
            steps: if lengthens { steps * 3 / 2 } else { steps },
            batch: TILE * (effort / steps) * if horizon < FEW_DATES { 2 } else { 1 },
            rate: boost * decay * SETBACK_DECAY.powi(round.undone as i32),
            noise: decay * LEVEL_NOISE / (boost * boost),
            discount: 1.0 - 1.0 / (FIRST_REACH << doublings) as f64,
            lengthening: if lengthens { LENGTHENING } else { 0.0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kept_pass_doubles_the_work_and_a_setback_stops_the_reach_growing() {
        let after = |kept, first_setback: Option<usize>| {
            let undone = usize::from(first_setback.is_some());
            Schedule::new(Round { kept, undone, first_setback, ..Round::default() }, 100, true)
        };
        for kept in 0..9 {
            let [this, next] = [kept, kept + 1].map(|kept| after(kept, None));
            assert_eq!(next.steps * next.batch, 2 * this.steps * this.batch);
            assert!(next.discount > this.discount && next.rate < this.rate);
        }
        assert_eq!(after(6, Some(3)).discount, after(2, None).discount);
        assert!(after(3, Some(3)).rate < after(3, None).rate);
    }
}
