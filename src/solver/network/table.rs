//! A trained table on a [`Grid`]: each cell adds its own linear function of the other inputs.

use costate_sdk::{
    Expr,
    graph::{Address, Entries, MatrixRef, Op},
};

use super::{Shape, Skip, layer::Substitution};
use crate::{
    check::Grid,
    dynamics::split,
    solver::tuning::{MOST_SLOPES, VALUE_GAIN},
};

#[derive(Clone, Debug)]
pub struct Table {
    grid: Grid,
    outputs: usize,
    /// The inputs that each cell has a slope in.
    slopes: Vec<usize>,
    /// How fast it learns, beside the layers.
    gain: f64,
    offset: usize,
}

impl Table {
    /// A table whose weights begin at `end`, which it moves past them.
    pub fn new(grid: Grid, shape: &Shape, outputs: usize, end: &mut usize) -> Self {
        let others = (0..shape.inputs).filter(|&input| input != grid.element);
        let slopes = if shape.inputs <= MOST_SLOPES + 1 { others.collect() } else { Vec::new() };
        let gain = if shape.skip == Skip::Quadratic { VALUE_GAIN } else { 1.0 };
        let table = Self { grid, outputs, slopes, gain, offset: *end };
        *end += table.len();
        table
    }

    /// What the table adds for inputs `x`, which are `z` once standardised.
    pub fn apply(&self, bank: usize, x: Expr, z: Expr) -> Expr {
        let Grid { element, low, step, cells, .. } = self.grid;
        let entries = Entries::Weights(Address { bank, offset: self.offset });
        let matrix = MatrixRef { entries, rows: cells, columns: self.width(), transposed: false };
        let cell = (x.at(element) - (low - step / 2.0)) / step;
        let parts = split(
            Expr::record(Op::Embed(matrix, cell.id()), 0),
            vec![self.outputs; 1 + self.slopes.len()],
        );
        let sloped =
            self.slopes.iter().zip(&parts[1..]).map(|(&input, &slope)| slope * z.at(input));
        (parts[0] + sloped.sum::<Expr>()) * self.gain
    }

    /// Makes a substitution in the inputs, and multiplies each output by its ratio.
    pub fn rescale(&self, weights: &mut [f64], change: &Substitution, ratios: &[f64]) {
        for cell in weights[self.offset..][..self.len()].chunks_mut(self.width()) {
            let (constants, slopes) = cell.split_at_mut(self.outputs);
            for (slopes, &input) in slopes.chunks_mut(self.outputs).zip(&self.slopes) {
                for (constant, slope) in constants.iter_mut().zip(slopes) {
                    *constant += *slope * change.shift[input];
                    *slope *= change.stretch[input];
                }
            }
            cell.iter_mut().zip(ratios.iter().cycle()).for_each(|(weight, ratio)| *weight *= ratio);
        }
    }

    /// This table's weights, from the nearest cells of the `old` one on the same element, or zeros.
    pub fn adopt(&self, old: &[Self], weights: &[f64]) -> Vec<f64> {
        let Some(old) = old.iter().find(|old| old.grid.element == self.grid.element) else {
            return vec![0.0; self.len()];
        };
        let nearest = |cell: usize| {
            let value = self.grid.low + cell as f64 * self.grid.step;
            let cell = ((value - old.grid.low) / old.grid.step).round() as usize;
            &weights[old.offset + cell.min(old.grid.cells - 1) * old.width()..][..old.width()]
        };
        (0..self.grid.cells).flat_map(nearest).copied().collect()
    }

    fn width(&self) -> usize {
        self.outputs * (1 + self.slopes.len())
    }

    pub fn len(&self) -> usize {
        self.grid.cells * self.width()
    }
}
