//! Long computations: off the async runtime, at low priority, and a few at a time.

use std::{
    any::Any,
    num::NonZeroUsize,
    ops::ControlFlow,
    panic::{self, AssertUnwindSafe},
    sync::Arc,
    thread,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::{Error, Result, priority::lower_priority};

/// The most jobs that may be running or waiting.
const MAX_ADMITTED: u32 = 1024;

/// Runs jobs in order of arrival. Clones share their limits.
#[derive(Clone)]
pub(super) struct Workers {
    name: &'static str,
    admitted: Arc<Semaphore>,
    /// Closed when the workers stop.
    running: Arc<Semaphore>,
}

/// A job's place among those admitted.
pub(super) struct Ticket {
    workers: Workers,
    _place: OwnedSemaphorePermit,
}

impl Workers {
    pub fn new(name: &'static str, at_once: NonZeroUsize) -> Self {
        let permits = |count: usize| Arc::new(Semaphore::new(count.min(MAX_ADMITTED as usize)));
        Self { name, admitted: permits(usize::MAX), running: permits(at_once.get()) }
    }

    pub fn admit(&self) -> Result<Ticket> {
        match self.admitted.clone().try_acquire_owned() {
            _ if self.running.is_closed() => Err(Error::Cancelled),
            Ok(place) => Ok(Ticket { workers: self.clone(), _place: place }),
            Err(_) => Err(Error::Busy(format!(
                "{MAX_ADMITTED} jobs are already waiting to {}: try again later",
                self.name
            ))),
        }
    }

    /// What a running job should do. Jobs ask often.
    pub fn carry_on(&self) -> ControlFlow<()> {
        if self.running.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Cancels the waiting jobs, tells the running ones to stop, and waits for every ticket.
    pub async fn stop(&self) {
        self.running.close();
        _ = self.admitted.acquire_many(MAX_ADMITTED).await;
    }
}

impl Ticket {
    /// Waits for a turn, and does the work [on its own thread](on_own_thread).
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workers) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workers = self.workers.clone();
        let turn = workers.running.clone().acquire_owned().await.map_err(|_| Error::Cancelled)?;
        on_own_thread(workers.name, move || {
            let _turn = turn;
            work(&workers)
        })
        .await
    }
}

/// Does work at low priority. A panic in it is an error of this job alone.
///
/// Each job has a new thread, because a thread's priority cannot be raised again.
pub(super) async fn on_own_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let ((sender, outcome), span) = (oneshot::channel(), tracing::Span::current());
    let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
        lower_priority();
        _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| span.in_scope(work))));
    });
    thread.map_err(|error| Error::internal(format_args!("cannot start a thread: {error}")))?;
    outcome.await.map_err(Error::internal)?.unwrap_or_else(|payload| Err(panicked(&*payload)))
}

pub(super) fn panicked(payload: &dyn Any) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message");
    Error::internal(format_args!("the job panicked, which is a bug in Costate: {message}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one_worker() -> Workers {
        Workers::new("test", NonZeroUsize::MIN)
    }

    #[tokio::test]
    async fn a_panic_costs_one_job() -> Result<()> {
        let workers = one_worker();
        let error = workers.admit()?.run::<()>(|_| panic!("out of cheese")).await.unwrap_err();
        assert!(error.to_string().ends_with("out of cheese"), "{error}");
        assert_eq!(workers.admit()?.run(|_| Ok(7)).await?, 7);
        Ok(())
    }

    #[test]
    fn a_full_queue_refuses_until_a_job_ends() {
        let workers = one_worker();
        let mut tickets: Vec<_> = (0..MAX_ADMITTED).map(|_| workers.admit().unwrap()).collect();
        assert!(matches!(workers.admit(), Err(Error::Busy(_))));
        tickets.pop();
        assert!(workers.admit().is_ok());
    }
}
