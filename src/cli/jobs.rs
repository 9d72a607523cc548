//! `costate jobs`

use anyhow::{Context, Result, bail, ensure};
use costate::grpc::{
    given,
    proto::{self, JobState, train_response::Event},
};
use serde_json::{Value, json};
use tonic::Streaming;

use super::{
    output::{Format, Report, number, percent, timestamp},
    policies,
    progress::Bar,
    service::Remote,
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Jobs {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: Common,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the jobs that are waiting or running, and the latest that ended. This is the default
    List(Common),
    /// Wait for a job, and describe its policy
    Watch(One),
    /// Stop a job
    Cancel(One),
}

#[derive(clap::Args)]
struct One {
    /// The job's id
    job: String,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    remote: Remote,
}

impl Jobs {
    pub async fn run(self) -> Result<()> {
        let action = self.action.unwrap_or(Action::List(self.list));
        let (Action::List(common)
        | Action::Watch(One { common, .. })
        | Action::Cancel(One { common, .. })) = &action;
        let mut client = common.remote.client().await?;
        common.format.print(match &action {
            Action::List(_) => {
                list(&client.list_jobs(proto::ListJobsRequest {}).await?.get_ref().jobs)
            }
            Action::Watch(One { job, .. }) => {
                let events = client.watch_job(proto::WatchJobRequest { job: job.clone() }).await?;
                policies::report(follow(events.into_inner()).await?)
            }
            Action::Cancel(One { job, .. }) => {
                let reply = client.cancel_job(proto::CancelJobRequest { job: job.clone() }).await?;
                let job = reply.into_inner().job.unwrap_or_default();
                let (id, state) = (&job.id, job.state());
                ensure!(state == JobState::Cancelled, "job `{id}` has already {}", state.word());
                report(&job)
            }
        })
    }
}

/// Shows a job's progress, and gives its policy.
pub async fn follow(mut events: Streaming<proto::TrainResponse>) -> Result<proto::Policy> {
    let (bar, id) = (Bar::new("training"), accepted(&mut events).await?.id);
    bar.show(0.0, format!("job {id} is waiting to start"));
    loop {
        let response =
            events.message().await.map_err(|status| match std::error::Error::source(&status) {
                // Only a fault of the transport has one.
                Some(_) => anyhow::anyhow!(
                    "the connection broke: `costate jobs watch {id}` finds the job again"
                ),
                None => status.into(),
            });
        match response?.context("the server ended the job without a policy")?.event {
            Some(Event::Progress(proto::Progress { phase, date, fraction, value, .. })) => {
                bar.show(fraction, format!("{phase}, date {date}, value {}", number(value)));
            }
            Some(Event::Policy(policy)) => return Ok(*policy),
            _ => {}
        }
    }
}

/// The first event of a job.
pub async fn accepted(events: &mut Streaming<proto::TrainResponse>) -> Result<proto::Job> {
    match events.message().await?.and_then(|response| response.event) {
        Some(Event::Job(job)) => Ok(*job),
        _ => bail!("the server named no job"),
    }
}

pub fn report(job: &proto::Job) -> Report {
    Report::new()
        .line("job", &job.id)
        .line("name", &job.name)
        .line("state", job.state().word())
        .keys(object(job))
}

fn list(jobs: &[proto::Job]) -> Report {
    let row = |job: &proto::Job| {
        let detail = match (job.state(), &job.progress, &job.failure) {
            (JobState::Running, Some(now), _) => {
                format!("{}, {}", percent(now.fraction), now.phase)
            }
            (JobState::Failed, _, Some(failure)) => failure.message.clone(),
            _ => job.policy.clone(),
        };
        [job.id.clone(), timestamp(job.submit_time), job.name.clone(), job.state().word(), detail]
    };
    let start =
        if jobs.is_empty() { Report::new().row(["no jobs".to_owned()]) } else { Report::new() };
    jobs.iter()
        .map(row)
        .fold(start, Report::row)
        .key("jobs", Value::from_iter(jobs.iter().map(object)))
}

fn object(job: &proto::Job) -> Value {
    let fraction = job.progress.as_ref().map_or(0.0, |progress| progress.fraction);
    json!({
        "job": job.id,
        "name": job.name,
        "model": job.model,
        "state": job.state().word(),
        "submitted": timestamp(job.submit_time),
        "ended": job.end_time.map(|time| timestamp(Some(time))),
        "fraction": if job.state() == JobState::Succeeded { 1.0 } else { fraction },
        "policy": given(&job.policy),
        "error": job.failure.as_ref().map(|failure| &failure.message),
        "memory_bytes": job.memory_bytes,
        "runs": job.runs,
    })
}
