//! Which options of a choice are open.
//!
//! An option is open if it meets the requirements that it completes, and if the later choices can
//! then meet the rest. With few later choices, every completion is tried. With many, the tries are
//! those that set the choices before some *cut* to their highest open option, and the others to their
//! lowest. One of those completes any limit on a sum or a count that has a completion.
//!
//! With very many, only the first choice tries every cut. Each later one tries both ends, and the cuts
//! near the one that completed the choice before it, so it meets no dead end either.

use costate_sdk::{Definition, Expr, graph::NodeId, model::Role};

use super::{ActionMap, Form, Mode, Situation, actions::settle};

/// The most completions that are tried exhaustively.
const MOST_COMPLETIONS: usize = 16;
/// With more later choices than this, only cuts near the last are tried, as all would take cubic time.
const MOST_CUTS: usize = 24;
/// How far those are from it, in order of preference.
const NEARBY: [f64; 5] = [0.0, -1.0, 1.0, -2.0, 2.0];

pub struct Feasibility<'a> {
    now: Situation<'a>,
    map: &'a ActionMap,
    rules: Vec<Rule>,
    /// The choice that was asked about last, and for each of its options a cut that completes it.
    last: Option<(usize, Expr)>,
}

/// A value for each later choice. Its cut counts the model's choices from the first.
struct Completion {
    values: Vec<Expr>,
    cut: Expr,
}

/// A requirement that some choice bears on.
struct Rule {
    met: NodeId,
    /// The declared actions that it uses, in order.
    actions: Vec<usize>,
    last_choice: usize,
}

/// About the elements that one decision computes to see whether later choices can complete it.
pub fn feasibility_work(model: &Definition) -> usize {
    let options = model.actions.iter().map(|action| action.options().len()).filter(|&n| n > 0);
    let tries = options.clone().count().saturating_sub(1).min(NEARBY.len() + 2);
    let needed = model.graph.needed_by(model.requirements.iter().map(|rule| rule.met));
    let nodes = model.graph.iter().filter(|(id, _)| needed[id.index()]);
    options.sum::<usize>() * tries * nodes.map(|(_, node)| node.len).sum::<usize>()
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
        let rules = now.model.requirements.iter().filter_map(|r| rule(r.met)).collect();
        Self { now, map, rules, last: None }
    }

    /// A 1 or 0 for each option of the choice that follows the `earlier` actions. Choices must be asked
    /// about in order.
    pub fn allowed(&mut self, earlier: &[Expr]) -> Expr {
        let choice = earlier.len();
        let own: Vec<&Rule> = self.rules.iter().filter(|rule| rule.last_choice == choice).collect();
        let ahead: Vec<&Rule> = (self.rules.iter())
            .filter(|rule| rule.last_choice > choice && rule.actions.len() > 1)
            .collect();
        let nothing = || vec![Completion { values: Vec::new(), cut: 0.0.into() }];
        let completions = if ahead.is_empty() { nothing() } else { self.completions(earlier) };
        let (mut is_met, mut completes, mut cuts) = (Vec::new(), Vec::new(), Vec::new());
        for value in self.values(choice) {
            let actions = [earlier, &[value]].concat();
            let tries = completions.iter().map(|later| self.meets(&ahead, &actions, &later.values));
            let tries = Expr::concat(tries);
            is_met.push(self.meets(&own, &actions, &completions[0].values));
            completes.push(tries.largest());
            cuts.push(Expr::concat(completions.iter().map(|it| it.cut)).pick(tries.argmax()));
        }
        self.last = (!ahead.is_empty()).then(|| (choice, Expr::concat(cuts)));
        let is_met = Expr::concat(is_met);
        let both = is_met * Expr::concat(completes);
        both.largest().gt(0.0).select(both, is_met)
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

    /// What to try for the choices after the one that follows the `earlier` actions.
    fn completions(&self, earlier: &[Expr]) -> Vec<Completion> {
        let choices = (0..self.map.0.len()).filter(|&i| !self.map.is_level(i));
        let (settled, later): (Vec<usize>, Vec<usize>) = choices.partition(|&i| i <= earlier.len());
        let count = later.iter().fold(1, |n: usize, &i| n.saturating_mul(self.values(i).len()));
        let ends: Vec<[Expr; 2]> = later.iter().map(|&i| self.open_ends(i)).collect();
        if count <= MOST_COMPLETIONS {
            return self.combinations(&later, ends);
        }
        let at = |k: usize| Completion {
            values: ends.iter().enumerate().map(|(i, ends)| ends[usize::from(i < k)]).collect(),
            cut: ((settled.len() + k) as f64).into(),
        };
        let Some((before, cuts)) = self.last.filter(|_| later.len() > MOST_CUTS) else {
            return (0..=later.len()).map(at).collect();
        };
        let last = cuts.pick(earlier[before] - self.values(before)[0]);
        let [lows, highs] = [0, 1].map(|side| Expr::concat(ends.iter().map(|ends| ends[side])));
        let near = |by: f64| {
            let cut = (last + by).clamp(settled.len() as f64, (settled.len() + later.len()) as f64);
            let is_high = Expr::positions(later.len()).lt(cut - settled.len() as f64);
            Completion { values: is_high.select(highs, lows).elements().collect(), cut }
        };
        NEARBY.into_iter().map(near).chain([0, later.len()].map(at)).collect()
    }

    /// Every combination of the `later` choices' values. One that a choice's own rules shut is replaced
    /// by the nearest of the `ends` that they leave.
    fn combinations(&self, later: &[usize], ends: Vec<[Expr; 2]>) -> Vec<Completion> {
        let all = later.iter().zip(ends).fold(vec![Vec::new()], |starts, (&i, [low, high])| {
            let values: Vec<Expr> =
                self.values(i).iter().map(|value| value.clamp(low, high)).collect();
            starts
                .iter()
                .flat_map(|start| values.iter().map(|&value| [&start[..], &[value]].concat()))
                .collect()
        });
        all.into_iter().map(|values| Completion { values, cut: 0.0.into() }).collect()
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
