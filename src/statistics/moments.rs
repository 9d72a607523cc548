//! Running means and variances, in constant memory.

use serde::{Deserialize, Serialize};

use crate::engine::Precision;

/// The count, mean and spread of the numbers seen so far.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Moments {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    scatter: f64,
}

impl Moments {
    /// The moments of some numbers, in two passes so that a large mean costs no digits.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let (count, sum) = values.clone().fold((0, 0.0), |(count, sum), x| (count + 1, sum + x));
        let mean = sum / (count as f64).max(1.0);
        Self { count, mean, scatter: values.map(|x| (x - mean).powi(2)).sum() }
    }

    /// The moments of those that are finite.
    pub fn of_finite(values: &[f64]) -> Self {
        Self::of(values.iter().copied().filter(|value| value.is_finite()))
    }

    /// The moments of both sets of numbers together.
    pub fn merge(self, other: Self) -> Self {
        let count = self.count + other.count;
        let (gap, share) = (other.mean - self.mean, other.count as f64 / (count as f64).max(1.0));
        let scatter = self.scatter + other.scatter + gap * gap * share * self.count as f64;
        Self { count, mean: self.mean + gap * share, scatter }
    }

    /// The moments of `factor` times each number, plus `shift`.
    pub fn mapped(self, factor: f64, shift: f64) -> Self {
        Self { mean: factor * self.mean + shift, scatter: factor * factor * self.scatter, ..self }
    }

    /// How many numbers there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// Their mean.
    pub fn mean(self) -> f64 {
        self.mean
    }

    /// Their sample standard deviation.
    pub fn std_dev(self) -> f64 {
        (self.scatter / (self.count as f64 - 1.0).max(1.0)).sqrt()
    }

    /// A positive number to measure them in: their spread, or their size if they differ by no more
    /// than rounding.
    pub fn scale(self, precision: Precision) -> f64 {
        let (spread, size) = (self.std_dev(), self.mean.abs());
        let rounding = if precision == Precision::Float32 { 1e-6 } else { 1e-13 };
        [spread, size].into_iter().find(|&scale| scale > rounding * size + 1e-30).unwrap_or(1.0)
    }

    /// The standard error of their mean, if they are independent.
    pub fn std_error(self) -> f64 {
        self.std_dev() / (self.count as f64).max(1.0).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_parts_equal_the_whole_even_far_from_zero() {
        let values = [2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0].map(|x| 1e9 + x);
        let parts = values.chunks(3).map(|part| Moments::of(part.iter().copied()));
        let merged = parts.fold(Moments::default(), Moments::merge);
        assert_eq!(merged.count(), 8);
        assert!((merged.mean() - (1e9 + 5.0)).abs() < 1e-6);
        assert!((merged.std_dev() - (32.0_f64 / 7.0).sqrt()).abs() < 1e-6);
    }
}
