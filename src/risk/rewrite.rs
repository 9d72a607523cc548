//! Models with one more state, which adds up what has been paid.
//!
//! That state follows the model's own and precedes its contexts. New nodes go at the end of the
//! graph, so all that the model says of its own nodes still holds.

use costate_sdk::{
    Definition, Expr,
    graph::{Node, NodeId, Number, Op},
    model::{Law, Noise, Role, State},
    symbolic::trace,
};

use crate::Result;

/// CVaR is indifferent to outcomes short of its tail, and a policy would give them away. So the
/// loss keeps this much slope there.
const SLOPE_SHORT_OF_THE_TAIL: f64 = 0.04;
/// The exponential goes on as its tangent from here. Under one path in e⁸ gets so far.
const LARGEST_EXPONENT: f64 = 8.0;

/// A convex function of the final excess, in the total's units.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant's line defines its fields")]
pub enum Loss {
    /// The excess above zero, over the tail's `share`. A slight slope below fades over `reach`. All
    /// that counts by `weight`, and the excess itself by the rest.
    Tail { share: f64, reach: f64, weight: f64 },
    /// exp(`gamma`·(excess - `center`)) / `gamma`.
    Exponential { gamma: f64, center: f64 },
}

impl Loss {
    fn of(self, excess: Expr) -> Expr {
        match self {
            Self::Tail { share, reach, weight } => {
                // The mean's own slope may be enough.
                let slope = (SLOPE_SHORT_OF_THE_TAIL - (1.0 - weight)).max(0.0);
                let tail = excess.max(0.0) * (weight / share)
                    + slope * reach * (excess / reach).softplus();
                if weight < 1.0 { tail + (1.0 - weight) * excess } else { tail }
            }
            Self::Exponential { gamma, center } => {
                let exponent = gamma * (excess - center);
                let held = exponent.min(LARGEST_EXPONENT);
                held.exp() * (1.0 + (exponent - held)) / gamma
            }
        }
    }
}

/// Whether the model pays anything before its end, so that a running total has to be carried.
pub fn is_paid_on_the_way(model: &Definition) -> bool {
    !matches!(model.graph[model.cost].op, Op::Scalar(Number(0.0)))
}

/// The model, with a last state that is its discounted total so far, in its own sense.
pub fn carrying(model: &Definition) -> Result<Definition> {
    let mut model = model.clone();
    let start = scalar(&mut model, 0.0);
    let sign = model.sense.report(1.0);
    add_total(&mut model, start, sign)?;
    Ok(model.validated()?)
}

/// The model, with a last state that is its discounted cost so far, less a threshold that each path
/// draws from this range.
pub fn with_excess(model: &Definition, [low, high]: [f64; 2]) -> Result<Definition> {
    let mut model = model.clone();
    let mut start = scalar(&mut model, -high);
    if low < high {
        let law = Law::Uniform { low: start, high: scalar(&mut model, -low) };
        model.draws.push(Noise { name: unused_name(&model, "threshold"), len: 1, law });
        let role = Role::Draw(model.draws.len() - 1);
        start = model.input(role);
    }
    add_total(&mut model, start, 1.0)?;
    Ok(model.validated()?)
}

/// A model from [`with_excess`] that pays the loss of its excess when it ends or stops. Penalties
/// are no part of the total, and are paid as before.
pub fn with_loss(model: &Definition, loss: Loss) -> Result<Definition> {
    let mut model = Definition { value_bounds: None, ..model.clone() };
    let index = model.true_states().len() - 1;
    let (excess, weight) = (model.input(Role::State(index)), discount_so_far(&mut model)?);
    let stop = model.stop.unwrap_or_else(|| scalar(&mut model, 0.0));
    let (next, last) = (model.states[index].next, model.terminal_cost);
    model.cost = match model.stop {
        Some(_) => append(&mut model, [stop, next], |[stop, next]| {
            stop.eq(0.0).select(0.0, loss.of(next))
        })?,
        None => stop,
    };
    model.terminal_cost = append(&mut model, [excess, weight, last], |[excess, weight, last]| {
        loss.of(excess + weight * last)
    })?;
    for index in 0..model.constraints.len() {
        let factors = [weight, model.constraints[index].penalty];
        model.constraints[index].penalty = append(&mut model, factors, |[a, b]| a * b)?;
    }
    starting_afresh(Definition { discount: 1.0, ..model }.validated()?, index)
}

/// Training lends date 0 some states of later dates. Their excess must start again, or those paths
/// would pay twice, and their losses would drown all others. This training law reads the state,
/// which a plugin's may not, so it comes after validation.
fn starting_afresh(mut model: Definition, index: usize) -> Result<Definition> {
    let start = model.states[index].start;
    let parts = [model.input(Role::Time), start, model.input(Role::State(index))];
    let law =
        append(&mut model, parts, |[date, start, excess]| date.eq(0.0).select(start, excess))?;
    model.states[index].training = Some(law);
    Ok(model)
}

/// Adds the state that gains `sign` times each discounted cost.
fn add_total(model: &mut Definition, start: NodeId, sign: f64) -> Result<()> {
    let index = model.true_states().len();
    for role in &mut model.inputs {
        if let Role::State(later) = role
            && *later >= index
        {
            *later += 1;
        }
    }
    let parts = [model.input(Role::State(index)), discount_so_far(model)?, model.cost];
    let next = append(model, parts, |[total, weight, cost]| total + sign * weight * cost)?;
    let name = unused_name(model, "running_total");
    let state = State { name, len: 1, start, next, typical: None, training: None, context: None };
    model.states.insert(index, state);
    Ok(())
}

fn discount_so_far(model: &mut Definition) -> Result<NodeId> {
    let factor = model.discount;
    if factor == 1.0 {
        return Ok(scalar(model, 1.0));
    }
    let date = model.input(Role::Time);
    append(model, [date], |[date]| Expr::from(factor).pow(date))
}

/// `wanted`, with as many underscores after it as set it apart from the model's own names.
fn unused_name(model: &Definition, wanted: &str) -> String {
    let mut name = wanted.to_owned();
    let states = model.states.iter().map(|state| &state.name);
    let noises = model.noises.iter().chain(&model.draws).map(|noise| &noise.name);
    let taken = states.chain(noises).chain(model.actions.iter().map(|action| &action.name));
    while taken.clone().any(|taken| *taken == name) {
        name.push('_');
    }
    name
}

fn scalar(model: &mut Definition, value: f64) -> NodeId {
    push(model, Op::Scalar(Number(value)))
}

/// Adds a scalar function of scalar nodes to the model's graph.
fn append<const N: usize>(
    model: &mut Definition,
    operands: [NodeId; N],
    function: impl FnOnce([Expr; N]) -> Expr,
) -> Result<NodeId> {
    let symbol = |slot| Expr::record(Op::Input(slot as u32), 1);
    let (graph, result) = trace(|| function(std::array::from_fn(symbol)).id())?;
    let mut copies: Vec<NodeId> = Vec::new();
    for Node { mut op, .. } in graph.nodes {
        op.for_each_operand(|operand| *operand = copies[operand.index()]);
        copies.push(match op {
            Op::Input(slot) => operands[slot as usize],
            op => push(model, op),
        });
    }
    Ok(copies[result.index()])
}

fn push(model: &mut Definition, op: Op) -> NodeId {
    model.graph.push(op, 1)
}
