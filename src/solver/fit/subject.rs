//! How long each kind of fit runs at first, and what gain is worth going on for.

use super::Candidate;
use crate::{
    dynamics::state_width,
    solver::{
        job::Job,
        tuning::{FEWEST_JOINT_STEPS, JOINT_WORK, MOST_EFFORT, SHORT_HORIZON, VALUE_STEPS},
    },
};

/// What is being fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    /// One date's levels, to a cost whose least value is unknown.
    Levels,
    /// Every date's levels, to the total cost.
    AllLevels,
    /// One date's proposals, to given ones, with an error of order one.
    Proposals,
    /// One date's scores, to a regret of order one.
    Scores,
    /// A value network, to an error in units of its target's spread.
    Value,
    /// The same for a finished policy, whose networks mostly start close.
    ServedValue,
}

impl Subject {
    /// The steps and the rate of the first round, for this many weights.
    pub(super) fn first_round(self, job: &Job, is_cold: bool, weights: usize) -> (usize, f64) {
        let rate = job.plan.rate;
        // Whole paths gain too little per step for a short round to show it.
        let joint = (JOINT_WORK / weights).clamp(FEWEST_JOINT_STEPS, 1024);
        // Levels steer by a value's slopes, which take longer to learn from values alone.
        let survey = &job.plan.survey;
        let least = if survey.map.has_levels() && !survey.is_smooth { 2 } else { 1 };
        let effort = (SHORT_HORIZON / job.model.horizon).clamp(least, MOST_EFFORT);
        // Each choice must be learnt together with the others' boundaries.
        let choices = survey.map.choices().len().min(MOST_EFFORT);
        let steps = match self {
            Self::AllLevels => return (joint, if is_cold { rate } else { rate / 4.0 }),
            Self::Levels => 96,
            Self::Proposals => 256,
            Self::Scores => 128 * choices,
            // A full rate would shake off more precision than a short round wins back.
            Self::ServedValue if !is_cold => {
                let steps = VALUE_STEPS[0] / job.model.horizon.pow(2);
                return (steps.clamp(VALUE_STEPS[1], 128 * effort), rate / 5.0);
            }
            Self::Value | Self::ServedValue => 128,
        };
        (steps * if is_cold { 4 } else { effort }, rate)
    }

    /// Whether a round that gains nothing is worth trying again at a lower rate. On a long horizon a
    /// served value starts so close that it is not.
    pub(super) fn retries(self, job: &Job) -> bool {
        self != Self::ServedValue || job.model.horizon <= 2 * SHORT_HORIZON
    }

    /// The gain over `best` that is too small to be worth another round.
    pub(super) fn tolerance(self, job: &Job, best: &Candidate, spread: f64) -> f64 {
        // The error that a value network can be brought down to grows with its inputs.
        let floor = (2.5e-7 * state_width(job.model).max(2).pow(2) as f64).min(1e-3);
        match self {
            Self::Levels => 1e-4 * spread,
            Self::AllLevels => 2e-3 * spread,
            Self::Scores | Self::Proposals => 0.25 * best.finite().mean() + 1e-3,
            Self::Value | Self::ServedValue => 0.2 * best.finite().mean() + floor,
        }
    }
}
