//! The training laws: the states that each date trains on.
//!
//! Every training state is one that the dynamics reached, or one that the model itself offers. So
//! none is outside the model's domain, and a whole-numbered state stays whole.

mod crowd;
mod follow;
mod offers;

use crowd::thin_crowd;
use offers::Offers;

use super::job::Job;
use crate::{
    Result,
    dynamics::{Mode, Situation, Spread},
    statistics::{Samples, Scaling},
    stepwise::{Reach, Records, Starts, Stepper},
};

/// One path in this many starts from elsewhere, so that the first dates see a spread of states.
const RESTART_EVERY: usize = 8;
/// More do for a finished policy, whose value's slope at the start is learnt from them alone.
const RESTART_EVERY_IN_USE: usize = 2;
/// One state in this many is kept from the pass before, or the policy would forget the states that
/// it has learnt to avoid.
const KEEP_EVERY: usize = 32;
/// Choices alone keep more. Far states cost levels their precision, but do a classifier no harm.
const KEEP_EVERY_FOR_CHOICES: usize = 3;
/// So does a wide search.
const KEEP_EVERY_WHEN_WIDE: usize = 4;
/// A path's offset lasts this many dates. For longer, it would pin the path to the state's edge.
const OFFSET_LIFE: usize = 24;
/// Each pass explores this share as far as the one before.
const LEVEL_DECAY: f64 = 0.3;

/// How the training states change from pass to pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Breadth {
    /// They close in on the policy's own paths, which buys precision.
    Narrowing,
    /// They stay spread out, for a policy whose paths may yet change altogether.
    Wide,
}

pub struct Explorer<'a> {
    job: &'a Job<'a>,
    breadth: Breadth,
    stepper: Stepper<'a>,
    /// Where exploration sets out from, if contexts make that more than the model's start.
    outsets: Option<Starts>,
    offers: Offers,
    actions: Scaling,
    passes: usize,
    /// The states per date, and the paths of which one starts from elsewhere.
    count: usize,
    restart_every: usize,
    /// Each date's training states.
    states: Vec<Samples>,
}

impl<'a> Explorer<'a> {
    pub fn new(job: &'a Job<'a>, breadth: Breadth) -> Result<Self> {
        let (Job { model, plan, .. }, stepper) = (job, stepper(job, Mode::Relaxed)?);
        let outsets = (model.context_len() > 0)
            .then(|| Starts::new(job.engine, model, Spread::Training))
            .transpose()?;
        Ok(Self {
            job,
            breadth,
            stepper,
            outsets,
            offers: Offers::new(job)?,
            actions: plan.survey.actions.clone(),
            passes: 0,
            count: plan.states,
            restart_every: RESTART_EVERY,
            states: Vec::new(),
        })
    }

    /// Weights that propose the center of each level and favour no option, in every state.
    pub fn idle_policy(&self) -> Result<Vec<f64>> {
        let inputs = self.job.input_scaling(0, &self.starts(64)?)?;
        Ok(self.job.controller.trainee(&self.actions).initial(self.job.draw(), &inputs))
    }

    pub fn states(&self, date: usize) -> &Samples {
        &self.states[date]
    }

    pub fn action_scaling(&self) -> &Scaling {
        &self.actions
    }

    /// Finds every date's training states for a new pass, by following `policy` with exploration.
    pub fn gather(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        if self.passes > 0 && self.job.plan.survey.map.has_levels() {
            self.rescale_actions(policy)?;
        }
        self.passes += 1;
        let keep_every = match self.breadth {
            Breadth::Wide => KEEP_EVERY_WHEN_WIDE,
            Breadth::Narrowing if self.job.plan.survey.map.has_levels() => KEEP_EVERY,
            Breadth::Narrowing => KEEP_EVERY_FOR_CHOICES,
        };
        let mut offsets = self.stepper.offsets(self.job.draw(), self.count);
        let mut states = self.spread_start(policy, &offsets)?;
        for (date, weights) in policy.iter().enumerate() {
            if date % OFFSET_LIFE == OFFSET_LIFE - 1 {
                offsets = self.stepper.offsets(self.job.draw(), states.count());
            }
            self.offers.apply(self.job, date, &mut states)?;
            let records = self.step(date, weights, &states, self.level(), &offsets)?;
            let mut own = records.feasible_states();
            states = records.survivors()?;
            thin_crowd(&mut states, &own);
            match self.states.get_mut(date) {
                Some(earlier) => {
                    let slots = own.rows_mut().skip(1).step_by(keep_every);
                    slots.zip(earlier.rows()).for_each(|(slot, kept)| slot.copy_from_slice(kept));
                    *earlier = own;
                }
                None => self.states.push(own),
            }
        }
        Ok(())
    }

