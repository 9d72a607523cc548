//! Simulates policies from the model's start, and measures the risk of their totals.

use costate_sdk::{Definition, Expr};

use crate::{
    Error, Result,
    dynamics::{ActionMap, Given, Mode, Paths, Situation, Spread, Tilt, state_width},
    engine::{Draw, Engine, Launch, Precision, Purpose, Runner},
    policy::Policy,
    program::{Builder, Storage},
    risk::{self, Exponentials, Risk, Seam},
    solver::{
        Decider, Settings,
        baselines::Baseline,
        budget::{Budget, Metered},
        tuning::VALIDATION_WORK_PER_SECOND,
        validation::{affordable_paths, sound_totals},
    },
    statistics::{Moments, Samples, Weighted},
    stepwise::Starts,
};

/// Policies meet on enough paths to put about this many in the tail, within these limits.
const TAIL_PATHS: f64 = 1000.0;
const PATHS: [usize; 2] = [1 << 15, 1 << 18];
/// The paths are cut into this many batches, whose risks give a difference its standard error.
const BATCHES: usize = 16;
/// About the weights of one date's policy, which is not yet known when the paths are counted.
const USUAL_WEIGHTS: usize = 2000;
/// Training eases γ until the paths that its exponential weighs amount to this share of all.
const LEAST_TAIL_SHARE: f64 = 0.01;
/// It raises γ to this over the total's spread, below which an exponential is lost in rounding.
const LEAST_AVERSION: f64 = 1e-7;
/// Totals that differ by less than this share of their size are the same.
const ROUNDING: f64 = 1e-10;

/// What a policy's totals are like, as costs.
#[derive(Clone, Debug)]
pub struct Outcomes {
    /// Their risk, or infinity if most are not finite.
    pub risk: f64,
    /// The mean of what is paid beside them for broken constraints.
    pub penalty: f64,
    pub mean: f64,
    /// The risk of each batch of the paths.
    pub batches: Vec<f64>,
    /// A positive number to measure them in, and whether they are all the same.
    pub spread: f64,
    pub is_sure: bool,
    /// The risk nearest to the one asked for that such totals can teach, its best threshold, and
    /// the share of paths that it weighs.
    pub learnable: Risk,
    pub threshold: f64,
    pub tail_share: f64,
}

pub struct Sampler<'a> {
    engine: &'a dyn Engine,
    budget: &'a Budget<'a>,
    risk: Risk,
    seam: Seam,
    /// The model with its excess, and its own costs.
    model: Definition,
    starts: Samples,
    draw: Draw,
}

/// The programs that total a policy's costs: without penalties, and with them if there are any.
struct Totals<'a>(Vec<Metered<'a>>);

/// The paths on which policies meet.
pub fn path_count(risk: Risk) -> usize {
    let wanted = risk.tail().map_or(0.0, |(level, _)| TAIL_PATHS / (1.0 - level));
    (wanted as usize).clamp(PATHS[0], PATHS[1])
}

