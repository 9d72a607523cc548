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
    pub fn add(&mut self, job: Arc<Job>) {
        let has_ended = job.view.borrow().record.has_ended();
        (if has_ended { &mut self.ended } else { &mut self.waiting }).push_back(job.id.clone());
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
        self.jobs.len() - self.ended.len()
    }

    /// Takes the oldest waiting job, if there is room for it. Later ones never overtake it, or a
    /// large job could wait for ever.
    pub fn next(&mut self, limits: &JobOptions) -> Option<Arc<Job>> {
        let job = self.jobs[self.waiting.front()?].clone();
        let bytes = job.view.borrow().record.job.memory_bytes;
        let fits = self.reserved().saturating_add(bytes) <= limits.memory;
        if !self.running.is_empty() && (self.running.len() >= limits.at_once.get() || !fits) {
            return None;
        }
        self.running.insert(self.waiting.pop_front()?, bytes);
        Some(job)
    }

    /// Takes a job out of the line. Returns false if it was not waiting.
    pub fn withdraw(&mut self, id: &str) -> bool {
        let place = self.waiting.iter().position(|waiting| waiting == id);
        place.and_then(|place| self.waiting.remove(place)).is_some()
    }

    /// Puts a job's final record in its place. Returns the id of one that is forgotten for it.
    pub fn retire(&mut self, job: Arc<Job>) -> Option<String> {
        telemetry::job_ended(&job.view.borrow().record.job);
        self.running.remove(&job.id);
        self.add(job);
        let oldest = (self.ended.len() > MAX_ENDED).then(|| self.ended.pop_front())??;
        self.jobs.remove(&oldest);
        Some(oldest)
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
    use std::time::Duration;

    use super::*;

    fn job(id: usize, memory_bytes: u64, state: proto::JobState) -> Arc<Job> {
        let mut job = proto::Job { id: id.to_string(), memory_bytes, ..Default::default() };
        job.set_state(state);
        Job::new(Record { job, ..Default::default() }, None, &CancellationToken::new())
    }

    #[test]
    fn jobs_start_in_order_as_turns_and_memory_allow() {
        let limits = JobOptions {
            at_once: 2.try_into().unwrap(),
            queue: 10,
            memory: 10,
            folder: None,
            checkpoint_interval: Duration::MAX,
        };
        let mut queue = Queue::default();
        for (id, bytes) in [6, 6, 1, 1].into_iter().enumerate() {
            queue.add(job(id, bytes, proto::JobState::Queued));
        }
        let started = |queue: &mut Queue| -> Vec<_> {
            std::iter::from_fn(|| queue.next(&limits)).map(|job| job.id.clone()).collect()
        };
        assert_eq!(started(&mut queue), ["0"]);
        queue.retire(job(0, 6, proto::JobState::Succeeded));
        assert_eq!(started(&mut queue), ["1", "2"]);
        assert_eq!(queue.unfinished(), 3);
    }

    #[test]
    fn only_the_latest_ends_are_remembered() {
        let mut queue = Queue::default();
        let retire = |id| queue.retire(job(id, 0, proto::JobState::Failed));
        assert_eq!((0..MAX_ENDED + 2).filter_map(retire).collect::<Vec<_>>(), ["0", "1"]);
        assert_eq!((queue.list().len(), queue.unfinished()), (MAX_ENDED, 0));
    }
}
