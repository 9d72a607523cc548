//! What becomes of jobs when their server dies, or their files are damaged.

use std::{fs, path::Path, sync::LazyLock};

use rustix::process::Signal;
use serde_json::Value;
use tonic::Code;

use super::calls::*;
use crate::support::*;

/// The policy of a [`lengthy`] job that nothing disturbs.
static UNBROKEN: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let site = Site::new();
    site.text("solve lq --set dim=2 --set horizon=16 --device cpu --paths 100");
    policy_bytes(&site, "lq:1")
});

/// Starts a server, checks the policy that it gives for `cut`, and returns its log.
async fn finish(site: &Site, runs: u32) -> String {
    let mut command = Server::command(site, "--log-format json");
    let log = fs::File::create(site.path("log")).unwrap();
    let server = Server::launch(command.env("RUST_LOG", "info").stderr(log));
    let mut client = server.client().await;
    assert_eq!(watch(&mut client, "cut").await.unwrap(), "lq:1");
    assert!(policy_bytes(site, "lq:1") == *UNBROKEN, "it differs from an unbroken run's");
    assert_eq!(job(&mut client, "cut").await.runs, runs);
    assert_eq!(names(job_file(site, "cut")), ["job"]);
    fs::read_to_string(site.path("log")).unwrap()
}

/// The share of its gradient steps that a job took from its checkpoint, by the log.
fn skipped(log: &str) -> f64 {
    let line = log.lines().find(|line| line.contains("trained from a checkpoint"));
    let event: Value = serde_json::from_str(line.expect(log)).unwrap();
    event["skipped"].as_f64().unwrap() / event["steps"].as_f64().unwrap()
}

async fn kill_after_a_checkpoint(site: &Site, share: f64) {
    let server = Server::start(site, "--checkpoint-every 0.02");
    let mut client = server.client().await;
    submit(&mut client, lengthy("cut")).await.unwrap();
    reach(&mut client, "cut", share).await;
    let parts = || names(job_file(site, "cut")).iter().filter(|n| n.starts_with("check")).count();
    let before = parts();
    eventually("it saves more", async || parts() > before.max(2)).await;
    server.stop(Signal::KILL).await;
}

