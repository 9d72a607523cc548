//! Policy iteration with one policy network and one value network for all dates.
//!
//! The policy learns only from the prices of actions that it might have taken: one step's cost plus
//! the next state's value. That needs no derivative of the model, so it sees what a path's gradient
//! cannot: choices, roundings, jumps, and the cliff between one strategy and another.

mod critic;
mod experience;
mod improvement;
mod walkers;

use critic::{CRITIC, Critic};
use improvement::WIDTHS;
use walkers::{Exploration, Walkers};

use super::{
    descent::{Descent, Learner},
    network::SharedNetwork,
};
use crate::{
    Result,
    dynamics::whole_elements,
    engine::{Launch, Runner},
    program::TRAINED,
    solver::{
        budget::Metered,
        explore::Explorer,
        job::Job,
        methods::{Pass, Round},
        tuning::{
            BATCH, COARSE_PERTURBATION, ITERATION_STEPS, NOISE_DECAY, PASS_DECAY, PERTURBATION,
            WARM_UP, WINDOW,
        },
    },
};

pub struct ActorCritic<'a> {
    job: &'a Job<'a>,
    actor: SharedNetwork<'a>,
    critic: Critic,
    /// The critic's weights, once it has had a pass.
    values: Option<Vec<f64>>,
    simulation: Metered<'a>,
    regression: Metered<'a>,
    improvement: Metered<'a>,
}

impl<'a> ActorCritic<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let actor = SharedNetwork::new(job)?;
        let critic = Critic::new(job, &actor);
        Ok(Self {
            simulation: job.load(&walkers::program(job, &actor, &critic)?)?,
            regression: job.load(&critic.regression(job.model, &actor)?)?,
            improvement: job.load(&improvement::program(job, &actor, &critic)?)?,
            job,
            actor,
            critic,
            values: None,
        })
    }
}

impl Pass for ActorCritic<'_> {
    /// Simulates a window of steps, takes as many gradient steps on each network, and so on.
    fn pass(
        &mut self,
        explorer: &mut Explorer,
        weights: &mut [Vec<f64>],
        round: Round,
    ) -> Result<()> {
        let Self { job, actor, critic, values, simulation, regression, improvement } = self;
        let (job, actions) = (*job, explorer.action_scaling());
        let schedule = Schedule::new(job, round, values.is_none());
        let batch = job.plan.settings.batch.unwrap_or(schedule.batch);
        let (policy, mut inputs) = actor.start(explorer, (!round.is_first).then_some(weights))?;
        let (len, start) = (policy.len(), critic.start(job, values.take(), &inputs));

        let is_whole = whole_elements(job.model);
        let mut walkers = Walkers::new(job, explorer, batch, schedule.exploration);
        let trainee = || actor.controller.trainee(actions);
        let mut fitting = Learner::new(job, critic.trainee(), regression, (batch, 1));
        let mut improving = Learner::new(job, trainee(), improvement, (batch, 1));
        let descent = Descent { job, steps: schedule.steps, rate: schedule.rate * job.plan.rate };
        let mut trained = descent.run([policy, start].concat(), |both, step| {
            let (policy, values) = both.split_at_mut(len);
            if step.index % WINDOW == 0 {
                simulation.set_weights(TRAINED, 0, policy)?;
                simulation.set_weights(CRITIC, 0, values)?;
                let experience = walkers.run(simulation, step.draw)?;
                // As the policy changes, the states may spread a hundredfold. On their old scale a
                // step would then move the networks by far too much.
                inputs.move_halfway_to(&actor.widen(&experience.scaling));
                policy.copy_from_slice(&trainee().rescaled(policy, &inputs));
                let examples = critic.absorb(values, &inputs, &experience);
                fitting.runner.set_inputs(&examples.values)?;
                improving.runner.set_inputs(&critic.situations(values, examples).values)?;
            }
            let first_input = step.index % WINDOW * batch;
            let launch = Launch { first_input, ..step.launch(0..1, batch) };
            fitting.step(values, &launch, &step.update)?;
            if step.done < schedule.warm_up {
                return Ok(());
            }
            let scales = actions.scale.iter().zip(&is_whole);
            let widths: Vec<f64> = scales
                .map(|(&scale, &is_whole)| schedule.width(step.done, scale, is_whole))
                .collect();
            improving.runner.set_weights(CRITIC, 0, values)?;
            improving.runner.set_weights(WIDTHS, 0, &widths)?;
            improving.step(policy, &launch, &step.update)
        })?;
        *values = Some(trained.split_off(len));
        actor.fold(&trained, weights);
        Ok(())
    }
}

/// How long, how fast and how far one pass goes.
struct Schedule {
    steps: usize,
    batch: usize,
    /// The peak rate, as a share of the plan's.
    rate: f64,
    /// The share of the steps in which only the critic learns.
    warm_up: f64,
    exploration: Exploration,
    /// The width of the levels' perturbation at the first step and at the last, in their own scale.
    widths: [f64; 2],
}

impl Schedule {
    fn new(job: &Job, round: Round, is_critic_new: bool) -> Self {
        let taken = round.kept + round.undone;
        let effort = ITERATION_STEPS[0] << taken;
        let steps = effort.min(ITERATION_STEPS[1]);
        let age = (round.inherited + taken) as i32;
        let decay = PASS_DECAY.powi(age);
        Self {
            steps,
            batch: BATCH * (effort / steps),
            rate: decay,
            warm_up: if is_critic_new { WARM_UP } else { 0.0 },
            exploration: if round.is_stuck {
                Exploration::Utmost
            } else {
                Exploration::UpTo(decay)
            },
            widths: match job.plan.survey.has_true_gradient() {
                true => COARSE_PERTURBATION.map(|width| width * decay),
                false => [PERTURBATION[0] * decay, PERTURBATION[1] * NOISE_DECAY.powi(age)],
            },
        }
    }

    /// It ends as a share of one unit for a whole number, whose jumps lie so far apart.
    fn width(&self, done: f64, scale: f64, is_whole: bool) -> f64 {
        let first = self.widths[0] * scale;
        let last = self.widths[1] * if is_whole { 1.0 } else { scale };
        first * (last / first).powf(done)
    }
}
