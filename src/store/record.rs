//! One change to a name, as a line of text: a checksum in hexadecimal, a space, and JSON.
//!
//! The checksum is the CRC-32 of the JSON of this record and of all before it. So a record fits
//! only its own place in its own log.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::signature::Signature;

const FORMAT: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    format: u32,
    /// Lets a writer tell its own record from a rival's that makes the same change.
    id: String,
    pub time: SystemTime,
    pub change: Change,
}

#[derive(Clone, Deserialize, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Change {
    Publish {
        version: u64,
        contents: Contents,
        request: Option<Receipt>,
    },
    Promote {
        version: u64,
        label: String,
    },
    /// The version is the one that the label goes back to.
    RollBack {
        version: u64,
        label: String,
    },
    Unlabel {
        version: u64,
        label: String,
    },
    Delete {
        version: u64,
    },
}

/// The request that a policy was trained for, by which a repeat of it is recognised.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    /// The request's id.
    pub id: String,
    /// A hash of the rest of it.
    pub digest: String,
}

/// What is known of a policy without reading it.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    pub size: u64,
    /// The CRC-32 of its file, so that no other policy is ever served in its place.
    pub checksum: u32,
    pub signature: Signature,
}

impl Record {
    pub fn new(change: Change) -> Self {
        Self { format: FORMAT, id: Uuid::new_v4().to_string(), time: SystemTime::now(), change }
    }

    /// The line that follows a record with the checksum `previous`.
    pub fn to_line(&self, previous: u32) -> Vec<u8> {
        let json = serde_json::to_string(self).expect("a record is plain data");
        format!("{:08x} {json}\n", checksum(previous, &json)).into()
    }

    /// The record and its checksum, or what is wrong with the line.
    pub fn from_line(line: &[u8], previous: u32) -> Result<(Self, u32), String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let parts = str::from_utf8(line).ok().and_then(|line| line.trim_end().split_once(' '));
        let (stated, json) = parts.ok_or("is not a record")?;
        let checksum = checksum(previous, json);
        if u32::from_str_radix(stated, 16) != Ok(checksum) {
            return Err("does not match its checksum".to_owned());
        }
        let malformed = |error| format!("is malformed: {error}");
        match serde_json::from_str::<Header>(json).map_err(malformed)?.format {
            FORMAT => Ok((serde_json::from_str(json).map_err(malformed)?, checksum)),
            format => Err(format!("has format {format}, and this build reads {FORMAT}")),
        }
    }
}

impl Change {
    pub fn version(&self) -> u64 {
        let (Self::Publish { version, .. }
        | Self::Promote { version, .. }
        | Self::RollBack { version, .. }
        | Self::Unlabel { version, .. }
        | Self::Delete { version }) = self;
        *version
    }

    pub fn label(&self) -> Option<&str> {
        match self {
            Self::Promote { label, .. }
            | Self::RollBack { label, .. }
            | Self::Unlabel { label, .. } => Some(label),
            Self::Publish { .. } | Self::Delete { .. } => None,
        }
    }
}

fn checksum(previous: u32, json: &str) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(json.as_bytes());
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_refused_if_changed_cut_misplaced_or_newer() {
        let record = Record::new(Change::Delete { version: 3 });
        let line = record.to_line(7);
        assert_eq!(Record::from_line(&line, 7).unwrap().0.change.version(), 3);
        assert!(Record::from_line(&line, 8).is_err());
        for at in 0..line.len() - 1 {
            let mut changed = line.clone();
            changed[at] ^= 1;
            assert!(Record::from_line(&changed, 7).is_err(), "byte {at} is not checked");
            assert!(Record::from_line(&line[..at], 7).is_err(), "{at} bytes are enough");
        }
        let newer = Record { format: 2, ..record }.to_line(7);
        assert!(Record::from_line(&newer, 7).is_err_and(|fault| fault.contains("format 2")));
    }
}
