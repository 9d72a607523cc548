//! Tells a library that is all there from one that is being copied.
//!
//! A loader maps a file that is cut short as if it went on in zeros, so it may run and be wrong.

use std::{
    fs::File,
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
};

/// The start of a 64-bit, little-endian ELF file.
const ELF: &[u8] = b"\x7fELF\x02\x01";
const SECTION_BYTES: usize = 64;

/// A file at one moment. Any write to it, or its replacement, gives another stamp.
#[derive(PartialEq)]
pub(super) struct Stamp {
    version: (u64, u64, i64, i64),
    pub is_cut_short: bool,
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        let file = File::open(path)?;
        let (about, mut header) = (file.metadata()?, [0; 64]);
        let is_elf = file.read_exact_at(&mut header, 0).is_ok() && header.starts_with(ELF);
        let number = |at: usize, len: usize| {
            header[at..][..len].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        // Linkers put the table of sections last. A copy that sets the length first leaves zeros there.
        let (table, entries) = (number(0x28, 8), number(0x3C, 2));
        let mut last = [0; SECTION_BYTES];
        let start = table.saturating_add(entries.saturating_sub(1) * SECTION_BYTES as u64);
        let has_end = file.read_exact_at(&mut last, start).is_ok() && last != [0; SECTION_BYTES];
        Ok(Self {
            version: (about.ino(), about.len(), about.ctime(), about.ctime_nsec()),
            is_cut_short: is_elf && !has_end,
        })
    }
}
