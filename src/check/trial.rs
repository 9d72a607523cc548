//! Whole paths on common noise, each of which holds its wishes constant.

use std::ops::Range;

use costate_sdk::{Definition, Expr};

use super::Inspection;
use crate::{
    Result,
    dynamics::{ActionMap, Mode, Paths, Spread, Wishes, split_actions, state_width},
    engine::{Draw, Engine, Launch, Precision, Purpose, Runner},
    program::{Builder, Program, Variate},
    statistics::{Moments, Samples, Scaling},
    stepwise::Starts,
};

/// The paths of one trial.
pub const PATHS: usize = 128;

/// Wishes that are given outright.
pub struct Given {
    pub scores: Expr,
    pub levels: Vec<Expr>,
}

impl Wishes for Given {
    fn scores(&self, options: Range<usize>) -> Expr {
        self.scores.slice(options)
    }

    fn level(&self, action: usize, _: &[Expr]) -> [Expr; 2] {
        [self.levels[action], 1.0.into()]
    }
}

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
        let paths = Paths::single(model, |scope, now, _| {
            let wishes = scope.input().slice(states..states + width);
            let given = Given {
                scores: wishes.slice(actions..width),
                levels: split_actions(model, wishes),
            };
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

    /// Float32's median error in a path's total, as a share of the totals' spread.
    pub fn float32_error(mut self, actions: &Scaling) -> Result<f64> {
        let level = |element: usize, direction| {
            actions.center[element] + actions.scale[element] * direction
        };
        let exact = self.totals(level)?;
        self.runner = self.inspection.engine.load(&self.program, Precision::Float32)?;
        let pairs = exact.iter().zip(self.totals(level)?).filter(|(exact, _)| exact.is_finite());
        let mut errors: Vec<f64> =
            pairs.map(|(exact, rough)| (exact - rough).abs().min(f64::MAX)).collect();
        errors.sort_by(f64::total_cmp);
        let spread = Moments::of(exact.into_iter().filter(|total| total.is_finite()));
        Ok(errors
            .get(errors.len() / 2)
            .map_or(0.0, |error| error / spread.scale(Precision::Float64)))
    }
}
