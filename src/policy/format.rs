//! A policy as bytes.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | `COSTATE` and a zero |
//! | 4 | The format version, little-endian |
//! | 4 | The CRC-32 of all that follows, little-endian |
//! | | The [`Policy`] in CBOR, without the values of its weights |
//! | the rest | Those values, little-endian, in the policy's precision |

use super::Policy;
use crate::{Error, Result, dynamics::state_width, engine::Precision};

const MAGIC: &[u8; 8] = b"COSTATE\0";
const VERSION: u32 = 1;

impl Policy {
    /// The policy in the current format.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        ciborium::into_writer(self, &mut body).expect("writing to memory cannot fail");
        let values = self.weights.values.iter();
        match self.precision {
            Precision::Float32 => body.extend(values.flat_map(|&v| (v as f32).to_le_bytes())),
            Precision::Float64 => body.extend(values.flat_map(|v| v.to_le_bytes())),
        }
        [&MAGIC[..], &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    /// Reads and checks a policy.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut body = checked_body(bytes)?;
        let mut policy: Self = ciborium::from_reader(&mut body).map_err(malformed)?;
        policy.weights.values = match policy.precision {
            Precision::Float32 => {
                body.as_chunks().0.iter().map(|&v| f32::from_le_bytes(v).into()).collect()
            }
            Precision::Float64 => {
                body.as_chunks().0.iter().map(|&v| f64::from_le_bytes(v)).collect()
            }
        };
        policy.model = policy.model.validated().map_err(malformed)?;
        policy.decision.graph.validate().map_err(malformed)?;
        if !policy.parts_agree() {
            return Err(malformed("its model, decision and weights do not fit together"));
        }
        Ok(policy)
    }

    fn parts_agree(&self) -> bool {
        let Self { model, decision, weights, .. } = self;
        let sets = weights.values.len().checked_div(weights.len).unwrap_or(0);
        let action = decision.graph.nodes.get(decision.action.index());
        weights.set_of_date.len() == model.horizon
            && weights.set_of_date.iter().all(|&set| (set as usize) < sets)
            && action.is_some_and(|action| action.len == model.action_len())
            && decision.graph.reads_within(&[1, state_width(model)], &[weights.len])
    }
}

fn checked_body(bytes: &[u8]) -> Result<&[u8]> {
    let header = bytes.strip_prefix(MAGIC).and_then(|rest| {
        let (version, rest) = rest.split_first_chunk()?;
        let (checksum, body) = rest.split_first_chunk()?;
        Some((u32::from_le_bytes(*version), u32::from_le_bytes(*checksum), body))
    });
    let fault = match header {
        None => "it is not a Costate policy".to_owned(),
        Some((VERSION, checksum, body)) if checksum == crc32fast::hash(body) => return Ok(body),
        Some((VERSION, ..)) => "its checksum does not match".to_owned(),
        Some((version, ..)) => format!("it has format {version}, and this build reads {VERSION}"),
    };
    Err(Error::Corrupt(fault))
}

fn malformed(fault: impl std::fmt::Display) -> Error {
    Error::Corrupt(format!("it is malformed: {fault}"))
}
