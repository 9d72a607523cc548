//! Runs the stages of a program on libtorch, one operation at a time.

use costate_sdk::graph::NodeId;
use tch::{Device, Kind, TchError, Tensor};

use super::{
    download,
    ops::{Constants, positions},
    upload,
};
use crate::{
    Result,
    engine::{
        Launch, Runner, Update,
        cpu::{Stream, variates},
    },
    program::{Program, Source, Spread, Stage, TRAINED, Term},
};

type TchResult<T> = std::result::Result<T, TchError>;

pub struct EagerRunner {
    program: Program,
    options: (Kind, Device),
    /// For each stage, its constants and which of its nodes are needed.
    prepared: Vec<(Constants, Vec<bool>)>,
    /// For each bank, a flat tensor per date.
    banks: Vec<Vec<Tensor>>,
    inputs: Tensor,
    /// For each date trained, the running means of the gradient and of its square.
    moments: Vec<[Tensor; 2]>,
}

/// What one launch has produced so far.
struct Results {
    /// For each register, a tensor per date.
    registers: Vec<Vec<Tensor>>,
    output: Tensor,
    gradients: Vec<Tensor>,
}

impl EagerRunner {
    pub fn new(program: &Program, options: (Kind, Device)) -> TchResult<Self> {
        let prepare = |stage: &Stage| {
            Ok((Constants::new(&stage.graph, options)?, stage.graph.needed_by(stage.roots())))
        };
        Ok(Self {
            program: program.clone(),
            options,
            prepared: program.stages.iter().map(prepare).collect::<TchResult<_>>()?,
            banks: program.banks.iter().map(|_| Vec::new()).collect(),
            inputs: Tensor::new(),
            moments: Vec::new(),
        })
    }

    fn execute(&self, launch: &Launch, trained_dates: usize) -> TchResult<Results> {
        let mut results = Results {
            registers: self.program.registers.iter().map(|_| Vec::new()).collect(),
            output: Tensor::new(),
            gradients: (0..trained_dates).map(|_| self.zero_weights()).collect::<TchResult<_>>()?,
        };
        for (index, stage) in self.program.stages.iter().enumerate() {
            for date in stage.when.dates(&launch.dates) {
                self.run_stage(index, date, launch, &mut results)?;
            }
        }
        Ok(results)
    }

    fn run_stage(
        &self,
        index: usize,
        date: usize,
        launch: &Launch,
        results: &mut Results,
    ) -> TchResult<()> {
        let (stage, (constants, needed)) = (&self.program.stages[index], &self.prepared[index]);
        let banks = self.banks.iter().zip(&self.program.banks).map(|(rows, storage)| {
            rows.get(storage.row(date)).map_or_else(Tensor::new, Tensor::shallow_clone)
        });
        let values =
            constants.run(&stage.graph, needed, &banks.collect::<Vec<_>>(), |slot, len| {
                self.read(stage.sources[slot], len, date, launch, results)
            })?;
        let per_sample = |id: NodeId| {
            let value = values[id.index()].as_ref().expect("roots are needed");
            value.f_expand([-1, launch.samples as i64], false)
        };
        let elapsed = date - launch.dates.start;
        for &(register, id) in &stage.keeps {
            let row = self.program.registers[register].row(elapsed);
            put(&mut results.registers[register], row, per_sample(id)?);
        }
        if let Some(id) = stage.output {
            results.output = per_sample(id)?;
        }
        for &Term { offset, values, spread } in &stage.terms {
            let values = per_sample(values)?;
            let sum = match spread.map(per_sample) {
                Spread::Vector => values.f_sum_dim_intlist(1, false, None)?,
                Spread::Outer(right) => values.f_mm(&right?.f_transpose(0, 1)?)?,
                Spread::Row(index, rows) => {
                    Tensor::f_zeros([rows as i64, values.size()[0]], self.options)?.f_index_add(
                        0,
                        &positions(&index?, rows as i64)?,
                        &values.f_transpose(0, 1)?,
                    )?
                }
            };
            let gradient = &results.gradients[self.program.banks[TRAINED].row(elapsed)];
            let mut part = gradient.f_narrow(0, offset as i64, sum.numel() as i64)?;
            let _ = part.f_add_(&sum.f_reshape([-1])?)?;
        }
        Ok(())
    }

