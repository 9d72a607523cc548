//! Comparisons, and the choice between two values that replaces `if`.

use std::ops::{BitAnd, BitOr, Not};

use super::Expr;
use crate::graph::{Binary, Op};

/// A truth value per element. Combine conditions with `&`, `|` and `!`.
#[derive(Clone, Copy, Debug)]
pub struct Condition(pub(super) Expr);

impl Condition {
    /// `yes` where the condition holds, and `no` elsewhere. The value not taken may be NaN or
    /// infinite: it affects neither the result nor its gradient.
    #[track_caller]
    pub fn select(self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr::record(Op::Select(self.0.id(), yes.into().id(), no.into().id()), 0)
    }

    /// 1 where the condition holds, and 0 elsewhere.
    pub fn indicator(self) -> Expr {
        self.0
    }

    /// Whether it holds for any element.
    #[track_caller]
    pub fn any(self) -> Self {
        Self(self.0.largest())
    }

    /// Whether it holds for every element.
    #[track_caller]
    pub fn all(self) -> Self {
        Self(self.0.smallest())
    }
}

/// Comparisons, element by element.
impl Expr {
    /// This < `other`.
    #[track_caller]
    pub fn lt(self, other: impl Into<Self>) -> Condition {
        Condition(self.binary(Binary::Less, other))
    }

    /// This ≤ `other`.
    #[track_caller]
    pub fn le(self, other: impl Into<Self>) -> Condition {
        Condition(self.binary(Binary::LessOrEqual, other))
    }

    /// This > `other`.
    #[track_caller]
    pub fn gt(self, other: impl Into<Self>) -> Condition {
        other.into().lt(self)
    }

    /// This ≥ `other`.
    #[track_caller]
    pub fn ge(self, other: impl Into<Self>) -> Condition {
        other.into().le(self)
    }

    /// This = `other`, exactly.
    #[track_caller]
    pub fn eq(self, other: impl Into<Self>) -> Condition {
        Condition(self.binary(Binary::Equal, other))
    }

    /// `low` ≤ this ≤ `high`.
    #[track_caller]
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Condition {
        self.ge(low) & self.le(high)
    }
}

impl BitAnd for Condition {
    type Output = Self;

    #[track_caller]
    fn bitand(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

impl BitOr for Condition {
    type Output = Self;

    #[track_caller]
    fn bitor(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }
}

impl Not for Condition {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self(1.0 - self.0)
    }
}
