//! The record of what was evaluated, as text.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::grpc::proto;

/// The most rows of a table, and characters of a value. A series can fill screens.
const MAX_ROWS: usize = 40;
const MAX_CHARS: usize = 100;

type Rows = Vec<(String, String)>;

/// One line on the model, which warns of a scenario that is not the model's own.
pub fn subtitle(model: &proto::Model, paths: &proto::SimulateRequest) -> String {
    let proto::Model { name, horizon, .. } = model;
    let plural = if *horizon == 1 { "" } else { "s" };
    let changes = scenario(paths).into_iter().map(|(key, value)| format!(" · {key}: {value}"));
    format!("A policy for {name}, over {horizon} date{plural}{}", changes.collect::<String>())
}

/// Tables, each with its title.
pub fn tables(
    policy: &proto::Policy,
    model: &proto::Model,
    seed: u64,
) -> [(&'static str, Rows); 2] {
    let parameters = rows(&model.parameters.parse().unwrap_or_default());
    let method = policy.method.clone().unwrap_or_default();
    let made = rows(&json!({
        "algorithm": method.algorithm,
        "trained on": format!("{}, in {}", method.device, method.precision),
        "started from": policy.warm_start.as_ref().map(|start| &start.policy),
        "gradient steps": policy.steps,
        "stop": policy.stop_in_words(),
        "weights": policy.weight_count,
        "training seed": policy.settings.as_ref().map(|settings| settings.seed),
        "evaluation seed": seed,
        "Costate": policy.costate_version,
    }));
    [("Parameters in training", parameters), ("Record", made)]
}

/// The ways in which the paths depart from the model's own.
fn scenario(paths: &proto::SimulateRequest) -> Rows {
    let scenario = paths.scenario.clone().unwrap_or_default();
    let proto::Scenario { step, state, context, named, parameters, source, recorded, tables } =
        scenario;
    let mut changes = json!({
        "from date": (step > 0).then_some(step),
        "from state": state,
        "context": context,
        "stress test": parameters.parse::<Value>().ok(),
        "stress test, by table": tables.keys().collect::<BTreeSet<_>>(),
        "simulated in": source.map(|source| match source {
            proto::scenario::Source::Model(name) => name,
            proto::scenario::Source::Definition(_) => "another model".to_owned(),
        }),
        "replaying": recorded.iter().map(|series| &series.name).collect::<Vec<_>>(),
    });
    let mut named: Vec<_> = named.into_iter().collect();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    for (name, given) in named {
        changes[format!("starting {name}")] = json!(given.values);
    }
    rows(&changes)
}

/// An object's keys that have a value, each with that value cut short.
fn rows(object: &Value) -> Rows {
    let is_empty = |value: &Value| [json!(null), json!([]), json!({})].contains(value);
    let entries = object.as_object().into_iter().flatten().filter(|(_, value)| !is_empty(value));
    let row = |(key, value): (&String, &Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let ellipsis = if text.chars().nth(MAX_CHARS).is_some() { "…" } else { "" };
        (key.clone(), format!("{text:.MAX_CHARS$}{ellipsis}"))
    };
    entries.take(MAX_ROWS).map(row).collect()
}
