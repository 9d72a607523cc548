//! Takes a policy, and gives an ONNX file that decides as Act does.
//!
//! The file computes in float64, as Act does, so that both take the same side of every comparison.
//! ONNX has no errors, so a row of NaN stands for each of Act's.

mod elementwise;
mod lower;
mod schema;
mod writer;

use costate_sdk::{
    Expr,
    graph::Op,
    symbolic::{Condition, trace},
};
pub use lower::Function;
use serde_json::json;

use crate::{Error, Result, dynamics::Situation, engine::Precision, policy::Policy};

/// The policy `id` as ONNX, with states and actions of the type `interface`.
pub fn onnx(id: &str, policy: &Policy, interface: Precision) -> Result<Vec<u8>> {
    if (policy.precision, interface) == (Precision::Float64, Precision::Float32) {
        let message = format!("float32 is too coarse for the model of {id}: export it as float64");
        return Err(Error::Unsupported(message));
    }
    let model = &policy.model;
    let context_len = model.context_len();
    let mut inputs = vec![("state", model.true_state_len())];
    inputs.extend((context_len > 0).then_some(("context", context_len)));
    let (graph, action) = trace(|| checked_action(policy, &inputs).id())?;
    let weights: Vec<&[f64]> = (0..model.horizon).map(|date| policy.weights.at(date)).collect();
    let function = Function {
        graph: &graph,
        inputs: &inputs,
        output: ("action", action),
        interface,
        weights: &weights,
        storage: policy.precision,
    };
    Ok(function.to_onnx(id, &metadata(id, policy)))
}

/// The action, or all NaN where Act would refuse.
fn checked_action(policy: &Policy, inputs: &[(&str, usize)]) -> Expr {
    let model = &policy.model;
    let input = |slot, len| Expr::record(Op::Input(slot), len);
    let given = (1..).zip(inputs).filter(|(_, (_, len))| *len > 0);
    let parts: Vec<Expr> = given.map(|(slot, &(_, len))| input(slot, len)).collect();
    let state = if parts.is_empty() { 0.0.into() } else { Expr::concat(parts) };
    let now = Situation { model, date: input(0, 1), state };
    let action = policy.decision.action(now);
    let is_due = now.date.between(0.0, (model.horizon - 1) as f64);
    let is_sound = is_due & is_finite(state) & is_finite(action) & now.unmet(action).eq(0.0);
    is_sound.select(action, f64::NAN)
}

fn is_finite(vector: Expr) -> Condition {
    (vector * 0.0).sum().eq(0.0)
}

fn metadata(id: &str, Policy { model, aversion, .. }: &Policy) -> Vec<(&'static str, String)> {
    let names = model.state_names();
    let (states, contexts) = names.split_at(model.true_state_len());
    let choices = model.actions.iter().filter(|action| !action.options().is_empty());
    let options = choices.map(|choice| (choice.name.clone(), json!(choice.options())));
    let risk = aversion.iter().flat_map(|aversion| {
        let duty = aversion.duty(model).map(|duty| ("duty", duty));
        [("risk", aversion.risk.to_string())].into_iter().chain(duty)
    });
    let always = [
        ("policy", id.to_owned()),
        ("model", model.name.clone()),
        ("horizon", model.horizon.to_string()),
        ("state", json!(states).to_string()),
        ("context", json!(contexts).to_string()),
        ("action", json!(model.action_names()).to_string()),
        ("options", options.collect::<serde_json::Value>().to_string()),
    ];
    always.into_iter().chain(risk).collect()
}
