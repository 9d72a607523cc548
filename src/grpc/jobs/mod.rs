//! Training jobs: a bounded queue that outlives its clients and, given a folder, the server.
//!
//! A job runs at least once, and the store takes its policy at most once.

mod attempt;
mod queue;
mod record;
mod slot;
mod spool;
mod watch;

use std::{
    num::NonZeroUsize,
    panic::AssertUnwindSafe,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytesize::ByteSize;
use futures::FutureExt;
use queue::{Job, Queue};
pub(super) use record::Record;
use record::{Outcome, View};
use spool::Spool;
use tokio::{
    sync::{Mutex as Turns, watch::Sender},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::Instrument;
pub(super) use watch::{JobEvents, Watcher};

use super::{proto, workers::panicked};
use crate::{Error, Result, store::Store};

/// The pause between looks for jobs that have no server. They are taken at the second look, so a
/// server that is restarted at once keeps its own, and its clients find them where they left them.
const TAKEOVER_INTERVAL: Duration = Duration::from_secs(5);

/// How much training a service takes on.
#[derive(Clone, Debug)]
pub struct JobOptions {
    /// How many trainings run at once, and how many evaluations and checks.
    pub at_once: NonZeroUsize,
    /// How many trainings may be running or waiting.
    pub queue: usize,
    /// The bytes that running trainings may take together.
    pub memory: u64,
    /// Where jobs are kept. Without it, they end with the process.
    pub folder: Option<PathBuf>,
    /// How often a training saves the rounds of steps that it has finished.
    pub checkpoint_interval: Duration,
}

pub(super) struct Jobs {
    options: JobOptions,
    store: Arc<Store>,
    spool: Option<Spool>,
    queue: Mutex<Queue>,
    /// Held from the look for a job's id until the job is on disk and in the queue.
    admission: Turns<()>,
    stopping: CancellationToken,
    /// Each task that a shutdown waits for holds a receiver.
    busy: Sender<()>,
}

impl Jobs {
    /// Takes over the jobs that earlier servers left. They wait for [`start`](Self::start).
    pub fn open(options: JobOptions, store: Arc<Store>) -> Result<Arc<Self>> {
        let (spool, records) = options.folder.as_deref().map(Spool::open).transpose()?.unzip();
        let (mut queue, stopping) = (Queue::default(), CancellationToken::new());
        for record in records.unwrap_or_default() {
            if !record.has_ended() && record.job.memory_bytes > options.memory {
                tracing::warn!(
                    job = record.job.id,
                    "waits for a server with a higher --job-memory"
                );
            }
            queue.add(Job::new(record, None, &stopping));
        }
        let (queue, admission, busy) = (queue.into(), Turns::default(), Sender::default());
        Ok(Arc::new(Self { options, store, spool, queue, admission, stopping, busy }))
    }

    /// Runs the jobs that are waiting, and from now on those of any server that goes away.
    pub fn start(self: &Arc<Self>) {
        self.dispatch();
        let jobs = self.clone();
        tokio::spawn(async move { jobs.stopping.run_until_cancelled(jobs.take_over()).await });
    }

    /// The job that this request has already made, if any. Fails if there is none and no room.
    pub fn find_or_check_room(&self, id: &str, digest: &str) -> Result<Option<Watcher>> {
        let (queue, most) = (self.queue(), self.options.queue);
        match queue.get(id) {
            Some(job) if job.digest == digest || job.record().is_unreadable() => {
                Ok(Some(self.watcher(job)))
            }
            Some(_) => Err(Error::reused_request(id)),
            None if self.stopping.is_cancelled() => Err(Error::Cancelled),
            None if most == 0 => Err(Error::Unsupported("this server does not train".into())),
            None if queue.unfinished() >= most => Err(Error::Busy(format!(
                "the queue is full, with {most} jobs: try again later, or raise --queue"
            ))),
            None => Ok(None),
        }
    }

    /// Queues a job. On return it is on disk, and it is admitted whole even if the caller leaves.
    pub async fn submit(
        self: &Arc<Self>,
        record: Record,
        work: proto::TrainRequest,
    ) -> Result<Watcher> {
        self.check_memory(&record.job)?;
        let (jobs, busy) = (self.clone(), self.busy.subscribe());
        let admitting = async move {
            let (_busy, _turn) = (busy, jobs.admission.lock().await);
            if let Some(earlier) = jobs.find_or_check_room(&record.job.id, &record.digest)? {
                return Ok(earlier);
            }
            let record = record.accepted();
            let work = match &jobs.spool {
                Some(spool) => spool.create(&record, work).await.map(|()| None)?,
                None => Some(work),
            };
            tracing::info!(job = record.job.id, name = record.job.name, "accepted");
            let job = Job::new(record, work, &jobs.stopping);
            let watcher = jobs.watcher(&job);
            jobs.queue().add(job);
            jobs.dispatch();
            Ok(watcher)
        };
        tokio::spawn(admitting).await?
    }

    pub fn list(&self) -> Vec<proto::Job> {
        self.queue().list()
    }

    pub fn watch(&self, id: &str) -> Result<Watcher> {
        Ok(self.watcher(self.queue().find(id)?))
    }

    /// Stops a job, and gives it once it has ended.
    pub async fn cancel(self: &Arc<Self>, id: &str) -> Result<proto::Job> {
        let job = self.queue().find(id)?.clone();
        job.cancel();
        if self.queue().withdraw(id) {
            self.spawn(job.clone(), async |_, _| Err(Error::Cancelled));
        }
        self.watcher(&job).ended().await
    }

    /// Takes no more jobs, and waits until the running ones have saved their work.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.busy.closed().await;
    }

    /// Starts the jobs whose turn has come.
    fn dispatch(self: &Arc<Self>) {
        let mut queue = self.queue();
        while !self.stopping.is_cancelled()
            && let Some(job) = queue.next(&self.options)
        {
            self.spawn(job, async |jobs, job| attempt::run(&jobs, &job).await);
        }
        queue.report();
    }

    async fn take_over(self: &Arc<Self>) {
        let Some(spool) = &self.spool else { return };
        let mut watched = Vec::new();
        loop {
            sleep(TAKEOVER_INTERVAL).await;
            let _turn = self.admission.lock().await;
            let records;
            (records, watched) = (spool.adopt(watched, self.options.memory).await)
                .inspect_err(|error| tracing::debug!(%error, "cannot look for jobs to take over"))
                .unwrap_or_default();
            for record in records {
                if !record.has_ended() {
                    tracing::info!(job = record.job.id, "taken over");
                }
                self.queue().add(Job::new(record, None, &self.stopping));
            }
            self.dispatch();
        }
    }

    /// Does a job's work in a task of its own, records how that ended, and starts the next.
    fn spawn<F: Future<Output = Result<proto::Policy>> + Send + 'static>(
        self: &Arc<Self>,
        job: Arc<Job>,
        work: impl FnOnce(Arc<Self>, Arc<Job>) -> F,
    ) {
        let (jobs, busy) = (self.clone(), self.busy.subscribe());
        let span = tracing::info_span!("train", job = job.id);
        let working = AssertUnwindSafe(work(jobs.clone(), job.clone())).catch_unwind();
        let task = async move {
            match working.await.unwrap_or_else(|payload| Err(panicked(&*payload))) {
                Err(Error::Cancelled) if jobs.stopping.is_cancelled() && !job.is_cancelled() => {
                    tracing::info!("interrupted, to be resumed");
                }
                Err(Error::Cancelled) => jobs.conclude(&job, Err(record::cancelled(&job.id))).await,
                outcome => jobs.conclude(&job, outcome.map(Box::new).map_err(Status::from)).await,
            }
            drop(busy);
        };
        tokio::spawn(task.instrument(span));
    }

    async fn conclude(self: &Arc<Self>, job: &Job, outcome: Outcome) {
        let record = job.record().ended(&outcome);
        match &outcome {
            Ok(policy) => tracing::info!(policy = policy.id, "stored"),
            Err(status) => tracing::warn!(error = status.message(), "ended without a policy"),
        }
        // Until the disk and the queue agree again, no job with one of these ids may come in.
        let _turn = self.admission.lock().await;
        if let Some(spool) = &self.spool {
            _ = (spool.close(&record).await)
                .inspect_err(|error| tracing::error!(%error, "its end is not on disk"));
        }
        let forgotten = self.queue().retire(Job::new(record.clone(), None, &self.stopping));
        job.view.send_replace(View { record, outcome: Some(outcome) });
        self.dispatch();
        let Some(spool) = &self.spool else { return };
        for id in forgotten {
            _ = spool.remove(&id).await.inspect_err(|error| tracing::warn!(%error));
        }
    }

    fn check_memory(&self, job: &proto::Job) -> Result<()> {
        let [needed, budget] = [job.memory_bytes, self.options.memory].map(ByteSize);
        if needed <= budget {
            return Ok(());
        }
        Err(Error::Busy(format!(
            "this training would take about {needed} of memory, and the limit is {budget}: use \
             a shorter horizon or narrower layers, or raise --job-memory"
        )))
    }

    fn watcher(&self, job: &Job) -> Watcher {
        Watcher::new(job.view.subscribe(), self.store.clone(), self.stopping.clone())
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_fails_its_job_and_frees_its_turn() -> Result<()> {
        let (at_once, checkpoint_interval) = (NonZeroUsize::MIN, Duration::MAX);
        let options =
            JobOptions { at_once, queue: 1, memory: 0, folder: None, checkpoint_interval };
        let jobs = Jobs::open(options, Store::open("unused")?.into())?;
        let record =
            Record::new(proto::Job { id: "a".into(), ..Default::default() }, String::new());
        jobs.queue().add(Job::new(record.accepted(), None, &jobs.stopping));
        let job = jobs.queue().next(&jobs.options).unwrap();
        let watcher = jobs.watch("a")?;

        jobs.spawn(job, async |_, _| panic!("out of cheese"));
        let failure = watcher.ended().await?.failure.unwrap();
        assert!(failure.message.ends_with("out of cheese"), "{failure:?}");
        assert!(jobs.find_or_check_room("b", "")?.is_none());
        Ok(())
    }
}
