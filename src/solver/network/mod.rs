//! Multilayer perceptrons, made of ordinary graph operations.
//!
//! A network's weights begin with the scaling of its inputs and outputs, which is set from data and
//! not trained. The layers between see numbers of order one, whatever the model's units.

use costate_sdk::{
    Expr, Matrix,
    graph::{Address, Entries, MatrixRef, Unary},
};

use super::Activation;
use crate::{
    engine::{
        Draw,
        cpu::{Stream, variates},
    },
    program::Variate,
};

/// The shape of a network, and where each part lies among its weights.
#[derive(Clone, Debug)]
pub struct Network {
    inputs: usize,
    outputs: usize,
    activation: Activation,
    layers: Vec<Layer>,
    /// A path from the inputs straight to the outputs.
    linear: Option<Layer>,
    /// The matrix and vector of a quadratic form in the inputs.
    quadratic: Option<Layer>,
    len: usize,
}

/// What is added to the hidden layers' result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// Nothing.
    None,
    /// A linear function of the inputs, which is the whole of a linear-quadratic policy.
    Linear,
    /// A quadratic function, which is the whole of a linear-quadratic value.
    Quadratic,
}

/// The map from numbers of order one, z, to the model's units: `center + scale·z`.
#[derive(Clone, Debug)]
pub struct Scaling {
    /// The value at z = 0.
    pub center: Vec<f64>,
    /// The size of one unit of z.
    pub scale: Vec<f64>,
}

/// A matrix, followed by a bias.
#[derive(Clone, Copy, Debug)]
struct Layer {
    inputs: usize,
    outputs: usize,
    offset: usize,
}

impl Network {
    /// A network with hidden layers of these widths.
    pub fn new(
        inputs: usize,
        widths: &[usize],
        outputs: usize,
        activation: Activation,
        skip: Skip,
    ) -> Self {
        let mut len = 2 * (inputs + outputs);
        let mut layer = |inputs, outputs| {
            let offset = len;
            len += (inputs + 1) * outputs;
            Layer { inputs, outputs, offset }
        };
        let sizes = [&[inputs], widths, &[outputs]].concat();
        let layers = sizes.windows(2).map(|pair| layer(pair[0], pair[1])).collect();
        let linear = (skip == Skip::Linear).then(|| layer(inputs, outputs));
        let quadratic = (skip == Skip::Quadratic).then(|| layer(inputs, inputs));
        Self { inputs, outputs, activation, layers, linear, quadratic, len }
    }

    /// The number of weights, scaling included.
    pub fn weight_count(&self) -> usize {
        self.len
    }

    /// Inputs in the model's units, as numbers of order one.
    pub fn standardise(&self, bank: usize, x: Expr) -> Expr {
        (x - fixed(bank, 0, self.inputs)) * self.inverse_input_scale(bank)
    }

    /// The slope of [`standardise`](Self::standardise).
    pub fn inverse_input_scale(&self, bank: usize) -> Expr {
        fixed(bank, self.inputs, self.inputs)
    }

    /// The center and scale of the outputs.
    pub fn output_scaling(&self, bank: usize) -> [Expr; 2] {
        [0, self.outputs].map(|start| fixed(bank, 2 * self.inputs + start, self.outputs))
    }

    /// The outputs for standardised inputs, before their own scaling.
    pub fn raw(&self, bank: usize, z: Expr) -> Expr {
        let (last, hidden) = self.layers.split_last().expect("there is an output layer");
        let features = hidden.iter().fold(z, |x, layer| self.activate(layer.apply(bank, x)));
        let mut raw = last.apply(bank, features);
        if let Some(linear) = self.linear {
            raw += linear.matrix(bank) * z;
        }
        if let Some(quadratic) = self.quadratic {
            raw += z.dot(quadratic.apply(bank, z)) * self.quadratic_gain();
        }
        raw
    }

    /// Random weights, with outputs that start near their center.
    pub fn initial(&self, draw: Draw, inputs: &Scaling, outputs: &Scaling) -> Vec<f64> {
        let stream = Stream { draw, variate: Variate::Normal, stream: 0, date: 0 };
        let normals = variates(stream, 0, self.len, 1);
        let mut weights = vec![0.0; self.len];
        for layer in &self.layers[..self.layers.len() - 1] {
            let gain = 1.0 / (layer.inputs as f64).sqrt();
            for at in layer.offset..layer.bias() + layer.outputs {
                weights[at] = gain * f64::from(normals[at]);
            }
        }
        self.with_scaling(weights, inputs, outputs)
    }

    /// Weights to start a date from, under new scalings: its `own` from the pass before, and the
    /// `neighbour` date's. The neighbour counts twice: as the same function of the model's units,
    /// and as the same function of standardised ones, which suits a spread that changes quickly.
    pub fn warm_starts(
        &self,
        own: Option<&Vec<f64>>,
        neighbour: Option<&Vec<f64>>,
        inputs: &Scaling,
        outputs: &Scaling,
    ) -> Vec<Vec<f64>> {
        let same = own.into_iter().chain(neighbour).map(|old| self.rescale(old, inputs, outputs));
        same.chain(neighbour.map(|old| self.with_scaling(old.clone(), inputs, outputs))).collect()
    }

