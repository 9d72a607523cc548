//! What lets a training that was cut off go on to the policy that it would have reached.
//!
//! Training is a function of its inputs, and most of its time goes into fitting networks. So a
//! checkpoint is no snapshot of the solver, but the results of its fits. A resumed run starts from
//! the beginning, and takes each fit that it finds here in place of computing it.

use std::{
    collections::HashMap,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, Serialize};

use super::fit::{Candidate, Fit};
use crate::{Error, Result, engine::Draw, envelope::Envelope};

const ENVELOPE: Envelope = Envelope { kind: "checkpoint", magic: b"COSTATEC", version: 1 };

/// The fits of earlier runs, and those that this one has made. Another thread may take the latter
/// at any time, and should: until then they stay in memory.
#[derive(Default)]
pub struct Checkpoint {
    earlier: Mutex<Fits>,
    new: Mutex<Fits>,
}

type Fits = HashMap<Fingerprint, Fit>;

/// Identifies a fit by its random numbers, its start, and that start's loss on each input. So a run
/// that differs in any way, as on other hardware, finds nothing from that point on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) struct Fingerprint(u64, u32);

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

    pub(super) fn recall(&self, fingerprint: Fingerprint) -> Option<Fit> {
        lock(&self.earlier).remove(&fingerprint)
    }

    pub(super) fn note(&self, fingerprint: Fingerprint, fit: Fit) {
        lock(&self.new).insert(fingerprint, fit);
    }
}

impl Fingerprint {
    pub fn of(start: &Candidate, draw: Draw) -> Self {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(bytemuck::cast_slice(&start.weights));
        checksum.update(bytemuck::cast_slice(&start.losses));
        Self(draw.iteration, checksum.finalize())
    }
}

fn lock(fits: &Mutex<Fits>) -> MutexGuard<'_, Fits> {
    fits.lock().unwrap_or_else(PoisonError::into_inner)
}
