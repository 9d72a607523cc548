//! Tests whether a path's total is convex in its actions, so that a descent cannot be trapped.
//!
//! Two paths take random actions on the same noise, and a third takes the mean of those. If the total
//! is convex, the third never costs more than the mean of the two.

use costate_sdk::{Definition, Expr};

use super::{Inspection, trial::PATHS};
use crate::{
    Result,
    dynamics::{
        ActionMap, Given, Mode, Shocks, Spread, Tilt, Walker, split, split_actions, state_width,
    },
    engine::{Draw, Engine, Launch, Precision, Purpose},
    program::{Builder, Rollout, Scope, Variate},
    statistics::{Samples, Scaling},
    stepwise::Starts,
};

/// Over a long path, the convex part of a cost would outweigh any other. So after this many dates
/// the three are compared.
const MOST_DATES: usize = 32;
/// The third may cost more by this share of the cost's scale, for rounding.
const SLACK: f64 = 1e-6;

/// For a model whose actions are all levels. A path that fails says nothing.
pub(super) fn is_convex(
    inspection: &Inspection,
    map: &ActionMap,
    actions: &Scaling,
    cost_scale: f64,
) -> Result<bool> {
    let Inspection { model, ref engine, seed, .. } = *inspection;
    inspection.go_on()?;
    let (draw, count) = (Draw { seed, purpose: Purpose::Pilot, iteration: 2 }, 4 * PATHS);
    let offsets = Samples::random(draw, Variate::Normal, count, 2 * model.action_len() + 1);
    let inputs = Starts::new(engine, model, Spread::Declared)?.draw(count, draw)?.beside(&offsets);
    let program = Builder::new(&[], inputs.width).total(&Midpoint { model, map, actions })?;
    let mut runner = engine.load(&program, Precision::Float64)?;
    runner.set_inputs(&inputs.values)?;
    let dates = model.horizon.saturating_sub(MOST_DATES)..model.horizon;
    let excesses = runner.run(&Launch::new(dates, count, draw))?;
    Ok(!excesses.into_iter().any(|excess| excess.is_finite() && excess > SLACK * cost_scale))
}

/// Totals what the third path costs beyond the mean of the others.
struct Midpoint<'a> {
    model: &'a Definition,
    map: &'a ActionMap,
    actions: &'a Scaling,
}

impl Midpoint<'_> {
    fn walkers(&self, scope: &Scope, carried: Expr) -> [Walker<'_>; 3] {
        let parts = split(carried, [Walker::width(self.model); 3]);
        [0, 1, 2].map(|path| Walker::resume(self.model, scope, parts[path], Tilt::NONE))
    }
}

fn excess([first, second, third]: [Expr; 3]) -> Expr {
    third - (first + second) / 2.0
}

impl Rollout for Midpoint<'_> {
    fn carried_len(&self) -> usize {
        3 * Walker::width(self.model)
    }

    fn start(&self, scope: &Scope) -> Expr {
        Expr::concat([Walker::begin(scope.input().slice(0..state_width(self.model))); 3])
    }

    fn step(&self, scope: &Scope, carried: Expr, _: bool) -> (Expr, Expr) {
        let (model, len, walkers) =
            (self.model, self.model.action_len(), self.walkers(scope, carried));
        let input = split(scope.input(), [state_width(model), len, len, 1]);
        let jitter = scope.random(Variate::Normal, Shocks::FREE_STREAM, len) * input[3].square();
        // The two share their jitter, and on some paths they nearly agree, which shows a local fault.
        let offsets = [input[1], input[1] + input[2] * input[2].at(0).abs()];
        let [first, second] = [0, 1].map(|path| {
            let Scaling { center, scale } = self.actions;
            let levels = (offsets[path] + jitter) * &scale[..] + &center[..];
            let wishes = Given::unscaled(0.0.into(), split_actions(model, levels));
            self.map.decide(walkers[path].now, &wishes, Mode::Relaxed).action
        });
        let (actions, shocks) =
            ([first, second, (first + second) / 2.0], Shocks::draw(model, scope, Tilt::NONE));
        let steps = [0, 1, 2].map(|path| walkers[path].now.step(actions[path], &shocks));
        let costs = [0, 1, 2].map(|path| walkers[path].charge(&steps[path]));
        (Expr::concat([0, 1, 2].map(|path| walkers[path].after(&steps[path]))), excess(costs))
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        excess(self.walkers(scope, carried).map(|walker| walker.count(walker.now.terminal_cost())))
    }
}
