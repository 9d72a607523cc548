//! From what a policy wishes to an action that the model allows.
//!
//! Options are picked by their scores. Levels are clamped or projected, not squashed, so a bound is
//! met exactly, and a loose one costs no resolution.

use std::ops::Range;

use costate_sdk::{
    Definition, Expr,
    graph::{Op, Unary},
    model::{Kind, Role, whole_limits},
};
use serde::{Deserialize, Serialize};

use super::{Situation, feasibility::Feasibility, shares};

/// The sigmoid of more than this rounds to 1 in float32.
const LARGEST_LOGIT: f64 = 12.0;
/// The share of the usual pull that [`Mode::TrainedLoosely`] keeps.
const LOOSE_PULL: f64 = 0.1;

/// How each of a model's actions is decided.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ActionMap(pub Vec<Form>);

/// How one declared action is decided.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Form {
    /// By scoring each of the values `first`, `first + 1` and so on.
    Options {
        /// The value of the first option.
        first: f64,
        /// The number of options.
        count: usize,
    },
    /// By proposing a level, which gradients can move.
    Level {
        /// Whether the model is undefined at the lower and at the upper bound, as a logarithm is at
        /// zero. The proposal is then the logarithm of the distance to it, or a logit between both.
        open: [bool; 2],
    },
}

impl Form {
    /// A level that is proposed in its own units.
    pub const DIRECT: Self = Self::Level { open: [false; 2] };
}

/// What a policy would like to do.
pub trait Wishes {
    /// The scores of these options, counting over all the model's choices.
    fn scores(&self, options: Range<usize>) -> Expr;

    /// The level proposed for a declared action, and the scale that it moves on. `picked` has a 1
    /// for each option picked so far, and a 0 for each passed over.
    fn level(&self, action: usize, picked: &[Expr]) -> [Expr; 2];
}

/// Scores and proposals that are given outright.
pub struct Given {
    /// The score of each option.
    pub scores: Expr,
    /// The proposal for each declared action, and the scale that it moves on.
    pub levels: Vec<[Expr; 2]>,
}

impl Given {
    /// Proposals that no gradient is taken of, so that their scale does not matter.
    pub fn unscaled(scores: Expr, levels: Vec<Expr>) -> Self {
        Self { scores, levels: levels.into_iter().map(|level| [level, 1.0.into()]).collect() }
    }
}

impl Wishes for Given {
    fn scores(&self, options: Range<usize>) -> Expr {
        self.scores.slice(options)
    }

    fn level(&self, action: usize, _: &[Expr]) -> [Expr; 2] {
        self.levels[action]
    }
}

/// What an action is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// For use.
    Exact,
    /// For simulations in training, where whole numbers are not rounded.
    Relaxed,
    /// Likewise, with a gradient that stays alive at the bounds.
    Trained,
    /// Likewise, with far less of that gradient. A network that serves many dates is often at a
    /// bound, and would otherwise spend itself on keeping its proposals near that bound.
    TrainedLoosely,
}

/// An action, and which options were open to it.
pub struct Decided {
    /// The action vector.
    pub action: Expr,
    /// For each choice, a 1 or 0 per option.
    pub allowed: Vec<Expr>,
    /// Likewise, with a 1 for the option that was picked.
    pub picked: Vec<Expr>,
    /// Each element's proposal before any bound or rounding, or zero if it is scored.
    pub proposed: Expr,
}

impl ActionMap {
    /// The map that scores choices, and each whole number that has at most `most_values(index)`
    /// values. Everything else is a level with closed bounds.
    pub fn new(model: &Definition, most_values: impl Fn(usize) -> usize) -> Self {
        let forms = model.actions.iter().enumerate().map(|(index, action)| {
            let ends = [action.low, action.high].map(|end| model.graph.constant(end));
            match (&action.kind, ends) {
                (Kind::Choice(options), _) => Form::Options { first: 0.0, count: options.len() },
                (Kind::Whole, [Some(first), Some(last)])
                    if action.len == 1 && last - first < most_values(index) as f64 =>
                {
                    Form::Options { first, count: (last - first) as usize + 1 }
                }
                _ => Form::DIRECT,
            }
        });
        Self(forms.collect())
    }

    /// The same map, with every proposal in its action's own units.
    pub fn closed(&self) -> Self {
        let close = |&form| match form {
            Form::Level { .. } => Form::DIRECT,
            options => options,
        };
        Self(self.0.iter().map(close).collect())
    }

    /// How each element of the action vector is decided.
    pub fn by_element(&self, model: &Definition) -> Vec<Form> {
        model.actions.iter().zip(&self.0).flat_map(|(a, &form)| vec![form; a.len]).collect()
    }

    /// For each action that is scored, where its options lie among all of them.
    pub fn choices(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let range = |form: &Form| {
            let Form::Options { count, .. } = *form else { return None };
            end += count;
            Some(end - count..end)
        };
        self.0.iter().filter_map(range).collect()
    }

