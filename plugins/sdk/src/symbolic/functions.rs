//! Mathematical functions of symbols.

use super::Expr;
use crate::graph::{Binary, Reduce, Unary};

macro_rules! unary_functions {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Self {
            self.unary(Unary::$op)
        }
    )*};
}

macro_rules! binary_functions {
    ($($(#[$doc:meta])* $name:ident => $op:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, other: impl Into<Self>) -> Self {
            self.binary(Binary::$op, other)
        }
    )*};
}

/// Functions of each element.
impl Expr {
    unary_functions! {
        /// The absolute value.
        abs => Abs,
        /// The square root.
        sqrt => Sqrt,
        /// The exponential.
        exp => Exp,
        /// The natural logarithm.
        ln => Ln,
        /// The sine, of radians.
        sin => Sin,
        /// The cosine, of radians.
        cos => Cos,
        /// The hyperbolic tangent.
        tanh => Tanh,
        /// The logistic function, 1 / (1 + exp(-x)).
        sigmoid => Sigmoid,
        /// Rounds down.
        floor => Floor,
        /// The standard normal distribution function.
        normal_cdf => NormalCdf,
        /// The inverse of [`normal_cdf`](Self::normal_cdf).
        normal_quantile => NormalQuantile,
        /// The same value, which differentiation treats as a constant.
        stop_gradient => StopGradient,
    }

    binary_functions! {
        /// The smaller of each pair.
        min => Min,
        /// The larger of each pair.
        max => Max,
        /// This to the power `other`.
        pow => Pow,
        /// The angle of the point (`other`, this), in [-π, π].
        atan2 => Atan2,
    }

    /// x².
    #[track_caller]
    pub fn square(self) -> Self {
        self * self
    }

    /// A whole power, by multiplication, which is much faster than [`pow`](Self::pow).
    #[track_caller]
    pub fn powi(self, exponent: i32) -> Self {
        let (mut result, mut power) = (Self::from(1.0).repeat(self.len), self);
        let mut bits = exponent.unsigned_abs();
        while bits > 0 {
            if bits & 1 == 1 {
                result *= power;
            }
            (power, bits) = (power.square(), bits >> 1);
        }
        if exponent < 0 { 1.0 / result } else { result }
    }

    /// Limits to [`low`, `high`].
    #[track_caller]
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// Rounds up.
    #[track_caller]
    pub fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// Rounds to the nearest whole number, and halves up.
    #[track_caller]
    pub fn round(self) -> Self {
        (self + 0.5).floor()
    }

    /// -1, 0 or 1.
    #[track_caller]
    pub fn sign(self) -> Self {
        self.gt(0.0).indicator() - self.lt(0.0).indicator()
    }

    /// The tangent, of radians.
    #[track_caller]
    pub fn tan(self) -> Self {
        self.sin() / self.cos()
    }

    /// The inverse tangent.
    #[track_caller]
    pub fn atan(self) -> Self {
        self.atan2(1.0)
    }

    /// The inverse sine.
    #[track_caller]
    pub fn asin(self) -> Self {
        self.atan2((1.0 - self.square()).sqrt())
    }

    /// The inverse cosine.
    #[track_caller]
    pub fn acos(self) -> Self {
        (1.0 - self.square()).sqrt().atan2(self)
    }

    /// ln(1 + exp(x)), without overflow.
    #[track_caller]
    pub fn softplus(self) -> Self {
        let shift = self.max(0.0).stop_gradient();
        shift + ((self - shift).exp() + (-shift).exp()).ln()
    }
}

/// Functions of a whole vector.
impl Expr {
    /// The sum of the elements.
    #[track_caller]
    pub fn sum(self) -> Self {
        self.reduce(Reduce::Sum)
    }

    /// The mean of the elements.
    #[track_caller]
    pub fn mean(self) -> Self {
        self.sum() / self.len as f64
    }

    /// The inner product.
    #[track_caller]
    pub fn dot(self, other: impl Into<Self>) -> Self {
        (self * other).sum()
    }

    /// |x|², the sum of the squares.
    #[track_caller]
    pub fn norm_squared(self) -> Self {
        self.dot(self)
    }

    /// |x|, the Euclidean length.
    #[track_caller]
    pub fn norm(self) -> Self {
        self.norm_squared().sqrt()
    }

    /// The largest element.
    #[track_caller]
    pub fn largest(self) -> Self {
        self.reduce(Reduce::Max)
    }

    /// The smallest element.
    #[track_caller]
    pub fn smallest(self) -> Self {
        -(-self).largest()
    }

    /// The `count` largest elements, largest first.
    #[track_caller]
    pub fn top(self, count: usize) -> Self {
        let (mut rest, mut found) = (self, Vec::new());
        for _ in 0..count.min(self.len) {
            found.push(rest.largest());
            rest = Self::positions(self.len).eq(rest.argmax()).select(f64::NEG_INFINITY, rest);
        }
        Self::concat(found)
    }

    /// The position of the first largest element.
    #[track_caller]
    pub fn argmax(self) -> Self {
        self.reduce(Reduce::ArgMax)
    }

    /// ln Σ exp(x), without overflow.
    #[track_caller]
    pub fn log_sum_exp(self) -> Self {
        let shift = self.largest().stop_gradient();
        shift + (self - shift).exp().sum().ln()
    }
}
