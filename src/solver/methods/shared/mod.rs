//! One network for all dates, trained on the gradient of whole simulated paths.
//!
//! What it learns at one date serves the others, and no value network stands between an action and
//! a cost that comes many steps later. It is blind to a jump by way of the state.

mod actor_critic;
mod calendar;
mod descent;
mod imitation;
mod network;
mod paths;
mod schedule;

pub use actor_critic::ActorCritic;
use descent::{Descent, Learner};
pub use imitation::imitate;
use network::SharedNetwork;
pub use paths::Gradient;
use paths::{CALENDAR, NOISE, TrainingPaths};
use schedule::Schedule;

use super::{
    Pass, Round,
    staggered::{Staggered, beginnings},
};
use crate::{
    Result,
    dynamics::state_width,
    engine::Runner,
    program::{Builder, Storage},
    solver::{
        Decider,
        budget::Metered,
        explore::Explorer,
        fit::{LIMIT, banks},
        job::Job,
    },
};

pub struct Shared<'a> {
    job: &'a Job<'a>,
    network: SharedNetwork<'a>,
    gradient: Metered<'a>,
}

impl<'a> Shared<'a> {
    pub fn new(job: &'a Job<'a>, gradient: Gradient) -> Result<Self> {
        let (model, network) = (job.model, SharedNetwork::new(job)?);
        let paths = Staggered(TrainingPaths { job, network: &network, gradient });
        let frozen =
            [Storage::dated(network.calendar.ncols()), Storage::shared(model.action_len())];
        let banks = banks(Storage::shared(network.controller.weight_count()), &frozen);
        let builder = Builder::new(&banks, state_width(model) + 1);
        let mut gradient = job.load(&builder.total_gradient(&paths, true)?)?;
        // The optimiser clips the whole gradient, so a sample's need only be finite.
        gradient.set_weights(LIMIT, 0, &[f64::from(f32::MAX)])?;
        Ok(Self { job, network, gradient })
    }
}

impl Pass for Shared<'_> {
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        round: Round,
    ) -> Result<()> {
        let Self { job, ref mut network, ref mut gradient } = *self;
        // Choices that see the date at once settle on a timetable, and the levels on serving it. Neither
        // can then change alone, so the first pass learns to answer the state.
        network.hide_dates(round.is_first && job.plan.survey.map.option_count() > 0);
        let network = &*network;
        for date in (0..weights.len()).rev() {
            gradient.set_weights(CALENDAR, date, &network.describe(date))?;
        }
        let (start, _) = network.start(explorer, (!round.is_first).then_some(weights))?;
        gradient.set_inputs(&beginnings(explorer, weights.len()).values)?;
        let schedule = Schedule::new(round, weights.len());
        let (actions, horizon) = (explorer.action_scaling(), weights.len());
        let batch = job.plan.settings.batch.unwrap_or(schedule.batch);
        let trainee = network.controller.trainee(actions);
        let mut learner = Learner::new(job, trainee, gradient, (batch, horizon));
        let descent = Descent { job, steps: schedule.steps, rate: schedule.rate * job.plan.rate };
        let trained = descent.run(start, |shared, step| {
            let noise = actions.scale.iter().map(|it| it * schedule.noise * (1.0 - step.done));
            learner.runner.set_weights(NOISE, 0, &noise.collect::<Vec<_>>())?;
            let dates = schedule.first_date(horizon, step.done)..horizon;
            learner.step(shared, &step.launch(dates, batch), &step.update)
        })?;
        network.fold(&trained, weights);
        Ok(())
    }
}
