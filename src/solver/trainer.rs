//! One training of one model, from its check to its policy.

use std::{num::NonZeroUsize, ops::ControlFlow, time::Instant};

use costate_sdk::Definition;

use super::{
    Checkpoint, Controller, Progress, Settings, Stop, WarmStart, angles, coverage,
    explore::{Breadth, Explorer},
    job::Job,
    methods,
    plan::Plan,
    stages,
};
use crate::{
    Error, Result,
    check::check,
    dynamics::Mode,
    engine::Engine,
    policy::{Decision, Policy, Provenance, Value, Weights},
};

/// The states per date that a value is fitted on, if the policy has used up its time.
const HURRIED_STATES: usize = 1024;

/// Where training runs, since when, and who watches it.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub engine: &'a dyn Engine,
    /// The threads of the model check.
    pub threads: Option<NonZeroUsize>,
    pub checkpoint: Option<&'a Checkpoint>,
    pub began: Instant,
    pub observe: &'a dyn Fn(&Progress) -> ControlFlow<()>,
}

/// Whether a policy's value is fitted too.
#[derive(Clone, Copy)]
pub enum Finish {
    WithValue,
    Bare,
}

/// A policy, and the plan that it was trained by.
pub struct Trained {
    pub policy: Policy,
    pub plan: Plan,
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
        let Self { engine, threads, observe, .. } = self;
        let checking = Progress { phase: "checking the model".into(), ..Progress::default() };
        let report = check(model, settings.seed, threads, &|| observe(&checking))?;
        let shown = &angles::as_features(model);
        let plan = Plan::new(shown, settings, report, start.is_some())?;
        let layout = plan.layout(shown);
        let controller = Controller::new(shown, layout.map.clone(), &layout.shape);
        let job = Job::new(shown, &plan, &controller, self)?;
        let warm = start.map(|start| start.weights(&job)).transpose()?;
        let (weights, methods, mut explorer) = stages::run(&job, warm)?;
        let stop = job.stop();
        let value = match finish {
            Finish::WithValue => value(&job, &mut explorer, &weights)?,
            Finish::Bare => None,
        };

        let inherited = start.map(|_| "warm-start".to_owned());
        let methods: Vec<_> =
            inherited.into_iter().chain(methods.iter().map(ToString::to_string)).collect();
        let provenance = Provenance {
            algorithm: methods.join("+"),
            engine: engine.device().engine().to_owned(),
            device: engine.device().to_string(),
            settings: plan.filled_in(),
            layout,
            origin: start.map(|start| start.origin.clone()),
            steps: job.steps(),
            stop,
            history: job.history.take(),
            costate_version: env!("CARGO_PKG_VERSION").to_owned(),
        };
        let policy = Policy {
            model: model.clone(),
            decision: Decision::trace(shown, |now| controller.action(now, Mode::Exact))?,
            weights: Weights::by_date(weights, plan.precision),
            value,
            coverage: coverage::of(&job, &explorer),
            aversion: None,
            precision: plan.precision,
            provenance,
        };
        drop(explorer);
        drop(job);
        Ok(Trained { policy, plan })
    }

    /// Gives a policy its value and coverage under `model`, which may have other costs and another
    /// start than it was trained on.
    pub fn revalue(self, Trained { policy, plan }: Trained, model: &Definition) -> Result<Policy> {
        let (shown, layout) = (&angles::as_features(model), &policy.provenance.layout);
        let controller = Controller::new(shown, layout.map.clone(), &layout.shape);
        let job = Job::new(shown, &plan, &controller, self)?;
        let weights: Vec<_> =
            (0..model.horizon).map(|date| policy.weights.at(date).to_vec()).collect();
        let mut explorer = Explorer::new(&job, Breadth::Narrowing)?;
        // A first look brings the scale of exploration down towards the policy's own.
        explorer.gather_in_use(&weights, plan.states)?;
        let value = value(&job, &mut explorer, &weights)?;
        let provenance =
            Provenance { steps: policy.provenance.steps + job.steps(), ..policy.provenance };
        let coverage = coverage::of(&job, &explorer);
        Ok(Policy { model: model.clone(), value, coverage, provenance, ..policy })
    }
}

/// Moves the explorer to the states around a finished policy's paths, and fits its value there. A
/// policy is worth keeping without one, so only being cancelled is an error.
fn value(job: &Job, explorer: &mut Explorer, policy: &[Vec<f64>]) -> Result<Option<Value>> {
    let count = if job.stop() == Stop::TimeBudget { HURRIED_STATES } else { usize::MAX };
    job.begin_appraisal()?;
    let gathered = explorer.gather_in_use(policy, count.min(job.plan.states));
    match gathered.and_then(|()| methods::appraise(job, explorer, policy)) {
        Err(error) if !matches!(error, Error::Cancelled) => {
            tracing::warn!(%error, "the policy has no value");
            Ok(None)
        }
        outcome => outcome,
    }
}
