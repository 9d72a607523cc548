//! One run of a job: from its last checkpoint, if it has one, to a stored policy.

use std::{
    ops::ControlFlow,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::sleep;

use super::{Jobs, queue::Job, spool::Spool};
use crate::{
    Error, Result,
    grpc::{
        encode,
        events::PROGRESS_INTERVAL,
        proto::{self, JobState},
        train::Training,
        workers::on_own_thread,
    },
    policy::Policy,
    solver::{Checkpoint, Progress},
    store::Published,
};

/// A job that kills the server, as by exhausting its memory, must not do so for ever.
const MAX_FRUITLESS_RUNS: u32 = 10;
/// The pause before asking again a store that cannot be reached.
const STORE_RETRY: Duration = Duration::from_secs(2);
/// How long a job that is not kept on disk, and so has someone waiting, goes on asking.
const STORE_PATIENCE: Duration = Duration::from_secs(60);

/// Fails with [`Error::Cancelled`] if the job is halted first.
pub(super) async fn run(jobs: &Jobs, job: &Arc<Job>) -> Result<proto::Policy> {
    let (record, store) = (job.record(), &jobs.store);
    let (name, receipt) = (&record.job.name, &record.receipt());
    job.update(|record| record.job.set_state(JobState::Running));
    let mut published = patiently(jobs, job, || store.published(name, receipt)).await?;
    if published.is_none() {
        let policy = Arc::new(train(jobs, job).await?);
        match patiently(jobs, job, || store.publish_once(name, policy.clone(), receipt)).await? {
            Published::Now(id) => return Ok(encode::policy(&id, &policy)),
            Published::Before(id) => published = Some(id),
        }
    }
    let id = published.expect("it was found, before training or after").to_string();
    patiently(jobs, job, || encode::stored_policy(store, &id)).await
}

async fn train(jobs: &Jobs, job: &Arc<Job>) -> Result<Policy> {
    if job.record().fruitless_runs >= MAX_FRUITLESS_RUNS {
        return Err(Error::internal(format_args!(
            "the server died in {MAX_FRUITLESS_RUNS} runs of this job in a row, each time before \
             a checkpoint: check that it has the memory that --job-memory promises"
        )));
    }
    job.update(|record| record.job.runs += 1);
    let (work, checkpoint) = match &jobs.spool {
        Some(spool) => spool.resume(&job.id).await.map(|(work, kept)| (work, Some(kept)))?,
        None => (job.take_work().ok_or(Error::Cancelled)?, None),
    };
    let start = patiently(jobs, job, || Training::warm_start(&jobs.store, &work)).await?;
    let (kept, mut observe) = (checkpoint.clone(), observer(job.clone()));
    let training = on_own_thread("train", move || {
        Training::try_from(work)?.run(start.as_ref(), kept.as_deref(), &mut observe)
    });
    let Some((spool, checkpoint)) = jobs.spool.as_ref().zip(checkpoint) else {
        return training.await;
    };
    note_fruitless_runs(spool, job, job.record().fruitless_runs + 1).await?;
    let policy = with_checkpoints(jobs, job, spool, &checkpoint, training).await?;
    if let skipped @ 1.. = checkpoint.skipped_steps() {
        tracing::info!(skipped, steps = policy.provenance.steps, "trained from a checkpoint");
    }
    Ok(policy)
}

async fn with_checkpoints(
    jobs: &Jobs,
    job: &Job,
    spool: &Spool,
    checkpoint: &Arc<Checkpoint>,
    training: impl Future<Output = Result<Policy>>,
) -> Result<Policy> {
    let mut training = pin!(training);
    let save = async || {
        let has_news = spool.save_checkpoint(&job.id, checkpoint.clone()).await?;
        let is_orderly = has_news || jobs.stopping.is_cancelled();
        if is_orderly { note_fruitless_runs(spool, job, 0).await } else { Ok(()) }
    };
    loop {
        tokio::select! {
            outcome = &mut training => match outcome {
                Err(Error::Cancelled) if !job.is_cancelled() => break,
                outcome => return outcome,
            },
            () = jobs.stopping.cancelled() => break,
            () = sleep(jobs.options.checkpoint_interval) => {}
        }
        if let Err(error) = save().await {
            job.halt.cancel();
            // It may have finished meanwhile, and the store may have room that this folder lacks.
            return training.await.or(Err(error));
        }
    }
    _ = save().await.inspect_err(|error| tracing::error!(%error, "its latest work is lost"));
    Err(Error::Cancelled)
}

async fn note_fruitless_runs(spool: &Spool, job: &Job, count: u32) -> Result<()> {
    if job.record().fruitless_runs == count {
        return Ok(());
    }
    job.update(|record| record.fruitless_runs = count);
    spool.save(&job.record()).await
}

fn observer(job: Arc<Job>) -> impl FnMut(&Progress) -> ControlFlow<()> {
    let mut last: Option<Instant> = None;
    move |progress| {
        if last.is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL) {
            last = Some(Instant::now());
            job.update(|record| record.job.progress = Some(progress.into()));
        }
        if job.halt.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Waits for a store that is out of reach.
async fn patiently<T, F: Future<Output = Result<T>>>(
    jobs: &Jobs,
    job: &Job,
    ask: impl Fn() -> F,
) -> Result<T> {
    let since = Instant::now();
    loop {
        match ask().await {
            Err(Error::Unavailable(error))
                if jobs.spool.is_some() || since.elapsed() < STORE_PATIENCE =>
            {
                tracing::warn!(error, "waiting for the store");
                job.halt.run_until_cancelled(sleep(STORE_RETRY)).await.ok_or(Error::Cancelled)?;
            }
            outcome => return outcome,
        }
    }
}
