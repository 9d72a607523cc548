//! Versioned bytes in an object store. This layer knows nothing of what they mean.

use std::{io, path, time::SystemTime};

use futures::TryStreamExt;
use object_store::{
    ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload, local::LocalFileSystem,
    path::Path, prefix::PrefixStore,
};

use super::PolicyId;
use crate::{Error, Result, name};

const CLAIM: &str = "claim";
const POLICY: &str = "policy";

/// A stored policy, as a listing sees it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name and version.
    pub id: PolicyId,
    /// Its size in bytes.
    pub size: u64,
    /// When it was stored.
    pub stored: SystemTime,
}

pub(super) struct Shelf(Box<dyn ObjectStore>);

impl Shelf {
    pub fn in_folder(folder: &path::Path) -> Result<Self> {
        let objects = local_objects(folder).map_err(|error| {
            Error::Unsupported(format!("cannot use {} as a store: {error}", folder.display()))
        })?;
        Ok(Self(Box::new(objects)))
    }

    /// Stores the bytes under a version that nothing has had before.
    pub async fn add(&self, name: &str, bytes: Vec<u8>) -> Result<PolicyId> {
        let taken = self.objects(Some(name)).await?.into_iter().map(|(id, _)| id.version).max();
        let mut id = PolicyId::new(name, taken.unwrap_or(0));
        loop {
            id.version = id.version.checked_add(1).ok_or_else(|| failed("no version is left"))?;
            match self.create(&id, CLAIM, PutPayload::new()).await {
                Err(object_store::Error::AlreadyExists { .. }) => continue,
                claimed => break claimed.map_err(failed)?,
            }
        }
        self.create(&id, POLICY, bytes.into()).await.map_err(failed)?;
        Ok(id)
    }

    pub async fn list(&self, name: Option<&str>) -> Result<Vec<Entry>> {
        let mut entries: Vec<_> = (self.objects(name).await?.into_iter())
            .filter(|(id, object)| object.location == location(id, POLICY))
            .map(|(id, object)| Entry {
                id,
                size: object.size,
                stored: object.last_modified.into(),
            })
            .collect();
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(entries)
    }

    pub async fn newest(&self, name: &str) -> Result<PolicyId> {
        let newest = self.list(Some(name)).await?.pop();
        newest
            .map(|entry| entry.id)
            .ok_or_else(|| not_found(format!("there is no policy `{name}`")))
    }

    pub async fn read(&self, id: &PolicyId) -> Result<impl AsRef<[u8]> + use<>> {
        match self.0.get(&location(id, POLICY)).await {
            Err(object_store::Error::NotFound { .. }) => {
                let newest = self.newest(&id.name).await?;
                Err(not_found(format!("there is no policy `{id}`; the newest is `{newest}`")))
            }
            object => object.map_err(failed)?.bytes().await.map_err(failed),
        }
    }

    async fn create(
        &self,
        id: &PolicyId,
        kind: &str,
        bytes: PutPayload,
    ) -> object_store::Result<()> {
        self.0.put_opts(&location(id, kind), bytes, PutMode::Create.into()).await.map(drop)
    }

    /// The objects of every kind that belong to some version. Stray files are passed over.
    async fn objects(&self, name: Option<&str>) -> Result<Vec<(PolicyId, ObjectMeta)>> {
        name.map(|name| name::check("name", name)).transpose()?;
        let listing = self.0.list(name.map(Path::from).as_ref());
        let objects: Vec<_> = listing.try_collect().await.map_err(failed)?;
        Ok(objects.into_iter().filter_map(|meta| Some((owner(&meta.location)?, meta))).collect())
    }
}

/// The local back end wants a folder that exists, so it is rooted at the nearest one that does.
fn local_objects(folder: &path::Path) -> io::Result<impl ObjectStore> {
    let folder = path::absolute(folder)?;
    let root = folder.ancestors().find(|path| path.exists()).filter(|path| path.is_dir());
    let root = root.ok_or(io::ErrorKind::NotADirectory)?;
    let rest = folder.strip_prefix(root).map_err(io::Error::other)?;
    let prefix = Path::parse(rest.to_string_lossy()).map_err(io::Error::other)?;
    Ok(PrefixStore::new(LocalFileSystem::new_with_prefix(root)?.with_fsync(true), prefix))
}

fn location(id: &PolicyId, kind: &str) -> Path {
    format!("{}/{}.{kind}", id.name, id.version).into()
}

fn owner(location: &Path) -> Option<PolicyId> {
    let (name, file) = location.as_ref().split_once('/')?;
    let (version, _kind) = file.split_once('.')?;
    Some(PolicyId::new(name, version.parse().ok()?))
}

fn not_found(message: String) -> Error {
    Error::NotFound { field: "policy", message }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::internal(format_args!("the store failed: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use futures::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn racing_writers_each_get_a_version_of_their_own() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let shelves = [Shelf::in_folder(folder.path())?, Shelf::in_folder(folder.path())?];
        let writes = (0..20).map(|byte| shelves[usize::from(byte % 2)].add("p", vec![byte]));
        for (id, byte) in try_join_all(writes).await?.iter().zip(0..) {
            assert_eq!(shelves[0].read(id).await?.as_ref(), [byte]);
        }
        let listed = shelves[1].list(None).await?;
        assert!(listed.iter().map(|entry| entry.id.version).eq(1..=20));
        Ok(())
    }

    #[tokio::test]
    async fn the_version_of_a_removed_policy_is_not_reused() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf::in_folder(folder.path())?;
        shelf.add("p", vec![1]).await?;
        fs::remove_file(folder.path().join("p/1.policy")).unwrap();
        assert_eq!(shelf.add("p", vec![2]).await?.to_string(), "p:2");
        Ok(())
    }

    #[tokio::test]
    async fn a_missing_folder_is_empty_until_the_first_write() -> Result<()> {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("new/my store");
        let shelf = Shelf::in_folder(&folder)?;
        assert!(shelf.list(None).await?.is_empty() && !folder.exists());
        shelf.add("p", vec![1]).await?;
        assert!(folder.join("p/1.policy").is_file());
        Ok(())
    }

    #[tokio::test]
    async fn stray_files_and_unfinished_writes_are_not_policies() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let shelf = Shelf::in_folder(folder.path())?;
        shelf.add("p", vec![1]).await?;
        for stray in ["notes.txt", "p/old.policy", "p/2.claim", "p/2.policy#1"] {
            fs::write(folder.path().join(stray), "").unwrap();
        }
        assert_eq!(shelf.list(None).await?.len(), 1);
        assert_eq!(shelf.newest("p").await?.to_string(), "p:1");
        Ok(())
    }
}
