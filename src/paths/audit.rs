//! Whole paths in one launch: true costs, with an account of coverage and broken constraints.

use costate_sdk::{Expr, model::Sense};

use super::stage::{Stage, Turn};
use crate::{
    dynamics::{Tilt, Walker, split},
    program::{Rollout, Scope},
    statistics::{Samples, Weighted},
};

/// What happened on consecutive paths.
#[derive(Clone, Debug)]
pub struct Outcomes {
    pub(super) sense: Sense,
    pub(super) rows: Samples,
}

/// What happened on one path.
#[derive(Clone, Copy, Debug)]
pub struct Outcome<'r> {
    /// The discounted total, in the model's sense. It has no penalties in it.
    pub total: f64,
    /// The decisions taken before the episode ended.
    pub steps: u64,
    /// Those that a policy took in a state that its training did not cover.
    pub outside: u64,
    /// Its likelihood ratio, which is 1 unless the simulation is tilted.
    pub weight: f64,
    tallies: &'r [f64],
}

/// How one path broke one constraint.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    /// The steps that broke it.
    pub steps: u64,
    /// The sum of their breaches.
    pub sum: f64,
    /// The largest.
    pub worst: f64,
}

impl Outcomes {
    /// Each path's total, in order.
    pub fn totals(&self) -> Vec<f64> {
        self.iter().map(|path| path.total).collect()
    }

    /// A quantity on each path, with the path's weight.
    pub fn weighted(&self, quantity: impl Fn(Outcome) -> f64) -> Weighted {
        self.iter().map(|path| (quantity(path), path.weight)).collect()
    }

    /// Each path, in order.
    pub fn iter(&self) -> impl Iterator<Item = Outcome<'_>> + Clone {
        self.rows.rows().map(|row| Outcome {
            total: self.sense.report(row[0]),
            steps: row[1] as u64,
            outside: row[2] as u64,
            weight: row[3].exp(),
            tallies: &row[4..],
        })
    }
}

impl Outcome<'_> {
    /// A tally for each constraint of the simulated model.
    pub fn breaches(&self) -> impl Iterator<Item = Tally> {
        self.tallies.chunks(3).map(|row| Tally { steps: row[0] as u64, sum: row[1], worst: row[2] })
    }
}

/// The path whose output [`Outcomes`] reads. A forbidden action makes its total NaN.
pub(super) struct Audit<'s, 'a>(pub &'s Stage<'a>);

impl Audit<'_, '_> {
    fn tally_len(&self) -> usize {
        3 + 3 * self.0.world.constraints.len()
    }

    fn resume(&self, scope: &Scope, carried: Expr) -> (Walker<'_>, Vec<Expr>) {
        let parts = split(carried, [Walker::width(&self.0.world), self.tally_len()]);
        (Walker::resume(&self.0.world, scope, parts[0], Tilt::NONE), parts[1].elements().collect())
    }
}

impl Rollout for Audit<'_, '_> {
    fn carried_len(&self) -> usize {
        Walker::width(&self.0.world) + self.tally_len()
    }

    fn start(&self, scope: &Scope) -> Expr {
        Expr::concat([Walker::begin(self.0.start(scope)), Expr::from(0.0).repeat(self.tally_len())])
    }

    fn step(&self, scope: &Scope, carried: Expr, _: bool) -> (Expr, Expr) {
        let (walker, tallies) = self.resume(scope, carried);
        let (now, is_live) = (walker.now, walker.weight.gt(0.0));
        let Turn { action, step, out_of_bounds, ratio } = self.0.turn(scope, now);
        let mut carried = vec![
            walker.after(&step),
            tallies[0] + is_live.indicator(),
            tallies[1] + is_live.select(self.0.player.outside(now), 0.0),
            tallies[2] + is_live.select(ratio.ln(), 0.0),
        ];
        for (&breach, tally) in step.breaches.iter().zip(tallies[3..].chunks(3)) {
            let breach = is_live.select(breach, 0.0);
            carried.extend([
                tally[0] + breach.gt(0.0).indicator(),
                tally[1] + breach,
                tally[2].max(breach),
            ]);
        }
        let is_allowed = (now.unmet(action) + out_of_bounds).eq(0.0);
        (Expr::concat(carried), walker.count(is_allowed.select(step.cost, f64::NAN)))
    }

    fn end(&self, scope: &Scope, carried: Expr) -> Expr {
        let (walker, tallies) = self.resume(scope, carried);
        Expr::concat([walker.count(walker.now.terminal_cost())].into_iter().chain(tallies))
    }
}
