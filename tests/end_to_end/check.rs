//! What the model check finds, and when that fails the command.

use std::process::Output;

use costate::grpc::proto::{self, check_model_request::Source};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::*;

/// The report on `faulty` with a fault that must be no obstacle.
fn check_fault(fault: &str) -> Value {
    let site = Site::with_plugins(&["faulty"]);
    site.json(&format!("check plugins/libfaulty.so --set fault={fault}"))
}

#[test]
fn a_sound_model_shows_its_ranges_and_no_findings() {
    let site = Site::new();
    let found = site.json("check gas_storage");
    let ranges = found["ranges"].as_array().unwrap();
    let names: Vec<_> = ranges.iter().map(|range| &range["name"]).collect();
    assert_eq!(names, ["price", "stock", "trade", "reward"]);
    assert_near(&ranges[0]["mean"], 4.93, 0.05);
    assert_eq!([&ranges[2]["low"], &ranges[2]["high"]], [0.0, 2.0]);
    assert!(["obstacle", "not_finite", "infeasible"].iter().all(|key| found[key].is_null()));
    assert_eq!([&found["unused"], &found["jumps"]], [&json!([]); 2]);
    assert_eq!(found["precision"], "float32");

    assert_ne!(site.json("check gas_storage --seed 1")["ranges"], found["ranges"]);
    assert_mentions(&site.text("check gas_storage"), &["deviation", "float32", "can be trained"]);
}

#[test]
fn a_rare_nan_is_traced_to_its_operation() {
    let found = &check_fault(r#"{"nan_cost_above":1.2}"#)["not_finite"];
    assert!(found["count"].as_u64().unwrap() > 0);
    assert_mentions(found["first"].as_str().unwrap(), &["sqrt(", "faulty.rs:", "level = "]);
}

#[test]
fn infeasible_states_are_counted() {
    let site = Site::with_plugins(&["pump"]);
    let command = "check pump --plugins plugins --set highest_start=2";
    // A quarter of the 256 starts lie above 1.5.
    assert_near(&site.json(command)["infeasible"]["count"], 64.0, 25.0);
    assert_mentions(&site.text(command), &["no action meets `headroom`", "at date 0"]);
}

#[test]
fn an_unused_input_is_named() {
    assert_eq!(check_fault("unused_noise")["unused"], json!(["spare"]));
}

#[test]
fn a_model_that_float32_spoils_is_trained_in_float64() {
    let found = check_fault("huge_cost");
    assert_eq!(found["precision"], "float64");
    assert!(found["float32_error"].as_f64().unwrap() > 1.0, "{found}");
    let site = Site::with_plugins(&["faulty"]);
    let solved = site.json("solve faulty --plugins plugins --set fault=huge_cost --max-steps 20");
    assert_eq!(solved["precision"], "float64");
}

#[test]
fn a_jump_is_reported_and_is_no_obstacle() {
    for (fault, timing) in [("jump_in_state", "later"), ("jump_in_action", "immediate")] {
        let jump = &check_fault(fault)["jumps"][0];
        assert_eq!([&jump["timing"], &jump["actions"]], [&json!(timing), &json!(["push"])]);
        assert_mentions(jump["message"].as_str().unwrap(), &["faulty.rs:"]);
    }
}

#[test]
fn an_obstacle_fails_the_command_after_the_report() {
    let site = Site::with_plugins(&["faulty"]);
    let command = r#"check faulty --plugins plugins --set fault={"nan_cost_at":1} --json"#;
    let Output { status, stdout, stderr } = site.command(command).output().unwrap();
    assert_eq!(status.code(), Some(1));
    let found: Value = serde_json::from_slice(&stdout).unwrap();
    let obstacle = found["obstacle"].as_str().unwrap();
    assert_mentions(obstacle, &["not finite", "faulty.rs:"]);
    assert_mentions(&String::from_utf8_lossy(&stderr), &["cannot be trained", obstacle]);
}

#[tokio::test]
async fn a_check_does_not_wait_for_training_and_names_the_field_at_fault() {
    let site = Site::new();
    let server = Server::start(&site, "--jobs 1");
    let mut client = server.client().await;
    let _training = start_endless_training(&mut client).await;
    let request = |source| proto::CheckModelRequest { source, ..Default::default() };
    client.check_model(request(Some(Source::Model("bakery".into())))).await.unwrap();

    for (source, code, field) in [
        (None, Code::InvalidArgument, "model"),
        (Some(Source::Model("absent".into())), Code::NotFound, "model"),
        (Some(Source::Definition(vec![7])), Code::InvalidArgument, "definition"),
    ] {
        assert_refused(client.check_model(request(source)).await, code, field);
    }
}
