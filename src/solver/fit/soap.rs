//! An optimiser that runs on the host, for gradients that cost far more than its own arithmetic.
//!
//! Each layer takes the usual update in the eigenbases of its gradient's row and column covariances.
//! That is SOAP (Vyas and others, 2024). It undoes the correlation between a layer's inputs, which
//! is strong among the states of a pipeline, and so needs several times fewer steps.

use nalgebra::DMatrix;

use crate::{engine::Update, solver::tuning::GRADIENT_CLIP};

type Matrix = DMatrix<f64>;

/// A longer side is not rotated, as its eigenvectors would cost more than they save.
const LONGEST_SIDE: usize = 256;

/// The share of a covariance that is kept at each step.
const MEMORY: f64 = 0.97;
/// An eigendecomposition takes as long as about this many multiply-adds, times its side cubed.
const EIGEN_WORK: f64 = 60.0;
/// The fewest and the most steps between them. Fresher bases need fewer steps.
const PERIODS: [f64; 2] = [2.0, 32.0];
/// No step is scaled by a deviation under this share of its layer's. Directions that no input
/// excites hold only rounding, which must not be scaled up.
const FLOOR: f64 = 1e-3;

pub struct Soap {
    blocks: Vec<Block>,
    steps: usize,
    /// The steps between eigendecompositions.
    period: usize,
    /// A running geometric mean of the gradient's norm.
    usual_norm: Option<f64>,
}

/// Some of the weights, as a matrix.
struct Block {
    /// Where each entry is among the weights.
    places: DMatrix<usize>,
    /// For the rows and for the columns.
    bases: [Option<Basis>; 2],
    /// The running means of the rotated gradient, and of its square.
    mean: Matrix,
    square: Matrix,
}

struct Basis {
    covariance: Matrix,
    vectors: Matrix,
    /// Their transpose.
    inverse: Matrix,
}

impl Soap {
    /// For these `layers`, each of which lists the places of the weights into each of its outputs.
    /// Its eigendecompositions take about a tenth of the `work` of the gradients.
    pub fn new(layers: impl Iterator<Item = Vec<Vec<usize>>>, work: f64) -> Self {
        let places = |rows: Vec<Vec<usize>>| {
            DMatrix::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
        };
        let blocks: Vec<Block> = layers.map(places).map(Block::new).collect();
        let bases = blocks.iter().flat_map(|block| block.bases.iter().flatten());
        let cubes: usize = bases.map(|basis| basis.vectors.nrows().pow(3)).sum();
        let period = (10.0 * EIGEN_WORK * cubes as f64 / work).clamp(PERIODS[0], PERIODS[1]);
        Self { blocks, steps: 0, period: period as usize, usual_norm: None }
    }

    /// Takes one step, whatever the gradient's units. One that is not finite is passed over.
    pub fn step(&mut self, weights: &mut [f64], mut gradient: Vec<f64>, update: &Update) {
        let norm = gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
        if !(norm > 0.0 && norm.is_finite()) {
            return;
        }
        let usual = self.usual_norm.unwrap_or(norm);
        let divisor = usual.max(norm / GRADIENT_CLIP);
        gradient.iter_mut().for_each(|slope| *slope /= divisor);
        self.usual_norm = Some(usual * (norm / usual).powf(0.1));
        let refresh = self.steps.is_power_of_two() || self.steps.is_multiple_of(self.period);
        self.blocks.iter_mut().for_each(|block| block.step(weights, &gradient, update, refresh));
        self.steps += 1;
    }
}

impl Block {
    fn new(places: DMatrix<usize>) -> Self {
        let (rows, columns) = places.shape();
        let basis = |side: usize| {
            let identity = || Matrix::identity(side, side);
            (2..=LONGEST_SIDE).contains(&side).then(|| Basis {
                covariance: Matrix::zeros(side, side),
                vectors: identity(),
                inverse: identity(),
            })
        };
        let zeros = Matrix::zeros(rows, columns);
        Self { places, bases: [rows, columns].map(basis), mean: zeros.clone(), square: zeros }
    }

    fn step(&mut self, weights: &mut [f64], gradient: &[f64], update: &Update, refresh: bool) {
        let gradient = self.places.map(|place| gradient[place]);
        let transposed = gradient.transpose();
        let [rows, columns] = &mut self.bases;
        rows.iter_mut().for_each(|it| it.covariance.gemm(1.0, &gradient, &transposed, MEMORY));
        columns.iter_mut().for_each(|it| it.covariance.gemm(1.0, &transposed, &gradient, MEMORY));
        let mut rotated = self.transform(gradient, [|it| &it.inverse, |it| &it.vectors]);

        let Update { momentum, decay, gain, rate, epsilon, .. } = *update;
        self.mean.zip_apply(&rotated, |mean, g| *mean = momentum * *mean + (1.0 - momentum) * g);
        self.square.zip_apply(&rotated, |square, g| *square = decay * *square + gain * g * g);
        let floor = epsilon + FLOOR * self.square.mean().sqrt();
        rotated.zip_zip_apply(&self.mean, &self.square, |step, mean, square| {
            *step = rate * mean / (square.sqrt() + floor);
        });
        let steps = self.transform(rotated, [|it| &it.vectors, |it| &it.inverse]);
        self.places.iter().zip(&steps).for_each(|(&place, step)| weights[place] -= step);
        if refresh {
            self.refresh();
        }
    }

    /// Multiplies on the left by a matrix of the rows' basis, and on the right by one of the columns'.
    fn transform(&self, mut x: Matrix, [left, right]: [fn(&Basis) -> &Matrix; 2]) -> Matrix {
        if let Some(rows) = &self.bases[0] {
            x = left(rows) * x;
        }
        if let Some(columns) = &self.bases[1] {
            x *= right(columns);
        }
        x
    }

    /// Takes the covariances' current eigenvectors, and carries the running means over to them.
    fn refresh(&mut self) {
        for basis in &mut self.bases {
            if let Some(basis) = basis.as_mut().filter(|basis| basis.covariance.amax() > 0.0)
                && let Some(eigen) = basis.covariance.clone().try_symmetric_eigen(1e-7, 10_000)
                && eigen.eigenvectors.iter().all(|entry| entry.is_finite())
            {
                basis.inverse = eigen.eigenvectors.transpose();
                let change = &basis.inverse * &basis.vectors;
                self.mean = &change * &self.mean;
                self.square = change.component_mul(&change) * &self.square;
                basis.vectors = eigen.eigenvectors;
            }
            (self.mean, self.square) = (self.mean.transpose(), self.square.transpose());
        }
    }
}
