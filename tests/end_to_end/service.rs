//! What the RPCs answer, and what they refuse.

use std::fs;

use costate::grpc::{
    Client,
    proto::{self, train_request::Source},
};
use costate_sdk::Mdp;
use rustix::process::Signal;
use serde_json::json;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::support::*;

const SERVICE: &str = "costate.v1.CostateService";

/// A server whose store holds `lq:1`, from [`small_lq`].
async fn serving_lq() -> (Site, Server, Client) {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    train(&mut client, small_lq()).await.unwrap();
    (site, server, client)
}

#[tokio::test]
async fn act_names_the_field_at_fault() {
    let (_site, _server, mut client) = serving_lq().await;
    let cases: [(&str, u32, &[f64], Code, &str); 10] = [
        ("lq", 0, &[1.0], Code::InvalidArgument, "states"),
        ("lq", 0, &[1.0; 4], Code::InvalidArgument, "states"),
        ("lq", 0, &[], Code::InvalidArgument, "states"),
        ("lq", 0, &[1.0, f64::NAN], Code::InvalidArgument, "states"),
        ("lq", 0, &[f64::INFINITY, 1.0], Code::InvalidArgument, "states"),
        ("lq", 3, &[1.0; 2], Code::OutOfRange, "step"),
        ("absent", 0, &[1.0; 2], Code::NotFound, "policy"),
        ("lq:2", 0, &[1.0; 2], Code::NotFound, "policy"),
        ("lq:1st", 0, &[1.0; 2], Code::InvalidArgument, "policy"),
        ("../lq", 0, &[1.0; 2], Code::InvalidArgument, "policy"),
    ];
    for (policy, step, state, code, field) in cases {
        assert_refused(act(&mut client, policy, step, state).await, code, field);
    }
}

#[tokio::test]
async fn evaluate_names_the_field_at_fault() {
    type Spoil = fn(&mut proto::EvaluateRequest);
    let (_site, _server, mut client) = serving_lq().await;
    let cases: [(Spoil, Code, &str); 7] = [
        (|r| r.policy = "absent".into(), Code::NotFound, "policy"),
        (|r| r.paths = Some(0), Code::InvalidArgument, "paths"),
        (|r| r.level = Some(95.0), Code::InvalidArgument, "level"),
        (|r| r.scenario = starting(4, &[]), Code::OutOfRange, "scenario.step"),
        (|r| r.scenario = starting(0, &[1.0]), Code::InvalidArgument, "scenario.state"),
        (|r| r.scenario = starting(0, &[1.0, f64::NAN]), Code::InvalidArgument, "scenario.state"),
        (|r| r.device = "abacus".into(), Code::InvalidArgument, "device"),
    ];
    for (spoil, code, field) in cases {
        let mut request = evaluation("lq", 100);
        spoil(&mut request);
        assert_refused(evaluate(&mut client, request).await, code, field);
    }
}

#[tokio::test]
async fn train_names_the_field_at_fault_and_starts_no_job() {
    type Spoil = fn(&mut proto::TrainRequest);
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let cases: [(Spoil, &str); 9] = [
        (|r| r.source = None, "model"),
        (|r| r.parameters = "dim=2".into(), "parameters"),
        (|r| r.parameters = json!({ "dim": "two" }).to_string(), "model"),
        (|r| r.source = Some(Source::Definition(vec![7])), "parameters"),
        (
            |r| (r.source, r.parameters) = (Some(Source::Definition(vec![7])), "".into()),
            "definition",
        ),
        (|r| r.name = "../up".into(), "name"),
        (|r| r.threads = Some(0), "threads"),
        (|r| r.settings.get_or_insert_default().algorithm = "guess".into(), "settings.algorithm"),
        (|r| r.settings.get_or_insert_default().rate = Some(f64::NAN), "settings.rate"),
    ];
    for (spoil, field) in cases {
        let mut request = small_lq();
        spoil(&mut request);
        assert_refused(client.train(request).await.map(drop), Code::InvalidArgument, field);
    }
}

#[tokio::test]
async fn a_batch_beyond_the_default_message_limit_agrees_with_single_states() {
    let (_site, _server, mut client) = serving_lq().await;
    let count = 600_000;
    let states: Vec<_> = (0..2 * count).map(|i| f64::from(i).sin()).collect();
    let request = proto::ActRequest {
        policy: "lq".into(),
        step: 1,
        states: states.clone(),
        count,
        ..Default::default()
    };
    let batch = client.act(request).await.unwrap().into_inner().actions;
    assert_eq!(batch.len(), count as usize);
    for i in [0, 17, batch.len() - 1] {
        let single = act(&mut client, "lq", 1, &states[2 * i..][..2]).await.unwrap().actions[0];
        assert!(
            (single - batch[i]).abs() < 1e-4,
            "state {i}: {single} alone, {} in a batch",
            batch[i]
        );
    }
}

