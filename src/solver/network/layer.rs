//! A matrix, followed by a bias.

use costate_sdk::{
    Expr, Matrix,
    graph::{Address, Entries, MatrixRef},
};

#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    offset: usize,
}

/// A change of standardised inputs: the old ones are `stretch·z + shift`, for the new ones z.
pub struct Substitution {
    pub stretch: Vec<f64>,
    pub shift: Vec<f64>,
}

impl Layer {
    /// A layer whose weights begin at `end`, which it moves past them.
    pub fn new(inputs: usize, outputs: usize, end: &mut usize) -> Self {
        let offset = std::mem::replace(end, *end + (inputs + 1) * outputs);
        Self { inputs, outputs, offset }
    }

    pub fn apply(self, bank: usize, x: Expr) -> Expr {
        self.matrix(bank) * x + Expr::weights(bank, self.bias(), self.outputs)
    }

    pub fn matrix(self, bank: usize) -> Matrix {
        Matrix::from(self.layout(bank))
    }

    /// Where the weights into one output are.
    pub fn row(self, output: usize) -> impl Iterator<Item = usize> + Clone {
        let (down, across) = self.layout(0).strides();
        (0..self.inputs).map(move |input| self.offset + output * down + input * across)
    }

    /// Where the bias begins.
    pub fn bias(self) -> usize {
        self.offset + self.inputs * self.outputs
    }

    pub fn scale_output(self, weights: &mut [f64], output: usize, ratio: f64) {
        self.row(output).chain([self.bias() + output]).for_each(|at| weights[at] *= ratio);
    }

    /// Makes a substitution, and adds the constant that it leaves to the bias at `bias`.
    pub fn substitute(self, weights: &mut [f64], change: &Substitution, bias: usize) {
        for output in 0..self.outputs {
            for (input, at) in self.row(output).enumerate() {
                weights[bias + output] += weights[at] * change.shift[input];
                weights[at] *= change.stretch[input];
            }
        }
    }

    /// Makes a substitution in the form x·(Ax + b), and returns the constant that it leaves.
    pub fn substitute_in_form(self, weights: &mut [f64], change: &Substitution) -> f64 {
        self.substitute(weights, change, self.bias());
        let (mut constant, mut linear) = (0.0, vec![0.0; self.inputs]);
        for (output, shift) in change.shift.iter().enumerate() {
            constant += shift * weights[self.bias() + output];
            linear
                .iter_mut()
                .zip(self.row(output))
                .for_each(|(sum, at)| *sum += shift * weights[at]);
        }
        for (output, linear) in linear.into_iter().enumerate() {
            self.scale_output(weights, output, change.stretch[output]);
            weights[self.bias() + output] += linear;
        }
        constant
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
}
