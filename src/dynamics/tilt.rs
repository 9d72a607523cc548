//! Importance sampling of the rare outcomes of discrete noises.
//!
//! A small share of each noise's draws goes to its rare outcomes, in equal parts. Each draw then counts
//! by its *likelihood ratio*: its true chance over its chance under the tilt. The shares of all dates
//! add up to [`SHARE`], so no path's ratio is much above 1 + `SHARE`, and the variance of a mean can grow
//! by no more than that.

use costate_sdk::{Definition, Expr, Table};

use super::{
    Standard,
    counts::{Count, index_at},
    discrete::{Call, Discrete, parameters},
};

const SHARE: f64 = 0.25;
/// An outcome with a lower chance is left alone, as it may be one that only rounding makes possible.
const LEAST_CHANCE: f64 = 1e-15;

/// The share of a step's draws that go to rare outcomes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tilt(f64);

impl Tilt {
    /// Noises follow their own laws.
    pub const NONE: Self = Self(0.0);

    /// For paths of this many dates, if any outcome of the model may be rare on those.
    pub fn over(model: &Definition, dates: usize) -> Self {
        let tilt = Self(SHARE / dates as f64);
        let may_be_rare = |(_, law, share)| match law {
            Discrete::Finite(_, chances) => chances.iter().any(|&p| is_rare(p, chances, share)),
            _ => true,
        };
        if tilt.shares(model).into_iter().any(may_be_rare) { tilt } else { Self::NONE }
    }

    /// Whether it changes any law.
    pub fn is_some(self) -> bool {
        self != Self::NONE
    }

    /// The index at a quantile of the tilted law of these `weights`, and its likelihood ratio.
    pub fn index(self, weights: &[f64], quantile: Expr) -> (Expr, Expr) {
        if !self.is_some() {
            return (Standard::Index(weights).sample(quantile), 1.0.into());
        }
        let total: f64 = weights.iter().sum();
        among_constants(&weights.iter().map(|it| it / total).collect::<Vec<_>>(), self.0, quantile)
    }

    /// The index of each noise that it tilts, with its law and the share of each of its parts.
    pub(super) fn shares(self, model: &Definition) -> Vec<(usize, Discrete<'_>, f64)> {
        let noises = (0..model.noises.len()).filter(|_| self.is_some());
        let laws: Vec<_> = noises.filter_map(|i| Some((i, Discrete::of(model, i)?))).collect();
        let share =
            |noise: usize| self.0 / (laws.len() * Standard::of(&model.noises[noise]).1) as f64;
        laws.iter().map(|&(noise, law)| (noise, law, share(noise))).collect()
    }
}

/// An outcome is rare if an equal part of the share would more than double its chance.
fn is_rare(chance: f64, all: &[f64], share: f64) -> bool {
    chance > LEAST_CHANCE && chance * (all.len() as f64) < share
}

/// A noise's value under the tilt, and its likelihood ratio. Each part has one of the `uniforms`, and
/// keeps its `plain` value if its outcomes cannot be listed after all.
pub(super) fn draw(
    law: Discrete,
    share: f64,
    [uniforms, plain]: [Expr; 2],
    call: Call,
) -> (Expr, Expr) {
    let by_part = |draw: &dyn Fn(usize, Expr) -> (Expr, Expr)| {
        let parts = uniforms.elements().enumerate().map(|(part, uniform)| draw(part, uniform));
        let (values, ratios): (Vec<_>, Vec<_>) = parts.unzip();
        (Expr::concat(values), Expr::concat(ratios))
    };
    let (value, ratios) = match law {
        Discrete::Finite(outcomes, chances) => {
            let (index, ratios) = among_constants(chances, share, uniforms);
            (Table::from_rows(outcomes).at(index), ratios)
        }
        Discrete::Categorical(weights) => by_part(&|_, u| among(call(weights), share, u)),
        Discrete::Count(law) => by_part(&|part, uniform| {
            let count = Count::new(law, &parameters(law, call), part);
            let ((counted, ratio), is_exact) =
                (among(count.weights(), share, uniform), count.is_exact());
            (is_exact.select(count.value(counted), plain.at(part)), is_exact.select(ratio, 1.0))
        }),
        Discrete::Either(either) => between(either.sides(call), share, uniforms),
    };
    let ratio = if ratios.len() == 1 { ratios } else { ratios.ln().sum().exp() };
    (value, ratio.stop_gradient())
}

/// An index for each uniform, and its ratio.
fn among_constants(chances: &[f64], share: f64, uniforms: Expr) -> (Expr, Expr) {
    let rare: Vec<f64> = chances.iter().map(|&p| f64::from(is_rare(p, chances, share))).collect();
    let count: f64 = rare.iter().sum();
    let moved = share * count.min(1.0);
    let tilt = |(p, rare): (&f64, f64)| (1.0 - moved) * p + moved * rare / count.max(1.0);
    let tilted: Vec<f64> = chances.iter().zip(rare).map(tilt).collect();
    let ratios = chances.iter().zip(&tilted).map(|(p, q)| p / q.max(f64::MIN_POSITIVE));
    let index = Standard::Index(&tilted).sample(uniforms);
    (index, Table::new(ratios.collect::<Vec<_>>()).at(index))
}

/// The same for one uniform, and chances in proportion to symbolic `weights`.
fn among(weights: Expr, share: f64, uniform: Expr) -> (Expr, Expr) {
    let chances = weights / weights.sum();
    let rare = chances.between(LEAST_CHANCE, share / weights.len() as f64).indicator();
    let moved = share * rare.largest();
    let tilted = (1.0 - moved) * chances + moved * rare / rare.sum().max(1.0);
    let index = index_at(tilted, uniform);
    (index, chances.pick(index) / tilted.pick(index))
}

/// For each uniform, the value of one of two outcomes, and its ratio.
fn between(
    [(first, a), (second, b)]: [(Expr, f64); 2],
    share: f64,
    uniforms: Expr,
) -> (Expr, Expr) {
    let [own, other] = [first, second].map(|it| it.between(LEAST_CHANCE, share / 2.0).indicator());
    let kept = 1.0 - share * (own + other);
    let tilted = [kept * first + share * own, kept * second + share * other];
    let is_first = uniforms.lt(tilted[0]) | second.le(0.0);
    let value = first.ge(0.0).select(is_first.select(a, b), f64::NAN);
    (value, is_first.select(first / tilted[0], second / tilted[1]))
}
