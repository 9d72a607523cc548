//! What a name's records add up to, and the rules for the next one. There is no I/O here.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use super::{
    Conditions, Entry, PolicyId,
    id::Pick,
    record::{Change, Contents, Receipt, Record},
};
use crate::{Error, Result};

pub(super) struct Ledger {
    pub name: Arc<str>,
    /// Every version ever published. A deleted one keeps its number, so that no other takes it.
    versions: BTreeMap<u64, Option<(SystemTime, Contents)>>,
    /// Each label's version, after those that rolling back would return to.
    labels: BTreeMap<String, Vec<u64>>,
    /// The digest and the version of each request id.
    requests: BTreeMap<String, (String, u64)>,
}

impl Ledger {
    pub fn new(name: &str) -> Self {
        let (versions, labels, requests) = Default::default();
        Self { name: name.into(), versions, labels, requests }
    }

    pub fn apply(&mut self, record: &Record) {
        match record.change.clone() {
            Change::Publish { version, contents, request } => {
                self.requests.extend(request.map(|it| (it.id, (it.digest, version))));
                self.versions.insert(version, Some((record.time, contents)));
            }
            Change::Promote { version, label } => {
                self.labels.entry(label).or_default().push(version)
            }
            Change::RollBack { label, .. } => _ = self.labels.entry(label).or_default().pop(),
            Change::Unlabel { label, .. } => _ = self.labels.remove(&label),
            Change::Delete { version } => _ = self.versions.insert(version, None),
        }
    }

    pub fn id(&self, version: u64) -> PolicyId {
        PolicyId { name: self.name.clone(), version }
    }

    /// The highest version ever published, or 0.
    pub fn highest(&self) -> u64 {
        self.versions.last_key_value().map_or(0, |(&version, _)| version)
    }

    pub fn was_published(&self, version: u64) -> bool {
        self.versions.contains_key(&version)
    }

    /// The version that was published for a request, even if it has been deleted since.
    pub fn answer_to(&self, request: &Receipt) -> Result<Option<PolicyId>> {
        match self.requests.get(&request.id) {
            Some((digest, _)) if *digest != request.digest => {
                Err(Error::reused_request(&request.id))
            }
            found => Ok(found.map(|&(_, version)| self.id(version))),
        }
    }

    /// The version that a reference means, if there is one.
    pub fn find(&self, pick: Pick) -> Option<u64> {
        match pick {
            Pick::Newest => Some(*self.versions.iter().rfind(|(_, kept)| kept.is_some())?.0),
            Pick::Version(version) => self.versions.get(&version)?.as_ref().map(|_| version),
            Pick::Label(label) => self.labels.get(label)?.last().copied(),
        }
    }

    /// The same, or an error in the request's `field` that says what there is instead.
    pub fn resolve(&self, field: &'static str, pick: Pick) -> Result<u64> {
        self.find(pick).ok_or_else(|| self.missing(field, pick))
    }

    pub fn contents(&self, version: u64) -> Result<&Contents> {
        match self.versions.get(&version) {
            Some(Some((_, contents))) => Ok(contents),
            _ => Err(self.missing("policy", Pick::Version(version))),
        }
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, u64)> {
        self.labels.iter().filter_map(|(label, versions)| Some((&**label, *versions.last()?)))
    }

    pub fn labels_of(&self, version: u64) -> impl Iterator<Item = &str> {
        self.labels().filter(move |&(_, at)| at == version).map(|(label, _)| label)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.versions.iter().filter_map(|(&version, kept)| {
            let &(stored, Contents { size, .. }) = kept.as_ref()?;
            let labels = self.labels_of(version).map(str::to_owned).collect();
            Some(Entry { id: self.id(version), size, stored, labels })
        })
    }

    /// The version that rolling back returns a label to.
    pub fn before(&self, label: &str) -> Result<u64> {
        let (name, current) = (&self.name, self.resolve("label", Pick::Label(label))?);
        let exists = |&&version: &&u64| self.find(Pick::Version(version)).is_some();
        let fault = match &self.labels[label][..] {
            [.., previous, _] if exists(&previous) => return Ok(*previous),
            [earlier @ .., previous, _] => {
                let other = earlier.iter().rfind(exists).map_or_else(
                    || "another version".to_owned(),
                    |version| format!("`{name}:{version}`, the nearest before it that is left"),
                );
                format!("its previous version, `{name}:{previous}`, was deleted; promote {other}")
            }
            _ => format!("it has no version before `{name}:{current}`"),
        };
        Err(Error::Conflict(format!("`{name}:{label}` cannot be rolled back: {fault}")))
    }

    /// Checks that a label is where the caller expects it, and that its clients can use `version`.
    pub fn check_move(&self, label: &str, version: u64, conditions: Conditions) -> Result<()> {
        let (name, current) = (&self.name, self.find(Pick::Label(label)));
        if let Some(expected) = conditions.expected.filter(|&at| at != current.unwrap_or(0)) {
            let [current, expected] = [current.unwrap_or(0), expected].map(|at| match at {
                0 => "unset".to_owned(),
                _ => format!("at version {at}"),
            });
            let message = format!("`{name}:{label}` is {current}, and not {expected} as expected");
            return Err(Error::Conflict(message));
        }
        let Some(current) = current.filter(|_| !conditions.force) else { return Ok(()) };
        let (old, new) = (self.contents(current)?, self.contents(version)?);
        let Some(change) = old.signature.change_to(&new.signature) else { return Ok(()) };
        Err(Error::Conflict(format!(
            "`{name}:{version}` could break the clients of `{name}:{label}`: use another label, or \
             force the move once they are ready. It changes {change}"
        )))
    }

    pub fn check_delete(&self, version: u64) -> Result<()> {
        self.contents(version)?;
        let Some(label) = self.labels_of(version).next() else { return Ok(()) };
        let id = self.id(version);
        Err(Error::Conflict(format!(
            "`{id}` is labelled `{label}`: move or remove the label first"
        )))
    }

    pub fn missing(&self, field: &'static str, pick: Pick) -> Error {
        let name = &self.name;
        let message = match (pick, self.find(Pick::Newest)) {
            (Pick::Version(version), _) if self.was_published(version) => {
                format!("`{name}:{version}` was deleted")
            }
            (Pick::Version(version), Some(newest)) => {
                format!("there is no policy `{name}:{version}`; the newest is `{name}:{newest}`")
            }
            (Pick::Label(label), Some(_)) => {
                let labels: Vec<_> = self.labels().map(|(label, _)| label).collect();
                let labels = if labels.is_empty() { "none".to_owned() } else { labels.join(", ") };
                format!("`{name}` has no label `{label}`; its labels are: {labels}")
            }
            _ => format!("there is no policy `{name}`"),
        };
        Error::NotFound { field, message }
    }
}
