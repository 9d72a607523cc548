//! Chooses a layout for each launch, has its kernels checked, and replays recorded steps.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    thread::{self, JoinHandle},
};

use tch::{Kind, Tensor};

use super::{
    Call, Compiled, FusedEngine, Module, Recording,
    calls::Binding,
    memory::{Memory, Workspace, address},
    trial::Trial,
};
use crate::{
    Result,
    engine::{
        Launch, Precision, Runner, Update,
        torch::{
            download,
            kernels::{Arguments, Kernels, Layout, Step},
            upload,
        },
    },
    program::{Program, TRAINED},
};

/// The multiply-adds in one product from which cuBLAS should make up for its extra launches.
const WIDE_PRODUCT: usize = 1 << 27;
/// The most numbers that the workspace of a run holds. More samples go in parts.
const LARGEST_WORKSPACE: usize = 1 << 28;
/// A recording has as many steps as fit in this many calls, and at least one.
const CALLS_PER_RECORDING: usize = 64;
/// A step as a row of a tensor.
type Words = [i64; size_of::<Step>() / size_of::<i64>()];

pub struct FusedRunner {
    engine: FusedEngine,
    program: Program,
    precision: Precision,
    memory: Memory,
    /// The layouts to choose from. The last suits any launch.
    variants: Vec<Variant>,
    /// Compiles the likeliest layout while the caller loads its other programs.
    head_start: Option<JoinHandle<()>>,
    descent: Option<Descent>,
}

#[derive(Clone)]
struct Variant {
    kernels: Arc<Kernels>,
    compiled: Arc<Compiled>,
}

/// What the last descent used, which serves the next if no argument has changed.
struct Descent {
    workspace: Workspace,
    arguments: Arguments,
    /// The steps that the calls read. Each replay is preceded by a copy into it.
    window: Tensor,
    /// One step, at the window's first row.
    single: Vec<Call>,
    recording: Option<Box<dyn Recording>>,
}

impl FusedRunner {
    pub fn new(engine: FusedEngine, program: &Program, precision: Precision) -> Result<Self> {
        let generate = |layout| Kernels::new(program, precision, layout);
        let mut fitting: Vec<_> = engine.layouts.iter().copied().map(generate).collect();
        fitting.retain(|kernels| kernels.shared_bytes <= engine.gpu.shared_bytes());
        if fitting.is_empty() {
            fitting.push(generate(Layout::Split));
        }
        let variant =
            |kernels| Variant { compiled: engine.entry(&kernels), kernels: Arc::new(kernels) };
        let variants: Vec<_> = fitting.into_iter().map(variant).collect();
        let (Variant { kernels, compiled }, compiler) = (variants[0].clone(), engine.clone());
        let mut runner = Self::with(engine, program, precision, variants)?;
        if compiled.module.get().is_none() {
            runner.head_start =
                Some(thread::spawn(move || _ = compiled.module(&compiler, &kernels)));
        }
        Ok(runner)
    }

    fn with(
        engine: FusedEngine,
        program: &Program,
        precision: Precision,
        variants: Vec<Variant>,
    ) -> Result<Self> {
        let _claim = engine.gpu.claim()?;
        let options = (precision.into(), engine.gpu.placement());
        let (memory, program) =
            (Memory::new(program, &variants[0].kernels, options)?, program.clone());
        Ok(Self { engine, program, precision, memory, variants, head_start: None, descent: None })
    }

    /// The kernels for a launch, compiled and checked.
    fn prepare(
        &mut self,
        launch: &Launch,
        descends: bool,
    ) -> Result<(Arc<Kernels>, Arc<dyn Module>)> {
        let is_wide = self.is_wide(launch);
        let variant = &self.variants[if is_wide { self.variants.len() - 1 } else { 0 }];
        let Variant { kernels, compiled } = variant.clone();
        let module = compiled.module(&self.engine, &kernels)?;
        let claim = self.engine.gpu.claim()?;
        self.memory.cover(&launch.dates)?;
        if !compiled.is_trusted.load(Relaxed) {
            let trial = Trial::new(&self.program, self.precision, &self.memory, launch, descends)?;
            drop(claim);
            let presumed =
                Compiled { module: Ok(Arc::clone(&module)).into(), is_trusted: true.into() };
            let variant = Variant { kernels: Arc::clone(&kernels), compiled: Arc::new(presumed) };
            let engine = self.engine.clone();
            trial.judge(&mut Self::with(engine, &self.program, self.precision, vec![variant])?)?;
            compiled.is_trusted.store(true, Relaxed);
        }
        Ok((kernels, module))
    }

    fn is_wide(&self, launch: &Launch) -> bool {
        self.variants[0].kernels.largest_matrix * launch.samples >= WIDE_PRODUCT
    }

