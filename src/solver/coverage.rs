//! What the training states cover.

use super::plan::Plan;
use crate::{
    check::Grid,
    policy::{Coverage, Lattice, Weights},
    statistics::Samples,
};

/// A tail's length is measured between the values that one state in this many lie beyond.
const TAIL: [usize; 2] = [1024, 64];
/// A range ends this many such lengths past the farthest state. That is about five deviations from
/// the mean of a normal law, further for a heavy tail, and at the bound of a state that has one.
const MARGIN: f64 = 1.5;

/// The ranges of each date's `states`, and those of the check's grids that they all keep to.
pub fn of<'s>(states: impl Iterator<Item = &'s Samples> + Clone, plan: &Plan) -> Coverage {
    let lattice = |&Grid { element, low, step, .. }| Lattice { element, origin: low, step };
    let is_kept = |it: &Lattice| states.clone().flat_map(Samples::rows).all(|row| it.holds(row));
    let lattices = plan.survey.grids.iter().map(lattice).filter(is_kept).collect();
    let ranges = states.map(|states| ranges(states, plan)).collect();
    Coverage { ranges: Weights::by_date(ranges, plan.precision), lattices }
}

/// What one date's states cover: the low end of each element, and then the high end.
fn ranges(states: &Samples, plan: &Plan) -> Vec<f64> {
    let (grids, precision) = (&plan.survey.grids, plan.precision);
    let mut ends = vec![0.0; 2 * states.width];
    for element in 0..states.width {
        // Exploration takes a stock of lots to its bounds, so no margin goes past its grid.
        let lots = grids.iter().find(|grid| grid.lot.is_some() && grid.element == element);
        let [floor, ceiling] = lots.map_or([f64::NEG_INFINITY, f64::INFINITY], |grid| {
            [grid.low, grid.low + grid.step * (grid.cells - 1) as f64]
        });
        let mut values: Vec<f64> = states.rows().map(|row| row[element]).collect();
        let low = low_end(&mut values, floor);
        values.iter_mut().for_each(|value| *value = -*value);
        let high = -low_end(&mut values, -ceiling);
        let slack = precision.slack() * low.abs().max(high.abs());
        (ends[element], ends[states.width + element]) = (low - slack, high + slack);
    }
    ends
}

/// The least of `values`, less a margin that stops at `floor`.
fn low_end(values: &mut [f64], floor: f64) -> f64 {
    let [far, near] = TAIL.map(|share| values.len() / share);
    values.select_nth_unstable_by(near, f64::total_cmp);
    values[..near].sort_unstable_by(f64::total_cmp);
    (values[0] - MARGIN * (values[near] - values[far])).max(floor).min(values[0])
}
