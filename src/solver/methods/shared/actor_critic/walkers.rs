//! Simulates many paths at once, each at a date of its own, and some with exploration.

use costate_sdk::Expr;

use super::{
    critic::Critic,
    experience::{Experience, Step},
};
use crate::{
    Error, Result,
    dynamics::{Expectation, Mode, Shocks, Situation, observed_width, state_width},
    engine::{Draw, Launch, Runner},
    program::{Builder, Program, Storage, Variate},
    solver::{
        Decider,
        explore::Explorer,
        job::Job,
        methods::shared::network::SharedNetwork,
        tuning::{FROM_THE_START, LONGEST_WALK, WINDOW},
    },
    statistics::{Samples, Scaling},
    stepwise::Nudge,
};

/// The numbers that [`program`] outputs before the next state and what networks see of this one.
const SCALARS: usize = 5;
/// The draws of the noise that the price of the policy's own action averages.
const DRAWS: usize = 4;
/// The uniform numbers that place a new walker.
const DICE: usize = 6;

/// From a state, its date and a nudge, to the price of the policy's own action there and the step
/// that the nudged action takes.
pub fn program(job: &Job, actor: &SharedNetwork, critic: &Critic) -> Result<Program> {
    let (model, len) = (job.model, state_width(job.model));
    let (first_score, width) = (len + 1 + model.action_len(), len + 1 + nudge_width(job));
    let banks = [Storage::shared(actor.controller.weight_count()), critic.bank()];
    Builder::new(&banks, width).function(|scope| {
        let (row, now) = (scope.input(), Situation::of_dated_input(model, scope));
        let (levels, scores) = (row.slice(len + 1..first_score), row.slice(first_score..width));
        let [own, taken] = [Nudge::none(), Nudge { levels, scores }]
            .map(|nudge| actor.decide(now, nudge, Mode::Exact).action);
        let price =
            critic.price(actor, now, own, &Expectation::new(model, scope, DRAWS, job.step_tilt()));
        let step = now.step(taken, &Shocks::apart(model, scope, job.path_tilt()));
        let is_own = own.eq(taken).all().indicator();
        // A dead end that has a price is a state like any other.
        let unmet = if job.plan.caution > 0 { 0.0.into() } else { now.unmet(taken) };
        let goes_on = step.goes_on * unmet.eq(0.0).indicator();
        let scalars = [price.cost, price.continuation, critic.at(actor, now), is_own, goes_on];
        Expr::concat(scalars.into_iter().chain([step.next, now.observed()]))
    })
}

fn nudge_width(job: &Job) -> usize {
    job.model.action_len() + job.plan.survey.map.option_count().max(1)
}

/// How far the walkers that explore do so.
#[derive(Clone, Copy)]
pub enum Exploration {
    /// For some of their steps, each by a level up to this, where 1 is full.
    UpTo(f64),
    /// In full and for all their steps, as a reward may lie beyond where any path has been.
    Utmost,
}

/// Paths under way, which begin at the explorer's states.
pub struct Walkers<'a> {
    job: &'a Job<'a>,
    explorer: &'a Explorer<'a>,
    exploration: Exploration,
    /// That of the explorer's states.
    scaling: Scaling,
    all: Vec<Walker>,
}

/// One path. For its first steps it may explore, by a random linear feedback of its own. Noise that
/// is drawn afresh at each step would average out, and a constant push never builds up a swing.
#[derive(Clone, Default)]
struct Walker {
    /// Empty if it has ended.
    state: Vec<f64>,
    date: usize,
    steps_left: usize,
    exploring_steps: usize,
    /// The size of its nudges to levels, and the share of steps in which it forces options.
    level: f64,
    /// Numbers of order one: a gain on each state element, and then for each nudge a constant and a
    /// weight on the sum of those.
    feedback: Vec<f64>,
}

impl<'a> Walkers<'a> {
    pub fn new(
        job: &'a Job<'a>,
        explorer: &'a Explorer<'a>,
        count: usize,
        exploration: Exploration,
    ) -> Self {
        let some = (0..job.model.horizon).flat_map(|date| explorer.states(date).rows().take(64));
        let scaling = Samples::from_rows(state_width(job.model), some).scaling(job.plan.precision);
        Self { job, explorer, exploration, scaling, all: vec![Walker::default(); count] }
    }

