//! The randomness of one step, before any state or action has shaped it.

use costate_sdk::{
    Definition, Expr,
    graph::NodeId,
    model::{Law, Noise},
};

use super::{Standard, Tilt, laws, split, tilt};
use crate::program::{Scope, Variate};

/// The copy number of the model's draws, far from any that a step uses.
const DRAWS: u32 = 1 << 20;

/// The [`Standard`] variables of each declared noise.
#[derive(Clone)]
pub struct Shocks {
    standards: Vec<Expr>,
    /// Whether they are a quantizer's point, which gives categorical and Bernoulli noises outright.
    quantized: bool,
    /// The tilt, and the random numbers of each noise, from which that draws it instead.
    tilt: Tilt,
    randoms: Vec<(Variate, Expr)>,
}

/// The value of each noise, and its likelihood ratio.
pub struct Drawn {
    /// The values.
    pub noises: Vec<Expr>,
    /// The ratios, which are 1 without a tilt.
    pub ratios: Vec<Expr>,
}

impl Drawn {
    /// The likelihood ratio of them all.
    pub fn ratio(&self) -> Expr {
        self.ratios.iter().fold(1.0.into(), |all, &own| all * own)
    }
}

impl Shocks {
    /// The first stream that the model's own noise leaves free, if it is drawn once.
    pub const FREE_STREAM: u32 = 2;

    /// `count` draws, in antithetic pairs. A model without noise needs only one, whatever `count`.
    pub fn pairs(model: &Definition, scope: &Scope, count: usize, tilt: Tilt) -> Vec<Self> {
        let count = if model.noises.is_empty() { 1 } else { count as u32 };
        let draw = |i| Self { tilt, ..Self::sample(&model.noises, scope, i / 2, i % 2 == 1) };
        (0..count).map(draw).collect()
    }

    /// One draw.
    pub fn draw(model: &Definition, scope: &Scope, tilt: Tilt) -> Self {
        Self { tilt, ..Self::sample(&model.noises, scope, 0, false) }
    }

    /// One draw that is independent of all [`pairs`](Self::pairs).
    pub fn apart(model: &Definition, scope: &Scope, tilt: Tilt) -> Self {
        Self { tilt, ..Self::sample(&model.noises, scope, DRAWS - 1, false) }
    }

    /// A quantizer's point: the standard variables of each noise, end to end.
    pub fn quantized(model: &Definition, point: impl FnOnce() -> Expr) -> Self {
        let lens = model.noises.iter().map(|noise| Standard::of(noise).1);
        let standards = if model.noises.is_empty() { Vec::new() } else { split(point(), lens) };
        Self { standards, quantized: true, tilt: Tilt::NONE, randoms: Vec::new() }
    }

    pub(super) fn of_draws(model: &Definition, scope: &Scope) -> Self {
        Self::sample(&model.draws, scope, DRAWS, false)
    }

    /// Whether rare outcomes are drawn more often than their laws say.
    pub fn is_tilted(&self) -> bool {
        self.tilt.is_some()
    }

    /// The model's noises under the tilt, given a way to compute their parameters.
    pub(super) fn drawn(&self, model: &Definition, call: impl Fn(&[NodeId]) -> Vec<Expr>) -> Drawn {
        let mut noises = self.noises(&model.noises, &call);
        let mut ratios = vec![1.0.into(); noises.len()];
        for (index, law, share) in self.tilt.shares(model) {
            let (kind, random) = self.randoms[index];
            let uniforms = if kind == Variate::Normal { random.normal_cdf() } else { random };
            (noises[index], ratios[index]) =
                tilt::draw(law, share, [uniforms, noises[index]], &|node| call(&[node])[0]);
        }
        Drawn { noises, ratios }
    }

    /// The noises' values under their own laws, given a way to compute their parameters.
    pub(super) fn noises(
        &self,
        noises: &[Noise],
        call: impl Fn(&[NodeId]) -> Vec<Expr>,
    ) -> Vec<Expr> {
        let value = |(Noise { law, .. }, &standard): (&Noise, &Expr)| match law {
            Law::Categorical { .. } | Law::Bernoulli { .. } if self.quantized => standard,
            _ => laws::value(law, &call(&law.parameters()), standard),
        };
        noises.iter().zip(&self.standards).map(value).collect()
    }

    /// The probability of the values that a quantizer's point gives outright.
    pub(super) fn likelihood(
        &self,
        noises: &[Noise],
        call: impl Fn(&[NodeId]) -> Vec<Expr>,
    ) -> Expr {
        let mut likelihood = Expr::from(1.0);
        for (noise, indices) in noises.iter().zip(&self.standards).filter(|_| self.quantized) {
            let chances = match noise.law {
                Law::Categorical { weights } => {
                    let weights = call(&[weights])[0];
                    Expr::concat(indices.elements().map(|it| weights.pick(it) / weights.sum()))
                }
                Law::Bernoulli { chance } => {
                    let chance = call(&[chance])[0];
                    indices.gt(0.0).select(chance, 1.0 - chance)
                }
                _ => continue,
            };
            chances.elements().for_each(|chance| likelihood *= chance);
        }
        likelihood
    }

    /// Samples from streams 2·`copy` and 2·`copy` + 1, or from their equally likely `mirror` image.
    fn sample(noises: &[Noise], scope: &Scope, copy: u32, mirror: bool) -> Self {
        let needs = || {
            noises.iter().map(Standard::of).map(|(standard, count)| {
                let (kind, each) = standard.variates();
                (standard, kind, each * count)
            })
        };
        let parts_of = |kind, stream| {
            let lens = || needs().filter(|need| need.1 == kind).map(|need| need.2);
            match lens().sum() {
                0 => Vec::new().into_iter(),
                len => split(scope.random(kind, stream, len), lens()).into_iter(),
            }
        };
        let mut normals = parts_of(Variate::Normal, 2 * copy);
        let mut uniforms = parts_of(Variate::Uniform, 2 * copy + 1);
        let randoms = needs().filter_map(|(_, kind, _)| {
            let drawn = if kind == Variate::Normal { normals.next() } else { uniforms.next() }?;
            Some((kind, if mirror { kind.mirror(drawn) } else { drawn }))
        });
        let randoms: Vec<_> = randoms.collect();
        let standards =
            needs().zip(&randoms).map(|(need, random)| need.0.sample(random.1)).collect();
        Self { standards, quantized: false, tilt: Tilt::NONE, randoms }
    }
}
