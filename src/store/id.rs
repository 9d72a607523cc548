//! How policies are addressed.

use std::{fmt, sync::Arc};

use crate::{Error, Result, name};

/// One immutable policy, written `name:version`. Versions count from 1. A clone allocates nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PolicyId {
    pub(super) name: Arc<str>,
    pub(super) version: u64,
}

/// Which of a name's versions a reference means.
#[derive(Clone, Copy)]
pub(super) enum Pick<'a> {
    /// `name`
    Newest,
    /// `name:3`
    Version(u64),
    /// `name:live`
    Label(&'a str),
}

impl PolicyId {
    /// The part before the colon.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same, to keep without a copy.
    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// The part after it.
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.version)
    }
}

/// Splits a reference at its colon, and checks both parts.
pub(super) fn parse(reference: &str) -> Result<(&str, Pick<'_>)> {
    let (name, rest) = reference.split_once(':').unzip();
    let name = name.unwrap_or(reference);
    name::check("policy", name)?;
    let pick = match rest {
        None => Pick::Newest,
        Some(label) if is_label(label) => Pick::Label(label),
        Some(version) => Pick::Version(version.parse().map_err(|_| {
            let message =
                format!("expected a version or a label, as in `{name}:1` or `{name}:live`");
            Error::invalid("policy", message)
        })?),
    };
    Ok((name, pick))
}

pub(super) fn check_label(label: &str) -> Result<()> {
    if is_label(label) {
        return Ok(());
    }
    let most = name::MAX_LEN;
    let message = format!(
        "`{label:.most$}` is not a label: use a name of 1 to {most} letters, digits, `_`, `-` and `.`, \
         starting with a letter"
    );
    Err(Error::invalid("label", message))
}

/// The first letter is what tells a label from a version.
fn is_label(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic()) && name::check("label", text).is_ok()
}
