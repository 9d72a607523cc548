//! Every engine against the SDK's interpreter, and our gradients against libtorch's.

#[cfg(feature = "torch")]
mod autograd;
mod conformance;
mod descent;
mod programs;
mod random_graph;

use costate::engine::{Draw, Engine, Launch, Precision, Purpose, cpu::CpuEngine};
use fearless_simd::{Level, Simd};

const PRECISIONS: [Precision; 2] = [Precision::Float32, Precision::Float64];

/// The `cpu` engine at each instruction set that this machine has, and libtorch's devices: its CPU,
/// and the one that `COSTATE_TEST_DEVICE` names, such as `cuda`.
fn engines() -> Vec<(String, Box<dyn Engine>)> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Simd::level));
    let cpu = levels.into_iter().map(|level| {
        let engine: Box<dyn Engine> = Box::new(CpuEngine::with_level(None, level).unwrap());
        (format!("cpu {level:?}"), engine)
    });
    let torch = cfg!(feature = "torch").then(|| "torch-cpu".to_owned());
    let devices = torch.into_iter().chain(std::env::var("COSTATE_TEST_DEVICE").ok()).map(|name| {
        let hardware = costate::engine::Hardware { device: name.parse().unwrap(), threads: None };
        (name, costate::engine::open(hardware).unwrap())
    });
    cpu.chain(devices).collect()
}

fn launch(dates: std::ops::Range<usize>, samples: usize) -> Launch {
    Launch::new(dates, samples, Draw { seed: 3, purpose: Purpose::Training, iteration: 0 })
}

/// Irregular numbers in (-1, 1), the same on every run.
fn numbers(count: usize, seed: usize) -> Vec<f64> {
    (0..count).map(|i| ((i * i) as f64 * 0.37 + i as f64 + seed as f64 * 1.7 + 0.3).sin()).collect()
}

/// Whether two numbers agree to `tolerance`, relative to the larger of `floor` and their size.
fn close(actual: f64, expected: f64, tolerance: f64, floor: f64) -> bool {
    actual == expected
        || actual.is_nan() && expected.is_nan()
        || expected.is_finite()
            && (actual - expected).abs() <= tolerance * expected.abs().max(floor)
}

#[track_caller]
fn assert_all_close(actual: &[f64], expected: &[f64], tolerance: f64, context: &str) {
    assert_eq!(actual.len(), expected.len(), "{context}");
    for (i, (&a, &e)) in actual.iter().zip(expected).enumerate() {
        assert!(close(a, e, tolerance, 1.0), "{context}: element {i} is {a}, not {e}");
    }
}
