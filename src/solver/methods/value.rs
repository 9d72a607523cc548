//! Value networks, and their regression on costs to go.

use costate_sdk::{
    Definition, Expr,
    graph::{Binary, Op, Reduce, Unary},
    model::Role,
};

use super::{
    Network, Scaling, Skip,
    fit::{Objective, Subject, banks, gradient_limit},
    job::Job,
    samples::Samples,
};
use crate::{
    Error, Result,
    program::{Builder, Scope, Storage, TRAINED, differentiate},
};

/// A network from a state to its cost to go.
#[derive(Clone)]
pub struct ValueNetwork(pub Network);

impl ValueNetwork {
    /// The value of `state`, with the weights of `bank`.
    pub fn at(&self, bank: usize, state: Expr) -> Expr {
        let [center, scale] = self.0.output_scaling(bank);
        center + scale * self.0.raw(bank, self.0.standardise(bank, state))
    }

    /// The bank that holds one date's weights.
    pub fn bank(&self) -> Storage {
        Storage::shared(self.0.weight_count())
    }
}

/// Fits each date's value network by least squares.
///
/// Where the model has no jumps, the targets' gradients are fitted too. A policy uses nothing but
/// the value's gradient, and each sample then gives a number per state in place of one.
pub struct Regression<'a> {
    job: &'a Job<'a>,
    pub network: ValueNetwork,
    objective: Objective<'a>,
    with_gradients: bool,
    /// The latest weights of each date.
    weights: Vec<Option<Vec<f64>>>,
}

impl<'a> Regression<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (len, with_gradients) = (job.model.state_len(), !has_jumps(job.model));
        let network = ValueNetwork(job.plan.network(len, 1, Skip::Quadratic));
        let loss = |scope: &Scope| squared_error(&network.0, len, scope.input());
        let input_len = len + 1 + if with_gradients { len } else { 0 };
        let builder = || Builder::new(&banks(network.bank(), &[]), input_len);
        let (loss, gradient) = (builder().function(loss)?, builder().gradient(loss)?);
        let objective = Objective::new(job, Subject::Value, &loss, &gradient)?;
        Ok(Self {
            job,
            network,
            objective,
            with_gradients,
            weights: vec![None; job.model.horizon + 1],
        })
    }

    /// What a program must output to be a target, given the cost to go from `state`.
    pub fn target(&self, state: Expr, costs: impl Iterator<Item = Expr>) -> Expr {
        let target = |cost| match self.with_gradients {
            true => {
                Expr::concat([cost, differentiate(&[(cost, 1.0.into())], &[state], None).inputs[0]])
            }
            false => cost,
        };
        costs.map(target).sum()
    }

    /// The weights last fitted for `date`.
    pub fn weights(&self, date: usize) -> &[f64] {
        self.weights[date].as_ref().expect("dates are fitted from the last")
    }

    /// Fits the network of `date` to the [targets](Self::target) of these states.
    pub fn fit(&mut self, date: usize, states: &Samples, targets: Vec<f64>) -> Result<()> {
        let targets = Samples { width: targets.len() / states.len(), values: targets };
        let all = states.beside(&targets);
        let data = Samples::from_rows(all.width, all.finite_rows());
        if data.len() < all.len() / 2 {
            let advice = "look for a cost, or a slope of it, that is undefined in many states";
            return Err(Error::Diverged {
                date,
                quantity: "the cost to go".into(),
                advice: advice.into(),
            });
        }
        let (Scaling { center, scale }, n) = (data.scaling(), states.width);
        let inputs = Scaling { center: center[..n].to_vec(), scale: scale[..n].to_vec() };
        let outputs = Scaling { center: vec![center[n]], scale: vec![scale[n]] };
        let (network, own, later) = (&self.network.0, &self.weights[date], &self.weights[date + 1]);
        let mut starts = network.warm_starts(own.as_ref(), later.as_ref(), &inputs, &outputs);
        if starts.is_empty() {
            starts.push(network.initial(self.job.draw(), &inputs, &outputs));
        }
        self.weights[date] = Some(self.objective.minimise(date..date + 1, &data, starts)?.weights);
        Ok(())
    }
}

/// The loss on a row that holds a state, its target and perhaps the target's gradient, all in
/// standardised units.
fn squared_error(network: &Network, len: usize, row: Expr) -> Expr {
    let clip = |error: Expr| error.binary(Binary::ClipGradient, gradient_limit());
    let z = network.standardise(TRAINED, row.slice(0..len));
    let ([center, scale], raw) = (network.output_scaling(TRAINED), network.raw(TRAINED, z));
    let error = clip(raw - (row.at(len) - center) / scale).square();
    if row.len() == len + 1 {
        return error;
    }
    let slope = differentiate(&[(raw, 1.0.into())], &[z], None).inputs[0];
    let target = row.slice(len + 1..row.len()) / (network.inverse_input_scale(TRAINED) * scale);
    error + clip(slope - target).norm_squared()
}

/// Whether a state or action reaches the cost or the next state through a step function.
fn has_jumps(model: &Definition) -> bool {
    let graph = &model.graph;
    let needed = graph.needed_by(
        model.states.iter().map(|state| state.next).chain([model.cost, model.terminal_cost]),
    );
    let mut varies = vec![false; graph.nodes.len()];
    graph.iter().any(|(id, node)| {
        varies[id.index()] = match node.op {
            Op::Input(slot) => {
                matches!(model.inputs[slot as usize], Role::State(_) | Role::Action(_))
            }
            ref op => op.operands().iter().any(|operand| varies[operand.index()]),
        };
        let steps = matches!(
            node.op,
            Op::Unary(Unary::Floor, _)
                | Op::Binary(Binary::Less | Binary::LessOrEqual | Binary::Equal, ..)
                | Op::Reduce(Reduce::ArgMax, _)
                | Op::Lookup(..)
                | Op::Search(..)
        );
        steps && varies[id.index()] && needed[id.index()]
    })
}
