//! Jobs on disk.
//!
//! ```text
//! SLOT/.lock            held by the server that owns the slot
//! SLOT/ID/job           the record. The job exists once this does
//! SLOT/ID/work          what to train, until the job ends
//! SLOT/ID/checkpoint-N  the parts of its checkpoint, until then too
//! ```
//!
//! A server takes the first slot that is free, and moves into it the jobs of all other free ones. So
//! a job has one owner, and needs no particular server to come back.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use prost::Message;
use tempfile::NamedTempFile;

use super::Record;
use crate::{
    Error, Result,
    envelope::Envelope,
    grpc::proto::{self, JobState},
    name,
    priority::LowRuntime,
    solver::Checkpoint,
};

const ENVELOPE: Envelope = Envelope { kind: "job file", magic: b"COSTATEJ", version: 1 };
const RECORD: &str = "job";
const WORK: &str = "work";

pub(super) struct Spool {
    slot: PathBuf,
    _lock: File,
    threads: LowRuntime,
}

impl Spool {
    /// Takes a slot, and gives the records of its jobs in order of arrival.
    pub fn open(folder: &Path) -> Result<(Self, Vec<Record>)> {
        let opened = claim(folder).and_then(|(slot, lock)| Ok((records(&slot)?, slot, lock)));
        let (mut records, slot, lock) = opened.map_err(|error| {
            Error::Unsupported(format!(
                "cannot keep jobs in {}: {error}. Give --jobs-dir, or --queue 0 if this server \
                 need not train",
                folder.display()
            ))
        })?;
        records.sort_by_key(Record::place);
        Ok((Self { slot, _lock: lock, threads: LowRuntime::new("jobs")? }, records))
    }

    pub async fn create(&self, record: &Record, work: proto::TrainRequest) -> Result<()> {
        let (record, slot) = (record.clone(), self.slot.clone());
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
            for file in parts(folder) {
                match checkpoint.restore_part(&fs::read(&file)?) {
                    Ok(()) => tracing::debug!(file = %file.display(), "resuming"),
                    Err(error) => {
                        tracing::warn!(file = %file.display(), %error, "redoing its work")
                    }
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
            write(folder, &part(parts(folder).count()), &bytes).map(|()| true)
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
        let folder = self.slot.join(id);
        let working = self.threads.spawn_blocking(move || {
            work(&folder).map_err(|error| {
                Error::internal(format_args!(
                    "cannot keep the job in {}: {error}",
                    folder.display()
                ))
            })
        });
        working.await.map_err(Error::internal)?
    }
}

/// Locks the first free slot, and gathers in it the jobs that no server owns.
fn claim(folder: &Path) -> io::Result<(PathBuf, File)> {
    let slots = (0..).map(|number: u32| folder.join(number.to_string()));
    let mut free = slots.filter_map(|slot| lock(&slot).transpose().map(|lock| Ok((slot, lock?))));
    let first: io::Result<_> = free.next().expect("the slots have no end");
    let (own, own_lock) = first?;
    for slot in entries(folder)? {
        let is_slot = file_name(&slot).parse::<u32>().is_ok() && slot != own;
        let Some(_lock) = (if is_slot { lock(&slot)? } else { None }) else { continue };
        for job in job_folders(&slot)? {
            // One that two servers were both given stays where it is.
            let target = own.join(file_name(&job));
            if !target.exists() {
                fs::rename(job, target)?;
            }
        }
    }
    for made in own.ancestors().take(3).filter(|made| made.is_dir()) {
        File::open(made)?.sync_all()?;
    }
    Ok((own, own_lock))
}

fn lock(slot: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(slot)?;
    let file = File::create(slot.join(".lock"))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => Ok(locked.map(|()| Some(file))?),
    }
}

/// A job whose record is damaged counts as failed. One with no record was never accepted.
fn records(slot: &Path) -> io::Result<Vec<Record>> {
    let mut records = Vec::new();
    for folder in job_folders(slot)? {
        let file = folder.join(RECORD);
        if !file.try_exists()? {
            fs::remove_dir_all(&folder)?;
            continue;
        }
        let mut record = read(&file).unwrap_or_else(|error| {
            tracing::error!(%error, "a job cannot be resumed");
            Record::default().ended(&Err(error.into()))
        });
        record.job.id = file_name(&folder).to_owned();
        if !record.has_ended() {
            record.job.set_state(JobState::Queued);
            record.job.progress = None;
        }
        records.push(record);
    }
    Ok(records)
}

fn job_folders(slot: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = entries(slot)?;
    folders.retain(|folder| name::check("job", file_name(folder)).is_ok() && folder.is_dir());
    Ok(folders)
}

fn part(number: usize) -> String {
    format!("checkpoint-{number}")
}

fn parts(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (0..).map(|number| folder.join(part(number))).take_while(|file| file.exists())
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

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
