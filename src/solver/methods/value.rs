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
    },
    statistics::{Samples, Scaling},
};

/// A network from a state to its cost to go.
#[derive(Clone)]
pub struct ValueNetwork(pub Network);

impl ValueNetwork {
    /// The value of a situation, with the weights of `bank`.
    pub fn at(&self, bank: usize, now: Situation) -> Expr {
        let [center, scale] = self.0.output_scaling(bank);
        now.truncate(center + scale * self.0.raw(bank, now.observed()))
    }

    /// The bank that holds one date's weights.
    pub fn bank(&self) -> Storage {
        Storage::shared(self.0.end())
    }
}

/// Fits each date's value network.
///
/// Where the model has no jumps, the targets' gradients are fitted too. A level is steered by the
/// value's gradient alone, and each sample then gives a number per state in place of one.
pub struct Regression<'a> {
    job: &'a Job<'a>,
    pub network: ValueNetwork,
    objective: Objective<'a>,
    with_gradients: bool,
    /// The latest weights of each date, up to and including the horizon.
    weights: Vec<Option<Vec<f64>>>,
}

impl<'a> Regression<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let Job { model, plan, .. } = *job;
        let with_gradients = plan.survey.is_smooth
            && (plan.survey.map.has_levels() || crate::solver::plan::knob("SOB", 1.0) > 0.0);
        let network = ValueNetwork(Network::new(&plan.shape(model, Skip::Quadratic), 1, 0));
        let input_len = 1 + state_width(model) * if with_gradients { 2 } else { 1 };
        let builder = || Builder::new(&banks(network.bank(), &[]), input_len);
        let loss = |scope: &Scope| {
            error(
                &network.0,
                Situation::of_input(model, scope),
                scope.input(),
                plan.settings.value_loss,
            )
        };
        let objective = Objective::new(
            job,
            Subject::Value,
            &builder().function(loss)?,
            &builder().gradient(loss)?,
        )?;
        Ok(Self { job, network, objective, with_gradients, weights: vec![None; model.horizon + 2] })
    }

    /// What a program must output to be a target, given the terms of the cost to go from `state`.
    pub fn target(&self, state: Expr, terms: impl Iterator<Item = Expr>) -> Expr {
        let slope = |term| differentiate(&[(term, 1.0.into())], &[state], None).inputs[0];
        terms
            .map(|term| if self.with_gradients { Expr::concat([term, slope(term)]) } else { term })
            .sum()
    }

    /// The weights last fitted for `date`.
    pub fn weights(&self, date: usize) -> &[f64] {
        self.weights[date].as_ref().expect("dates are fitted from the last")
    }

    /// Fits the network of `date` to the [targets](Self::target) of these states.
    pub fn fit(&mut self, date: usize, states: &Samples, targets: Vec<f64>) -> Result<()> {
        let targets = Samples { width: targets.len() / states.count(), values: targets };
        let inputs = &states.beside(&targets).finite();
        if inputs.count() < states.count() / 2 {
            let advice =
                "look for a cost, or a slope of it, that is undefined in many states".into();
            return Err(Error::Diverged { date, quantity: "the cost to go".into(), advice });
        }
        let values = inputs.column(states.width);
        let outputs = Scaling {
            center: vec![values.mean()],
            scale: vec![values.scale(self.job.plan.precision)],
        };
        let trainee = &Trainee(vec![(&self.network.0, outputs)]);
        let (own, later) = (self.weights[date].as_ref(), self.weights[date + 1].as_ref());
        let starts =
            trainee.starts(own, later, &self.job.input_scaling(date, states)?, self.job.draw());
        let task = Task {
            trainee,
            dates: date..date + 1,
            inputs,
            starts,
            is_cold: own.or(later).is_none(),
        };
        self.weights[date] = Some(self.objective.minimise(&task)?.weights);
        Ok(())
    }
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
        errors = Expr::concat([errors, (slope - row.slice(len + 1..row.len()) / scale) / per_unit]);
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
