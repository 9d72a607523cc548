//! Whole paths on common noise, each of which holds its wishes constant.

use costate_sdk::Definition;

use super::Inspection;
use crate::{
    Result,
    dynamics::{ActionMap, Given, Mode, Paths, Spread, Tilt, split_actions, state_width},
    engine::{Draw, Engine, Launch, Precision, Purpose, Runner},
    program::{Builder, Program, Variate},
    statistics::{Moments, Samples, Scaling},
    stepwise::Starts,
};

/// The paths of one trial.
pub const PATHS: usize = 128;

pub struct Trial<'a> {
    pub model: &'a Definition,
    pub starts: Samples,
    inspection: &'a Inspection<'a>,
    program: Program,
    runner: Box<dyn Runner>,
    launch: Launch,
    /// For each path, a standard normal per action element, and then its options' scores.
    directions: Samples,
}

impl<'a> Trial<'a> {
    pub fn new(inspection: &'a Inspection<'a>, map: &ActionMap) -> Result<Self> {
        let Inspection { model, ref engine, seed, .. } = *inspection;
        let (states, actions) = (state_width(model), model.action_len());
        let width = actions + map.option_count().max(1);
        let paths = Paths::single(model, Tilt::NONE, |scope, now, _| {
            let wishes = scope.input().slice(states..states + width);
            let given = Given::unscaled(wishes.slice(actions..width), split_actions(model, wishes));
            map.decide(now, &given, Mode::Relaxed).action
        });
        let program = Builder::new(&[], states + width).total(&paths)?;
        let draw = Draw { seed, purpose: Purpose::Pilot, iteration: 0 };
        Ok(Self {
            model,
            starts: Starts::new(engine, model, Spread::Declared)?.draw(PATHS, draw)?,
            inspection,
            runner: engine.load(&program, Precision::Float64)?,
            program,
            launch: Launch::new(0..model.horizon, PATHS, draw),
            directions: Samples::random(draw, Variate::Normal, PATHS, width),
        })
    }

    /// Each path's total cost, when it proposes `level(element, direction)` for each element.
    pub fn totals(&mut self, level: impl Fn(usize, f64) -> f64) -> Result<Vec<f64>> {
        self.inspection.go_on()?;
        let mut wishes = self.directions.clone();
        for row in wishes.rows_mut() {
            let levels = row[..self.model.action_len()].iter_mut().enumerate();
            levels.for_each(|(element, wish)| *wish = level(element, *wish));
        }
        self.runner.set_inputs(&self.starts.beside(&wishes).values)?;
        self.runner.run(&self.launch)
    }

    /// The lower quartile of how far a random offset, on the scale of `actions`, moves a path's total.
    pub fn cost_scale(&mut self, actions: &Scaling) -> Result<f64> {
        let Scaling { center, scale } = actions;
        let still = self.totals(|element, _| center[element])?;
        let moved =
            self.totals(|element, direction| center[element] + scale[element] * direction)?;
        let changes = still.iter().zip(moved).map(|(still, moved)| (moved - still).abs());
        Ok(quantile(changes.filter(|change| change.is_finite()), 4))
    }

    /// The spread of the totals under such offsets, and float32's median error as a share of it.
    pub fn spread_and_error(mut self, actions: &Scaling) -> Result<(f64, f64)> {
        let level = |element: usize, direction| {
            actions.center[element] + actions.scale[element] * direction
        };
        let exact = self.totals(level)?;
        self.runner = self.inspection.engine.load(&self.program, Precision::Float32)?;
        let pairs = exact.iter().zip(self.totals(level)?).filter(|(exact, _)| exact.is_finite());
        let error = quantile(pairs.map(|(exact, rough)| (exact - rough).abs().min(f64::MAX)), 2);
        let spread = Moments::of_finite(&exact).scale(Precision::Float64);
        Ok((spread, error / spread))
    }
}

/// The value that one in `every` lies below, or zero if there is none.
fn quantile(values: impl Iterator<Item = f64>, every: usize) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / every).copied().unwrap_or(0.0)
}
