//! Noise that is resampled from a user's history.
//!
//! A block is some consecutive rows. At each date, one is drawn among those that end in the date's
//! season and begin as the path has just gone, and its last row is the noise. Blocks that begin
//! alike share a leaf of a regression tree. So a path has no position in the history, from which a
//! policy could learn what comes next: it carries only its own last rows.

use super::{Distribution, Law, Model};
use crate::{Expr, Table, graph::TableData, symbolic::fail};

/// The fewest blocks that a draw is made among, so that no past foretells its future.
const MIN_LEAF: usize = 8;
const MAX_DEPTH: u32 = 8;
const MAX_BLOCK: usize = 256;
/// The most rows, times the dates of a block's past, times the width squared. Growing the trees takes
/// time in proportion to it.
const MAX_TREE_WORK: usize = 100_000_000;
/// The most starts that are kept, evenly spaced over the history.
const MAX_STARTS: usize = 4096;

/// Past values of a noise, oldest first, and how [`Model::resample`] draws from them.
#[derive(Clone, Debug)]
pub struct History {
    rows: TableData,
    season: usize,
    block: usize,
}

impl History {
    /// A history with one number per date.
    pub fn new(values: impl AsRef<[f64]>) -> Self {
        Self { rows: TableData { width: 1, values: values.as_ref().into() }, season: 1, block: 1 }
    }

