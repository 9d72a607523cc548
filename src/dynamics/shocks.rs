//! The standard random numbers behind one step's noise.

use costate_sdk::{
    Definition, Expr, Table,
    model::{Law, Noise},
};

use super::split;
use crate::program::{Scope, Variate};

/// The standard random numbers that a noise is a function of.
#[derive(Clone, Copy, Debug)]
pub struct Variates {
    /// Their kind.
    pub kind: Variate,
    /// How many there are.
    pub len: usize,
}

/// What one step's noise is made from: a vector of standard numbers for each declared noise.
#[derive(Clone)]
pub struct Shocks(Vec<(Variate, Expr)>);

/// The standard random numbers that `noise` needs.
pub fn variates_of(noise: &Noise) -> Variates {
    match &noise.law {
        Law::Normal { .. } => Variates { kind: Variate::Normal, len: noise.len },
        Law::Uniform { .. } => Variates { kind: Variate::Uniform, len: noise.len },
        Law::Finite { outcomes, .. } => {
            Variates { kind: Variate::Uniform, len: noise.len / outcomes[0].len() }
        }
    }
}

impl Shocks {
    /// Fresh random numbers. Draws with different `copy` numbers are independent. Each takes the
    /// streams 2·`copy` and 2·`copy` + 1.
    pub fn draw(model: &Definition, scope: &Scope, copy: u32) -> Self {
        let needs: Vec<Variates> = model.noises.iter().map(variates_of).collect();
        let parts_of = |kind, stream| {
            let lens = || needs.iter().filter(|need| need.kind == kind).map(|need| need.len);
            match lens().sum() {
                0 => Vec::new().into_iter(),
                len => split(scope.random(kind, stream, len), lens()).into_iter(),
            }
        };
        let mut normals = parts_of(Variate::Normal, 2 * copy);
        let mut uniforms = parts_of(Variate::Uniform, 2 * copy + 1);
        let next = |need: &Variates| match need.kind {
            Variate::Normal => Some((need.kind, normals.next()?)),
            Variate::Uniform => Some((need.kind, uniforms.next()?)),
        };
        Self(needs.iter().filter_map(next).collect())
    }

    /// `count` draws, in antithetic pairs. A model without noise needs only one, whatever `count`.
    pub fn pairs(model: &Definition, scope: &Scope, count: usize) -> Vec<Self> {
        let pair = |copy| {
            let shocks = Self::draw(model, scope, copy);
            [shocks.clone(), shocks.mirrored()]
        };
        (0..).flat_map(pair).take(if model.noises.is_empty() { 1 } else { count }).collect()
    }

    /// Given standard numbers, those of each noise end to end.
    pub fn fixed(model: &Definition, mut values: &[f64]) -> Self {
        let part = |Variates { kind, len }| {
            let own;
            (own, values) = values.split_at(len);
            (kind, Expr::from(own))
        };
        Self(model.noises.iter().map(variates_of).map(part).collect())
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Expr> {
        self.0.iter().map(|&(_, values)| values)
    }

    /// The equally likely draw on the opposite side of the distribution.
    fn mirrored(&self) -> Self {
        let mirror = |&(kind, values): &(Variate, Expr)| match kind {
            Variate::Normal => (kind, -values),
            Variate::Uniform => (kind, 1.0 - values),
        };
        Self(self.0.iter().map(mirror).collect())
    }
}

/// The outcome that each uniform number falls on.
pub(super) fn finite_outcome(outcomes: &[Vec<f64>], probabilities: &[f64], uniform: Expr) -> Expr {
    let (total, mut sum) = (probabilities.iter().sum::<f64>(), 0.0);
    let edges = probabilities.iter().map(|probability| {
        sum += probability;
        sum / total
    });
    Table::from_rows(outcomes).at(Table::new(edges.collect::<Vec<_>>()).rank(uniform))
}
