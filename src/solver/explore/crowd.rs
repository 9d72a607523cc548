//! Keeps the training states from piling up in one place.

use std::collections::HashSet;

use crate::{solver::tuning::CROWD, statistics::Samples};

/// Exploration can drive most paths into one absorbing state, such as ruin, and leave nothing to
/// learn from. If one state holds a crowd, half of its paths are put back in other, `earlier` states.
pub fn thin_crowd(states: &mut Samples, earlier: &Samples) {
    let witnesses: Vec<&[f64]> = states.rows().step_by((states.count() / 64) | 1).collect();
    let copies = |state: &&[f64]| witnesses.iter().filter(|other| other == &state).count();
    let Some(crowded) = witnesses
        .iter()
        .copied()
        .max_by_key(copies)
        .filter(|state| copies(state) * CROWD > witnesses.len())
    else {
        return;
    };
    let crowded = crowded.to_vec();
    let elsewhere = earlier.rows().filter(|&state| state != crowded).cycle();
    let crowd = states.rows_mut().filter(|state| *state == crowded);
    crowd.step_by(2).zip(elsewhere).for_each(|(state, other)| state.copy_from_slice(other));
}

/// With no noise, copies of a state teach nothing, while the few paths that saved a resource die out.
/// So every other copy is moved to one of the distinct states, in turn.
pub fn spread_copies(states: &mut Samples) {
    let (all, mut seen) = (states.clone(), HashSet::new());
    let is_new: Vec<bool> =
        all.rows().map(|row| seen.insert(bytemuck::cast_slice::<_, u64>(row))).collect();
    let distinct = all.rows().zip(&is_new).filter(|it| *it.1).cycle();
    let copies = states.rows_mut().zip(&is_new).filter(|it| !it.1).step_by(2);
    copies.zip(distinct).for_each(|((copy, _), (other, _))| copy.copy_from_slice(other));
}