    fn read(
        &self,
        source: Source,
        len: usize,
        date: usize,
        launch: &Launch,
        results: &Results,
    ) -> TchResult<Tensor> {
        let (kind, device) = self.options;
        match source {
            Source::Date => Tensor::f_full([1, 1], date as f64, self.options),
            Source::Input => {
                let (count, samples) = (self.inputs.size2()?.1, launch.samples as i64);
                let first = launch.first_input as i64 % count;
                if first + samples <= count {
                    return self.inputs.f_narrow(1, first, samples);
                }
                let positions =
                    Tensor::f_arange_start(first, first + samples, (Kind::Int64, device))?;
                self.inputs.f_index_select(1, &positions.f_remainder(count)?)
            }
            Source::Register(register) => {
                let row = self.program.registers[register].row(date - launch.dates.start);
                Ok(results.registers[register][row].shallow_clone())
            }
            Source::Random(variate, stream) => {
                let stream = Stream { draw: launch.draw, variate, stream, date };
                let values = variates(stream, launch.first_sample, launch.samples, len);
                let values = Tensor::f_from_slice(&values)?.f_to_kind(kind)?;
                values.f_view([len as i64, -1])
            }
        }
    }

    fn zero_weights(&self) -> TchResult<Tensor> {
        Tensor::f_zeros([self.program.banks[TRAINED].len as i64], self.options)
    }
}

impl Runner for EagerRunner {
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        let row = self.program.banks[bank].row(date);
        put(&mut self.banks[bank], row, upload(weights, self.options)?);
        Ok(())
    }

    fn trained_weights(&self, date: usize) -> Result<Vec<f64>> {
        Ok(download(&self.banks[TRAINED][self.program.banks[TRAINED].row(date)])?)
    }

    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        if self.program.input_len > 0 {
            let inputs =
                upload(inputs, self.options)?.f_view([-1, self.program.input_len as i64])?;
            self.inputs = inputs.f_transpose(0, 1)?.f_contiguous()?;
        }
        Ok(())
    }

    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        // A stage holds every value for every sample at once, so large launches go in parts.
        const PART: usize = 2048;
        let mut outputs = Vec::with_capacity(launch.samples * self.program.output_len);
        for part in launch.parts(PART) {
            outputs.extend(download(&self.execute(&part, 0)?.output.f_transpose(0, 1)?)?);
        }
        Ok(outputs)
    }

    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()> {
        let dates = self.program.trained_dates(&launch.dates);
        while self.moments.len() < dates {
            self.moments.push([self.zero_weights()?, self.zero_weights()?]);
        }
        let first = self.program.banks[TRAINED].row(launch.dates.start);
        for (step, update) in updates.iter().enumerate() {
            let gradients = self.execute(&launch.at_step(step), dates)?.gradients;
            let trained = self.banks[TRAINED][first..].iter_mut().zip(&mut self.moments);
            for ((weights, moments), gradient) in trained.zip(gradients) {
                take_step(update, weights, moments, &gradient)?;
            }
        }
        Ok(())
    }

    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        Ok(download(&self.execute(launch, 1)?.gradients[0])?)
    }
}

fn take_step(
    update: &Update,
    weights: &mut Tensor,
    [mean, square]: &mut [Tensor; 2],
    sum: &Tensor,
) -> TchResult<()> {
    let gradient = sum.f_mul_scalar(update.scale)?;
    *mean = gradient.f_lerp(mean, update.momentum)?;
    *square = square
        .f_mul_scalar(update.decay)?
        .f_addcmul(&gradient, &gradient.f_mul_scalar(update.gain)?)?;
    let divisor = square.f_sqrt()?.f_add_scalar(update.epsilon)?;
    *weights = weights.f_addcdiv(&mean.f_mul_scalar(-update.rate)?, &divisor)?;
    Ok(())
}

fn put(rows: &mut Vec<Tensor>, row: usize, value: Tensor) {
    rows.resize_with(rows.len().max(row + 1), Tensor::new);
    rows[row] = value;
}
