//! Short forms of the RPCs about jobs, and of the files that they leave.

use std::{fs, path::PathBuf};

use costate::grpc::{
    Client,
    proto::{self, JobState, train_response::Event},
};
use serde_json::json;
use tonic::Status;

use crate::support::*;

/// A quick request with this id.
pub fn small(id: &str) -> proto::TrainRequest {
    proto::TrainRequest { request_id: id.to_owned(), threads: Some(1), ..small_lq() }
}

/// One that takes long enough to be cut off.
pub fn lengthy(id: &str) -> proto::TrainRequest {
    let parameters = json!({ "dim": 2, "horizon": 16 }).to_string();
    proto::TrainRequest { parameters, settings: None, ..small(id) }
}

/// One that outlasts any test.
pub fn endless(id: &str) -> proto::TrainRequest {
    let parameters = json!({ "dim": 2, "horizon": 200 }).to_string();
    let settings = Some(proto::Settings { passes: Some(100), ..Default::default() });
    proto::TrainRequest { parameters, settings, ..small(id) }
}

/// Gives the job as soon as it is accepted.
pub async fn submit(client: &mut Client, job: proto::TrainRequest) -> Result<proto::Job, Status> {
    match client.train(job).await?.into_inner().message().await?.unwrap().event {
        Some(Event::Job(job)) => Ok(*job),
        first => panic!("Train began with {first:?}"),
    }
}

/// Waits for a job, and gives the id of its policy.
pub async fn watch(client: &mut Client, id: &str) -> Result<String, Status> {
    let events = client.watch_job(proto::WatchJobRequest { job: id.to_owned() }).await?;
    match drain(events.into_inner()).await?.pop().unwrap().event {
        Some(Event::Policy(policy)) => Ok(policy.id),
        last => panic!("WatchJob ended with {last:?}"),
    }
}

pub async fn cancel(client: &mut Client, id: &str) -> Result<JobState, Status> {
    let reply = client.cancel_job(proto::CancelJobRequest { job: id.to_owned() }).await?;
    Ok(reply.into_inner().job.unwrap().state())
}

pub async fn jobs(client: &mut Client) -> Vec<proto::Job> {
    client.list_jobs(proto::ListJobsRequest {}).await.unwrap().into_inner().jobs
}

pub async fn job(client: &mut Client, id: &str) -> proto::Job {
    jobs(client).await.into_iter().find(|job| job.id == id).expect("the job is listed")
}

/// Waits until a job has reported progress, or with `share` above 0, that share of its work.
pub async fn reach(client: &mut Client, id: &str, share: f64) {
    let has_reached = async || {
        let job = job(client, id).await;
        assert!(job.end_time.is_none(), "it has ended: {job:?}");
        job.progress.is_some_and(|progress| progress.fraction >= share)
    };
    eventually("the job gets that far", has_reached).await;
}

/// Waits until the list of jobs reads like `first running, second queued`.
pub async fn expect_jobs(client: &mut Client, expected: &str) {
    let mut last = String::new();
    let is_so = async || {
        let word = |job: &proto::Job| format!("{} {}", job.id, job.state().word());
        let now = jobs(client).await.iter().map(word).collect::<Vec<_>>().join(", ");
        if now != last {
            println!("the jobs are: {now}");
        }
        last = now;
        last == expected
    };
    eventually(&format!("the jobs are: {expected}"), is_so).await;
}

/// A path in the folder of the first server's jobs.
pub fn job_file(site: &Site, relative: &str) -> PathBuf {
    site.path("costate-store/.jobs/slot@0").join(relative)
}

pub fn policy_bytes(site: &Site, id: &str) -> Vec<u8> {
    fs::read(site.path(&format!("costate-store/{}.policy", id.replace(':', "/")))).unwrap()
}

/// The names in a folder, in order.
pub fn names(folder: PathBuf) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}
