//! The plain `f64` interpreter: slow, simple, and the reference for every engine.

use super::{Address, Binary, Entries, Graph, MatrixRef, Node, NodeId, Op, Reduce, TableData};

impl Graph {
    /// The value of every node for one sample.
    ///
    /// # Panics
    /// If the graph is invalid, or `inputs` (by slot) or `weights` (by bank) are too short for it.
    pub fn interpret(&self, inputs: &[&[f64]], weights: &[&[f64]]) -> Vec<Vec<f64>> {
        let mut values = Vec::new();
        for node in &self.nodes {
            values
                .push(Interpreter { graph: self, inputs, weights, values: &values }.compute(node));
        }
        values
    }

    /// The value of one node that reads no input and no weights, from its operands' `values`.
    ///
    /// # Panics
    /// If it does read either, or an operand has no value.
    pub fn interpret_node(&self, id: NodeId, values: &[Vec<f64>]) -> Vec<f64> {
        Interpreter { graph: self, inputs: &[], weights: &[], values }.compute(&self[id])
    }

    /// The value of each node that depends on no input, and an empty vector for the others. The
    /// graph must be valid, and have no weights.
    pub(crate) fn constants(&self) -> Vec<Vec<f64>> {
        let mut values = Vec::new();
        for ((id, _), varies) in self.iter().zip(self.reached_from(|_| true)) {
            values.push(if varies { Vec::new() } else { self.interpret_node(id, &values) });
        }
        values
    }
}

struct Interpreter<'a> {
    graph: &'a Graph,
    inputs: &'a [&'a [f64]],
    weights: &'a [&'a [f64]],
    values: &'a [Vec<f64>],
}

impl Interpreter<'_> {
    fn compute(&self, node: &Node) -> Vec<f64> {
        let value = |id: NodeId| &self.values[id.index()];
        let at = |id: NodeId, i: usize| value(id)[i % value(id).len()];
        let each = |element: &dyn Fn(usize) -> f64| (0..node.len).map(element).collect();
        match node.op {
            Op::Input(slot) => self.inputs[slot as usize][..node.len].to_vec(),
            Op::Scalar(number) => vec![number.0],
            Op::Vector(table) => self.graph[table].values.to_vec(),
            Op::Weights(address) => self.weights_from(address)[..node.len].to_vec(),
            Op::Unary(op, a) => each(&|i| op.apply(at(a, i))),
            Op::Binary(op, a, b) => each(&|i| op.apply(at(a, i), at(b, i))),
            Op::Select(c, a, b) => each(&|i| if at(c, i) != 0.0 { at(a, i) } else { at(b, i) }),
            Op::Reduce(op, a) => vec![reduce(op, value(a))],
            Op::Slice(a, start) => each(&|i| at(a, start + i)),
            Op::Concat(ref parts) => parts.iter().flat_map(|&part| value(part)).copied().collect(),
            Op::Repeat(a) => each(&|i| at(a, i)),
            Op::Product(matrix, a) => each(&|row| self.product_row(matrix, row, value(a))),
            Op::Lookup(table, a) => {
                let TableData { width, values } = &self.graph[table];
                value(a).iter().flat_map(|&index| lookup(values, *width, index)).collect()
            }
            Op::Embed(matrix, a) => lookup(self.entries(matrix), matrix.columns, at(a, 0)),
            Op::Search(table, a) => {
                each(&|i| self.graph[table].values.partition_point(|&v| v <= at(a, i)) as f64)
            }
        }
    }

    fn weights_from(&self, address: Address) -> &[f64] {
        &self.weights[address.bank][address.offset..]
    }

    fn entries(&self, matrix: MatrixRef) -> &[f64] {
        match matrix.entries {
            Entries::Table(table) => &self.graph[table].values,
            Entries::Weights(address) => {
                &self.weights_from(address)[..matrix.rows * matrix.columns]
            }
        }
    }

    fn product_row(&self, matrix: MatrixRef, row: usize, vector: &[f64]) -> f64 {
        let entries = self.entries(matrix);
        let (down, across) = matrix.strides();
        vector.iter().enumerate().map(|(k, x)| entries[row * down + k * across] * x).sum()
    }
}

fn reduce(op: Reduce, values: &[f64]) -> f64 {
    let largest = values.iter().fold(f64::NEG_INFINITY, |a, &b| Binary::Max.apply(a, b));
    match op {
        Reduce::Sum => values.iter().sum(),
        Reduce::Max => largest,
        Reduce::ArgMax => {
            values.iter().take_while(|&&v| v != largest && !v.is_nan()).count() as f64
        }
    }
}

fn lookup(table: &[f64], width: usize, index: f64) -> Vec<f64> {
    if index.is_nan() {
        return vec![f64::NAN; width];
    }
    let row = (index as usize).min(table.len() / width - 1);
    table[row * width..][..width].to_vec()
}
