//! What a store holds and how it came to, read afresh from its logs. No policy is read.

use std::time::SystemTime;

use futures::{StreamExt, stream};

use super::{MAX_NAMES_OPENED_AT_ONCE, PolicyId, id::Pick, log::Log, shelf::Shelf};
use crate::{Error, Result, name};

/// The policies of a store.
#[derive(Debug, Default)]
pub struct Listing {
    /// The versions, sorted by name and number.
    pub entries: Vec<Entry>,
    /// What is wrong with each name that is left out.
    pub damaged: Vec<String>,
}

/// A stored policy.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its name and version.
    pub id: PolicyId,
    /// Its size in bytes.
    pub size: u64,
    /// When it was stored.
    pub stored: SystemTime,
    /// The labels that point at it.
    pub labels: Vec<String>,
}

/// One change in a name's history.
#[derive(Clone, Debug)]
pub struct Event {
    /// When it was made, by the clock of the process that made it.
    pub time: SystemTime,
    /// `publish`, `promote`, `rollback`, `unlabel` or `delete`.
    pub kind: &'static str,
    /// The version that it concerns. For a label that moved, the one that it moved to.
    pub id: PolicyId,
    /// The label that it concerns, if any.
    pub label: Option<String>,
}

pub(super) async fn names(shelf: Shelf) -> Result<Vec<String>> {
    let mut names = shelf.folders().await?;
    names.retain(|name| name::check("name", name).is_ok());
    names.sort();
    Ok(names)
}

pub(super) async fn list_all(shelf: Shelf) -> Result<Listing> {
    let names = names(shelf.clone()).await?;
    let lists = stream::iter(names).map(move |name| list(shelf.clone(), name));
    let (mut lists, mut all) = (lists.buffered(MAX_NAMES_OPENED_AT_ONCE), Listing::default());
    while let Some(listed) = lists.next().await {
        match listed {
            Err(Error::Corrupt(fault)) => all.damaged.push(fault),
            listed => all.entries.extend(listed?.entries),
        }
    }
    Ok(all)
}

pub(super) async fn list(shelf: Shelf, name: String) -> Result<Listing> {
    let mut log = Log::new(shelf, &name);
    log.catch_up().await?;
    Ok(Listing { entries: log.ledger.entries().collect(), damaged: Vec::new() })
}

pub(super) async fn history(
    shelf: Shelf,
    name: String,
    label: Option<String>,
) -> Result<Vec<Event>> {
    let mut log = Log::new(shelf, &name);
    let records = log.catch_up().await?.into_iter();
    let events = records.map(|record| Event {
        time: record.time,
        kind: (&record.change).into(),
        id: log.ledger.id(record.change.version()),
        label: record.change.label().map(str::to_owned),
    });
    let events: Vec<_> = events.filter(|event| label.is_none() || event.label == label).collect();
    match &label {
        _ if !events.is_empty() => Ok(events),
        Some(label) => Err(log.ledger.missing("label", Pick::Label(label))),
        None => Err(log.ledger.missing("name", Pick::Newest)),
    }
}
