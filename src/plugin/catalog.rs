//! The models that can be asked for by name.

use std::{
    collections::BTreeMap,
    env::consts::DLL_SUFFIX,
    fs, io,
    path::{Path, PathBuf},
};

use costate_sdk::{Definition, Request};
use futures::future::join_all;

use super::Sandbox;
use crate::{Error, Result, name};

/// The bundled models, and the plugins of one folder.
///
/// The model `NAME` is the folder's `libNAME.so`, else its `NAME.so`, else the bundled model. The
/// folder is read at each request, so plugins can come and go while the server runs.
pub struct Catalog {
    folder: Option<PathBuf>,
    sandbox: Sandbox,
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
        let catalog = Self { folder, sandbox };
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
        let entries = self.sources()?.into_iter().map(|(name, source)| async move {
            let library = match &source {
                Source::Bundled(_) => None,
                Source::Library(path) => path.file_name().map(|file| file.display().to_string()),
            };
            Entry { name, library, definition: self.trace_source(source, Request::default()).await }
        });
        Ok(join_all(entries).await)
    }

    async fn trace_source(&self, source: Source, request: Request) -> Result<Definition> {
        match source {
            Source::Library(path) => self.sandbox.trace(&path, &request).await,
            Source::Bundled(respond) => {
                let tracing = tokio::task::spawn_blocking(move || respond(&request));
                Ok(tracing.await.map_err(Error::internal)??)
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

/// The folder's libraries, by model name.
fn libraries(folder: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let mut libraries = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let stem = path.file_name().and_then(|file| file.to_str()?.strip_suffix(DLL_SUFFIX));
        let Some(stem) = stem else { continue };
        let name = stem.strip_prefix("lib").unwrap_or(stem);
        let takes_precedence = name != stem || !libraries.contains_key(name);
        if takes_precedence && name::check("model", name).is_ok() {
            libraries.insert(name.to_owned(), path);
        }
    }
    Ok(libraries)
}
