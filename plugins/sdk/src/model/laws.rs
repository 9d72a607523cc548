//! The distributions that noise can have.

use super::Law;
use crate::Expr;

/// A distribution for [`Model::noise`](super::Model::noise).
pub trait Distribution {
    /// The law, and the length of one draw from it.
    fn law(self) -> (Law, usize);
}

/// The normal distribution. Vector parameters give independent elements.
#[derive(Clone, Copy, Debug)]
pub struct Normal {
    mean: Expr,
    std_dev: Expr,
}

impl Normal {
    /// With this mean and standard deviation.
    #[track_caller]
    pub fn new(mean: impl Into<Expr>, std_dev: impl Into<Expr>) -> Self {
        Self { mean: mean.into(), std_dev: std_dev.into() }
    }

    /// With mean 0 and standard deviation 1.
    #[track_caller]
    pub fn standard() -> Self {
        Self::new(0.0, 1.0)
    }
}

impl Distribution for Normal {
    fn law(self) -> (Law, usize) {
        let Self { mean, std_dev } = self;
        (Law::Normal { mean: mean.id(), std_dev: std_dev.id() }, mean.len().max(std_dev.len()))
    }
}

/// The uniform distribution on an interval. Vector parameters give independent elements.
#[derive(Clone, Copy, Debug)]
pub struct Uniform {
    low: Expr,
    high: Expr,
}

impl Uniform {
    /// Between these ends.
    #[track_caller]
    pub fn new(low: impl Into<Expr>, high: impl Into<Expr>) -> Self {
        Self { low: low.into(), high: high.into() }
    }
}

impl Distribution for Uniform {
    fn law(self) -> (Law, usize) {
        let Self { low, high } = self;
        (Law::Uniform { low: low.id(), high: high.id() }, low.len().max(high.len()))
    }
}

/// A distribution on a list of outcomes.
#[derive(Clone, Debug)]
pub struct Finite {
    outcomes: Vec<Vec<f64>>,
    probabilities: Vec<f64>,
}

impl Finite {
    /// From pairs of a value and its probability. The probabilities must sum to 1.
    pub fn new(outcomes: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::joint(outcomes.into_iter().map(|(value, probability)| ([value], probability)))
    }

    /// From pairs of a vector, whose elements are drawn together, and its probability.
    pub fn joint(outcomes: impl IntoIterator<Item = (impl AsRef<[f64]>, f64)>) -> Self {
        let (outcomes, probabilities) =
            outcomes.into_iter().map(|(values, p)| (values.as_ref().to_vec(), p)).unzip();
        Self { outcomes, probabilities }
    }
}

impl Distribution for Finite {
    fn law(self) -> (Law, usize) {
        let Self { outcomes, probabilities } = self;
        let len = outcomes.first().map_or(1, Vec::len);
        (Law::Finite { outcomes, probabilities }, len)
    }
}
