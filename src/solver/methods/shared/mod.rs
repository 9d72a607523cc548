//! One network for all dates, trained on the gradient of whole simulated paths.
//!
//! What it learns at one date serves the others, and no value network stands between an action and
//! a cost that comes many steps later. It is blind to a jump by way of the state.
//!
//! Where a small change of action changes the whole later path, as in a swinging pendulum, that
//! gradient is mostly noise. So a second form discounts it by the date, and less at each pass.

mod calendar;
mod descent;
mod imitation;
mod network;
mod paths;
mod schedule;

pub use calendar::MOST_COLUMNS;
use descent::Descent;
pub use imitation::imitate;
use network::SharedNetwork;
use paths::{CALENDAR, SCHEDULE, TrainingPaths};
use schedule::Schedule;

use super::{
    Pass, Round,
    staggered::{Staggered, beginnings},
};
use crate::{
    Result,
    dynamics::state_width,
    engine::{Launch, Runner},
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
    is_discounted: bool,
}

impl<'a> Shared<'a> {
    pub fn new(job: &'a Job<'a>, is_discounted: bool) -> Result<Self> {
        let (model, network) = (job.model, SharedNetwork::new(job)?);
        let paths = Staggered(TrainingPaths { job, network: &network, is_discounted });
        let frozen =
            [Storage::dated(network.calendar.ncols()), Storage::shared(model.action_len() + 1)];
        let banks = banks(Storage::shared(network.controller.weight_count()), &frozen);
        let builder = Builder::new(&banks, state_width(model) + 1);
        let mut gradient = job.load(&builder.total_gradient(&paths, true)?)?;
        // The optimiser clips the whole gradient, so a sample's need only be finite.
        gradient.set_weights(LIMIT, 0, &[f64::from(f32::MAX)])?;
        Ok(Self { job, network, gradient, is_discounted })
    }
}

impl Pass for Shared<'_> {
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        round: Round,
    ) -> Result<()> {
        let Self { job, ref mut network, ref mut gradient, is_discounted } = *self;
        // Choices that see the date at once settle on a timetable, and the levels on serving it. Neither
        // can then change alone, so the first pass learns to answer the state.
        network.hide_dates(round.is_first && job.plan.survey.map.option_count() > 0);
        let network = &*network;
        for date in (0..weights.len()).rev() {
            gradient.set_weights(CALENDAR, date, &network.describe(date))?;
        }
        let start = network.start(explorer, (!round.is_first).then_some(weights))?;
        gradient.set_inputs(&beginnings(explorer, weights.len()).values)?;
        let Schedule { steps, batch, rate, noise, discount, lengthening } =
            Schedule::new(round, weights.len(), is_discounted);
        let scales = &explorer.action_scaling().scale;
        let anneal = |runner: &mut dyn Runner, done: f64| {
            let deviations = scales.iter().map(|scale| scale * noise * (1.0 - done));
            runner.set_weights(SCHEDULE, 0, &deviations.chain([discount]).collect::<Vec<_>>())
        };
        let (batch, rate) = (job.plan.settings.batch.unwrap_or(batch), rate * job.plan.rate);
        let launch = Launch::new(0..weights.len(), batch, job.draw());
        let descent = Descent { job, network, runner: gradient, launch, steps, rate, lengthening };
        network.fold(&descent.run(start, anneal)?, weights);
        Ok(())
    }
}
