//! The header of a stored file, which tells it from a foreign, newer or damaged one.
//!
//! It has 16 bytes: 8 that name the kind of file, then its format version and the CRC-32 of all that
//! follows, both little-endian.

use crate::{Error, Result};

/// One kind of file, in the format that this build writes.
pub(crate) struct Envelope {
    pub kind: &'static str,
    pub magic: &'static [u8; 8],
    pub version: u32,
}

impl Envelope {
    pub fn seal(&self, body: &[u8]) -> Vec<u8> {
        [&self.magic[..], &self.version.to_le_bytes(), &crc32fast::hash(body).to_le_bytes(), body]
            .concat()
    }

    /// The body of a file.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let header = bytes.strip_prefix(self.magic).and_then(|rest| {
            let (version, rest) = rest.split_first_chunk()?;
            let (checksum, body) = rest.split_first_chunk()?;
            Some((u32::from_le_bytes(*version), u32::from_le_bytes(*checksum), body))
        });
        let fault = match header {
            None => format!("it is not a Costate {}", self.kind),
            Some((version, ..)) if version != self.version => {
                format!("it has format {version}, and this build reads {}", self.version)
            }
            Some((_, checksum, body)) if checksum == crc32fast::hash(body) => return Ok(body),
            Some(_) => "its checksum does not match".to_owned(),
        };
        Err(Error::Corrupt(fault))
    }
}
