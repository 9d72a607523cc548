//! A name's numbered records, which are all that processes agree through.
//!
//! Only one writer can create record n + 1, and it does so having read the n before. So each change
//! is checked against everything that precedes it, and takes effect whole or not at all.

use futures::{StreamExt, stream};

use super::{
    ledger::Ledger,
    record::{Change, Record},
    shelf::Shelf,
};
use crate::{Error, Result};

const MAX_READS_AT_ONCE: u64 = 16;

pub(super) struct Log {
    shelf: Shelf,
    /// The sum of the records that have been read.
    pub ledger: Ledger,
    len: u64,
    /// The line and the checksum of the last of them.
    last: (Vec<u8>, u32),
    /// The highest record that a listing showed. One that is missing below it is damage.
    listed: u64,
}

impl Log {
    /// A log of which nothing has been read yet.
    pub fn new(shelf: Shelf, name: &str) -> Self {
        Self { shelf, ledger: Ledger::new(name), len: 0, last: Default::default(), listed: 0 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Reads the records that are new. If there are none, that costs one look for one file.
    ///
    /// After an error, the ledger has the records before the one at fault.
    pub async fn catch_up(&mut self) -> Result<Vec<Record>> {
        let (shelf, name) = (self.shelf.clone(), self.ledger.name.clone());
        if self.len == 0 {
            let files = shelf.files(&format!("{name}/log")).await?;
            self.listed = files.iter().filter_map(|file| file.parse().ok()).max().unwrap_or(0);
        }
        let at_once = self.listed.saturating_sub(self.len).clamp(1, MAX_READS_AT_ONCE);
        let reads = stream::iter(self.len + 1..).map(move |number| {
            let (shelf, file) = (shelf.clone(), file(&name, number));
            async move { shelf.read(&file).await }
        });
        let (mut lines, mut records) = (reads.buffered(at_once as usize), Vec::new());
        while let Some(line) = lines.next().await.transpose()?.flatten() {
            records.push(self.take(line)?);
        }
        if self.len < self.listed {
            return Err(self.damaged(self.len + 1, "is missing"));
        }
        Ok(records)
    }

    /// Records a change that has been checked against the ledger.
    ///
    /// Returns false if another writer came first. Then catch up, and check it again.
    pub async fn append(&mut self, change: Change) -> Result<bool> {
        self.check_end().await?;
        let next = file(&self.ledger.name, self.len + 1);
        let line = Record::new(change).to_line(self.last.1);
        // A back end that retries a write can find its own first attempt in the way.
        let is_ours = self.shelf.create(&next, line.clone().into()).await?
            || match self.shelf.read(&next).await? {
                Some(found) => found == line,
                // A bucket also refuses a write while a rival's is under way.
                None if self.shelf.is_bucket() => false,
                None => return Err(self.damaged(self.len + 1, "is there, but is not a file")),
            };
        if is_ours {
            self.take(line)?;
            self.shelf.signal().await;
        }
        Ok(is_ours)
    }

    /// Checks that the last record read is still there. To go on in a store that was emptied or
    /// unmounted would leave a log that nobody can read.
    pub async fn check_end(&self) -> Result<()> {
        let last = file(&self.ledger.name, self.len);
        if self.len > 0 && self.shelf.read(&last).await?.as_ref() != Some(&self.last.0) {
            return Err(self.damaged(self.len, "has been removed or replaced since it was read"));
        }
        Ok(())
    }

    fn take(&mut self, line: Vec<u8>) -> Result<Record> {
        let read = Record::from_line(&line, self.last.1);
        let (record, checksum) = read.map_err(|fault| self.damaged(self.len + 1, &fault))?;
        self.ledger.apply(&record);
        (self.len, self.last) = (self.len + 1, (line, checksum));
        Ok(record)
    }

    fn damaged(&self, number: u64, fault: &str) -> Error {
        let name = &self.ledger.name;
        Error::Corrupt(format!("the log of `{name}` is damaged: {} {fault}", file(name, number)))
    }
}

fn file(name: &str, number: u64) -> String {
    format!("{name}/log/{number:08}")
}
