//! Servers and commands that share a store on S3.

use std::{
    convert::Infallible,
    process::Command,
    time::{Duration, Instant},
};

use costate::grpc::{Client, proto};
use futures::future::join_all;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::timeout};
use tonic::Code;

use crate::support::*;

const SOLVE: &str = "solve lq --set dim=2 --set horizon=2 --max-steps 20 --paths 100 --json";

fn serve(bucket: &Bucket, site: &Site) -> Server {
    Server::launch(bucket.store(&mut Server::command(site, "")).env("RUST_LOG", "off"))
}

fn run(command: &mut Command) -> Result<Value, String> {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).map_err(|_| String::from_utf8(output.stderr).unwrap())
}

async fn live(client: &mut Client) -> String {
    act(client, "lq:live", 0, &[1.0, 1.0]).await.unwrap().policy
}

async fn promote(client: &mut Client, version: u64, expected: Option<u64>) -> Result<String, Code> {
    let policy = format!("lq:{version}");
    let request =
        proto::PromoteRequest { policy, expected_version: expected, ..Default::default() };
    client
        .promote(request)
        .await
        .map(|reply| reply.into_inner().policy)
        .map_err(|status| status.code())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SeaweedFS: `make test-full` runs it"]
async fn two_servers_agree_after_each_of_50_racing_promotions() {
    let (bucket, site) = (Bucket::start().await, Site::new());
    let servers = [serve(&bucket, &site), serve(&bucket, &site)];
    let (mut a, mut b) = (servers[0].client().await, servers[1].client().await);
    let trainings =
        [&a, &b, &a, &b].map(|client| async { train(&mut client.clone(), small_lq()).await });
    let mut ids: Vec<_> = join_all(trainings).await.into_iter().map(|it| it.unwrap().id).collect();
    ids.sort();
    assert_eq!(ids, ["lq:1", "lq:2", "lq:3", "lq:4"]);

    let (mut at, mut lags) = (1, Vec::new());
    promote(&mut a, at, None).await.unwrap();
    for round in 0..50 {
        // In every other round each asks that the label be where it was, so only one can win.
        let expected = (round % 2 == 0).then_some(at);
        let (first, second) = tokio::join!(
            promote(&mut a, at % 4 + 1, expected),
            promote(&mut b, (at + 1) % 4 + 1, expected)
        );
        let since = Instant::now();
        let lost: Vec<_> = [first, second].into_iter().filter_map(Result::err).collect();
        assert_eq!(lost, Vec::from_iter(expected.map(|_| Code::FailedPrecondition)));

        let request = proto::ListChangesRequest { name: "lq".into(), label: "live".into() };
        let last =
            a.list_changes(request).await.unwrap().into_inner().changes.pop().unwrap().policy;
        eventually("both agree", async || live(&mut a).await == last && live(&mut b).await == last)
            .await;
        lags.push(since.elapsed());
        at = last["lq:".len()..].parse().unwrap();
    }
    lags.sort();
    println!("agreed after {:?} at the median, and {:?} at most", lags[25], lags[49]);

    let history = run(bucket.store(&mut site.command("history lq --label live --json"))).unwrap();
    assert_eq!(history["changes"].as_array().unwrap().len(), 1 + 25 + 2 * 25);
    assert!(!site.path("costate-store").exists());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SeaweedFS: `make test-full` runs it"]
async fn a_server_outlasts_its_bucket_and_catches_up() {
    let (bucket, site) = (Bucket::start().await, Site::new());
    for command in [SOLVE, SOLVE, "promote lq:1 --json"] {
        run(bucket.store(&mut site.command(command))).unwrap();
    }
    let server = serve(&bucket, &site);
    let mut client = server.client().await;
    assert_eq!(live(&mut client).await, "lq:1");
    let mut job = client.train(quick("hjb", json!({ "dim": 5 }))).await.unwrap().into_inner();
    let (_accepted, _has_begun) = (job.message().await.unwrap(), job.message().await.unwrap());

    bucket.set_link(Link::Down);
    assert_eq!(promote(&mut client, 2, None).await, Err(Code::Unavailable));
    let unloaded = act(&mut client, "lq:2", 0, &[1.0, 1.0]).await.unwrap_err();
    assert_eq!(unloaded.code(), Code::Unavailable, "{unloaded}");
    assert_mentions(unloaded.message(), &["s3://costate/some/prefix"]);
    assert_eq!(live(&mut client).await, "lq:1");
    evaluate(&mut client, evaluation("lq:live", 100)).await.unwrap();

    bucket.set_link(Link::Up);
    eventually("it is back", async || promote(&mut client, 1, None).await.is_ok()).await;

    // Each in its turn with its own time-out, these would take hours.
    bucket.set_link(Link::Frozen);
    let calls = (0..200).map(|_| async { act(&mut client.clone(), "lq:2", 0, &[1.0, 1.0]).await });
    let replies = timeout(Duration::from_secs(300), join_all(calls)).await.unwrap();
    assert!(replies.into_iter().all(|reply| reply.unwrap_err().code() == Code::Unavailable));
    assert_eq!(live(&mut client).await, "lq:1");

    bucket.set_link(Link::Up);
    drain(job).await.unwrap();
    run(bucket.store(&mut site.command("promote lq:2 --json"))).unwrap();
    eventually("it follows", async || live(&mut client).await == "lq:2").await;
    assert_eq!(policy_ids(&mut client).await, ["hjb:1", "lq:1", "lq:2"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SeaweedFS: `make test-full` runs it"]
async fn a_job_belongs_to_one_server_and_its_request_to_the_bucket() {
    let (bucket, sites) = (Bucket::start().await, [Site::new(), Site::new()]);
    let servers = sites.each_ref().map(|site| serve(&bucket, site));
    let (mut a, mut b) = (servers[0].client().await, servers[1].client().await);
    train(&mut a, small_lq()).await.unwrap();
    assert!(b.list_jobs(proto::ListJobsRequest {}).await.unwrap().into_inner().jobs.is_empty());

    let request = proto::TrainRequest { request_id: "nightly".into(), ..small_lq() };
    let (first, second) = tokio::join!(train(&mut a, request.clone()), train(&mut b, request));
    assert_eq!(first.unwrap().id, second.unwrap().id);
    assert_eq!(policy_ids(&mut b).await.len(), 2);

    let mut wrong = sites[0].command("policies --json");
    let error = run(bucket.store(&mut wrong).env("AWS_SECRET_ACCESS_KEY", "hunter2")).unwrap_err();
    assert!(error.contains("403") && !error.contains("hunter2"), "{error}");
    let error = run(bucket.store(&mut sites[0].command("policies --json --store s3://absent")));
    assert_mentions(&error.unwrap_err(), &["s3://absent", "NoSuchBucket"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_service_that_ignores_conditions_is_refused_before_training() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let accept_any_write = async |request: Request<Incoming>| {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type"));
        let status = if is_listing || request.method() == "PUT" { 200 } else { 404 };
        _ = request.collect().await;
        let response = Response::builder().status(status).header("etag", "\"1\"");
        Ok::<_, Infallible>(response.body("<ListBucketResult/>".to_owned()).unwrap())
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let service = service_fn(accept_any_write);
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    });
    let site = Site::new();
    let keys = [
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
        ("AWS_ENDPOINT_URL", &endpoint),
    ];
    let error = run(site.command(SOLVE).args(["--store", "s3://careless"]).envs(keys)).unwrap_err();
    assert_mentions(&error, &["s3://careless ignores conditional writes"]);
}

#[test]
fn a_url_that_is_no_bucket_is_not_taken_for_a_folder() {
    let site = Site::new();
    for store in ["gs://bucket/prefix", "s3://", "s3:///prefix", "s3://a?b"] {
        assert_mentions(&site.error(&format!("policies --store {store}")), &["s3://BUCKET/PREFIX"]);
    }
    let keys = [
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9"),
    ];
    let error = run(site.command("policies --json --store s3://bucket").envs(keys)).unwrap_err();
    assert_mentions(&error, &["127.0.0.1:9", "must be a URL"]);
}
