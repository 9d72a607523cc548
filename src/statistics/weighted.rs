//! Draws from importance sampling, each with its likelihood ratio.

/// Weighting is worth its trouble if it divides a variance by more than this.
const LEAST_GAIN: f64 = 1.05;
/// Values that differ by less than this share of their size are the same.
const ROUNDING: f64 = 1e-6;

/// Values, and how much each counts. Weights have a mean of about 1.
#[derive(Clone, Debug)]
pub struct Weighted {
    /// The values.
    pub values: Vec<f64>,
    /// Their weights.
    pub weights: Vec<f64>,
}

impl FromIterator<(f64, f64)> for Weighted {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(pairs: I) -> Self {
        let (values, weights) = pairs.into_iter().unzip();
        Self { values, weights }
    }
}

impl Weighted {
    /// Values that all count alike.
    pub fn equally(values: &[f64]) -> Self {
        values.iter().map(|&value| (value, 1.0)).collect()
    }

    /// Each finite value, with its weight.
    pub fn finite(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let pairs = self.values.iter().copied().zip(self.weights.iter().copied());
        pairs.filter(|(value, _)| value.is_finite())
    }

    /// The weighted mean of a function of the finite values, or 0 if there are none.
    pub fn mean_of(&self, function: impl Fn(f64) -> f64) -> f64 {
        let total: f64 = self.finite().map(|(_, weight)| weight).sum();
        self.finite().map(|(value, weight)| weight / total * function(value)).sum()
    }

    /// The weighted mean of the finite values.
    pub fn mean(&self) -> f64 {
        self.mean_of(|value| value)
    }

    /// The least finite value that over a share `level` of the weight does not exceed, or NaN if
    /// there is none.
    pub fn quantile(&self, level: f64) -> f64 {
        let mut sorted: Vec<_> = self.finite().collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = level * sorted.iter().map(|(_, weight)| weight).sum::<f64>();
        let found = sorted.iter().find(|(_, weight)| {
            left -= weight;
            left < 0.0
        });
        found.or(sorted.last()).map_or(f64::NAN, |&(value, _)| value)
    }

    /// Plain draws with the same expectation: `center`, plus each value's weighted distance from it.
    /// That holds for any center, and one near the mean keeps the weights from adding noise.
    pub fn draws_around(&self, center: f64) -> Vec<f64> {
        let pairs = self.values.iter().zip(&self.weights);
        pairs.map(|(value, weight)| center + weight * (value - center)).collect()
    }

    /// Whether such draws vary less than those of the true law would, as they do if the rare outcomes
    /// matter.
    pub fn is_worthwhile(&self) -> bool {
        let mean = self.mean();
        let [plain, own] = [1, 2].map(|power| {
            let distance = |value: f64| ((value - mean).abs() - ROUNDING * mean.abs()).max(0.0);
            let term = |(value, weight): (f64, f64)| weight.powi(power) * distance(value).powi(2);
            self.finite().map(term).sum::<f64>()
        });
        plain > LEAST_GAIN * own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A loss of chance 1e-4 that a quarter of the draws have, beside a noise of ±1.
    fn sample(loss: f64) -> Weighted {
        let common = [-1.0, 0.0, 1.0].map(|noise| (noise, 0.9999 / 0.75));
        common.into_iter().chain([(loss, 1e-4 / 0.25)]).collect()
    }

    #[test]
    fn means_and_quantiles_are_those_of_the_true_law() {
        assert!((sample(1e6).mean() - 100.0).abs() < 1e-9);
        assert_eq!([0.5, 0.999, 0.999_95].map(|it| sample(1e6).quantile(it)), [0.0, 1.0, 1e6]);
        assert!((sample(1e6).draws_around(7.0).iter().sum::<f64>() - 400.0).abs() < 1e-9);
    }

    #[test]
    fn only_a_loss_that_shows_in_the_variance_is_worth_weights() {
        assert!(sample(100.0).is_worthwhile() && !sample(10.0).is_worthwhile());
        assert!(!Weighted::equally(&[1.0, 5.0]).is_worthwhile());
    }
}
