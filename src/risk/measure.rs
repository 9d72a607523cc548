//! The measures of risk, by name and on a sample.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Exponentials;
use crate::{Error, Result, statistics::Weighted};

const FIELD: &str = "settings.risk";
/// Beyond this level, too few simulated paths fall in the tail to learn from.
const HIGHEST_LEVEL: f64 = 0.999;

/// A measure of how bad a random total is, in the total's own units.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    /// The mean of the totals that are worse than the quantile at this level.
    Cvar(f64),
    /// ln E exp(γ·cost) / γ for this γ: the sure cost that exponential utility finds as bad.
    Entropic(f64),
    /// CVaR at this level, times this weight, plus the mean times the rest.
    MeanCvar(f64, f64),
}

impl Risk {
    /// Checks its number against the limits.
    pub fn validate(self) -> Result<()> {
        let message = match self {
            Self::Cvar(level) | Self::MeanCvar(level, _)
                if !(level > 0.0 && level <= HIGHEST_LEVEL) =>
            {
                format!(
                    "the level must be above 0 and at most {HIGHEST_LEVEL}, not {level}: \
                 `cvar:0.95` is the mean of the worst 5%"
                )
            }
            Self::Entropic(gamma) if !(gamma > 0.0 && gamma.is_normal()) => {
                format!("gamma must be finite and above 0, for rewards too, not {gamma}")
            }
            Self::MeanCvar(_, weight) if !(weight > 0.0 && weight <= 1.0) => {
                format!("the weight of CVaR must be above 0 and at most 1, not {weight}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(FIELD, message))
    }

    /// The level of its tail and the weight of that, unless it is entropic.
    pub fn tail(self) -> Option<(f64, f64)> {
        match self {
            Self::Cvar(level) => Some((level, 1.0)),
            Self::MeanCvar(level, weight) => Some((level, weight)),
            Self::Entropic(_) => None,
        }
    }

    /// The threshold that is best for these costs: their quantile, or their entropic risk.
    pub fn threshold(self, costs: &Weighted) -> f64 {
        match self {
            Self::Cvar(level) | Self::MeanCvar(level, _) => costs.quantile(level),
            Self::Entropic(gamma) => {
                let usual =
                    costs.finite().map(|it| it.1).sum::<f64>() / costs.finite().count() as f64;
                let moved =
                    costs.finite().map(|(cost, weight)| cost + (weight / usual).ln() / gamma);
                Exponentials::of(gamma, moved).risk()
            }
        }
    }

    /// The risk of these costs, of which there must be one or more.
    pub fn of(self, costs: &Weighted) -> f64 {
        let threshold = self.threshold(costs);
        threshold + self.tail().map_or(0.0, |_| costs.mean_of(|cost| self.loss(cost - threshold)))
    }

    /// The loss of a cost's excess over a threshold. The risk is the best threshold plus its mean.
    pub fn loss(self, excess: f64) -> f64 {
        match self {
            Self::Cvar(level) => excess.max(0.0) / (1.0 - level),
            Self::MeanCvar(level, weight) => {
                (1.0 - weight) * excess + weight * Self::Cvar(level).loss(excess)
            }
            Self::Entropic(gamma) => (gamma * excess).exp_m1() / gamma,
        }
    }
}

impl FromStr for Risk {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':').map(str::trim);
        let name = parts.next().unwrap_or_default().to_lowercase();
        let risk = match (&*name, &parts.map(str::parse).collect::<Vec<_>>()[..]) {
            ("cvar", &[Ok(level)]) => Self::Cvar(level),
            ("mean-cvar", &[Ok(level), Ok(weight)]) => Self::MeanCvar(level, weight),
            ("entropic", &[Ok(gamma)]) => Self::Entropic(gamma),
            _ => {
                let forms = "`cvar:LEVEL`, `mean-cvar:LEVEL:WEIGHT` or `entropic:GAMMA`";
                let message = format!("`{text}` is not {forms}, as in `cvar:0.95`");
                return Err(Error::invalid(FIELD, message));
            }
        };
        risk.validate().map(|()| risk)
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cvar(level) => write!(f, "cvar:{level}"),
            Self::Entropic(gamma) => write!(f, "entropic:{gamma}"),
            Self::MeanCvar(level, weight) => write!(f, "mean-cvar:{level}:{weight}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cvar_splits_the_atom_at_its_quantile() {
        let costs = &Weighted::equally(&[4.0, 1.0, 10.0, 2.0]);
        assert!((Risk::Cvar(0.625).of(costs) - (10.0 + 4.0 / 2.0) / 1.5).abs() < 1e-12);
        assert!((Risk::MeanCvar(0.625, 0.25).of(costs) - (0.75 * 4.25 + 0.25 * 8.0)).abs() < 1e-12);
    }

    #[test]
    fn entropic_risk_runs_from_the_mean_to_the_worst_without_overflow() {
        let of = |gamma| Risk::Entropic(gamma).of(&Weighted::equally(&[1e6, 1e6 + 2.0])) - 1e6;
        assert!((of(1e-14) - 1.0).abs() < 1e-9);
        assert!((of(1.0) - ((1.0 + 2_f64.exp()) / 2.0).ln()).abs() < 1e-9);
        assert!((of(1e3) - (2.0 - 2_f64.ln() / 1e3)).abs() < 1e-9);
    }

    #[test]
    fn names_are_read_as_people_type_them_or_refused() {
        assert_eq!("CVaR: 0.95".parse::<Risk>().unwrap(), Risk::Cvar(0.95));
        assert_eq!("entropic:2e-3".parse::<Risk>().unwrap().to_string(), "entropic:0.002");
        assert_eq!("Mean-CVaR:0.9:.5".parse::<Risk>().unwrap().to_string(), "mean-cvar:0.9:0.5");
        assert!(["mean-cvar:0.9", "mean-cvar:0.9:50"].iter().all(|it| it.parse::<Risk>().is_err()));
        for bad in
            ["cvar", "cvar:95", "cvar:0,95", "cvar:nan", "var:0.9", "entropic:-1", "entropic:inf"]
        {
            assert!(bad.parse::<Risk>().unwrap_err().to_string().starts_with(FIELD), "{bad}");
        }
    }
}
