//! Every metric, by name. Until a [`recorder`] is installed, they cost next to nothing.

use std::{sync::OnceLock, time::Instant};

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use tonic::Code;

use super::proto;
use crate::{Error, Result, store::PolicyId};

const ACT_SECONDS: &str = "costate_act_seconds";
const ACT_ERRORS: &str = "costate_act_errors_total";
const JOBS: &str = "costate_jobs";
const JOBS_ENDED: &str = "costate_jobs_ended_total";
const JOB_MEMORY: &str = "costate_job_memory_bytes";
const POLICY_MEMORY: &str = "costate_policy_memory_bytes";
const REFUSED: &str = "costate_refused_calls_total";
const CONNECTIONS: &str = "costate_connections";
const READY: &str = "costate_ready";

const ACT_BUCKETS: &[f64] = &[2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 0.01, 0.1, 1.0];

static RECORDER: OnceLock<Result<PrometheusHandle, String>> = OnceLock::new();

/// Starts recording for this whole process.
pub(super) fn recorder() -> Result<PrometheusHandle> {
    let install = || {
        let handle = PrometheusBuilder::new().set_buckets(ACT_BUCKETS)?.install_recorder();
        describe();
        handle
    };
    let recorder = RECORDER.get_or_init(|| install().map_err(|error| error.to_string()));
    recorder.clone().map_err(Error::Internal)
}

fn describe() {
    describe_histogram!(ACT_SECONDS, "From a request's arrival to its reply, by the policy's name");
    describe_counter!(ACT_ERRORS, "Requests for decisions that failed, by status code");
    describe_gauge!(JOBS, "Trainings that are queued or running");
    describe_counter!(JOBS_ENDED, "Trainings that have ended, by state");
    describe_gauge!(JOB_MEMORY, "The estimated memory of the running trainings");
    describe_gauge!(POLICY_MEMORY, "The memory of the loaded policies");
    describe_counter!(REFUSED, "Calls turned away for their credential or their number");
    describe_gauge!(CONNECTIONS, "Open gRPC connections");
    describe_gauge!(READY, "1 once the labelled policies are loaded, until shutdown");
}

/// Times a request for decisions, if anyone is recording.
pub(super) struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(RECORDER.get().map(|_| Instant::now()))
    }

    /// Only a policy that exists is given here, so clients cannot add series at will.
    pub fn acted(self, policy: &PolicyId) {
        if let Some(start) = self.0 {
            histogram!(ACT_SECONDS, "policy" => policy.shared_name()).record(start.elapsed());
        }
    }
}

pub(super) fn act_failed(code: Code) {
    counter!(ACT_ERRORS, "code" => format!("{code:?}")).increment(1);
}

pub(super) fn refused(code: Code) {
    counter!(REFUSED, "code" => format!("{code:?}")).increment(1);
}

pub(super) fn queue(waiting: usize, running: usize, bytes: u64) {
    gauge!(JOBS, "state" => "queued").set(waiting as f64);
    gauge!(JOBS, "state" => "running").set(running as f64);
    gauge!(JOB_MEMORY).set(bytes as f64);
}

pub(super) fn job_ended(job: &proto::Job) {
    counter!(JOBS_ENDED, "state" => job.state().word()).increment(1);
}

pub(super) fn server(is_ready: bool, connections: usize, policy_bytes: u64) {
    gauge!(READY).set(f64::from(is_ready));
    gauge!(CONNECTIONS).set(connections as f64);
    gauge!(POLICY_MEMORY).set(policy_bytes as f64);
}
