//! Everything slow that happens to one name: changing its log, and keeping memory in step with it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use object_store::PutPayload;
use tokio::task::spawn_blocking;

use super::{
    Conditions, Loaded, Move, PolicyId, Published, Receipt, Shared, file, id::Pick, ledger::Ledger,
    log::Log, record::Change,
};
use crate::{Error, Result, policy::Policy};

/// How long to wait before reading again a version that could not be switched to.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Keeper {
    shared: Arc<Shared>,
    log: Log,
    /// The length of the log when memory was last brought in step with it.
    aligned: u64,
    /// When to try again, if that failed in part.
    retry: Option<Instant>,
    /// Whether the last look at the log failed, so that an outage is reported once.
    cut_off: bool,
}

impl Keeper {
    pub fn new(shared: Arc<Shared>, name: &str) -> Self {
        let log = Log::new(shared.shelf.clone(), name);
        Self { shared, log, aligned: 0, retry: None, cut_off: false }
    }

    pub async fn load(&mut self, pick: Pick<'_>) -> Result<Loaded> {
        // An earlier request may have loaded it while this one waited its turn.
        if let Some(loaded) = self.shared.memory.find(&self.ledger().name, pick) {
            return Ok(loaded);
        }
        if let Err(error) = self.log.catch_up().await {
            // No later record can give a version another meaning.
            if !matches!(pick, Pick::Version(_)) || self.ledger().find(pick).is_none() {
                return Err(error);
            }
        }
        loop {
            let version = self.ledger().resolve("policy", pick)?;
            if let Some(loaded) = self.fetch_unless_overtaken(version).await? {
                self.switch(&loaded, pick);
                return Ok(loaded);
            }
        }
    }

    /// Only a store that is out of reach is an error. What else cannot be loaded is logged.
    pub async fn load_labelled(&mut self) -> Result<()> {
        let name = self.ledger().name.clone();
        let tolerate = |outcome: Result<()>| match outcome {
            Err(error) if !matches!(error, Error::Unavailable(_) | Error::Cancelled) => {
                tracing::error!(%name, %error, "a label cannot be served");
                Ok(())
            }
            outcome => outcome,
        };
        if let Err(error) = self.log.catch_up().await {
            return tolerate(Err(error));
        }
        let labels: Vec<_> = self.ledger().labels().map(|(label, _)| label.to_owned()).collect();
        for label in labels {
            tolerate(self.load(Pick::Label(&label)).await.map(drop))?;
        }
        Ok(())
    }

    pub async fn published(&mut self, request: &Receipt) -> Result<Option<PolicyId>> {
        self.log.catch_up().await?;
        self.log.check_end().await?;
        self.shared.shelf.prove().await?;
        self.ledger().answer_to(request)
    }

    /// Writes the file and then its record, so a policy is never seen before it is whole.
    pub async fn publish(
        &mut self,
        policy: Arc<Policy>,
        request: Option<Receipt>,
    ) -> Result<Published> {
        let encoding = spawn_blocking(move || file::encode(&policy));
        let (bytes, contents) = encoding.await?;
        let (bytes, shelf) = (PutPayload::from(bytes), self.shared.shelf.clone());
        let earlier =
            |ledger: &Ledger| request.as_ref().map_or(Ok(None), |it| ledger.answer_to(it));
        self.log.catch_up().await?;
        let mut version = 0;
        loop {
            if let Some(id) = earlier(self.ledger())? {
                return Ok(Published::Before(id));
            }
            version = self.ledger().highest().max(version) + 1;
            let id = self.ledger().id(version);
            if !shelf.create(&file::path(&id), bytes.clone()).await? {
                continue;
            }
            while !self.ledger().was_published(version)
                && matches!(earlier(self.ledger()), Ok(None))
            {
                let (contents, request) = (contents.clone(), request.clone());
                if self.log.append(Change::Publish { version, contents, request }).await? {
                    self.align().await;
                    return Ok(Published::Now(id));
                }
                self.log.catch_up().await?;
            }
            // A rival has answered the request, or the file's name was free only because others had
            // published and deleted this version.
            if self.ledger().find(Pick::Version(version)).is_none() {
                shelf.remove(&file::path(&id)).await?;
            }
        }
    }

    pub async fn promote(&mut self, to: Pick<'_>, label: &str, when: Conditions) -> Result<Move> {
        self.move_label(label, when, |ledger| {
            Ok(Change::Promote { version: ledger.resolve("policy", to)?, label: label.into() })
        })
        .await
    }

    pub async fn roll_back(&mut self, label: &str, when: Conditions) -> Result<Move> {
        self.move_label(label, when, |ledger| {
            Ok(Change::RollBack { version: ledger.before(label)?, label: label.into() })
        })
        .await
    }

    pub async fn unlabel(&mut self, label: &str) -> Result<PolicyId> {
        self.remove(|ledger| {
            let version = ledger.resolve("label", Pick::Label(label))?;
            Ok(Change::Unlabel { version, label: label.into() })
        })
        .await
    }

