//! Finite actions, as classification (section 3.4.1 of the paper).
//!
//! Any method can price an option: force it, and measure the method's loss on common noise. Each
//! option's regret in each training state is found that way, once. A softmax over the scores then
//! minimises the expected regret, and the policy acts by argmax.
//!
//! Several choices are priced one at a time, with the others held at the best found so far. The
//! work grows with the number of options, not with their combinations.

use std::ops::Range;

use costate_sdk::Expr;

use crate::{
    Result,
    dynamics::{Decided, Mode, Situation, state_width},
    engine::{Draw, Launch, Runner},
    program::{Builder, Scope, Storage, TRAINED, Variate},
    simulate::Nudge,
    solver::{
        fit::{Objective, Subject, Task, banks},
        job::Job,
        plan::knob,
    },
    statistics::{Moments, Samples},
};

/// More than any score. An option with this bonus is taken if it is feasible.
const FORCE: f64 = 1e6;

/// The input of a method's loss: a state and, if the model has choices, a bonus for each option and
/// the date at which the bonuses apply.
#[derive(Clone, Copy)]
pub struct Steering<'a> {
    job: &'a Job<'a>,
    options: usize,
}

impl<'a> Steering<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, options: job.plan.survey.map.option_count() }
    }

    pub fn width(self) -> usize {
        state_width(self.job.model) + if self.options > 0 { self.options + 1 } else { 0 }
    }

    /// The policy's decision, under the bonuses of the sample's input.
    pub fn decide(self, scope: &Scope, now: Situation, trained: bool) -> Decided {
        let (input, last) = (scope.input(), self.width() - 1);
        let bonuses =
            || now.date.eq(input.at(last)).select(input.slice(last - self.options..last), 0.0);
        let nudge = Nudge {
            scores: if self.options > 0 { bonuses() } else { 0.0.into() },
            levels: 0.0.into(),
        };
        self.job.controller.decide(now, nudge, if trained { Mode::Trained } else { Mode::Relaxed })
    }

    /// Inputs for training levels. Every other one forces an option, so that the levels are good
    /// under options that the policy does not yet favour.
    pub fn varied(self, date: usize, states: &Samples) -> Samples {
        let mut inputs = self.unforced(date, states);
        for (row, option) in inputs.rows_mut().step_by(2).zip((0..self.options).cycle()) {
            row[states.width + option] = FORCE;
        }
        inputs
    }

    fn unforced(self, date: usize, states: &Samples) -> Samples {
        let tail = [vec![0.0; self.options], vec![date as f64]].concat();
        if self.options > 0 {
            states.beside(&Samples::repeated(&tail, states.count()))
        } else {
            states.clone()
        }
    }
}

/// Trains the network that scores options.
pub struct Chooser<'a> {
    job: &'a Job<'a>,
    /// From a steering input to a 1 or 0 for each option.
    allowed: Box<dyn Runner>,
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
            let scores = job.controller.scores(Situation::of_input(model, scope));
            let regrets = scope.input().slice(state_width(model)..width);
            let of_choice = |options: &Range<usize>| {
                let (scores, regrets) =
                    (scores.slice(options.clone()), regrets.slice(options.clone()));
                loss(regrets.ge(0.0).select(scores, -FORCE), regrets.max(0.0))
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
            draws: (0..if job.model.noises.is_empty() { 1 } else { knob("REP", 2.0) as usize }).map(|_| job.draw()).collect(),
            inputs: steering.unforced(date, states),
            regrets: Samples::repeated(&vec![0.0; steering.options], states.count()),
        };
        self.allowed.set_weights(TRAINED, date, &task.starts[0])?;
        let mut cost = sweep.price_each(&choices, &mut *self.allowed)?;
        if choices.len() > 1 {
            sweep.try_swaps(&choices, job)?;
            cost = sweep.price_each(&choices, &mut *self.allowed)?;
        }
        let mut regrets = sweep.regrets;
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

/// The search for each state's best options.
struct Sweep<'s, 'a> {
    pricing: &'s mut Objective<'a>,
    task: &'s Task<'s>,
    /// The noise that every option is priced on.
    draws: Vec<Draw>,
    /// Steering inputs that force the best options so far.
    inputs: Samples,
    regrets: Samples,
}

impl Sweep<'_, '_> {
    /// Prices each choice in turn, and returns the mean cost of the best options.
    fn price_each(&mut self, choices: &[Range<usize>], allowed: &mut dyn Runner) -> Result<f64> {
        let (date, mut cost) = (self.task.dates.start, 0.0);
        for options in choices {
            allowed.set_inputs(&self.inputs.values)?;
            let values = allowed.run(&Launch::new(date..date + 1, self.inputs.count(), self.draws[0]))?;
            cost = self.price(options, &Samples { width: self.regrets.width, values })?;
        }
        Ok(cost)
    }

