//! Runs the stages of a plan, and keeps the best policy.

use std::mem;

use super::{
    contest::{Contest, Surprise},
    explore::{Breadth, Explorer},
    job::Job,
    methods::{self, Pass},
    plan::{Recipe, Stage},
};
use crate::{Error, Result};

/// A pass was misled by its value networks if its policy costs this many spreads more than they say.
const MISLED: f64 = 2.0;
/// A first pass may have explored too little if its policy costs this many usual spreads more.
const DISAPPOINTED: f64 = 0.5;
/// A warm start was far off if one pass gains this many spreads on it.
const FAR_OFF: f64 = 0.05;
/// How often a first pass is taken again with wider exploration.
const MOST_WIDENINGS: usize = 3;

/// Each date's weights.
pub type Weights = Vec<Vec<f64>>;

/// Trains from idle, or from `warm` weights. Returns the policy, the methods whose work is in it,
/// and the explorer that found its states.
pub fn run<'a>(
    job: &'a Job<'a>,
    mut warm: Option<Weights>,
) -> Result<(Weights, Vec<Recipe>, Explorer<'a>)> {
    // Every program is loaded before any is run, as an engine may compile them side by side.
    let trainers = job.plan.stages.iter().map(|stage| methods::load(job, stage.method));
    let (trainers, mut contest) = (trainers.collect::<Result<Vec<_>>>()?, Contest::new(job)?);
    let mut run = Run { rescue: job.plan.rescue, ..Run::new(job, Breadth::Narrowing)? };
    warm.as_ref().map_or(Ok(()), |weights| run.start_from(weights))?;
    for (&stage, mut trainer) in job.plan.stages.iter().zip(trainers) {
        run.stage(stage, &mut *trainer, &mut contest)?;
        if let Some(warm) = warm.take() {
            run.catch_up(&warm, stage.method, &mut *trainer, &mut contest)?;
        }
        if let Some(rescue) = run.rescue.take().filter(|_| run.is_misled() && !job.is_out_of_time())
        {
            run = run.start_afresh(rescue, &mut contest)?;
        }
    }
    let has_failed = !run.has_finished_a_pass || job.plan.stages.len() == 1;
    if let Some(error) = run.divergence.filter(|_| has_failed) {
        return Err(error);
    }
    run.explorer.verify(&run.weights)?;
    Ok((run.weights, run.methods, run.explorer))
}

/// One line of policies, each trained on the states of the best before it.
struct Run<'a> {
    job: &'a Job<'a>,
    explorer: Explorer<'a>,
    /// The best policy so far.
    weights: Weights,
    methods: Vec<Recipe>,
    /// Whether that policy has been trained, here or before a warm start.
    is_trained: bool,
    /// Whether any pass got to its end, even if a warm start's policy then beat it.
    has_finished_a_pass: bool,
    /// The first method's failure, if any failed.
    divergence: Option<Error>,
    /// What to try if the stage in hand is misled.
    rescue: Option<Stage>,
    /// What the best policy so far costs beyond what its pass expected.
    surprise: Surprise,
}

impl<'a> Run<'a> {
    fn new(job: &'a Job<'a>, breadth: Breadth) -> Result<Self> {
        let explorer = Explorer::new(job, breadth)?;
        let weights = vec![explorer.idle_policy()?; job.model.horizon];
        Ok(Self {
            job,
            explorer,
            weights,
            methods: Vec::new(),
            is_trained: false,
            has_finished_a_pass: false,
            divergence: None,
            rescue: None,
            surprise: Surprise::default(),
        })
    }

    fn is_misled(&self) -> bool {
        self.surprise.in_deviations > MISLED
    }

    /// Takes trained weights. The passes that they spare still explore, so that those left see as
    /// wide a spread of states as ever.
    fn start_from(&mut self, weights: &Weights) -> Result<()> {
        (self.weights, self.is_trained) = (weights.clone(), true);
        (0..self.job.plan.spared_passes).try_for_each(|_| self.explorer.gather(weights))
    }

    /// Adds passes if the `warm` weights turn out to have been far off: all that they spared if the
    /// policy now goes where it was not trained, or one if it has gained much.
    fn catch_up(
        &mut self,
        warm: &Weights,
        method: Recipe,
        trainer: &mut dyn Pass,
        contest: &mut Contest,
    ) -> Result<()> {
        let (job, spared) = (self.job, self.job.plan.spared_passes);
        if spared == 0 || job.plan.settings.passes.is_some() {
            return Ok(());
        }
        let passes = match self.explorer.has_strayed(&self.weights)? {
            true => spared,
            false => usize::from(contest.gain(warm, &self.weights)? > FAR_OFF),
        };
        job.replan(passes + job.plan.follow_up_passes());
        self.explorer.rewind(passes);
        self.stage(Stage { method, passes }, trainer, contest)
    }

