//! Rows of numbers, such as one date's training states.

use super::Moments;
use crate::{
    engine::{
        Draw, Precision,
        cpu::{Stream, variates},
    },
    program::Variate,
};

/// Equally long rows, one per sample.
#[derive(Clone, Debug)]
pub struct Samples {
    /// The length of a row, which is never zero.
    pub width: usize,
    /// The rows, end to end.
    pub values: Vec<f64>,
}

/// The map from numbers of order one, z, to the model's units: `center + scale·z`.
#[derive(Clone, Debug, Default)]
pub struct Scaling {
    /// The value at z = 0.
    pub center: Vec<f64>,
    /// The size of one unit of z.
    pub scale: Vec<f64>,
}

impl Samples {
    /// Collects rows, or the consecutive parts of rows.
    pub fn from_rows<'a>(width: usize, rows: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut values = Vec::new();
        rows.into_iter().for_each(|row| values.extend_from_slice(row));
        values.shrink_to_fit();
        Self { width, values }
    }

    /// `count` copies of one row.
    pub fn repeated(row: &[f64], count: usize) -> Self {
        Self { width: row.len(), values: row.repeat(count) }
    }

    /// Independent random numbers.
    pub fn random(draw: Draw, variate: Variate, count: usize, width: usize) -> Self {
        let stream = Stream { draw, variate, stream: u32::MAX, date: 0 };
        Self {
            width,
            values: variates(stream, 0, count * width, 1).into_iter().map(f64::from).collect(),
        }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    /// Each row.
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.values.chunks(self.width)
    }

    /// Each row, to change.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.values.chunks_mut(self.width)
    }

    /// The rows that are finite throughout.
    pub fn finite(&self) -> Self {
        let is_finite = |row: &&[f64]| row.iter().fold(true, |all, value| all & value.is_finite());
        Self::from_rows(self.width, self.rows().filter(is_finite))
    }

    /// Each row followed by the same row of `other`.
    pub fn beside(&self, other: &Self) -> Self {
        let mut values = Vec::with_capacity(self.values.len() + other.values.len());
        for (left, right) in self.rows().zip(other.rows()) {
            values.extend(left.iter().chain(right));
        }
        Self { width: self.width + other.width, values }
    }

    /// The first rows, which are enough to scale by.
    pub fn head(&self) -> Self {
        Self::from_rows(self.width, self.rows().take(2048))
    }

    /// The moments of one column.
    pub fn column(&self, index: usize) -> Moments {
        Moments::of(self.rows().map(move |row| row[index]))
    }

    /// The scaling that gives each column mean 0 and deviation 1. A column that varies by no more
    /// than rounding is scaled by its size instead.
    pub fn scaling(&self, precision: Precision) -> Scaling {
        let columns: Vec<Moments> = (0..self.width).map(|index| self.column(index)).collect();
        let center = columns.iter().map(|column| column.mean()).collect();
        Scaling { center, scale: columns.iter().map(|column| column.scale(precision)).collect() }
    }
}

impl Scaling {
    /// The scaling that changes nothing.
    pub fn identity(len: usize) -> Self {
        Self { center: vec![0.0; len], scale: vec![1.0; len] }
    }

    /// Takes the mean of this scaling and another.
    pub fn move_halfway_to(&mut self, other: &Self) {
        let own = self.center.iter_mut().chain(&mut self.scale);
        own.zip(other.center.iter().chain(&other.scale)).for_each(|(a, b)| *a = a.midpoint(*b));
    }
}