    /// The number of options of all choices together.
    pub fn option_count(&self) -> usize {
        self.choices().last().map_or(0, |last| last.end)
    }

    /// A score for each option, which is the higher the nearer its value is to zero.
    pub fn idle_scores(&self, model: &Definition) -> Vec<f64> {
        let mut values_of = vec![None; model.actions.len()];
        for node in &model.graph.nodes {
            if let Op::Lookup(table, index) = node.op
                && let Op::Input(slot) = model.graph[index].op
                && let Role::Action(action) = model.inputs[slot as usize]
            {
                values_of[action].get_or_insert(&model.graph[table].values);
            }
        }
        let mut scores = Vec::new();
        for (form, values) in self.0.iter().zip(values_of) {
            let Form::Options { first, count } = *form else { continue };
            let values = values.filter(|values| values.len() == count);
            let value = |option: usize| values.map_or(first + option as f64, |it| it[option]);
            scores.extend((0..count).map(|option| -value(option).abs()));
        }
        scores
    }

    /// Whether this declared action is a level.
    pub fn is_level(&self, action: usize) -> bool {
        matches!(self.0[action], Form::Level { .. })
    }

    /// Whether any action is a level.
    pub fn has_levels(&self) -> bool {
        (0..self.0.len()).any(|action| self.is_level(action))
    }

    /// Whether any level is a whole number.
    pub fn rounds(&self, model: &Definition) -> bool {
        (0..self.0.len()).any(|index| self.is_level(index) && model.actions[index].is_whole())
    }

    /// Settles the actions in the order of their declaration, as each may limit the later ones.
    pub fn decide(&self, now: Situation, wishes: &impl Wishes, mode: Mode) -> Decided {
        let mut feasibility = Feasibility::new(now, self);
        let (mut actions, mut picked, mut allowed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut choices, mut proposed) =
            (self.choices().into_iter(), vec![0.0.into(); self.0.len()]);
        for (index, form) in self.0.iter().enumerate() {
            actions.push(match *form {
                Form::Options { first, count } => {
                    let open = feasibility.allowed(&actions);
                    let scores = wishes.scores(choices.next().expect("this is a choice"));
                    let best = open.gt(0.0).select(scores, f64::NEG_INFINITY).argmax();
                    picked.push(Expr::positions(count).eq(best).indicator());
                    allowed.push(open);
                    first + best
                }
                Form::Level { open } => {
                    let wish = wishes.level(index, &picked);
                    proposed[index] = wish[0].repeat(now.model.actions[index].len);
                    settle(now, &actions, wish, open, mode)
                }
            });
        }
        Decided { action: Expr::concat(actions), allowed, picked, proposed: Expr::concat(proposed) }
    }
}

/// The level that a proposal gives for the action after `earlier`.
pub(super) fn settle(
    now: Situation,
    earlier: &[Expr],
    [proposal, scale]: [Expr; 2],
    open: [bool; 2],
    mode: Mode,
) -> Expr {
    let action = &now.model.actions[earlier.len()];
    let proposal = proposal.repeat(action.len);
    // Zero, with a gradient that pulls a clamped proposal back to its bound.
    let tether = |excess: Expr| match mode {
        Mode::Trained => scale * (excess / scale).unary(Unary::Tether),
        Mode::TrainedLoosely => LOOSE_PULL * scale * (excess / scale).unary(Unary::Tether),
        _ => 0.0.into(),
    };
    if let Kind::Shares { total, exact, whole } = action.kind {
        let total = now.call(&[total], earlier, &[])[0].max(0.0);
        return match mode {
            Mode::Exact if whole => shares::whole(proposal, total, exact),
            _ => shares::nearest(proposal, total, exact, tether),
        };
    }
    let [low, high] = now.call(&[action.low, action.high], earlier, &[])[..] else {
        unreachable!()
    };
    let level = match open {
        [false, false] => clamp(proposal, low, high, tether),
        [true, true] => {
            low + (high - low) * proposal.clamp(-LARGEST_LOGIT, LARGEST_LOGIT).sigmoid()
        }
        [true, false] => low + distance(proposal, high - low, tether),
        [false, true] => high - distance(proposal, high - low, tether),
    };
    match mode {
        Mode::Exact if action.kind == Kind::Whole => {
            let [least, greatest] = whole_limits([low, high]);
            level.round().clamp(least, greatest)
        }
        Mode::Exact if open != [false; 2] => level.clamp(low, high),
        _ => level,
    }
}

fn clamp(proposal: Expr, low: Expr, high: Expr, tether: impl Fn(Expr) -> Expr) -> Expr {
    let level = proposal.clamp(low, high);
    if level.id() == proposal.id() {
        level
    } else {
        level + tether(proposal - level.stop_gradient())
    }
}

/// A distance from an open bound, from its logarithm.
fn distance(proposal: Expr, most: Expr, tether: impl Fn(Expr) -> Expr) -> Expr {
    let distance = proposal.exp().min(most);
    distance + distance.stop_gradient() * tether((proposal - most.ln().stop_gradient()).max(0.0))
}
