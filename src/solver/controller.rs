//! One date's policy: a network that proposes levels, and one that scores options.

use std::ops::Range;

use costate_sdk::{Definition, Expr, graph::Binary};

use super::{
    Network, Shape,
    fit::{Trainee, gradient_limit},
    tuning::SCORE_GAIN,
};
use crate::{
    dynamics::{ActionMap, Decided, Mode, Situation, Wishes, split},
    program::TRAINED,
    statistics::Scaling,
    stepwise::Nudge,
};

/// Each date's weights.
pub type Weights = Vec<Vec<f64>>;

/// A way to decide, from the weights that the first bank holds for each date.
pub trait Decider {
    /// The number of weights at one date.
    fn weight_count(&self) -> usize;

    /// The decision, with exploration noise added before the bounds are applied.
    fn decide(&self, now: Situation, nudge: Nudge, mode: Mode) -> Decided;

    /// The action, with no exploration.
    fn action(&self, now: Situation, mode: Mode) -> Expr {
        self.decide(now, Nudge::none(), mode).action
    }
}

/// A policy's networks.
#[derive(Clone)]
pub struct Controller {
    /// The bank of their weights, which is at first the trained one.
    bank: usize,
    map: ActionMap,
    /// For each declared action, the level network's outputs.
    heads: Vec<Heads>,
    leveller: Option<Network>,
    scorer: Option<Network>,
}

/// A level has an output of its own for each option of each earlier choice, and proposes the sum of
/// those picked. With no earlier choice it has just one.
#[derive(Clone)]
struct Heads {
    elements: Range<usize>,
    first_output: usize,
    count: usize,
    earlier_choices: usize,
}

impl Controller {
    /// A controller whose networks have this shape.
    pub fn new(model: &Definition, map: ActionMap, shape: &Shape) -> Self {
        let (choices, mut heads) = (map.choices(), Vec::new());
        let (mut element, mut first_output, mut earlier_choices) = (0, 0, 0);
        for (index, action) in model.actions.iter().enumerate() {
            let options = choices[..earlier_choices].last().map_or(1, |last| last.end);
            let count = if map.is_level(index) { options } else { 0 };
            heads.push(Heads {
                elements: element..element + action.len,
                first_output,
                count,
                earlier_choices,
            });
            (element, first_output) = (element + action.len, first_output + count * action.len);
            earlier_choices += usize::from(count == 0);
        }
        let leveller = map.has_levels().then(|| Network::new(shape, first_output, 0));
        let offset = leveller.as_ref().map_or(0, Network::end);
        let scorer = (!choices.is_empty()).then(|| Network::new(shape, map.option_count(), offset));
        Self { bank: TRAINED, map, heads, leveller, scorer }
    }

    /// The same networks, with their weights in another bank.
    pub fn in_bank(&self, bank: usize) -> Self {
        Self { bank, ..self.clone() }
    }

    /// One date's weights, from those of a controller that differs at most in its grids.
    pub fn adopt(&self, old: &Self, weights: &[f64]) -> Vec<f64> {
        self.networks().zip(old.networks()).flat_map(|(new, old)| new.adopt(old, weights)).collect()
    }

    /// The network of the levels, if any, and then that of the options.
    pub fn networks(&self) -> impl Iterator<Item = &Network> {
        self.leveller.iter().chain(&self.scorer)
    }

    /// The networks, each with the scaling of its outputs for actions of this scaling.
    pub fn trainee(&self, actions: &Scaling) -> Trainee<'_> {
        let mut levels = Scaling::default();
        for Heads { elements, count, earlier_choices, .. } in &self.heads {
            let part = |center: &f64| center / (*earlier_choices).max(1) as f64;
            for _ in 0..*count {
                levels.center.extend(actions.center[elements.clone()].iter().map(part));
                levels.scale.extend(&actions.scale[elements.clone()]);
            }
        }
        let scalings = [levels, Scaling::identity(self.map.option_count())];
        let networks = [&self.leveller, &self.scorer].into_iter().zip(scalings);
        Trainee(
            networks.filter_map(|(network, outputs)| Some((network.as_ref()?, outputs))).collect(),
        )
    }

    /// The same weights, but with levels that make these `proposals` in every state.
    pub fn proposing(&self, weights: &[f64], proposals: &[f64]) -> Vec<f64> {
        let fixed = Scaling { center: proposals.into(), scale: vec![0.0; proposals.len()] };
        let mut weights = weights.to_vec();
        if let Some((leveller, outputs)) =
            self.trainee(&fixed).0.first().filter(|_| self.map.has_levels())
        {
            leveller.set_output_scaling(&mut weights, outputs);
        }
        weights
    }

    /// The decision of networks that see these `inputs`.
    pub fn decide_on(&self, inputs: Expr, now: Situation, nudge: Nudge, mode: Mode) -> Decided {
        let levels = self.leveller.as_ref().map(|network| {
            let ([center, scale], raw) =
                (network.output_scaling(self.bank), network.raw(self.bank, inputs));
            let raw = if matches!(mode, Mode::Trained | Mode::TrainedLoosely) {
                raw.binary(Binary::ClipGradient, gradient_limit())
            } else {
                raw
            };
            [center + scale * raw, scale]
        });
        let nudges = nudge.by_action(now.model);
        let scores = self.scorer.is_some().then(|| self.scores(inputs) + nudge.scores);
        self.map.decide(now, &Outputs { heads: &self.heads, levels, nudges, scores }, mode)
    }

    /// The score of each option: the logarithm of its weight in a softmax.
    ///
    /// # Panics
    /// If the model has no choice.
    pub fn scores(&self, inputs: Expr) -> Expr {
        let scorer = self.scorer.as_ref().expect("the model has a choice");
        // At a boundary between options they cost the same, so moving the state across it gains nothing.
        scorer.raw(self.bank, inputs.stop_gradient()) * SCORE_GAIN
    }
}

impl Decider for Controller {
    fn weight_count(&self) -> usize {
        self.networks().map(Network::end).max().unwrap_or(0)
    }

    fn decide(&self, now: Situation, nudge: Nudge, mode: Mode) -> Decided {
        self.decide_on(now.observed(), now, nudge, mode)
    }
}

struct Outputs<'a> {
    heads: &'a [Heads],
    /// Every head's proposal and scale.
    levels: Option<[Expr; 2]>,
    nudges: Vec<Expr>,
    scores: Option<Expr>,
}

impl Wishes for Outputs<'_> {
    fn scores(&self, options: Range<usize>) -> Expr {
        self.scores.expect("the model has a choice").slice(options)
    }

    fn level(&self, action: usize, picked: &[Expr]) -> [Expr; 2] {
        let Heads { ref elements, first_output, count, .. } = self.heads[action];
        let own =
            |all: Expr| split(all.slice(first_output..all.len()), vec![elements.len(); count]);
        let [proposals, scales] = self.levels.expect("the model has a level").map(own);
        let proposal = match picked {
            [] => proposals[0],
            _ => picked
                .iter()
                .flat_map(|picks| picks.elements())
                .zip(proposals)
                .map(|(pick, head)| pick * head)
                .sum(),
        };
        [proposal + self.nudges[action], scales[0]]
    }
}
