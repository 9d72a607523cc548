//! From a policy to its file, and from the file to an actor that is warm.

use tokio::task::spawn_blocking;

use super::{PolicyId, record::Contents, shelf::Shelf, signature::Signature};
use crate::{
    Error, Result,
    policy::{Actor, Decisions, Policy, Query},
};

pub(super) fn path(id: &PolicyId) -> String {
    format!("{}/{}.policy", id.name, id.version)
}

pub(super) fn encode(policy: &Policy) -> (Vec<u8>, Contents) {
    let bytes = policy.to_bytes();
    let (size, checksum) = (bytes.len() as u64, crc32fast::hash(&bytes));
    (bytes, Contents { size, checksum, signature: Signature::of(&policy.model) })
}

pub(super) async fn read(shelf: &Shelf, id: &PolicyId, contents: &Contents) -> Result<Actor> {
    let (bytes, checksum) = (shelf.read(&path(id)).await?, contents.checksum);
    let actor = spawn_blocking(move || decode(bytes, checksum)).await?;
    actor.map_err(|error| Error::Corrupt(format!("policy `{id}` cannot be served: {error}")))
}

fn decode(bytes: Option<Vec<u8>>, checksum: u32) -> Result<Actor> {
    let bytes = bytes.ok_or_else(|| Error::Corrupt("its file is missing".to_owned()))?;
    let policy = Policy::from_bytes(&bytes)?;
    if crc32fast::hash(&bytes) != checksum {
        return Err(Error::Corrupt("its file holds another policy than was stored".to_owned()));
    }
    drop(bytes);
    let actor = Actor::new(policy.into())?;
    warm(&actor);
    Ok(actor)
}

/// Acts once, so that no client's call is the first. The answer does not matter.
fn warm(actor: &Actor) {
    let Policy { model, value, .. } = &**actor.policy();
    let zeros = vec![0.0; model.state_len()];
    let (context, state) = zeros.split_at(model.context_len());
    let query = Query { context, with_value: value.is_some(), ..Query::new(0, state) };
    _ = actor.decide(query, &mut Decisions::default());
}
