//! The store: takes policies, keeps them durably under versions and labels, and gives them back
//! ready to act.
//!
//! ```text
//! NAME/VERSION.policy   a policy's bytes, which count only once a record says so
//! NAME/log/NUMBER       one record: a version published or deleted, or a label moved
//! .probe, .beacon       no data: a test of conditional writes, and a bucket's sign of change
//! ```
//!
//! Files are created atomically, and never over another. So any number of processes can share a
//! store without a lock, and any of them can be killed at any moment.

mod background;
mod changes;
mod direct;
mod file;
mod id;
mod keeper;
mod ledger;
mod location;
mod log;
mod memory;
mod record;
mod shelf;
mod signature;
mod survey;

use std::sync::Arc;

use background::Background;
pub use direct::open_policy;
use futures::{StreamExt, TryStreamExt, stream};
use id::Pick;
pub use id::PolicyId;
use keeper::Keeper;
pub use location::Location;
use memory::Memory;
pub use record::Receipt;
use shelf::Shelf;
pub use signature::shape;
pub use survey::{Entry, Event, Listing};
use tokio::sync::{OwnedMutexGuard, Semaphore};

use crate::{
    Error, Result, name,
    policy::{Actor, Policy},
};

/// A policy that is being read takes memory outside the budget.
const MAX_POLICIES_READ_AT_ONCE: usize = 2;
const MAX_NAMES_OPENED_AT_ONCE: usize = 16;

/// Immutable policies, by name and version, and labels that point at them.
pub struct Store {
    shared: Arc<Shared>,
    background: Background,
}

/// What must hold for a label to move.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// The version that the label must be at, or 0 if it must not exist yet.
    pub expected: Option<u64>,
    /// Whether the move may change the states, context or actions that the label's clients see.
    pub force: bool,
}

/// A label's move.
#[derive(Clone, Debug)]
pub struct Move {
    /// Where it was, unless it is new.
    pub from: Option<PolicyId>,
    /// Where it is.
    pub to: PolicyId,
}

/// The version that answers a request.
#[derive(Clone, Debug)]
pub enum Published {
    /// The policy that was given.
    Now(PolicyId),
    /// One that was stored for the same request earlier.
    Before(PolicyId),
}

type Loaded = (PolicyId, Arc<Actor>);

struct Shared {
    shelf: Shelf,
    memory: Memory,
    reading: Semaphore,
}

impl Store {
    /// The store in a folder or bucket. A missing folder is an empty store, and the first policy creates it.
    pub fn open(location: impl Into<Location>) -> Result<Self> {
        Self::with_budget(location, u64::MAX)
    }

    /// The same, with loaded policies kept within so many bytes.
    pub fn with_budget(location: impl Into<Location>, bytes: u64) -> Result<Self> {
        let shared = Arc::new(Shared {
            shelf: Shelf::open(location.into())?,
            memory: Memory::new(bytes),
            reading: Semaphore::new(MAX_POLICIES_READ_AT_ONCE),
        });
        Ok(Self { background: Background::new(shared.clone())?, shared })
    }

    /// Finds `name:version`, `name:label`, or the newest version of `name`.
    ///
    /// While the policy stays in memory, asking again does no I/O, allocates nothing and waits for
    /// nobody. A change that another process makes is seen within a second, plus the time to load.
    /// The actor counts against the budget for as long as it is held.
    pub async fn load(&self, reference: &str) -> Result<(PolicyId, Arc<Actor>)> {
        let (name, pick) = id::parse(reference)?;
        if let Some(loaded) = self.shared.memory.find(name, pick) {
            return Ok(loaded);
        }
        let reference = reference.to_owned();
        let loading = self.background.with_keeper(name, |mut keeper| async move {
            keeper.load(id::parse(&reference)?.1).await
        });
        // Boxed, so that the future of every decision is not as large as that of a first one.
        Box::pin(loading).await
    }

    /// Loads every version that has a label. One that cannot be served is logged and left out, so
    /// the only failure is that of the store itself.
    pub async fn load_labelled(&self) -> Result<()> {
        let names = self.background.run(survey::names(self.shared.shelf.clone())).await?;
        let loads = stream::iter(names).map(|name| async move {
            let load =
                |mut keeper: OwnedMutexGuard<Keeper>| async move { keeper.load_labelled().await };
            self.background.with_keeper(&name, load).await
        });
        loads.buffer_unordered(MAX_NAMES_OPENED_AT_ONCE).try_collect().await
    }

