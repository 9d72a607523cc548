//! Protobuf, with a limit on the fields of a request.
//!
//! A limit on bytes is not enough: an empty message takes two bytes on the wire, and up to a
//! kilobyte once it is decoded.

use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use prost::Message;
use tonic::{
    Status,
    codec::{BufferSettings, DecodeBuf},
};
use tonic_prost::ProstEncoder;

use crate::{Error, Result};

/// A request with so many fields is always read, and one with three times as many never is.
const MAX_FIELDS: usize = 250_000;
/// A field is a tag, perhaps a length, and a value.
const READS_PER_FIELD: usize = 3;

/// Decodes a request.
pub(super) fn decode<M: Message + Default>(bytes: impl Buf) -> Result<M> {
    let mut metered = Metered { bytes, reads_left: READS_PER_FIELD * MAX_FIELDS + 1 };
    let decoded = M::decode(&mut metered);
    if metered.reads_left == 0 {
        let message = format!("it has too many fields; the limit is {MAX_FIELDS}");
        return Err(Error::invalid("request", message));
    }
    decoded.map_err(|error| Error::invalid("request", error))
}

/// What the generated server reads requests and writes replies with.
pub struct Codec<Reply, Request>(PhantomData<(Reply, Request)>);

impl<Reply, Request> Default for Codec<Reply, Request> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Reply, Request> tonic::codec::Codec for Codec<Reply, Request>
where
    Reply: Message + 'static,
    Request: Message + Default + 'static,
{
    type Encode = Reply;
    type Decode = Request;
    type Encoder = ProstEncoder<Reply>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Reply, Request: Message + Default> tonic::codec::Decoder for Codec<Reply, Request> {
    type Item = Request;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<Request>, Status> {
        Ok(Some(decode(bytes)?))
    }
}

/// Bytes that end early once they have been read from too often. Doubles are free, as they take no
/// more room in memory than on the wire.
struct Metered<B> {
    bytes: B,
    reads_left: usize,
}

impl<B: Buf> Buf for Metered<B> {
    fn remaining(&self) -> usize {
        if self.reads_left == 0 { 0 } else { self.bytes.remaining() }
    }

    fn chunk(&self) -> &[u8] {
        if self.reads_left == 0 { &[] } else { self.bytes.chunk() }
    }

    fn advance(&mut self, count: usize) {
        self.reads_left = self.reads_left.saturating_sub(1);
        self.bytes.advance(count);
    }

    fn copy_to_bytes(&mut self, len: usize) -> Bytes {
        self.bytes.copy_to_bytes(len)
    }

    /// The last varint is read byte by byte, and must not be cut off in the middle.
    fn get_u8(&mut self) -> u8 {
        self.bytes.get_u8()
    }

    fn get_f64_le(&mut self) -> f64 {
        self.bytes.get_f64_le()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grpc::proto::Table;

    #[test]
    fn a_request_is_whole_or_refused_wherever_the_limit_falls() {
        let table = |columns: usize, origin: &str| Table {
            columns: vec!["a".into(); columns],
            values: vec![1.5; 4 * MAX_FIELDS],
            origin: origin.into(),
        };
        for columns in MAX_FIELDS - 2..MAX_FIELDS + 2 {
            for sent in [table(columns, ""), table(columns, "somewhere")] {
                let fields = columns + 1 + usize::from(!sent.origin.is_empty());
                match decode::<Table>(&sent.encode_to_vec()[..]) {
                    Ok(read) => assert!(read == sent && fields <= MAX_FIELDS),
                    Err(error) => assert!(fields > MAX_FIELDS, "{error}"),
                }
            }
        }
    }
}
