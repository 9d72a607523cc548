//! The tensors that a program's kernels read and write.

use std::ops::Range;

use bytemuck::Zeroable;
use tch::{Device, Kind, Tensor};

use crate::{
    Result,
    engine::{
        Launch,
        torch::{
            download,
            kernels::{Arguments, Kernels},
            upload,
        },
    },
    program::{Program, Storage, TRAINED},
};

/// What outlasts a launch.
pub struct Memory {
    pub options: (Kind, Device),
    storages: Vec<Storage>,
    /// For each bank, a row per date.
    banks: Vec<Tensor>,
    pub constants: Tensor,
    /// A row per sample.
    pub inputs: Tensor,
    /// For each weight trained, the running means of its gradient and of the square.
    moments: Tensor,
    pub gradient: Tensor,
}

/// What the samples of one launch need.
pub struct Workspace {
    registers: Tensor,
    pub arena: Tensor,
    pub outputs: Tensor,
}

impl Memory {
    pub fn new(program: &Program, kernels: &Kernels, options: (Kind, Device)) -> Result<Self> {
        let zeros = |rows, len| Tensor::f_zeros([rows, len as i64], options);
        Ok(Self {
            options,
            storages: program.banks.clone(),
            banks: program.banks.iter().map(|bank| zeros(1, bank.len)).collect::<Result<_, _>>()?,
            constants: upload(&kernels.constants, options)?,
            inputs: zeros(1, program.input_len)?,
            moments: zeros(0, 2)?,
            gradient: zeros(0, 1)?,
        })
    }

    /// The weights that a bank has at `date`, which it must have room for.
    pub fn weights(&self, bank: usize, date: usize) -> Result<Tensor> {
        Ok(self.banks[bank].f_select(0, self.storages[bank].row(date) as i64)?)
    }

    pub fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        self.reserve(bank, date)?;
        let on_host = upload(&weights[..self.storages[bank].len], (self.options.0, Device::Cpu))?;
        Ok(self.weights(bank, date)?.f_copy_(&on_host)?)
    }

    pub fn get_weights(&self, bank: usize, date: usize) -> Result<Vec<f64>> {
        Ok(download(&self.weights(bank, date)?)?)
    }

    /// Makes room for all the weights that a launch over `dates` could read.
    pub fn cover(&mut self, dates: &Range<usize>) -> Result<()> {
        (0..self.banks.len()).try_for_each(|bank| self.reserve(bank, dates.end))
    }

    /// Makes room to train this many weights. The optimiser's state stays if their number does.
    pub fn train(&mut self, len: usize) -> Result<()> {
        if self.gradient.numel() != len {
            self.moments = Tensor::f_zeros([len as i64, 2], self.options)?;
            self.gradient = Tensor::f_zeros([len as i64], self.options)?;
        }
        Ok(())
    }

    /// The running means of the gradient. It clears the optimiser's state, which may hold NaN.
    pub fn take_means(&mut self) -> Result<Vec<f64>> {
        let means = download(&self.moments.f_select(1, 0)?.f_contiguous()?)?;
        let _ = self.moments.f_zero_()?;
        Ok(means)
    }

    pub fn workspace(
        &self,
        kernels: &Kernels,
        launch: &Launch,
        output_len: usize,
    ) -> Result<Workspace> {
        let stride = launch.samples.next_multiple_of(kernels.layout.samples());
        let empty =
            |rows: usize, len: usize| Tensor::f_empty([rows as i64, len as i64], self.options);
        let (shared, dated) = kernels.register_rows;
        let arena = empty(kernels.arena_rows, stride)?;
        if kernels.arena_rows > 0 {
            let rows = kernels.constant_rows as i64;
            let constants = self.constants.f_narrow(0, 0, rows)?.f_unsqueeze(1)?;
            arena.f_narrow(0, 0, rows)?.f_copy_(&constants)?;
        }
        let registers = empty(shared + dated * launch.dates.len(), stride)?;
        Ok(Workspace { registers, arena, outputs: empty(launch.samples, output_len)? })
    }

    /// The arguments of a launch's kernels, but for the step and the date.
    pub fn arguments(&self, workspace: &Workspace, launch: &Launch) -> Result<Arguments> {
        let mut arguments = Arguments {
            constants: address(&self.constants),
            inputs: address(&self.inputs),
            registers: address(&workspace.registers),
            arena: address(&workspace.arena),
            outputs: address(&workspace.outputs),
            gradient: address(&self.gradient),
            moments: address(&self.moments),
            input_count: self.inputs.size2()?.0 as usize,
            stride: workspace.registers.size2()?.1 as usize,
            trained_len: self.gradient.numel(),
            samples: launch.samples,
            first_sample: launch.first_sample as usize,
            first_date: launch.dates.start,
            end_date: launch.dates.end,
            seed: launch.draw.seed,
            ..Arguments::zeroed()
        };
        arguments.banks.iter_mut().zip(&self.banks).for_each(|(to, bank)| *to = address(bank));
        if arguments.trained_len > 0 {
            arguments.trained = address(&self.weights(TRAINED, launch.dates.start)?);
        }
        Ok(arguments)
    }

    fn reserve(&mut self, bank: usize, date: usize) -> Result<()> {
        let ((held, len), row) = (self.banks[bank].size2()?, self.storages[bank].row(date) as i64);
        if row >= held {
            // A spare row serves the stage after the last date, and doubling suits dates in order.
            let grown = Tensor::f_zeros([(row + 2).max(2 * held), len], self.options)?;
            grown.f_narrow(0, 0, held)?.f_copy_(&self.banks[bank])?;
            self.banks[bank] = grown;
        }
        Ok(())
    }
}

pub fn address(tensor: &Tensor) -> usize {
    tensor.data_ptr() as usize
}
