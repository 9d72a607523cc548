//! Sums the shards' gradients and takes the optimiser's step, in one pass.

use fearless_simd::{Level, dispatch, prelude::*};

use super::{
    elementwise::{lanes, load, store},
    row::{Real, Row, TILE, Vector},
};
use crate::engine::Update;

/// The running means of the gradient and of its square, for a row's worth of weights.
pub type Moments<T> = [Row<T>; 2];

/// Updates `weights`, whose gradient is the sum over `shards` of their rows from `first_row` on.
pub fn apply<T: Real>(
    level: Level,
    update: &Update,
    (weights, moments): (&mut [T], &mut [Moments<T>]),
    shards: &[Vec<Row<T>>],
    first_row: usize,
) {
    dispatch!(level, simd => {
        for (index, (weights, moments)) in weights.chunks_mut(TILE).zip(moments).enumerate() {
            let steps = steps(simd, update, moments, shards, first_row + index);
            for (weight, &step) in weights.iter_mut().zip(steps.iter()) {
                *weight += step;
            }
        }
    });
}

#[inline(always)]
fn steps<S: Simd, T: Real>(
    simd: S,
    update: &Update,
    [means, squares]: &mut Moments<T>,
    shards: &[Vec<Row<T>>],
    row: usize,
) -> Row<T> {
    let mut steps = Row::splat(T::of(0.0));
    for lane in lanes::<S, T>() {
        let mut gradient = Vector::<S, T>::splat(simd, T::of(0.0));
        for shard in shards {
            gradient += load::<S, T>(simd, &shard[row][lane..]);
        }
        gradient *= T::of(update.scale);
        let mean = load::<S, T>(simd, &means[lane..])
            .mul_add(T::of(update.momentum), gradient * T::of(1.0 - update.momentum));
        let square = load::<S, T>(simd, &squares[lane..])
            .mul_add(T::of(update.decay), gradient * gradient * T::of(update.gain));
        store::<S, T>(mean, &mut means[lane..]);
        store::<S, T>(square, &mut squares[lane..]);
        let step = mean * T::of(-update.rate) / (square.sqrt() + T::of(update.epsilon));
        store::<S, T>(step, &mut steps[lane..]);
    }
    steps
}
