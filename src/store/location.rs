//! Where a store is, and the back end that reaches it.

use std::{
    fmt, io,
    path::{self, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use hyper::Uri;
use object_store::{
    ClientConfigKey, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey, S3ConditionalPut},
    limit::LimitStore,
    local::LocalFileSystem,
    path::Path as Key,
    prefix::PrefixStore,
};

use crate::{Error, Result, name};

const MAX_REQUESTS_AT_ONCE: usize = 64;
/// A caller waits for these, so a bucket that is away is reported soon.
const RETRIES: usize = 3;
const RETRY_TIMEOUT: Duration = Duration::from_secs(10);

/// A store's folder or bucket. It converts from the text or path that a user gives.
#[derive(Clone, Debug)]
pub enum Location {
    /// On this machine.
    Folder(PathBuf),
    /// `s3://bucket/prefix`. The usual `AWS_` variables give the endpoint and the credentials.
    Bucket(String),
}

impl Location {
    pub(super) fn objects(&self) -> Result<Arc<dyn ObjectStore>> {
        let objects = match self {
            Self::Folder(folder) => in_folder(folder),
            Self::Bucket(url) => in_bucket(url),
        };
        objects
            .map_err(|error| Error::Unsupported(format!("cannot use {self} as a store: {error}")))
    }
}

impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        match path.as_ref().to_str() {
            Some(url) if url.contains("://") => Self::Bucket(url.to_owned()),
            _ => Self::Folder(path.as_ref().to_owned()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}

/// The local back end wants a folder that exists, so it is rooted at the nearest one that does.
fn in_folder(folder: &Path) -> io::Result<Arc<dyn ObjectStore>> {
    let folder = path::absolute(folder)?;
    let root = folder.ancestors().find(|path| path.exists()).filter(|path| path.is_dir());
    let root = root.ok_or(io::ErrorKind::NotADirectory)?;
    let rest = folder.strip_prefix(root).map_err(io::Error::other)?;
    let prefix = Key::parse(rest.to_string_lossy()).map_err(io::Error::other)?;
    Ok(Arc::new(PrefixStore::new(LocalFileSystem::new_with_prefix(root)?.with_fsync(true), prefix)))
}

fn in_bucket(url: &str) -> io::Result<Arc<dyn ObjectStore>> {
    let expected = || io::Error::other("expected a folder, or s3://BUCKET/PREFIX");
    let parts = url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"));
    let (_, rest) = parts.ok_or_else(expected)?;
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    name::check("store", bucket).map_err(|_| expected())?;
    let prefix = Key::parse(prefix).map_err(io::Error::other)?;
    let retry =
        RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIMEOUT, ..Default::default() };
    let client = AmazonS3ConfigKey::Client;
    let bucket = from_environment()?
        .with_bucket_name(bucket)
        .with_conditional_put(S3ConditionalPut::ETagMatch)
        .with_retry(retry)
        // Only an endpoint that the user has written with `http://` goes without TLS.
        .with_allow_http(true)
        // Time enough for a large policy on a slow link.
        .with_config(client(ClientConfigKey::Timeout), "5m")
        .with_config(client(ClientConfigKey::ReadTimeout), "60s")
        .build()?;
    Ok(Arc::new(PrefixStore::new(LimitStore::new(bucket, MAX_REQUESTS_AT_ONCE), prefix)))
}

/// The library would panic at its first request on an endpoint that is no URL.
fn from_environment() -> io::Result<AmazonS3Builder> {
    let builder = AmazonS3Builder::from_env();
    let endpoints = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint];
    let is_url = |text: &String| {
        text.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
    };
    match endpoints.iter().filter_map(|key| builder.get_config_value(key)).find(|it| !is_url(it)) {
        Some(text) => Err(io::Error::other(format!(
            "its endpoint, `{text}`, must be a URL that starts with https:// or http://"
        ))),
        None => Ok(builder),
    }
}
