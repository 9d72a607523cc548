//! The models that can be asked for by name.

use std::{
    collections::BTreeMap,
    env::consts::DLL_SUFFIX,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use costate_sdk::{Definition, Request};
use futures::future::join_all;
use tokio::sync::Mutex;

use super::{Sandbox, stamp::Stamp};
use crate::{Error, Result, name};

/// The bundled models, and the plugins of one folder.
///
/// The model `NAME` is the folder's `libNAME.so`, else its `NAME.so`, else the bundled model. The
/// folder is read at each request, so plugins can come and go while the server runs.
pub struct Catalog {
    folder: Option<PathBuf>,
    sandbox: Sandbox,
    /// What the sound plugins gave at the last listing, as each costs a process.
    listed: Mutex<BTreeMap<PathBuf, (Stamp, Definition)>>,
}

/// A model of the catalog, under its default parameters.
pub struct Entry {
    /// The name that finds it.
    pub name: String,
    /// Its plugin's file name, unless it is bundled.
    pub library: Option<String>,
    /// Its definition, or why it has none.
    pub definition: Result<Definition>,
}

#[derive(Clone)]
enum Source {
    Bundled(fn(&Request) -> costate_sdk::Result<Definition>),
    Library(PathBuf),
}

impl Catalog {
    /// A catalog of the bundled models and, if there is one, of a folder that must be readable.
    pub fn new(folder: Option<PathBuf>, sandbox: Sandbox) -> Result<Self> {
        let catalog = Self { folder, sandbox, listed: Mutex::default() };
        catalog.sources()?;
        Ok(catalog)
    }

    /// Traces the model of this name.
    pub async fn trace(&self, name: &str, request: Request) -> Result<Definition> {
        name::check("model", name)?;
        let mut sources = self.sources()?;
        let Some(source) = sources.remove(name) else {
            let known = sources.into_keys().collect::<Vec<_>>().join(", ");
            let message = format!("there is no model `{name}`; the models are: {known}");
            return Err(Error::NotFound { field: "model", message });
        };
        self.trace_source(source, request).await
    }

    /// Traces every model, in order of name. A broken plugin spoils only its own entry.
    pub async fn list(&self) -> Result<Vec<Entry>> {
        let mut listed = self.listed.lock().await;
        let entries = self.sources()?.into_iter().map(|(name, source)| {
            let path = if let Source::Library(path) = &source { Some(path.clone()) } else { None };
            let stamped =
                path.as_ref().and_then(|path| Some((path.clone(), Stamp::of(path).ok()?)));
            let known =
                stamped.as_ref().and_then(|(path, now)| listed.get(path).filter(|it| it.0 == *now));
            async move {
                let library = path.and_then(|path| Some(path.file_name()?.display().to_string()));
                let definition = match known {
                    Some((_, definition)) => Ok(definition.clone()),
                    None => self.trace_source(source, Request::default()).await,
                };
                (stamped, Entry { name, library, definition })
            }
        });
        let (stamps, entries): (Vec<_>, Vec<_>) = join_all(entries).await.into_iter().unzip();
        let sound = stamps.into_iter().zip(&entries).filter_map(|(stamped, entry)| {
            let (path, stamp) = stamped?;
            Some((path, (stamp, entry.definition.as_ref().ok()?.clone())))
        });
        *listed = sound.collect();
        Ok(entries)
    }

    /// Puts a library in the folder, whole and durably, unless it fails to load as a plugin. A model
    /// that only rejects its default parameters is accepted.
    pub async fn install(&self, name: String, bytes: Vec<u8>) -> Result<Entry> {
        name::check("name", &name)?;
        let no_folder = || Error::Unsupported("this server has no folder of plugins".into());
        let (folder, file) =
            (self.folder.clone().ok_or_else(no_folder)?, format!("lib{name}{DLL_SUFFIX}"));
        let target = folder.join(&file);
        // In a folder of its own, it has the name that errors should give, yet is not found.
        let (staging, staged) = on_disk(move || {
            let staging = tempfile::Builder::new().prefix(".upload").tempdir_in(folder)?;
            let staged = staging.path().join(file);
            let mut library = File::create_new(&staged)?;
            library.write_all(&bytes).and_then(|()| library.sync_all()).map(|()| (staging, staged))
        })
        .await?;
        let definition = match self.sandbox.trace(&staged, &Request::default()).await {
            Err(error) if !matches!(error, Error::Invalid { .. }) => return Err(error),
            definition => definition,
        };
        let library = target.file_name().map(|file| file.display().to_string());
        on_disk(move || {
            fs::rename(staged, target)
                .and_then(|()| File::open(staging.path().join(".."))?.sync_all())
        })
        .await?;
        Ok(Entry { name, library, definition })
    }

    async fn trace_source(&self, source: Source, request: Request) -> Result<Definition> {
        match source {
            Source::Library(path) => self.sandbox.trace(&path, &request).await,
            Source::Bundled(respond) => {
                let tracing = tokio::task::spawn_blocking(move || respond(&request));
                Ok(tracing.await??)
            }
        }
    }

    fn sources(&self) -> Result<BTreeMap<String, Source>> {
        let bundled = costate_models::ALL.iter();
        let mut sources: BTreeMap<_, _> =
            bundled.map(|&(name, respond)| (name.to_owned(), Source::Bundled(respond))).collect();
        if let Some(folder) = &self.folder {
            let libraries = libraries(folder).map_err(|error| {
                let folder = folder.display();
                Error::Unsupported(format!("cannot read the plugin folder {folder}: {error}"))
            })?;
            sources.extend(libraries.into_iter().map(|(name, path)| (name, Source::Library(path))));
        }
        Ok(sources)
    }
}

/// The model that a library stands for: NAME, for `libNAME.so` or `NAME.so`.
pub fn model_name(library: &Path) -> Option<&str> {
    let stem = library.file_name()?.to_str()?.strip_suffix(DLL_SUFFIX)?;
    Some(stem.strip_prefix("lib").unwrap_or(stem)).filter(|name| name::check("model", name).is_ok())
}

/// The folder's libraries, by model name.
fn libraries(folder: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let mut libraries = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let Some(name) = model_name(&path) else { continue };
        let has_prefix = path.file_stem().is_some_and(|stem| stem != name);
        if has_prefix || !libraries.contains_key(name) {
            libraries.insert(name.to_owned(), path.clone());
        }
    }
    Ok(libraries)
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await?;
    outcome.map_err(|error| {
        Error::internal(format_args!("cannot write to the plugin folder: {error}"))
    })
}