impl<'a> Sampler<'a> {
    /// Under a time budget it takes fewer paths, and the `budget` serves only to cancel.
    pub fn new(
        (engine, budget): (&'a dyn Engine, &'a Budget<'a>),
        model: &Definition,
        risk: Risk,
        &Settings { seed, time_budget, .. }: &Settings,
    ) -> Result<Self> {
        let (seam, model) = (Seam::of(model), risk::with_excess(model, [0.0; 2])?);
        let work = VALIDATION_WORK_PER_SECOND * time_budget.unwrap_or(f64::INFINITY);
        let count =
            affordable_paths(&model, USUAL_WEIGHTS, work).clamp(4 * BATCHES, path_count(risk));
        // Another seed, as each round's own validation counts its iterations from zero.
        let draw = Draw { seed: !seed, purpose: Purpose::Validation, iteration: 0 };
        let starts = Starts::new(engine, &model, Spread::Declared)?.draw(count, draw)?;
        Ok(Self { engine, budget, risk, seam, model, starts, draw: Draw { iteration: 1, ..draw } })
    }

    /// The outcomes of levels as near zero as can be, and the first option that is open.
    pub fn idle(&mut self) -> Result<Outcomes> {
        let map = ActionMap::new(&self.model, |_| 0);
        let act = |now: Situation| {
            let zeros = |len: usize| Expr::from(0.0).repeat(len.max(1));
            let levels = now.model.actions.iter().map(|action| zeros(action.len)).collect();
            map.decide(now, &Given::unscaled(zeros(map.option_count()), levels), Mode::Exact).action
        };
        let mut totals = self.load(&[], Precision::Float64, act)?;
        self.measure(&mut totals, 0.0)
    }

    /// The outcomes of one of a training's baselines.
    pub fn baseline(&mut self, baseline: &Baseline, precision: Precision) -> Result<Outcomes> {
        let (Baseline { decider, result, .. }, mode) = (baseline, Mode::Exact);
        let banks = [Storage::shared(decider.weight_count())];
        let mut totals = self.load(&banks, precision, |now| decider.action(now, mode))?;
        totals.0.iter_mut().try_for_each(|runner| runner.set_weights(0, 0, &result.weights[0]))?;
        self.measure(&mut totals, 0.0)
    }

    /// The outcomes of a policy as it is served, `shift` dates into its horizon.
    pub fn plain(&mut self, policy: &Policy, shift: usize) -> Result<Outcomes> {
        let (seam, last) = (self.seam, policy.model.horizon - 1);
        let mut totals = self.follow(policy, shift, |now| {
            let total = now.model.sense.report(1.0) * seam.total(now.state);
            let state = seam.with(now.state, policy.carried().map(|_| total));
            Situation { state, date: (now.date + shift as f64).min(last as f64), ..now }
        })?;
        self.measure(&mut totals, 0.0)
    }

    /// The best of these offsets for a policy that sees the excess, with its outcomes.
    pub fn best(
        &mut self,
        policy: &Policy,
        offsets: impl Iterator<Item = f64>,
    ) -> Result<(f64, Outcomes)> {
        let (mut totals, mut tried) = (self.follow(policy, 0, |now| now)?, Vec::new());
        for offset in offsets {
            tried.push((offset, self.measure(&mut totals, offset)?));
        }
        let best = tried.into_iter().min_by(|(_, a), (_, b)| a.score().total_cmp(&b.score()));
        Ok(best.expect("an offset is given"))
    }

    fn follow(
        &self,
        policy: &Policy,
        shift: usize,
        view: impl Fn(Situation) -> Situation,
    ) -> Result<Totals<'a>> {
        let act = |now: Situation| policy.decision.action(view(now));
        let mut totals = self.load(&[policy.weights.bank()], policy.precision, act)?;
        for date in (0..self.model.horizon).rev() {
            let weights =
                policy.weights.at(date.saturating_add(shift).min(policy.model.horizon - 1));
            totals.0.iter_mut().try_for_each(|runner| runner.set_weights(0, date, weights))?;
        }
        Ok(totals)
    }