    /// The better of this run and a new one. A misled policy goes to states that are not worth
    /// learning, so the new run takes nothing from it.
    fn start_afresh(self, rescue: Stage, contest: &mut Contest) -> Result<Self> {
        let job = self.job;
        job.replan(rescue.passes + job.plan.follow_up_passes());
        job.values.borrow_mut().fill(None);
        let mut trainer = methods::load(job, rescue.method)?;
        let mut fresh = Self::new(job, Breadth::Wide)?;
        fresh.stage(rescue, &mut *trainer, contest)?;
        let is_better =
            !fresh.methods.is_empty() && contest.lead(&self.weights, &fresh.weights)?.mean() > 0.0;
        Ok(if is_better { fresh } else { self })
    }

    fn stage(
        &mut self,
        Stage { method, passes }: Stage,
        trainer: &mut dyn Pass,
        contest: &mut Contest,
    ) -> Result<()> {
        for pass in 1..=passes {
            if !self.methods.is_empty() && self.job.is_out_of_time() {
                break;
            }
            self.job.begin_pass(format!("{method}, pass {pass} of {passes}"))?;
            let is_first = !self.is_trained;
            match self.pass(method, trainer, contest) {
                // Methods fail in different ways, so another may yet succeed.
                Err(error @ Error::Diverged { .. }) => {
                    self.divergence.get_or_insert(error);
                    break;
                }
                outcome => outcome?,
            }
            if is_first {
                self.widen(method, trainer, contest)?;
            }
            if self.is_misled() && self.rescue.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Takes the first pass again, for as long as its policy is poor and outgrows the exploration that it
    /// was trained on. Such a policy steers by what networks guess of states that they never saw.
    fn widen(
        &mut self,
        method: Recipe,
        trainer: &mut dyn Pass,
        contest: &mut Contest,
    ) -> Result<()> {
        let job = self.job;
        for _ in 0..MOST_WIDENINGS {
            let is_poor = self.surprise.in_usual_spreads > DISAPPOINTED;
            if !is_poor || job.is_out_of_time() || !self.explorer.widen_for(&self.weights)? {
                break;
            }
            job.begin_extra_pass(format!("{method}, exploring further"))?;
            job.values.borrow_mut().fill(None);
            let idle = vec![self.explorer.idle_policy()?; job.model.horizon];
            let earlier = (mem::replace(&mut self.weights, idle), true, self.surprise);
            self.is_trained = false;
            let is_worse = match self.pass(method, trainer, contest) {
                Err(Error::Diverged { .. }) => true,
                outcome => {
                    outcome?;
                    let lead = contest.lead(&earlier.0, &self.weights)?;
                    lead.mean() < -2.0 * lead.std_error()
                }
            };
            if is_worse {
                (self.weights, self.is_trained, self.surprise) = earlier;
                break;
            }
        }
        Ok(())
    }

    fn pass(
        &mut self,
        method: Recipe,
        trainer: &mut dyn Pass,
        contest: &mut Contest,
    ) -> Result<()> {
        self.explorer.gather(&self.weights)?;
        if method == Recipe::Rollouts {
            self.explorer.mix_dates();
        }
        let (mut weights, is_first) = (self.weights.clone(), !self.is_trained);
        let expected = trainer.pass(&mut self.explorer, &mut weights, is_first)?;
        contest.record(&weights)?;
        self.has_finished_a_pass = true;
        if !is_first {
            // Another pass of one method has seen more, and is kept unless it is plainly worse.
            let doubt = if self.methods.contains(&method) { 2.0 } else { 0.0 };
            let lead = contest.lead(&self.weights, &weights)?;
            let holds_its_own = lead.mean() > -doubt * lead.std_error();
            if !holds_its_own {
                return Ok(());
            }
        }
        let has_levels = self.job.plan.survey.map.has_levels();
        if let Some(expected) = expected.filter(|_| self.rescue.is_some() || is_first && has_levels)
        {
            self.surprise = contest.surprise(&weights, self.explorer.states(0), expected)?;
        }
        (self.weights, self.is_trained) = (weights, true);
        self.methods.push(method);
        self.methods.dedup();
        Ok(())
    }
}
