//! One training of one model, from its check to its policy.

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use costate_sdk::Definition;

use super::{
    Algorithm, Checkpoint, Controller, Decider, Layout, Settings, Skip, Stop, WarmStart,
    attempt::{Attempt, Training},
    baselines::{Baseline, Baselines, Simple},
    budget::{Budget, Observer},
    explore::Explorer,
    features,
    finish::{Finish, Finished},
    job::Job,
    plan::{Plan, Recipe},
    tuning::VALUE_TIME,
};
use crate::{
    Error, Result,
    check::{Report, Scoring, check_with},
    dynamics::{Decided, Mode, Situation, observed_width},
    engine::Engine,
    policy::{Decision, Policy, Provenance, Weights},
    stepwise::Nudge,
};

/// Where training runs, since when, and who watches it.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub engine: &'a dyn Engine,
    /// The threads of the model check.
    pub threads: Option<NonZeroUsize>,
    pub checkpoint: Option<&'a Checkpoint>,
    pub began: Instant,
    pub observe: Observer<'a>,
}

/// A policy, the plan that it was trained by, and the baselines that it met.
pub struct Trained {
    pub policy: Policy,
    pub plan: Plan,
    pub baselines: Baselines,
    /// How it decides, if it is one of those.
    simple: Option<Simple>,
    /// The model, with all the features that its networks see.
    shown: Definition,
}

impl Trainer<'_> {
    /// Checks the model, and minimises its expected cost.
    pub fn fit(
        self,
        start: Option<&WarmStart>,
        model: &Definition,
        settings: &Settings,
        finish: Finish,
    ) -> Result<Trained> {
        let budget = &Budget::new(self.observe, self.deadline(settings, 1.0 - VALUE_TIME));
        let (report, angled) =
            (self.check(start, model, settings, budget)?, features::with_angles(model));
        let mut plan = Plan::new(&angled, settings, report)?;
        let (shown, layout) = lay_out(angled, &plan, start);
        let training = Training { start, model, shown: &shown, layout: &layout, finish };
        loop {
            match self.attempt(&training, &plan, budget)? {
                Attempt::Done(done) => {
                    let (policy, baselines, simple) = *done;
                    return Ok(Trained { policy, plan, baselines, simple, shown });
                }
                Attempt::MissedRareOutcomes => plan.is_tilted = true,
                Attempt::MetDeadEnds => plan.caution += 1,
            }
            tracing::debug!(plan.is_tilted, plan.caution, "training again");
        }
    }

    /// Gives a policy its value and coverage under `model`, which may have other costs and another
    /// start than it was trained on.
    pub fn revalue(self, trained: Trained, model: &Definition) -> Result<Policy> {
        let Trained { policy, plan, baselines, simple, shown } = trained;
        let budget = &Budget::new(self.observe, self.deadline(&plan.settings, 1.0));
        let Layout { map, shape, .. } = &policy.provenance.layout;
        let (angled, controller) =
            (&features::with_angles(model), Controller::new(&shown, map.clone(), shape));
        let job = &Job::new(angled, &plan, &controller, budget, self)?;
        let decider = &Rebased(&shown, simple.as_ref().map_or(&controller, |simple| simple));
        let weights = &(0..model.horizon).map(|date| policy.weights.at(date).to_vec()).collect();
        let explorer = Explorer::new(job, decider, baselines.constant)?;
        let is_hurried = policy.provenance.stop == Stop::TimeBudget;
        let finished = Finished { job, explorer, decider, weights, is_hurried };
        let (value, coverage) = finished.appraise(Finish::WithValue)?;
        let steps = policy.provenance.steps + budget.steps();
        let provenance = Provenance { steps, ..policy.provenance };
        Ok(Policy { model: model.clone(), value, coverage, provenance, ..policy })
    }

    /// When this share of the time budget is over, if there is one.
    pub(super) fn deadline(self, settings: &Settings, share: f64) -> Option<Instant> {
        settings.time_budget.map(|seconds| self.began + Duration::from_secs_f64(share * seconds))
    }

    /// The model check, or what can be told without one if there is no time for it.
    fn check(
        self,
        start: Option<&WarmStart>,
        model: &Definition,
        settings: &Settings,
        budget: &Budget,
    ) -> Result<Report> {
        budget.report(|progress| progress.phase = "checking the model".into())?;
        let scoring = match start.map(|start| &start.policy.provenance.layout) {
            Some(earlier) if !earlier.is_simple => Scoring::Like(&earlier.map),
            _ if settings.algorithm == Algorithm::Auto => Scoring::Switches,
            _ => Scoring::Few,
        };
        match check_with(model, scoring, settings.seed, self.threads, &|| budget.check()) {
            Err(Error::OutOfTime) => Ok(Report::unchecked(model)),
            outcome => outcome,
        }
    }
}

/// The model with all the features that its networks are to see, and those networks' layout.
///
/// A network for all dates needs the model's intermediate values, and its rivals then see them too,
/// so that any can start from another. A warm start sees whatever the earlier policy did.
fn lay_out(model: Definition, plan: &Plan, start: Option<&WarmStart>) -> (Definition, Layout) {
    let earlier = start.map(|start| &start.policy.provenance.layout).filter(|it| !it.is_simple);
    let is_shared = plan.learners.contains(&Recipe::Shared);
    let (declared, shows_more) =
        (observed_width(&model), earlier.map_or(is_shared, |layout| layout.intermediates > 0));
    let shown = if shows_more { features::with_intermediates(&model) } else { model };
    let layout = Layout {
        shape: plan.shape(&shown, Skip::Linear),
        map: plan.survey.map.clone(),
        intermediates: observed_width(&shown) - declared,
        is_simple: false,
    };
    (shown, layout)
}

/// Decides as in the model that it was trained on, whose features its networks need.
struct Rebased<'a>(&'a Definition, &'a dyn Decider);

impl Decider for Rebased<'_> {
    fn weight_count(&self) -> usize {
        self.1.weight_count()
    }

    fn decide(&self, now: Situation, nudge: Nudge, mode: Mode) -> Decided {
        self.1.decide(Situation { model: self.0, ..now }, nudge, mode)
    }
}

impl Trained {
    /// The same training, had it ended with this baseline.
    pub fn replaced_by(mut self, Baseline { name, decider, result }: Baseline) -> Result<Self> {
        let policy = &mut self.policy;
        policy.decision = Decision::trace(&self.shown, |now| decider.action(now, Mode::Exact))?;
        policy.weights = Weights::by_date(result.weights, policy.precision);
        (policy.provenance.algorithm, policy.provenance.layout.is_simple) = (name, true);
        Ok(Self { simple: Some(decider), ..self })
    }
}
