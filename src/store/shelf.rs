//! Bytes in an object store, which are never overwritten. This layer knows nothing of their meaning.

use std::{error::Error as _, iter, sync::Arc, time::Duration};

use object_store::{
    Error::{AlreadyExists, NotFound},
    ObjectStore, ObjectStoreExt, PutMode, PutPayload,
    path::Path,
};
use tokio::{
    sync::{OnceCell, watch},
    time::timeout,
};
use uuid::Uuid;

use super::Location;
use crate::{Error, Result};

/// No name starts with a dot, so these are nobody's.
const PROBE: &str = ".probe";
const BEACON: &str = ".beacon";
const BEACON_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Shelf {
    location: Arc<Location>,
    objects: Arc<dyn ObjectStore>,
    is_proven: Arc<OnceCell<()>>,
    /// Why the bucket is held to be away, if it is.
    outage: watch::Sender<Option<String>>,
}

impl Shelf {
    pub fn open(location: Location) -> Result<Self> {
        Ok(Self {
            objects: location.objects()?,
            location: location.into(),
            is_proven: Arc::default(),
            outage: watch::Sender::default(),
        })
    }

    pub fn is_bucket(&self) -> bool {
        matches!(*self.location, Location::Bucket(_))
    }

    /// Checks once that a file can be created, and then not again. Some services that speak S3
    /// ignore that condition, and writers would lose each other's work there.
    pub async fn prove(&self) -> Result<()> {
        let probe = async || {
            let put = || self.put_if_absent(PROBE, PutPayload::from_static(b"costate\n"));
            if !(put().await? && put().await?) {
                return Ok(());
            }
            let location = &self.location;
            Err(Error::Unsupported(format!(
                "{location} ignores conditional writes (If-None-Match), without which a store is not safe"
            )))
        };
        self.is_proven.get_or_try_init(probe).await.copied()
    }

    /// Creates a file, whole and durably. Returns false if there is one already.
    pub async fn create(&self, file: &str, bytes: PutPayload) -> Result<bool> {
        if self.is_bucket() {
            self.prove().await?;
        }
        self.put_if_absent(file, bytes).await
    }

    /// Tells the followers of a bucket to look at their names. If it fails, they do so later.
    pub async fn signal(&self) {
        let put =
            async { self.objects.put(&BEACON.into(), Uuid::new_v4().to_string().into()).await };
        if self.is_bucket()
            && let Err(error) = self.ask(put).await
        {
            tracing::warn!(%error, "other servers will be late to see a change");
        }
    }

    /// What the last signal wrote. From a failure here until a success, all else fails at once, so
    /// that no calls pile up behind a bucket that is away.
    pub async fn beacon(&self) -> Result<Option<Vec<u8>>> {
        if !self.is_bucket() {
            return Ok(None);
        }
        let beacon = match timeout(BEACON_PATIENCE, self.fetch(BEACON)).await {
            Ok(fetched) => fetched.map_err(|cause| self.failure(&cause)),
            Err(_) => {
                Err(Error::Unavailable(format!("the store {} does not answer", self.location)))
            }
        };
        self.outage.send_replace(beacon.as_ref().err().map(ToString::to_string));
        beacon
    }

    pub fn is_away(&self) -> bool {
        self.outage.borrow().is_some()
    }

    pub async fn read(&self, file: &str) -> Result<Option<Vec<u8>>> {
        self.ask(self.fetch(file)).await
    }

    /// Removes a file, if it is there.
    pub async fn remove(&self, file: &str) -> Result<()> {
        self.ask(async {
            match self.objects.delete(&file.into()).await {
                Err(NotFound { .. }) => Ok(()),
                removed => removed,
            }
        })
        .await
    }

    /// The names of the folders at the top, in no order.
    pub async fn folders(&self) -> Result<Vec<String>> {
        let listing = self.ask(self.objects.list_with_delimiter(None)).await?;
        Ok(listing.common_prefixes.iter().filter_map(last_part).collect())
    }

    /// The names of a folder's files, in no order.
    pub async fn files(&self, folder: &str) -> Result<Vec<String>> {
        let listing = self.ask(self.objects.list_with_delimiter(Some(&folder.into()))).await?;
        Ok(listing.objects.iter().filter_map(|file| last_part(&file.location)).collect())
    }

    async fn put_if_absent(&self, file: &str, bytes: PutPayload) -> Result<bool> {
        self.ask(async {
            match self.objects.put_opts(&file.into(), bytes, PutMode::Create.into()).await {
                Err(AlreadyExists { .. }) => Ok(false),
                put => put.map(|_| true),
            }
        })
        .await
    }

    async fn fetch(&self, file: &str) -> object_store::Result<Option<Vec<u8>>> {
        match self.objects.get(&file.into()).await {
            Err(NotFound { .. }) => Ok(None),
            object => Ok(Some(object?.bytes().await?.into())),
        }
    }

    /// Makes a request, and gives it up if the bucket is found to be away.
    async fn ask<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        let mut outage = self.outage.subscribe();
        tokio::select! {
            biased;
            Ok(why) = outage.wait_for(Option::is_some) => {
                Err(Error::Unavailable(why.clone().unwrap_or_default()))
            }
            outcome = request => outcome.map_err(|cause| self.failure(&cause)),
        }
    }

    /// Whatever a bucket refuses may pass, lapsed credentials too.
    fn failure(&self, cause: &object_store::Error) -> Error {
        let mut message = format!("the store {} failed: {cause}", self.location);
        // Such as a refused connection, which the library's own words leave out.
        let root = iter::successors(cause.source(), |&it| it.source()).last();
        if let Some(root) = root.map(ToString::to_string).filter(|it| !message.contains(it)) {
            message = format!("{message}: {root}");
        }
        if self.is_bucket() { Error::Unavailable(message) } else { Error::Internal(message) }
    }
}

fn last_part(path: &Path) -> Option<String> {
    path.filename().map(str::to_owned)
}
