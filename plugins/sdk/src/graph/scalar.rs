//! The element-wise operations, and their meaning on plain numbers.

use std::f64::consts::{SQRT_2, TAU};

use serde::{Deserialize, Serialize};

/// Declares an enum of operations with a list of all its variants, so that no test can miss one.
macro_rules! operations {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            /// Every operation of this kind.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

operations! {
    /// A function of one number.
    Unary {
        /// -x.
        Neg,
        /// |x|.
        Abs,
        /// The square root.
        Sqrt,
        /// e to the power x.
        Exp,
        /// The natural logarithm.
        Ln,
        /// The sine.
        Sin,
        /// The cosine.
        Cos,
        /// The hyperbolic tangent.
        Tanh,
        /// 1 / (1 + exp(-x)).
        Sigmoid,
        /// x times its sigmoid.
        Silu,
        /// The derivative of [`Silu`](Self::Silu).
        SiluSlope,
        /// The largest whole number that is at most x.
        Floor,
        /// The standard normal distribution function.
        NormalCdf,
        /// The inverse of [`NormalCdf`](Self::NormalCdf).
        NormalQuantile,
        /// x itself, with no gradient.
        StopGradient,
        /// Zero, with a surrogate gradient that keeps an output near the bound that clamps it. The
        /// operand is how far past the bound the output lies.
        Tether,
    }
}

operations! {
    /// A function of two numbers. Comparisons give 1 or 0, and 0 where an operand is NaN.
    Binary {
        /// a + b.
        Add,
        /// a - b.
        Sub,
        /// a · b.
        Mul,
        /// a / b.
        Div,
        /// a to the power b.
        Pow,
        /// The smaller, or NaN if either is.
        Min,
        /// The larger, or NaN if either is.
        Max,
        /// The angle of the point (b, a).
        Atan2,
        /// a < b.
        Less,
        /// a ≤ b.
        LessOrEqual,
        /// a = b.
        Equal,
        /// a · b, but zero if either is zero, whatever the other. The chain rule multiplies with
        /// it, so that NaN and infinity in a branch not taken stay out of gradients.
        Chain,
        /// a itself, with its gradient limited to ±b, and zero in place of NaN.
        ClipGradient,
    }
}

impl Unary {
    /// The result on a plain number, which every engine must match.
    pub fn apply(self, x: f64) -> f64 {
        let sigmoid = || 1.0 / (1.0 + (-x).exp());
        match self {
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Ln => x.ln(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tanh => x.tanh(),
            Self::Sigmoid => sigmoid(),
            Self::Silu => x * sigmoid(),
            Self::SiluSlope => sigmoid() + x * sigmoid() * (1.0 - sigmoid()),
            Self::Floor => x.floor(),
            Self::NormalCdf => normal_cdf(x),
            Self::NormalQuantile => normal_quantile(x),
            Self::StopGradient => x,
            Self::Tether => 0.0,
        }
    }
}

impl Binary {
    /// The result on plain numbers, which every engine must match.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Chain if a == 0.0 || b == 0.0 => 0.0,
            Self::Mul | Self::Chain => a * b,
            Self::ClipGradient => a,
            Self::Div => a / b,
            Self::Pow => a.powf(b),
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Atan2 => a.atan2(b),
            Self::Less => f64::from(a < b),
            Self::LessOrEqual => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
        }
    }
}

fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

fn normal_quantile(p: f64) -> f64 {
    if p > 0.5 {
        return -normal_quantile(1.0 - p);
    }
    if p == 0.0 {
        return f64::NEG_INFINITY;
    }
    // Abramowitz and Stegun's formula 26.2.22 is within 0.003, and each of Halley's steps triples
    // the correct digits.
    let t = (-2.0 * p.ln()).sqrt();
    let guess = (2.30753 + 0.27061 * t) / (1.0 + t * (0.99229 + 0.04481 * t)) - t;
    (0..2).fold(guess, |x, _| {
        let newton = (normal_cdf(x) - p) * TAU.sqrt() / (-0.5 * x * x).exp();
        x - newton / (1.0 + 0.5 * x * newton)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_normal_quantile_inverts_the_distribution_function() {
        assert!((normal_quantile(0.975) - 1.959_963_984_540_054).abs() < 1e-14);
        for p in [1e-300, 1e-12, 0.001, 0.3, 0.5, 0.9] {
            assert!((normal_cdf(normal_quantile(p)) / p - 1.0).abs() < 1e-10, "at {p}");
        }
        assert_eq!(normal_quantile(1.0), f64::INFINITY);
        assert!(normal_quantile(1.5).is_nan());
    }
}
