//! The rules of shape, which both tracing and the reading of foreign graphs apply.

use std::collections::HashSet;

use super::{Address, Entries, Graph, MatrixRef, Node, NodeId, Op, TableData, TableId};
use crate::{Error, Result, ensure};

/// The most nodes that a graph from outside may have.
pub const MAX_NODES: usize = 100_000;
/// The most elements that a vector may have.
pub const MAX_LEN: usize = 100_000;
/// The most elements that all the nodes of a graph from outside may have together.
const MAX_ELEMENTS: usize = 2_000_000;
/// The most terms that its sums, extremes and matrix products may go through.
const MAX_TERMS: usize = 100_000_000;
/// The most values in a table. Row numbers must be exact in float32.
pub const MAX_TABLE_VALUES: usize = 1 << 24;

impl Graph {
    /// Checks a graph from outside, so that nothing after this can index out of range.
    pub fn validate(&self) -> Result<()> {
        self.validate_times(1)
    }

    /// Like [`validate`](Self::validate), for a graph that may be `factor` times a model's size.
    pub fn validate_times(&self, factor: usize) -> Result<()> {
        self.check_size(factor)?;
        self.tables.iter().try_for_each(TableData::validate)?;
        let mut searched = HashSet::new();
        for (id, node) in self.iter() {
            let outcome = self.validate_node(id, &node.op, node.len).and_then(|()| match node.op {
                Op::Search(table, _) if searched.insert(table) => self.check_ascending(table),
                _ => Ok(()),
            });
            outcome.map_err(|error| {
                Error::new(format_args!("node {}: {error}{}", id.0, self.whereabouts(id)))
            })?;
        }
        Ok(())
    }

    /// It comes before the nodes are checked, because it bounds the time that this takes.
    fn check_size(&self, factor: usize) -> Result<()> {
        let terms = |node: &Node| match node.op {
            Op::Product(matrix, _) => matrix.rows.saturating_mul(matrix.columns),
            Op::Reduce(_, a) => self.nodes.get(a.index()).map_or(0, |operand| operand.len),
            _ => 0,
        };
        let total =
            |of: &dyn Fn(&Node) -> usize| self.nodes.iter().map(of).fold(0, usize::saturating_add);
        for (count, what, limit) in [
            (self.nodes.len(), "operations", MAX_NODES),
            (total(&|node| node.len), "elements in all", MAX_ELEMENTS),
            (total(&terms), "terms in its sums and matrix products", MAX_TERMS),
        ] {
            let limit = limit.saturating_mul(factor);
            ensure!(count <= limit, "the graph has {count} {what}; the limit is {limit}");
        }
        Ok(())
    }

    /// Whether the graph fits inputs (by slot) and weights (by bank) of these lengths.
    pub fn reads_within(&self, inputs: &[usize], banks: &[usize]) -> bool {
        self.nodes.iter().all(|node| {
            let len = match node.op {
                Op::Input(slot) => return inputs.get(slot as usize) == Some(&node.len),
                Op::Product(matrix, _) | Op::Embed(matrix, _) => {
                    matrix.rows.saturating_mul(matrix.columns)
                }
                _ => node.len,
            };
            node.op.weights().is_none_or(|Address { bank, offset }| {
                banks.get(bank).is_some_and(|&room| offset.saturating_add(len) <= room)
            })
        })
    }

    fn validate_node(&self, id: NodeId, op: &Op, len: usize) -> Result<()> {
        ensure!(op.operands().iter().all(|&a| a < id), "an operand does not come before it");
        let table = op.clone().table_mut().copied();
        ensure!(
            table.is_none_or(|table| (table.0 as usize) < self.tables.len()),
            "its table does not exist"
        );
        let actual = self.result_len(op, len)?;
        ensure!(actual == len, "it declares length {len}, but gives {actual}");
        Ok(())
    }

    /// The length of an operation's result. `declared` counts only for the operations whose
    /// length does not follow from their operands.
    pub(crate) fn result_len(&self, op: &Op, declared: usize) -> Result<usize> {
        let len = match *op {
            Op::Input(_) | Op::Weights(_) => declared,
            Op::Scalar(_) | Op::Reduce(..) => 1,
            Op::Vector(table) => self[table].values.len(),
            Op::Unary(_, a) | Op::Search(_, a) => self[a].len,
            Op::Binary(_, a, b) => common_len(self[a].len, self[b].len)?,
            Op::Select(a, b, c) => common_len(self[a].len, common_len(self[b].len, self[c].len)?)?,
            Op::Slice(a, start) => {
                let (end, len) = (start.saturating_add(declared), self[a].len);
                ensure!(end <= len, "cannot take elements {start}..{end} of a vector of {len}");
                declared
            }
            Op::Concat(ref parts) => parts.iter().map(|&part| self[part].len).sum(),
            Op::Repeat(a) => {
                ensure!(self[a].len == 1, "cannot repeat a vector of {}", self[a].len);
                declared
            }
            Op::Product(matrix, a) => self.product_len(matrix, self[a].len)?,
            Op::Lookup(table, a) => self[table].width.saturating_mul(self[a].len),
            Op::Embed(matrix, a) => {
                let stored = op.weights().is_some() && !matrix.transposed && matrix.rows > 0;
                ensure!(stored && self[a].len == 1, "an embedding takes weights and a scalar");
                matrix.columns
            }
        };
        ensure!((1..=MAX_LEN).contains(&len), "a vector has 1 to {MAX_LEN} elements, not {len}");
        Ok(len)
    }

    fn product_len(&self, matrix: MatrixRef, len: usize) -> Result<usize> {
        let (rows, columns) = matrix.shape();
        ensure!(columns == len, "cannot multiply a {rows}×{columns} matrix by a vector of {len}");
        if let Entries::Table(table) = matrix.entries {
            let values = &self[table].values;
            ensure!(
                rows.checked_mul(columns) == Some(values.len()),
                "a {rows}×{columns} matrix has {} entries",
                values.len()
            );
            ensure!(values.iter().all(|v| v.is_finite()), "a matrix has an infinite entry");
        }
        Ok(rows)
    }

    pub(crate) fn check_ascending(&self, table: TableId) -> Result<()> {
        ensure!(self[table].values.is_sorted(), "a table to search must be ascending");
        Ok(())
    }
}

impl TableData {
    pub(crate) fn validate(&self) -> Result<()> {
        let count = self.values.len();
        ensure!(
            (1..=MAX_TABLE_VALUES).contains(&count),
            "a table has 1 to {MAX_TABLE_VALUES} values, not {count}"
        );
        ensure!(count.is_multiple_of(self.width), "the rows of a table differ in length");
        match self.values.iter().position(|value| value.is_nan()) {
            Some(at) => Err(Error::new(format_args!("value {at} of a table is NaN"))),
            None => Ok(()),
        }
    }
}

fn common_len(a: usize, b: usize) -> Result<usize> {
    ensure!(a == b || a == 1 || b == 1, "cannot combine vectors of lengths {a} and {b}");
    Ok(a.max(b))
}
