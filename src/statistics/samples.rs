//! Rows of numbers on the host, such as one date's training states.

use super::Scaling;
use crate::statistics::Moments;

/// Equally long rows, one per sample.
#[derive(Clone)]
pub struct Samples {
    pub width: usize,
    pub values: Vec<f64>,
}

impl Samples {
    pub fn from_rows<'a>(width: usize, rows: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut values = Vec::new();
        rows.into_iter().for_each(|row| values.extend_from_slice(row));
        values.shrink_to_fit();
        Self { width, values }
    }

    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.values.chunks(self.width)
    }

    /// The rows that are finite throughout.
    pub fn finite_rows(&self) -> impl Iterator<Item = &[f64]> + Clone {
        self.rows().filter(|row| row.iter().fold(true, |finite, value| finite & value.is_finite()))
    }

    pub fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.width..][..self.width]
    }

    /// Each row followed by the same row of `other`.
    pub fn beside(&self, other: &Self) -> Self {
        let pairs = self.rows().zip(other.rows()).flat_map(|(left, right)| [left, right]);
        Self::from_rows(self.width + other.width, pairs)
    }

    /// The moments of each column, over enough rows to scale by.
    pub fn moments(&self) -> Vec<Moments> {
        let rows = self.rows().take(2048);
        (0..self.width).map(|i| Moments::of(rows.clone().map(move |row| row[i]))).collect()
    }

    /// The scaling that gives each column mean 0 and deviation 1. A column that varies by no more
    /// than rounding is scaled by its size instead.
    pub fn scaling(&self) -> Scaling {
        let scale = |column: &Moments| match (column.std_dev(), column.mean().abs()) {
            (spread, size) if spread > 1e-6 * size + 1e-30 => spread,
            (_, size) if size > 1e-30 => size,
            _ => 1.0,
        };
        let columns = self.moments();
        let center = columns.iter().map(|column| column.mean()).collect();
        Scaling { center, scale: columns.iter().map(scale).collect() }
    }
}
