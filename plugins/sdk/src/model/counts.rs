//! The distributions of counts. With constant scalar parameters each becomes a table, which is exact
//! and which training can sum over.

use libm::lgamma;

use super::{Distribution, Finite, Law, distributions::distributions};
use crate::Expr;

/// No table is made for a Poisson or binomial law with a greater mean.
const LARGEST_TABULATED_MEAN: f64 = 1e4;
/// Nor for a negative binomial law whose tail reaches past this count.
const LARGEST_TABULATED_COUNT: f64 = 2e4;
/// A table leaves out the counts with a lower chance.
const LEAST_CHANCE: f64 = 1e-10;

distributions! {
    /// The Poisson distribution.
    Poisson,
    /// An event, as 1 if it happens and 0 if not.
    Bernoulli,
    /// The number of successes in independent trials.
    Binomial,
    /// A count that varies more than a Poisson one does.
    NegativeBinomial,
}

impl Poisson {
    /// With this mean.
    #[track_caller]
    pub fn new(mean: impl Into<Expr>) -> Self {
        let mean = mean.into();
        match mean.constant() {
            Some(mean) if mean > 0.0 && mean <= LARGEST_TABULATED_MEAN => {
                Self(table(reach(mean), |k| k * mean.ln() - mean - lgamma(k + 1.0)), 1)
            }
            _ => Self(Law::Poisson { mean: mean.id() }, mean.len()),
        }
    }
}

impl Bernoulli {
    /// With this chance of a 1.
    #[track_caller]
    pub fn new(chance: impl Into<Expr>) -> Self {
        let chance = chance.into();
        match chance.constant() {
            Some(p) if is_uncertain(p) => Self(Finite::new([(0.0, 1.0 - p), (1.0, p)]).law().0, 1),
            _ => Self(Law::Bernoulli { chance: chance.id() }, chance.len()),
        }
    }
}

impl Binomial {
    /// For this many `trials`, rounded down, that each succeed with this `chance`.
    #[track_caller]
    pub fn new(trials: impl Into<Expr>, chance: impl Into<Expr>) -> Self {
        let (trials, chance) = (trials.into(), chance.into());
        match trials.constant().map(f64::floor).zip(chance.constant()) {
            Some((n, p))
                if is_uncertain(p) && (0.0..=LARGEST_TABULATED_MEAN).contains(&(n * p)) =>
            {
                // By ratios, as the logarithm of a large factorial has too few digits to spare.
                let mut ln_chance = n * (-p).ln_1p();
                let next = |k: f64| {
                    ln_chance +=
                        if k == 0.0 { 0.0 } else { ((n - k + 1.0) / k * p / (1.0 - p)).ln() };
                    ln_chance
                };
                Self(table(reach(n * p).min(n + 1.0), next), 1)
            }
            _ => {
                let law = Law::Binomial { trials: trials.id(), chance: chance.id() };
                Self(law, trials.len().max(chance.len()))
            }
        }
    }
}

impl NegativeBinomial {
    /// The failures before this many `successes`, in trials that each succeed with this `chance`.
    #[track_caller]
    pub fn new(successes: impl Into<Expr>, chance: impl Into<Expr>) -> Self {
        let (successes, chance) = (successes.into(), chance.into());
        Self::with_mean(successes * (1.0 - chance) / chance, successes)
    }

    /// With this `mean`, and a variance of `mean + mean²/dispersion`.
    #[track_caller]
    pub fn with_mean(mean: impl Into<Expr>, dispersion: impl Into<Expr>) -> Self {
        let (mean, dispersion) = (mean.into(), dispersion.into());
        let tabulated = mean.constant().zip(dispersion.constant()).and_then(|(mean, r)| {
            // The count is Poisson with a gamma mean, whose tail falls by e over this scale.
            let (scale, mut ln_chance) = (mean / r, -r * (mean / r).ln_1p());
            let end = reach(mean + scale * (8.0 * r.sqrt() + 24.0));
            let next = |k: f64| {
                ln_chance +=
                    if k == 0.0 { 0.0 } else { ((r + k - 1.0) / k * scale / (1.0 + scale)).ln() };
                ln_chance
            };
            (mean > 0.0 && scale > 0.0 && end <= LARGEST_TABULATED_COUNT).then(|| table(end, next))
        });
        let law = Law::NegativeBinomial { mean: mean.id(), dispersion: dispersion.id() };
        Self(tabulated.unwrap_or(law), mean.len().max(dispersion.len()))
    }
}

fn is_uncertain(chance: f64) -> bool {
    chance > 0.0 && chance < 1.0
}

/// A count that no Poisson or binomial law of this mean reaches with a chance worth keeping.
fn reach(mean: f64) -> f64 {
    mean + 8.0 * mean.sqrt() + 12.0
}

/// The law of the counts below `end`, whose logarithmic chances are asked for in order.
fn table(end: f64, mut ln_chance: impl FnMut(f64) -> f64) -> Law {
    let outcomes = (0..end as u32).map(f64::from).map(|count| (count, ln_chance(count).exp()));
    Finite::new(outcomes.filter(|&(_, chance)| chance > LEAST_CHANCE)).law().0
}
