//! Jobs on disk.
//!
//! ```text
//! SLOT/.lock            held by the server that owns the slot
//! SLOT/ID/job           the record. The job exists once this does
//! SLOT/ID/work          what to train, until the job ends
//! SLOT/ID/checkpoint-N  the parts of its checkpoint, until then too
//! ```

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use prost::Message;
use tempfile::NamedTempFile;

use super::{
    Record,
    slot::{Slot, entries, file_name},
};
use crate::{
    Error, Result,
    envelope::Envelope,
    grpc::proto::{self, JobState},
    priority::LowRuntime,
    solver::Checkpoint,
};

const ENVELOPE: Envelope = Envelope { kind: "job file", magic: b"COSTATEJ", version: 1 };
const RECORD: &str = "job";
const WORK: &str = "work";
const PART: &str = "checkpoint-";

pub(super) struct Spool {
    slot: Arc<Slot>,
    threads: LowRuntime,
}

impl Spool {
    /// Takes a slot and all jobs that have no server, and gives their records in order of arrival.
    pub fn open(folder: &Path) -> Result<(Self, Vec<Record>)> {
        let opened = Slot::claim(folder).and_then(|slot| {
            gather(&slot, &slot.abandoned()?, u64::MAX);
            let records: Vec<_> = slot.jobs()?.iter().filter_map(|job| load(job)).collect();
            Ok((records, slot))
        });
        let (mut records, slot) = opened.map_err(|error| {
            Error::Unsupported(format!(
                "cannot keep jobs in {}: {error}. Give --jobs-dir, or --queue 0 if this server \
                 need not train",
                folder.display()
            ))
        })?;
        records.sort_by_key(Record::place);
        Ok((Self { slot: slot.into(), threads: LowRuntime::new("jobs")? }, records))
    }

    /// Takes the jobs of those `watched` slots that still have no server, if they fit in `memory`. Also
    /// gives the slots that have none now, to be watched next.
    pub async fn adopt(
        &self,
        watched: Vec<PathBuf>,
        memory: u64,
    ) -> Result<(Vec<Record>, Vec<PathBuf>)> {
        let own = self.slot.clone();
        let adopting = self.threads.spawn_blocking(move || {
            let mut slots = own.abandoned().map_err(Error::internal)?;
            let abandoned = slots.iter().map(|slot| slot.path.clone()).collect();
            slots.retain(|slot| watched.contains(&slot.path));
            let mut records: Vec<_> =
                gather(&own, &slots, memory).iter().filter_map(|job| load(job)).collect();
            records.sort_by_key(Record::place);
            Ok((records, abandoned))
        });
        adopting.await?
    }

    pub async fn create(&self, record: &Record, work: proto::TrainRequest) -> Result<()> {
        let (record, slot) = (record.clone(), self.slot.path.clone());
        self.within(&record.job.id.clone(), move |folder| {
            fs::create_dir(folder)?;
            let written = write(folder, WORK, &seal(&work))
                .and_then(|()| write(folder, RECORD, &seal(&record)))
                .and_then(|()| File::open(slot)?.sync_all());
            written.inspect_err(|_| _ = fs::remove_dir_all(folder))
        })
        .await
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        let bytes = seal(record);
        self.within(&record.job.id, move |folder| write(folder, RECORD, &bytes)).await
    }

    /// What a job is to train, and what its earlier runs have done of that.
    pub async fn resume(&self, id: &str) -> Result<(proto::TrainRequest, Arc<Checkpoint>)> {
        let span = tracing::Span::current();
        let resuming = self.within(id, move |folder| {
            let (_span, checkpoint) = (span.enter(), Checkpoint::default());
            for file in parts(folder)?.into_iter().map(|number| folder.join(part(number))) {
                let bytes = fs::read(&file).map_err(Error::internal);
                if let Err(error) = bytes.and_then(|bytes| checkpoint.restore_part(&bytes)) {
                    tracing::warn!(file = %file.display(), %error, "redoing its work");
                }
            }
            Ok(read(&folder.join(WORK)).map(|work| (work, checkpoint.into())))
        });
        resuming.await?
    }

    /// Writes what is new in a checkpoint. Returns false if nothing is.
    pub async fn save_checkpoint(&self, id: &str, checkpoint: Arc<Checkpoint>) -> Result<bool> {
        self.within(id, move |folder| {
            let Some(bytes) = checkpoint.take_part() else { return Ok(false) };
            let next = parts(folder)?.last().map_or(0, |last| last + 1);
            write(folder, &part(next), &bytes).map(|()| true)
        })
        .await
    }

