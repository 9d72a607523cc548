//! Whatever a library does, the caller learns why and the server goes on.

use std::fs;

use costate::grpc::proto::{self, model_entry::Outcome};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::*;

/// Asserts how training fails, and that the same server then traces a sound plugin.
async fn assert_fails(site: Site, model: &str, parameters: Value, code: Code, phrases: &[&str]) {
    site.install("lq", "plugins/libsound.so");
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let status = train(&mut client, quick(model, parameters)).await.unwrap_err();
    assert_eq!(status.code(), code, "{status}");
    assert_mentions(status.message(), phrases);
    describe_model(&mut client, "sound", json!({})).await.unwrap();
}

async fn assert_fault_fails(fault: &str, code: Code, phrases: &[&str]) {
    let site = Site::with_plugins(&["faulty"]);
    assert_fails(site, "faulty", json!({ "fault": fault }), code, phrases).await;
}

async fn assert_library_fails(site: Site, model: &str, phrases: &[&str]) {
    assert_fails(site, model, json!({}), Code::FailedPrecondition, phrases).await;
}

#[tokio::test]
async fn an_unknown_model_is_answered_with_the_known_ones() {
    let phrases = ["no model `absent`", "hjb", "sound"];
    assert_fails(Site::new(), "absent", json!({}), Code::NotFound, &phrases).await;
}

#[tokio::test]
async fn a_file_that_is_no_library_is_refused() {
    let site = Site::new();
    fs::write(site.path("plugins/libnotes.so"), "remember to build the plugin").unwrap();
    assert_library_fails(site, "notes", &["libnotes.so", "cannot be loaded"]).await;
}

#[tokio::test]
async fn a_library_that_is_no_plugin_is_refused() {
    let site = Site::with_plugins(&["no_plugin"]);
    assert_library_fails(site, "no_plugin", &["not a Costate plugin", "export!"]).await;
}

#[tokio::test]
async fn another_abi_version_is_refused_before_any_other_call() {
    let site = Site::with_plugins(&["future_abi"]);
    assert_library_fails(site, "future_abi", &["ABI version 999", "rebuild"]).await;
}

#[tokio::test]
async fn a_panic_gives_its_message_and_place() {
    assert_fault_fails("panic", Code::InvalidArgument, &["the tank burst", "faulty.rs:"]).await;
}

#[tokio::test]
async fn a_crash_gives_its_signal_and_last_output() {
    let phrases = ["crashed", "SIGSEGV", "about to crash"];
    assert_fault_fails("crash", Code::FailedPrecondition, &phrases).await;
}

#[tokio::test]
async fn an_early_exit_is_no_success() {
    assert_fault_fails("exit", Code::FailedPrecondition, &["without defining a model"]).await;
}

#[tokio::test]
async fn memory_is_limited() {
    assert_fault_fails("hoard", Code::FailedPrecondition, &["memory allocation"]).await;
}

#[tokio::test]
async fn a_wrong_shape_is_reported_in_the_models_names() {
    let phrases = ["state `level` has length 1", "faulty.rs:"];
    assert_fault_fails("wrong_shape", Code::InvalidArgument, &phrases).await;
}

#[tokio::test]
async fn the_environment_is_cleared() {
    assert_fault_fails("report_environment", Code::InvalidArgument, &["environment is []"]).await;
}

#[tokio::test]
async fn a_misspelt_parameter_is_answered_with_the_real_ones() {
    let phrases = ["no parameter `dimm`", "`dim`"];
    assert_fails(Site::new(), "sound", json!({ "dimm": 2 }), Code::InvalidArgument, &phrases).await;
}

#[tokio::test]
async fn an_endless_loop_is_stopped() {
    let site = Site::with_plugins(&["faulty"]);
    let server = Server::start(&site, "--plugin-timeout 1");
    let mut client = server.client().await;
    let status = train(&mut client, quick("faulty", json!({ "fault": "loop" }))).await.unwrap_err();
    assert_eq!(status.code(), Code::FailedPrecondition);
    assert_mentions(status.message(), &["did not finish within 1s", "endless loop"]);
    train(&mut client, small_lq()).await.unwrap();
}

#[test]
fn printing_is_harmless() {
    let site = Site::with_plugins(&["faulty"]);
    assert_eq!(site.json("models faulty --plugins plugins --set fault=print")["horizon"], 3);
}

#[tokio::test]
async fn what_a_plugin_starts_dies_with_it() {
    let site = Site::with_plugins(&["faulty"]);
    site.text(r#"models faulty --plugins plugins --set fault={"spawn":"pid"}"#);
    let stat = format!("/proc/{}/stat", fs::read_to_string(site.path("pid")).unwrap());
    let is_dead = async || fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "));
    eventually("the plugin's process is dead", is_dead).await;
}

#[tokio::test]
async fn names_cannot_leave_the_plugin_folder() {
    let site = Site::new();
    site.install("lq", "outside.so");
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    for name in ["../outside", "../outside.so", site.path("outside.so").to_str().unwrap()] {
        let outcome = describe_model(&mut client, name, json!({})).await;
        assert_refused(outcome, Code::InvalidArgument, "model");
    }
}

#[tokio::test]
async fn a_plugin_added_to_a_running_server_hides_the_bundled_model() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let mut behind_lq = async || describe_model(&mut client, "lq", json!({})).await.unwrap().name;
    assert_eq!(behind_lq().await, "lq");
    site.install("hjb", "plugins/lq.so");
    assert_eq!(behind_lq().await, "hjb");
    site.install("hedging", "plugins/liblq.so");
    assert_eq!(behind_lq().await, "hedging");
}

#[tokio::test]
async fn a_broken_plugin_spoils_only_its_own_entry() {
    let site = Site::with_plugins(&["faulty", "no_plugin"]);
    let server = Server::start(&site, "");
    let listing = server.client().await.list_models(proto::ListModelsRequest {}).await.unwrap();
    let models = listing.into_inner().models;
    assert_eq!(models.len(), costate_models::ALL.len() + 2);
    for entry in models {
        match entry.outcome.unwrap() {
            Outcome::Model(model) => assert_eq!(model.name, entry.name),
            Outcome::Error(error) => assert_mentions(&error, &["libno_plugin.so", &entry.library]),
        }
    }
}

#[test]
fn a_listing_follows_a_plugin_that_is_replaced() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let listing = format!("models --server {}", server.address);
    for (library, parameter) in [("faulty", "fault"), ("lq", "dim")] {
        site.install(library, "plugins/liba.so");
        let (first, again) = (site.json(&listing), site.json(&listing));
        assert!(first["models"][0]["parameters"].get(parameter).is_some(), "{first}");
        assert_eq!(first, again);
    }
}