    fn bind<'a>(
        &'a self,
        (kernels, module): &'a (Arc<Kernels>, Arc<dyn Module>),
        workspace: &'a Workspace,
        launch: &'a Launch,
    ) -> Binding<'a> {
        let (program, memory) = (&self.program, &self.memory);
        let in_tf32 = memory.gradient.numel() > 0 && self.is_wide(launch);
        Binding { program, kernels, module, memory, workspace, launch, in_tf32 }
    }

    fn plan_descent(
        &self,
        code: &(Arc<Kernels>, Arc<dyn Module>),
        launch: &Launch,
    ) -> Result<Descent> {
        let workspace = self.memory.workspace(&code.0, launch, self.program.output_len)?;
        let shape = [CALLS_PER_RECORDING as i64, Words::default().len() as i64];
        let window = Tensor::f_empty(shape, (Kind::Int64, self.memory.options.1))?;
        let single = self.bind(code, &workspace, launch).pass(address(&window))?;
        let window = window.f_narrow(0, 0, (CALLS_PER_RECORDING / single.len()).max(1) as i64)?;
        let arguments = self.memory.arguments(&workspace, launch)?;
        Ok(Descent { workspace, arguments, window, single, recording: None })
    }

    fn upload_steps(&self, steps: &[Step]) -> Result<Tensor> {
        let words = Tensor::f_from_slice::<i64>(bytemuck::cast_slice(steps))?;
        Ok(words.f_view([steps.len() as i64, -1])?.f_to_device(self.memory.options.1)?)
    }

    fn make(&self, calls: &[Call]) -> Result<()> {
        calls.iter().try_for_each(|call| call.make(self.engine.gpu))
    }
}

impl Runner for FusedRunner {
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        let _claim = self.engine.gpu.claim()?;
        self.memory.set_weights(bank, date, weights)
    }

    fn trained_weights(&self, date: usize) -> Result<Vec<f64>> {
        let _claim = self.engine.gpu.claim()?;
        self.memory.get_weights(TRAINED, date)
    }

    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        if !inputs.is_empty() && self.program.input_len > 0 {
            let (_claim, len) = (self.engine.gpu.claim()?, self.program.input_len as i64);
            self.memory.inputs = upload(inputs, self.memory.options)?.f_view([-1, len])?;
        }
        Ok(())
    }

    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        assert!(
            self.program.stages.iter().all(|stage| stage.terms.is_empty()),
            "terms need a descent"
        );
        let (code, output_len) = (self.prepare(launch, false)?, self.program.output_len);
        let (shared, dated) = code.0.register_rows;
        let per_sample = code.0.arena_rows + shared + dated * launch.dates.len() + output_len;
        let mut outputs = Vec::with_capacity(launch.samples * output_len);
        for part in launch.parts(LARGEST_WORKSPACE.div_ceil(per_sample.max(1))) {
            let _claim = self.engine.gpu.claim()?;
            let workspace = self.memory.workspace(&code.0, &part, output_len)?;
            let step = self.upload_steps(&[Step::new(&part, None)])?;
            self.make(&self.bind(&code, &workspace, &part).pass(address(&step))?)?;
            outputs.extend(download(&workspace.outputs)?);
        }
        Ok(outputs)
    }

    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()> {
        let (code, gpu) = (self.prepare(launch, true)?, self.engine.gpu);
        let _claim = gpu.claim()?;
        let dates = self.program.trained_dates(&launch.dates);
        self.memory.train(dates * self.program.banks[TRAINED].len)?;
        let is_current = |last: &Descent| {
            self.memory.arguments(&last.workspace, launch).is_ok_and(|now| now == last.arguments)
        };
        let (mut descent, mut is_warm) = match self.descent.take().filter(is_current) {
            Some(last) => (last, true),
            None => (self.plan_descent(&code, launch)?, false),
        };
        let steps = updates
            .iter()
            .enumerate()
            .map(|(i, update)| Step::new(&launch.at_step(i), Some(update)));
        let steps = self.upload_steps(&steps.collect::<Vec<_>>())?;
        let (mut done, total, recorded) = (0, updates.len() as i64, descent.window.size2()?.0);
        while done < total {
            // The first step goes unrecorded, so that cuBLAS can allocate what it needs.
            let replays = is_warm && total - done >= recorded;
            let count = if replays { recorded } else { 1 };
            descent.window.f_narrow(0, 0, count)?.f_copy_(&steps.f_narrow(0, done, count)?)?;
            if replays && descent.recording.is_none() {
                let (binding, first) =
                    (self.bind(&code, &descent.workspace, launch), address(&descent.window));
                let passes =
                    (0..recorded as usize).map(|i| binding.pass(first + i * size_of::<Step>()));
                let calls = passes.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
                descent.recording = Some(gpu.record(calls)?);
            }
            match &descent.recording {
                Some(recording) if replays => recording.replay()?,
                _ => self.make(&descent.single)?,
            }
            (done, is_warm) = (done + count, true);
        }
        self.descent = Some(descent);
        Ok(())
    }

    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        // With no momentum the running mean is the gradient, and the recorded step serves as it is.
        let still =
            Update { scale: 1.0, momentum: 0.0, decay: 0.0, gain: 0.0, rate: 0.0, epsilon: 1.0 };
        self.descend(launch, &[still])?;
        let _claim = self.engine.gpu.claim()?;
        self.memory.take_means()
    }
}

impl Drop for FusedRunner {
    fn drop(&mut self) {
        // A process that exits while the compiler is at work can crash.
        if let Some(thread) = self.head_start.take() {
            let _ = thread.join();
        }
    }
}