    /// Records a job's end. The rest goes first, which makes room on a full disk.
    pub async fn close(&self, record: &Record) -> Result<()> {
        let bytes = seal(record);
        self.within(&record.job.id, move |folder| {
            let mut spent = entries(folder)?;
            spent.retain(|file| !file.ends_with(RECORD) && !file.ends_with(WORK));
            spent.iter().try_for_each(fs::remove_file)?;
            let written = write(folder, RECORD, &bytes);
            // Without its work, a job whose end went unrecorded at least does not run again.
            _ = fs::remove_file(folder.join(WORK));
            written.or_else(|_| write(folder, RECORD, &bytes))
        })
        .await
    }

    pub async fn remove(&self, id: &str) -> Result<()> {
        self.within(id, |folder| fs::remove_dir_all(folder)).await
    }

    /// Works on a job's folder, at low priority.
    async fn within<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = self.slot.path.join(id);
        let working = self.threads.spawn_blocking(move || {
            work(&folder).map_err(|error| {
                Error::internal(format_args!(
                    "cannot keep the job in {}: {error}",
                    folder.display()
                ))
            })
        });
        working.await?
    }
}

/// Moves the jobs of other slots into `own`, and gives their new folders. One that cannot be moved
/// waits for the next look.
fn gather(own: &Slot, others: &[Slot], memory: u64) -> Vec<PathBuf> {
    let complain = |error: &io::Error| tracing::warn!(%error, "a job cannot be taken over");
    let jobs = others.iter().flat_map(|slot| slot.jobs().inspect_err(complain).unwrap_or_default());
    jobs.filter_map(|job| take(own, &job, memory).inspect_err(complain).ok()?).collect()
}

/// Two servers can have accepted one id. An unfinished job then waits until its namesake has ended,
/// and takes its place: if that one stored a policy, this one finds it.
fn take(own: &Slot, job: &Path, memory: u64) -> io::Result<Option<PathBuf>> {
    let record = |folder: &Path| read::<Record>(&folder.join(RECORD)).ok();
    let unfinished = record(job).filter(|record| !record.has_ended());
    if unfinished.as_ref().is_some_and(|record| record.job.memory_bytes > memory) {
        return Ok(None);
    }
    let target = own.path.join(file_name(job));
    if target.try_exists()? {
        if unfinished.is_none() || !record(&target).is_some_and(|record| record.has_ended()) {
            return Ok(None);
        }
        fs::remove_dir_all(&target)?;
    }
    fs::rename(job, &target).map(|()| Some(target))
}

/// The record in a job's folder. A folder with none is removed, as its job was never accepted.
fn load(folder: &Path) -> Option<Record> {
    let file = folder.join(RECORD);
    if matches!(file.try_exists(), Ok(false)) {
        _ = fs::remove_dir_all(folder);
        return None;
    }
    let mut record = read(&file).unwrap_or_else(|error| {
        tracing::error!(%error, "a job cannot be resumed");
        Record::unreadable(error)
    });
    record.job.id = file_name(folder).to_owned();
    if !record.has_ended() {
        record.job.set_state(JobState::Queued);
        record.job.progress = None;
    } else if !record.is_unreadable() {
        // A server that was killed as it recorded the end has left this.
        _ = fs::remove_file(folder.join(WORK));
    }
    Some(record)
}

fn part(number: u64) -> String {
    format!("{PART}{number}")
}

/// The numbers of a checkpoint's parts, in order.
fn parts(folder: &Path) -> io::Result<Vec<u64>> {
    let number = |file: &PathBuf| file_name(file).strip_prefix(PART)?.parse().ok();
    let mut numbers: Vec<_> = entries(folder)?.iter().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

fn seal(message: &impl Message) -> Vec<u8> {
    ENVELOPE.seal(&message.encode_to_vec())
}

fn read<M: Message + Default>(file: &Path) -> Result<M> {
    let decode = |bytes: Vec<u8>| M::decode(ENVELOPE.open(&bytes)?).map_err(Error::internal);
    let bytes = fs::read(file).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::internal("it is missing"),
        _ => Error::internal(error),
    });
    bytes
        .and_then(decode)
        .map_err(|error| Error::Corrupt(format!("{} cannot be read: {error}", file.display())))
}

/// Puts a file in place whole and durably, or not at all.
fn write(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    File::open(folder)?.sync_all()
}
