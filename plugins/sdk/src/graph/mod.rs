//! Expression graphs: flat lists of operations on the vectors of one sample.
//!
//! A scalar is a vector of length one, and pairs with a vector of any length in element-wise
//! operations. Operands always come before their users, so one pass in either direction visits a
//! graph, with no recursion.

mod interpret;
mod op;
mod scalar;
mod validate;

use std::{ops::Index, sync::Arc};

pub use op::{Address, Entries, MatrixRef, Number, Op, Reduce};
pub use scalar::{Binary, Unary};
use serde::{Deserialize, Serialize};
pub use validate::{MAX_LEN, MAX_NODES, MAX_TABLE_VALUES};

/// A list of nodes, with the constant data that they use.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Graph {
    /// The operations, each after its operands.
    pub nodes: Vec<Node>,
    /// Constant vectors, matrices and look-up tables.
    pub tables: Vec<TableData>,
    /// The source files that nodes point into.
    #[serde(default)]
    pub files: Vec<String>,
}

/// One operation and the length of its result.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Node {
    /// What the node computes.
    pub op: Op,
    /// How many numbers it gives.
    pub len: usize,
    /// Where it was written.
    #[serde(default)]
    pub origin: Option<Origin>,
}

/// A line of source code.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Origin {
    /// An index into [`Graph::files`].
    pub file: u32,
    /// The line number, from 1.
    pub line: u32,
}

/// Constant numbers, row after row.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct TableData {
    /// The length of a row.
    pub width: usize,
    /// All the rows.
    pub values: Arc<[f64]>,
}

/// A position in [`Graph::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
pub struct NodeId(pub u32);

/// A position in [`Graph::tables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct TableId(pub u32);

impl Graph {
    /// Adds a node that has no source line, and that nothing checks.
    pub fn push(&mut self, op: Op, len: usize) -> NodeId {
        self.nodes.push(Node { op, len, origin: None });
        NodeId(self.nodes.len() as u32 - 1)
    }

    /// Every node with its id, operands first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    /// For each node, whether any of `roots` needs it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for (id, node) in self.iter().rev() {
            if needed[id.index()] {
                node.op.operands().into_iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        needed
    }

    /// For each node, whether it depends on an input slot that `is_source` picks.
    pub fn reached_from(&self, is_source: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut reached = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            reached.push(match node.op {
                Op::Input(slot) => is_source(slot as usize),
                ref op => op.operands().iter().any(|operand| reached[operand.index()]),
            });
        }
        reached
    }

    /// Where a node was written, as ` (file:line)` to follow a message, or nothing if unknown.
    pub fn whereabouts(&self, id: NodeId) -> String {
        let located = |Origin { file, line }| {
            self.files.get(file as usize).map(|file| format!(" ({file}:{line})"))
        };
        self[id].origin.and_then(located).unwrap_or_default()
    }
}

impl TableData {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }
}

impl NodeId {
    /// The id as an index into lists that have an entry per node.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<TableId> for Graph {
    type Output = TableData;

    fn index(&self, id: TableId) -> &TableData {
        &self.tables[id.0 as usize]
    }
}
