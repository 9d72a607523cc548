//! The `cpu` engine: takes 64 samples at a time through a whole program while they are in cache.
//!
//! A value is a run of [`Row`](row::Row)s, one per element, with a lane per sample, so that every
//! operation is plain SIMD. The instruction set is chosen when the engine starts. A [`Function`]
//! can also run a single sample, with a lane per element.

mod arena;
mod brief;
mod cell;
mod elementwise;
mod function;
mod kernel;
mod machine;
mod math;
mod product;
mod random;
mod row;
mod runner;
mod single;
mod tables;
mod update;

use std::{num::NonZeroUsize, sync::Arc};

use fearless_simd::Level;
pub use function::{Arguments, Function};
pub use random::{Stream, variates};
use rayon::{ThreadPool, ThreadPoolBuilder};
pub(crate) use row::TILE;
use runner::CpuRunner;
pub(crate) use runner::MAX_SHARDS;

use super::{Device, Engine, Precision, Runner};
use crate::{Error, Result, priority::lower_priority, program::Program};

/// The engine, with the threads of one job.
pub struct CpuEngine {
    threads: Arc<ThreadPool>,
    level: Level,
}

impl CpuEngine {
    /// An engine with this many threads, or one per core, and the best instruction set there is.
    pub fn new(threads: Option<NonZeroUsize>) -> Result<Self> {
        Self::with_level(threads, Level::new())
    }

    /// An engine that uses a given instruction set.
    pub fn with_level(threads: Option<NonZeroUsize>, level: Level) -> Result<Self> {
        let threads = ThreadPoolBuilder::new()
            .num_threads(threads.map_or(0, NonZeroUsize::get))
            .thread_name(|index| format!("costate-cpu-{index}"))
            .start_handler(|_| lower_priority())
            .build()
            .map_err(Error::internal)?;
        Ok(Self { threads: Arc::new(threads), level })
    }
}

impl Engine for CpuEngine {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn load(&self, program: &Program, precision: Precision) -> Result<Box<dyn Runner>> {
        let (threads, level) = (Arc::clone(&self.threads), self.level);
        Ok(match precision {
            Precision::Float32 => Box::new(CpuRunner::<f32>::new(program, threads, level)),
            Precision::Float64 => Box::new(CpuRunner::<f64>::new(program, threads, level)),
        })
    }
}
