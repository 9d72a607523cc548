//! Each law as a function of its parameters and of a standard variable that has none.

use std::f64::consts::TAU;

use costate_sdk::{
    Expr, Matrix, Table,
    model::{Law, Noise},
};

use super::{counts, gamma, split};
use crate::program::Variate;

/// The distribution of a noise's standard variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standard<'a> {
    /// Standard normal.
    Normal,
    /// Uniform on (0, 1).
    Uniform,
    /// Exponential with mean 1.
    Exponential,
    /// Student's t with these degrees of freedom.
    StudentT(f64),
    /// An index with these probabilities.
    Index(&'a [f64]),
}

impl<'a> Standard<'a> {
    /// The standard variable of a noise, and how many independent ones it takes.
    pub fn of(noise: &'a Noise) -> (Self, usize) {
        match &noise.law {
            Law::Normal { .. }
            | Law::CorrelatedNormal { .. }
            | Law::LogNormal { .. }
            | Law::Poisson { .. }
            | Law::Binomial { .. } => (Self::Normal, noise.len),
            Law::Gamma { .. } => (Self::Normal, gamma::NORMALS * noise.len),
            Law::Beta { .. } => (Self::Normal, 2 * gamma::NORMALS * noise.len),
            Law::NegativeBinomial { .. } => (Self::Normal, (gamma::NORMALS + 1) * noise.len),
            Law::Uniform { .. } | Law::Categorical { .. } | Law::Bernoulli { .. } => {
                (Self::Uniform, noise.len)
            }
            Law::Resampled { .. } => (Self::Uniform, 1),
            Law::Exponential { .. } => (Self::Exponential, noise.len),
            Law::StudentT { freedom, .. } => (Self::StudentT(*freedom), noise.len),
            Law::Finite { outcomes, probabilities } => {
                (Self::Index(probabilities), noise.len / outcomes[0].len())
            }
        }
    }

    /// The kind of random number that it is made from, and how many of them one takes.
    pub fn variates(self) -> (Variate, usize) {
        match self {
            Self::Normal => (Variate::Normal, 1),
            Self::StudentT(_) => (Variate::Uniform, 2),
            _ => (Variate::Uniform, 1),
        }
    }

    /// Standard variables, from the random numbers that they take.
    pub fn sample(self, random: Expr) -> Expr {
        match self {
            Self::Normal | Self::Uniform => random,
            Self::Exponential => -random.ln(),
            // Bailey's polar method, which extends Box and Muller's.
            Self::StudentT(freedom) => {
                let len = random.len() / 2;
                let radius = freedom * ((random.slice(0..len).ln() * (-2.0 / freedom)).exp() - 1.0);
                radius.max(0.0).sqrt() * (TAU * random.slice(len..2 * len)).sin()
            }
            Self::Index(probabilities) => {
                let (total, mut sum) = (probabilities.iter().sum::<f64>(), 0.0);
                let edges = probabilities.iter().map(|probability| {
                    sum += probability;
                    sum / total
                });
                Table::new(edges.collect::<Vec<_>>()).rank(random)
            }
        }
    }
}

/// A noise's value, from its parameters `p` and its standard variable.
pub(super) fn value(law: &Law, p: &[Expr], standard: Expr) -> Expr {
    match law {
        Law::Normal { .. } | Law::StudentT { .. } => p[0] + p[1] * standard,
        Law::CorrelatedNormal { factor, .. } => p[0] + Matrix::new(factor) * standard,
        Law::LogNormal { .. } => (p[0] + p[1] * standard).exp(),
        Law::Uniform { .. } => p[0] + (p[1] - p[0]) * standard,
        Law::Exponential { .. } => p[0] * standard,
        Law::Finite { outcomes, .. } => Table::from_rows(outcomes).at(standard),
        Law::Resampled { pool, .. } => {
            Table::shared(pool.clone()).at(p[0] + (p[1] * standard).floor().min(p[1] - 1.0))
        }
        Law::Poisson { .. } | Law::Binomial { .. } => counts::sample(law, p, standard),
        Law::Bernoulli { .. } => {
            p[0].between(0.0, 1.0).select(standard.lt(p[0]).indicator(), f64::NAN)
        }
        Law::Categorical { .. } => {
            Expr::concat(standard.elements().map(|u| counts::index_at(p[0], u)))
        }
        Law::Gamma { .. } => p[1] * gamma::logarithm(p[0], standard).exp(),
        Law::Beta { .. } => {
            let halves = split(standard, [standard.len() / 2; 2]);
            (gamma::logarithm(p[0], halves[0]) - gamma::logarithm(p[1], halves[1])).sigmoid()
        }
        // It is Poisson with a mean that is gamma.
        Law::NegativeBinomial { mean, .. } => {
            let len = standard.len() / (gamma::NORMALS + 1);
            let parts = split(standard, [len, gamma::NORMALS * len]);
            let drawn = p[0] / p[1] * gamma::logarithm(p[1], parts[1]).exp();
            counts::sample(&Law::Poisson { mean: *mean }, &[drawn], parts[0])
        }
    }
}
