//! The store's own threads, which run at low priority so that its work delays no decision.
//!
//! A name has a [`Keeper`] while it has work, or a version in memory. Only those names are followed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{
    sync::{Mutex as Turns, OwnedMutexGuard, watch},
    time::sleep,
};

use super::{Shared, changes, keeper::Keeper};
use crate::{Result, priority::LowRuntime};

pub(super) struct Background {
    runtime: LowRuntime,
    keepers: Arc<Keepers>,
}

struct Keepers {
    shared: Arc<Shared>,
    by_name: Mutex<HashMap<String, Arc<Turns<Keeper>>>>,
    /// Says when their logs may have grown.
    changes: watch::Sender<()>,
}

impl Background {
    pub fn new(shared: Arc<Shared>) -> Result<Self> {
        let (runtime, changes) = (LowRuntime::new("store")?, watch::Sender::new(()));
        runtime.spawn(changes::announce(shared.shelf.clone(), changes.clone()));
        Ok(Self {
            runtime,
            keepers: Arc::new(Keepers { shared, by_name: Mutex::default(), changes }),
        })
    }

    /// Does the work to its end even if the caller leaves, so that no change stops halfway.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.runtime.spawn(work).await?
    }

    /// Runs work that has a name's keeper to itself, in order of arrival.
    pub async fn with_keeper<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        name: &str,
        work: impl FnOnce(OwnedMutexGuard<Keeper>) -> F + Send + 'static,
    ) -> Result<T> {
        let (keepers, name) = (self.keepers.clone(), name.to_owned());
        self.run(async move { work(keepers.get(name).lock_owned().await).await }).await
    }
}

impl Keepers {
    fn get(self: &Arc<Self>, name: String) -> Arc<Turns<Keeper>> {
        let hire = |name: &String| {
            tokio::spawn(self.clone().follow(name.clone(), self.changes.subscribe()));
            Arc::new(Turns::new(Keeper::new(self.shared.clone(), name)))
        };
        self.lock().entry(name).or_insert_with_key(hire).clone()
    }

    async fn follow(self: Arc<Self>, name: String, mut changes: watch::Receiver<()>) {
        // The first look comes soon, to let go of a name that was only asked about.
        let mut is_behind = true;
        loop {
            if is_behind {
                sleep(changes::TICK).await
            } else {
                _ = changes.changed().await
            }
            let Some(keeper) = self.keep_if_needed(&name) else { return };
            let mut keeper = keeper.lock().await;
            keeper.follow().await;
            is_behind = keeper.is_behind();
        }
    }

    fn keep_if_needed(&self, name: &str) -> Option<Arc<Turns<Keeper>>> {
        let mut by_name = self.lock();
        let has_work = Arc::strong_count(by_name.get(name)?) > 1;
        if !has_work && self.shared.memory.routes(name).is_none() {
            by_name.remove(name);
        }
        by_name.get(name).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Turns<Keeper>>>> {
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
