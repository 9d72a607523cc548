//! Which options of a choice are open.
//!
//! An option is open if it meets the requirements that it completes, and if the later choices can
//! then meet the rest. With few later choices, every completion is tried. With many, the tries are
//! those that set the first k of them to their highest open option and the others to their lowest.
//! That is linear in their number, and finds a completion for any limit on a sum or a count that
//! has one. The next choice tries the rest of the same completions, so it meets no dead end.

use costate_sdk::{Expr, graph::NodeId, model::Role};

use super::{ActionMap, Form, Mode, Situation, actions::settle};

/// The most completions that are tried exhaustively.
const MOST_COMPLETIONS: usize = 16;

pub struct Feasibility<'a> {
    now: Situation<'a>,
    map: &'a ActionMap,
    rules: Vec<Rule>,
}

/// A requirement that some choice bears on.
struct Rule {
    met: NodeId,
    /// The declared actions that it uses, in order.
    actions: Vec<usize>,
    last_choice: usize,
}

impl<'a> Feasibility<'a> {
    pub fn new(now: Situation<'a>, map: &'a ActionMap) -> Self {
        let rule = |met: NodeId| {
            let used = now.model.inputs_of([met]);
            let actions: Vec<usize> =
                (0..map.0.len()).filter(|&i| used.contains(&Role::Action(i))).collect();
            let last_choice = actions.iter().copied().rfind(|&action| !map.is_level(action))?;
            Some(Rule { met, actions, last_choice })
        };
        Self {
            now,
            map,
            rules: now.model.requirements.iter().filter_map(|r| rule(r.met)).collect(),
        }
    }

    /// A 1 or 0 for each option of the choice that follows the `earlier` actions.
    pub fn allowed(&self, earlier: &[Expr]) -> Expr {
        let choice = earlier.len();
        let own: Vec<&Rule> = self.rules.iter().filter(|rule| rule.last_choice == choice).collect();
        let ahead: Vec<&Rule> = (self.rules.iter())
            .filter(|rule| rule.last_choice > choice && rule.actions.len() > 1)
            .collect();
        let completions =
            if ahead.is_empty() { vec![Vec::new()] } else { self.completions(choice) };
        let (own, ahead): (Vec<Expr>, Vec<Expr>) = (self.values(choice).into_iter())
            .map(|value| {
                let actions = [earlier, &[value]].concat();
                let tries = completions.iter().map(|later| self.meets(&ahead, &actions, later));
                let completes = tries.reduce(Expr::max).expect("there is a completion");
                (self.meets(&own, &actions, &completions[0]), completes)
            })
            .unzip();
        let (own, both) = (Expr::concat(own.clone()), Expr::concat(own) * Expr::concat(ahead));
        both.largest().gt(0.0).select(both, own)
    }

    /// Whether the rules hold when the choices after `actions` take the `later` values, and later
    /// levels are as near zero as they can be.
    fn meets(&self, rules: &[&Rule], actions: &[Expr], later: &[Expr]) -> Expr {
        let (mut actions, mut later) = (actions.to_vec(), later.iter().copied());
        let needed =
            rules.iter().flat_map(|rule| rule.actions.last()).max().map_or(0, |last| last + 1);
        while actions.len() < needed {
            actions.push(match self.map.0[actions.len()] {
                Form::Options { first, .. } => later.next().unwrap_or_else(|| first.into()),
                Form::Level { .. } => settle(
                    self.now,
                    &actions,
                    [0.0, 1.0].map(Expr::from),
                    [false; 2],
                    Mode::Relaxed,
                ),
            });
        }
        let roots: Vec<NodeId> = rules.iter().map(|rule| rule.met).collect();
        self.now
            .call(&roots, &actions, &[])
            .into_iter()
            .reduce(Expr::min)
            .unwrap_or_else(|| 1.0.into())
    }

    /// The values to try for the choices after `choice`.
    fn completions(&self, choice: usize) -> Vec<Vec<Expr>> {
        let later: Vec<usize> =
            (choice + 1..self.map.0.len()).filter(|&i| !self.map.is_level(i)).collect();
        let count = later.iter().fold(1, |n: usize, &i| n.saturating_mul(self.values(i).len()));
        let ends: Vec<[Expr; 2]> = later.iter().map(|&i| self.open_ends(i)).collect();
        if count > MOST_COMPLETIONS {
            let pattern =
                |k| ends.iter().enumerate().map(|(i, ends)| ends[usize::from(i < k)]).collect();
            return (0..=later.len()).map(pattern).collect();
        }
        // A value that the choice's own rules shut is replaced by the nearest end that they leave.
        later.iter().zip(ends).fold(vec![Vec::new()], |starts, (&i, [low, high])| {
            let values: Vec<Expr> =
                self.values(i).iter().map(|value| value.clamp(low, high)).collect();
            starts
                .iter()
                .flat_map(|start| values.iter().map(|&value| [&start[..], &[value]].concat()))
                .collect()
        })
    }

    /// The lowest and highest option that the rules on this choice alone leave open.
    fn open_ends(&self, choice: usize) -> [Expr; 2] {
        let alone: Vec<&Rule> = self.rules.iter().filter(|rule| rule.actions == [choice]).collect();
        let values = self.values(choice);
        let prefer = |other: Expr, &value: &Expr| {
            self.meets(&alone, &vec![value; choice + 1], &[]).gt(0.0).select(value, other)
        };
        [values.iter().rev().fold(values[0], prefer), values.iter().fold(values[0], prefer)]
    }

    fn values(&self, choice: usize) -> Vec<Expr> {
        let Form::Options { first, count } = self.map.0[choice] else { return Vec::new() };
        (0..count).map(|option| Expr::from(first + option as f64)).collect()
    }
}