    /// Weights that compute the same function as `old`, under new scalings.
    pub fn rescale(&self, old: &[f64], inputs: &Scaling, outputs: &Scaling) -> Vec<f64> {
        let (mut weights, n, m) = (old.to_vec(), self.inputs, self.outputs);
        // The old standardised input is stretch·z + shift, for the new one z.
        let stretch: Vec<f64> = (0..n).map(|i| inputs.scale[i] * old[n + i]).collect();
        let shift: Vec<f64> = (0..n).map(|i| (inputs.center[i] - old[i]) * old[n + i]).collect();
        let (first, last) = (self.layers[0], self.layers[self.layers.len() - 1]);
        first.substitute(&mut weights, &stretch, &shift, first.bias());
        if let Some(linear) = self.linear {
            linear.substitute(&mut weights, &stretch, &shift, last.bias());
        }
        if let Some(quadratic) = self.quadratic {
            let constant = quadratic.substitute_in_form(&mut weights, &stretch, &shift);
            weights[last.bias()] += constant * self.quadratic_gain();
        }
        for o in 0..m {
            let ratio = old[2 * n + m + o] / outputs.scale[o];
            [last]
                .iter()
                .chain(&self.linear)
                .for_each(|layer| layer.scale_output(&mut weights, o, ratio));
            if let Some(quadratic) = self.quadratic {
                (0..n).for_each(|i| quadratic.scale_output(&mut weights, i, ratio));
            }
            weights[last.bias() + o] += (old[2 * n + o] - outputs.center[o]) / outputs.scale[o];
        }
        self.with_scaling(weights, inputs, outputs)
    }

    fn with_scaling(&self, mut weights: Vec<f64>, inputs: &Scaling, outputs: &Scaling) -> Vec<f64> {
        let inverse: Vec<f64> = inputs.scale.iter().map(|scale| 1.0 / scale).collect();
        let header = [&inputs.center[..], &inverse, &outputs.center, &outputs.scale].concat();
        weights[..header.len()].copy_from_slice(&header);
        weights
    }

    /// Keeps the form's change per step of the optimiser near that of a layer.
    fn quadratic_gain(&self) -> f64 {
        1.0 / (self.inputs as f64).sqrt()
    }

    fn activate(&self, x: Expr) -> Expr {
        match self.activation {
            Activation::Silu => x.unary(Unary::Silu),
            Activation::Relu => x.max(0.0),
            Activation::Elu => x.gt(0.0).select(x, x.exp() - 1.0),
            Activation::Sigmoid => x.sigmoid(),
        }
    }
}

impl Layer {
    fn apply(self, bank: usize, x: Expr) -> Expr {
        self.matrix(bank) * x + Expr::weights(bank, self.bias(), self.outputs)
    }

    fn matrix(self, bank: usize) -> Matrix {
        Matrix::from(self.layout(bank))
    }

    /// The longer side is contiguous, as that is the side that its gradient is vectorised along.
    fn layout(self, bank: usize) -> MatrixRef {
        MatrixRef {
            entries: Entries::Weights(Address { bank, offset: self.offset }),
            rows: self.inputs.min(self.outputs),
            columns: self.inputs.max(self.outputs),
            transposed: self.outputs > self.inputs,
        }
    }

    fn entry(self, output: usize, input: usize) -> usize {
        let (down, across) = self.layout(0).strides();
        self.offset + output * down + input * across
    }

    fn bias(self) -> usize {
        self.offset + self.inputs * self.outputs
    }

    fn scale_output(self, weights: &mut [f64], output: usize, ratio: f64) {
        (0..self.inputs).for_each(|input| weights[self.entry(output, input)] *= ratio);
        weights[self.bias() + output] *= ratio;
    }

    /// Replaces the input by `stretch·z + shift`, and adds the constant part to the given bias.
    fn substitute(self, weights: &mut [f64], stretch: &[f64], shift: &[f64], bias: usize) {
        for output in 0..self.outputs {
            for input in 0..self.inputs {
                weights[bias + output] += weights[self.entry(output, input)] * shift[input];
                weights[self.entry(output, input)] *= stretch[input];
            }
        }
    }

    /// The same for the form x·(Ax + b). Returns the constant part, which the form cannot hold.
    fn substitute_in_form(self, weights: &mut [f64], stretch: &[f64], shift: &[f64]) -> f64 {
        self.substitute(weights, stretch, shift, self.bias());
        let all = 0..self.inputs;
        let constant = all.clone().map(|o| shift[o] * weights[self.bias() + o]).sum();
        let column = |i| all.clone().map(|o| shift[o] * weights[self.entry(o, i)]).sum::<f64>();
        let columns: Vec<f64> = all.clone().map(column).collect();
        for i in all {
            self.scale_output(weights, i, stretch[i]);
            weights[self.bias() + i] += columns[i];
        }
        constant
    }
}

/// Weights that training leaves alone.
fn fixed(bank: usize, offset: usize, len: usize) -> Expr {
    Expr::weights(bank, offset, len).stop_gradient()
}
