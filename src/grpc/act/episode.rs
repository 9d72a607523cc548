//! ActStream: Act for a control loop, on one version of each policy for a whole episode.

use std::collections::HashMap;

use bytes::Bytes;

use super::{Stopwatch, Version, decode, failed, reply, wire};
use crate::{
    Error, Result,
    grpc::proto::{self, act_stream_response::Outcome},
    store::Store,
};

/// An episode holds its policies in memory, so it may name only so many.
const MAX_REFERENCES: usize = 256;

/// What a stream remembers between requests.
#[derive(Default)]
pub struct Episode {
    /// The reference that the stream last named.
    reference: String,
    /// Each reference's version. Holding it lets the episode outlast an eviction or a deletion.
    versions: HashMap<String, Version>,
}

impl Episode {
    /// The reply to the stream's next request, whether that is sound or not.
    pub async fn answer(&mut self, store: &Store, message: Bytes) -> Bytes {
        self.try_answer(store, message)
            .await
            .unwrap_or_else(|error| wire::frame(&response(Outcome::Error((&failed(error)).into()))))
    }

    async fn try_answer(&mut self, store: &Store, message: Bytes) -> Result<Bytes> {
        let clock = Stopwatch::start();
        let proto::ActStreamRequest { act, new_episode } = decode(message).await?;
        let mut request = act.unwrap_or_default();
        if new_episode {
            self.versions.clear();
        }
        if !request.policy.is_empty() {
            self.reference = std::mem::take(&mut request.policy);
        }
        let version = self.version(store).await?;
        reply(version, request, clock, |decision| response(Outcome::Decision(decision))).await
    }

    async fn version(&mut self, store: &Store) -> Result<Version> {
        if let Some(version) = self.versions.get(&self.reference) {
            return Ok(version.clone());
        }
        if self.reference.is_empty() {
            return Err(Error::invalid("policy", "the first request of a stream must name one"));
        }
        if self.versions.len() == MAX_REFERENCES {
            let message = format!("an episode can name {MAX_REFERENCES} at most: start a new one");
            return Err(Error::invalid("policy", message));
        }
        let version = store.load(&self.reference).await?;
        self.versions.insert(self.reference.clone(), version.clone());
        Ok(version)
    }
}

fn response(outcome: Outcome) -> proto::ActStreamResponse {
    proto::ActStreamResponse { outcome: Some(outcome) }
}
