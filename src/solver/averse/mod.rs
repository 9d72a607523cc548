//! Training for a risk: rounds of ordinary training, between which the threshold moves.
//!
//! A plain policy first shows where the totals lie. Each round then trains on the loss of the excess
//! over a threshold. For CVaR a round learns a whole range of thresholds at once, as they differ only
//! in where the excess starts, and keeps the one whose simulated risk is least. If no round is as
//! safe as the plain policy, as when time is short, that policy is the result.

mod aim;
mod outcomes;
mod served;

use std::{cell::RefCell, collections::HashSet, ops::ControlFlow, sync::Arc, time::Instant};

use aim::Aim;
use costate_sdk::Definition;
pub(super) use outcomes::path_count;
use outcomes::{Outcomes, Sampler};

use super::{
    Comparison, Finish, History, PassRecord, Progress, Settings, Stop, Trained, Trainer, Verdict,
    WarmStart, baselines::Baseline, budget::Budget, tuning::VALUE_TIME,
};
use crate::{
    Error, Result,
    policy::{Origin, Policy},
    risk::{self, Risk},
};

const MOST_ROUNDS: usize = 8;
/// Rounds end when one gains less than this share of the total's spread.
const WORTHWHILE: f64 = 0.03;
/// A batch is enlarged to hold about this many states of the tail, up to the largest batch.
const TAIL_PER_BATCH: f64 = 24.0;
const BATCHES: [usize; 2] = [256, 2048];

/// A round's policy, at its best threshold.
struct Round {
    trained: Trained,
    aim: Aim,
    /// How far below zero the excess starts.
    offset: f64,
    outcomes: Outcomes,
}

struct Search<'a> {
    trainer: Trainer<'a>,
    model: &'a Definition,
    settings: &'a Settings,
    sampler: Sampler<'a>,
    /// The gradient steps of every training so far.
    steps: u64,
    /// A record for each round, as its passes' losses have no meaning outside it.
    history: History,
    /// The policy for the mean, if one was trained.
    plain: Option<(Trained, Outcomes)>,
}

/// Trains a policy of least `risk`.
pub(super) fn solve(
    trainer: Trainer,
    start: Option<&WarmStart>,
    model: &Definition,
    settings: &Settings,
    risk: Risk,
) -> Result<Policy> {
    // While it samples, the observer sees the latest progress again, and so may cancel.
    let latest = RefCell::new(Progress::default());
    let observe = &|progress: &Progress| {
        latest.borrow_mut().clone_from(progress);
        (trainer.observe)(progress)
    };
    let repeat = &|_: &Progress| (trainer.observe)(&latest.borrow());
    let (trainer, budget) = (Trainer { observe, ..trainer }, &Budget::new(repeat, None));
    let sampler = Sampler::new((trainer.engine, budget), model, risk, settings)?;
    let history = History::default();
    let mut search = Search { trainer, model, settings, sampler, steps: 0, history, plain: None };
    // A plain policy's networks have no input for the excess, so no round can start from them.
    let start = start.filter(|start| !start.policy.aversion.as_ref().is_some_and(|a| a.is_plain));
    let anchor = search.anchor(start)?;
    let start = start.map(|start| without_value(&start.policy, start.origin.clone()));
    let best = search.rounds(&anchor, start.as_ref())?;
    let stop = best.trained.policy.provenance.stop;
    let (mut trained, outcomes, offset) = search.safest(best)?;

    let made = &mut trained.policy.provenance;
    (made.steps, made.stop, made.settings.time_budget) = (search.steps, stop, settings.time_budget);
    (made.origin, made.history) = (start.map(|start| start.origin), search.history.clone());
    trained.plan.settings.time_budget = settings.time_budget;
    let observe = search.relay("", [0.9, 1.0], &outcomes);
    let trainer = Trainer { observe: &observe, ..trainer };
    let threshold = if risk.tail().is_some() { outcomes.threshold } else { outcomes.risk };
    let Some(offset) = offset else {
        return served::served_plain(trainer.revalue(trained, model)?, risk, threshold);
    };
    let policy = trainer.revalue(trained, &risk::with_excess(model, [offset; 2])?)?;
    served::served(policy, model, risk, offset, threshold)
}

