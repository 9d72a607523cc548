//! Training: takes a model, and gives a policy.
//!
//! It first measures the baselines, and then races the learners against each other in passes. A
//! pass simulates a learner's policy with exploration, to find training states, and trains on them:
//! either one network for all dates, or each date's networks from the last. The best policy on the
//! validation paths wins, and a last pass fits its value.

mod attempt;
mod averse;
mod baselines;
mod budget;
mod checkpoint;
mod controller;
mod coverage;
mod dead_ends;
mod explore;
mod features;
mod finish;
mod fit;
mod footprint;
mod history;
mod job;
mod methods;
mod network;
mod plan;
mod race;
mod settings;
mod trainer;
mod tuning;
mod validation;
mod warm;

use std::{cell::RefCell, num::NonZeroUsize, ops::ControlFlow};

pub use baselines::{Comparison, Verdict};
pub use checkpoint::Checkpoint;
pub use controller::{Controller, Decider};
use costate_sdk::Definition;
use finish::Finish;
pub use fit::{Trainee, schedule};
pub use footprint::footprint;
pub use history::{History, PassRecord};
pub use job::{Progress, Stop};
pub use methods::{Later, ValueNetwork, policy_gradient};
pub use network::{Network, Shape, Skip};
pub use settings::{Activation, Algorithm, Optimizer, Settings, StepRule, ValueLoss};
use trainer::{Trained, Trainer};
pub use warm::{Layout, WarmStart};

use crate::{
    Result,
    engine::{self, Engine, Hardware},
    policy::Policy,
};

/// Earlier work that a training builds on.
#[derive(Clone, Copy, Default)]
pub struct Prior<'a> {
    /// Another policy to start from.
    pub start: Option<&'a WarmStart>,
    /// What unfinished runs of this same training did. It is given what this one adds.
    pub checkpoint: Option<&'a Checkpoint>,
}

/// Checks the model and trains a policy. It shows `observe` the progress, which may stop it.
pub fn train(
    model: &Definition,
    settings: &Settings,
    hardware: Hardware,
    observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Policy> {
    train_from(Prior::default(), model, settings, hardware, observe)
}

/// Like [`train`], building on earlier work.
pub fn train_from(
    prior: Prior,
    model: &Definition,
    settings: &Settings,
    hardware: Hardware,
    observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Policy> {
    solve(&*engine::open(hardware)?, prior, model, settings, hardware.threads, observe)
}

/// Like [`train`], on an engine that is open. The model check runs on `threads` of the CPU.
pub fn train_on(
    engine: &dyn Engine,
    model: &Definition,
    settings: &Settings,
    threads: Option<NonZeroUsize>,
    observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Policy> {
    solve(engine, Prior::default(), model, settings, threads, observe)
}

fn solve(
    engine: &dyn Engine,
    prior: Prior,
    model: &Definition,
    settings: &Settings,
    threads: Option<NonZeroUsize>,
    observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Policy> {
    let (Prior { start, checkpoint }, began) = (prior, std::time::Instant::now());
    let settings = &start.map_or(Ok(settings.clone()), |start| start.settings(model, settings))?;
    settings.validate()?;
    let observe = RefCell::new(observe);
    let observe = &|progress: &Progress| observe.borrow_mut()(progress);
    let trainer = Trainer { engine, threads, checkpoint, began, observe };
    match settings.risk {
        Some(risk) => averse::solve(trainer, start, model, settings, risk),
        None => Ok(trainer.fit(start, model, settings, Finish::WithValue)?.policy),
    }
}
