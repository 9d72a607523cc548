//! Lets a sample force an option at its first date, which is how options are priced.

use crate::{
    dynamics::{Decided, Mode, Situation, state_width},
    program::Scope,
    solver::{Decider, job::Job},
    statistics::Samples,
    stepwise::Nudge,
};

/// The input of a method's loss: a state and, if the model has choices, a bonus for each option and
/// the date at which the bonuses apply.
#[derive(Clone, Copy)]
pub struct Steering<'a> {
    job: &'a Job<'a>,
    pub(super) options: usize,
}

impl<'a> Steering<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, options: job.plan.survey.map.option_count() }
    }

    pub fn width(self) -> usize {
        state_width(self.job.model) + if self.options > 0 { self.options + 1 } else { 0 }
    }

    /// The policy's decision, under the bonuses of the sample's input.
    pub fn decide(self, scope: &Scope, now: Situation, trained: bool) -> Decided {
        let (input, last) = (scope.input(), self.width() - 1);
        let bonuses =
            || now.date.eq(input.at(last)).select(input.slice(last - self.options..last), 0.0);
        let nudge = Nudge {
            scores: if self.options > 0 { bonuses() } else { 0.0.into() },
            levels: 0.0.into(),
        };
        self.job.controller.decide(now, nudge, if trained { Mode::Trained } else { Mode::Relaxed })
    }

    /// Inputs for training levels. Every other one forces an option, so that the levels are good
    /// under options that the policy does not yet favour.
    pub fn varied(self, date: usize, states: &Samples) -> Samples {
        let mut inputs = self.unforced(date, states);
        for (row, option) in inputs.rows_mut().step_by(2).zip((0..self.options).cycle()) {
            row[states.width + option] = Nudge::FORCE;
        }
        inputs
    }

    pub(super) fn unforced(self, date: usize, states: &Samples) -> Samples {
        let tail = [vec![0.0; self.options], vec![date as f64]].concat();
        if self.options > 0 {
            states.beside(&Samples::repeated(&tail, states.count()))
        } else {
            states.clone()
        }
    }
}
