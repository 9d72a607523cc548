//! Runs the stages of a plan, and keeps the best policy.

use super::{
    Algorithm,
    explore::Explorer,
    fit::Candidate,
    job::Job,
    methods::{Backward, Joint},
    plan::Stage,
};
use crate::{
    Error, Result,
    dynamics::{Mode, Paths, state_width},
    engine::{Launch, Purpose},
    program::{Builder, Storage, TRAINED},
    simulate::starts,
    statistics::Moments,
};

/// The pairs of paths on which two policies meet.
const CONTEST_PAIRS: usize = 8192;

/// Each date's weights.
pub type Weights = Vec<Vec<f64>>;

/// Returns the policy, and the methods whose work is in it.
pub fn run(job: &Job) -> Result<(Weights, Vec<Algorithm>)> {
    let mut explorer = Explorer::new(job)?;
    let mut run =
        Run { job, weights: vec![explorer.idle_policy()?; job.model.horizon], methods: Vec::new() };
    let mut divergence = None;
    for &stage in &job.plan.stages {
        match run.stage(stage, &mut explorer) {
            // Methods fail in different ways, so another may yet succeed.
            Err(error @ Error::Diverged { .. }) => divergence = divergence.or(Some(error)),
            outcome => outcome?,
        }
    }
    if let Some(error) = divergence.filter(|_| run.methods.is_empty() || job.plan.stages.len() == 1)
    {
        return Err(error);
    }
    explorer.verify(&run.weights)?;
    Ok((run.weights, run.methods))
}

struct Run<'a> {
    job: &'a Job<'a>,
    /// The best policy so far.
    weights: Weights,
    methods: Vec<Algorithm>,
}

impl Run<'_> {
    fn stage(&mut self, Stage { method, passes }: Stage, explorer: &mut Explorer) -> Result<()> {
        let (job, mut backward) = (self.job, Backward::new(self.job, method)?);
        for pass in 1..=passes {
            let is_first = self.methods.is_empty();
            if !is_first && job.is_out_of_time() {
                break;
            }
            job.begin_pass(format!("{method}, pass {pass} of {passes}"))?;
            explorer.gather(&self.weights)?;
            let mut weights = self.weights.clone();
            match &mut backward {
                Some(backward) => backward.pass(explorer, &mut weights, is_first)?,
                None => Joint::new(job)?.pass(explorer, &mut weights, is_first)?,
            }
            // Another pass of one method has seen more, and is kept unless it is plainly worse.
            let doubt = if self.methods.contains(&method) { 2.0 } else { 0.0 };
            if is_first
                || self.lead_of(&weights).map(|lead| lead.mean() > -doubt * lead.std_error())?
            {
                self.weights = weights;
                self.methods.push(method);
                self.methods.dedup();
            }
        }
        Ok(())
    }

    /// How much less `challenger` costs from the start than the best so far, on common paths.
    fn lead_of(&self, challenger: &Weights) -> Result<Moments> {
        let Job { model, controller, engine, .. } = *self.job;
        let paths = Paths::paired(model, |_, now, _| controller.action(now, Mode::Exact));
        let builder =
            Builder::new(&[Storage::dated(controller.weight_count())], state_width(model));
        let (mut runner, draw) =
            (self.job.load(&builder.total(&paths)?)?, self.job.draws(Purpose::Validation, 1));
        runner.set_inputs(&starts(engine, model, CONTEST_PAIRS, draw)?.values)?;
        let mut measure = |policy: &Weights| -> Result<Candidate> {
            policy
                .iter()
                .enumerate()
                .try_for_each(|(date, weights)| runner.set_weights(TRAINED, date, weights))?;
            let losses = runner.run(&Launch::new(0..model.horizon, CONTEST_PAIRS, draw))?;
            Ok(Candidate { weights: Vec::new(), losses })
        };
        Ok(measure(&self.weights)?.lead_of(&measure(challenger)?))
    }
}
