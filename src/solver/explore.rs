//! The training laws: the states that each date trains on.
//!
//! Every training state is one that the dynamics reached, or lies in a range that the model calls
//! typical. So none is outside the model's domain, and a whole-numbered state stays whole.

use costate_sdk::Expr;

use super::{Scaling, job::Job, samples::Samples};
use crate::{
    Result,
    dynamics::{Situation, StepRecord},
    engine::{
        Launch, Runner,
        cpu::{Stream, variates},
    },
    program::{Builder, Storage, TRAINED, Variate},
    statistics::Moments,
};

/// The bank that holds the size of the exploration, per action element.
const REACH: usize = 1;
/// The streams after those of the model's noise.
const JITTER_STREAM: u32 = 2;
/// One path in this many starts from elsewhere, so that the first dates see a spread of states.
const RESTART_EVERY: usize = 8;
/// One state in this many is kept from the pass before, or the policy would forget the states that
/// it has learnt to avoid.
const KEEP_EVERY: usize = 32;
/// Each pass explores this share as far as the one before.
const LEVEL_DECAY: f64 = 0.3;

pub struct Explorer<'a> {
    job: &'a Job<'a>,
    /// From a state and a path's lasting offset, to the record of a step.
    stepper: Box<dyn Runner>,
    actions: Scaling,
    /// The exploration, as a share of each action's scale.
    level: f64,
    /// Each date's training states.
    states: Vec<Samples>,
}

impl<'a> Explorer<'a> {
    pub fn new(job: &'a Job<'a>, actions: Scaling) -> Result<Self> {
        let (model, controller) = (job.model, job.controller);
        let (n, m) = (model.state_len(), model.action_len());
        let banks = [Storage::shared(controller.network.weight_count()), Storage::shared(m)];
        let program = Builder::new(&banks, n + m).function(|scope| {
            let now = Situation { model, date: scope.date(), state: scope.input().slice(0..n) };
            // Jitter alone averages out along a path. A lasting offset reaches distant states.
            let jitter = scope.random(Variate::Normal, JITTER_STREAM, m);
            let wander = 0.7 * jitter + 0.7 * scope.input().slice(n..n + m);
            let action = controller.perturbed(now, wander * Expr::weights(REACH, 0, m));
            StepRecord(model).trace(scope, now, action)
        })?;
        Ok(Self { job, stepper: job.load(&program)?, actions, level: 1.0, states: Vec::new() })
    }

    /// Weights whose action is the center of its scaling, in every state.
    pub fn idle_policy(&self) -> Vec<f64> {
        let states = self.start(1).scaling();
        self.job.controller.network.initial(self.job.draw(), &states, &self.actions)
    }

    pub fn states(&self, date: usize) -> &Samples {
        &self.states[date]
    }

    pub fn action_scaling(&self) -> &Scaling {
        &self.actions
    }

    /// Finds every date's training states for a pass, by following `policy` with exploration.
    pub fn gather(&mut self, pass: usize, policy: &[Vec<f64>]) -> Result<()> {
        if pass > 0 {
            self.rescale_actions(policy)?;
        }
        self.level = LEVEL_DECAY.powi(pass as i32);
        let offsets =
            self.random(Variate::Normal, self.job.plan.states, self.job.model.action_len());
        let mut states = self.spread_start(policy)?;
        for (date, weights) in policy.iter().enumerate() {
            let next = self.advance(date, weights, &states, &offsets)?;
            let mut own = std::mem::replace(&mut states, next);
            self.scatter_over_typical(&mut own, 2);
            match self.states.get_mut(date) {
                Some(earlier) => {
                    for (slot, kept) in (1..own.len()).step_by(KEEP_EVERY).zip(earlier.rows()) {
                        own.row_mut(slot).copy_from_slice(kept);
                    }
                    *earlier = own;
                }
                None => self.states.push(own),
            }
        }
        Ok(())
    }

    /// The states that exploring with `weights` reaches from the training states of `date`.
    pub fn reached(&mut self, date: usize, weights: &[f64]) -> Result<Samples> {
        let states = self.states[date].clone();
        let offsets = self.random(Variate::Normal, states.len(), self.job.model.action_len());
        self.advance(date, weights, &states, &offsets)
    }

    /// Follows `policy` from the start with no exploration, and fails if anything is not finite.
    pub fn check(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let record = StepRecord(self.job.model);
        self.follow(policy, |date, records| {
            record.divergence(date, &records.values).map_or(Ok(()), Err)
        })
    }