    /// Writes the record and then removes the file, so no label can reach a missing one.
    pub async fn delete(&mut self, version: u64) -> Result<PolicyId> {
        let plan =
            |ledger: &Ledger| ledger.check_delete(version).map(|()| Change::Delete { version });
        let id = self.remove(plan).await?;
        self.shared.shelf.remove(&file::path(&id)).await?;
        Ok(id)
    }

    /// Looks for other processes' changes. If the store fails, what is in memory goes on serving.
    pub async fn follow(&mut self) {
        let (looked, name) = (self.log.catch_up().await, &*self.log.ledger.name);
        match &looked {
            Err(error) if !self.cut_off => tracing::error!(name, %error, "cannot follow changes"),
            Ok(_) if self.cut_off => tracing::info!(name, "following changes again"),
            _ => {}
        }
        self.cut_off = looked.is_err();
        if self.aligned != self.log.len() || self.retry.is_some_and(|due| due <= Instant::now()) {
            self.align().await;
        }
    }

    /// Whether it must look again soon, even if nothing changes.
    pub fn is_behind(&self) -> bool {
        self.cut_off || self.retry.is_some() || self.aligned != self.log.len()
    }

    /// The version is loaded before the record is written, so one that cannot act moves nothing.
    async fn move_label(
        &mut self,
        label: &str,
        conditions: Conditions,
        plan: impl Fn(&Ledger) -> Result<Change>,
    ) -> Result<Move> {
        loop {
            self.log.catch_up().await?;
            let change = plan(self.ledger())?;
            let (from, to) = (self.ledger().find(Pick::Label(label)), change.version());
            self.ledger().check_move(label, to, conditions)?;
            let Some(loaded) = self.fetch_unless_overtaken(to).await? else { continue };
            if from == Some(to) {
                // This may be the retry of a call that was cut off before it could tell the others.
                self.shared.shelf.signal().await;
            }
            if from == Some(to) || self.log.append(change).await? {
                self.switch(&loaded, Pick::Label(label));
                let from = from.map(|version| self.ledger().id(version));
                return Ok(Move { from, to: loaded.0 });
            }
        }
    }

    async fn remove(&mut self, plan: impl Fn(&Ledger) -> Result<Change>) -> Result<PolicyId> {
        loop {
            self.log.catch_up().await?;
            let change = plan(self.ledger())?;
            let id = self.ledger().id(change.version());
            if self.log.append(change).await? {
                self.align().await;
                return Ok(id);
            }
        }
    }

    /// Switches each reference that is in use to the version that the log gives it, once that is
    /// warm. One whose version cannot be loaded stays as it is, unless its own has been deleted.
    async fn align(&mut self) {
        let mut retry = None;
        let (ledger, memory) = (&self.log.ledger, &self.shared.memory);
        for (pick, version) in self.outdated() {
            match self.fetch(version).await {
                Ok(loaded) => self.switch(&loaded, pick),
                Err(error) => {
                    tracing::error!(policy = %ledger.id(version), %error, "cannot switch");
                    retry = Some(Instant::now() + RETRY_INTERVAL);
                }
            }
        }
        memory.retain(&ledger.name, |pick| ledger.find(pick).is_some());
        (self.aligned, self.retry) = (self.log.len(), retry);
    }

    /// The references in use that the log has moved, and new labels of versions that are in memory.
    fn outdated(&self) -> Vec<(Pick<'_>, u64)> {
        let ledger = self.ledger();
        let routes = self.shared.memory.routes(&ledger.name).unwrap_or_default();
        let labels = ledger.labels().map(|(label, version)| (Pick::Label(label), version));
        let newest = routes.newest.and(ledger.find(Pick::Newest)).map(|to| (Pick::Newest, to));
        let is_outdated = |&(pick, to): &(Pick, u64)| match routes.version(pick) {
            Some(from) => from != to,
            None => routes.versions.contains_key(&to),
        };
        labels.chain(newest).filter(is_outdated).collect()
    }

    /// Routes `pick` to a policy, and its labels too, which keep it in memory.
    fn switch(&self, loaded: &Loaded, pick: Pick) {
        let labels = self.ledger().labels_of(loaded.0.version).map(Pick::Label);
        self.shared.memory.switch(loaded, &labels.chain([pick]).collect::<Vec<_>>());
    }

    /// Gives `None` if the fetch failed and the log has grown: the version may have been deleted.
    async fn fetch_unless_overtaken(&mut self, version: u64) -> Result<Option<Loaded>> {
        match self.fetch(version).await {
            Err(_) if self.log.catch_up().await.is_ok_and(|new| !new.is_empty()) => Ok(None),
            fetched => fetched.map(Some),
        }
    }

    /// A version from memory, or else from its file.
    async fn fetch(&self, version: u64) -> Result<Loaded> {
        let Shared { shelf, memory, reading } = &*self.shared;
        let (id, contents) = (self.ledger().id(version), self.ledger().contents(version)?);
        if let Some(loaded) = memory.find(&id.name, Pick::Version(version)) {
            return Ok(loaded);
        }
        let _turn = reading.acquire().await.map_err(Error::internal)?;
        memory.check_room(&id, contents.size)?;
        let actor = file::read(shelf, &id, contents).await?;
        memory.admit(id, actor)
    }

    fn ledger(&self) -> &Ledger {
        &self.log.ledger
    }
}
