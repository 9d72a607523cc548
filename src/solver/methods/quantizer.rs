//! Optimal quadratic quantizers of a model's noise, by Lloyd's algorithm.
//!
//! A point is a value of the standard numbers behind the noise. Normal and uniform noises are
//! linear in those, so one quantizer serves whatever their parameters are. A finite law is its own.

use std::f64::consts::TAU;

use costate_sdk::{Definition, graph::Unary, model::Law};

use crate::{
    Error, Result,
    dynamics::variates_of,
    engine::{
        Draw, Purpose,
        cpu::{Stream, variates},
    },
    program::Variate,
};

/// The points along each axis to start from, for one continuous dimension, two, and so on. With
/// more dimensions, any affordable quantizer loses a large share of the variance.
const POINTS_PER_AXIS: [usize; 4] = [32, 8, 6, 4];
const MAX_POINTS: usize = 1024;

/// A value of the standard numbers, and the probability of its cell.
#[derive(Clone, Debug)]
pub struct Point {
    pub at: Vec<f64>,
    pub weight: f64,
}

/// A quantizer of all the model's noise, or advice if it has too many dimensions.
pub fn quantize(model: &Definition) -> Result<Vec<Point>> {
    // The finite axes and the continuous ones, each with its position among the standard numbers.
    let (mut finite, mut continuous) = (Vec::new(), Vec::new());
    for noise in &model.noises {
        let needs = variates_of(noise);
        for _ in 0..needs.len {
            let position = finite.len() + continuous.len();
            match &noise.law {
                Law::Finite { probabilities, .. } => finite.push((position, probabilities)),
                _ => continuous.push((position, needs.kind)),
            }
        }
    }
    let outcomes = finite.iter().fold(1, |count: usize, (_, p)| count.saturating_mul(p.len()));
    let per_axis = points_per_axis(continuous.len(), outcomes)?;
    let kinds: Vec<Variate> = continuous.iter().map(|&(_, kind)| kind).collect();
    let factors = finite.iter().map(|(_, probabilities)| finite_points(probabilities));
    let points = product([joint(&kinds, per_axis)].into_iter().chain(factors));

    let positions = continuous.iter().map(|axis| axis.0).chain(finite.iter().map(|axis| axis.0));
    let reorder = |Point { at, weight }| {
        let mut ordered = at.clone();
        positions.clone().zip(at).for_each(|(position, value)| ordered[position] = value);
        Point { at: ordered, weight }
    };
    Ok(points.into_iter().filter(|point| point.weight > 0.0).map(reorder).collect())
}

fn points_per_axis(dimensions: usize, outcomes: usize) -> Result<usize> {
    let most = POINTS_PER_AXIS.get(dimensions.saturating_sub(1)).copied().unwrap_or(0);
    let fits = |count: &usize| count.pow(dimensions as u32).saturating_mul(outcomes) <= MAX_POINTS;
    (4..=most).rev().find(fits).ok_or_else(|| {
        let finite =
            if outcomes > 1 { format!(" and {outcomes} finite outcomes") } else { String::new() };
        Error::Unsupported(format!(
            "hybrid-laterq quantizes noise of at most {} continuous dimensions, in at most \
             {MAX_POINTS} points, but this model's has {dimensions} dimensions{finite}: use \
             hybrid-now or nncontpi, which sample the noise",
            POINTS_PER_AXIS.len()
        ))
    })
}

/// The middle of each outcome's share of the unit interval.
fn finite_points(probabilities: &[f64]) -> Vec<Point> {
    let mut end = 0.0;
    let point = |&weight| {
        end += weight;
        Point { at: vec![end - weight / 2.0], weight }
    };
    probabilities.iter().map(point).collect()
}

/// Every combination of independent factors' points.
fn product(factors: impl Iterator<Item = Vec<Point>>) -> Vec<Point> {
    let pair = |a: &Point, b: &Point| Point {
        at: [&a.at[..], &b.at].concat(),
        weight: a.weight * b.weight,
    };
    factors.fold(vec![Point { at: Vec::new(), weight: 1.0 }], |points, factor| {
        points.iter().flat_map(|a| factor.iter().map(move |b| pair(a, b))).collect()
    })
}

/// A quantizer of independent standard numbers: the grid of each one's own, refined together.
fn joint(kinds: &[Variate], per_axis: usize) -> Vec<Point> {
    let grid = product(kinds.iter().map(|&kind| scalar(kind, per_axis)));
    if kinds.len() < 2 || kinds.contains(&Variate::Uniform) { grid } else { refine(grid) }
}

