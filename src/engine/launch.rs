//! What varies from one run of a program to the next.

use std::ops::Range;

/// One run of a program.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The dates that its stages run over.
    pub dates: Range<usize>,
    /// The number of samples.
    pub samples: usize,
    /// The first sample's number among the random draws.
    pub first_sample: u32,
    /// The position of the first sample's input.
    pub first_input: usize,
    /// Which random numbers it gets.
    pub draw: Draw,
}

/// The key of a set of random numbers. Different keys give independent sets.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// The user's seed.
    pub seed: u64,
    /// What the numbers are for.
    pub purpose: Purpose,
    /// Tells apart the launches of one purpose. It must be below 2⁵⁶.
    pub iteration: u64,
}

/// What random numbers are for. No purpose ever sees the numbers of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Initial weights, training states and gradient steps.
    Training,
    /// Deciding when to stop, and which policy to keep.
    Validation,
    /// The figures that users see.
    Evaluation,
    /// The model check.
    Pilot,
}

/// One step of an optimiser. With g the gradient summed over samples and times `scale`:
///
/// ```text
/// m = momentum·m + (1 - momentum)·g
/// v = decay·v + gain·g²
/// w = w - rate·m / (√v + epsilon)
/// ```
///
/// Every optimiser is a sequence of these, so engines need to know no other.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the formulas above define them")]
pub struct Update {
    pub scale: f64,
    pub momentum: f64,
    pub decay: f64,
    pub gain: f64,
    pub rate: f64,
    pub epsilon: f64,
}

impl Draw {
    /// The half of the generator's key that is not the seed.
    pub(super) fn tag(self) -> u64 {
        self.iteration << 8 | self.purpose as u64
    }
}

impl Launch {
    /// A launch from the first sample and the first input.
    pub fn new(dates: Range<usize>, samples: usize, draw: Draw) -> Self {
        Self { dates, samples, first_sample: 0, first_input: 0, draw }
    }

    /// The same samples, in launches of at most `most`.
    pub fn parts(&self, most: usize) -> impl Iterator<Item = Self> {
        (0..self.samples).step_by(most).map(move |first| self.part(first, most))
    }

    /// At most `most` of its samples, from the one at `first` on.
    pub fn part(&self, first: usize, most: usize) -> Self {
        Self {
            samples: most.min(self.samples - first),
            first_sample: self.first_sample + first as u32,
            first_input: self.first_input + first,
            ..self.clone()
        }
    }

    /// The launch `step` steps into a descent: it has fresh random numbers and the next inputs.
    pub fn at_step(&self, step: usize) -> Self {
        Self {
            first_input: self.first_input + step * self.samples,
            draw: Draw { iteration: self.draw.iteration + step as u64, ..self.draw },
            ..self.clone()
        }
    }
}
