//! The randomness of one step, before any state or action has shaped it.

use costate_sdk::{
    Definition, Expr,
    graph::NodeId,
    model::{Law, Noise},
};

use super::{Standard, laws, split};
use crate::program::{Scope, Variate};

/// The copy number of the model's draws, far from any that a step uses.
const DRAWS: u32 = 1 << 20;

/// The [`Standard`] variables of each declared noise.
#[derive(Clone)]
pub struct Shocks {
    standards: Vec<Expr>,
    /// Whether they are a quantizer's point, which gives categorical noises as their index.
    quantized: bool,
}

impl Shocks {
    /// The first stream that the model's own noise leaves free, if it is drawn once.
    pub const FREE_STREAM: u32 = 2;

    /// `count` draws, in antithetic pairs. A model without noise needs only one, whatever `count`.
    pub fn pairs(model: &Definition, scope: &Scope, count: usize) -> Vec<Self> {
        let count = if model.noises.is_empty() { 1 } else { count as u32 };
        (0..count).map(|i| Self::sample(&model.noises, scope, i / 2, i % 2 == 1)).collect()
    }

    /// One draw.
    pub fn draw(model: &Definition, scope: &Scope) -> Self {
        Self::sample(&model.noises, scope, 0, false)
    }

    /// One draw that is independent of all [`pairs`](Self::pairs).
    pub fn apart(model: &Definition, scope: &Scope) -> Self {
        Self::sample(&model.noises, scope, DRAWS - 1, false)
    }

    /// A quantizer's point: the standard variables of each noise, end to end.
    pub fn quantized(model: &Definition, point: impl FnOnce() -> Expr) -> Self {
        let lens = model.noises.iter().map(|noise| Standard::of(noise).1);
        let standards = if model.noises.is_empty() { Vec::new() } else { split(point(), lens) };
        Self { standards, quantized: true }
    }

    pub(super) fn of_draws(model: &Definition, scope: &Scope) -> Self {
        Self::sample(&model.draws, scope, DRAWS, false)
    }

    /// The noises' values, given a way to compute their parameters.
    pub(super) fn noises(
        &self,
        noises: &[Noise],
        call: impl Fn(&[NodeId]) -> Vec<Expr>,
    ) -> Vec<Expr> {
        let value = |(Noise { law, .. }, &standard): (&Noise, &Expr)| match law {
            Law::Categorical { .. } if self.quantized => standard,
            _ => laws::value(law, &call(&law.parameters()), standard),
        };
        noises.iter().zip(&self.standards).map(value).collect()
    }

    /// The probability of the categorical noises' indices.
    pub(super) fn likelihood(
        &self,
        noises: &[Noise],
        call: impl Fn(&[NodeId]) -> Vec<Expr>,
    ) -> Expr {
        let mut likelihood = Expr::from(1.0);
        for (noise, indices) in noises.iter().zip(&self.standards).filter(|_| self.quantized) {
            if let Law::Categorical { weights } = noise.law {
                let weights = call(&[weights])[0];
                indices
                    .elements()
                    .for_each(|index| likelihood *= weights.pick(index) / weights.sum());
            }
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
        let standards = needs().filter_map(|(standard, kind, _)| {
            let drawn = if kind == Variate::Normal { normals.next() } else { uniforms.next() }?;
            Some(standard.sample(if mirror { kind.mirror(drawn) } else { drawn }))
        });
        Self { standards: standards.collect(), quantized: false }
    }
}