    /// Takes a window of steps with [`program`], on consecutive draws from the `first`.
    pub fn run(&mut self, runner: &mut dyn Runner, first: Draw) -> Result<Experience> {
        let (model, count) = (self.job.model, self.all.len());
        let [mut states, mut seen] = [state_width(model), observed_width(model)]
            .map(|width| Samples { width, values: Vec::new() });
        let mut steps = Vec::new();
        for iteration in first.iteration..first.iteration + WINDOW as u64 {
            let (draw, mut inputs) = (Draw { iteration, ..first }, Vec::new());
            self.restart(draw);
            for walker in &self.all {
                states.values.extend(&walker.state);
                inputs.extend(walker.state.iter().chain([&(walker.date as f64)]));
                self.nudge(walker, &mut inputs);
            }
            runner.set_inputs(&inputs)?;
            // The program reads no date. This one keeps its noise apart from the gradient steps'.
            let outputs = runner.run(&Launch::new(1..2, count, draw))?;
            let rows = outputs.chunks(SCALARS + states.width + seen.width);
            for (walker, row) in self.all.iter_mut().zip(rows) {
                let (step, observed) = row.split_at(SCALARS + states.width);
                steps.push(walker.advance(step, model.horizon));
                seen.values.extend(observed.iter().filter(|_| iteration % 4 == 0));
            }
        }
        if let Some(failed) = steps.first().filter(|_| !steps.iter().any(Step::is_sound)) {
            let advice = "look for a cost that is undefined in many states".into();
            return Err(Error::Diverged {
                date: failed.date,
                quantity: "the cost to go".into(),
                advice,
            });
        }
        let scaling = seen.finite().scaling(self.job.plan.precision);
        Ok(Experience { steps, states, scaling, walkers: count, discount: model.discount })
    }

    /// Begins a new path in place of each that has ended. Half of them explore.
    fn restart(&mut self, draw: Draw) {
        let (horizon, width) = (self.job.model.horizon, state_width(self.job.model));
        let ended: Vec<_> = self.all.iter_mut().filter(|walker| walker.state.is_empty()).collect();
        let numbers = DICE + width + 2 * nudge_width(self.job);
        let rows = Samples::random(draw, Variate::Uniform, ended.len(), numbers);
        for (walker, row) in ended.into_iter().zip(rows.rows()) {
            let (&[is_late, date, state, steps, exploring, level], rest) =
                row.split_first_chunk::<DICE>().expect("a row has its dice");
            let roll = |die: f64, sides: usize| ((die * sides as f64) as usize).min(sides - 1);
            walker.date = if is_late < FROM_THE_START { 0 } else { roll(date, horizon) };
            let states = self.explorer.states(walker.date);
            walker.state.extend(&states.values[roll(state, states.count()) * width..][..width]);
            walker.steps_left = 1 + roll(steps, LONGEST_WALK);
            (walker.exploring_steps, walker.level) = match self.exploration {
                Exploration::UpTo(most) => (
                    1 + roll(exploring.powi(2), walker.steps_left.min(horizon)),
                    most * (2.0 * level - 1.0).max(0.0),
                ),
                Exploration::Utmost => (walker.steps_left, level.round()),
            };
            walker.feedback = rest.iter().map(|uniform| 3.0 * uniform - 1.5).collect();
        }
    }

    /// Adds a walker's nudge to `row`.
    fn nudge(&self, walker: &Walker, row: &mut Vec<f64>) {
        let (gains, pushes) = walker.feedback.split_at(walker.state.len());
        if walker.exploring_steps == 0 || walker.level == 0.0 {
            return row.resize(row.len() + pushes.len() / 2, 0.0);
        }
        let Scaling { center, scale } = &self.scaling;
        let terms = (0..gains.len()).map(|i| gains[i] * (walker.state[i] - center[i]) / scale[i]);
        let signal = (terms.sum::<f64>() / (gains.len() as f64).sqrt()).clamp(-2.0, 2.0);
        let is_forced = (walker.level * walker.exploring_steps as f64).fract() < walker.level;
        let scales = self.explorer.action_scaling().scale.iter().map(|scale| scale * walker.level);
        let scales = scales.chain(std::iter::repeat(if is_forced { Nudge::FORCE } else { 0.0 }));
        let pushes = pushes.chunks(2).map(|push| push[0] + push[1] * signal);
        row.extend(pushes.zip(scales).map(|(push, scale)| push * scale));
    }
}

impl Walker {
    /// Moves on by one output of [`program`].
    fn advance(&mut self, row: &[f64], horizon: usize) -> Step {
        let (&[cost, continuation, value, is_own, goes_on], next) =
            row.split_first_chunk::<SCALARS>().expect("an output has its scalars");
        let date = self.date;
        (self.date, self.steps_left) = (date + 1, self.steps_left - 1);
        self.exploring_steps = self.exploring_steps.saturating_sub(1);
        let is_sound = row.iter().all(|number| number.is_finite());
        let lives = is_sound && goes_on > 0.0 && self.date < horizon && self.steps_left > 0;
        self.state.clear();
        self.state.extend(next.iter().filter(|_| lives));
        Step { date, cost, value, continuation, leads_on: lives && is_own > 0.0 }
    }
}
