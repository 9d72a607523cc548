//! Joint training (remark 3.1 of the paper, after Han and E): every date's levels at once, on the
//! simulated total. It has no value network to be biased by, but cannot move a choice.

use costate_sdk::Expr;

use crate::{
    Result,
    dynamics::{Mode, Paths, Situation, state_width},
    engine::{Launch, Purpose},
    program::{Builder, Storage, TRAINED},
    simulate::starts,
    solver::{
        explore::Explorer,
        fit::{Candidate, Objective, Subject, Task, banks},
        job::Job,
    },
};

/// The pairs of paths on which two policies meet.
const CONTEST_PAIRS: usize = 1 << 15;

pub struct Joint<'a> {
    job: &'a Job<'a>,
    objective: Objective<'a>,
}

impl<'a> Joint<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let paths = Paths::paired(job.model, |_, now, trained| match trained {
            true => {
                job.controller.action(Situation { state: finite(now.state), ..now }, Mode::Trained)
            }
            false => job.controller.action(now, Mode::Relaxed),
        });
        let (loss, gradient) =
            (builder(job).total(&paths)?, builder(job).total_gradient(&paths, true)?);
        Ok(Self { job, objective: Objective::new(job, Subject::AllLevels, &loss, &gradient)? })
    }

    /// Trains on paths from the training states of date 0.
    pub fn pass(
        &mut self,
        explorer: &Explorer,
        weights: &mut [Vec<f64>],
        is_first: bool,
    ) -> Result<()> {
        let trainee = &self.job.controller.trainee(explorer.action_scaling());
        let mut start = Vec::new();
        for (date, old) in weights.iter().enumerate() {
            let inputs = self.job.input_scaling(date, explorer.states(date))?;
            start.extend(if is_first {
                trainee.initial(self.job.draw(), &inputs)
            } else {
                trainee.rescaled(old, &inputs)
            });
        }
        self.job.share_time(1);
        let (dates, inputs) = (0..weights.len(), explorer.states(0));
        let best = self.objective.minimise(&Task {
            trainee,
            dates,
            inputs,
            starts: vec![start],
            is_cold: is_first,
        })?;
        weights
            .iter_mut()
            .zip(best.weights.chunks(trainee.weight_count()))
            .for_each(|(old, new)| old.copy_from_slice(new));
        self.job.finish_date(0, best.finite().mean())
    }

    /// Whether `challenger` costs less than `holder` from the start, on common validation paths.
    pub fn wins(job: &Job, challenger: &[Vec<f64>], holder: &[Vec<f64>]) -> Result<bool> {
        let paths = Paths::paired(job.model, |_, now, _| job.controller.action(now, Mode::Exact));
        let (mut runner, draw) =
            (job.load(&builder(job).total(&paths)?)?, job.draws(Purpose::Validation, 1));
        runner.set_inputs(&starts(job.engine, job.model, CONTEST_PAIRS, draw)?.values)?;
        let mut measure = |policy: &[Vec<f64>]| -> Result<Candidate> {
            policy
                .iter()
                .enumerate()
                .try_for_each(|(date, weights)| runner.set_weights(TRAINED, date, weights))?;
            Ok(Candidate {
                weights: Vec::new(),
                losses: runner.run(&Launch::new(0..policy.len(), CONTEST_PAIRS, draw))?,
            })
        };
        let lead = measure(holder)?.lead_of(&measure(challenger)?);
        if crate::solver::plan::knob("DEBUG", 0.0) > 0.0 {
            eprintln!("lead {} {}", lead.mean(), lead.std_error());
        }
        Ok(lead.mean() > 0.0)
    }
}

fn builder(job: &Job) -> Builder {
    Builder::new(&banks(Storage::dated(job.controller.weight_count()), &[]), state_width(job.model))
}

/// A path that has failed gives no gradient, but a NaN among a layer's inputs would still spoil the
/// sum over all paths.
fn finite(state: Expr) -> Expr {
    state.abs().lt(1e30).select(state, 0.0)
}
