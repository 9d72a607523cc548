//! The life of trainings and evaluations.

mod calls;
mod disk;
mod kills;
mod queue;
mod recovery;
mod requests;
mod soak;

use costate::{grpc::proto::train_response::Event, store::Store};
use rustix::process::Signal;
use serde_json::json;
use tonic::Code;

use crate::support::*;

#[tokio::test]
async fn train_streams_the_job_then_progress_then_the_policy() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let stream = server.client().await.train(small_lq()).await.unwrap().into_inner();
    let events: Vec<_> = drain(stream).await.unwrap().into_iter().flat_map(|r| r.event).collect();
    let [Event::Job(job), progress @ .., Event::Policy(policy)] = &events[..] else {
        panic!("unexpected events: {events:?}")
    };
    let fractions = progress.iter().map(|event| match event {
        Event::Progress(progress) => progress.fraction,
        other => panic!("not progress: {other:?}"),
    });
    assert!(!job.id.is_empty() && !progress.is_empty());
    assert!([0.0].into_iter().chain(fractions).chain([1.0]).is_sorted());

    let method = policy.method.as_ref().unwrap();
    assert_eq!((&*policy.id, &*method.engine, &*method.device), ("lq:1", "cpu", "cpu"));
    assert!(!["", "auto"].contains(&&*method.algorithm));
}

#[tokio::test]
async fn a_job_survives_its_client() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let request = quick("hjb", json!({ "dim": 2 }));
    drop(server.client().await.train(request).await.unwrap());
    let mut client = server.client().await;
    eventually("the policy is stored", async || policy_ids(&mut client).await == ["hjb:1"]).await;
}

#[tokio::test]
async fn an_evaluation_stops_when_its_client_leaves() {
    let site = Site::new();
    let server = Server::start(&site, "--jobs 1");
    let mut client = server.client().await;
    train(&mut client, small_lq()).await.unwrap();
    let mut endless = client.evaluate(evaluation("lq", 4_000_000_000)).await.unwrap().into_inner();
    endless.message().await.unwrap();
    drop(endless);
    // There is one worker, so this ends only if the first has let go of it.
    evaluate(&mut client, evaluation("lq", 100)).await.unwrap();
}

#[tokio::test]
async fn divergence_names_the_date_and_quantity_and_stores_nothing() {
    let site = Site::with_plugins(&["faulty"]);
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let request = quick("faulty", json!({ "fault": { "nan_cost_at": 1 } }));
    let status = train(&mut client, request).await.unwrap_err();
    assert_eq!(status.code(), Code::Aborted, "{status}");
    assert_mentions(status.message(), &["cost", "not finite at date 1"]);
    assert!(policy_ids(&mut client).await.is_empty());
}

#[tokio::test]
async fn a_seed_fixes_the_weights_whatever_the_threads_and_the_load() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let mut client = server.client().await;
    let store = Store::open(site.path("costate-store")).unwrap();
    let mut trained = async |seed, threads| {
        let mut request = quick("hjb", json!({ "dim": 5, "horizon": 3 }));
        let settings = request.settings.get_or_insert_default();
        (settings.seed, settings.batch, request.threads) = (seed, Some(1024), Some(threads));
        let id = train(&mut client, request).await.unwrap().id;
        store.load(&id).await.unwrap().1.policy().clone()
    };

    let alone = trained(7, 1).await;
    assert!(trained(7, 2).await.weights == alone.weights, "two threads differ from one");
    assert!(trained(8, 1).await.weights != alone.weights, "the seed is ignored");
    let _other_job = start_endless_training(&mut server.client().await).await;
    assert!(trained(7, 2).await.weights == alone.weights, "another job has an effect");
}

#[tokio::test]
async fn a_signal_ends_running_and_waiting_jobs_and_then_the_server() {
    for signal in [Signal::INT, Signal::TERM] {
        let site = Site::new();
        let server = Server::start(&site, "--jobs 1");
        let mut client = server.client().await;
        let running = start_endless_training(&mut client).await;
        let waiting = client.train(small_lq()).await.unwrap().into_inner();

        let (exit, running, waiting) =
            tokio::join!(server.stop(signal), drain(running), drain(waiting));
        assert!(exit.success(), "{exit}");
        assert_eq!([running, waiting].map(|job| job.unwrap_err().code()), [Code::Unavailable; 2]);
        assert_eq!(site.json("policies")["policies"], json!([]));
    }
}
