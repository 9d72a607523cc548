//! The integrator that the simulator and its port share.

use std::ops::{Add, Mul};

/// One unit of time in ten Runge-Kutta steps, on numbers or on symbols.
pub fn integrate<T>(mut x: T, slope: impl Fn(T) -> T) -> T
where
    T: Copy + Add<Output = T> + Mul<f64, Output = T>,
{
    let h = 0.1;
    for _ in 0..10 {
        let k1 = slope(x);
        let k2 = slope(x + k1 * (h / 2.0));
        let k3 = slope(x + k2 * (h / 2.0));
        let k4 = slope(x + k3 * h);
        x = x + (k1 + k2 * 2.0 + k3 * 2.0 + k4) * (h / 6.0);
    }
    x
}
