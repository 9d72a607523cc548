//! Training by one plan: its baselines, its race, and the policy that they end with.

use std::time::Instant;

use costate_sdk::Definition;

use super::{
    Comparison, Controller, Decider, Layout, Stop, Trainer, Verdict, WarmStart,
    baselines::{Baseline, Baselines, Simple},
    budget::Budget,
    controller, dead_ends,
    explore::Explorer,
    finish::{Finish, Finished},
    fit::Candidate,
    job::Job,
    plan::Plan,
    race::{self, Entrant},
    tuning::MOST_CAUTION,
    validation::Validation,
};
use crate::{
    Error, Result,
    dynamics::Mode,
    policy::{Decision, Policy, Provenance, Weights},
};

/// What every attempt at one training shares.
pub struct Training<'a> {
    pub start: Option<&'a WarmStart>,
    pub model: &'a Definition,
    /// The model, with all the features that its networks see.
    pub shown: &'a Definition,
    pub layout: &'a Layout,
    pub finish: Finish,
}

/// How training by one plan ended.
pub enum Attempt {
    /// With a policy, the baselines that it met, and how it decides if it is one of those.
    Done(Box<(Policy, Baselines, Option<Simple>)>),
    MissedRareOutcomes,
    MetDeadEnds,
}

/// The policy that a race and its baselines end with.
struct Winner<'a> {
    simple: Option<Simple>,
    weights: controller::Weights,
    algorithm: String,
    explorer: Explorer<'a>,
    comparisons: Vec<Comparison>,
}

impl Trainer<'_> {
    /// Trains by one plan, unless that turns out to have overlooked something and there is time for
    /// another.
    pub(super) fn attempt(
        self,
        training: &Training,
        plan: &Plan,
        budget: &Budget,
    ) -> Result<Attempt> {
        let (&Training { start, model, shown, layout, finish }, began) = (training, Instant::now());
        let priced = dead_ends::priced(shown.clone(), plan)?;
        let controller = Controller::new(shown, layout.map.clone(), &layout.shape);
        let job = Job::new(&priced, plan, &controller, budget, self)?;
        let warm = start.map(|start| start.weights(&job, layout)).transpose()?.flatten();
        let validation = Validation::new(&job)?;
        let baselines = Baselines::measure(&job, &validation)?;
        let has_time = || budget.has_time_for(began.elapsed());
        let misses = |decider: &dyn Decider, policy: &Candidate<controller::Weights>| {
            let test = || validation.misses_rare_outcomes(decider, &policy.weights);
            Ok::<_, Error>(has_time() && budget.regardless_of_time(test)?)
        };
        if misses(&baselines.best().decider, &baselines.best().result)? {
            return Ok(Attempt::MissedRareOutcomes);
        }
        let race::Outcome { leader, stop, is_tempted } =
            race::run(&job, &validation, &baselines, warm)?;
        let best = leader.as_ref().and_then(|leader| leader.best.as_ref());
        if best.map(|best| misses(&controller, best)).transpose()? == Some(true) {
            return Ok(Attempt::MissedRareOutcomes);
        }
        if plan.caution < MOST_CAUTION && has_time() {
            let test = |best| validation.has_near_misses(best);
            if is_tempted || budget.regardless_of_time(|| best.map_or(Ok(false), test))? {
                return Ok(Attempt::MetDeadEnds);
            }
        }
        let Winner { simple, weights, algorithm, explorer, comparisons } =
            budget.regardless_of_time(|| Winner::of(&job, &validation, leader, &baselines))?;

        budget.set_deadline(self.deadline(&plan.settings, 1.0));
        let decider = simple.as_ref().map_or(&controller as &dyn Decider, |simple| simple);
        let is_hurried = stop == Stop::TimeBudget;
        let finished = Finished { job: &job, explorer, decider, weights: &weights, is_hurried };
        let (value, coverage) = finished.appraise(finish)?;
        let provenance = Provenance {
            algorithm,
            engine: self.engine.device().engine().to_owned(),
            device: self.engine.device().to_string(),
            settings: plan.filled_in(),
            layout: Layout { is_simple: simple.is_some(), ..layout.clone() },
            origin: start.map(|start| start.origin.clone()),
            steps: budget.steps(),
            stop,
            baselines: comparisons,
            history: job.history.take(),
            costate_version: env!("CARGO_PKG_VERSION").to_owned(),
        };
        let policy = Policy {
            model: model.clone(),
            decision: Decision::trace(shown, |now| decider.action(now, Mode::Exact))?,
            weights: Weights::by_date(weights, plan.precision),
            value,
            coverage,
            aversion: None,
            precision: plan.precision,
            provenance,
        };
        Ok(Attempt::Done(Box::new((policy, baselines, simple))))
    }
}

impl<'a> Winner<'a> {
    /// The race's `leader`, unless there is none or a baseline is clearly better.
    fn of(
        job: &'a Job<'a>,
        validation: &Validation,
        leader: Option<Entrant<'a>>,
        baselines: &Baselines,
    ) -> Result<Self> {
        let means = baselines.means(job, validation)?;
        if let Some(Entrant { best: Some(result), lineage, explorer, .. }) = leader {
            let (comparisons, algorithm) =
                (baselines.compare(job, &means, &result), lineage.join("+"));
            if comparisons.iter().all(|comparison| comparison.verdict != Verdict::Worse) {
                return Ok(Self {
                    simple: None,
                    weights: result.weights,
                    algorithm,
                    explorer,
                    comparisons,
                });
            }
        }
        let Baseline { name, decider, result } = baselines.best().clone();
        Ok(Self {
            comparisons: baselines.compare(job, &means, &result),
            explorer: Explorer::new(job, &decider, baselines.constant.clone())?,
            simple: Some(decider),
            weights: result.weights,
            algorithm: name,
        })
    }
}
