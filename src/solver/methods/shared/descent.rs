//! One schedule of steps on the shared network's weights.

use std::time::Instant;

use super::network::SharedNetwork;
use crate::{
    Result,
    engine::{Launch, Purpose, Runner, Update},
    program::TRAINED,
    solver::{
        Stop,
        budget::Metered,
        checkpoint::Memory,
        fit::{Candidate, Course, schedule},
        job::Job,
    },
};

pub struct Descent<'a, 'b> {
    pub job: &'a Job<'a>,
    pub network: &'b SharedNetwork<'a>,
    /// The program that takes the gradient, and what each step runs it on.
    pub runner: &'b mut Metered<'a>,
    pub launch: Launch,
    pub steps: usize,
    /// The peak of the schedule.
    pub rate: f64,
    /// The share of the schedule over which the paths' first date moves from the last back to date 0.
    pub lengthening: f64,
}

impl Descent<'_, '_> {
    /// Trains from `weights`, or takes the result from the checkpoint. `prepare` comes before each
    /// step, and is told the share of the schedule that is done.
    pub fn run(
        mut self,
        weights: Vec<f64>,
        prepare: impl Fn(&mut dyn Runner, f64) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let job = self.job;
        if self.steps > job.plan.max_steps {
            self.steps = job.plan.max_steps;
            job.cut_short(Stop::StepBudget);
        }
        let start = Candidate { weights, losses: Vec::new() };
        let memory = Memory::begin(job, &start, self.launch.draw);
        if let Some(fit) = memory.recall() {
            memory.skip(self.steps, fit.work)?;
            return Ok(fit.weights);
        }
        let weights = self.take_steps(start.weights, prepare)?;
        let Self { steps, rate, .. } = self;
        memory.note(&weights, Course { taken: steps, steps, rate, end: Some(Stop::Converged) });
        Ok(weights)
    }

    /// Short of time, it goes through the schedule by the clock, so that the rate still ends low.
    fn take_steps(
        &mut self,
        mut weights: Vec<f64>,
        prepare: impl Fn(&mut dyn Runner, f64) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let Self { job, network, steps, rate, .. } = *self;
        let settings = &job.plan.settings;
        let launch = Launch { draw: job.draws(Purpose::Training, steps), ..self.launch.clone() };
        let updates = schedule(settings.optimizer, settings.step_rule, rate, steps, 1.0);
        let mut optimizer = network.optimizer(self.runner.work_of(&launch));
        let trainee = network.controller.trainee(&job.plan.survey.actions);
        let (began, seconds) = (Instant::now(), job.seconds_left());
        for (step, update) in updates.iter().enumerate() {
            let elapsed = seconds.map_or(0.0, |all| began.elapsed().as_secs_f64() / all.max(1e-9));
            let place = step.max((elapsed * steps as f64) as usize);
            if place > step + steps / 16 {
                job.cut_short(Stop::TimeBudget);
            }
            let Some(due) = updates.get(place) else { break };
            let done = place as f64 / steps as f64;
            prepare(self.runner, done)?;
            self.runner.set_weights(TRAINED, 0, &weights)?;
            let gradient = self.runner.gradient(&self.shortened(launch.at_step(step), done))?;
            optimizer.step(&mut weights, gradient, &Update { rate: due.rate, ..*update });
            trainee.cap(&mut weights, settings);
            job.count_steps(1)?;
        }
        Ok(weights)
    }

    /// A step's launch, once this share of the schedule is done.
    fn shortened(&self, launch: Launch, done: f64) -> Launch {
        // In a few stages, as a GPU plans afresh for each new range of dates.
        const STAGES: f64 = 24.0;
        let stage = if done < self.lengthening {
            (done / self.lengthening * STAGES).floor()
        } else {
            STAGES
        };
        let left_out = (1.0 - (stage + 1.0) / STAGES).max(0.0);
        Launch { dates: (left_out * launch.dates.end as f64) as usize..launch.dates.end, ..launch }
    }
}
