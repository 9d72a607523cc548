//! Which server owns which jobs.
//!
//! Each server locks one numbered folder, its slot, and owns the jobs in it. The lock ends with the
//! process. Another server then moves those jobs into its own slot, so a job has one owner at a
//! time, and needs no particular server to come back.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use crate::name;

/// No folder of a user's is likely to start so, and no policy's can.
const PREFIX: &str = "slot@";

/// A slot that this process has locked.
pub(super) struct Slot {
    pub path: PathBuf,
    _lock: File,
}

impl Slot {
    /// Locks the first slot in a folder that is free.
    pub fn claim(folder: &Path) -> io::Result<Self> {
        let mut paths = (0..).map(|number: u32| folder.join(format!("{PREFIX}{number}")));
        let first = paths.find_map(|path| Self::lock(path).transpose());
        let slot = first.expect("the slots have no end")?;
        for made in slot.path.ancestors().take(3).filter(|made| made.is_dir()) {
            File::open(made)?.sync_all()?;
        }
        Ok(slot)
    }

    /// Locks the other slots that no server holds.
    pub fn abandoned(&self) -> io::Result<Vec<Self>> {
        let mut paths = entries(self.path.parent().expect("a slot is in a folder"))?;
        paths.retain(|path| {
            file_name(path).starts_with(PREFIX) && *path != self.path && path.is_dir()
        });
        paths.into_iter().filter_map(|path| Self::lock(path).transpose()).collect()
    }

    /// The folders of its jobs.
    pub fn jobs(&self) -> io::Result<Vec<PathBuf>> {
        let mut folders = entries(&self.path)?;
        folders.retain(|folder| name::check("job", file_name(folder)).is_ok() && folder.is_dir());
        Ok(folders)
    }

    fn lock(path: PathBuf) -> io::Result<Option<Self>> {
        fs::create_dir_all(&path)?;
        let file = File::create(path.join(".lock"))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => Ok(locked.map(|()| Some(Self { path, _lock: file }))?),
        }
    }
}

pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
