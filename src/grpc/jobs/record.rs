//! What is known of a job, in memory and on disk.

use std::time::SystemTime;

use tonic::{Code, Status};

use crate::{
    Error,
    grpc::proto::{self, JobState},
    store::Receipt,
};

#[derive(Clone, prost::Message)]
pub struct Record {
    #[prost(message, required, tag = "1")]
    pub job: proto::Job,
    /// Tells a repeated request from another one with its id.
    #[prost(string, tag = "2")]
    pub digest: String,
    /// The runs since the last that saved any work or stopped in good order.
    #[prost(uint32, tag = "3")]
    pub fruitless_runs: u32,
}

/// What a job's watchers see.
pub(super) struct View {
    pub record: Record,
    /// Only those who were watching at the end get it whole. For others there is the record.
    pub outcome: Option<Outcome>,
}

pub(super) type Outcome = Result<Box<proto::Policy>, Status>;

impl Record {
    /// The record of a job that is yet to be accepted.
    pub fn new(job: proto::Job, digest: String) -> Self {
        Self { job, digest, fruitless_runs: 0 }
    }

    /// Stands for a record that is damaged or of a newer format. It shows as a job that failed.
    pub(super) fn unreadable(error: Error) -> Self {
        Self::default().ended(&Err(error.into()))
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.has_ended() && self.job.submit_time.is_none()
    }

    pub(super) fn accepted(mut self) -> Self {
        self.job.set_state(JobState::Queued);
        self.job.submit_time = Some(SystemTime::now().into());
        self
    }

    pub fn receipt(&self) -> Receipt {
        Receipt { id: self.job.id.clone(), digest: self.digest.clone() }
    }

    /// Sorts records by arrival.
    pub(super) fn place(&self) -> Option<(i64, i32)> {
        self.job.submit_time.map(|time| (time.seconds, time.nanos))
    }

    pub(super) fn has_ended(&self) -> bool {
        !matches!(self.job.state(), JobState::Queued | JobState::Running)
    }

    pub(super) fn ended(mut self, outcome: &Outcome) -> Self {
        self.job.end_time = Some(SystemTime::now().into());
        self.job.set_state(match outcome {
            Ok(_) => JobState::Succeeded,
            Err(status) if status.code() == Code::Cancelled => JobState::Cancelled,
            Err(_) => JobState::Failed,
        });
        match outcome {
            Ok(policy) => self.job.policy = policy.id.clone(),
            Err(status) => self.job.failure = Some(status.into()),
        }
        self
    }
}

pub(super) fn cancelled(id: &str) -> Status {
    Status::cancelled(format!("job `{id}` was cancelled"))
}

impl JobState {
    /// Its name for people, such as `running`.
    pub fn word(self) -> String {
        self.as_str_name().trim_start_matches("JOB_STATE_").to_lowercase()
    }
}
