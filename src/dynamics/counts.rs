//! Poisson and binomial counts whose parameters vary, as quantiles of their laws.

use costate_sdk::{
    Condition, Expr, Matrix,
    model::{Law, whole_limits},
};

/// Up to this mean, a count is found from exact probabilities.
const EXACT_MEAN: f64 = 24.0;
/// At that mean, counts from this on have a probability of about 1e-11.
pub const COUNTS: usize = 64;

/// One element of a count.
#[derive(Clone, Copy)]
pub struct Count {
    /// The number of trials, unless it is Poisson.
    trials: Option<Expr>,
    /// Whether failures are counted in place of successes, as they are the fewer.
    counts_failures: Condition,
    /// The chance of what is counted, which is 0 for Poisson, and its mean.
    chance: Expr,
    mean: Expr,
}

/// The counts at the same quantiles as the standard normals `z`.
pub fn sample(law: &Law, parameters: &[Expr], z: Expr) -> Expr {
    let each = z.elements().enumerate().map(|(part, z)| Count::new(law, parameters, part).at(z));
    Expr::concat(each)
}

/// The index at quantile `u` of the law that is proportional to `weights`. It is NaN if the weights
/// are no law, so that the fault is reported.
pub fn index_at(weights: Expr, u: Expr) -> Expr {
    let last = (weights.len() - 1) as f64;
    let index = running_sums(weights).lt(u * weights.sum()).indicator().sum().min(last);
    (weights.smallest().ge(0.0) & weights.sum().gt(0.0)).select(index, f64::NAN)
}

fn running_sums(terms: Expr) -> Expr {
    let len = terms.len();
    Matrix::new((0..len).map(|i| (0..len).map(|j| f64::from(j <= i)).collect::<Vec<_>>())) * terms
}

impl Count {
    /// Element `part` of a Poisson or binomial law.
    pub fn new(law: &Law, parameters: &[Expr], part: usize) -> Self {
        let own = |index: usize| parameters[index].at(part % parameters[index].len());
        if let Law::Poisson { .. } = law {
            let chance = Expr::from(0.0);
            return Self { trials: None, counts_failures: chance.gt(0.5), chance, mean: own(0) };
        }
        let ([_, trials], chance) = (whole_limits([0.0.into(), own(0)]), own(1).min(1.0 - own(1)));
        let mean = (chance.ge(0.0) & trials.ge(0.0)).select(trials * chance, f64::NAN);
        Self { trials: Some(trials), counts_failures: own(1).gt(0.5), chance, mean }
    }

    /// Whether its [`weights`](Self::weights) are its whole law.
    pub fn is_exact(&self) -> Condition {
        self.mean.between(0.0, EXACT_MEAN)
    }

    /// Numbers in proportion to the chances that what is counted is 0, 1, and so on.
    pub fn weights(&self) -> Expr {
        let (counts, mean) = (Expr::positions(COUNTS), self.mean.clamp(1e-30, EXACT_MEAN));
        let mut ln_factorial = 0.0;
        let ln_factorials = (0..COUNTS).map(|k| {
            ln_factorial += (k.max(1) as f64).ln();
            ln_factorial
        });
        let poisson = counts * mean.ln() - mean - ln_factorials.collect::<Vec<_>>();
        let Some(trials) = self.trials else { return poisson.exp() };
        // Each success leaves one trial fewer.
        let left = (1.0 - (counts - 1.0).max(0.0) / trials.max(1.0)).max(1e-30);
        let binomial = poisson + running_sums(left.ln()) - counts * (1.0 - self.chance).ln();
        counts.le(trials).select(binomial.exp(), 0.0)
    }

    /// Its value, given how many of what is counted there are.
    pub fn value(&self, counted: Expr) -> Expr {
        let Some(trials) = self.trials else { return counted };
        self.counts_failures.select(trials - counted.min(trials), counted.min(trials))
    }

    fn at(&self, z: Expr) -> Expr {
        let (Self { chance, mean, .. }, z) = (*self, self.counts_failures.select(-z, z));
        // Beyond the exact means, the Cornish-Fisher expansion puts probabilities within 1e-4.
        let (deviation, skew) = ((mean * (1.0 - chance)).sqrt(), 1.0 - 2.0 * chance);
        let kurtosis = 1.0 - 6.0 * chance * (1.0 - chance);
        let cubic = 3.0 * kurtosis * (z.square() - 3.0)
            - 2.0 * skew.square() * (2.0 * z.square() - 5.0)
            - 3.0;
        let expansion = mean
            + 0.5
            + deviation * z
            + skew * (z.square() - 1.0) / 6.0
            + z * cubic / (72.0 * deviation);
        let exact = index_at(self.weights(), z.normal_cdf());
        self.value(self.is_exact().select(exact, expansion.floor().max(0.0)))
    }
}
