//! What a sketch of independent draws says of their law: quantiles, the tail and a histogram.

use super::{Figure, Sketch, interval::critical_value};

const HISTOGRAM_BINS: usize = 60;
/// The share at each end that a histogram may leave out, so that no outlier squeezes it.
const HISTOGRAM_TRIM: f64 = 0.001;
/// With fewer draws beyond a quantile, their spread says too little of the tail.
const MIN_TAIL_DRAWS: f64 = 10.0;

/// Bins of equal width.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// The edges, one more than the bins.
    pub edges: Vec<f64>,
    /// The share of all numbers in each bin.
    pub shares: Vec<f64>,
}

impl Sketch {
    /// The least number that a share `probability` of draws does not exceed.
    ///
    /// The count of draws below it is binomial, whatever the law. The interval joins the two order
    /// statistics that this count lies between, and takes their bins' outer ends.
    pub fn quantile(&self, probability: f64, level: f64) -> Figure {
        let expected = self.count() as f64 * probability;
        let reach = critical_value(level, u64::MAX) * (expected * (1.0 - probability)).sqrt();
        let low = self.at_rank((expected + 0.5 - reach).floor());
        let high = self.at_rank((expected + 0.5 + reach).ceil());
        Figure {
            value: self.point(probability),
            low: low.map_or(f64::NEG_INFINITY, |bin| bin.least),
            high: high.map_or(f64::INFINITY, |bin| bin.greatest),
        }
    }

    /// The mean of the draws' greatest `1 - probability`, blended by `weight` with that of all.
    ///
    /// It is q + E(X - q)⁺ / (1 - `probability`) at their quantile q (Rockafellar and Uryasev), which
    /// holds at atoms too. An error in q does not matter to first order, so the interval is that of
    /// a mean.
    pub fn tail_mean(&self, probability: f64, weight: f64, level: f64) -> Figure {
        let (count, threshold) = (self.count() as f64, self.point(probability));
        let mean_of = |f: &dyn Fn(f64) -> f64| {
            let terms = self.bins().iter().map(|bin| bin.count as f64 * f(bin.mean));
            terms.sum::<f64>() / count
        };
        let excess = |x: f64| {
            (1.0 - weight) * (x - threshold)
                + weight * (x - threshold).max(0.0) / (1.0 - probability)
        };
        let mean = mean_of(&excess);
        let std_error = (mean_of(&|x| (excess(x) - mean).powi(2)) / count).sqrt();
        let draws = (count * (1.0 - probability)).round();
        let enough = draws >= MIN_TAIL_DRAWS;
        let reach = enough.then(|| critical_value(level, draws as u64) * std_error);
        Figure::around(threshold + mean, reach.unwrap_or(f64::INFINITY))
    }

    /// The numbers' histogram. That of a constant has one bin, of no width.
    pub fn histogram(&self) -> Histogram {
        let [low, high] = [HISTOGRAM_TRIM, 1.0 - HISTOGRAM_TRIM].map(|share| self.point(share));
        let bins = if high > low { HISTOGRAM_BINS } else { 1 };
        let (width, count) = ((high - low) / bins as f64, self.count() as f64);
        let mut shares = vec![0.0; bins];
        for bin in self.bins().iter().filter(|bin| (low..=high).contains(&bin.mean)) {
            shares[(((bin.mean - low) / width) as usize).min(bins - 1)] += bin.count as f64 / count;
        }
        Histogram { edges: (0..=bins).map(|edge| low + edge as f64 * width).collect(), shares }
    }

    fn point(&self, probability: f64) -> f64 {
        // The slack keeps a product such as 100 × 0.07 from rounding up to the next rank.
        let rank = (self.count() as f64 * probability * (1.0 - 1e-14)).ceil().max(1.0);
        self.at_rank(rank).map_or(f64::NAN, |bin| bin.mean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_that_begins_inside_an_atom_takes_its_part() {
        let losses = Sketch::of((0..1000).map(|i| if i < 980 { 1.0 } else { 11.0 }));
        assert_eq!(losses.quantile(0.95, 0.95), Figure::around(1.0, 0.0));
        assert!((losses.tail_mean(0.95, 1.0, 0.95).value - 5.0).abs() < 1e-12);
        let shares = losses.histogram().shares;
        assert_eq!((shares[0], shares[59]), (0.98, 0.02));
    }

    #[test]
    fn order_statistics_match_the_binomial_table_and_end_with_the_data() {
        let ranks = Sketch::of((1..=100).map(f64::from));
        assert_eq!(ranks.quantile(0.5, 0.95), Figure { value: 50.0, low: 40.0, high: 61.0 });
        assert_eq!(ranks.quantile(0.07, 0.95).value, 7.0);
        assert_eq!(ranks.quantile(0.99, 0.95).high, f64::INFINITY);
        assert_eq!(ranks.tail_mean(0.95, 1.0, 0.95).high, f64::INFINITY);
    }
}
