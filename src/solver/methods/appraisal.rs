//! Fits the value that a finished policy is served with.
//!
//! The hybrids' networks will not do. They know an earlier policy, count penalties, and skip date
//! 0. So one more backward pass, which moves no policy, refits them to what is really paid.

use costate_sdk::{Definition, Expr};

use super::{Later, ValueNetwork, hybrid::LATER, hybrid_now::TARGET_DRAWS, value::Regression};
use crate::{
    Result,
    check::Grid,
    dynamics::{Mode, Shocks, Situation, state_width},
    engine::{Launch, Runner},
    policy::{Value, Weights},
    program::{Builder, Scope, TRAINED},
    solver::{
        Decider, Network, Skip, budget::Metered, explore::Explorer, fit::Subject, job::Job,
        tuning::VALUE_REACH,
    },
    statistics::{Moments, Samples},
};

/// The value of following `policy`, fitted on the explorer's states.
///
/// Each date's mean error would be handed down to all before it, and add up. So each network is
/// shifted to have none on that date's `visited` states, which the policy reaches from the start.
pub fn appraise(
    job: &Job,
    explorer: &Explorer,
    decider: &dyn Decider,
    policy: &[Vec<f64>],
    visited: &[Samples],
) -> Result<Value> {
    let shape = job.plan.shape(job.model, Skip::Quadratic);
    let (hybrids, lots) = (Network::new(&shape, 1, 0), shape.served().grids);
    let mut values = Regression::new(job, Subject::ServedValue, has_true_slopes(job))?;
    // Nothing flees from a finished policy's value, so it needs no fence.
    let network = ValueNetwork { fence: None, reach: VALUE_REACH, ..values.network.clone() };
    for start in job.values.borrow_mut().iter_mut().flatten() {
        *start = network.network.adopt(&hybrids, start);
    }
    let mut last = targets(job, decider, &values, Later::Terminal)?;
    let mut earlier = targets(job, decider, &values, Later::Network(&network))?;
    let estimate = |scope: &Scope| network.at(TRAINED, Situation::of_input(job.model, scope));
    let builder = Builder::new(&[network.bank()], state_width(job.model));
    let mut estimates = job.load(&builder.function(estimate)?)?;
    let mut fitted = vec![Vec::new(); policy.len()];
    for (date, weights) in policy.iter().enumerate().rev() {
        job.share_time(date + 1);
        let runner = match fitted.get(date + 1) {
            Some(later) => earlier.set_weights(LATER, date, later).map(|()| &mut earlier)?,
            None => &mut last,
        };
        let run = |runner: &mut Metered, weights: &[f64], states: &Samples| {
            runner.set_weights(TRAINED, date, weights)?;
            runner.set_inputs(&states.values)?;
            runner.run(&Launch::new(date..date + 1, states.count(), job.draw()))
        };
        let (states, visited) = (explorer.states(date), &visited[date]);
        let cost = values.fit(date, states, run(runner, weights, states)?)?;
        let mut own = values.latest[..network.bank().len].to_vec();
        let (paid, guessed) = (run(runner, weights, visited)?, run(&mut estimates, &own, visited)?);
        let paid = paid.iter().step_by(paid.len() / guessed.len());
        let errors = paid.zip(&guessed).map(|(paid, guessed)| paid - guessed);
        network
            .network
            .shift_output(&mut own, Moments::of(errors.filter(|it| it.is_finite())).mean());
        fitted[date] = own;
        job.finish_date(date, cost)?;
    }
    let weights = Weights::by_date(fitted, job.plan.precision);
    let network = ValueNetwork { reach: f64::INFINITY, ..network };
    let estimate = |now: Situation| served(&network, &lots, now);
    Value::trace(job.model, weights, estimate)
}

/// Whether a path's derivative is the value's. It misses what rounding does, and what a choice
/// loses when a requirement forbids an option or a lot no longer fits.
fn has_true_slopes(job: &Job) -> bool {
    let (model, survey) = (job.model, &job.plan.survey);
    let chooses_freely =
        model.requirements.is_empty() && !survey.grids.iter().any(|grid| grid.lot.is_some());
    survey.is_smooth
        && survey.is_differentiable
        && (survey.map.option_count() == 0 || chooses_freely)
}

/// From a state to the cost of one step as it is taken in use, plus the `later` value.
fn targets<'a>(
    job: &Job<'a>,
    decider: &dyn Decider,
    values: &Regression,
    later: Later,
) -> Result<Metered<'a>> {
    let unpenalised = &Definition { constraints: Vec::new(), ..job.model.clone() };
    let builder = later.builder(decider.weight_count(), state_width(job.model));
    job.load(&builder.function(|scope| {
        let now = Situation::of_input(unpenalised, scope);
        let action = decider.action(now, Mode::Exact);
        let draws = Shocks::pairs(now.model, scope, TARGET_DRAWS, job.step_tilt());
        let term = |shocks| later.cost(now, action, shocks) / draws.len() as f64;
        values.target(now.state, draws.iter().map(term))
    })?)
}

/// The network's value, whose slope along each grid is the difference over a lot on either side.
/// The network's own slope would leave out its table, which has none.
fn served(network: &ValueNetwork, grids: &[Grid], now: Situation) -> Expr {
    let at = |state| network.at(TRAINED, Situation { state, ..now });
    let (still, positions) = (now.state.stop_gradient(), Expr::positions(now.state.len()));
    let (mut state, mut slopes) = (now.state, Expr::from(0.0));
    for &Grid { element, low, step, cells, lot } in grids {
        let is_own = positions.eq(element as f64);
        let cell = ((still.at(element) - low) / step).round();
        let reach = lot.unwrap_or(1) as f64;
        let [down, up] = [0, cells - 1].map(|end| step * (cell - end as f64).abs().min(reach));
        let [below, above] = [-down, up].map(|by| at(is_own.select(still + by, still)));
        state = is_own.select(still, state);
        slopes += (above - below).stop_gradient() / (down + up) * (now.state - still).at(element);
    }
    at(state) + slopes
}
