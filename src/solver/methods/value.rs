//! Value networks, and their regression on costs to go.

use costate_sdk::{Expr, graph::Binary};

use crate::{
    Error, Result,
    dynamics::{Situation, state_width},
    program::{Builder, Scope, Storage, TRAINED, differentiate},
    solver::{
        Network, Skip, ValueLoss,
        fit::{Objective, Subject, Task, Trainee, banks, gradient_limit},
        job::Job,
        tuning::{STEEPEST_SLOPE, TRUSTED_MARGIN},
    },
    statistics::{Samples, Scaling},
};

/// A network from a state to its cost to go.
#[derive(Clone)]
pub struct ValueNetwork {
    /// The network itself.
    pub network: Network,
    /// If the weights end with the lowest and the highest state that is trusted, the state's length.
    pub fence: Option<usize>,
    /// How many deviations of its targets an estimate may lie from their mean.
    pub reach: f64,
}

impl ValueNetwork {
    /// The value of a situation, with the weights of `bank`.
    ///
    /// A policy would flee to wherever the network extrapolates a low cost. So beyond the fence the
    /// network is held still, and the value rises with the square of the distance.
    pub fn at(&self, bank: usize, now: Situation) -> Expr {
        let Self { network, fence, reach } = self;
        let [center, scale] = network.output_scaling(bank);
        let raw = match *fence {
            None => network.raw(bank, now.observed()),
            Some(len) => {
                let [low, high] =
                    [0, len].map(|start| Expr::weights(bank, network.end() + start, len));
                let state = now.state.clamp(low, high);
                let beyond = (now.state - state) * network.inverse_input_scale(bank).slice(0..len);
                network.raw(bank, Situation { state, ..now }.observed()) + beyond.norm_squared()
            }
        };
        now.truncate(center + scale * raw.clamp(-reach, *reach))
    }

    /// The bank that holds one date's weights.
    pub fn bank(&self) -> Storage {
        Storage::shared(self.network.end() + 2 * self.fence.unwrap_or(0))
    }
}

/// Fits each date's value network.
///
/// Where the model has no jumps, the targets' gradients can be fitted too. A level is steered by the
/// value's gradient alone, and each sample then gives a number per state in place of one.
pub struct Regression<'a> {
    job: &'a Job<'a>,
    pub network: ValueNetwork,
    objective: Objective<'a>,
    with_gradients: bool,
    /// The weights of the date fitted last, with their fence.
    pub latest: Vec<f64>,
}

impl<'a> Regression<'a> {
    pub fn new(job: &'a Job<'a>, subject: Subject, with_gradients: bool) -> Result<Self> {
        let Job { model, plan, .. } = *job;
        let shape = plan.shape(model, Skip::Quadratic);
        // Only squares give the mean that is served.
        let (shape, kind) = match subject {
            Subject::ServedValue => (shape.served(), ValueLoss::Squared),
            _ => (shape, plan.settings.value_loss),
        };
        let network = Network::new(&shape, 1, 0);
        let input_len = 1 + state_width(model) * if with_gradients { 2 } else { 1 };
        let builder = || Builder::new(&banks(Storage::shared(network.end()), &[]), input_len);
        let loss =
            |scope: &Scope| error(&network, Situation::of_input(model, scope), scope.input(), kind);
        let objective =
            Objective::new(job, subject, &builder().function(loss)?, &builder().gradient(loss)?)?;
        let fence = plan.survey.map.has_levels().then_some(state_width(model));
        let network = ValueNetwork { network, fence, reach: f64::INFINITY };
        Ok(Self { job, network, objective, with_gradients, latest: Vec::new() })
    }

    /// What a program must output to be a target, given the terms of the cost to go from `state`.
    pub fn target(&self, state: Expr, terms: impl Iterator<Item = Expr>) -> Expr {
        let slope = |term| differentiate(&[(term, 1.0.into())], &[state], None).inputs[0];
        terms
            .map(|term| if self.with_gradients { Expr::concat([term, slope(term)]) } else { term })
            .sum()
    }

    /// Fits the network of `date` to the [targets](Self::target) of these states, and returns
    /// their mean.
    pub fn fit(&mut self, date: usize, states: &Samples, targets: Vec<f64>) -> Result<f64> {
        let targets = Samples { width: targets.len() / states.count(), values: targets };
        let all = states.beside(&targets);
        let inputs =
            &Samples::from_rows(all.width, all.rows().filter(|row| row[states.width].is_finite()));
        if inputs.count() < states.count() / 2 {
            let advice = "look for a cost that is undefined in many states".into();
            return Err(Error::Diverged { date, quantity: "the cost to go".into(), advice });
        }
        let values = inputs.column(states.width);
        let outputs = Scaling {
            center: vec![values.mean()],
            scale: vec![values.scale(self.job.plan.precision)],
        };
        let trainee = &Trainee(vec![(&self.network.network, outputs)]);
        let mut fitted = self.job.values.borrow_mut();
        let (own, later) = (fitted[date].as_ref(), fitted[date + 1].as_ref());
        let scaling = self.job.input_scaling(date, states)?;
        let starts = trainee.starts(own, later, &scaling, self.job.draw());
        let task = Task {
            trainee,
            dates: date..date + 1,
            inputs,
            starts,
            is_cold: own.or(later).is_none(),
        };
        let weights = self.objective.minimise(&task)?.weights;
        self.latest = [weights.clone(), fence(states, &scaling)].concat();
        fitted[date] = Some(weights);
        Ok(values.mean())
    }
}

/// The lowest value of each state element that is trusted, and then the highest.
fn fence(states: &Samples, scaling: &Scaling) -> Vec<f64> {
    let end = |side: f64| {
        let mut ends = vec![f64::NEG_INFINITY; states.width];
        for row in states.rows() {
            ends.iter_mut().zip(row).for_each(|(end, value)| *end = end.max(side * value));
        }
        ends.into_iter()
            .zip(&scaling.scale)
            .map(move |(end, scale)| side * (end + TRUSTED_MARGIN * scale))
    };
    end(-1.0).chain(end(1.0)).collect()
}

/// The loss on a row that holds a state, its target and perhaps the target's gradient, all measured
/// in standardised units.
fn error(network: &Network, now: Situation, row: Expr, loss: ValueLoss) -> Expr {
    let ([center, scale], len) = (network.output_scaling(TRAINED), now.state.len());
    let (raw, target) = (network.raw(TRAINED, now.observed()), row.at(len));
    let mut errors = raw - (target - center) / scale;
    if row.len() > len + 1 {
        let slope = differentiate(&[(raw, 1.0.into())], &[now.state], None).inputs[0];
        let per_unit = network.inverse_input_scale(TRAINED).slice(0..len);
        let wanted = row.slice(len + 1..row.len()) / (scale * per_unit);
        let slope_errors = wanted.abs().le(STEEPEST_SLOPE).select(slope / per_unit - wanted, 0.0);
        errors = Expr::concat([errors, slope_errors]);
    }
    let errors = errors.binary(Binary::ClipGradient, gradient_limit());
    match loss {
        ValueLoss::Squared => errors.norm_squared(),
        ValueLoss::Absolute => errors.abs().sum(),
        // The floor keeps a target near zero from taking all the weight.
        ValueLoss::Relative => {
            let typical = center.abs() + scale;
            errors.norm_squared() * (typical / (target.abs() + 0.1 * typical)).square()
        }
    }
}
