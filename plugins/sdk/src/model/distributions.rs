//! The distributions that noise can have. A parameter may be a number or a symbol, so a law can
//! vary with time, state and action. Vector parameters give independent elements.

use super::Law;
use crate::{Expr, Table, symbolic::fail};

/// A distribution for [`Model::noise`](super::Model::noise).
pub trait Distribution {
    /// The law, and the length of one draw from it.
    fn law(self) -> (Law, usize);
}

macro_rules! distributions {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Law, usize);

        impl $crate::model::Distribution for $name {
            fn law(self) -> (Law, usize) {
                (self.0, self.1)
            }
        }
    )*};
}

pub(super) use distributions;

distributions! {
    /// The normal distribution.
    Normal,
    /// The exponential of a normal.
    LogNormal,
    /// The uniform distribution on an interval.
    Uniform,
    /// The exponential distribution.
    Exponential,
    /// Student's t distribution, shifted and scaled.
    StudentT,
    /// The gamma distribution.
    Gamma,
    /// The beta distribution, on 0 to 1.
    Beta,
    /// A distribution on a list of outcomes.
    Finite,
    /// A random index, whose probabilities may vary.
    Categorical,
}

impl Normal {
    /// With this mean and standard deviation.
    #[track_caller]
    pub fn new(mean: impl Into<Expr>, std_dev: impl Into<Expr>) -> Self {
        let (mean, std_dev) = (mean.into(), std_dev.into());
        Self(Law::Normal { mean: mean.id(), std_dev: std_dev.id() }, mean.len().max(std_dev.len()))
    }

    /// With mean 0 and standard deviation 1.
    #[track_caller]
    pub fn standard() -> Self {
        Self::new(0.0, 1.0)
    }

    /// A vector with this mean and covariance matrix, which must be positive semi-definite.
    #[track_caller]
    pub fn correlated(mean: impl Into<Expr>, covariance: &[impl AsRef<[f64]>]) -> Self {
        let factor = cholesky(&covariance.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        if factor.is_none() {
            fail("a covariance matrix must be square, symmetric and positive semi-definite");
        }
        let factor = factor.unwrap_or_default();
        Self(Law::CorrelatedNormal { mean: mean.into().id(), factor }, covariance.len())
    }
}

impl LogNormal {
    /// Whose logarithm has mean `mu` and standard deviation `sigma`.
    #[track_caller]
    pub fn new(mu: impl Into<Expr>, sigma: impl Into<Expr>) -> Self {
        let (mu, sigma) = (mu.into(), sigma.into());
        Self(Law::LogNormal { mu: mu.id(), sigma: sigma.id() }, mu.len().max(sigma.len()))
    }
}

impl Uniform {
    /// Between these ends.
    #[track_caller]
    pub fn new(low: impl Into<Expr>, high: impl Into<Expr>) -> Self {
        let (low, high) = (low.into(), high.into());
        Self(Law::Uniform { low: low.id(), high: high.id() }, low.len().max(high.len()))
    }
}

impl Exponential {
    /// With this mean, which is one over the rate.
    #[track_caller]
    pub fn with_mean(mean: impl Into<Expr>) -> Self {
        let mean = mean.into();
        Self(Law::Exponential { mean: mean.id() }, mean.len())
    }
}

impl StudentT {
    /// `location + scale·t`, where t has `freedom` degrees of freedom.
    #[track_caller]
    pub fn new(freedom: f64, location: impl Into<Expr>, scale: impl Into<Expr>) -> Self {
        let (location, scale) = (location.into(), scale.into());
        let law = Law::StudentT { freedom, location: location.id(), scale: scale.id() };
        Self(law, location.len().max(scale.len()))
    }
}

impl Gamma {
    /// With mean `shape·scale` and variance `shape·scale²`.
    #[track_caller]
    pub fn new(shape: impl Into<Expr>, scale: impl Into<Expr>) -> Self {
        let (shape, scale) = (shape.into(), scale.into());
        Self(Law::Gamma { shape: shape.id(), scale: scale.id() }, shape.len().max(scale.len()))
    }
}

impl Beta {
    /// With mean `alpha/(alpha + beta)`.
    #[track_caller]
    pub fn new(alpha: impl Into<Expr>, beta: impl Into<Expr>) -> Self {
        let (alpha, beta) = (alpha.into(), beta.into());
        Self(Law::Beta { alpha: alpha.id(), beta: beta.id() }, alpha.len().max(beta.len()))
    }
}

impl Finite {
    /// From pairs of a value and its probability. The probabilities must sum to 1.
    pub fn new(outcomes: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::joint(outcomes.into_iter().map(|(value, probability)| ([value], probability)))
    }

    /// From pairs of a vector, whose elements are drawn together, and its probability.
    pub fn joint(outcomes: impl IntoIterator<Item = (impl AsRef<[f64]>, f64)>) -> Self {
        let (outcomes, probabilities): (Vec<Vec<f64>>, _) =
            outcomes.into_iter().map(|(values, p)| (values.as_ref().to_vec(), p)).unzip();
        let len = outcomes.first().map_or(1, Vec::len);
        Self(Law::Finite { outcomes, probabilities }, len)
    }
}

impl Categorical {
    /// An index from 0, drawn in proportion to the elements of `weights`.
    #[track_caller]
    pub fn new(weights: impl Into<Expr>) -> Self {
        Self(Law::Categorical { weights: weights.into().id() }, 1)
    }

    /// The next regime of a Markov chain that is in regime `from`. Row i of `matrix` has the
    /// probabilities of leaving regime i for each regime.
    #[track_caller]
    pub fn markov(matrix: &[impl AsRef<[f64]>], from: Expr) -> Self {
        for (number, row) in matrix.iter().map(AsRef::as_ref).enumerate() {
            let is_law =
                row.iter().all(|&p| p >= 0.0) && (row.iter().sum::<f64>() - 1.0).abs() < 1e-6;
            if !is_law || row.len() != matrix.len() {
                let regimes = matrix.len();
                fail(format_args!("row {number} needs {regimes} probabilities that sum to 1"));
            }
        }
        Self::new(Table::from_rows(matrix).at(from))
    }
}

/// The lower triangular L with L·Lᵀ equal to `matrix`, if there is one.
fn cholesky(matrix: &[&[f64]]) -> Option<Vec<Vec<f64>>> {
    let n = matrix.len();
    if matrix.iter().any(|row| row.len() != n) {
        return None;
    }
    let mut factor = vec![vec![0.0; n]; n];
    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let rest = matrix[i][j] - (0..j).map(|k| factor[i][k] * factor[j][k]).sum::<f64>();
        let slack = 1e-9 * (matrix[i][i] * matrix[j][j]).sqrt();
        factor[i][j] = match rest {
            _ if (matrix[i][j] - matrix[j][i]).abs() > slack => return None,
            _ if rest.abs() <= slack => 0.0,
            _ if i == j => rest.sqrt(),
            _ => rest / factor[j][j],
        };
    }
    factor.iter().flatten().all(|entry| entry.is_finite()).then_some(factor)
}
