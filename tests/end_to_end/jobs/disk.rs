//! A full disk, for which a limit on the size of the server's files stands in.

use costate::grpc::{Client, proto};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, prlimit};
use tonic::{Code, Status};

use super::calls::*;
use crate::support::*;

/// A server whose store has a labelled policy.
async fn serving(site: &Site, options: &str) -> (Server, Client) {
    let server = Server::start(site, options);
    let mut client = server.client().await;
    train(&mut client, small("before")).await.unwrap();
    let promotion = proto::PromoteRequest { policy: "lq:1".into(), ..Default::default() };
    client.promote(promotion).await.unwrap();
    (server, client)
}

fn leave_room(server: &Server, bytes: u64) {
    let limit = Rlimit { current: Some(bytes), ..getrlimit(Resource::Fsize) };
    prlimit(Some(server.pid()), Resource::Fsize, limit).unwrap();
}

#[track_caller]
fn assert_full(failure: Status, phrase: &str) {
    assert_eq!(failure.code(), Code::Internal, "{failure}");
    assert_mentions(failure.message(), &[phrase, "File too large"]);
}

/// Checks that the store is as it was, and that the server trains once there is room.
async fn assert_unharmed(site: &Site, server: &Server, next: &str) {
    let mut client = server.client().await;
    assert_eq!(act(&mut client, "lq:live", 0, &[1.0; 2]).await.unwrap().policy, "lq:1");
    assert_eq!(names(site.path("costate-store/lq")), ["1.policy", "log"]);
    assert_eq!(names(site.path("costate-store/lq/log")), ["00000001", "00000002"]);
    prlimit(Some(server.pid()), Resource::Fsize, getrlimit(Resource::Fsize)).unwrap();
    assert_eq!(train(&mut client, small(next)).await.unwrap().id, "lq:2");
    assert!(policy_bytes(site, "lq:2") == policy_bytes(site, "lq:1"));
}

#[tokio::test]
async fn a_job_that_cannot_be_written_is_not_accepted() {
    let site = Site::new();
    let (server, mut client) = serving(&site, "").await;
    leave_room(&server, 100);
    assert_full(submit(&mut client, small("a")).await.unwrap_err(), "cannot keep the job");
    assert_eq!(names(job_file(&site, "")), [".lock", "before"]);
    assert_unharmed(&site, &server, "a").await;
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_written_fails_the_job() {
    // With no room at all, not even the failure can be recorded.
    for room in [1000, 0] {
        let site = Site::new();
        let (server, mut client) = serving(&site, "--checkpoint-every 0.02").await;
        submit(&mut client, endless("a")).await.unwrap();
        eventually("it saves some work", async || job_file(&site, "a/checkpoint-0").exists()).await;
        leave_room(&server, room);
        assert_full(watch(&mut client, "a").await.unwrap_err(), "cannot keep the job");
        assert_eq!(names(job_file(&site, "a")), ["job"]);
        assert_unharmed(&site, &server, "b").await;

        server.stop(Signal::KILL).await;
        let server = Server::start(&site, "");
        expect_jobs(&mut server.client().await, "before succeeded, a failed, b succeeded").await;
    }
}

#[tokio::test]
async fn a_policy_that_cannot_be_written_fails_the_job() {
    let site = Site::new();
    let (server, mut client) = serving(&site, "--checkpoint-every 1000").await;
    leave_room(&server, policy_bytes(&site, "lq:1").len() as u64 - 1);
    assert_full(train(&mut client, small("a")).await.unwrap_err(), "the store");
    assert_unharmed(&site, &server, "b").await;
    expect_jobs(&mut client, "before succeeded, a failed, b succeeded").await;
}