impl<'a> Search<'a> {
    /// The outcomes of doing nothing, or of a plain policy if that is safer. Either may be absurd:
    /// on the mean alone, a position without bounds has no best size.
    fn anchor(&mut self, start: Option<&WarmStart>) -> Result<Outcomes> {
        let idle = self.sampler.idle()?;
        let plain = match start {
            Some(start) => self.sampler.plain(&start.policy, start.origin.shift)?,
            None => {
                let settings = Settings { passes: Some(1), ..self.share_of_settings(0.2) };
                let observe = self.relay("the mean: ", [0.0, 0.15], &idle);
                match (Trainer { observe: &observe, ..self.afresh() }).fit(
                    None,
                    self.model,
                    &settings,
                    Finish::Bare,
                ) {
                    Err(Error::Diverged { .. }) if idle.risk.is_finite() => return Ok(idle),
                    outcome => {
                        let trained = outcome?;
                        self.steps += trained.policy.provenance.steps;
                        let outcomes = self.sampler.plain(&trained.policy, 0)?;
                        self.plain = Some((trained, outcomes.clone()));
                        outcomes
                    }
                }
            }
        };
        if idle.risk < plain.risk {
            // Doing nothing may have a sure outcome, which says nothing of the total's scale.
            let spread = if idle.is_sure { plain.spread } else { idle.spread };
            return Ok(Outcomes { spread, ..idle });
        }
        plain.finite(self.model)
    }

    /// The best round's policy, or else the plain one if that is safer, or else a baseline that is
    /// clearly safer still. It comes with its outcomes, and its offset if it sees the excess.
    fn safest(&mut self, round: Round) -> Result<(Trained, Outcomes, Option<f64>)> {
        let (precision, mut simple) = (round.trained.policy.precision, Vec::new());
        for baseline in round.trained.baselines.sound() {
            simple.push((baseline.clone(), self.sampler.baseline(baseline, precision)?));
        }
        let (sense, scale) = (self.model.sense, round.outcomes.spread);
        let compare = |outcomes: &Outcomes| -> Vec<Comparison> {
            let with = |(baseline, own): &(Baseline, Outcomes)| {
                Comparison::new(
                    &baseline.name,
                    sense.report(own.mean),
                    own.lead_of(outcomes),
                    scale,
                )
            };
            simple.iter().map(with).collect()
        };
        let plain = self.plain.take().filter(|(_, it)| it.score() < round.outcomes.score());
        let learnt = plain.as_ref().map_or(&round.outcomes, |(_, outcomes)| outcomes);
        let is_beaten = compare(learnt).iter().any(|it| it.verdict == Verdict::Worse);
        let safer = simple.iter().min_by(|a, b| a.1.score().total_cmp(&b.1.score()));
        let (mut trained, outcomes, offset) = match (safer.filter(|_| is_beaten), plain) {
            (Some((baseline, outcomes)), _) => {
                self.record(format!("{}, kept as safer", baseline.name), outcomes);
                (round.trained.replaced_by(baseline.clone())?, outcomes.clone(), Some(round.offset))
            }
            (None, Some((plain, outcomes))) => {
                self.record("the mean, kept as safer".into(), &outcomes);
                (plain, outcomes, None)
            }
            (None, None) => (round.trained, round.outcomes, Some(round.offset)),
        };
        trained.policy.provenance.baselines = compare(&outcomes);
        Ok((trained, outcomes, offset))
    }

    /// The best of the rounds, each of which starts from the one before.
    fn rounds(&mut self, anchor: &Outcomes, start: Option<&WarmStart>) -> Result<Round> {
        let mut best = self.round(1, Aim::first(anchor), anchor, start)?;
        let first = best.trained.policy.provenance.algorithm.split('+');
        let mut methods: Vec<String> = first.map(str::to_owned).collect();
        for number in 2..=MOST_ROUNDS {
            if self.seconds_left().is_some_and(|left| left <= 0.0) {
                best.trained.policy.provenance.stop = Stop::TimeBudget;
                break;
            }
            let origin = Origin { policy: "the round before".into(), shift: 0 };
            let start = without_value(&best.trained.policy, origin);
            let aim = best.aim.next(&best.outcomes, best.offset);
            let round = match self.round(number, aim, &best.outcomes, Some(&start)) {
                Err(Error::Diverged { .. }) => break,
                round => round?,
            };
            let gain = best.outcomes.score() - round.outcomes.score();
            if gain > 0.0 {
                best = round;
                let mut latest = best.trained.policy.provenance.algorithm.split('+').peekable();
                // A round that ended with a baseline, or started afresh, owes nothing to the others.
                if latest.next_if_eq(&"warm-start").is_none() {
                    methods.clear();
                }
                methods.extend(latest.map(str::to_owned));
            }
            let is_slight = gain <= WORTHWHILE * best.outcomes.spread;
            if gain <= 0.0 || is_slight && best.aim.has_found(&best.outcomes, best.offset) {
                break;
            }
        }
        let mut seen = HashSet::new();
        methods.retain(|method| seen.insert(method.clone()));
        best.trained.policy.provenance.algorithm = methods.join("+");
        Ok(best)
    }