    fn load(
        &self,
        banks: &[Storage],
        precision: Precision,
        act: impl Fn(Situation) -> Expr,
    ) -> Result<Totals<'a>> {
        let unpenalised = Definition { constraints: Vec::new(), ..self.model.clone() };
        let penalised = Some(&self.model).filter(|model| !model.constraints.is_empty());
        let load = |model| {
            let tilt = Tilt::over(model, model.horizon);
            let paths = Paths::single(model, tilt, |_, now, _| act(now)).judged();
            let program = Builder::new(banks, state_width(model)).total(&paths)?;
            self.budget.load(self.engine, &program, precision)
        };
        [&unpenalised].into_iter().chain(penalised).map(load).collect::<Result<_>>().map(Totals)
    }

    fn measure(&mut self, totals: &mut Totals, offset: f64) -> Result<Outcomes> {
        self.starts.rows_mut().for_each(|state| state[self.seam.position] = -offset);
        let launch = Launch::new(0..self.model.horizon, self.starts.count(), self.draw);
        let run = |runner: &mut Metered| {
            runner.set_inputs(&self.starts.values)?;
            runner.run(&launch).map(|rows| sound_totals(&rows))
        };
        let totals = totals.0.iter_mut().map(run).collect::<Result<Vec<_>>>()?;
        let (mut costs, penalised) = (totals[0].clone(), &totals[totals.len() - 1]);
        let penalties = penalised.values.iter().zip(&costs.values).map(|(all, cost)| all - cost);
        let penalties: Weighted = penalties.zip(costs.weights.clone()).collect();
        let has_failed = penalties.finite().count() < launch.samples / 2;
        // A path that fails counts as the worst of the others.
        let worst = costs.finite().map(|(cost, _)| cost).reduce(f64::max).unwrap_or(0.0);
        let failed = costs.values.iter_mut().zip(&penalties.values).filter(|it| !it.1.is_finite());
        failed.for_each(|(cost, _)| *cost = worst);
        let outcomes = Outcomes::of(self.risk, &costs, penalties.mean());
        Ok(if has_failed { Outcomes { risk: f64::INFINITY, ..outcomes } } else { outcomes })
    }
}

impl Outcomes {
    /// What rounds and thresholds are ranked by.
    pub fn score(&self) -> f64 {
        self.risk + self.penalty
    }

    /// By how much `other` scores better on the same paths, with the standard error of that.
    pub fn lead_of(&self, other: &Self) -> (f64, f64) {
        let leads = self.batches.iter().zip(&other.batches).map(|(own, other)| own - other);
        (self.score() - other.score(), Moments::of(leads).std_error())
    }

    /// Fails if most of the totals are not finite.
    pub fn finite(self, model: &Definition) -> Result<Self> {
        if self.risk.is_finite() {
            return Ok(self);
        }
        let advice = "look for a cost that is undefined in many states".into();
        Err(Error::Diverged { date: model.horizon, quantity: "the total's risk".into(), advice })
    }

    fn of(risk: Risk, costs: &Weighted, penalty: f64) -> Self {
        // Rare outcomes would make the spread, and say nothing of where a threshold may lie.
        let usual: Vec<f64> = costs.finite().filter(|it| it.1 >= 0.5).map(|it| it.0).collect();
        let moments = Moments::of(usual.iter().copied());
        let is_sure = moments.std_dev() <= ROUNDING * moments.mean().abs();
        let spread = moments.scale(if is_sure { Precision::Float32 } else { Precision::Float64 });
        let (learnable, tail_share) = match risk {
            Risk::Cvar(level) | Risk::MeanCvar(level, _) => (risk, 1.0 - level),
            Risk::Entropic(_) if is_sure => (risk, 1.0),
            Risk::Entropic(gamma) => eased(gamma.max(LEAST_AVERSION / spread), &usual),
        };
        let paths: Vec<_> = costs.finite().collect();
        let batches = paths.chunks_exact(paths.len() / BATCHES);
        Self {
            risk: risk.of(costs),
            penalty,
            mean: costs.mean(),
            batches: batches.map(|part| risk.of(&part.iter().copied().collect())).collect(),
            spread,
            is_sure,
            learnable,
            threshold: learnable.threshold(costs),
            tail_share,
        }
    }
}

/// The entropic risk nearest to `gamma` that enough of these costs bear on, and their effective
/// share. Under a harsher one, a single path would make every gradient.
fn eased(mut gamma: f64, costs: &[f64]) -> (Risk, f64) {
    loop {
        let share = Exponentials::of(gamma, costs.iter().copied()).effective_share();
        if share >= LEAST_TAIL_SHARE {
            return (Risk::Entropic(gamma), share);
        }
        gamma *= 0.8;
    }
}
