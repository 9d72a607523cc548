//! The jobs that a server knows, and whose turn it is. There is no I/O here.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{JobOptions, Record, record::View};
use crate::{
    Error, Result,
    grpc::{proto, telemetry},
    name,
};

/// How many jobs are remembered after their end.
const MAX_ENDED: usize = 1000;
/// After so many fruitless runs a job runs alone, so that it is blamed for no other's crashes.
const SUSPICIOUS_RUNS: u32 = 3;

#[derive(Default)]
pub(super) struct Queue {
    jobs: HashMap<String, Arc<Job>>,
    waiting: VecDeque<String>,
    /// The memory that each running job has reserved.
    running: HashMap<String, u64>,
    ended: VecDeque<String>,
}

pub(super) struct Job {
    pub id: String,
    pub digest: String,
    pub view: watch::Sender<View>,
    /// Set by a cancellation, or by the server's stopping.
    pub halt: CancellationToken,
    is_cancelled: AtomicBool,
    /// What to train, unless that is on disk.
    work: Mutex<Option<proto::TrainRequest>>,
}

impl Queue {
    /// A job that cannot be read is never forgotten: its files may serve another build.
    pub fn add(&mut self, job: Arc<Job>) {
        if self.jobs.contains_key(&job.id) {
            self.ended.retain(|id| *id != job.id);
        }
        match &job.view.borrow().record {
            record if record.is_unreadable() => {}
            record if record.has_ended() => self.ended.push_back(job.id.clone()),
            _ => self.waiting.push_back(job.id.clone()),
        }
        self.jobs.insert(job.id.clone(), job);
    }

    pub fn get(&self, id: &str) -> Option<&Arc<Job>> {
        self.jobs.get(id)
    }

    pub fn find(&self, id: &str) -> Result<&Arc<Job>> {
        name::check("job", id)?;
        let message = format!("this server has no job `{id}`");
        self.get(id).ok_or(Error::NotFound { field: "job", message })
    }

    pub fn list(&self) -> Vec<proto::Job> {
        let mut records: Vec<_> = self.jobs.values().map(|job| job.record()).collect();
        records.sort_by_key(Record::place);
        records.into_iter().map(|record| record.job).collect()
    }

    pub fn unfinished(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    /// Takes the oldest waiting job, if there is room for it. Later ones never overtake it, or a
    /// large job could wait for ever. One that was accepted under a higher limit is passed over.
    pub fn next(&mut self, limits: &JobOptions) -> Option<Arc<Job>> {
        let can_fit = |id| self.jobs[id].view.borrow().record.job.memory_bytes <= limits.memory;
        let place = self.waiting.iter().position(can_fit)?;
        let job = self.jobs[&self.waiting[place]].clone();
        let bytes = match &job.view.borrow().record {
            record if record.fruitless_runs >= SUSPICIOUS_RUNS => limits.memory,
            record => record.job.memory_bytes,
        };
        let fits = self.reserved().saturating_add(bytes) <= limits.memory;
        if !self.running.is_empty() && (self.running.len() >= limits.at_once.get() || !fits) {
            return None;
        }
        self.running.insert(self.waiting.remove(place)?, bytes);
        Some(job)
    }

    /// Takes a job out of the line. Returns false if it was not waiting.
    pub fn withdraw(&mut self, id: &str) -> bool {
        let place = self.waiting.iter().position(|waiting| waiting == id);
        place.and_then(|place| self.waiting.remove(place)).is_some()
    }

    /// Puts a job's final record in its place. Returns the ids of those forgotten for it.
    pub fn retire(&mut self, job: Arc<Job>) -> Vec<String> {
        telemetry::job_ended(&job.view.borrow().record.job);
        self.running.remove(&job.id);
        self.add(job);
        let excess = self.ended.len().saturating_sub(MAX_ENDED);
        self.ended.drain(..excess).inspect(|id| _ = self.jobs.remove(id)).collect()
    }

    pub fn report(&self) {
        telemetry::queue(self.waiting.len(), self.running.len(), self.reserved());
    }

    fn reserved(&self) -> u64 {
        self.running.values().sum()
    }
}

impl Job {
    pub fn new(
        record: Record,
        work: Option<proto::TrainRequest>,
        stopping: &CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            id: record.job.id.clone(),
            digest: record.digest.clone(),
            view: watch::Sender::new(View { record, outcome: None }),
            halt: stopping.child_token(),
            is_cancelled: false.into(),
            work: work.into(),
        })
    }

    pub fn record(&self) -> Record {
        self.view.borrow().record.clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        self.view.send_modify(|view| change(&mut view.record));
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        self.halt.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    pub fn take_work(&self) -> Option<proto::TrainRequest> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

#[cfg(test)]
mod tests {
    use std::{num::NonZeroUsize, time::Duration};

    use super::*;

    const LIMITS: JobOptions = JobOptions {
        at_once: NonZeroUsize::new(2).unwrap(),
        queue: 10,
        memory: 10,
        folder: None,
        checkpoint_interval: Duration::MAX,
    };

    fn record(id: usize, memory_bytes: u64) -> Record {
        let job = proto::Job { id: id.to_string(), memory_bytes, ..Default::default() };
        Record::new(job, String::new()).accepted()
    }

    fn job(record: Record) -> Arc<Job> {
        Job::new(record, None, &CancellationToken::new())
    }

    fn end(queue: &mut Queue, id: usize) -> Vec<String> {
        queue.retire(job(record(id, 0).ended(&Ok(Box::default()))))
    }

    fn started(queue: &mut Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.next(&LIMITS)).map(|job| job.id.clone()).collect()
    }

    #[test]
    fn jobs_start_in_order_as_turns_and_memory_allow() {
        let mut queue = Queue::default();
        for (id, bytes) in [6, 6, 1, 1].into_iter().enumerate() {
            queue.add(job(record(id, bytes)));
        }
        assert_eq!(started(&mut queue), ["0"]);
        end(&mut queue, 0);
        assert_eq!(started(&mut queue), ["1", "2"]);
        assert_eq!(queue.unfinished(), 3);
    }

    #[test]
    fn a_job_that_may_be_killing_the_server_runs_alone() {
        let mut queue = Queue::default();
        for (id, fruitless_runs) in [0, SUSPICIOUS_RUNS, 0].into_iter().enumerate() {
            queue.add(job(Record { fruitless_runs, ..record(id, 1) }));
        }
        for id in 0..3 {
            assert_eq!(started(&mut queue), [id.to_string()]);
            end(&mut queue, id);
        }
    }

    #[test]
    fn only_the_latest_ends_are_remembered_and_any_job_that_cannot_be_read() {
        let mut queue = Queue::default();
        queue.add(job(Record::unreadable(Error::Corrupt("it has format 2".into()))));
        let forgotten: Vec<_> = (0..MAX_ENDED + 2).flat_map(|id| end(&mut queue, id)).collect();
        assert_eq!(forgotten, ["0", "1"]);
        assert_eq!((queue.list().len(), queue.unfinished()), (MAX_ENDED + 1, 0));
    }
}