    fn round(
        &mut self,
        number: usize,
        aim: Aim,
        before: &Outcomes,
        start: Option<&WarmStart>,
    ) -> Result<Round> {
        let model = risk::with_loss(&risk::with_excess(self.model, aim.offsets)?, aim.loss)?;
        let batch = ((TAIL_PER_BATCH / before.tail_share) as usize).clamp(BATCHES[0], BATCHES[1]);
        let batch = self.settings.batch.or(Some(batch.next_power_of_two()));
        let settings = Settings { batch, ..self.share_of_settings(0.6) };
        let done = |rounds: usize| 0.9 - 0.75 * 0.5_f64.powi(rounds as i32);
        let label = format!("risk, round {number}: ");
        let observe = self.relay(&label, [done(number - 1), done(number)], before);
        let trainer = Trainer { observe: &observe, ..self.afresh() };
        let trained = trainer.fit(start, &model, &settings, Finish::Bare)?;
        let steps = trained.policy.provenance.steps;
        let progress = Progress {
            phase: "choosing the threshold".into(),
            fraction: 1.0,
            steps,
            ..Progress::default()
        };
        observe(&progress).continue_value().ok_or(Error::Cancelled)?;
        // A baseline does not see the excess, so one offset is as good as another.
        let count = if trained.policy.provenance.layout.is_simple { 1 } else { usize::MAX };
        let (offset, outcomes) =
            self.sampler.best(&trained.policy, aim.candidates().take(count))?;
        tracing::debug!(number, ?aim, offset, ?outcomes, "trained for a risk");
        let outcomes = outcomes.finite(self.model)?;
        self.steps += steps;
        self.record(format!("risk, round {number}"), &outcomes);
        Ok(Round { trained, aim, offset, outcomes })
    }

    fn record(&mut self, phase: String, outcomes: &Outcomes) {
        let objective = Some(self.model.sense.report(outcomes.score()));
        self.history.0.push(PassRecord { phase, steps: self.steps, objective, values: Vec::new() });
    }

    /// The trainer, with its clock started again.
    fn afresh(&self) -> Trainer<'a> {
        Trainer { began: Instant::now(), ..self.trainer }
    }

    /// The user's settings, with this share of the time that is left.
    fn share_of_settings(&self, share: f64) -> Settings {
        let time_budget = self.seconds_left().map(|left| share * left.max(1e-3));
        Settings { time_budget, ..self.settings.clone() }
    }

    fn seconds_left(&self) -> Option<f64> {
        let spent = self.trainer.began.elapsed().as_secs_f64();
        self.settings.time_budget.map(|budget| budget * (1.0 - VALUE_TIME) - spent)
    }

    /// Shows one training's progress as a part of the whole, with the risk so far as its value.
    fn relay(
        &self,
        label: &str,
        [from, to]: [f64; 2],
        so_far: &Outcomes,
    ) -> impl Fn(&Progress) -> ControlFlow<()> + use<'a> {
        let (observe, steps, label) = (self.trainer.observe, self.steps, label.to_owned());
        let value = self.model.sense.report(so_far.risk);
        move |part| {
            observe(&Progress {
                phase: format!("{label}{}", part.phase),
                fraction: from + (to - from) * part.fraction,
                steps: steps + part.steps,
                value,
                ..part.clone()
            })
        }
    }
}

/// A served value is of the total and not of its loss, so it is no start for a value network.
fn without_value(policy: &Policy, origin: Origin) -> WarmStart {
    WarmStart { policy: Arc::new(Policy { value: None, ..policy.clone() }), origin }
}
