//! Programs: takes symbolic losses and simulations, and gives what an engine runs.
//!
//! A graph is straight-line code for one sample. A program adds the little that it lacks: stages
//! that loop over dates, registers that carry values between them, weights indexed by date, random
//! draws, and sums of gradients over samples. Time is an input, so no loop over dates is unrolled.

mod builder;
mod derivative;
mod gradient;
mod rollout;
mod work;

use std::ops::Range;

pub use builder::{Builder, Scope};
use costate_sdk::{
    Expr,
    graph::{Graph, NodeId},
};
pub use gradient::{Gradient, differentiate};
pub use rollout::Rollout;
pub use work::Work;

/// The bank of weights that gradients are taken for.
pub const TRAINED: usize = 0;

/// Stages that each sample passes through, in order.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The lists of weights that graphs address.
    pub banks: Vec<Storage>,
    /// Values that a sample keeps from stage to stage.
    pub registers: Vec<Storage>,
    /// How many numbers a sample reads.
    pub input_len: usize,
    /// How many numbers a sample gives.
    pub output_len: usize,
    /// The code.
    pub stages: Vec<Stage>,
}

/// Room for one vector, or for one at each date.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// The length of the vector.
    pub len: usize,
    /// Whether each date has its own.
    pub dated: bool,
}

/// A graph, the dates that it runs at, and what becomes of its results.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The dates.
    pub when: When,
    /// The computation.
    pub graph: Graph,
    /// What each input slot of the graph reads.
    pub sources: Vec<Source>,
    /// Registers to write once the whole graph has run, with their values.
    pub keeps: Vec<(usize, NodeId)>,
    /// The sample's output.
    pub output: Option<NodeId>,
    /// What the stage adds to the gradient of the [`TRAINED`] bank at its date.
    pub terms: Vec<Term>,
}

/// Which of a launch's dates a stage runs at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// The first.
    First,
    /// Each, in order.
    Forward,
    /// The one after the last.
    End,
    /// Each but the first, latest first.
    BackToSecond,
}

/// What an input slot of a stage reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The current date.
    Date,
    /// The sample's input.
    Input,
    /// A register.
    Register(usize),
    /// Random numbers. A stream gives the same ones to each stage that reads it at one date.
    Random(Variate, u32),
}

/// A kind of random number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variate {
    /// Uniform on (0, 1), and symmetric about ½.
    Uniform,
    /// Standard normal.
    Normal,
}

/// A part of a gradient, which the engine sums over samples.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    /// Where in the weights the part begins.
    pub offset: usize,
    /// The numbers to add.
    pub values: NodeId,
    /// How they are laid out there.
    pub spread: Spread,
}

/// How a term's values are laid out among the weights. `V` stands for a second value.
#[derive(Clone, Copy, Debug)]
pub enum Spread<V = NodeId> {
    /// As they are.
    Vector,
    /// As their outer product with this vector, with a row per value.
    Outer(V),
    /// As the row at this index, of a matrix with this many rows.
    Row(V, usize),
}

impl<V> Spread<V> {
    /// The same layout, with the second value in another form.
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Spread<W> {
        match self {
            Self::Vector => Spread::Vector,
            Self::Outer(right) => Spread::Outer(convert(right)),
            Self::Row(index, rows) => Spread::Row(convert(index), rows),
        }
    }
}

impl Program {
    /// How many dates' weights a descent over `dates` changes, counting from the first.
    pub fn trained_dates(&self, dates: &Range<usize>) -> usize {
        let loops = |stage: &Stage| stage.when != When::First && !stage.terms.is_empty();
        if self.banks[TRAINED].dated && self.stages.iter().any(loops) { dates.len() } else { 1 }
    }
}

impl Variate {
    /// The equally likely opposite of a number of this kind.
    pub fn mirror(self, drawn: Expr) -> Expr {
        match self {
            Self::Uniform => 1.0 - drawn,
            Self::Normal => -drawn,
        }
    }
}

impl Storage {
    /// One vector for all dates.
    pub fn shared(len: usize) -> Self {
        Self { len, dated: false }
    }

    /// A vector for each date.
    pub fn dated(len: usize) -> Self {
        Self { len, dated: true }
    }

    /// Which of its vectors serves `date`.
    pub fn row(self, date: usize) -> usize {
        if self.dated { date } else { 0 }
    }
}

impl Stage {
    /// The nodes whose values leave the graph.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        let terms = self.terms.iter().flat_map(Term::factors);
        self.keeps.iter().map(|&(_, value)| value).chain(self.output).chain(terms)
    }
}

impl When {
    /// The dates to run at, in order.
    pub fn dates(self, all: &Range<usize>) -> impl Iterator<Item = usize> + use<> {
        let Range { start, end } = *all;
        let count = match self {
            Self::First | Self::End => 1,
            Self::Forward => all.len(),
            Self::BackToSecond => all.len().saturating_sub(1),
        };
        (0..count).map(move |i| match self {
            Self::First | Self::Forward => start + i,
            Self::End => end,
            Self::BackToSecond => end - 1 - i,
        })
    }
}

impl Term {
    /// The one or two nodes that it reads.
    pub fn factors(&self) -> impl Iterator<Item = NodeId> + use<> {
        let second = match self.spread {
            Spread::Vector => None,
            Spread::Outer(node) | Spread::Row(node, _) => Some(node),
        };
        [self.values].into_iter().chain(second)
    }
}
