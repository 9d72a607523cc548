//! The stream from a simulation to its client, whose progress reports never hold the work up.

use std::{
    ops::ControlFlow,
    thread,
    time::{Duration, Instant},
};

use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::{Error, Result};

const BACKLOG: usize = 16;
pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How long a client may keep a job waiting, and how often the job then looks again.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(1);

/// The client's end.
pub(super) type EventStream<T> = ReceiverStream<std::result::Result<T, Status>>;

/// The job's end.
#[derive(Clone)]
pub(super) struct Events<T> {
    sender: mpsc::Sender<std::result::Result<T, Status>>,
    last_progress: Option<Instant>,
}

pub(super) fn channel<T>() -> (Events<T>, EventStream<T>) {
    let (sender, receiver) = mpsc::channel(BACKLOG);
    (Events { sender, last_progress: None }, receiver.into())
}

impl<T> Events<T> {
    /// Sends an event, unless the client has left or fallen behind.
    fn offer(&self, event: impl Into<T>) {
        _ = self.sender.try_send(Ok(event.into()));
    }

    /// Offers an event, unless one went a moment ago.
    pub fn progress<E: Into<T>>(&mut self, event: impl FnOnce() -> E) {
        if self.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL) {
            self.last_progress = Some(Instant::now());
            self.offer(event());
        }
    }

    /// Sends an event that must not be missed. It blocks while the client is behind, for as long as
    /// patience lasts and `carry_on` allows.
    pub fn deliver(
        &self,
        event: impl Into<T>,
        carry_on: impl Fn() -> ControlFlow<()>,
    ) -> Result<()> {
        let since = Instant::now();
        while !self.sender.is_closed() && carry_on().is_continue() && since.elapsed() < PATIENCE {
            if let Ok(room) = self.sender.try_reserve() {
                room.send(Ok(event.into()));
                return Ok(());
            }
            thread::sleep(RETRY);
        }
        Err(Error::Cancelled)
    }

    /// Delivers the outcome, however slow the client is.
    pub async fn finish(self, outcome: std::result::Result<impl Into<T>, Status>) {
        _ = self.sender.send(outcome.map(Into::into)).await;
    }

    /// Waits until the client leaves.
    pub async fn left(&self) {
        self.sender.closed().await;
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test]
    async fn a_slow_client_misses_progress_but_not_the_outcome() {
        let (events, stream) = channel::<i32>();
        (0..1000).for_each(|progress| events.offer(progress));
        let ((), received) = tokio::join!(events.finish(Ok(-1)), stream.try_collect::<Vec<_>>());
        assert_eq!(received.unwrap(), (0..BACKLOG as i32).chain([-1]).collect::<Vec<_>>());
    }
}
