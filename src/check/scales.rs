//! Finds the size of each action before there is any policy.
//!
//! The pilot holds one action at a random constant offset, at sizes from 1e-9 to 1e9, on common
//! noise. The size at which the better of ±offset gains most over doing nothing is the size that
//! matters. It depends on no unit, and on no constant in the cost.

use std::{num::NonZeroUsize, ops::Range};

use costate_sdk::{Definition, graph::NodeId};

use super::Scaling;
use crate::{
    Result,
    dynamics::Paths,
    engine::{
        Draw, Engine, Launch, Precision, Purpose, Runner,
        cpu::{CpuEngine, Stream, variates},
    },
    program::{Builder, Variate},
    statistics::Moments,
};

const PATHS: usize = 128;
/// A box this many times wider than the size that matters is a formality, and says nothing.
const LOOSE_BOX: f64 = 50.0;

/// What the pilot found.
pub struct Pilot {
    pub actions: Scaling,
    /// As [`Controller::open_bounds`](super::Controller::open_bounds).
    pub open_bounds: Vec<[bool; 2]>,
}

pub fn run(model: &Definition, seed: u64, threads: Option<NonZeroUsize>) -> Result<Pilot> {
    let mut trial = Trial::new(model, seed, threads)?;
    let boxes = boxes_at_start(model)?;
    let middle = |&[low, high]: &[f64; 2]| Some((low + high) / 2.0).filter(|x| x.is_finite());
    let mut center: Vec<f64> = boxes.iter().map(|ends| middle(ends).unwrap_or(0.0)).collect();
    let (mut scale, mut open_bounds) = (Vec::new(), Vec::new());
    for action in &model.actions {
        let elements = scale.len()..scale.len() + action.len;
        for i in elements.clone() {
            center[i] = 0_f64.max(boxes[i][0]).min(boxes[i][1]);
        }
        let size = trial.size_that_matters(&center, &elements)?;
        for i in elements.clone() {
            let ([low, high], size) =
                (boxes[i], size.filter(|&size| size * LOOSE_BOX < boxes[i][1] - boxes[i][0]));
            match (size, middle(&boxes[i])) {
                (None, Some(middle)) if high > low => {
                    center[i] = middle;
                    scale.push((high - low) / 2.0);
                }
                _ => {
                    let size = size.unwrap_or(1.0);
                    center[i] = center[i].max(low + size / 2.0).min(high - size / 2.0);
                    scale.push(size);
                }
            }
        }
        let [low, high] = [action.low, action.high].map(|end| model.graph.constant(end));
        let bounded = |end: Option<f64>| end.is_none_or(f64::is_finite);
        open_bounds.push([
            bounded(low) && trial.breaks_at(&center, &elements, f64::NEG_INFINITY)?,
            bounded(high) && trial.breaks_at(&center, &elements, f64::INFINITY)?,
        ]);
    }
    Ok(Pilot { actions: Scaling { center, scale }, open_bounds })
}

/// Each action element's bounds in the start state, with earlier actions as near zero as can be.
fn boxes_at_start(model: &Definition) -> Result<Vec<[f64; 2]>> {
    let (start, mut action, mut boxes) = (model.start(), vec![0.0; model.action_len()], Vec::new());
    for declared in &model.actions {
        let values = model.interpret(0, &start, Some(&action), None)?;
        let element = |end: NodeId, i: usize| values[end.index()][i % model.graph[end].len];
        for i in 0..declared.len {
            let (low, high) = (element(declared.low, i), element(declared.high, i));
            action[boxes.len()] = 0_f64.max(low).min(high);
            boxes.push([low, high]);
        }
    }
    Ok(boxes)
}

/// Paths on common noise, each with a constant action. Having no networks, they are cheap enough
/// for the CPU in float64, whatever the job runs on.
struct Trial {
    runner: Box<dyn Runner>,
    launch: Launch,
    start: Vec<f64>,
    directions: Vec<f32>,
}

impl Trial {
    fn new(model: &Definition, seed: u64, threads: Option<NonZeroUsize>) -> Result<Self> {
        let (states, actions) = (model.state_len(), model.action_len());
        let paths = Paths::single(model, |scope, now, _| {
            now.clamp(scope.input().slice(states..states + actions))
        });
        let program = Builder::new(&[], states + actions).total(&paths)?;
        let draw = Draw { seed, purpose: Purpose::Training, iteration: 0 };
        let stream = Stream { draw, variate: Variate::Normal, stream: u32::MAX, date: 0 };
        Ok(Self {
            runner: CpuEngine::new(threads)?.load(&program, Precision::Float64)?,
            launch: Launch::new(0..model.horizon, PATHS, draw),
            start: model.start(),
            directions: variates(stream, 0, PATHS, actions),
        })
    }

    /// The smallest size that gains nearly as much as any, if one gains at all.
    fn size_that_matters(&mut self, base: &[f64], elements: &Range<usize>) -> Result<Option<f64>> {
        let idle = self.totals(base, elements, |_| 0.0)?;
        let mut costs = Vec::new();
        for size in (-18..=18).map(|half_decades| 10_f64.powf(f64::from(half_decades) / 2.0)) {
            let up = self.totals(base, elements, |direction| size * direction)?;
            let down = self.totals(base, elements, |direction| -size * direction)?;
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
    fn breaks_at(&mut self, base: &[f64], elements: &Range<usize>, end: f64) -> Result<bool> {
        let inside = failures(&self.totals(base, elements, |_| 0.0)?);
        Ok(failures(&self.totals(base, elements, |_| end)?) > inside.min(PATHS - 1))
    }

    /// Each path's total cost, with `offset` of a random direction added to these elements.
    fn totals(
        &mut self,
        base: &[f64],
        elements: &Range<usize>,
        offset: impl Fn(f64) -> f64,
    ) -> Result<Vec<f64>> {
        let mut inputs = Vec::new();
        for path in 0..PATHS {
            inputs.extend(&self.start);
            inputs.extend(base.iter().enumerate().map(|(i, base)| match elements.contains(&i) {
                true => base + offset(self.directions[i * PATHS + path].into()),
                false => *base,
            }));
        }
        self.runner.set_inputs(&inputs)?;
        self.runner.run(&self.launch)
    }
}

fn failures(totals: &[f64]) -> usize {
    totals.iter().filter(|total| !total.is_finite()).count()
}

/// The mean of the finite totals, if most are.
fn finite_mean(totals: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let finite = Moments::of(totals.filter(|total| total.is_finite()));
    (finite.count() as usize > PATHS / 2).then(|| finite.mean())
}
