//! The paths from the model's start on which every policy of one training is judged.

use costate_sdk::Definition;

use super::{
    Decider,
    budget::Metered,
    controller::Weights,
    dead_ends,
    fit::Candidate,
    job::Job,
    tuning::{MOST_PAIRS, PILOT_PATHS, VALIDATION_WORK, VALIDATION_WORK_PER_SECOND},
};
use crate::{
    Result,
    dynamics::{Mode, Paths, Tilt, feasibility_work, state_width},
    engine::{Launch, Purpose, Runner, cpu::TILE},
    program::{Builder, Storage, TRAINED},
    statistics::{Samples, Weighted},
};

/// The outputs of each sample of [`Judged`](crate::dynamics::Judged) paths.
const OUTPUTS: usize = 3;

pub struct Validation<'a> {
    job: &'a Job<'a>,
    starts: Samples,
    launch: Launch,
}

/// One decider, compiled to be simulated on the validation paths.
pub struct Scorer<'a> {
    runner: Metered<'a>,
    launch: Launch,
    is_tilted: bool,
    /// The least mean cost of a policy that met a dead end, had its paths gone on through that.
    pub least_through_dead_ends: Option<f64>,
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
        self.scorer_under((self.job.model, self.job.path_tilt()), decider)
    }

    /// Scores by the cost alone, as Evaluate does.
    pub fn unpenalised(&self, decider: &dyn Decider) -> Result<Scorer<'a>> {
        let model = &Definition { constraints: Vec::new(), ..self.job.model.clone() };
        self.scorer_under((model, self.job.path_tilt()), decider)
    }

    /// Whether rare outcomes, which these paths may never meet, make much of a policy's variance.
    pub fn misses_rare_outcomes(&self, decider: &dyn Decider, policy: &[Vec<f64>]) -> Result<bool> {
        let model = self.job.model;
        let tilt = Tilt::over(model, model.horizon);
        if tilt == self.job.path_tilt() {
            return Ok(false);
        }
        let rows = self.scorer_under((model, tilt), decider)?.run(PILOT_PATHS, policy)?;
        Ok(sound_totals(&rows).is_worthwhile())
    }

    /// Whether some of a policy's paths avoid a dead end only by luck. If most do, it has no choice.
    pub fn has_near_misses(&self, policy: &Candidate<Weights>) -> Result<bool> {
        let Job { model, plan, controller, .. } = *self.job;
        let Some(model) = dead_ends::counting_near_misses(model, plan) else { return Ok(false) };
        let mut scorer = self.scorer_under((&model, self.job.path_tilt()), controller)?;
        let counts = sound_totals(&scorer.run(self.launch.samples, &policy.weights)?).values;
        Ok((1..counts.len() / 2).contains(&counts.iter().filter(|&&count| count > 0.0).count()))
    }

    fn scorer_under(
        &self,
        (model, tilt): (&Definition, Tilt),
        decider: &dyn Decider,
    ) -> Result<Scorer<'a>> {
        let paths = Paths::paired(model, tilt, |_, now, _| decider.action(now, Mode::Exact));
        let builder = Builder::new(&[Storage::dated(decider.weight_count())], state_width(model));
        let mut runner = self.job.load(&builder.total(&paths.judged())?)?;
        runner.set_inputs(&self.starts.values)?;
        let (launch, is_tilted) = (self.launch.clone(), tilt.is_some());
        Ok(Scorer { runner, launch, is_tilted, least_through_dead_ends: None })
    }
}

impl Scorer<'_> {
    /// The policy, with the mean cost of each pair of paths. That is not finite if either failed.
    pub fn score(&mut self, weights: Weights) -> Result<Candidate<Weights>> {
        Ok(Candidate { losses: self.on_first(self.launch.samples, &weights)?, weights })
    }

    /// Those costs for the first few pairs.
    pub fn on_first(&mut self, pairs: usize, policy: &[Vec<f64>]) -> Result<Vec<f64>> {
        let rows = self.run(pairs, policy)?;
        if rows.chunks(OUTPUTS).any(|row| row[1] > 0.0) {
            let all: Weighted = rows.chunks(OUTPUTS).map(|row| (row[0], row[2])).collect();
            let cost = if all.finite().count() > 0 { all.mean() } else { f64::MAX };
            self.least_through_dead_ends =
                Some(self.least_through_dead_ends.map_or(cost, |it| it.min(cost)));
        }
        let totals = sound_totals(&rows);
        Ok(if self.is_tilted { totals.draws_around(totals.mean()) } else { totals.values })
    }

    fn run(&mut self, pairs: usize, policy: &[Vec<f64>]) -> Result<Vec<f64>> {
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

/// The totals among such outputs, with NaN for each that met a dead end.
pub fn sound_totals(rows: &[f64]) -> Weighted {
    rows.chunks(OUTPUTS).map(|row| (if row[1] > 0.0 { f64::NAN } else { row[0] }, row[2])).collect()
}

/// About how many paths `work` pays for, under a policy with this many weights at each date.
pub fn affordable_paths(model: &Definition, weights: usize, work: f64) -> usize {
    let elements: usize = model.graph.nodes.iter().map(|node| node.len).sum();
    let step = weights + 4 * (elements + feasibility_work(model));
    (work / model.horizon as f64 / step as f64) as usize
}
