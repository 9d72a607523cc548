//! The training laws: the states that each date trains on.
//!
//! Every training state is one that the dynamics reached, or one that the model itself offers. So
//! none is outside the model's domain, and a whole-numbered state stays whole.

use super::job::Job;
use crate::{
    Result,
    dynamics::{Form, Mode, Situation, Spread, state_width},
    engine::{Launch, Runner},
    program::{Builder, Variate},
    simulate::{Reach, Records, Starts, Stepper},
    statistics::{Moments, Samples, Scaling},
};

/// One path in this many starts from elsewhere, so that the first dates see a spread of states.
const RESTART_EVERY: usize = 8;
/// More do for a finished policy, whose value's slope at the start is learnt from them alone.
const RESTART_EVERY_IN_USE: usize = 2;
/// A policy has strayed if its states lie this many deviations from the mean of those it trained on.
const STRAYED: f64 = 1.5;
/// One state in this many is kept from the pass before, or the policy would forget the states that
/// it has learnt to avoid.
const KEEP_EVERY: usize = 32;
/// Choices alone keep more. Far states cost levels their precision, but do a classifier no harm.
const KEEP_EVERY_FOR_CHOICES: usize = 3;
/// So does a wide search.
const KEEP_EVERY_WHEN_WIDE: usize = 4;
/// A path's offset lasts this many dates. For longer, it would pin the path to the state's edge.
const OFFSET_LIFE: usize = 24;
/// One state in this many is spread over the model's typical ranges.
const TYPICAL_EVERY: usize = 4;
/// A state is crowded if it holds more than one path in this many.
const CROWD: usize = 4;
/// Each pass explores this share as far as the one before.
const LEVEL_DECAY: f64 = 0.3;
/// A level's scale keeps this share of its first. That of one which never varies would underflow.
const LEAST_SCALE: f64 = 1e-6;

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
    /// Draws states from the model's training laws, if it has any.
    redraw: Option<Box<dyn Runner>>,
    /// The typical range of each state element.
    typical: Vec<Option<[f64; 2]>>,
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
        let redraw = model.states.iter().any(|state| state.training.is_some()).then(|| {
            let builder = Builder::new(&[], state_width(model));
            job.load(&builder.function(|scope| Situation::of_input(model, scope).redrawn(scope))?)
        });
        let outsets = (model.context_len() > 0)
            .then(|| Starts::new(job.engine, model, Spread::Training))
            .transpose()?;
        let constants = model.constants();
        let typical = model.states.iter().flat_map(|state| {
            let ends = state.typical.map(|ends| ends.map(|end| &constants[end.index()]));
            (0..state.len).map(move |i| ends.map(|ends| ends.map(|end| end[i % end.len()])))
        });
        let (redraw, typical, actions) =
            (redraw.transpose()?, typical.collect(), plan.survey.actions.clone());
        Ok(Self {
            job,
            breadth,
            stepper,
            outsets,
            redraw,
            typical,
            actions,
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
            self.offer_states(date, &mut states)?;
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

    /// Whether the paths of `policy` leave the training states, at some date and in some element.
    pub fn has_strayed(&mut self, policy: &[Vec<f64>]) -> Result<bool> {
        let precision = self.job.plan.precision;
        let mut trained: Vec<Scaling> =
            self.states.iter().rev().map(|states| states.head().scaling(precision)).collect();
        let mut has_strayed = false;
        self.follow(policy, |records| {
            let (states, trained) = (records.feasible_states(), trained.pop().unwrap_or_default());
            for (element, (center, scale)) in trained.center.iter().zip(trained.scale).enumerate() {
                let met = states.column(element);
                has_strayed |= (met.mean() - center).hypot(met.std_dev()) > STRAYED * scale;
            }
            Ok(())
        })?;
        Ok(has_strayed)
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

    /// Fails if `policy`, followed from the start, meets NaN or a state with no feasible action.
    pub fn verify(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        self.follow(policy, |records| records.first_fault().map_or(Ok(()), Err))
    }

    fn level(&self) -> f64 {
        let level = LEVEL_DECAY.powi(self.passes as i32 - 1);
        if self.breadth == Breadth::Wide { level.max(LEVEL_DECAY) } else { level }
    }

    /// Scales each level by its spread under `policy`, but lets it shrink only so fast.
    fn rescale_actions(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let model = self.job.model;
        let mut taken = vec![Moments::default(); model.action_len()];
        self.follow(policy, |records| {
            let actions =
                records.iter().filter(|record| record.is_sound()).map(|record| record.action);
            let actions = Samples::from_rows(model.action_len(), actions);
            taken.iter_mut().enumerate().for_each(|(i, all)| *all = all.merge(actions.column(i)));
            Ok(())
        })?;
        let forms = model
            .actions
            .iter()
            .zip(&self.job.plan.survey.map.0)
            .flat_map(|(a, &form)| vec![form; a.len]);
        for (i, _) in
            forms.enumerate().filter(|&(_, form)| form == Form::Level { open: [false; 2] })
        {
            self.actions.center[i] = taken[i].mean();
            let least = LEAST_SCALE * self.job.plan.survey.actions.scale[i];
            self.actions.scale[i] = taken[i].std_dev().max(self.actions.scale[i] / 4.0).max(least);
        }
        Ok(())
    }

    /// Shows `visit` each date's records, on paths from the start with no exploration.
    fn follow(
        &mut self,
        policy: &[Vec<f64>],
        mut visit: impl FnMut(&Records) -> Result<()>,
    ) -> Result<()> {
        let mut states = self.starts(self.job.plan.states.min(1024))?;
        let offsets = self.stepper.offsets(self.job.draw(), states.count());
        for (date, weights) in policy.iter().enumerate() {
            let records = self.step(date, weights, &states, 0.0, &offsets)?;
            visit(&records)?;
            states = records.survivors()?;
        }
        Ok(())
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

    /// Applies what the model says of its states: training laws to all, typical ranges to some. The
    /// rows spread over typical ranges change with the date, so that they are followed for a while.
    fn offer_states(&mut self, date: usize, states: &mut Samples) -> Result<()> {
        if let Some(redraw) = &mut self.redraw {
            redraw.set_inputs(&states.values)?;
            states.values =
                redraw.run(&Launch::new(date..date + 1, states.count(), self.job.draw()))?;
        }
        if self.typical.iter().any(Option::is_some) {
            let shares = Samples::random(
                self.job.draw(),
                Variate::Uniform,
                states.count() / TYPICAL_EVERY,
                states.width,
            );
            for (row, shares) in
                states.rows_mut().skip(2 + date % 2).step_by(TYPICAL_EVERY).zip(shares.rows())
            {
                for ((value, range), share) in row.iter_mut().zip(&self.typical).zip(shares) {
                    *value = range.map_or(*value, |[low, high]| low + (high - low) * share);
                }
            }
        }
        Ok(())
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

/// Exploration can drive most paths into one absorbing state, such as ruin, and leave nothing to
/// learn from. If one state holds a crowd, half of its paths are put back in other, `earlier` states.
fn thin_crowd(states: &mut Samples, earlier: &Samples) {
    let witnesses: Vec<&[f64]> = states.rows().step_by((states.count() / 64) | 1).collect();
    let copies = |state: &&[f64]| witnesses.iter().filter(|other| other == &state).count();
    let Some(crowded) = witnesses
        .iter()
        .copied()
        .max_by_key(copies)
        .filter(|state| copies(state) * CROWD > witnesses.len())
    else {
        return;
    };
    let crowded = crowded.to_vec();
    let elsewhere = earlier.rows().filter(|&state| state != crowded).cycle();
    let crowd = states.rows_mut().filter(|state| *state == crowded);
    crowd.step_by(2).zip(elsewhere).for_each(|(state, other)| state.copy_from_slice(other));
}
