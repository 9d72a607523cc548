use std::ops::{RangeFrom, RangeFull, RangeInclusive, RangeToInclusive};

use crate::Expr;

/// Closed limits on a value: `..`, `low..`, `..=high`, `low..=high`, or the pair `(low, high)`
/// where one is a number and the other a symbol. A scalar limit applies to every element.
pub trait Bounds {
    /// The lower and upper limits, infinite where there is none.
    fn limits(self) -> [Expr; 2];
}

impl<L: Into<Expr>, H: Into<Expr>> Bounds for (L, H) {
    #[track_caller]
    fn limits(self) -> [Expr; 2] {
        [self.0.into(), self.1.into()]
    }
}

impl Bounds for RangeFull {
    #[track_caller]
    fn limits(self) -> [Expr; 2] {
        (f64::NEG_INFINITY, f64::INFINITY).limits()
    }
}

impl<T: Into<Expr>> Bounds for RangeFrom<T> {
    #[track_caller]
    fn limits(self) -> [Expr; 2] {
        (self.start, f64::INFINITY).limits()
    }
}

impl<T: Into<Expr>> Bounds for RangeToInclusive<T> {
    #[track_caller]
    fn limits(self) -> [Expr; 2] {
        (f64::NEG_INFINITY, self.end).limits()
    }
}

impl<T: Into<Expr>> Bounds for RangeInclusive<T> {
    #[track_caller]
    fn limits(self) -> [Expr; 2] {
        self.into_inner().limits()
    }
}
