//! Multilayer perceptrons, made of ordinary graph operations.
//!
//! A network's weights begin with the scaling of its inputs and outputs, which is set from data and
//! not trained. The layers between see numbers of order one, whatever the model's units.

mod fold;
mod layer;
mod table;
mod weights;

use std::ops::Range;

use costate_sdk::{Expr, graph::Unary};
pub use fold::Correspondence;
use layer::Layer;
use serde::{Deserialize, Serialize};
use table::Table;

use super::Activation;
use crate::check::Grid;

/// What a network is made of, but for its outputs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Shape {
    /// The number of inputs.
    pub inputs: usize,
    /// How many of them, at the end, are the model's features.
    pub features: usize,
    /// The widths of the hidden layers.
    pub widths: Vec<usize>,
    /// Their activation.
    pub activation: Activation,
    /// What is added to their result.
    pub skip: Skip,
    /// The inputs that have a table added too.
    pub grids: Vec<Grid>,
}

/// What is added to the hidden layers' result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Skip {
    /// Nothing.
    None,
    /// A linear function of the inputs, which is the whole of a linear-quadratic policy.
    Linear,
    /// A quadratic function, which is the whole of a linear-quadratic value.
    Quadratic,
}

/// A network, and where each of its parts lies among the weights of a bank.
#[derive(Clone, Debug)]
pub struct Network {
    shape: Shape,
    outputs: usize,
    layers: Vec<Layer>,
    /// The path from the inputs straight to the outputs, or the matrix and vector of the form.
    skip: Option<Layer>,
    tables: Vec<Table>,
    span: Range<usize>,
}

impl Shape {
    /// The shape of a served value, which keeps the tables of lots alone. Any other grid makes no
    /// teeth, and may be so sparse that a table would leave its neighbouring points unrelated.
    pub fn served(&self) -> Self {
        let grids = self.grids.iter().copied().filter(|grid| grid.lot.is_some()).collect();
        Self { grids, ..self.clone() }
    }
}

impl Network {
    /// A network whose weights begin at `offset`.
    pub fn new(shape: &Shape, outputs: usize, offset: usize) -> Self {
        let mut end = offset + 2 * (shape.inputs + outputs);
        let sizes = [&[shape.inputs], &shape.widths[..], &[outputs]].concat();
        let layers = sizes.windows(2).map(|pair| Layer::new(pair[0], pair[1], &mut end)).collect();
        let skip = match shape.skip {
            Skip::None => None,
            Skip::Linear => Some(Layer::new(shape.inputs, outputs, &mut end)),
            Skip::Quadratic => Some(Layer::new(shape.inputs, shape.inputs, &mut end)),
        };
        let tables =
            shape.grids.iter().map(|&grid| Table::new(grid, shape, outputs, &mut end)).collect();
        Self { shape: shape.clone(), outputs, layers, skip, tables, span: offset..end }
    }

    /// Where its weights end, scaling included.
    pub fn end(&self) -> usize {
        self.span.end
    }

    /// One over the scale of each input.
    pub fn inverse_input_scale(&self, bank: usize) -> Expr {
        self.fixed(bank, self.shape.inputs, self.shape.inputs)
    }

    /// The center and scale of the outputs.
    pub fn output_scaling(&self, bank: usize) -> [Expr; 2] {
        [0, self.outputs].map(|start| self.fixed(bank, 2 * self.shape.inputs + start, self.outputs))
    }

    /// The outputs, before their scaling, for inputs in the model's units.
    pub fn raw(&self, bank: usize, x: Expr) -> Expr {
        let z = (x - self.fixed(bank, 0, self.shape.inputs)) * self.inverse_input_scale(bank);
        let hidden = &self.layers[..self.layers.len() - 1];
        let features = hidden.iter().fold(z, |x, layer| self.activate(layer.apply(bank, x)));
        let skipped = self.skip.map(|skip| match self.shape.skip {
            Skip::Quadratic => z.dot(skip.apply(bank, z)) * self.quadratic_gain(),
            _ => skip.matrix(bank) * z,
        });
        let tables = self.tables.iter().map(|table| table.apply(bank, x, z));
        [self.last().apply(bank, features)].into_iter().chain(skipped).chain(tables).sum()
    }

    fn last(&self) -> Layer {
        self.layers[self.layers.len() - 1]
    }

    /// Keeps the form's change per step of the optimiser near that of a layer.
    fn quadratic_gain(&self) -> f64 {
        1.0 / (self.shape.inputs as f64).sqrt()
    }

    fn activate(&self, x: Expr) -> Expr {
        match self.shape.activation {
            Activation::Silu => x.unary(Unary::Silu),
            Activation::Relu => x.max(0.0),
            Activation::Elu => x.gt(0.0).select(x, x.exp() - 1.0),
            Activation::Sigmoid => x.sigmoid(),
        }
    }

    /// Weights of the scaling, which training leaves alone.
    fn fixed(&self, bank: usize, offset: usize, len: usize) -> Expr {
        Expr::weights(bank, self.span.start + offset, len).stop_gradient()
    }
}
