//! Finds the size of each level, and which of its bounds the model is undefined at.
//!
//! A trial holds one action at a random constant offset, at sizes from 1e-9 to 1e9. The size at
//! which the better of ±offset gains most over doing nothing is the size that matters. It depends
//! on no unit, and on no constant in the cost.

use std::ops::Range;

use costate_sdk::{Definition, graph::NodeId, model::Kind};

use super::{
    Inspection,
    trial::{PATHS, Trial},
};
use crate::{
    Result,
    dynamics::{ActionMap, Form},
    statistics::{Moments, Scaling},
};

/// A box this many times wider than the size that matters is a formality, and says nothing. On a
/// longer horizon than this the ratio is the horizon, as a constant offset adds up over all of it.
const LOOSE_BOX: f64 = 50.0;
/// The scale of a proposal that is a logarithm or a logit. An offset there compounds from date to
/// date, and a larger one would spread the training states over many orders of magnitude.
const LOG_SCALE: f64 = 0.3;

/// Opens the bounds of `map` that need it, and returns it with the scaling of each proposal.
pub(super) fn find(inspection: &Inspection, mut map: ActionMap) -> Result<(ActionMap, Scaling)> {
    let (model, trial) = (inspection.model, &mut Trial::new(inspection, &map)?);
    let boxes = boxes_at(model, &trial.starts.values[..model.state_len()])?;
    let (center, scale) = boxes.iter().map(|&ends| place(model, ends, None)).unzip();
    let (mut levels, mut end) = (Scaling { center, scale }, 0);
    for (index, action) in model.actions.iter().enumerate() {
        let elements = end..end + action.len;
        end = elements.end;
        if !map.is_level(index) {
            (levels.center[elements.start], levels.scale[elements.start]) = (0.0, 1.0);
            continue;
        }
        elements.clone().for_each(|i| levels.center[i] = 0_f64.max(boxes[i][0]).min(boxes[i][1]));
        let width = elements.clone().map(|i| boxes[i][1] - boxes[i][0]).fold(0.0, f64::max);
        let size = size_that_matters(trial, &levels.center, &elements, width)?;
        elements
            .clone()
            .for_each(|i| (levels.center[i], levels.scale[i]) = place(model, boxes[i], size));
        if action.kind != Kind::Continuous {
            continue;
        }
        let is_bounded = [0, 1].map(|side| elements.clone().all(|i| boxes[i][side].is_finite()));
        let subject = Subject { inspection, map: &map, index, elements: &elements };
        let open = subject.open_bounds(trial, &levels.center, is_bounded)?;
        if open != [false; 2] {
            map.0[index] = Form::Level { open };
            *trial = Trial::new(inspection, &map)?;
            let origin = |i: usize| if open == [true; 2] { 0.0 } else { levels.scale[i].ln() };
            let origins: Vec<f64> = elements.clone().map(origin).collect();
            levels.center[elements.clone()].copy_from_slice(&origins);
            let shift = best_shift(trial, &levels.center, &elements)?.0;
            elements.for_each(|i| {
                (levels.center[i], levels.scale[i]) = (levels.center[i] + shift, LOG_SCALE)
            });
        }
    }
    Ok((map, levels))
}

/// One declared action, whose bounds are in question.
struct Subject<'a> {
    inspection: &'a Inspection<'a>,
    map: &'a ActionMap,
    index: usize,
    elements: &'a Range<usize>,
}

