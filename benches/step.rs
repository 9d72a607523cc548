//! Microseconds per Hybrid-Now policy step on `hjb`: the work that `peers/step.py` times.
//!
//! A step draws `batch` states and noises, runs the policy, the dynamics and a frozen value
//! network, differentiates, and applies Adam. The program and the engine calls are Train's own.
//! Arguments: a device, by default `cpu`.

use std::time::Instant;

use costate::{
    dynamics::{ActionMap, Mode, Shocks, Situation, Tilt},
    engine::{self, Device, Draw, Engine, Hardware, Launch, Precision, Purpose},
    program::Variate,
    solver::{
        Activation, Controller, Decider, Later, Network, Optimizer, Shape, Skip, StepRule, Trainee,
        ValueNetwork, policy_gradient, schedule,
    },
    statistics::Scaling,
};
use costate_models::Hjb;
use costate_sdk::Mdp;

/// Dimension, width and batch.
const SHAPES: [(usize, usize, usize); 3] = [(2, 32, 256), (10, 64, 512), (100, 128, 1024)];
const GPU_SHAPE: (usize, usize, usize) = (100, 256, 16384);
const STEPS: usize = 200;
const REPEATS: usize = 5;

fn main() -> anyhow::Result<()> {
    let device = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let device = device.as_deref().unwrap_or("cpu").parse().map_err(anyhow::Error::msg)?;
    let engine = engine::open(Hardware { device, threads: None })?;
    let on_gpu = matches!(engine.device(), Device::Cuda(_));
    for (dim, width, batch) in SHAPES.into_iter().chain(on_gpu.then_some(GPU_SHAPE)) {
        let step_us = (microseconds(&*engine, dim, width, batch)? * 10.0).round() / 10.0;
        let variants = serde_json::json!({ engine.device().to_string(): step_us });
        let line = serde_json::json!({
            "dim": dim, "width": width, "batch": batch, "step_us": step_us, "variants": variants,
        });
        println!("{line}");
    }
    Ok(())
}

/// The median over runs of many steps, after one run to warm up.
fn microseconds(
    engine: &dyn Engine,
    dim: usize,
    width: usize,
    batch: usize,
) -> anyhow::Result<f64> {
    let model = Hjb { dim, ..Hjb::default() }.trace()?;
    let (widths, activation) = (vec![width; 2], Activation::Silu);
    let shape =
        Shape { inputs: dim, features: 0, widths, activation, skip: Skip::None, grids: vec![] };
    let controller = Controller::new(&model, ActionMap::new(&model, |_| 0), &shape);
    let value =
        ValueNetwork { network: Network::new(&shape, 1, 0), fence: None, reach: f64::INFINITY };
    let later = Later::Network(&value);
    let program = policy_gradient(
        later.builder(controller.weight_count(), 0),
        later,
        (1, Tilt::NONE),
        |scope| {
            let state = scope.random(Variate::Normal, Shocks::FREE_STREAM, dim);
            let now = Situation { model: &model, date: scope.date(), state };
            (now, controller.action(now, Mode::Trained))
        },
    )?;

    let draw = Draw { seed: 0, purpose: Purpose::Training, iteration: 0 };
    // Train starts output layers at zero. Here every weight takes part, as in the peer.
    let busy = |trainee: Trainee| -> Vec<f64> {
        let weights = trainee.initial(draw, &Scaling::identity(dim));
        weights.into_iter().map(|weight| if weight == 0.0 { 0.01 } else { weight }).collect()
    };
    let mut runner = engine.load(&program, Precision::Float32)?;
    runner.set_weights(0, 0, &busy(controller.trainee(&Scaling::identity(dim))))?;
    runner.set_weights(1, 0, &[100.0])?;
    runner.set_weights(2, 0, &busy(Trainee(vec![(&value.network, Scaling::identity(1))])))?;

    let updates = schedule(Optimizer::Adam, StepRule::Cosine, 1e-3, STEPS, 1.0 / batch as f64);
    let mut times = Vec::new();
    for repeat in 0..=REPEATS {
        let began = Instant::now();
        runner.descend(&Launch::new(0..1, batch, draw).at_step(repeat * STEPS), &updates)?;
        let weights = runner.trained_weights(0)?;
        times.push(began.elapsed().as_secs_f64() * 1e6 / STEPS as f64);
        anyhow::ensure!(weights.iter().all(|weight| weight.is_finite()), "training diverged");
    }
    times[1..].sort_by(f64::total_cmp);
    Ok(times[1 + REPEATS / 2])
}
