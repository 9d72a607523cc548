//! The order and the bounds of the queue, and listing, watching and cancelling.

use rustix::process::Signal;
use serde_json::{Value, json};
use tonic::Code;

use super::calls::*;
use crate::support::*;

#[tokio::test]
async fn jobs_run_in_order_of_arrival_up_to_the_bound_and_across_a_restart() {
    let (site, options) = (Site::new(), "--jobs 1 --queue 4");
    let server = Server::start(&site, options);
    let mut client = server.client().await;
    for request in [endless("z"), small("c"), small("a"), small("b")] {
        submit(&mut client, request).await.unwrap();
    }
    let refusal = submit(&mut client, small("d")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_mentions(refusal.message(), &["4 jobs", "--queue"]);
    submit(&mut client, small("a")).await.expect("a repeat needs no room");

    server.stop(Signal::KILL).await;
    let server = Server::start(&site, options);
    let mut client = server.client().await;
    expect_jobs(&mut client, "z running, c queued, a queued, b queued").await;
    cancel(&mut client, "z").await.unwrap();
    submit(&mut client, small("d")).await.unwrap();
    for (id, policy) in [("c", "lq:1"), ("a", "lq:2"), ("b", "lq:3"), ("d", "lq:4")] {
        assert_eq!(watch(&mut client, id).await.unwrap(), policy);
    }
}

#[tokio::test]
async fn a_server_with_no_queue_acts_but_neither_trains_nor_writes() {
    let site = Site::new();
    stock(&site, "lq", 1).await;
    let server = Server::start(&site, "--queue 0");
    let mut client = server.client().await;
    let refusal = submit(&mut client, small("a")).await.unwrap_err();
    assert_eq!(refusal.code(), Code::FailedPrecondition);
    assert_mentions(refusal.message(), &["does not train"]);
    act(&mut client, "lq", 0, &[1.0; 2]).await.unwrap();
    assert_eq!(names(site.path("costate-store")), ["lq"]);
}

#[tokio::test]
async fn waiting_and_running_jobs_are_cancelled_for_good() {
    let site = Site::new();
    let server = Server::start(&site, "--jobs 1 --checkpoint-every 0.02");
    let mut client = server.client().await;
    let running = client.train(endless("running")).await.unwrap().into_inner();
    let waiting = client.train(small("waiting")).await.unwrap().into_inner();
    let saved = async || job_file(&site, "running/checkpoint-0").exists();
    eventually("it saves some work", saved).await;
    for (id, events) in [("waiting", waiting), ("running", running)] {
        assert_eq!(cancel(&mut client, id).await.unwrap().word(), "cancelled");
        assert_eq!(drain(events).await.unwrap_err().code(), Code::Cancelled);
        assert_eq!(names(job_file(&site, id)), ["job"]);
    }

    server.stop(Signal::KILL).await;
    let server = Server::start(&site, "--jobs 1");
    let mut client = server.client().await;
    assert_eq!(train(&mut client, small("next")).await.unwrap().id, "lq:1");
    assert_eq!(cancel(&mut client, "next").await.unwrap().word(), "succeeded");
    expect_jobs(&mut client, "running cancelled, waiting cancelled, next succeeded").await;
    assert_eq!(watch(&mut client, "running").await.unwrap_err().code(), Code::Cancelled);
    assert_refused(watch(&mut client, "absent").await, Code::NotFound, "job");
    assert_refused(cancel(&mut client, "absent").await, Code::NotFound, "job");
}

#[tokio::test]
async fn how_a_job_ended_can_be_watched_after_a_restart() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let mut wild = small("wild");
    let settings = wild.settings.get_or_insert_default();
    (settings.algorithm, settings.rate) = ("hybrid-now".into(), Some(1e300));
    let failure = train(&mut client, wild).await.unwrap_err();
    train(&mut client, small("tame")).await.unwrap();

    server.stop(Signal::KILL).await;
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    assert_eq!(watch(&mut client, "tame").await.unwrap(), "lq:1");
    let recalled = watch(&mut client, "wild").await.unwrap_err();
    assert_eq!((recalled.code(), recalled.message()), (Code::Aborted, failure.message()));
}

#[tokio::test]
async fn the_commands_detach_list_watch_and_cancel() {
    let site = Site::new();
    let server = Server::start(&site, "--jobs 1");
    let on_server = |command: &str| format!("{command} --server {}", server.address);
    let json = |command: &str| site.json(&on_server(command));
    let brief = |job: &Value| json!([job["job"], job["state"], job["policy"]]);
    assert_mentions(&site.text(&on_server("jobs")), &["no jobs"]);
    submit(&mut server.client().await, endless("first")).await.unwrap();

    let solve = "solve lq --set dim=2 --set horizon=2 --max-steps 20 --device cpu --detach";
    let second = json(&format!("{solve} --request-id second"));
    assert_eq!(brief(&second), json!(["second", "queued", null]));
    let third = json(solve)["job"].as_str().unwrap().to_owned();
    for id in ["second", "first"] {
        assert_eq!(brief(&json(&format!("jobs cancel {id}"))), json!([id, "cancelled", null]));
    }
    assert_eq!(json(&format!("jobs watch {third}"))["policy"], "lq:1");
    assert_eq!(brief(&json("jobs")["jobs"][2]), json!([third, "succeeded", "lq:1"]));
    assert_mentions(&site.text(&on_server("jobs list")), &["second", "cancelled", "lq:1"]);

    for (command, phrase) in [
        (on_server(&format!("jobs cancel {third}")), "has already succeeded"),
        (on_server("jobs watch first"), "job `first` was cancelled"),
        (on_server("jobs watch absent"), "no job `absent`"),
        (on_server(&format!("{solve} --request-id second")), "already ended with no policy"),
        (solve.to_owned(), "--detach needs a server"),
        ("jobs".to_owned(), "--server"),
    ] {
        assert_mentions(&site.error(&command), &[phrase]);
    }
}

#[tokio::test]
async fn a_job_waits_for_memory_and_is_refused_if_there_can_never_be_enough() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let bytes = submit(&mut client, endless("large")).await.unwrap().memory_bytes;
    drop(server);

    let server = Server::start(&site, &format!("--jobs 2 --job-memory {bytes}"));
    let mut client = server.client().await;
    assert_eq!(submit(&mut client, small("small")).await.unwrap().state().word(), "queued");
    let mut huge = endless("huge");
    huge.settings.get_or_insert_default().widths = vec![512; 2];
    let refusal = submit(&mut client, huge).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ResourceExhausted);
    assert_mentions(refusal.message(), &["would take about", "--job-memory"]);

    reach(&mut client, "large", 1e-4).await;
    expect_jobs(&mut client, "large running, small queued").await;
    cancel(&mut client, "large").await.unwrap();
    assert_eq!(watch(&mut client, "small").await.unwrap(), "lq:1");
}
