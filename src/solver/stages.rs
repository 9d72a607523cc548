//! Runs the stages of a plan, and keeps the best policy.

use super::{
    Algorithm,
    explore::Explorer,
    job::Job,
    methods::{Backward, Joint},
    plan::Stage,
};
use crate::Result;

/// Each date's weights.
pub type Weights = Vec<Vec<f64>>;

/// Returns the policy, and the methods whose work is in it.
pub fn run(job: &Job) -> Result<(Weights, Vec<Algorithm>)> {
    let mut explorer = Explorer::new(job)?;
    let mut weights = vec![explorer.idle_policy()?; job.model.horizon];
    let mut methods = Vec::new();
    for (index, &stage) in job.plan.stages.iter().enumerate() {
        let before = (index > 0).then(|| weights.clone());
        if before.is_some() && job.is_out_of_time() {
            break;
        }
        run_stage(job, stage, &mut explorer, &mut weights)?;
        match before {
            Some(before) if !Joint::wins(job, &weights, &before)? => weights = before,
            _ => methods.push(stage.method),
        }
    }
    explorer.verify(&weights)?;
    Ok((weights, methods))
}

fn run_stage(
    job: &Job,
    stage: Stage,
    explorer: &mut Explorer,
    weights: &mut Weights,
) -> Result<()> {
    let mut backward = Backward::new(job, stage.method)?;
    for pass in 0..stage.passes {
        let is_first = explorer.passes() == 0;
        if !is_first && job.is_out_of_time() {
            break;
        }
        job.begin_pass(format!("{}, pass {} of {}", stage.method, pass + 1, stage.passes))?;
        explorer.gather(weights)?;
        match &mut backward {
            Some(backward) => backward.pass(explorer, weights, is_first)?,
            None => Joint::new(job)?.pass(explorer, weights, is_first)?,
        }
    }
    Ok(())
}
