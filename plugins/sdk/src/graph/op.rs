//! The closed set of operations.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Binary, NodeId, TableId, Unary};

/// What a node computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// A value from outside. The graph's owner says what each slot means.
    Input(u32),
    /// A constant scalar.
    Scalar(Number),
    /// All the values of a table, as a constant vector.
    Vector(TableId),
    /// A vector of weights. Networks have these; models do not.
    Weights(Address),
    /// A function of each element.
    Unary(Unary, NodeId),
    /// A function of each pair of elements.
    Binary(Binary, NodeId, NodeId),
    /// Element by element, the second operand where the first is not zero, and else the third.
    Select(NodeId, NodeId, NodeId),
    /// A scalar from all the elements.
    Reduce(Reduce, NodeId),
    /// The elements from this position on, as many as the node's length.
    Slice(NodeId, usize),
    /// The operands, end to end.
    Concat(Vec<NodeId>),
    /// A scalar, repeated to the node's length.
    Repeat(NodeId),
    /// A matrix times a vector.
    Product(MatrixRef, NodeId),
    /// For each element, that row of a table. The index is rounded down and clamped to the table.
    Lookup(TableId, NodeId),
    /// The row of a matrix of weights at a scalar index, rounded down and clamped.
    Embed(MatrixRef, NodeId),
    /// For each element, how many values of an ascending table are at most that element.
    Search(TableId, NodeId),
}

/// A way to make a scalar from a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reduce {
    /// The sum.
    Sum,
    /// The largest element, or NaN if there is one.
    Max,
    /// The position of the first largest element, with NaN counting as largest.
    ArgMax,
}

/// A matrix, stored row after row, or its transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct MatrixRef {
    /// Where the entries are.
    pub entries: Entries,
    /// The number of rows as stored.
    pub rows: usize,
    /// The number of columns as stored.
    pub columns: usize,
    /// Whether the product uses the transpose.
    pub transposed: bool,
}

/// Where the entries of a matrix are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entries {
    /// In a constant table.
    Table(TableId),
    /// Among the weights.
    Weights(Address),
}

/// A position among the weights that a graph is run with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Address {
    /// Which list of weights.
    pub bank: usize,
    /// The position in that list.
    pub offset: usize,
}

/// An `f64` that compares and hashes by its bits.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Number(pub f64);

impl Op {
    /// The nodes that this one reads, in order.
    pub fn operands(&self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        self.clone().for_each_operand(|operand| operands.push(*operand));
        operands
    }

    /// Visits each operand, which may be replaced.
    pub fn for_each_operand(&mut self, mut visit: impl FnMut(&mut NodeId)) {
        match self {
            Self::Input(_) | Self::Scalar(_) | Self::Vector(_) | Self::Weights(_) => {}
            Self::Unary(_, a)
            | Self::Reduce(_, a)
            | Self::Slice(a, _)
            | Self::Repeat(a)
            | Self::Product(_, a)
            | Self::Lookup(_, a)
            | Self::Embed(_, a)
            | Self::Search(_, a) => visit(a),
            Self::Binary(_, a, b) => [a, b].into_iter().for_each(visit),
            Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Self::Concat(parts) => parts.iter_mut().for_each(visit),
        }
    }

    /// The table that this operation reads, if any.
    pub fn table_mut(&mut self) -> Option<&mut TableId> {
        match self {
            Self::Vector(table)
            | Self::Lookup(table, _)
            | Self::Search(table, _)
            | Self::Product(MatrixRef { entries: Entries::Table(table), .. }, _) => Some(table),
            _ => None,
        }
    }

    /// Where the weights that this operation reads begin, if it reads any.
    pub fn weights(&self) -> Option<Address> {
        match *self {
            Self::Weights(address)
            | Self::Product(MatrixRef { entries: Entries::Weights(address), .. }, _)
            | Self::Embed(MatrixRef { entries: Entries::Weights(address), .. }, _) => Some(address),
            _ => None,
        }
    }
}

impl MatrixRef {
    /// The lengths of the product's result and of its operand.
    pub fn shape(self) -> (usize, usize) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// How far apart entries are stored along the result and along the operand.
    pub fn strides(self) -> (usize, usize) {
        if self.transposed { (1, self.columns) } else { (self.columns, 1) }
    }

    /// The transpose of this matrix.
    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}
