//! A stored policy for a program that has no server and no async runtime.

use std::{sync::Arc, thread};

use super::{Location, PolicyId, Store};
use crate::{Error, Result, policy::Actor};

/// Reads `name:version`, `name:label` or `name` from a store, ready to act.
///
/// It blocks until the policy is read. The result keeps its version: open it again to follow a label.
pub fn open_policy(store: impl Into<Location>, reference: &str) -> Result<(PolicyId, Arc<Actor>)> {
    let location = store.into();
    let read = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::internal)?;
        runtime.block_on(async { Store::open(location)?.load(reference).await })
    };
    // A runtime cannot start on a thread that is in one already, as the caller's may be.
    thread::scope(|scope| scope.spawn(read).join()).unwrap_or_else(|p| std::panic::resume_unwind(p))
}
