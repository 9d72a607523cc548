//! All that is kept of any number of paths.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    Query,
    contender::Played,
    draws::Draws,
    law::Law,
    ledger::Ledger,
    rivalry::{Rivalry, Thresholds},
    terms::Terms,
};
use crate::{Error, Result, statistics::Moments};

/// The most ranges of paths, with gaps between them, that a summary lists.
const MAX_RANGES: usize = 1 << 16;

/// The statistics of some paths, which can be merged with those of others.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Summary {
    pub(super) terms: Terms,
    /// The numbers of the paths, in rising order.
    ranges: Vec<Range<u64>>,
    pub(super) draws: Draws,
    /// Of single paths, paired or not.
    pub(super) totals: Moments,
    pub(super) law: Law,
    pub(super) ledger: Ledger,
    pub(super) rivalry: Option<Rivalry>,
}

/// Consecutive paths, and the baseline's on the same noise.
pub(super) struct Batch<'c> {
    pub range: Range<u64>,
    pub own: Played<'c>,
    pub baseline: Option<Played<'c>>,
    /// If the two are judged by a risk.
    pub thresholds: Option<Thresholds>,
}

impl Summary {
    /// `ledger` is the model's, with nothing in it yet.
    pub(super) fn of(batch: &Batch, terms: &Terms, mut ledger: Ledger) -> Self {
        let (own, first) = (&batch.own, batch.range.start);
        let rivalry = (batch.baseline.as_ref())
            .map(|paths| Rivalry::of([own, paths], first, terms, batch.thresholds));
        own.plain.iter().for_each(|path| ledger.add(path));
        Self {
            terms: terms.clone(),
            ranges: vec![batch.range.clone()],
            draws: Draws::of_paths(&own.draws(|path| path.total), first, terms),
            totals: Moments::of(own.plain.iter().map(|path| path.total)),
            law: Law::of(own, terms),
            ledger,
            rivalry,
        }
    }

    /// The summary of both sets of paths. They must be other paths of the same policy and query.
    pub fn merge(self, other: &Self) -> Result<Self> {
        if self.terms != other.terms || self.rivalry.is_some() != other.rivalry.is_some() {
            let message = "they answer different requests: only the range of paths may differ";
            return Err(Error::invalid("parts", message));
        }
        let rivalry = self.rivalry.zip(other.rivalry.as_ref()).map(|(own, other)| own.merge(other));
        Ok(Self {
            ranges: united([&self.ranges[..], &other.ranges].concat())?,
            draws: self.draws.merge(&other.draws),
            totals: self.totals.merge(other.totals),
            law: self.law.merge(&other.law),
            ledger: self.ledger.merge(&other.ledger),
            rivalry,
            terms: self.terms,
        })
    }

    /// Whether it asks only what a query may, which one that was read from outside need not.
    pub fn is_sound(&self) -> bool {
        let Terms { ref quantiles, level, tail_level, .. } = self.terms;
        let query = Query { quantiles: quantiles.clone(), level, tail_level, ..Query::default() };
        query.validate_sampling().is_ok()
    }

    /// The draws that the evaluation is about: those of the difference, if there is a baseline.
    pub(super) fn subject(&self) -> &Draws {
        self.rivalry.as_ref().map_or(&self.draws, Rivalry::subject)
    }
}

/// Joins ranges that touch. A path that was counted twice would make the intervals too narrow.
fn united(mut ranges: Vec<Range<u64>>) -> Result<Vec<Range<u64>>> {
    ranges.sort_by_key(|range| range.start);
    if let Some(pair) = ranges.windows(2).find(|pair| pair[0].end > pair[1].start) {
        return Err(Error::invalid("parts", format!("two of them hold path {}", pair[1].start)));
    }
    let runs = ranges.chunk_by(|before, after| before.end == after.start);
    let runs: Vec<_> = runs.map(|run| run[0].start..run[run.len() - 1].end).collect();
    if runs.len() > MAX_RANGES {
        let message = format!("their paths lie in separate ranges; the limit is {MAX_RANGES}");
        return Err(Error::invalid("parts", message));
    }
    Ok(runs)
}