    /// Finds `count` states a date around the paths that a finished `policy` takes in use. It
    /// explores as far as a third pass does, whatever came before.
    pub fn gather_in_use(&mut self, policy: &[Vec<f64>], count: usize) -> Result<()> {
        self.stepper = stepper(self.job, Mode::Exact)?;
        (self.passes, self.count, self.restart_every) = (2, count, RESTART_EVERY_IN_USE);
        self.gather(policy)
    }

    /// Makes the next passes explore as far as the last `passes` did.
    pub fn rewind(&mut self, passes: usize) {
        self.passes = self.passes.saturating_sub(passes);
    }

    /// Deals every other training state out among all the dates, so that each date is ready for
    /// paths that come far sooner or later than those of the policy so far.
    pub fn mix_dates(&mut self) {
        let (width, horizon) = (self.states[0].width, self.states.len());
        for row in (1..self.states[0].count()).step_by(2) {
            let place = row * width..(row + 1) * width;
            let mut path = Samples::from_rows(
                width,
                self.states.iter().map(|states| &states.values[place.clone()]),
            );
            path.values.rotate_left(row / 2 % horizon * width);
            for (states, state) in self.states.iter_mut().zip(path.rows()) {
                states.values[place.clone()].copy_from_slice(state);
            }
        }
    }

    /// The states that exploring with `weights` reaches from the training states of `date`.
    pub fn reached(&mut self, date: usize, weights: &[f64]) -> Result<Samples> {
        let states = self.states[date].clone();
        let offsets = self.stepper.offsets(self.job.draw(), states.count());
        let mut next = self.step(date, weights, &states, self.level(), &offsets)?.survivors()?;
        thin_crowd(&mut next, &states);
        Ok(next)
    }

    fn level(&self) -> f64 {
        let level = LEVEL_DECAY.powi(self.passes as i32 - 1);
        if self.breadth == Breadth::Wide { level.max(LEVEL_DECAY) } else { level }
    }

    /// The states of date 0: the start, with some paths moved to states of the first few dates.
    fn spread_start(&mut self, policy: &[Vec<f64>], offsets: &Samples) -> Result<Samples> {
        let (count, dates) = (self.count, policy.len().div_ceil(3));
        let (mut start, mut scouts) =
            (self.outsets(count)?, self.outsets(count / self.restart_every)?);
        for (date, weights) in policy[..dates].iter().enumerate() {
            scouts = self.step(date, weights, &scouts, self.level(), offsets)?.survivors()?;
            let pairs = start.rows_mut().step_by(self.restart_every).zip(scouts.rows());
            pairs.skip(date).step_by(dates).for_each(|(slot, state)| slot.copy_from_slice(state));
        }
        Ok(start)
    }

    fn step(
        &mut self,
        date: usize,
        weights: &[f64],
        states: &Samples,
        level: f64,
        offsets: &Samples,
    ) -> Result<Records<'a>> {
        let reach = Reach { level, scales: &self.actions.scale, offsets };
        self.stepper.step(date, weights, states, reach, self.job.draw())
    }

    fn outsets(&mut self, count: usize) -> Result<Samples> {
        match &mut self.outsets {
            Some(outsets) => outsets.draw(count, self.job.draw()),
            None => self.starts(count),
        }
    }

    fn starts(&self, count: usize) -> Result<Samples> {
        self.job.starts(count, self.job.draw())
    }
}

fn stepper<'a>(job: &Job<'a>, mode: Mode) -> Result<Stepper<'a>> {
    let Job { model, controller, plan, engine, .. } = *job;
    let act = |now: Situation, nudge| controller.decide(now, nudge, mode).action;
    Stepper::new((engine, plan.precision), model, &plan.survey.map, controller.weight_count(), act)
}
