//! What a round trains on, given the outcomes of the policy before it.

use super::outcomes::Outcomes;
use crate::risk::{Loss, Risk};

/// The thresholds that are tried across a round's range.
const CANDIDATES: usize = 17;
/// A range is narrow if it spans no more than this many spreads of the total.
const NARROW: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Aim {
    /// The range of how far below zero the excess starts.
    pub offsets: [f64; 2],
    pub loss: Loss,
}

impl Aim {
    /// A wide range, mostly below the plain policy's quantile, which caring for the tail lowers.
    pub fn first(plain: &Outcomes) -> Self {
        let width = plain.spread.max(plain.threshold - plain.mean);
        Self::over(plain, [plain.threshold - width, plain.threshold + width / 2.0])
    }

    /// A narrower range about the best `offset` of this one, and the quantile that it led to. If
    /// that offset is at an end, the range reaches further on that side.
    pub fn next(self, best: &Outcomes, offset: f64) -> Self {
        let width = self.offsets[1] - self.offsets[0];
        let [below, above] = self
            .ends_at(offset)
            .map(|is_at_end| (best.spread / 4.0).max(width * if is_at_end { 1.5 } else { 0.1 }));
        let (low, high) = (offset.min(best.threshold), offset.max(best.threshold));
        Self::over(best, [low - below, high + above])
    }

    /// Whether `offset` lies inside a range that is narrow enough to tell its outcomes apart.
    pub fn has_found(self, best: &Outcomes, offset: f64) -> bool {
        let is_narrow = self.offsets[1] - self.offsets[0] <= NARROW * best.spread;
        is_narrow && self.ends_at(offset) == [false; 2]
    }

    /// Evenly spaced offsets over the range.
    pub fn candidates(self) -> impl Iterator<Item = f64> {
        let [low, high] = self.offsets;
        let count = if low < high { CANDIDATES } else { 1 };
        (0..count).map(move |index| low + (high - low) * index as f64 / (CANDIDATES - 1) as f64)
    }

    fn ends_at(self, offset: f64) -> [bool; 2] {
        let step = (self.offsets[1] - self.offsets[0]) / (CANDIDATES - 1) as f64;
        self.offsets.map(|end| (offset - end).abs() < step / 2.0)
    }

    fn over(outcomes: &Outcomes, offsets: [f64; 2]) -> Self {
        let tail = |level: f64, weight| {
            let reach = offsets[1] - offsets[0];
            Self { offsets, loss: Loss::Tail { share: 1.0 - level, reach, weight } }
        };
        match outcomes.learnable {
            Risk::Cvar(level) => tail(level, 1.0),
            Risk::MeanCvar(level, weight) => tail(level, weight),
            // A threshold only scales an exponential, so no policy depends on it.
            Risk::Entropic(gamma) => Self {
                offsets: [0.0; 2],
                loss: Loss::Exponential { gamma, center: outcomes.threshold },
            },
        }
    }
}