    /// A history with a row per date, whose elements are drawn together.
    #[track_caller]
    pub fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        Self { rows: TableData::from_rows(rows), season: 1, block: 1 }
    }

    /// Keeps a cycle of so many dates, such as 7 for a week of days. Date 0 is in the first row's
    /// season. The default is 1.
    pub fn season(self, season: usize) -> Self {
        Self { season, ..self }
    }

    /// Keeps the dependence among so many consecutive rows. The default, 1, draws rows independently.
    pub fn block(self, block: usize) -> Self {
        Self { block, ..self }
    }

    fn check(&self) -> Result<(), String> {
        let &Self { ref rows, season, block } = self;
        rows.validate().map_err(|error| error.to_string())?;
        if season == 0 || !(1..=MAX_BLOCK).contains(&block) {
            return Err(format!("needs a season of 1 or more, and a block of 1 to {MAX_BLOCK}"));
        }
        if !rows.values.iter().all(|value| value.is_finite()) {
            return Err("is not finite".to_owned());
        }
        let work = (rows.values.len() * (block - 1)).saturating_mul(rows.width);
        if work > MAX_TREE_WORK {
            return Err(format!(
                "has rows × (block - 1) × columns² = {work}; the limit is {MAX_TREE_WORK}"
            ));
        }
        let per_season = match (season, block) {
            (1, 1) => 1,
            (_, 1) => 2,
            _ => 2 * MIN_LEAF,
        };
        let (len, least) =
            (rows.rows(), season.saturating_mul(per_season).saturating_add(block - 1));
        (len >= least)
            .then_some(())
            .ok_or_else(|| format!("has {len} rows, but this season and block need {least}"))
    }

    fn row(&self, index: usize) -> &[f64] {
        &self.rows.values[index * self.rows.width..][..self.rows.width]
    }

    /// The rest of the block that ends with row `last`.
    fn past(&self, last: usize) -> &[f64] {
        &self.rows.values[(last + 1 - self.block) * self.rows.width..last * self.rows.width]
    }

    /// The last rows of the blocks that end in this season.
    fn blocks(&self, season: usize) -> Vec<usize> {
        (season..self.rows.rows())
            .step_by(self.season)
            .filter(|row| row + 1 >= self.block)
            .collect()
    }

    /// One over each column's variance, so that none counts for more by its unit.
    fn weights(&self) -> Vec<f64> {
        let weight = |index: usize| {
            let column = || self.rows.values[index..].iter().step_by(self.rows.width);
            let mean = column().sum::<f64>() / self.rows.rows() as f64;
            1.0 / column().map(|value| (value - mean).powi(2)).sum::<f64>().max(1e-100)
        };
        (0..self.rows.width).map(weight).collect()
    }

    /// The element of the past, and its median, that tell most about these blocks' last rows.
    fn best_split(&self, blocks: &[usize], weights: &[f64]) -> Option<(usize, f64)> {
        if blocks.len() < 2 * MIN_LEAF {
            return None;
        }
        let split = |element: usize| {
            let mut values: Vec<f64> =
                blocks.iter().map(|&last| self.past(last)[element]).collect();
            let median = *values.select_nth_unstable_by(blocks.len() / 2, f64::total_cmp).1;
            // With many ties at the median, it may be the only value on either side.
            let sizes = |edge: f64| {
                let above = values.iter().filter(|&&value| value > edge).count();
                above.min(values.len() - above)
            };
            let below = values.iter().copied().filter(|&v| v < median).fold(f64::MIN, f64::max);
            let next = values.iter().copied().filter(|&v| v > median).fold(f64::MAX, f64::min);
            let edges = [below, next].map(|other| median.midpoint(other));
            let edge = if sizes(edges[0]) > sizes(edges[1]) { edges[0] } else { edges[1] };
            (sizes(edge) >= MIN_LEAF)
                .then(|| (element, edge, self.gain(blocks, element, edge, weights)))
        };
        let splits = (0..(self.block - 1) * self.rows.width).filter_map(split);
        splits.max_by(|a, b| a.2.total_cmp(&b.2)).map(|(element, edge, _)| (element, edge))
    }

    /// The variance of the last rows that a split explains, up to a factor.
    fn gain(&self, blocks: &[usize], element: usize, edge: f64, weights: &[f64]) -> f64 {
        let (mut sums, mut counts) = (vec![[0.0; 2]; weights.len()], [0.0; 2]);
        for &last in blocks {
            let side = usize::from(self.past(last)[element] > edge);
            counts[side] += 1.0;
            sums.iter_mut().zip(self.row(last)).for_each(|(sum, value)| sum[side] += value);
        }
        let apart = |(sum, weight): (&[f64; 2], &f64)| {
            weight * (sum[0] / counts[0] - sum[1] / counts[1]).powi(2)
        };
        counts[0] * counts[1] * sums.iter().zip(weights).map(apart).sum::<f64>()
    }

    /// The blocks that `past` resembles at this date, among the leaves of trees that are grown here.
    fn leaves(&self, time: Expr, past: Option<Expr>) -> (Vec<Vec<usize>>, Expr) {
        let mut leaves: Vec<_> = (0..self.season).map(|season| self.blocks(season)).collect();
        let season = self.season as f64;
        let mut leaf = match self.season {
            1 => Expr::from(0.0),
            _ => time - season * ((time + 0.5) / season).floor(),
        };
        let Some(past) = past else { return (leaves, leaf) };
        let weights = self.weights();
        // About as many leaves as blocks in each.
        for _ in 0..leaves[0].len().ilog2().div_ceil(2).min(MAX_DEPTH) {
            let mut splits = Vec::new();
            for blocks in std::mem::take(&mut leaves) {
                let (element, edge) =
                    self.best_split(&blocks, &weights).unwrap_or((0, f32::MAX.into()));
                let (low, high) =
                    blocks.iter().partition(|&&last| self.past(last)[element] <= edge);
                leaves.extend([low, high]);
                splits.push([element as f64, edge]);
            }
            let split = Table::from_rows(splits).at(leaf);
            leaf = 2.0 * leaf + past.pick(split.at(0)).gt(split.at(1)).indicator();
        }
        (leaves, leaf)
    }

    /// The law of the last row of a block in `leaf`.
    fn within(&self, mut leaves: Vec<Vec<usize>>, leaf: Expr) -> Resampled {
        let (mut pool, mut spans) = (Vec::with_capacity(self.rows.values.len()), Vec::new());
        for blocks in &mut leaves {
            // In order, antithetic draws balance, and a random number's rounding moves no quantile.
            blocks.sort_unstable_by(|&a, &b| self.row(a)[0].total_cmp(&self.row(b)[0]));
            spans.push([(pool.len() / self.rows.width) as f64, blocks.len() as f64]);
            pool.extend(blocks.iter().flat_map(|&last| self.row(last)));
        }
        let pool = TableData { width: self.rows.width, values: pool.into() };
        let span = Table::from_rows(spans).at(leaf);
        Resampled { history: self.rows.clone(), pool, first: span.at(0), count: span.at(1) }
    }

    /// The law of the rows before date 0.
    fn start(&self) -> Resampled {
        let blocks = self.blocks(0);
        let kept = blocks.iter().step_by(blocks.len().div_ceil(MAX_STARTS));
        let pool = TableData::from_rows(kept.map(|&last| self.past(last)));
        let count = Expr::from(pool.rows() as f64);
        Resampled { history: pool.clone(), pool, first: 0.0.into(), count }
    }
}

impl Model {
    /// Declares a noise that is drawn from its history. With blocks, the model gains the state
    /// `NAME_past`, of the noise's last `block` - 1 values, oldest first.
    #[track_caller]
    pub fn resample(&self, name: &str, history: History) -> Expr {
        if let Err(fault) = history.check() {
            return fail(format_args!("the history of `{name}` {fault}"));
        }
        let past = (history.block > 1).then(|| {
            let start = self.draw(&format!("{name}_start"), history.start());
            self.state(&format!("{name}_past"), start)
        });
        let (leaves, leaf) = history.leaves(self.time(), past);
        let noise = self.noise(name, history.within(leaves, leaf));
        if let Some(past) = past {
            let block = Expr::concat([past, noise]);
            self.next(past, block.slice(noise.len()..block.len()));
        }
        noise
    }
}

struct Resampled {
    history: TableData,
    pool: TableData,
    first: Expr,
    count: Expr,
}

impl Distribution for Resampled {
    fn law(self) -> (Law, usize) {
        let Self { history, pool, first, count } = self;
        let len = pool.width;
        (Law::Resampled { history, pool, first: first.id(), count: count.id() }, len)
    }
}
