//! The law of a noise, as a definition records it.

use serde::{Deserialize, Serialize};

use crate::graph::{NodeId, TableData};

/// A distribution. Parameters that are nodes may depend on time, state and action. Elements are
/// independent unless the law says otherwise.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant's line defines its fields")]
pub enum Law {
    /// `mean + std_dev·z`, for a standard normal z.
    Normal { mean: NodeId, std_dev: NodeId },
    /// `mean + factor·z`, for a standard normal vector z and a square matrix given by its rows.
    CorrelatedNormal { mean: NodeId, factor: Vec<Vec<f64>> },
    /// `exp(mu + sigma·z)`, for a standard normal z.
    LogNormal { mu: NodeId, sigma: NodeId },
    /// Uniform from `low` to `high`.
    Uniform { low: NodeId, high: NodeId },
    /// Exponential with this mean.
    Exponential { mean: NodeId },
    /// `location + scale·t`, for Student's t with these degrees of freedom.
    StudentT { freedom: f64, location: NodeId, scale: NodeId },
    /// Poisson with this mean.
    Poisson { mean: NodeId },
    /// 1 with this chance, and else 0.
    Bernoulli { chance: NodeId },
    /// The successes in `trials`, rounded down, that each have this chance.
    Binomial { trials: NodeId, chance: NodeId },
    /// A count with this mean, and a variance of `mean + mean²/dispersion`.
    NegativeBinomial { mean: NodeId, dispersion: NodeId },
    /// Gamma with mean `shape·scale`.
    Gamma { shape: NodeId, scale: NodeId },
    /// Beta with mean `alpha/(alpha + beta)`.
    Beta { alpha: NodeId, beta: NodeId },
    /// Draws from a list of equally long outcomes, end to end.
    Finite { outcomes: Vec<Vec<f64>>, probabilities: Vec<f64> },
    /// An index from 0, drawn in proportion to the elements of `weights`.
    Categorical { weights: NodeId },
    /// Any of `count` rows of `pool`, from row `first` on. They are rows of `history`, regrouped.
    Resampled { history: TableData, pool: TableData, first: NodeId, count: NodeId },
}

impl Law {
    /// The nodes that the distribution depends on, in the order of its fields.
    pub fn parameters(&self) -> Vec<NodeId> {
        match *self {
            Self::Normal { mean: a, std_dev: b }
            | Self::LogNormal { mu: a, sigma: b }
            | Self::Uniform { low: a, high: b }
            | Self::Binomial { trials: a, chance: b }
            | Self::NegativeBinomial { mean: a, dispersion: b }
            | Self::Gamma { shape: a, scale: b }
            | Self::Beta { alpha: a, beta: b }
            | Self::Resampled { first: a, count: b, .. }
            | Self::StudentT { location: a, scale: b, .. } => vec![a, b],
            Self::CorrelatedNormal { mean: a, .. }
            | Self::Exponential { mean: a }
            | Self::Poisson { mean: a }
            | Self::Bernoulli { chance: a }
            | Self::Categorical { weights: a } => vec![a],
            Self::Finite { .. } => Vec::new(),
        }
    }

    /// Whether its values are whole numbers, so that a change in a parameter makes them jump.
    pub fn is_count(&self) -> bool {
        matches!(
            self,
            Self::Poisson { .. }
                | Self::Bernoulli { .. }
                | Self::Binomial { .. }
                | Self::NegativeBinomial { .. }
                | Self::Categorical { .. }
        )
    }

    /// The parameters that have limits, each with those.
    pub(super) fn limits(&self) -> Vec<(NodeId, Limit)> {
        use Limit::{Chance, NotNegative, Positive};
        match *self {
            Self::CorrelatedNormal { .. } | Self::Uniform { .. } | Self::Finite { .. } => vec![],
            Self::Bernoulli { chance } => vec![(chance, Chance)],
            Self::Binomial { trials, chance } => vec![(trials, NotNegative), (chance, Chance)],
            Self::NegativeBinomial { mean, dispersion } => {
                vec![(mean, NotNegative), (dispersion, Positive)]
            }
            Self::Gamma { shape, scale } => vec![(shape, Positive), (scale, NotNegative)],
            Self::Beta { alpha, beta } => vec![(alpha, Positive), (beta, Positive)],
            _ => self.parameters().pop().map(|size| (size, NotNegative)).into_iter().collect(),
        }
    }
}

/// The values that a law's parameter may take.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    NotNegative,
    Positive,
    Chance,
}

impl Limit {
    /// What is wrong with this value, if anything.
    pub fn fault(self, value: f64) -> Option<&'static str> {
        match self {
            Self::NotNegative if value < 0.0 => {
                Some("a negative deviation, mean or weight, or other size")
            }
            Self::Positive if value <= 0.0 => Some("a shape or dispersion that is not above 0"),
            Self::Chance if !(0.0..=1.0).contains(&value) => Some("a chance outside 0 to 1"),
            _ => None,
        }
    }
}