fn change_byte(file: &Path, at: usize, change: impl Fn(u8) -> u8) {
    let mut bytes = fs::read(file).unwrap();
    bytes[at] = change(bytes[at]);
    fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn a_job_that_is_killed_twice_gives_the_policy_of_an_unbroken_run() {
    let site = Site::new();
    kill_after_a_checkpoint(&site, 0.05).await;
    kill_after_a_checkpoint(&site, 0.25).await;
    assert!(skipped(&finish(&site, 3).await) > 0.15);
}

#[tokio::test]
async fn sigterm_saves_a_job_that_has_made_no_checkpoint_yet() {
    let site = Site::new();
    let server = Server::start(&site, "--checkpoint-every 1000 --drain 100");
    let mut client = server.client().await;
    let events = client.train(lengthy("cut")).await.unwrap().into_inner();
    reach(&mut client, "cut", 0.25).await;
    let (exit, events) = tokio::join!(server.stop(Signal::TERM), drain(events));
    assert!(exit.success(), "{exit}");
    assert_mentions(events.unwrap_err().message(), &["resumes job `cut`"]);
    assert!(skipped(&finish(&site, 2).await) > 0.15);
}

#[tokio::test]
async fn parts_of_a_checkpoint_that_are_lost_or_damaged_leave_the_later_ones_of_use() {
    let site = Site::new();
    kill_after_a_checkpoint(&site, 0.25).await;
    fs::remove_file(job_file(&site, "cut/checkpoint-0")).unwrap();
    change_byte(&job_file(&site, "cut/checkpoint-1"), 100, |byte| !byte);
    let log = finish(&site, 2).await;
    assert_mentions(&log, &["cut/checkpoint-1", "checksum does not match"]);
    assert!(skipped(&log) > 0.0);
}

#[tokio::test]
async fn damaged_and_newer_jobs_are_named_while_others_run() {
    let site = Site::new();
    let server = Server::start(&site, "--jobs 1");
    let mut client = server.client().await;
    for request in [endless("damaged"), small("newer"), small("hollow"), small("sound")] {
        submit(&mut client, request).await.unwrap();
    }
    server.stop(Signal::KILL).await;
    change_byte(&job_file(&site, "damaged/job"), 20, |byte| !byte);
    change_byte(&job_file(&site, "newer/job"), 8, |_| 2);
    fs::write(job_file(&site, "hollow/work"), "").unwrap();

    let server = Server::start(&site, "");
    let mut client = server.client().await;
    assert_eq!(watch(&mut client, "sound").await.unwrap(), "lq:1");
    for (id, phrases) in [
        ("damaged", ["damaged/job", "checksum"]),
        ("newer", ["newer/job", "format 2"]),
        ("hollow", ["hollow/work", "not a Costate job file"]),
    ] {
        let failure = watch(&mut client, id).await.unwrap_err();
        assert_eq!(failure.code(), Code::DataLoss);
        assert_mentions(failure.message(), &phrases);
    }
    let repeat = train(&mut client, small("newer")).await.unwrap_err();
    assert_mentions(repeat.message(), &["newer/job", "format 2"]);

    // A build that can read the job finds it untouched.
    server.stop(Signal::KILL).await;
    change_byte(&job_file(&site, "newer/job"), 8, |_| 1);
    let server = Server::start(&site, "");
    assert_eq!(watch(&mut server.client().await, "newer").await.unwrap(), "lq:2");
}

#[tokio::test]
async fn a_job_that_keeps_killing_the_server_fails_and_its_neighbour_does_not() {
    let (site, options) = (Site::new(), "--jobs 2 --checkpoint-every 1000");
    for run in 1..=10 {
        let server = Server::start(&site, options);
        let mut client = server.client().await;
        submit(&mut client, endless("killer")).await.unwrap();
        submit(&mut client, endless("neighbour")).await.unwrap();
        reach(&mut client, "killer", 0.0).await;
        if run <= 3 {
            reach(&mut client, "neighbour", 0.0).await;
        }
        server.stop(Signal::KILL).await;
    }
    let server = Server::start(&site, options);
    let mut client = server.client().await;
    assert_mentions(
        watch(&mut client, "killer").await.unwrap_err().message(),
        &["died in 10 runs"],
    );
    reach(&mut client, "neighbour", 0.0).await;
    assert_eq!(job(&mut client, "neighbour").await.runs, 4);
}

#[tokio::test]
async fn servers_own_different_jobs_and_take_over_those_of_the_dead() {
    let site = Site::new();
    let [first, second] = [(); 2].map(|()| Server::start(&site, "--jobs 1"));
    for (server, requests) in
        [(&first, [endless("a"), small("b")]), (&second, [endless("c"), small("d")])]
    {
        for request in requests {
            submit(&mut server.client().await, request).await.unwrap();
        }
    }
    expect_jobs(&mut first.client().await, "a running, b queued").await;
    second.stop(Signal::KILL).await;

    let newcomer = Server::start(&site, "--jobs 1");
    let mut client = newcomer.client().await;
    expect_jobs(&mut client, "c running, d queued").await;
    cancel(&mut client, "c").await.unwrap();
    assert_eq!(watch(&mut client, "d").await.unwrap(), "lq:1");

    // No server starts after this death.
    first.stop(Signal::KILL).await;
    expect_jobs(&mut client, "a running, b queued, c cancelled, d succeeded").await;
    cancel(&mut client, "a").await.unwrap();
    assert_eq!(watch(&mut client, "b").await.unwrap(), "lq:2");
}

#[tokio::test]
async fn a_job_is_taken_over_in_place_of_a_namesake_that_has_ended() {
    let site = Site::new();
    let [first, second] = [(); 2].map(|()| Server::start(&site, ""));
    let mut client = first.client().await;
    submit(&mut client, endless("night")).await.unwrap();
    cancel(&mut client, "night").await.unwrap();
    submit(&mut second.client().await, endless("night")).await.unwrap();
    second.stop(Signal::KILL).await;
    expect_jobs(&mut client, "night running").await;
}

#[tokio::test]
async fn a_job_outlasts_a_server_that_is_too_small_for_it() {
    let site = Site::new();
    let server = Server::start(&site, "");
    let bytes = submit(&mut server.client().await, endless("large")).await.unwrap().memory_bytes;
    drop(server);

    let server = Server::start(&site, &format!("--job-memory {}", bytes - 1));
    let mut client = server.client().await;
    train(&mut client, small("small")).await.unwrap();
    expect_jobs(&mut client, "large queued, small succeeded").await;
    drop(server);
    let server = Server::start(&site, "");
    expect_jobs(&mut server.client().await, "large running, small succeeded").await;
}

#[test]
fn what_else_is_in_the_folder_of_jobs_is_left_alone() {
    let site = Site::new();
    let files = ["0", "2026"].map(|folder| site.path(&format!("volume/{folder}/reports/a.txt")));
    for file in &files {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "mine").unwrap();
    }
    let _server = Server::start(&site, "--jobs-dir volume");
    assert_eq!(files.map(|file| fs::read_to_string(file).unwrap()), ["mine"; 2]);
}
