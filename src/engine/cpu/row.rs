//! The unit of data: one number for each sample of a tile.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use fearless_simd::SimdFloatElement;

/// The samples in a tile. In float32 that is four AVX-512 vectors, and a layer of 128 such rows
/// stays in the first-level cache.
pub const TILE: usize = 64;

/// One element of a value, for every sample of a tile. It is aligned to cache lines.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Row<T>(pub [T; TILE]);

/// The widest SIMD vector of `T` that the instruction set `S` has.
pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Pod + Send + Sync + Into<f64> {
    /// The bits of the mantissa that are stored.
    const MANTISSA_BITS: u32;
    /// The bias of the exponent.
    const BIAS: f64;
    /// The gap between 1 and the next number.
    const EPSILON: f64 = 1.0 / (1_u64 << Self::MANTISSA_BITS) as f64;

    /// The nearest number to `value`.
    fn of(value: f64) -> Self;

    /// Rows as one run of numbers.
    fn flat(rows: &[Row<Self>]) -> &[Self];

    /// Rows as one run of numbers to change.
    fn flat_mut(rows: &mut [Row<Self>]) -> &mut [Self];
}

macro_rules! real {
    ($real:ty) => {
        impl Real for $real {
            const MANTISSA_BITS: u32 = <$real>::MANTISSA_DIGITS - 1;
            const BIAS: f64 = (<$real>::MAX_EXP - 1) as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn flat(rows: &[Row<Self>]) -> &[Self] {
                bytemuck::cast_slice(rows)
            }

            #[inline(always)]
            fn flat_mut(rows: &mut [Row<Self>]) -> &mut [Self] {
                bytemuck::cast_slice_mut(rows)
            }
        }

        #[allow(unsafe_code)]
        // SAFETY: a row is an array of floats, for which zero bits are a value.
        unsafe impl Zeroable for Row<$real> {}

        #[allow(unsafe_code)]
        // SAFETY: the array's size is a multiple of the alignment, so a row has no padding, and
        // any bits are a float.
        unsafe impl Pod for Row<$real> {}
    };
}

real!(f32);
real!(f64);

impl<T: Real> Row<T> {
    /// The same number for every sample.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; TILE])
    }

    /// `count` rows of zeros.
    pub fn zeros(count: usize) -> Vec<Self> {
        vec![Self::splat(T::of(0.0)); count]
    }
}

impl<T> Deref for Row<T> {
    type Target = [T; TILE];

    #[inline(always)]
    fn deref(&self) -> &[T; TILE] {
        &self.0
    }
}

impl<T> DerefMut for Row<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; TILE] {
        &mut self.0
    }
}
