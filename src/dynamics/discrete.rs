//! The noises whose outcomes can be listed, with their chances.

use costate_sdk::{
    Definition, Expr,
    graph::{Binary, NodeId, Op},
    model::{Law, Role},
};

use super::counts::{COUNTS, Count};

/// Lies beyond any edge, and is finite in float32.
const FAR: f64 = 1e30;

/// Computes a law's parameter where the noise is drawn.
pub type Call<'c> = &'c dyn Fn(NodeId) -> Expr;

/// A noise whose independent parts each have a list of outcomes.
#[derive(Clone, Copy)]
pub enum Discrete<'a> {
    Finite(&'a [Vec<f64>], &'a [f64]),
    Categorical(NodeId),
    /// A Poisson or binomial count.
    Count(&'a Law),
    Either(Either<'a>),
}

/// A noise with two outcomes.
#[derive(Clone, Copy)]
pub enum Either<'a> {
    Bernoulli(NodeId),
    /// A continuous law, of which the model asks only which side of this edge it is on.
    Compared(&'a Law, NodeId),
}

impl<'a> Discrete<'a> {
    pub fn of(model: &'a Definition, noise: usize) -> Option<Self> {
        Some(match &model.noises[noise].law {
            Law::Finite { outcomes, probabilities } => Self::Finite(outcomes, probabilities),
            &Law::Categorical { weights } => Self::Categorical(weights),
            law @ (Law::Poisson { .. } | Law::Binomial { .. }) => Self::Count(law),
            &Law::Bernoulli { chance } => Self::Either(Either::Bernoulli(chance)),
            law @ (Law::Uniform { .. }
            | Law::Normal { .. }
            | Law::LogNormal { .. }
            | Law::Exponential { .. }) => {
                Self::Either(Either::Compared(law, only_edge(model, noise)?))
            }
            _ => return None,
        })
    }

    /// The outcomes of one part, if the list is complete.
    pub fn count(self, model: &Definition) -> Option<usize> {
        match self {
            Self::Finite(outcomes, _) => Some(outcomes.len()),
            Self::Categorical(weights) => Some(model.graph[weights].len),
            Self::Count(&Law::Binomial { trials, .. }) => {
                let trials = model.graph.constant(trials)?.round() as usize;
                (trials < COUNTS / 2).then_some(trials + 1)
            }
            Self::Count(_) => None,
            Self::Either(_) => Some(2),
        }
    }

    /// The chance and the value of each of the [`count`](Self::count) outcomes of one part.
    pub fn outcomes(self, part: usize, count: usize, call: Call) -> Vec<(Expr, Expr)> {
        let indexed = |weights: Expr| {
            (weights / weights.sum()).elements().zip((0..).map(|index| f64::from(index).into()))
        };
        match self {
            Self::Finite(outcomes, chances) => {
                let total: f64 = chances.iter().sum();
                let pairs = chances.iter().zip(outcomes);
                pairs.map(|(p, it)| ((p / total).into(), it[..].into())).collect()
            }
            Self::Categorical(weights) => indexed(call(weights)).collect(),
            Self::Count(law) => {
                let own = Count::new(law, &parameters(law, call), part);
                indexed(own.weights().slice(0..count)).map(|(p, k)| (p, own.value(k))).collect()
            }
            Self::Either(either) => {
                let own = |all: Expr| all.at(part % all.len());
                either.sides(call).map(|(chance, value)| (own(chance), value.into())).into()
            }
        }
    }
}

impl Either<'_> {
    /// Each outcome's chance in every part, and its value. Neither chance is found by taking the
    /// other from 1 unless it must be, as a small one would be lost in rounding.
    pub fn sides(self, call: Call) -> [(Expr, f64); 2] {
        let (law, edge) = match self {
            Self::Bernoulli(chance) => {
                let chance = call(chance).between(0.0, 1.0).select(call(chance), f64::NAN);
                return [(chance, 1.0), (1.0 - chance, 0.0)];
            }
            Self::Compared(law, edge) => (law, call(edge)),
        };
        let p = parameters(law, call);
        let normal = |x: Expr| [x - p[0], p[0] - x].map(|gap| (gap / p[1].max(1e-30)).normal_cdf());
        let [below, above] = match law {
            Law::Uniform { .. } => {
                [edge - p[0], p[1] - edge].map(|gap| (gap / (p[1] - p[0])).clamp(0.0, 1.0))
            }
            Law::Normal { .. } => normal(edge),
            Law::LogNormal { .. } => normal(edge.max(1e-30).ln()),
            _ => {
                let above = (-edge.max(0.0) / p[0].max(1e-30)).exp();
                [1.0 - above, above]
            }
        };
        [(below, -FAR), (above, FAR)]
    }
}

pub fn parameters(law: &Law, call: Call) -> Vec<Expr> {
    law.parameters().into_iter().map(call).collect()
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