#[tokio::test]
async fn evaluate_from_the_last_date_matches_the_closed_form() {
    let (_site, _server, mut client) = serving_lq().await;
    let (state, h) = ([2.0, -0.5], 1.0 / 3.0);
    let a = act(&mut client, "lq", 2, &state).await.unwrap().actions[0];
    let per_state = |x: f64| h * x * x + ((1.0 + h) * x + h * a).powi(2) + h * a * a;
    let exact = h * a * a + state.map(per_state).iter().sum::<f64>();

    let request =
        proto::EvaluateRequest { scenario: starting(2, &state), ..evaluation("lq", 50_000) };
    let estimate = evaluate(&mut client, request).await.unwrap();
    assert!((estimate.mean - exact).abs() < 4.0 * estimate.std_error, "{exact}, {estimate:?}");
    assert!(estimate.low < estimate.mean && estimate.mean < estimate.high);
    assert_eq!((&*estimate.policy, estimate.paths, estimate.level), ("lq:1", 50_000, 0.95));
}

#[tokio::test]
async fn a_bare_name_follows_the_newest_version_and_an_id_stays_put() {
    let (site, _server, mut client) = serving_lq().await;
    let first = act(&mut client, "lq", 0, &[1.0; 2]).await.unwrap();
    site.text("solve lq --set dim=1 --set horizon=2 --max-steps 20 --paths 100");
    let follows =
        async || act(&mut client, "lq", 0, &[1.0]).await.is_ok_and(|r| r.policy == "lq:2");
    eventually("the name means the new version", follows).await;
    assert_eq!(act(&mut client, "lq:1", 0, &[1.0; 2]).await.unwrap(), first);
    assert_eq!(policy_ids(&mut client).await, ["lq:1", "lq:2"]);
}

#[tokio::test]
async fn a_loaded_version_is_served_without_the_disk() {
    let (site, _server, mut client) = serving_lq().await;
    let before = act(&mut client, "lq:1", 0, &[1.0; 2]).await.unwrap();
    fs::remove_dir_all(site.path("costate-store")).unwrap();
    assert_eq!(act(&mut client, "lq:1", 0, &[1.0; 2]).await.unwrap(), before);
}

#[tokio::test]
async fn a_policy_outlives_its_server_and_its_plugin() {
    let site = Site::with_plugins(&["faulty"]);
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let trained = train(&mut client, quick("faulty", json!({}))).await.unwrap();
    let action = act(&mut client, "faulty", 0, &[1.0]).await.unwrap();
    let estimate = evaluate(&mut client, evaluation("faulty", 1000)).await.unwrap();
    assert!(estimate.sense() == proto::Sense::Reward && estimate.mean < 0.0, "{estimate:?}");
    server.stop(Signal::KILL).await;
    fs::remove_file(site.path("plugins/libfaulty.so")).unwrap();

    let server = Server::start(&site, "");
    let mut client = server.client().await;
    assert_eq!(act(&mut client, "faulty", 0, &[1.0]).await.unwrap(), action);
    assert_eq!(evaluate(&mut client, evaluation("faulty", 1000)).await.unwrap(), estimate);
    let described =
        client.describe_policy(proto::DescribePolicyRequest { policy: "faulty".into() });
    assert_eq!(described.await.unwrap().into_inner().policy, Some(trained));
}

#[tokio::test]
async fn a_damaged_policy_is_refused_by_name_while_others_serve() {
    let (site, _server, mut client) = serving_lq().await;
    train(&mut client, small_lq()).await.unwrap();
    let file = site.path("costate-store/lq/2.policy");
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();

    let status = act(&mut client, "lq", 0, &[1.0; 2]).await.unwrap_err();
    assert_eq!(status.code(), Code::DataLoss);
    assert_mentions(status.message(), &["`lq:2`"]);
    act(&mut client, "lq:1", 0, &[1.0; 2]).await.unwrap();
    assert_eq!(policy_ids(&mut client).await, ["lq:1", "lq:2"]);
}

#[tokio::test]
async fn a_definition_trains_as_its_name_does() {
    let (_site, _server, mut client) = serving_lq().await;
    let model = costate_models::Lq { dim: 2, horizon: 3, ..Default::default() }.trace().unwrap();
    let source = Some(Source::Definition(model.to_bytes()));
    let request = proto::TrainRequest { source, parameters: String::new(), ..small_lq() };
    let sent = train(&mut client, request).await.unwrap().id;
    assert_eq!(
        act(&mut client, &sent, 0, &[1.0; 2]).await.unwrap().actions,
        act(&mut client, "lq:1", 0, &[1.0; 2]).await.unwrap().actions
    );
}

#[tokio::test]
async fn health_and_reflection_know_the_service() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let channel = channel(&server).await;
    eventually("it is ready", async || is_healthy(&channel).await).await;
    for service in ["", SERVICE] {
        let request = HealthCheckRequest { service: service.into() };
        let health = HealthClient::new(channel.clone()).check(request).await.unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    }

    let message_request = Some(MessageRequest::FileContainingSymbol(format!("{SERVICE}.Train")));
    let requests = tokio_stream::once(ServerReflectionRequest { host: "".into(), message_request });
    let replies = ServerReflectionClient::new(channel).server_reflection_info(requests).await;
    let reply = drain(replies.unwrap().into_inner()).await.unwrap().remove(0).message_response;
    assert!(matches!(reply, Some(MessageResponse::FileDescriptorResponse(_))), "{reply:?}");
}
