//! What lets a training that was cut off go on to the policy that it would have reached.
//!
//! Training is a function of its inputs, and most of its time goes into fitting networks. So a
//! checkpoint is no snapshot of the solver, but the results of its fits. A resumed run starts from
//! the beginning, and takes each fit that it finds here in place of computing it.

use std::{
    collections::HashMap,
    mem,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde::{Deserialize, Serialize};

use super::{
    fit::{Candidate, Course, Fit},
    job::Job,
};
use crate::{
    Error, Result,
    engine::{Draw, Purpose},
    envelope::Envelope,
};

const ENVELOPE: Envelope = Envelope { kind: "checkpoint", magic: b"COSTATEC", version: 1 };

/// The fits of earlier runs, and those that this one has made. Another thread may take the latter
/// at any time, and should: until then they stay in memory. It serves one run.
#[derive(Default)]
pub struct Checkpoint {
    earlier: Mutex<Fits>,
    new: Mutex<Fits>,
    fits_begun: AtomicU64,
    skipped_steps: AtomicU64,
}

type Fits = HashMap<Fingerprint, Fit>;

/// Identifies a fit by its place in the run, and by a checksum of its random numbers, its start and
/// that start's losses. So a run that goes another way, as on other hardware, finds nothing from
/// that point on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
struct Fingerprint(u64, u32);

impl Checkpoint {
    /// The fits since the last call as one part of a checkpoint, unless there are none.
    pub fn take_part(&self) -> Option<Vec<u8>> {
        let fits = Some(mem::take(&mut *lock(&self.new))).filter(|fits| !fits.is_empty())?;
        let mut body = Vec::new();
        ciborium::into_writer(&fits, &mut body).expect("writing to memory cannot fail");
        Some(ENVELOPE.seal(&body))
    }

    /// Adds a part that an earlier run gave. They must come in order, but any may be left out.
    pub fn restore_part(&self, bytes: &[u8]) -> Result<()> {
        let fits: Fits = ciborium::from_reader(ENVELOPE.open(bytes)?)
            .map_err(|error| Error::Corrupt(format!("it is malformed: {error}")))?;
        lock(&self.earlier).extend(fits);
        Ok(())
    }

    /// The gradient steps that earlier runs have spared this one so far.
    pub fn skipped_steps(&self) -> u64 {
        self.skipped_steps.load(Relaxed)
    }
}

/// One fit's place in the job's checkpoint, if the job has one.
pub(super) struct Memory<'a> {
    job: &'a Job<'a>,
    place: Option<(&'a Checkpoint, Fingerprint)>,
}

impl<'a> Memory<'a> {
    /// For the run's next fit, which sets out from `start`.
    pub fn begin(job: &'a Job<'a>, start: &Candidate, draw: Draw) -> Self {
        let place = job.checkpoint.map(|kept| {
            let mut checksum = crc32fast::Hasher::new();
            checksum.update(&draw.iteration.to_le_bytes());
            checksum.update(bytemuck::cast_slice(&start.weights));
            checksum.update(bytemuck::cast_slice(&start.losses));
            (kept, Fingerprint(kept.fits_begun.fetch_add(1, Relaxed), checksum.finalize()))
        });
        Self { job, place }
    }

    /// How far an earlier run got with this fit.
    pub fn recall(&self) -> Option<Fit> {
        let (kept, fingerprint) = self.place?;
        let fit = lock(&kept.earlier).remove(&fingerprint)?;
        kept.skipped_steps.fetch_add(fit.course.taken as u64, Relaxed);
        Some(fit)
    }

    /// Puts the job's counts and random numbers where a recalled fit left them.
    pub fn skip(&self, steps: usize, work: f64) -> Result<()> {
        self.job.draws(Purpose::Training, steps);
        self.job.budget.count_work((work - self.job.budget.work()).max(0.0));
        self.job.count_steps(steps)
    }

    pub fn note(&self, weights: &[f64], course: Course) {
        if let Some((kept, fingerprint)) = self.place {
            let fit = Fit { weights: weights.to_vec(), course, work: self.job.budget.work() };
            lock(&kept.new).insert(fingerprint, fit);
        }
    }
}

fn lock(fits: &Mutex<Fits>) -> MutexGuard<'_, Fits> {
    fits.lock().unwrap_or_else(PoisonError::into_inner)
}