impl Subject<'_> {
    /// Whether more paths fail with the action on each bound than with it inside them.
    fn open_bounds(
        &self,
        trial: &mut Trial,
        base: &[f64],
        is_bounded: [bool; 2],
    ) -> Result<[bool; 2]> {
        let mut at_bounds = [0; 2];
        for side in (0..2).filter(|&side| is_bounded[side]) {
            let end = [f64::NEG_INFINITY, f64::INFINITY][side];
            let level = |i, _| if self.elements.contains(&i) { end } else { base[i] };
            at_bounds[side] = failures(&trial.totals(level)?);
        }
        if at_bounds == [0; 2] {
            return Ok([false; 2]);
        }
        // A constant amount may itself end up on a bound that moves, which a constant share cannot.
        let mut inside = failures(&trial.totals(|i, _| base[i])?);
        if inside > 0 && is_bounded == [true; 2] {
            let (mut map, mut base) = (self.map.clone(), base.to_vec());
            map.0[self.index] = Form::Level { open: [true; 2] };
            base[self.elements.clone()].fill(0.0);
            let shares = &mut Trial::new(self.inspection, &map)?;
            inside = inside.min(best_shift(shares, &base, self.elements)?.1);
        }
        Ok(at_bounds.map(|failures| failures > inside.min(PATHS - 1)))
    }
}

/// The whole number to add to these logarithms or logits that fails on the fewest paths, and then
/// costs least, with the number of those paths.
fn best_shift(trial: &mut Trial, base: &[f64], elements: &Range<usize>) -> Result<(f64, usize)> {
    let mut tried = Vec::new();
    for shift in [0, -1, 1, -2, 2, -3, 3, -4, -5, -6, -7, -8].map(f64::from) {
        let totals =
            trial.totals(|i, _| base[i] + if elements.contains(&i) { shift } else { 0.0 })?;
        let cost = finite_mean(totals.iter().copied()).unwrap_or(f64::INFINITY);
        tried.push((failures(&totals), cost, shift));
    }
    let best = tried.into_iter().min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    Ok(best.map_or((0.0, PATHS), |(failures, _, shift)| (shift, failures)))
}

fn loose_box(model: &Definition) -> f64 {
    LOOSE_BOX.max(model.horizon as f64)
}

/// The center and scale for an element with these bounds, given the size that matters to it.
fn place(model: &Definition, [low, high]: [f64; 2], size: Option<f64>) -> (f64, f64) {
    let width = high - low;
    if width > 0.0 && width.is_finite() && size.is_none_or(|size| width <= loose_box(model) * size)
    {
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
///
/// Most boxes are not loose, so the sizes near their `width` are tried before all the others.
fn size_that_matters(
    trial: &mut Trial,
    base: &[f64],
    elements: &Range<usize>,
    width: f64,
) -> Result<Option<f64>> {
    let sizes = || (-18..=18).map(|half_decades| 10_f64.powf(f64::from(half_decades) / 2.0));
    let near: Vec<f64> = sizes()
        .filter(|size| (width / (4.0 * loose_box(trial.model))..=width).contains(size))
        .collect();
    let found = match near.first() {
        Some(&least) => best_size(trial, base, elements, near)?.filter(|&size| size > least),
        None => None,
    };
    let found = match found {
        None => best_size(trial, base, elements, sizes().collect())?,
        found => found,
    };
    // A random direction shares only 1/√n of its length with the best one.
    Ok(found.map(|size| size * (elements.len() as f64).sqrt()))
}

/// The first of these rising sizes that gains nearly as much as any.
fn best_size(
    trial: &mut Trial,
    base: &[f64],
    elements: &Range<usize>,
    sizes: Vec<f64>,
) -> Result<Option<f64>> {
    let mut at = |size: f64| {
        trial.totals(|i, direction| {
            base[i] + if elements.contains(&i) { size * direction } else { 0.0 }
        })
    };
    let (idle, mut costs) = (at(0.0)?, Vec::new());
    for size in sizes {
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
    Ok(found.filter(|_| gains).map(|&(size, _)| size))
}

fn failures(totals: &[f64]) -> usize {
    totals.iter().filter(|total| !total.is_finite()).count()
}

/// The mean of the finite totals, if most are.
fn finite_mean(totals: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let finite = Moments::of(totals.filter(|total| total.is_finite()));
    (finite.count() as usize > PATHS / 2).then(|| finite.mean())
}
