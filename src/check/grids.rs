//! Finds the state elements that take values on a grid.
//!
//! Fixed lots, counts and regimes put a state on a grid, and the value of neighbouring points can
//! then differ like the teeth of a saw. A smooth network cannot follow that, but a table can.

use costate_sdk::Definition;
use serde::{Deserialize, Serialize};

use super::{jumps::steered_states, pilot::Pilot};
use crate::dynamics::ActionMap;

pub(super) const MOST_GRIDS: usize = 4;
const MOST_CELLS: usize = 1024;
/// The cells of one grid, over all dates.
const CELL_BUDGET: usize = 4_000_000;
/// A value must recur about this often for its element to count as discrete.
const RECURRENCE: usize = 8;

/// Evenly spaced values of one state element.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Grid {
    /// The element's position in the state vector.
    pub element: usize,
    /// The first value.
    pub low: f64,
    /// The distance between values.
    pub step: f64,
    /// The number of values.
    pub cells: usize,
    /// If choices move the element, the fewest cells that it moves by.
    pub lot: Option<usize>,
}

/// The grids of the elements that no level moves, as a table has no slope to steer by. A context
/// has none: its rows recur as a grid's points do, and a table would learn them by heart.
pub(super) fn find(model: &Definition, map: &ActionMap, pilot: &Pilot) -> Vec<Grid> {
    let steered_by = |levels: bool| {
        let steered = steered_states(model, |action| map.is_level(action) == levels);
        model
            .true_states()
            .iter()
            .zip(steered)
            .flat_map(|(state, steered)| vec![steered; state.len])
    };
    let free =
        steered_by(true).zip(steered_by(false)).enumerate().filter(|&(_, (by_level, _))| !by_level);
    let most_cells = most_cells(model);
    let grids =
        free.filter_map(|(element, (_, is_chosen))| grid(element, is_chosen, pilot, most_cells));
    grids.take(MOST_GRIDS).collect()
}

pub(super) fn most_cells(model: &Definition) -> usize {
    MOST_CELLS.min(CELL_BUDGET / model.horizon)
}

fn grid(element: usize, is_chosen: bool, pilot: &Pilot, most_cells: usize) -> Option<Grid> {
    let Pilot { states, steps, .. } = pilot;
    let mut values: Vec<f64> = states.rows().map(|row| row[element]).collect();
    values.sort_by(f64::total_cmp);
    let (low, range) = (*values.first()?, values.last()? - values.first()?);
    values.dedup_by(|later, earlier| *later - *earlier <= 1e-9 * range);
    if values.len() < 3 || values.len() * RECURRENCE > states.count() {
        return None;
    }
    let gap = values.windows(2).map(|pair| pair[1] - pair[0]).fold(range, f64::min);
    let step = gap.max(range / (most_cells - 1) as f64);
    let moves = steps.iter().map(|taken| (taken.next[element] - taken.state[element]).abs());
    let least = moves.map(|by| (by / step).round() as usize).filter(|&cells| cells > 0).min();
    let lot = is_chosen.then_some(least.unwrap_or(1));
    Some(Grid { element, low, step, cells: (range / step).round() as usize + 1, lot })
}
