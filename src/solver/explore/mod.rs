//! The training laws: the states that each date trains on.
//!
//! Every training state is one that the dynamics reached, or one that the model itself offers. So
//! none is outside the model's domain, and a whole-numbered state stays whole.

mod crowd;
mod follow;
mod offers;

use crowd::{spread_copies, thin_crowd};
use offers::Offers;

use super::{
    Decider,
    job::Job,
    tuning::{
        EXPLORATION_DECAY, KEEP_EVERY, KEEP_EVERY_FOR_CHOICES, OFFSET_LIFE, RESTART_EVERY,
        RESTART_EVERY_IN_USE,
    },
};
use crate::{
    Result,
    dynamics::{Mode, Situation, Spread},
    statistics::{Samples, Scaling},
    stepwise::{Reach, Records, Starts, Stepper},
};

pub struct Explorer<'a> {
    job: &'a Job<'a>,
    stepper: Stepper<'a>,
    /// Where exploration sets out from, if contexts make that more than the model's start.
    outsets: Option<Starts>,
    offers: Offers<'a>,
    actions: Scaling,
    passes: usize,
    /// The states per date, and the paths of which one starts from elsewhere.
    count: usize,
    restart_every: usize,
    /// Whether paths go on through dead ends, so that training learns their price.
    enters_dead_ends: bool,
    /// Each date's training states.
    states: Vec<Samples>,
}

impl<'a> Explorer<'a> {
    /// Explores around `decider`, with noise on the scale of `actions`.
    pub fn new(job: &'a Job<'a>, decider: &dyn Decider, actions: Scaling) -> Result<Self> {
        Self::in_mode(job, decider, actions, Mode::Relaxed)
    }

    /// The same, where `mode` says whether whole numbers are rounded on its paths.
    pub fn in_mode(
        job: &'a Job<'a>,
        decider: &dyn Decider,
        actions: Scaling,
        mode: Mode,
    ) -> Result<Self> {
        let (Job { model, plan, .. }, stepper) = (job, stepper(job, decider, mode)?);
        let outsets = (model.context_len() > 0)
            .then(|| Starts::new(job.engine, model, Spread::Training))
            .transpose()?;
        Ok(Self {
            job,
            stepper,
            outsets,
            offers: Offers::new(job)?,
            actions,
            passes: 0,
            count: plan.states,
            restart_every: RESTART_EVERY,
            enters_dead_ends: plan.caution > 0,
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

    /// Finds `count` training states for each date, by following `policy` with exploration.
    pub fn gather(&mut self, policy: &[Vec<f64>], count: usize) -> Result<()> {
        let has_levels = self.job.plan.survey.map.has_levels();
        self.count = count;
        if !self.states.is_empty() && has_levels {
            self.rescale_actions(policy)?;
        }
        self.passes += 1;
        let keep_every = if has_levels { KEEP_EVERY } else { KEEP_EVERY_FOR_CHOICES };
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
            if self.job.model.noises.is_empty() {
                spread_copies(&mut states);
            }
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

    /// From now on, follows a finished policy as it is used. It then explores as far as a third pass
    /// does, whatever came before.
    pub fn put_to_use(&mut self, decider: &dyn Decider) -> Result<()> {
        self.stepper = stepper(self.job, decider, Mode::Exact)?;
        (self.passes, self.restart_every, self.enters_dead_ends) = (2, RESTART_EVERY_IN_USE, false);
        Ok(())
    }

    /// Makes the next pass explore as far as it would after this many.
    pub fn resume_after(&mut self, passes: usize) {
        self.passes = passes;
    }

    /// The states that exploring with `weights` reaches from the training states of `date`.
    pub fn reached(&mut self, date: usize, weights: &[f64]) -> Result<Samples> {
        let states = self.states[date].clone();
        let offsets = self.stepper.offsets(self.job.draw(), states.count());
        let mut next = self.step(date, weights, &states, self.level(), &offsets)?.survivors()?;
        thin_crowd(&mut next, &states);
        Ok(next)
    }

    /// It shrinks just once where only exploration shows a policy the states that it must also get
    /// right: those beside its one path if nothing is random, and those on the brink of a dead end.
    fn level(&self) -> f64 {
        let is_sure = self.job.model.noises.is_empty() && self.job.model.draws.is_empty();
        let passes =
            if is_sure || self.enters_dead_ends { self.passes.min(2) } else { self.passes };
        EXPLORATION_DECAY.powi(passes as i32 - 1)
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
        self.job.budget.check()?;
        let reach = Reach { level, scales: &self.actions.scale, offsets };
        let records = self.stepper.step(date, weights, states, reach, self.job.draw())?;
        Ok(if self.enters_dead_ends { records.through_dead_ends() } else { records })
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

fn stepper<'a>(job: &Job<'a>, decider: &dyn Decider, mode: Mode) -> Result<Stepper<'a>> {
    let Job { model, plan, engine, .. } = *job;
    let act = |now: Situation, nudge| decider.decide(now, nudge, mode).action;
    Stepper::new(
        (engine, plan.precision),
        (model, job.path_tilt()),
        &plan.survey.map,
        decider.weight_count(),
        act,
    )
}
