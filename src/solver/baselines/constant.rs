//! Searches for the best constant action: by gradient for the levels, and one choice at a time.

use super::Simple;
use crate::{
    Error, Result,
    dynamics::{Mode, Paths, state_width},
    engine::{Launch, Runner, cpu::TILE},
    program::{Builder, Storage, TRAINED},
    solver::{
        Decider,
        explore::Explorer,
        fit::Candidate,
        job::Job,
        tuning::{CONSTANT_STEPS, FASTEST_RESCALING},
        validation::{Scorer, Validation},
    },
    statistics::Scaling,
};

/// The pairs of validation paths that constants meet on.
const PAIRS: usize = 4 * TILE;

/// The weights of the best constant that is found from the `idle` ones, and the center and scale
/// that it suggests for each proposal. Out of time it gives the best so far, if it has priced any.
pub fn search(
    job: &Job,
    validation: &Validation,
    decider: &Simple,
    idle: Vec<f64>,
) -> Result<Option<(Vec<f64>, Scaling)>> {
    let mut search = Search { job, decider, best: None, scaling: job.plan.survey.actions.clone() };
    match search.run(validation, idle) {
        Ok(()) | Err(Error::OutOfTime) => {
            Ok(search.best.map(|best| (best.weights, search.scaling)))
        }
        Err(error) => Err(error),
    }
}

struct Search<'a> {
    job: &'a Job<'a>,
    decider: &'a Simple,
    best: Option<Candidate>,
    scaling: Scaling,
}

impl Search<'_> {
    fn run(&mut self, validation: &Validation, idle: Vec<f64>) -> Result<()> {
        let (survey, scorer) = (&self.job.plan.survey, &mut validation.scorer(self.decider)?);
        let centered = [&survey.actions.center[..], &idle[survey.actions.center.len()..]].concat();
        self.offer(scorer, centered)?;
        self.sweep(scorer)?;
        if survey.map.has_levels() {
            self.offer(scorer, self.descend()?)?;
            self.sweep(scorer)?;
            self.rescale()?;
        }
        Ok(())
    }

    fn weights(&self) -> Vec<f64> {
        self.best.as_ref().expect("a start has been offered").weights.clone()
    }

    /// Keeps these weights if they are the best so far.
    fn offer(&mut self, scorer: &mut Scorer, weights: Vec<f64>) -> Result<()> {
        let losses = scorer.on_first(PAIRS, &vec![weights.clone(); self.job.model.horizon])?;
        let both = self.best.take().into_iter().chain([Candidate { weights, losses }]);
        self.best = both.reduce(Candidate::or_better);
        Ok(())
    }

    /// Tries each option of each choice in turn as the favourite.
    fn sweep(&mut self, scorer: &mut Scorer) -> Result<()> {
        let first = self.job.model.action_len();
        for options in self.decider.map.choices() {
            let (start, options) = (self.weights(), first + options.start..first + options.end);
            let top = start[options.clone()].iter().copied().fold(f64::MIN, f64::max);
            let favourite = options.clone().find(|&option| start[option] == top);
            for option in options.filter(|&option| Some(option) != favourite) {
                let mut weights = start.clone();
                weights[option] = top + 1.0;
                self.offer(scorer, weights)?;
            }
        }
        Ok(())
    }

    /// Rprop (Riedmiller and Braun, 1993) on fixed paths. It reads only the gradient's signs, and
    /// finds each level's stride for itself, so a poor first scale or a pole does not stop it.
    fn descend(&self) -> Result<Vec<f64>> {
        let (Self { job, decider, .. }, mut weights) = (self, self.weights());
        let paths = Paths::single(job.model, job.path_tilt(), |_, now, trained| {
            decider.action(now, if trained { Mode::TrainedLoosely } else { Mode::Relaxed })
        });
        let builder = Builder::new(&[Storage::shared(weights.len())], state_width(job.model));
        let mut runner = job.load(&builder.total_gradient(&paths, true)?)?;
        runner.set_inputs(&job.starts(TILE, job.draw())?.values)?;
        let launch = Launch::new(0..job.model.horizon, TILE, job.draw());
        // For each level, its stride and the sign of its last move.
        let mut moves: Vec<_> = decider.scales.iter().map(|scale| (0.1 * scale, 0.0)).collect();
        for _ in 0..CONSTANT_STEPS {
            runner.set_weights(TRAINED, 0, &weights)?;
            let slopes = runner.gradient(&launch)?;
            for ((weight, slope), (stride, last)) in weights.iter_mut().zip(slopes).zip(&mut moves)
            {
                let sign = f64::from(slope > 0.0) - f64::from(slope < 0.0);
                (*stride, *last) = match sign * *last {
                    1.0 => (1.3 * *stride, sign),
                    -1.0 => (0.6 * *stride, 0.0),
                    _ => (*stride, sign),
                };
                *weight -= *last * *stride;
            }
        }
        Ok(weights)
    }

    /// Centers each level on what the constant really takes, which a bound may hold back. Half of
    /// that is its scale, which the check cannot find for an action that needs others to act first.
    fn rescale(&mut self) -> Result<()> {
        let (job, weights) = (self.job, self.weights());
        let Scaling { center, scale } = &mut self.scaling;
        center.copy_from_slice(&weights[..job.model.action_len()]);
        let mut explorer = Explorer::new(job, self.decider, job.plan.survey.actions.clone())?;
        let taken = match explorer.levels_taken(&vec![weights; job.model.horizon], TILE) {
            // No constant may keep to the model, though a policy can.
            Err(Error::Diverged { .. } | Error::Infeasible(_)) => Vec::new(),
            taken => taken?,
        };
        for (i, taken) in taken {
            center[i] = taken.mean();
            scale[i] = (scale[i] / FASTEST_RESCALING).max(center[i].abs() / 2.0);
        }
        Ok(())
    }
}
