//! How much arithmetic a program does. Unlike its time, that is the same on every run.

use costate_sdk::graph::{Binary, Graph, NodeId, Op, Unary};

use super::{Program, Spread, Stage, When};

/// What an operation on one element costs the `cpu` engine, in multiply-adds of a matrix product.
const PLAIN: usize = 4;
const TRANSCENDENTAL: usize = 20;
/// For one that has no SIMD form.
const SCALAR: usize = 60;

/// The cost of one sample, in multiply-adds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    once: f64,
    per_date: f64,
}

impl Work {
    /// The cost of `samples` samples, over this many dates.
    pub fn of(self, samples: usize, dates: usize) -> f64 {
        samples as f64 * (self.once + self.per_date * dates as f64)
    }
}

impl Program {
    /// Roughly what it costs to run.
    pub fn work(&self) -> Work {
        let mut work = Work::default();
        for stage in &self.stages {
            let is_loop = matches!(stage.when, When::Forward | When::BackToSecond);
            *(if is_loop { &mut work.per_date } else { &mut work.once }) += of_stage(stage) as f64;
        }
        work
    }
}

fn of_stage(stage: &Stage) -> usize {
    let graph = &stage.graph;
    let needed = graph.needed_by(stage.roots());
    let nodes = graph.iter().filter(|(id, _)| needed[id.index()]).map(|(id, _)| of_node(graph, id));
    let terms = stage.terms.iter().map(|term| match term.spread {
        Spread::Vector => PLAIN * graph[term.values].len,
        Spread::Outer(right) => graph[term.values].len * graph[right].len,
        Spread::Row(..) => SCALAR * graph[term.values].len,
    });
    nodes.chain(terms).sum()
}

fn of_node(graph: &Graph, id: NodeId) -> usize {
    let len = graph[id].len;
    match graph[id].op {
        Op::Scalar(_) | Op::Vector(_) | Op::Slice(..) | Op::Unary(Unary::StopGradient, _) => 0,
        Op::Product(_, x) => len * graph[x].len,
        Op::Reduce(_, x) => PLAIN * graph[x].len,
        Op::Lookup(..) | Op::Embed(..) | Op::Search(..) => SCALAR * len,
        Op::Binary(Binary::Pow | Binary::Atan2, ..) => SCALAR * len,
        Op::Unary(Unary::NormalCdf | Unary::NormalQuantile, _) => SCALAR * len,
        Op::Unary(Unary::Neg | Unary::Abs | Unary::Floor | Unary::SiluSlope, _) => PLAIN * len,
        Op::Unary(..) => TRANSCENDENTAL * len,
        _ => PLAIN * len,
    }
}
