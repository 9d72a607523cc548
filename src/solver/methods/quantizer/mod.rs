//! Optimal quadratic quantizers of a model's noise, by Lloyd's algorithm.
//!
//! A point is a value of the noises' standard variables. Most laws are linear in those, so one
//! quantizer serves whatever their parameters are. A finite law is its own.

mod lloyd;

use costate_sdk::{
    Definition,
    model::{Law, Noise},
};

use crate::{Error, Result, dynamics::Standard};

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

/// One element of the noise.
enum Axis<'a> {
    Finite(Vec<f64>),
    Continuous(&'a Noise),
    /// The rows of a history, which stand for this many dimensions, and their number if it is fixed.
    Rows(u32, Option<f64>),
}

/// A quantizer of all the model's noise, or advice if it has too many dimensions.
pub fn quantize(model: &Definition) -> Result<Vec<Point>> {
    let axes: Vec<Axis> = model
        .noises
        .iter()
        .flat_map(|noise| (0..Standard::of(noise).1).map(|_| axis(model, noise)))
        .collect();
    let (mut outcomes, mut dimensions) = (1_usize, 0);
    for axis in &axes {
        match axis {
            Axis::Finite(weights) => outcomes = outcomes.saturating_mul(weights.len()),
            Axis::Continuous(_) => dimensions += 1,
            Axis::Rows(columns, _) => dimensions += *columns as usize,
        }
    }
    let count = points_per_axis(dimensions, outcomes)?;
    let factors = axes.iter().map(|axis| match axis {
        Axis::Finite(weights) => Ok((0..)
            .zip(weights)
            .map(|(i, &weight)| Point { at: vec![f64::from(i)], weight })
            .collect()),
        Axis::Continuous(noise) => scalar(model, noise, count),
        Axis::Rows(columns, rows) => Ok(strata(count.pow(*columns), *rows)),
    });
    let grid = product(factors.collect::<Result<Vec<_>>>()?.into_iter());
    let is_normal =
        |noise: &Noise| matches!(noise.law, Law::Normal { .. } | Law::CorrelatedNormal { .. });
    let points = if dimensions > 1 && model.noises.iter().all(is_normal) {
        lloyd::refine(grid)
    } else {
        grid
    };
    Ok(points.into_iter().filter(|point| point.weight > 0.0).collect())
}

fn axis<'a>(model: &Definition, noise: &'a Noise) -> Axis<'a> {
    match &noise.law {
        Law::Finite { probabilities, .. } => Axis::Finite(probabilities.clone()),
        // The probabilities of these two vary, so the program multiplies them in.
        Law::Categorical { weights } => Axis::Finite(vec![1.0; model.graph[*weights].len]),
        Law::Bernoulli { .. } => Axis::Finite(vec![1.0; 2]),
        Law::Resampled { count, .. } => {
            Axis::Rows(noise.len.min(POINTS_PER_AXIS.len()) as u32, model.graph.constant(*count))
        }
        _ => Axis::Continuous(noise),
    }
}

/// The middle row of each of `count` equal parts of a history, whose rows are sorted by their first
/// column. A history of no more `rows` than that is its own quantizer.
fn strata(count: usize, rows: Option<f64>) -> Vec<Point> {
    let count = rows.map_or(count, |rows| count.min(rows as usize));
    let weight = 1.0 / count as f64;
    (0..count).map(|part| Point { at: vec![(part as f64 + 0.5) * weight], weight }).collect()
}

/// The optimal quantizer of one element of a continuous noise.
fn scalar(model: &Definition, noise: &Noise, count: usize) -> Result<Vec<Point>> {
    let sigma = match noise.law {
        Law::LogNormal { sigma, .. } => model.graph.constant(sigma).filter(|&sigma| sigma > 0.0),
        _ => None,
    };
    match (Standard::of(noise).0, sigma) {
        (Standard::StudentT(freedom), _) if freedom <= 2.0 => Err(Error::Unsupported(format!(
            "hybrid-laterq cannot quantize `{}`, whose variance is infinite: use hybrid-now or nncontpi",
            noise.name
        ))),
        (standard, Some(sigma)) => {
            let sample = lloyd::sample(standard)?.into_iter().map(|z| (sigma * z).exp()).collect();
            let to_standard = |point: Point| Point { at: vec![point.at[0].ln() / sigma], ..point };
            Ok(lloyd::of_sample(sample, count).into_iter().map(to_standard).collect())
        }
        (Standard::Normal, None) => Ok(lloyd::normal(count)),
        (standard, None) => Ok(lloyd::of_sample(lloyd::sample(standard)?, count)),
    }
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
