//! Finite actions, as classification (section 3.4.1 of the paper).
//!
//! Any method can price an option: force it, and measure the method's loss on common noise. Each
//! option's regret in each training state is found that way, once. A softmax over the scores then
//! minimises the expected regret, and the policy acts by argmax.
//!
//! Several choices are priced one at a time, with the others held at the best found so far. The
//! work grows with the number of options, not with their combinations.

mod loss;
mod steering;
mod sweep;

use std::ops::Range;

use costate_sdk::Expr;
use loss::{hard_regret, soft_regret};
pub use steering::Steering;
use sweep::Sweep;

use crate::{
    Result,
    dynamics::{Situation, state_width},
    engine::Runner,
    program::{Builder, Scope, Storage, TRAINED},
    solver::{
        Decider,
        budget::Metered,
        fit::{Objective, Subject, Task, banks},
        job::Job,
        tuning::{PRICING_DRAWS, STEADINESS},
    },
    statistics::{Moments, Samples, Weighted},
    stepwise::Nudge,
};

/// Trains the network that scores options.
pub struct Chooser<'a> {
    job: &'a Job<'a>,
    /// From a steering input to a 1 or 0 for each option.
    allowed: Metered<'a>,
    /// On rows of a state and a regret for each option, which is negative if it is not allowed.
    classifier: Objective<'a>,
}

impl<'a> Chooser<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (model, steering, choices) =
            (job.model, Steering::new(job), job.plan.survey.map.choices());
        let banks = banks(Storage::shared(job.controller.weight_count()), &[]);
        let allowed = Builder::new(&banks, steering.width()).function(|scope| {
            Expr::concat(steering.decide(scope, Situation::of_input(model, scope), false).allowed)
        })?;
        let width = state_width(model) + steering.options;
        let summed = |scope: &Scope, loss: fn(Expr, Expr) -> Expr| -> Expr {
            let scores = job.controller.scores(Situation::of_input(model, scope).observed());
            let regrets = scope.input().slice(state_width(model)..width);
            let of_choice = |options: &Range<usize>| {
                let (scores, regrets) =
                    (scores.slice(options.clone()), regrets.slice(options.clone()));
                loss(regrets.ge(0.0).select(scores, -Nudge::FORCE), regrets.max(0.0))
            };
            choices.iter().map(of_choice).sum()
        };
        let loss = Builder::new(&banks, width).function(|scope| summed(scope, hard_regret))?;
        let gradient = Builder::new(&banks, width).gradient(|scope| summed(scope, soft_regret))?;
        let classifier = Objective::new(job, Subject::Scores, &loss, &gradient)?;
        Ok(Self { job, allowed: job.load(&allowed)?, classifier })
    }

    /// Trains the scores on the task's states, with `pricing` as the cost of a decision. Returns
    /// the weights, and the mean cost of the best options.
    pub fn train(&mut self, pricing: &mut Objective, task: Task) -> Result<(Vec<f64>, f64)> {
        let (job, date, states) = (self.job, task.dates.start, task.inputs);
        let (steering, choices) = (Steering::new(job), job.plan.survey.map.choices());
        let mut sweep = Sweep {
            pricing,
            task: &task,
            draws: (0..if job.model.noises.is_empty() { 1 } else { PRICING_DRAWS })
                .map(|_| job.draw())
                .collect(),
            inputs: steering.unforced(date, states),
            regrets: Samples::repeated(&vec![0.0; steering.options], states.count()),
        };
        self.allowed.set_weights(TRAINED, date, &task.starts[0])?;
        let mut cost = sweep.price_each(&choices, &mut self.allowed)?;
        if choices.len() > 1 {
            sweep.try_swaps(&choices, job)?;
            cost = sweep.price_each(&choices, &mut self.allowed)?;
        }
        let mut regrets = sweep.regrets;
        favour_idling(&mut regrets, &choices, &job.plan.survey.map.idle_scores(job.model));
        let typical =
            Moments::of(regrets.values.iter().copied().filter(|&regret| regret > 0.0)).mean();
        regrets
            .values
            .iter_mut()
            .filter(|regret| **regret > 0.0)
            .for_each(|regret| *regret /= typical);
        let task = Task { dates: date..date + 1, inputs: &states.beside(&regrets), ..task };
        Ok((self.classifier.minimise(&task)?.weights, cost))
    }
}

/// Charges each choice's options a little, but for its idle one. Where they tie, as when exercising pays
/// nothing, their scores would otherwise be left to chance.
fn favour_idling(regrets: &mut Samples, choices: &[Range<usize>], idle_scores: &[f64]) {
    let positive = regrets.values.iter().filter(|&&regret| regret > 0.0);
    let median = positive.map(|&regret| (regret, 1.0)).collect::<Weighted>().quantile(0.5);
    let fee = if median.is_finite() { STEADINESS * median } else { 1.0 };
    for options in choices {
        let by_score = |&a: &usize, &b: &usize| idle_scores[b].total_cmp(&idle_scores[a]);
        let idle = options.clone().min_by(by_score).expect("a choice has an option");
        for row in regrets.rows_mut().filter(|row| row[idle] >= 0.0) {
            let refund = row[idle].min(fee);
            for option in options.clone() {
                let charge = if option == idle { 0.0 } else { fee };
                row[option] += if row[option] >= 0.0 { charge - refund } else { 0.0 };
            }
        }
    }
}