    /// The memory that loaded policies take.
    pub fn loaded_bytes(&self) -> u64 {
        self.shared.memory.taken()
    }

    /// The version that was stored for a request, if any. It also refuses a malformed name, a
    /// damaged log and a store that cannot be written, so ask before training.
    pub async fn published(&self, name: &str, request: &Receipt) -> Result<Option<PolicyId>> {
        name::check("name", name)?;
        let request = request.clone();
        self.background
            .with_keeper(name, |mut keeper| async move { keeper.published(&request).await })
            .await
    }

    /// Stores a policy as the next version of a name, and moves no label. On return it is on disk.
    pub async fn publish(&self, name: &str, policy: Arc<Policy>) -> Result<PolicyId> {
        let (Published::Now(id) | Published::Before(id)) = self.add(name, policy, None).await?;
        Ok(id)
    }

    /// The same, unless the name has a version for this request already, by whichever process.
    pub async fn publish_once(
        &self,
        name: &str,
        policy: Arc<Policy>,
        request: &Receipt,
    ) -> Result<Published> {
        self.add(name, policy, Some(request.clone())).await
    }

    async fn add(
        &self,
        name: &str,
        policy: Arc<Policy>,
        request: Option<Receipt>,
    ) -> Result<Published> {
        name::check("name", name)?;
        self.background
            .with_keeper(name, |mut keeper| async move { keeper.publish(policy, request).await })
            .await
    }

    /// Points a label at a policy, once that is loaded and warm.
    pub async fn promote(&self, reference: &str, label: &str, when: Conditions) -> Result<Move> {
        let (name, _) = id::parse(reference)?;
        id::check_label(label)?;
        let (reference, label) = (reference.to_owned(), label.to_owned());
        let promotion = self.background.with_keeper(name, move |mut keeper| async move {
            keeper.promote(id::parse(&reference)?.1, &label, when).await
        });
        promotion.await
    }

    /// Undoes the last promotion of a label that has not been undone yet.
    pub async fn roll_back(&self, name: &str, label: &str, when: Conditions) -> Result<Move> {
        let label = checked_label(name, label)?;
        let rolling = self.background.with_keeper(name, move |mut keeper| async move {
            keeper.roll_back(&label, when).await
        });
        rolling.await
    }

    /// Removes a label, and gives the version that it was at.
    pub async fn unlabel(&self, name: &str, label: &str) -> Result<PolicyId> {
        let label = checked_label(name, label)?;
        self.background
            .with_keeper(name, |mut keeper| async move { keeper.unlabel(&label).await })
            .await
    }

    /// Deletes `name:version`, unless it has a label. Whoever holds its actor can go on using it.
    pub async fn delete(&self, reference: &str) -> Result<PolicyId> {
        let (name, Pick::Version(version)) = id::parse(reference)? else {
            let message =
                format!("`{reference}` can move: give the number of the version to delete");
            return Err(Error::invalid("policy", message));
        };
        self.background
            .with_keeper(name, move |mut keeper| async move { keeper.delete(version).await })
            .await
    }

    /// The versions of one name or of all.
    pub async fn list(&self, name: Option<&str>) -> Result<Listing> {
        let shelf = self.shared.shelf.clone();
        let Some(name) = name else { return self.background.run(survey::list_all(shelf)).await };
        name::check("name", name)?;
        self.background.run(survey::list(shelf, name.to_owned())).await
    }

    /// Every change to a name or to one of its labels, oldest first.
    pub async fn history(&self, name: &str, label: Option<&str>) -> Result<Vec<Event>> {
        name::check("name", name)?;
        label.map(id::check_label).transpose()?;
        let shelf = self.shared.shelf.clone();
        self.background.run(survey::history(shelf, name.to_owned(), label.map(str::to_owned))).await
    }
}

fn checked_label(name: &str, label: &str) -> Result<String> {
    if let Ok((name, Pick::Label(label))) = id::parse(name) {
        let message = format!("give the name and the label apart, as in `{name} --label {label}`");
        return Err(Error::invalid("name", message));
    }
    name::check("name", name)?;
    id::check_label(label).map(|()| label.to_owned())
}
