//! Training: takes a model, and gives a policy.
//!
//! A pass simulates the policy so far, with exploration, to find each date's training states. It
//! then goes backwards over the dates, and trains one network per date by the chosen [`Method`].
//! Each pass explores less than the one before, and so spends the networks on likelier states.

mod controller;
mod explore;
mod fit;
mod hybrid;
mod hybrid_now;
mod job;
mod later_q;
mod network;
mod nncontpi;
mod optimizer;
mod pilot;
mod plan;
mod quantizer;
mod samples;
mod settings;
mod value;

use std::ops::ControlFlow;

pub use controller::Controller;
use costate_sdk::Definition;
use explore::Explorer;
pub use hybrid::{Later, policy_gradient};
use job::Job;
pub use job::Progress;
pub use network::{Network, Scaling, Skip};
pub use optimizer::schedule;
use plan::Plan;
pub use settings::{Activation, Algorithm, Optimizer, Settings};
pub use value::ValueNetwork;

use crate::{
    Result,
    engine::{self, Hardware},
    policy::{Decision, Policy, Provenance, Weights},
};

/// Trains a policy, and shows `observe` the progress, which may stop it.
pub fn train(
    model: &Definition,
    settings: &Settings,
    hardware: Hardware,
    observe: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Policy> {
    settings.validate()?;
    let plan = Plan::new(model, settings);
    let engine = engine::open(hardware)?;
    let pilot = pilot::run(model, settings.seed, hardware.threads)?;
    let network = plan.network(model.state_len(), model.action_len(), Skip::Linear);
    let controller = Controller { network, open_bounds: pilot.open_bounds };
    let job = Job::new(model, &plan, &*engine, &controller, observe);

    let mut method = method(&job)?;
    let mut explorer = Explorer::new(&job, pilot.actions)?;
    let mut weights = vec![explorer.idle_policy(); model.horizon];
    for pass in 0..plan.passes {
        explorer.gather(pass, &weights)?;
        backward_pass(&job, &mut *method, &mut explorer, pass, &mut weights)?;
    }
    explorer.check(&weights)?;

    let provenance = Provenance {
        algorithm: plan.algorithm.to_string(),
        engine: engine.device().engine().to_owned(),
        device: engine.device().to_string(),
        settings: plan.settings(settings),
        steps: job.steps(),
        costate_version: env!("CARGO_PKG_VERSION").to_owned(),
    };
    Ok(Policy {
        model: model.clone(),
        decision: Decision::trace(model, |now| controller.action(now))?,
        weights: Weights::by_date(weights),
        precision: plan.precision,
        provenance,
    })
}

/// A way to train one date's policy, once all the later ones are trained.
trait Method {
    /// Trains the policy of `date` on the explorer's states, from the best of `starts`.
    fn train(
        &mut self,
        date: usize,
        explorer: &mut Explorer,
        starts: Vec<Vec<f64>>,
    ) -> Result<fit::Fitted>;
}

fn method<'a>(job: &'a Job) -> Result<Box<dyn Method + 'a>> {
    Ok(match job.plan.algorithm {
        Algorithm::Nncontpi => Box::new(nncontpi::NnContPi::new(job)?),
        Algorithm::Auto | Algorithm::HybridNow => Box::new(hybrid_now::HybridNow::new(job)?),
        Algorithm::HybridLaterq => Box::new(later_q::LaterQ::new(job)?),
    })
}

fn backward_pass(
    job: &Job,
    method: &mut dyn Method,
    explorer: &mut Explorer,
    pass: usize,
    weights: &mut [Vec<f64>],
) -> Result<()> {
    let network = &job.controller.network;
    for date in (0..weights.len()).rev() {
        let (inputs, outputs) = (explorer.states(date).scaling(), explorer.action_scaling());
        let own = (pass > 0).then(|| &weights[date]);
        let mut starts = network.warm_starts(own, weights.get(date + 1), &inputs, outputs);
        if starts.is_empty() {
            starts.push(network.initial(job.draw(), &inputs, outputs));
        }
        let fitted = method.train(date, explorer, starts)?;
        weights[date] = fitted.weights;
        job.finish_date(pass, date, fitted.loss)?;
    }
    Ok(())
}
