//! The pieces that tests build exact optima from.

/// The least of some costs, or infinity if there are none.
pub fn least(costs: impl IntoIterator<Item = f64>) -> f64 {
    costs.into_iter().fold(f64::INFINITY, f64::min)
}

/// The mean of `f` over pairs of a value and its probability.
pub fn expect(law: &[(f64, f64)], f: impl Fn(f64) -> f64) -> f64 {
    law.iter().map(|&(value, probability)| probability * f(value)).sum()
}

/// The uniform law on an interval, by the midpoint rule.
pub fn uniform(low: f64, high: f64) -> Vec<(f64, f64)> {
    (0..1000).map(|i| (low + (high - low) * (f64::from(i) + 0.5) / 1000.0, 0.001)).collect()
}

/// The Poisson law, but for a negligible tail.
pub fn poisson(mean: f64) -> Vec<(f64, f64)> {
    let next = |&(k, p): &(f64, f64)| Some((k + 1.0, p * mean / (k + 1.0)));
    let counts = (2.0 * mean) as usize + 30;
    std::iter::successors(Some((0.0, (-mean).exp())), next).take(counts).collect()
}

/// Each state's cost to go at date 0, by dynamic programming from a terminal cost of zero.
/// `best` gives a state's cost to go from the next date's.
pub fn backward(horizon: usize, states: usize, best: impl Fn(usize, &[f64]) -> f64) -> Vec<f64> {
    let earlier = |later: Vec<f64>, _| (0..states).map(|state| best(state, &later)).collect();
    (0..horizon).fold(vec![0.0; states], earlier)
}
