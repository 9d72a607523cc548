//! The grid of states that the policy is mapped on.

use serde::Serialize;

use super::guide::{Guide, Situation};

/// The most cells along an axis.
const MAX_CELLS: usize = 40;
/// The most evenly spaced points that a quantity is taken to keep to.
const MAX_POINTS: f64 = 1024.0;
/// How far an axis goes beyond the paths at each end, as a share of their range.
const MARGIN: f64 = 0.1;
/// A value that is below zero by only this share of the margin got there by rounding.
const ROUNDING: f64 = 1e-3;

/// The values that paths gave a quantity.
#[derive(Clone, Copy)]
pub struct Extent {
    low: f64,
    high: f64,
    /// The distance between the evenly spaced points that they keep to, if there are such.
    spacing: Option<f64>,
}

/// Evenly spaced values of one element of the state or context.
#[derive(Clone, Serialize)]
pub struct Axis {
    name: String,
    #[serde(skip)]
    element: usize,
    first: f64,
    step: f64,
    count: usize,
}

/// A situation, with the elements of its axes left to vary.
pub struct Slice {
    pub held: Situation,
    pub axes: Vec<Axis>,
}

impl Extent {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        let low = values.first().copied().unwrap_or(f64::INFINITY);
        let high = values.last().copied().unwrap_or(f64::NEG_INFINITY);
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        Self { low, high, spacing: spacing(values).or(is_whole.then_some(1.0)) }
    }

    pub fn varies(self) -> bool {
        self.low < self.high
    }

    /// The first value, the step and the count of a grid over it.
    fn grid(self) -> (f64, f64, usize) {
        let Self { low, high, spacing } = self;
        let gaps = (MAX_CELLS - 1) as f64;
        if let Some(spacing) = spacing.filter(|_| self.varies()) {
            let points = ((high - low) / spacing).round();
            let stride = (points / gaps).ceil();
            return (low, stride * spacing, (points / stride) as usize + 1);
        }
        let margin = if self.varies() { MARGIN * (high - low) } else { 0.5 * low.abs().max(1.0) };
        // What is never negative on the paths, such as a stock, may well have no meaning there.
        let first = if low >= -ROUNDING * margin { (low - margin).max(0.0) } else { low - margin };
        (first, (high + margin - first) / gaps, MAX_CELLS)
    }
}

/// The greatest distance of which all gaps between these rising values are multiples, if there are
/// enough of them to tell. A policy may know nothing of the states in between.
fn spacing(mut values: Vec<f64>) -> Option<f64> {
    let (low, range) = (*values.first()?, values.last()? - values.first()?);
    let rounding = range / (20.0 * MAX_POINTS);
    values.dedup_by(|later, earlier| *later - *earlier <= rounding);
    let least = values.windows(2).map(|pair| pair[1] - pair[0]).fold(range, f64::min);
    let spacings = (1..=5).map(|parts| range / (range * f64::from(parts) / least).round());
    let holds =
        |spacing: f64, gap: f64| (gap - spacing * (gap / spacing).round()).abs() <= rounding;
    let mut spacings = spacings.filter(|spacing| values.len() > 4 && range <= MAX_POINTS * spacing);
    spacings.find(|&spacing| values.iter().all(|value| holds(spacing, value - low)))
}

impl Axis {
    /// The axis of the guide's quantity at `index`, which is a state or a context.
    pub fn new(guide: &Guide, index: usize, extent: Extent) -> Self {
        let element = guide.inputs().into_iter().take_while(|&input| input != index).count();
        let (first, step, count) = extent.grid();
        Self { name: guide.quantities[index].name.clone(), element, first, step, count }
    }
}

impl Slice {
    pub fn cells(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The state and the context of a cell. The first axis runs fastest.
    pub fn at(&self, mut cell: usize) -> (Vec<f64>, Vec<f64>) {
        let mut state = self.held.vector.clone();
        for axis in &self.axes {
            state[axis.element] = axis.first + axis.step * (cell % axis.count) as f64;
            cell /= axis.count;
        }
        let context = state.split_off(self.held.state_len);
        (state, context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_is_whole_for_whole_values_and_never_a_single_point() {
        let grid = |values: &[f64]| Extent::of(values.iter().copied()).grid();
        assert_eq!(grid(&[2.0, f64::NAN, 9.0]), (2.0, 1.0, 8));
        assert_eq!(grid(&[0.0, 100.0]), (0.0, 3.0, 34));
        assert_eq!(grid(&[39.0]), (19.5, 1.0, 40));
    }

    #[test]
    fn a_grid_keeps_to_the_points_that_lots_lead_to() {
        let (first, step, count) = Extent::of([3.0, 3.2, 3.45, 3.6, 3.75, 6.0].into_iter()).grid();
        assert!((first, count) == (3.0, 31) && (step - 0.1).abs() < 1e-12, "{step}");
        assert_eq!(Extent::of((1..9).map(|k| f64::from(k).sqrt())).spacing, None);
    }
}
