//! The paths from the model's start on which every policy of one training is judged.

use costate_sdk::Definition;

use super::{
    Decider,
    budget::Metered,
    controller::Weights,
    fit::Candidate,
    job::Job,
    tuning::{MOST_PAIRS, VALIDATION_WORK, VALIDATION_WORK_PER_SECOND},
};
use crate::{
    Result,
    dynamics::{Mode, Paths, feasibility_work, state_width},
    engine::{Launch, Purpose, Runner, cpu::TILE},
    program::{Builder, Storage, TRAINED},
    statistics::Samples,
};

pub struct Validation<'a> {
    job: &'a Job<'a>,
    starts: Samples,
    launch: Launch,
}

/// One decider, compiled to be simulated on the validation paths.
pub struct Scorer<'a> {
    runner: Metered<'a>,
    launch: Launch,
}

impl<'a> Validation<'a> {
    /// Takes as many antithetic pairs as a fixed amount of work pays for.
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let Job { model, plan, controller, .. } = *job;
        let seconds = plan.settings.time_budget.unwrap_or(f64::INFINITY);
        let work = VALIDATION_WORK.min(VALIDATION_WORK_PER_SECOND * seconds);
        let pairs = (affordable_paths(model, controller.weight_count(), work) / 2).min(MOST_PAIRS);
        let pairs = pairs.max(1).next_multiple_of(TILE);
        let draw = job.draws(Purpose::Validation, 1);
        let launch = Launch::new(0..model.horizon, pairs, draw);
        Ok(Self { job, starts: job.starts(pairs, draw)?, launch })
    }

    /// Scores by the cost that training minimises, penalties included.
    pub fn scorer(&self, decider: &dyn Decider) -> Result<Scorer<'a>> {
        self.scorer_under(self.job.model, decider)
    }

    /// Scores by the cost alone, as Evaluate does.
    pub fn unpenalised(&self, decider: &dyn Decider) -> Result<Scorer<'a>> {
        self.scorer_under(
            &Definition { constraints: Vec::new(), ..self.job.model.clone() },
            decider,
        )
    }

    fn scorer_under(&self, model: &Definition, decider: &dyn Decider) -> Result<Scorer<'a>> {
        let paths = Paths::paired(model, |_, now, _| decider.action(now, Mode::Exact)).strict();
        let builder = Builder::new(&[Storage::dated(decider.weight_count())], state_width(model));
        let mut runner = self.job.load(&builder.total(&paths)?)?;
        runner.set_inputs(&self.starts.values)?;
        Ok(Scorer { runner, launch: self.launch.clone() })
    }
}

impl Scorer<'_> {
    /// The policy, with the mean cost of each pair of paths. That is not finite if either failed.
    pub fn score(&mut self, weights: Weights) -> Result<Candidate<Weights>> {
        Ok(Candidate { losses: self.on_first(self.launch.samples, &weights)?, weights })
    }

    /// Those costs for the first few pairs.
    pub fn on_first(&mut self, pairs: usize, policy: &[Vec<f64>]) -> Result<Vec<f64>> {
        for (date, weights) in policy.iter().enumerate().rev() {
            self.runner.set_weights(TRAINED, date, weights)?;
        }
        self.runner.run(&self.launch.part(0, pairs))
    }

    /// The work of one pair of paths.
    pub fn pair_work(&self) -> f64 {
        self.runner.work.of(1, self.launch.dates.len())
    }
}

/// About how many paths `work` pays for, under a policy with this many weights at each date.
pub fn affordable_paths(model: &Definition, weights: usize, work: f64) -> usize {
    let elements: usize = model.graph.nodes.iter().map(|node| node.len).sum();
    let step = weights + 4 * (elements + feasibility_work(model));
    (work / model.horizon as f64 / step as f64) as usize
}
