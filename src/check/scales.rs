//! Finds the size of each level, and which of its bounds the model is undefined at.
//!
//! A trial holds one action at a random constant offset, at sizes from 1e-9 to 1e9. The size at
//! which the better of ±offset gains most over doing nothing is the size that matters. It depends
//! on no unit, and on no constant in the cost.

use std::ops::Range;

use costate_sdk::{Definition, graph::NodeId, model::Kind};

use super::trial::{PATHS, Trial};
use crate::{
    Result,
    dynamics::{ActionMap, Form},
    statistics::{Moments, Scaling},
};

/// A box this many times wider than the size that matters is a formality, and says nothing.
const LOOSE_BOX: f64 = 50.0;

/// Opens the bounds of `map` that need it, and returns it with the scaling of each proposal.
pub fn find(trial: &mut Trial, mut map: ActionMap) -> Result<(ActionMap, Scaling)> {
    let model = trial.model;
    let boxes = boxes_at(model, &trial.starts.values[..model.state_len()])?;
    let mut levels: Vec<f64> = boxes.iter().map(|&ends| place(ends, None).0).collect();
    let mut proposals = Scaling::default();
    for (action, form) in model.actions.iter().zip(&mut map.0) {
        let elements = proposals.scale.len()..proposals.scale.len() + action.len;
        let Form::Level { open } = form else {
            proposals.center.push(0.0);
            proposals.scale.push(1.0);
            continue;
        };
        elements.clone().for_each(|i| levels[i] = 0_f64.max(boxes[i][0]).min(boxes[i][1]));
        let size = size_that_matters(trial, &levels, &elements)?;
        elements.clone().for_each(|i| levels[i] = place(boxes[i], size).0);
        for (side, end) in [f64::NEG_INFINITY, f64::INFINITY].into_iter().enumerate() {
            let is_bounded = elements.clone().all(|i| boxes[i][side].is_finite());
            let can_open = is_bounded && action.kind == Kind::Continuous;
            open[side] = can_open && breaks_at(trial, &levels, &elements, end)?;
        }
        for i in elements {
            let (center, scale) = match (*open, place(boxes[i], size)) {
                ([false, false], closed) => closed,
                ([true, true], _) => (0.0, 1.0),
                (_, (_, scale)) => (scale.ln(), 1.0),
            };
            proposals.center.push(center);
            proposals.scale.push(scale);
        }
    }
    Ok((map, proposals))
}

/// The center and scale for an element with these bounds, given the size that matters to it.
fn place([low, high]: [f64; 2], size: Option<f64>) -> (f64, f64) {
    let width = high - low;
    if width > 0.0 && width.is_finite() && size.is_none_or(|size| width <= LOOSE_BOX * size) {
        return (low + width / 2.0, width / 2.0);
    }
    let size = size.unwrap_or(1.0);
    (0_f64.min(high - size / 2.0).max(low + size / 2.0), size)
}

/// Each action element's bounds in a state, with earlier levels as near zero as can be and earlier
/// choices at their last option. A share's upper bound is twice its even part of the budget.
fn boxes_at(model: &Definition, state: &[f64]) -> Result<Vec<[f64; 2]>> {
    let (mut action, mut boxes) = (vec![0.0; model.action_len()], Vec::new());
    for declared in &model.actions {
        let values = model.interpret(0, state, Some(&action), None)?;
        let element = |end: NodeId, i: usize| values[end.index()][i % model.graph[end].len];
        for i in 0..declared.len {
            let (low, high) = (element(declared.low, i), element(declared.high, i));
            let (level, high) = match declared.kind {
                Kind::Choice(_) => (high, high),
                Kind::Shares { .. } => (low, 2.0 * high / declared.len as f64),
                _ => (0_f64.max(low).min(high), high),
            };
            action[boxes.len()] = level;
            boxes.push([low, high]);
        }
    }
    Ok(boxes)
}

/// The smallest size that gains nearly as much as any, if one gains at all.
fn size_that_matters(
    trial: &mut Trial,
    base: &[f64],
    elements: &Range<usize>,
) -> Result<Option<f64>> {
    let mut at = |size: f64| {
        trial.totals(|i, direction| {
            base[i] + if elements.contains(&i) { size * direction } else { 0.0 }
        })
    };
    let (idle, mut costs) = (at(0.0)?, Vec::new());
    for size in (-18..=18).map(|half_decades| 10_f64.powf(f64::from(half_decades) / 2.0)) {
        let (up, down) = (at(size)?, at(-size)?);
        // Leverage can gain without limit on lucky paths, while it ruins the others.
        if !costs.is_empty() && failures(&up) > failures(&idle) + PATHS / 4 {
            break;
        }
        let best = finite_mean((0..PATHS).map(|path| idle[path].min(up[path]).min(down[path])));
        costs.extend(best.map(|cost| (size, cost)));
    }
    let least = costs.iter().map(|&(_, cost)| cost).fold(f64::INFINITY, f64::min);
    let idle = finite_mean(idle.iter().copied());
    let gain = idle.map_or(0.0, |idle| idle - least);
    let found = costs.iter().find(|&&(_, cost)| cost <= least + 0.2 * gain);
    let gains = idle.is_none_or(|idle| gain > 1e-13 * idle.abs());
    // A random direction shares only 1/√n of its length with the best one.
    Ok(found.filter(|_| gains).map(|&(size, _)| size * (elements.len() as f64).sqrt()))
}

/// Whether holding these elements at the bound towards `end` makes more paths fail.
fn breaks_at(trial: &mut Trial, base: &[f64], elements: &Range<usize>, end: f64) -> Result<bool> {
    let inside = failures(&trial.totals(|i, _| base[i])?);
    let at_bound = trial.totals(|i, _| if elements.contains(&i) { end } else { base[i] })?;
    Ok(failures(&at_bound) > inside.min(PATHS - 1))
}

fn failures(totals: &[f64]) -> usize {
    totals.iter().filter(|total| !total.is_finite()).count()
}

/// The mean of the finite totals, if most are.
fn finite_mean(totals: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let finite = Moments::of(totals.filter(|total| total.is_finite()));
    (finite.count() as usize > PATHS / 2).then(|| finite.mean())
}