    /// Changing one choice at a time stalls where two must change together. So each state also
    /// tries two changes at random, and the options that another state has settled on, by turns.
    fn try_swaps(&mut self, choices: &[Range<usize>], job: &Job) -> Result<()> {
        let (first_bonus, count) = (self.task.inputs.width, self.inputs.count());
        let mut least = self.mean_losses()?;
        for turn in 0..knob("SWAPS", 4.0) as usize * choices.len() {
            let (best, dice) = (self.inputs.clone(), Samples::random(job.draw(), Variate::Uniform, count, 4));
            for (input, dice) in self.inputs.rows_mut().zip(dice.rows()) {
                let (bonuses, roll) = (&mut input[first_bonus..], |die: usize, sides: usize| (dice[die] * sides as f64) as usize);
                if turn % 2 == 1 {
                    bonuses.copy_from_slice(&best.values[roll(0, count) * best.width..][first_bonus..best.width]);
                    continue;
                }
                for die in [0, 2] {
                    let options = &mut bonuses[choices[roll(die, choices.len())].clone()];
                    options.rotate_right(1 + roll(die + 1, options.len() - 1));
                }
            }
            let losses = self.mean_losses()?;
            for ((input, best), (least, loss)) in self.inputs.rows_mut().zip(best.rows()).zip(least.iter_mut().zip(losses)) {
                if loss < *least { *least = loss } else { input.copy_from_slice(best) }
            }
        }
        Ok(())
    }

    /// Prices the options of one choice, notes their regrets, forces the best from now on, and
    /// returns its mean cost.
    fn price(&mut self, options: &Range<usize>, allowed: &Samples) -> Result<f64> {
        let first_bonus = self.task.inputs.width;
        let force = |row: &mut [f64], chosen: usize| {
            options.clone().for_each(|option| row[first_bonus + option] = if option == chosen { FORCE } else { 0.0 });
        };
        let mut costs = Vec::new();
        for option in options.clone() {
            self.inputs.rows_mut().for_each(|row| force(row, option));
            costs.push(self.mean_losses()?);
        }
        let mut least = Vec::new();
        for (index, ((input, regrets), allowed)) in
            self.inputs.rows_mut().zip(self.regrets.rows_mut()).zip(allowed.rows()).enumerate()
        {
            let cost = |option: usize| {
                Some(costs[option - options.start][index])
                    .filter(|cost| allowed[option] > 0.0 && cost.is_finite())
            };
            let priced = options.clone().filter_map(|option| Some((option, cost(option)?)));
            let Some((best, lowest)) = priced.min_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
            options.clone().for_each(|option| {
                regrets[option] = cost(option).map_or(-1.0, |cost| cost - lowest)
            });
            force(input, best);
            least.push(lowest);
        }
        Ok(Moments::of(least.into_iter()).mean())
    }

    fn mean_losses(&mut self) -> Result<Vec<f64>> {
        let (Task { dates, starts, .. }, mut means) = (self.task, vec![0.0; self.inputs.count()]);
        for &draw in &self.draws {
            let losses = self.pricing.losses(dates.clone(), &starts[0], &self.inputs, draw)?;
            means
                .iter_mut()
                .zip(losses)
                .for_each(|(mean, loss)| *mean += loss / self.draws.len() as f64);
        }
        Ok(means)
    }
}

/// The softmax's expected regret, Σ pᵢ·rᵢ, plus a share of its [`overconfidence`].
fn soft_regret(scores: Expr, regrets: Expr) -> Expr {
    regrets.dot((scores - scores.log_sum_exp()).exp()) * knob("EX", 1.0) + knob("CE", 0.2) * overconfidence(scores, regrets) + knob("RG", 0.5) * misfit(scores, regrets)
}

/// The regret of the option picked, plus enough [`overconfidence`] to show progress that has not
/// yet changed a pick.
fn hard_regret(scores: Expr, regrets: Expr) -> Expr {
    regrets.pick(scores.argmax()) + knob("HC", 0.05) * overconfidence(scores, regrets)
}

/// Σ -rᵢ·ln(1 - pᵢ). Like the expected regret it favours the best option, but it keeps its gradient
/// where the softmax is sure and wrong, as a warm start from another date often is.
fn overconfidence(scores: Expr, regrets: Expr) -> Expr {
    let (is_first, all) = (Expr::positions(scores.len()).eq(scores.argmax()), scores.log_sum_exp());
    let without_first = is_first.select(-2.0 * FORCE, scores).log_sum_exp() - all;
    -regrets.dot(is_first.select(without_first, (1.0 - (scores - all).exp()).ln()))
}

/// The squared error of each option's score, below the first, as an estimate of its extra regret.
/// Every state then says something of where a boundary lies, not only those on its wrong side. The
/// weights favour close calls, and depend on the scores alone, so noise in a regret brings no bias.
fn misfit(scores: Expr, regrets: Expr) -> Expr {
    let gaps = (scores.largest() - scores) / knob("KAPPA", 8.0);
    let errors = gaps - (regrets - regrets.pick(scores.argmax()));
    scores.gt(-FORCE).select(errors.square() / (gaps.stop_gradient() + knob("HUB", 0.1)), 0.0).sum()
}
