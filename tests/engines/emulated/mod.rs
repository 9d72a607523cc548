//! The GPU engine with no GPU: all of it but the calls to the driver.

mod gpu;

use std::{ops::ControlFlow::Continue, sync::LazyLock};

use costate::{
    Error, Result,
    engine::{
        Device, Engine, Launch, Precision, Runner, Update,
        cpu::CpuEngine,
        prove,
        torch::{fused::FusedEngine, kernels::Layout},
    },
    evaluate::{Query, evaluate_on},
    program::{Builder, Program, Storage, Variate, When},
    solver::{Algorithm, Settings, train_on},
};
use costate_models::Lq;
use costate_sdk::Mdp;

use crate::{bundled, launch};

pub fn engine() -> FusedEngine {
    static ENGINE: LazyLock<FusedEngine> = LazyLock::new(|| gpu::engine(str::to_owned));
    ENGINE.clone()
}

#[test]
fn wrong_kernels_are_never_used() {
    let edits: [fn(&str) -> String; 3] = [
        |source| source.replace("return a - b;", "return a + b;"),
        |source| source.replace("__syncthreads();", ""),
        |source| source.replace("add_to(sums + e, sum)", "add_to(sums + e, 1.01f * sum)"),
    ];
    for edit in edits {
        let refusal = prove(&gpu::engine(edit)).unwrap_err().to_string();
        assert!(refusal.contains("disagree with libtorch"), "{refusal}");
    }
}

#[test]
fn a_launch_that_does_not_fit_fails_with_advice_and_the_next_one_runs() {
    let program = Builder::new(&[], 0).function(|scope| scope.random(Variate::Uniform, 0, 1));
    let engine = engine().only(Layout::Split);
    let mut runner = engine.load(&program.unwrap(), Precision::Float32).unwrap();
    let mut greedy = Builder::new(&[Storage::dated(1 << 20)], 0);
    greedy.stage(When::First, |scope| scope.output(scope.date())).unwrap();
    let mut greedy = engine.load(&greedy.finish(), Precision::Float32).unwrap();
    let error = greedy.run(&launch(0..1 << 30, 1)).unwrap_err();
    assert!(matches!(&error, Error::Busy(advice) if advice.contains("`batch`")), "{error}");
    assert_eq!(runner.run(&launch(0..1, 5)).unwrap().len(), 5);
}

#[test]
#[ignore = "an emulated GPU is slow"]
fn a_whole_job_gives_the_value_that_the_cpu_gives() {
    let model = Lq { dim: 1, horizon: 2, ..Lq::default() }.trace().unwrap();
    let settings =
        Settings { batch: Some(32), max_steps: Some(100), passes: Some(1), ..Settings::default() };
    let solve = |engine: &dyn Engine| {
        let policy = train_on(engine, &model, &settings, None, &mut |_| Continue(())).unwrap();
        let query = Query { paths: 2000, ..Query::default() };
        evaluate_on(engine, &policy, &query, &mut |_| Continue(())).unwrap().mean
    };
    let (emulated, cpu) = (solve(&engine()), solve(&CpuEngine::new(None).unwrap()));
    assert!((emulated / cpu - 1.0).abs() < 1e-3, "{emulated} against {cpu}");
}

#[test]
#[ignore = "it builds hundreds of programs"]
fn every_program_of_every_bundled_model_passes_its_trial() {
    use Algorithm::{Auto, HybridLaterq, Nncontpi};
    for (algorithm, layout) in
        [(Auto, Layout::Whole), (Nncontpi, Layout::Split), (HybridLaterq, Layout::Whole)]
    {
        let engine = if layout == Layout::Split { engine().only(layout) } else { engine() };
        bundled::solve_all(&Shadowed(engine), algorithm);
    }
}

/// The `cpu` engine, which also gives each program's first launch to the emulator.
struct Shadowed(FusedEngine);

struct Pair {
    cpu: Box<dyn Runner>,
    shadow: Option<Box<dyn Runner>>,
}

impl Engine for Shadowed {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn load(&self, program: &Program, precision: Precision) -> Result<Box<dyn Runner>> {
        let cpu = CpuEngine::new(None)?.load(program, precision)?;
        Ok(Box::new(Pair { cpu, shadow: Some(self.0.load(program, precision)?) }))
    }
}

impl Pair {
    fn each(&mut self, mut call: impl FnMut(&mut dyn Runner) -> Result<()>) -> Result<()> {
        self.shadow.iter_mut().chain([&mut self.cpu]).try_for_each(|runner| call(&mut **runner))
    }
}

impl Runner for Pair {
    fn set_weights(&mut self, bank: usize, date: usize, weights: &[f64]) -> Result<()> {
        self.each(|runner| runner.set_weights(bank, date, weights))
    }

    fn trained_weights(&self, date: usize) -> Result<Vec<f64>> {
        self.cpu.trained_weights(date)
    }

    fn set_inputs(&mut self, inputs: &[f64]) -> Result<()> {
        self.each(|runner| runner.set_inputs(inputs))
    }

    fn run(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        if let Some(mut shadow) = self.shadow.take() {
            shadow.run(&Launch { samples: 1, ..launch.clone() })?;
        }
        self.cpu.run(launch)
    }

    fn descend(&mut self, launch: &Launch, updates: &[Update]) -> Result<()> {
        if let Some(mut shadow) = self.shadow.take() {
            shadow.descend(&Launch { samples: 1, ..launch.clone() }, &updates[..1])?;
        }
        self.cpu.descend(launch, updates)
    }

    fn gradient(&mut self, launch: &Launch) -> Result<Vec<f64>> {
        if let Some(mut shadow) = self.shadow.take() {
            shadow.gradient(&Launch { samples: 1, ..launch.clone() })?;
        }
        self.cpu.gradient(launch)
    }
}
