//! What an operator relies on: metrics, readiness, logs, settings, and the drain.

use std::{fs, process::Command};

use costate::{grpc::proto, store::Conditions};
use futures::stream;
use rustix::{
    fs::{CWD, FileType, Mode, mknodat},
    process::Signal,
};
use serde_json::{Value, json};
use tonic::{Code, Request, client::Grpc};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_prost::ProstCodec;

use crate::support::*;

const METRICS: &str = "--metrics 127.0.0.1:0";

#[tokio::test]
async fn metrics_count_decisions_by_policy_and_jobs_by_state() {
    let site = Site::new();
    stock(&site, "north", 2).await;
    let mut server = Server::start(&site, &format!("{METRICS} --jobs 1"));
    let (address, mut client) = (server.announced("metrics on "), server.client().await);
    assert_eq!(scrape(&address)[r#"costate_jobs{state="queued"}"#], 0.0);

    train(&mut client, small_lq()).await.unwrap();
    for policy in ["north:1", "north:2", "north", "lq", "absent"] {
        _ = act(&mut client, policy, 0, &[1.0; 2]).await;
    }
    let act = proto::ActRequest { policy: "lq".into(), states: vec![1.0; 2], ..Default::default() };
    let request = proto::ActStreamRequest { act: Some(act), new_episode: false };
    drain(client.act_stream(stream::iter([request])).await.unwrap().into_inner()).await.unwrap();
    client.upload_plugin(proto::UploadPluginRequest::default()).await.unwrap_err();
    let _running = start_endless_training(&mut client).await;
    let _queued = client.train(small_lq()).await.unwrap();

    let metrics = scrape(&address);
    let expected = [
        (r#"costate_act_seconds_count{policy="north"}"#, 3.0),
        (r#"costate_act_seconds_bucket{policy="north",le="+Inf"}"#, 3.0),
        (r#"costate_act_seconds_count{policy="lq"}"#, 2.0),
        (r#"costate_act_errors_total{code="NotFound"}"#, 1.0),
        (r#"costate_refused_calls_total{code="PermissionDenied"}"#, 1.0),
        (r#"costate_jobs{state="running"}"#, 1.0),
        (r#"costate_jobs{state="queued"}"#, 1.0),
        (r#"costate_jobs_ended_total{state="succeeded"}"#, 1.0),
        ("costate_connections", 1.0),
        ("costate_ready", 1.0),
    ];
    for (series, value) in expected {
        assert_eq!(metrics.get(series), Some(&value), "{series} in {metrics:#?}");
    }
    assert!(metrics["costate_job_memory_bytes"] > 0.0);
    assert!(metrics.keys().all(|series| !series.contains("absent")));
    assert_eq!(get(&address, "/other").0, 404);
}

#[tokio::test]
async fn readiness_waits_for_labelled_policies_but_not_for_damaged_ones() {
    let site = Site::new();
    for name in ["damaged", "slow", "sound"] {
        let always = Conditions { expected: None, force: false };
        stock(&site, name, 1).await.promote(name, "live", always).await.unwrap();
    }
    fs::write(site.path("costate-store/damaged/1.policy"), "not a policy").unwrap();
    // Opening a pipe takes until its other end is opened.
    let pipe = site.path("costate-store/slow/1.policy");
    fs::remove_file(&pipe).unwrap();
    mknodat(CWD, &pipe, FileType::Fifo, Mode::RWXU, 0).unwrap();
    let mut server = Server::launch(&mut logged(&site, METRICS, "info"));
    let (address, channel) = (server.announced("metrics on "), channel(&server).await);

    until_logged(&site, "policy `damaged:1` cannot be served").await;
    let is_loaded = async || scrape(&address)["costate_policy_memory_bytes"] > 0.0;
    eventually("the sound policy is loaded unasked", is_loaded).await;
    assert_eq!((get(&address, "/ready").0, is_healthy(&channel).await), (503, false));

    drop(fs::File::create(&pipe).unwrap());
    eventually("it is healthy", async || is_healthy(&channel).await).await;
    assert_eq!(get(&address, "/ready").0, 200);
    let mut client = server.client().await;
    act(&mut client, "sound:live", 0, &[1.0; 2]).await.unwrap();
    let refusal = act(&mut client, "damaged:live", 0, &[1.0; 2]).await.unwrap_err();
    assert_eq!(refusal.code(), Code::DataLoss);
}

#[tokio::test]
async fn each_line_of_a_json_log_is_an_object_even_the_last_words() {
    let site = Site::with_plugins(&["faulty"]);
    let server = Server::launch(&mut logged(&site, "--log-format JSON", "debug"));
    let mut client = server.client().await;
    train(&mut client, quick("faulty", json!({ "fault": "print" }))).await.unwrap();
    train(&mut client, quick("faulty", json!({ "fault": { "nan_cost_at": 1 } })))
        .await
        .unwrap_err();
    let last_words = site.error(&format!("serve --log-format json --listen {}", server.address));
    assert!(server.stop(Signal::TERM).await.success());

    let log = site.read("log") + &last_words;
    let records: Vec<Value> = log.lines().map(|it| serde_json::from_str(it).expect(it)).collect();
    assert!(records.iter().all(|it| it["timestamp"].is_string() && it["level"].is_string()));
    let find = |message| records.iter().find(|it| it["message"] == message).expect(message);
    assert!(find("accepted")["job"].is_string() && find("shutting down")["level"] == "INFO");
    assert_mentions(find("the server cannot run")["error"].as_str().unwrap(), &["cannot listen"]);
}

#[test]
fn every_option_of_the_server_has_a_variable() {
    let help = Site::new().text("serve --help");
    let options = help.lines().filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    // A variable for this one would end any server that inherits it and has no input.
    let options = options.filter(|&option| option != "attached");
    let variables: Vec<_> = options.map(|it| it.to_uppercase().replace('-', "_")).collect();
    assert!(variables.len() > 10, "{help}");
    for variable in variables {
        assert_mentions(&help, &[&format!("[env: COSTATE_{variable}")]);
    }
}

#[tokio::test]
async fn a_variable_outranks_a_default_and_a_flag_outranks_both() {
    let site = Site::with_plugins(&["pump"]);
    stock(&site, "lq", 1).await;
    fs::rename(site.path("costate-store"), site.path("kept")).unwrap();
    let token = issue_token(&site, "train");
    let variables = [
        ("COSTATE_LISTEN", "127.0.0.1:0,unix:socket"),
        ("COSTATE_STORE", "kept"),
        ("COSTATE_PLUGINS", "plugins"),
        ("COSTATE_TOKENS", "tokens"),
        ("COSTATE_QUEUE", "0"),
        ("RUST_LOG", "error"),
    ];
    let _by_variables = Server::launch(site.command("serve").envs(variables));
    let flags = "serve --listen unix:other --store empty --queue 1";
    let _by_flags = Server::launch(site.command(flags).envs(variables));

    let run = |arguments: &str| {
        let mut command = site.command(arguments);
        command.envs([("COSTATE_SERVER", "unix:socket"), ("COSTATE_STORE", "unused")]);
        let output = command.env("COSTATE_TOKEN", &token).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_mentions(&run("policies"), &["lq:1"]);
    assert_mentions(&run("models"), &["libpump.so"]);
    assert_mentions(&run("solve lq"), &["does not train"]);
    assert_mentions(&site.error("policies --server unix:socket"), &["needs a token"]);
    issue_token(&site, "admin");
    assert_mentions(&run("policies --token-file admin.token"), &["not valid here"]);
    for flag in ["--server unix:other", "--store empty"] {
        assert_mentions(&run(&format!("policies --json {flag}")), &[r#""policies":[]"#]);
    }
}

#[test]
fn completions_know_the_commands_and_options() {
    let site = Site::new();
    for shell in ["zsh", "fish"] {
        assert_mentions(&site.text(&format!("completions {shell}")), &["rollback", "client-ca"]);
    }
    let press_tab = "COMP_WORDS=(costate serve --tls-c) COMP_CWORD=2
        _costate costate --tls-c serve; echo ${COMPREPLY[@]}";
    let script = site.text("completions bash") + press_tab;
    fs::write(site.path("script"), script).unwrap();
    let output = Command::new("bash").arg(site.path("script")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--tls-cert\n", "{output:?}");
}

#[tokio::test]
async fn a_drain_ends_every_kind_of_stream_without_waiting_for_its_deadline() {
    let site = Site::new();
    stock(&site, "lq", 1).await;
    let server = Server::launch(&mut logged(&site, "--drain 86400", "info"));
    let (mut client, channel) = (server.client().await, channel(&server).await);
    eventually("it is healthy", async || is_healthy(&channel).await).await;
    let health = HealthClient::new(channel).watch(HealthCheckRequest::default()).await.unwrap();
    let decisions = client.act_stream(stream::pending()).await.unwrap().into_inner();
    let estimates = client.evaluate(evaluation("lq", 4_000_000_000)).await.unwrap().into_inner();
    let job = start_endless_training(&mut client).await;
    let _silent = std::net::TcpStream::connect(&server.address).unwrap();

    let (exit, health, decisions, estimates, job) = tokio::join!(
        server.stop(Signal::TERM),
        drain(health.into_inner()),
        drain(decisions),
        drain(estimates),
        drain(job),
    );
    assert!(exit.success(), "{exit}");
    assert_eq!(health.unwrap().last().unwrap().status(), ServingStatus::NotServing);
    for end in [decisions.unwrap_err(), estimates.unwrap_err(), job.unwrap_err()] {
        assert_eq!(end.code(), Code::Unavailable, "{end}");
        assert_mentions(end.message(), &["shutting down"]);
    }
}

#[tokio::test]
async fn a_drain_cuts_off_a_call_that_would_never_end() {
    let site = Site::new();
    let server = Server::launch(&mut logged(&site, "--drain 0.5", "info"));
    let channel = channel(&server).await;
    let mut client = Grpc::new(channel.clone());
    client.ready().await.unwrap();
    let path = "/costate.v1.CostateService/Act".parse().unwrap();
    let never_sent = Request::new(stream::pending());
    let stuck = client.streaming(never_sent, path, ProstCodec::<(), ()>::default());

    let stop = async {
        // This call follows the other on one connection.
        is_healthy(&channel).await;
        server.stop(Signal::TERM).await
    };
    let (stuck, exit) = tokio::join!(biased; stuck, stop);
    assert!(stuck.is_err() && exit.success(), "{exit}");
    assert_mentions(&site.read("log"), &["are cut off"]);
}
