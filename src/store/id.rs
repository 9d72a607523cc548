//! How policies are addressed.

use std::fmt;

use crate::{Error, Result, name};

/// One immutable policy, written `name:version`. Versions count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PolicyId {
    pub(super) name: String,
    pub(super) version: u64,
}

impl PolicyId {
    pub(super) fn new(name: &str, version: u64) -> Self {
        Self { name: name.to_owned(), version }
    }
}

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.version)
    }
}

/// Splits `name:version` or a bare `name`, and checks both parts.
pub(super) fn parse(reference: &str) -> Result<(&str, Option<u64>)> {
    let (name, version) = match reference.split_once(':') {
        Some((name, version)) => (name, Some(version)),
        None => (reference, None),
    };
    name::check("policy", name)?;
    let version = version.map(str::parse).transpose().map_err(|_| {
        Error::invalid("policy", format!("a version is a whole number, as in `{name}:1`"))
    })?;
    Ok((name, version))
}
