//! Follows one job for one client, whose pace never holds the job up.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use tokio::sync::watch::Receiver;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::record::{Outcome, View};
use crate::{
    Error, Result,
    grpc::{
        encode,
        proto::{self, train_response::Event},
    },
    store::Store,
};

pub type JobEvents = BoxStream<'static, Result<proto::TrainResponse, Status>>;

pub struct Watcher {
    /// The job as it was when the watch began.
    job: proto::Job,
    view: Receiver<View>,
    /// The gradient steps and the phase that were last reported.
    shown: Option<(u64, String)>,
    store: Arc<Store>,
    stopping: CancellationToken,
}

impl Watcher {
    pub(super) fn new(
        view: Receiver<View>,
        store: Arc<Store>,
        stopping: CancellationToken,
    ) -> Self {
        let job = view.borrow().record.job.clone();
        Self { job, view, shown: None, store, stopping }
    }

    /// The job, then its progress, then its policy or its failure.
    pub fn events(self) -> JobEvents {
        let first = stream::iter([Ok(Event::Job(self.job.clone().into()))]);
        let rest = stream::try_unfold(Some(self), async |watcher| {
            let Some(mut watcher) = watcher else { return Ok(None) };
            Ok(Some(match watcher.next_progress().await? {
                Some(progress) => (Event::Progress(progress), Some(watcher)),
                None => (Event::Policy(watcher.outcome().await?), None),
            }))
        });
        first.chain(rest).map_ok(|event| proto::TrainResponse { event: Some(event) }).boxed()
    }

    /// Waits for the job's end.
    pub(super) async fn ended(mut self) -> Result<proto::Job> {
        while self.next_progress().await.map_err(|_| Error::Cancelled)?.is_some() {}
        Ok(self.view.borrow().record.job.clone())
    }

    /// Waits for news. There is none once the job has ended.
    async fn next_progress(&mut self) -> Result<Option<proto::Progress>, Status> {
        let mark = |progress: &proto::Progress| (progress.steps, progress.phase.clone());
        let is_new = |progress: &&proto::Progress| Some(mark(progress)) != self.shown;
        let has_news = |View { record, .. }: &View| {
            record.has_ended() || record.job.progress.as_ref().filter(is_new).is_some()
        };
        let progress = tokio::select! {
            biased;
            Ok(view) = self.view.wait_for(has_news) => {
                view.record.job.progress.as_ref().filter(is_new).cloned()
            }
            () = self.stopping.cancelled() => return Err(Status::unavailable(format!(
                "the server is shutting down, and resumes job `{}` when it starts again",
                self.job.id
            ))),
        };
        self.shown = progress.as_ref().map(mark).or(self.shown.take());
        Ok(progress)
    }

    async fn outcome(self) -> Outcome {
        let (job, outcome) = {
            let view = self.view.borrow();
            (view.record.job.clone(), view.outcome.clone())
        };
        match (outcome, job.failure) {
            (Some(outcome), _) => outcome,
            (None, Some(failure)) => {
                Err(Status::new(Code::from(failure.code as i32), failure.message))
            }
            (None, None) => Ok(encode::stored_policy(&self.store, &job.policy).await?.into()),
        }
    }
}
