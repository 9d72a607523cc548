//! The mean over one step's noise: exact for noises with few outcomes, and sampled for the rest.
//!
//! An exact sum sees a rare outcome every time, and is smooth in an action that shapes the chances.

use costate_sdk::{Definition, Expr};

use super::{
    Shocks, Situation, Standard, Tilt, Transition,
    discrete::{Call, Discrete},
    split_actions,
};
use crate::program::Scope;

/// The most combinations of outcomes that are summed. Each one is a copy of the step in a program.
const MOST_OUTCOMES: usize = 16;

/// The terms of a mean, which any number of actions can share.
pub struct Expectation<'a> {
    summed: Vec<Summed<'a>>,
    draws: Vec<Shocks>,
}

/// A noise that is summed over.
struct Summed<'a> {
    index: usize,
    law: Discrete<'a>,
    /// Its independent parts, and the outcomes of each.
    parts: usize,
    count: usize,
}

impl<'a> Expectation<'a> {
    /// With about `draws` terms, in antithetic pairs, unless the exact sum has more.
    pub fn new(model: &'a Definition, scope: &Scope, draws: usize, tilt: Tilt) -> Self {
        let (mut summed, mut outcomes) = (Vec::new(), 1_usize);
        for (index, noise) in model.noises.iter().enumerate() {
            let Some(law) = Discrete::of(model, index) else { continue };
            let (parts, count) = (Standard::of(noise).1, law.count(model).unwrap_or(usize::MAX));
            let own = count.saturating_pow(parts as u32);
            if own.saturating_mul(outcomes) <= MOST_OUTCOMES {
                outcomes *= own;
                summed.push(Summed { index, law, parts, count });
            }
        }
        let is_exact = summed.len() == model.noises.len();
        let draws = if is_exact { 1 } else { draws.div_ceil(outcomes).next_multiple_of(2) };
        Self { summed, draws: Shocks::pairs(model, scope, draws, tilt) }
    }

    /// The mean of `quantity` over the steps that this action may lead to. Under a tilt, it has the
    /// less noise the nearer `quantity` is to zero.
    pub fn mean(
        &self,
        now: Situation,
        action: Expr,
        quantity: impl Fn(Transition) -> Expr,
    ) -> Expr {
        let (actions, mut terms) = (split_actions(now.model, action), Vec::new());
        let call = |node| now.call(&[node], &actions, &[])[0];
        for shocks in &self.draws {
            let mut drawn = now.draw(action, shocks);
            self.summed.iter().for_each(|it| drawn.ratios[it.index] = 1.0.into());
            terms.push((drawn.ratio() / self.draws.len() as f64, drawn.noises));
        }
        for summed in &self.summed {
            let outcomes = summed.combinations(&call);
            let with = |(chance, noises): &(Expr, Vec<Expr>), &(own, value): &(Expr, Expr)| {
                let mut noises = noises.clone();
                noises[summed.index] = value;
                (*chance * own, noises)
            };
            terms = terms
                .iter()
                .flat_map(|term| outcomes.iter().map(move |it| with(term, it)))
                .collect();
        }
        // An outcome that cannot happen may be one that the model leaves undefined.
        let term = |(chance, noises): (Expr, _)| {
            chance.eq(0.0).select(0.0, chance * quantity(now.step_with(action, noises)))
        };
        terms.into_iter().map(term).sum()
    }
}

impl Summed<'_> {
    /// The chance and the value of each outcome of all its parts together.
    fn combinations(&self, call: Call) -> Vec<(Expr, Expr)> {
        let joined = |earlier: Vec<(Expr, Expr)>, own: Vec<(Expr, Expr)>| {
            let pairs = earlier.iter().flat_map(|a| own.iter().map(move |b| (a, b)));
            pairs.map(|(a, b)| (a.0 * b.0, Expr::concat([a.1, b.1]))).collect()
        };
        let each = (0..self.parts).map(|part| self.law.outcomes(part, self.count, call));
        each.reduce(joined).unwrap_or_default()
    }
}
