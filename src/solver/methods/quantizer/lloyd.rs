//! Lloyd's algorithm: move each point to the mean of its cell, until they rest.

use std::f64::consts::TAU;

use costate_sdk::{
    Expr,
    graph::{Op, Unary},
    symbolic::trace,
};

use super::Point;
use crate::{
    Result,
    dynamics::Standard,
    engine::{Draw, Purpose},
    program::Variate,
    statistics::Samples,
};

/// The quantizer of a standard normal, with exact cell means.
pub fn normal(count: usize) -> Vec<Point> {
    let middles = (0..count).map(|i| (i as f64 + 0.5) / count as f64);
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

/// An even sample of a standard variable: its values on a grid of the numbers that it is made from.
pub fn sample(standard: Standard) -> Result<Vec<f64>> {
    const SIZE: usize = 49_152;
    let (kind, each) = standard.variates();
    // A second number steps by the golden ratio, which makes the pairs a lattice.
    let quantiles = (0..SIZE).map(|i| (i as f64 + 0.5) / SIZE as f64);
    let turns = (0..SIZE).map(|i| (i as f64 * (5_f64.sqrt() - 1.0) / 2.0).fract());
    let mut numbers: Vec<f64> = quantiles.chain(turns).take(each * SIZE).collect();
    if kind == Variate::Normal {
        numbers.iter_mut().for_each(|p| *p = Unary::NormalQuantile.apply(*p));
    }
    let (graph, values) =
        trace(|| standard.sample(Expr::record(Op::Input(0), numbers.len())).id())?;
    Ok(graph.interpret(&[&numbers], &[]).swap_remove(values.index()))
}

/// The quantizer of a scalar sample.
pub fn of_sample(mut sample: Vec<f64>, count: usize) -> Vec<Point> {
    sample.sort_by(f64::total_cmp);
    let mut sums = vec![0.0];
    sample.iter().for_each(|x| sums.push(sums[sums.len() - 1] + x));
    let mut edges: Vec<usize> = (0..=count).map(|i| i * sample.len() / count).collect();
    let mean = |cell: &[usize]| (sums[cell[1]] - sums[cell[0]]) / (cell[1] - cell[0]) as f64;
    for _ in 0..4 * count * count + 100 {
        let means: Vec<f64> = edges.windows(2).map(mean).collect();
        for (i, pair) in means.windows(2).enumerate() {
            let edge = sample.partition_point(|&x| x < (pair[0] + pair[1]) / 2.0);
            edges[i + 1] = edge.clamp(edges[i] + 1, edges[i + 2] - 1);
        }
    }
    let point = |cell: &[usize]| Point {
        at: vec![mean(cell)],
        weight: (cell[1] - cell[0]) as f64 / sample.len() as f64,
    };
    edges.windows(2).map(point).collect()
}

/// Lloyd's iterations for a standard normal vector, on a fixed sample. The grid is symmetric about
/// the origin and is kept so, which makes the quantizer's mean exactly zero.
pub fn refine(mut points: Vec<Point>) -> Vec<Point> {
    const SAMPLES: usize = 1 << 15;
    let (len, count) = (points[0].at.len(), points.len());
    let draw = Draw { seed: 0, purpose: Purpose::Training, iteration: 0 };
    let sample = Samples::random(draw, Variate::Normal, SAMPLES, len);
    for _ in 0..30 {
        let mut cells = vec![Point { at: vec![0.0; len], weight: 0.0 }; count];
        for x in sample.rows() {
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
            let actual = distortion(&normal(count));
            assert!((actual - expected).abs() < 1e-7, "{count} points: {actual}");
        }
    }

    #[test]
    fn a_joint_quantizer_is_centered_and_beats_the_grid() {
        let points = refine(super::super::product([normal(8), normal(8)].into_iter()));
        assert!((points.iter().map(|point| point.weight).sum::<f64>() - 1.0).abs() < 1e-12);
        assert!(points.iter().map(|point| point.weight * point.at[0]).sum::<f64>().abs() < 1e-12);
        let draw = Draw { seed: 1, purpose: Purpose::Evaluation, iteration: 0 };
        let sample = Samples::random(draw, Variate::Normal, 100_000, 2);
        let error = |x: &[f64]| {
            let to = |point: &Point| (point.at[0] - x[0]).hypot(point.at[1] - x[1]);
            points.iter().map(to).fold(f64::INFINITY, f64::min).powi(2)
        };
        let measured = sample.rows().map(error).sum::<f64>() / 100_000.0;
        assert!(measured < 0.97 * 2.0 * 0.0345478, "{measured}");
    }

    #[test]
    fn sampled_laws_reach_their_known_optima() {
        let quantizer = |standard, count| of_sample(sample(standard).unwrap(), count);
        assert!((distortion(&quantizer(Standard::Normal, 8)) - 0.0345478).abs() < 1e-4);
        // The edge t solves t = 2·(1 - exp(-t)), and the upper point lies 1 beyond it.
        assert!((quantizer(Standard::Exponential, 2)[1].at[0] - 2.5936).abs() < 1e-3);
        assert!((quantizer(Standard::Uniform, 4)[0].at[0] - 0.125).abs() < 1e-4);
        // Two points lie at ±E|t|, which is 1 for four degrees of freedom.
        assert!((quantizer(Standard::StudentT(4.0), 2)[1].at[0] - 1.0).abs() < 0.01);
    }
}
