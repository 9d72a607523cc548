//! Training: takes a model, and gives a policy.
//!
//! A pass simulates the policy so far, with exploration, to find each date's training states. It
//! then goes backwards over the dates, and trains each date's networks by one of the methods. Each
//! pass explores less than the one before, and so spends the networks on likelier states. A last
//! pass fits the finished policy's value.

mod angles;
mod averse;
mod checkpoint;
mod contest;
mod controller;
mod coverage;
mod explore;
mod fit;
mod footprint;
mod history;
mod job;
mod methods;
mod network;
mod plan;
mod settings;
mod stages;
mod totals;
mod trainer;
mod warm;

use std::{cell::RefCell, num::NonZeroUsize, ops::ControlFlow};

pub use checkpoint::Checkpoint;
pub use controller::Controller;
use costate_sdk::Definition;
pub use fit::{Trainee, schedule};
pub use footprint::footprint;
pub use history::{History, PassRecord};
pub use job::{Progress, Stop};
pub use methods::{Later, ValueNetwork, policy_gradient};
pub use network::{Network, Shape, Skip};
pub use settings::{Activation, Algorithm, Optimizer, Settings, StepRule, ValueLoss};
use trainer::{Finish, Trained, Trainer};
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