    /// Scales each action by its spread under `policy`, but lets it shrink only so fast.
    fn rescale_actions(&mut self, policy: &[Vec<f64>]) -> Result<()> {
        let (record, len) = (StepRecord(self.job.model), self.job.model.action_len());
        let mut taken = vec![Moments::default(); len];
        self.follow(policy, |_, records| {
            let actions =
                Samples::from_rows(len, records.finite_rows().map(|row| record.action(row)));
            taken.iter_mut().zip(actions.moments()).for_each(|(all, new)| *all = all.merge(new));
            Ok(())
        })?;
        for (i, taken) in taken.iter().enumerate() {
            self.actions.center[i] = taken.mean();
            self.actions.scale[i] = taken.std_dev().max(self.actions.scale[i] / 4.0);
        }
        Ok(())
    }

    /// Shows `visit` each date's records, on paths from the start with no exploration.
    fn follow(
        &mut self,
        policy: &[Vec<f64>],
        mut visit: impl FnMut(usize, &Samples) -> Result<()>,
    ) -> Result<()> {
        let (count, width) = (self.job.plan.states.min(1024), self.job.model.action_len());
        let (mut states, offsets) =
            (self.start(count), Samples { width, values: vec![0.0; count * width] });
        self.level = 0.0;
        for (date, weights) in policy.iter().enumerate() {
            let records = self.step(date, weights, &states, &offsets)?;
            visit(date, &records)?;
            states = self.survivors(date, &records)?;
        }
        Ok(())
    }

    /// The states of date 0: the start, with some paths moved to states of the first few dates.
    fn spread_start(&mut self, policy: &[Vec<f64>]) -> Result<Samples> {
        let (count, dates) = (self.job.plan.states, policy.len().div_ceil(3));
        let (mut start, mut scouts) = (self.start(count), self.start(count / RESTART_EVERY));
        let offsets = self.random(Variate::Normal, scouts.len(), self.job.model.action_len());
        for (date, weights) in policy[..dates].iter().enumerate() {
            scouts = self.advance(date, weights, &scouts, &offsets)?;
            for (scout, state) in scouts.rows().enumerate().skip(date).step_by(dates) {
                start.row_mut(scout * RESTART_EVERY).copy_from_slice(state);
            }
        }
        self.scatter_over_typical(&mut start, 3);
        Ok(start)
    }

    /// Spreads the states that have a typical range over it, in every fourth row from `first`.
    fn scatter_over_typical(&self, states: &mut Samples, first: usize) {
        let model = self.job.model;
        if model.states.iter().all(|state| state.typical.is_none()) {
            return;
        }
        let constants = model.constants();
        let ranges = model.states.iter().flat_map(|state| {
            let element = |i: usize| {
                state
                    .typical
                    .map(|ends| ends.map(|end| constants[end.index()][i % model.graph[end].len]))
            };
            (0..state.len).map(element)
        });
        let ranges: Vec<Option<[f64; 2]>> = ranges.collect();
        let shares = self.random(Variate::Uniform, states.len() / 4, states.width);
        for (row, shares) in (first..states.len()).step_by(4).zip(shares.rows()) {
            for ((value, range), share) in states.row_mut(row).iter_mut().zip(&ranges).zip(shares) {
                *value = range.map_or(*value, |[low, high]| low + (high - low) * share);
            }
        }
    }

    fn advance(
        &mut self,
        date: usize,
        weights: &[f64],
        states: &Samples,
        offsets: &Samples,
    ) -> Result<Samples> {
        let records = self.step(date, weights, states, offsets)?;
        self.survivors(date, &records)
    }

    fn step(
        &mut self,
        date: usize,
        weights: &[f64],
        states: &Samples,
        offsets: &Samples,
    ) -> Result<Samples> {
        let reach: Vec<f64> = self.actions.scale.iter().map(|scale| scale * self.level).collect();
        self.stepper.set_weights(TRAINED, date, weights)?;
        self.stepper.set_weights(REACH, date, &reach)?;
        self.stepper.set_inputs(&states.beside(offsets).values)?;
        let values =
            self.stepper.run(&Launch::new(date..date + 1, states.len(), self.job.draw()))?;
        Ok(Samples { width: StepRecord(self.job.model).width(), values })
    }

    /// The next states. Paths that exploration led out of the model's domain are replaced by others.
    fn survivors(&self, date: usize, records: &Samples) -> Result<Samples> {
        let record = StepRecord(self.job.model);
        let finite: Vec<&[f64]> = records.finite_rows().map(|row| record.next(row)).collect();
        if finite.len() < records.len().div_ceil(8) {
            return Err(record.divergence(date, &records.values).expect("a record is not finite"));
        }
        let rows = finite.into_iter().cycle().take(records.len());
        Ok(Samples::from_rows(self.job.model.state_len(), rows))
    }

    fn start(&self, count: usize) -> Samples {
        let start = self.job.model.start();
        Samples { width: start.len(), values: start.repeat(count) }
    }

    fn random(&self, variate: Variate, count: usize, width: usize) -> Samples {
        let stream = Stream { draw: self.job.draw(), variate, stream: 0, date: 0 };
        Samples {
            width,
            values: variates(stream, 0, count * width, 1).into_iter().map(f64::from).collect(),
        }
    }
}
