//! The mean over one step's noise: exact for noises with few outcomes, and sampled for the rest.
//!
//! An exact sum sees a rare outcome every time, and is smooth in an action that shapes the chances.

use costate_sdk::{
    Definition, Expr,
    graph::{Binary, NodeId, Op},
    model::{Law, Role},
};

use super::{Shocks, Situation, Standard, Transition, split_actions};
use crate::program::Scope;

/// The most combinations of outcomes that are summed. Each one is a copy of the step in a program.
const MOST_OUTCOMES: usize = 16;

/// The terms of a mean, which any number of actions can share.
pub struct Expectation<'a> {
    /// The noises that are summed over, by their index.
    summed: Vec<(usize, Discrete<'a>)>,
    draws: Vec<Shocks>,
}

/// A noise whose independent parts each have a few outcomes.
enum Discrete<'a> {
    Finite(&'a [Vec<f64>], &'a [f64]),
    Categorical(NodeId),
    /// A uniform between these ends, of which the model asks only which side of an edge it is on.
    Compared {
        ends: [NodeId; 2],
        edge: NodeId,
    },
}

impl<'a> Expectation<'a> {
    /// With about `draws` terms, in antithetic pairs, unless the exact sum has more.
    pub fn new(model: &'a Definition, scope: &Scope, draws: usize) -> Self {
        let (mut summed, mut outcomes) = (Vec::new(), 1_usize);
        for (index, noise) in model.noises.iter().enumerate() {
            let Some(law) = Discrete::of(model, index) else { continue };
            let own = law.count(model).saturating_pow(Standard::of(noise).1 as u32);
            if own.saturating_mul(outcomes) <= MOST_OUTCOMES {
                outcomes *= own;
                summed.push((index, law));
            }
        }
        let is_exact = summed.len() == model.noises.len();
        let draws = if is_exact { 1 } else { draws.div_ceil(outcomes).next_multiple_of(2) };
        Self { summed, draws: Shocks::pairs(model, scope, draws) }
    }

    /// The mean of `quantity` over the steps that this action may lead to.
    pub fn mean(
        &self,
        now: Situation,
        action: Expr,
        quantity: impl Fn(Transition) -> Expr,
    ) -> Expr {
        let (actions, mut terms) = (split_actions(now.model, action), Vec::new());
        let call = |node| now.call(&[node], &actions, &[])[0];
        for shocks in &self.draws {
            terms.push((Expr::from(1.0 / self.draws.len() as f64), now.noises(action, shocks)));
        }
        for (index, law) in &self.summed {
            let parts = Standard::of(&now.model.noises[*index]).1;
            let outcomes = law.combinations(parts, &call);
            let with = |(chance, noises): &(Expr, Vec<Expr>), &(own, value): &(Expr, Expr)| {
                let mut noises = noises.clone();
                noises[*index] = value;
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

impl<'a> Discrete<'a> {
    fn of(model: &'a Definition, noise: usize) -> Option<Self> {
        match &model.noises[noise].law {
            Law::Finite { outcomes, probabilities } => Some(Self::Finite(outcomes, probabilities)),
            &Law::Categorical { weights } => Some(Self::Categorical(weights)),
            &Law::Uniform { low, high } => {
                Some(Self::Compared { ends: [low, high], edge: only_edge(model, noise)? })
            }
            _ => None,
        }
    }

    /// The outcomes of one part.
    fn count(&self, model: &Definition) -> usize {
        match *self {
            Self::Finite(outcomes, _) => outcomes.len(),
            Self::Categorical(weights) => model.graph[weights].len,
            Self::Compared { .. } => 2,
        }
    }

    /// The chance and the value of each outcome of one part.
    fn outcomes(&self, part: usize, call: &impl Fn(NodeId) -> Expr) -> Vec<(Expr, Expr)> {
        match *self {
            Self::Finite(outcomes, chances) => {
                let total: f64 = chances.iter().sum();
                chances
                    .iter()
                    .zip(outcomes)
                    .map(|(p, it)| ((p / total).into(), it[..].into()))
                    .collect()
            }
            Self::Categorical(weights) => {
                let chances = call(weights) / call(weights).sum();
                chances.elements().zip((0..).map(|index| f64::from(index).into())).collect()
            }
            Self::Compared { ends: [low, high], edge } => {
                let [low, high, edge] =
                    [low, high, edge].map(call).map(|it| it.at(part % it.len()));
                let below = ((edge - low) / (high - low)).clamp(0.0, 1.0);
                vec![(below, low), (1.0 - below, high)]
            }
        }
    }

    /// The same for this many parts together.
    fn combinations(&self, parts: usize, call: &impl Fn(NodeId) -> Expr) -> Vec<(Expr, Expr)> {
        let joined = |earlier: Vec<(Expr, Expr)>, own: Vec<(Expr, Expr)>| {
            let pairs = earlier.iter().flat_map(|a| own.iter().map(move |b| (a, b)));
            pairs.map(|(a, b)| (a.0 * b.0, Expr::concat([a.1, b.1]))).collect()
        };
        (0..parts).map(|part| self.outcomes(part, call)).reduce(joined).unwrap_or_default()
    }
}

/// What a noise is compared with, if that is its only use and no noise moves it.
fn only_edge(model: &Definition, noise: usize) -> Option<NodeId> {
    let graph = &model.graph;
    let is_own = |id: NodeId| matches!(graph[id].op, Op::Input(slot) if model.inputs[slot as usize] == Role::Noise(noise));
    let penalties = model.constraints.iter().map(|constraint| constraint.penalty);
    let roots: Vec<NodeId> = model.consequences().chain(penalties).collect();
    let needed = graph.needed_by(roots.iter().copied());
    let readers = graph.iter().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node);
    let readers: Vec<_> =
        readers.filter(|node| node.op.operands().into_iter().any(is_own)).collect();
    let [reader] = readers[..] else { return None };
    let Op::Binary(Binary::Less | Binary::LessOrEqual, a, b) = reader.op else { return None };
    let edge = if is_own(a) { b } else { a };
    let is_random = model.inputs_of([edge]).iter().any(|role| matches!(role, Role::Noise(_)));
    let is_alone = !roots.into_iter().any(is_own) && reader.len == model.noises[noise].len;
    (is_alone && !is_random).then_some(edge)
}