/// The optimal quantizer of one standard number, with exact cell means.
fn scalar(kind: Variate, count: usize) -> Vec<Point> {
    let middles = (0..count).map(|i| (i as f64 + 0.5) / count as f64);
    if kind == Variate::Uniform {
        return middles.map(|at| Point { at: vec![at], weight: 1.0 / count as f64 }).collect();
    }
    // Optimal points are dense as the cube root of the density, which is a normal of variance 3.
    let mut points: Vec<f64> =
        middles.map(|p| 3_f64.sqrt() * Unary::NormalQuantile.apply(p)).collect();
    let mut weights = Vec::new();
    for _ in 0..4 * count * count {
        let inner = points.windows(2).map(|pair| (pair[0] + pair[1]) / 2.0);
        let edges = [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]);
        let edges: Vec<(f64, f64)> =
            edges.map(|x| (Unary::NormalCdf.apply(x), (-x * x / 2.0).exp() / TAU.sqrt())).collect();
        weights = edges.windows(2).map(|cell| cell[1].0 - cell[0].0).collect();
        points =
            edges.windows(2).zip(&weights).map(|(cell, p)| (cell[0].1 - cell[1].1) / p).collect();
    }
    points.into_iter().zip(weights).map(|(at, weight)| Point { at: vec![at], weight }).collect()
}

/// Lloyd's iterations for a standard normal vector, on a fixed sample. The grid is symmetric about
/// the origin and is kept so, which makes the quantizer's mean exactly zero.
fn refine(mut points: Vec<Point>) -> Vec<Point> {
    const SAMPLES: usize = 1 << 15;
    let (len, count) = (points[0].at.len(), points.len());
    let draw = Draw { seed: 0, purpose: Purpose::Training, iteration: 0 };
    let sample = variates(
        Stream { draw, variate: Variate::Normal, stream: 0, date: 0 },
        0,
        SAMPLES * len,
        1,
    );
    let sample: Vec<f64> = sample.into_iter().map(f64::from).collect();
    for _ in 0..30 {
        let mut cells = vec![Point { at: vec![0.0; len], weight: 0.0 }; count];
        for x in sample.chunks(len) {
            let distance =
                |point: &Point| point.at.iter().zip(x).map(|(p, x)| (p - x).powi(2)).sum::<f64>();
            let distances = points.iter().map(distance).enumerate();
            let nearest =
                distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index);
            for (cell, sign) in [(nearest, 1.0), (count - 1 - nearest, -1.0)] {
                cells[cell].weight += 1.0;
                cells[cell].at.iter_mut().zip(x).for_each(|(sum, x)| *sum += sign * x);
            }
        }
        for (point, cell) in points.iter_mut().zip(cells) {
            point.weight = cell.weight / (2 * SAMPLES) as f64;
            if cell.weight > 0.0 {
                point.at = cell.at.iter().map(|sum| sum / cell.weight).collect();
            }
        }
    }
    points
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For points that are their cells' means, the distortion is the variance that they lose.
    fn distortion(points: &[Point]) -> f64 {
        let energy = |point: &Point| point.weight * point.at.iter().map(|x| x * x).sum::<f64>();
        points[0].at.len() as f64 - points.iter().map(energy).sum::<f64>()
    }

    #[test]
    fn normal_quantizers_reach_the_optimal_distortion() {
        let optimal =
            [(2, 0.3633802), (4, 0.1174818), (8, 0.0345478), (16, 0.0095010), (32, 0.0025047)];
        for (count, expected) in optimal {
            let actual = distortion(&scalar(Variate::Normal, count));
            assert!((actual - expected).abs() < 1e-7, "{count} points: {actual}");
        }
    }

    #[test]
    fn a_joint_quantizer_is_centered_and_beats_the_grid() {
        let points = joint(&[Variate::Normal; 2], 8);
        assert!((points.iter().map(|point| point.weight).sum::<f64>() - 1.0).abs() < 1e-12);
        assert!(points.iter().map(|point| point.weight * point.at[0]).sum::<f64>().abs() < 1e-12);
        let sample = variates(
            Stream {
                draw: Draw { seed: 1, purpose: Purpose::Evaluation, iteration: 0 },
                variate: Variate::Normal,
                stream: 0,
                date: 0,
            },
            0,
            200_000,
            1,
        );
        let error = |x: &[f32]| {
            let to = |point: &Point| {
                (point.at[0] - f64::from(x[0])).hypot(point.at[1] - f64::from(x[1]))
            };
            points.iter().map(to).fold(f64::INFINITY, f64::min).powi(2)
        };
        let measured = sample.chunks(2).map(error).sum::<f64>() / 100_000.0;
        assert!(measured < 0.97 * 2.0 * 0.0345478, "{measured}");
    }
}
