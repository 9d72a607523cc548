//! Spreads the tiles of a launch over threads.
//!
//! Tiles are grouped into shards by the batch size alone. Each shard sums its own gradient, and
//! the shards are added in order, so the result does not depend on the threads.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fearless_simd::Level;
use rayon::{ThreadPool, prelude::*};

use super::{
    machine::{Inputs, Machine, Scratch},
    row::{Real, Row, TILE},
    update::{self, Moments},
};
use crate::{
    Result,
    engine::{Launch, Runner, Update},
    program::{Program, TRAINED},
};

/// More shards would keep more cores busy, but each adds a pass over the weights to every step.
pub const MAX_SHARDS: usize = 8;
/// Fewer weights than this are updated sooner than a thread can be told to do it.
const ROWS_PER_UPDATE_TASK: usize = 128;

pub struct CpuRunner<T> {
    program: Program,
    machine: Machine<T>,
    inputs: Inputs<T>,
    threads: Arc<ThreadPool>,
    /// One for each thread, so no lock is ever contended.
    scratches: Vec<Mutex<Scratch<T>>>,
    shards: Vec<Vec<Row<T>>>,
    moments: Vec<Moments<T>>,
}

impl<T: Real> CpuRunner<T> {
    pub fn new(program: &Program, threads: Arc<ThreadPool>, level: Level) -> Self {
        let machine = Machine::new(program, level);
        let scratches = (0..threads.current_num_threads()).map(|_| machine.scratch().into());
        Self {
            program: program.clone(),
            scratches: scratches.collect(),
            machine,
            inputs: Inputs::default(),
            threads,
            shards: Vec::new(),
            moments: Vec::new(),
        }
    }

    /// Makes room for each shard's gradient of `len` weights.
    fn reserve_shards(&mut self, launch: &Launch, len: usize) {
        let zero = Row::splat(T::of(0.0));
        self.shards.resize(launch.samples.div_ceil(TILE).min(MAX_SHARDS), Vec::new());
        self.shards.iter_mut().for_each(|shard| shard.resize(len.div_ceil(TILE), zero));
    }

    fn sum_gradients(&mut self, launch: &Launch) {
        let Self { machine, inputs, scratches, shards, threads, .. } = self;
        let (tiles, count) = (launch.samples.div_ceil(TILE), shards.len());
        share_out(threads, shards, 1, |shard, sums| {
            let (mut scratch, sums) = (own(scratches), T::flat_mut(&mut sums[0]));
            sums.fill(T::of(0.0));
            for tile in shard * tiles / count..(shard + 1) * tiles / count {
                machine.run_tile(&mut scratch, launch, tile, inputs, &mut [], sums);
            }
        });
    }

    fn take_step(&mut self, launch: &Launch, len: usize, update: &Update) {
        let (level, bank) = (self.machine.level, self.program.banks[TRAINED]);
        let start = bank.row(launch.dates.start) * bank.len;
        let weights =
            self.machine.banks[TRAINED][start..][..len].par_chunks_mut(ROWS_PER_UPDATE_TASK * TILE);
        let tasks = weights.zip(self.moments.par_chunks_mut(ROWS_PER_UPDATE_TASK));
        tasks.enumerate().for_each(|(index, task)| {
            update::apply(level, update, task, &self.shards, index * ROWS_PER_UPDATE_TASK);
        });
    }
}

impl<T: Real> Runner for CpuRunner<T> {
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        let (storage, bank) = (self.program.banks[bank], &mut self.machine.banks[bank]);
        let start = storage.row(date) * storage.len;
        bank.resize(bank.len().max(start + storage.len), T::of(0.0));
        bank[start..]
            .iter_mut()
            .zip(&weights[..storage.len])
            .for_each(|(own, &weight)| *own = T::of(weight));
        Ok(())
    }

    fn trained_weights(&self, date: usize) -> Result<Vec<f64>> {
        let bank = self.program.banks[TRAINED];
        let weights = &self.machine.banks[TRAINED][bank.row(date) * bank.len..][..bank.len];
        Ok(weights.iter().map(|&weight| weight.into()).collect())
    }

    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        self.inputs = Inputs::new(inputs, self.program.input_len);
        Ok(())
    }

    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        let (Self { machine, inputs, scratches, .. }, len) = (&*self, self.program.output_len);
        let mut outputs = vec![0.0; launch.samples * len];
        share_out(&self.threads, &mut outputs, TILE * len, |tile, outputs| {
            machine.run_tile(&mut own(scratches), launch, tile, inputs, outputs, &mut []);
        });
        Ok(outputs)
    }

    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()> {
        let len = self.program.trained_dates(&launch.dates) * self.program.banks[TRAINED].len;
        self.moments.resize(len.div_ceil(TILE), [Row::splat(T::of(0.0)); 2]);
        self.reserve_shards(launch, len);
        Arc::clone(&self.threads).install(|| {
            for (step, update) in updates.iter().enumerate() {
                self.sum_gradients(&launch.at_step(step));
                self.take_step(launch, len, update);
            }
        });
        Ok(())
    }

    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.program.banks[TRAINED].len];
        self.reserve_shards(launch, sums.len());
        self.sum_gradients(launch);
        for shard in &self.shards {
            sums.iter_mut().zip(T::flat(shard)).for_each(|(sum, &part)| *sum += part.into());
        }
        Ok(sums)
    }
}

/// Calls `work` on each chunk of `items`, with its index. If only one thread could be busy, that
/// is the caller's, as waking another takes longer than a small launch does.
fn share_out<I: Send>(
    threads: &ThreadPool,
    items: &mut [I],
    chunk: usize,
    work: impl Fn(usize, &mut [I]) + Sync,
) {
    let work = |(index, chunk)| work(index, chunk);
    if items.len() <= chunk || threads.current_num_threads() == 1 {
        return items.chunks_mut(chunk).enumerate().for_each(work);
    }
    threads.install(|| items.par_chunks_mut(chunk).enumerate().for_each(work));
}

/// The calling thread's scratch memory.
fn own<T>(scratches: &[Mutex<Scratch<T>>]) -> MutexGuard<'_, Scratch<T>> {
    // A caller that works alone may belong to another pool, or to none.
    let thread = rayon::current_thread_index().unwrap_or(0) % scratches.len();
    scratches[thread].lock().unwrap_or_else(PoisonError::into_inner)
}
