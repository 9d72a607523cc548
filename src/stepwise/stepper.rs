//! Steps many paths at once under a policy, with exploration.

use costate_sdk::{Definition, Expr};

use super::Records;
use crate::{
    Result,
    dynamics::{
        ActionMap, Shocks, Situation, Spread, Tilt, draw_contexts, split_actions, state_width,
    },
    engine::{Draw, Engine, Launch, Precision, Runner},
    program::{Builder, Storage, Variate},
    statistics::Samples,
};

const POLICY: usize = 0;
/// The bank with the exploration's level, and then each action element's scale.
const REACH: usize = 1;
/// At full exploration, this share of steps picks its options at random.
const RANDOM_PICKS: f64 = 0.3;

/// What exploration adds to a policy's wishes.
#[derive(Clone, Copy)]
pub struct Nudge {
    /// To the score of each option.
    pub scores: Expr,
    /// To the proposal for each element of the action.
    pub levels: Expr,
}

impl Nudge {
    /// More than any score. An option with this bonus is taken if it is feasible.
    pub const FORCE: f64 = 1e6;

    /// No exploration.
    pub fn none() -> Self {
        Self { scores: 0.0.into(), levels: 0.0.into() }
    }

    /// What is added to each declared action's proposal.
    pub fn by_action(self, model: &Definition) -> Vec<Expr> {
        match self.levels.len() {
            1 => vec![self.levels; model.actions.len()],
            _ => split_actions(model, self.levels),
        }
    }
}

/// How far exploration goes.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    /// From 0 for none to 1 for full.
    pub level: f64,
    /// The scale of each element of the action.
    pub scales: &'a [f64],
    /// Each path's own lasting offsets, from [`Stepper::offsets`].
    pub offsets: &'a Samples,
}

/// A compiled exploring step.
pub struct Stepper<'a> {
    model: &'a Definition,
    runner: Box<dyn Runner>,
    offsets_width: usize,
}

impl<'a> Stepper<'a> {
    /// For the policy that `act` traces, which has `weight_count` weights in the first bank.
    pub fn new(
        (engine, precision): (&dyn Engine, Precision),
        (model, tilt): (&'a Definition, Tilt),
        map: &ActionMap,
        weight_count: usize,
        act: impl FnOnce(Situation, Nudge) -> Expr,
    ) -> Result<Self> {
        let (states, actions) = (state_width(model), model.action_len());
        let width = actions + map.option_count().max(1);
        let banks = [Storage::shared(weight_count), Storage::shared(1 + actions)];
        let program = Builder::new(&banks, states + width).function(|scope| {
            // Jitter alone averages out along a path. A lasting offset reaches distant states.
            let jitter = scope.random(Variate::Normal, Shocks::FREE_STREAM, width);
            let level = Expr::weights(REACH, 0, 1);
            let wander = 0.7 * level * (jitter + scope.input().slice(states..states + width));
            let at_random =
                scope.random(Variate::Uniform, Shocks::FREE_STREAM + 1, 1).lt(RANDOM_PICKS * level);
            let nudge = Nudge {
                levels: wander.slice(0..actions) * Expr::weights(REACH, 1, actions),
                scores: wander.slice(actions..width) * at_random.select(Nudge::FORCE, 1.0),
            };
            let now = Situation::of_input(model, scope);
            let action = act(now, nudge);
            Records::row(now, action, now.step(action, &Shocks::draw(model, scope, tilt)))
        })?;
        Ok(Self { model, runner: engine.load(&program, precision)?, offsets_width: width })
    }

    /// Lasting offsets for `count` paths.
    pub fn offsets(&self, draw: Draw, count: usize) -> Samples {
        Samples::random(draw, Variate::Normal, count, self.offsets_width)
    }

    /// One step from each of `states`.
    pub fn step(
        &mut self,
        date: usize,
        weights: &[f64],
        states: &Samples,
        reach: Reach,
        draw: Draw,
    ) -> Result<Records<'a>> {
        self.runner.set_weights(POLICY, date, weights)?;
        self.runner.set_weights(REACH, date, &[&[reach.level], reach.scales].concat())?;
        self.runner.set_inputs(&states.beside(reach.offsets).values)?;
        let values = self.runner.run(&Launch::new(date..date + 1, states.count(), draw))?;
        Ok(Records::new(self.model, date, values))
    }
}

/// The model's start and contexts, which may be random, compiled.
pub struct Starts {
    runner: Box<dyn Runner>,
    width: usize,
}

impl Starts {
    /// In float64, so that a fixed start is exact.
    pub fn new(engine: &dyn Engine, model: &Definition, spread: Spread) -> Result<Self> {
        let program = Builder::new(&[], 0).function(|scope| {
            Situation::start(model, scope, &draw_contexts(model, scope, spread))
        })?;
        Ok(Self { runner: engine.load(&program, Precision::Float64)?, width: state_width(model) })
    }

    /// `count` states.
    pub fn draw(&mut self, count: usize, draw: Draw) -> Result<Samples> {
        Ok(Samples { width: self.width, values: self.runner.run(&Launch::new(0..1, count, draw))? })
    }
}
