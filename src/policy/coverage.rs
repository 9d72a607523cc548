//! The states that a policy can be trusted in.

use costate_sdk::Expr;
use serde::{Deserialize, Serialize};

use super::Weights;

/// A value is on a lattice if it is within this share of a step of a point, which allows for rounding.
const ON_A_POINT: f64 = 0.02;

/// The states that training covered.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Coverage {
    /// Each date's lowest values and then its highest, as a bank of weights.
    pub ranges: Weights,
    /// The elements that it met only at evenly spaced points. The value between two such points can
    /// be far from that at either, as when no whole number of lots fills a tank.
    #[serde(default)]
    pub lattices: Vec<Lattice>,
}

/// Evenly spaced values of one element of the state, contexts aside.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Lattice {
    /// The element's position.
    pub element: usize,
    /// One of the values.
    pub origin: f64,
    /// The distance between them.
    pub step: f64,
}

impl Lattice {
    /// Whether this state's element is at one of its points.
    pub fn holds(&self, state: &[f64]) -> bool {
        let place = (state[self.element] - self.origin) / self.step;
        (place - place.round()).abs() <= ON_A_POINT
    }

    fn misses(&self, state: Expr) -> Expr {
        let place = (state.at(self.element) - self.origin) / self.step;
        (place - place.round()).abs().gt(ON_A_POINT).indicator()
    }
}

impl Coverage {
    /// The lowest and the highest value of each element at `date`.
    pub fn at(&self, date: usize) -> [&[f64]; 2] {
        self.ranges.at(date).split_at(self.ranges.len / 2).into()
    }

    /// Whether every element of a state and its context is within its range at `date`, and on any lattice.
    pub fn contains(&self, date: usize, [state, context]: [&[f64]; 2]) -> bool {
        let [low, high] = self.at(date);
        let is_within = |values: &[f64], start: usize| {
            let ranges = low[start..].iter().zip(&high[start..]);
            values
                .iter()
                .zip(ranges)
                .fold(true, |all, (x, (low, high))| all & (low <= x) & (x <= high))
        };
        is_within(state, 0)
            && is_within(context, state.len())
            && self.lattices.iter().all(|it| it.holds(state))
    }

    /// In a trace whose `bank` holds the [`ranges`](Self::ranges), 1 if `state` is not covered at
    /// the current date, and else 0.
    pub fn outside(&self, bank: usize, state: Expr) -> Expr {
        let [low, high] = [0, state.len()].map(|start| Expr::weights(bank, start, state.len()));
        let is_beyond = (state.lt(low) | state.gt(high)).indicator().largest();
        self.lattices.iter().map(|it| it.misses(state)).fold(is_beyond, Expr::max)
    }
}
