//! The `torch` engine: runs programs on libtorch, one operation at a time, on a GPU or the CPU.
//!
//! A value is a tensor with a row per element and a column per sample, or one column where all
//! samples agree. Random numbers come from the same generator as in the `cpu` engine.

mod ops;
mod runner;

use std::sync::OnceLock;

pub use ops::Constants;
use runner::TorchRunner;
use tch::{Cuda, Kind, TchError};

use super::{Device, Engine, Precision, Runner};
use crate::{Error, Result, program::Program};

/// The engine, on one device.
pub struct TorchEngine {
    device: Device,
    placement: tch::Device,
}

impl TorchEngine {
    /// The engine on `device`, or an error that says what to do if the device is not there.
    pub fn new(device: Device) -> Result<Self> {
        // The tensors are too small for OpenMP's threads to pay for waking them.
        tch::set_num_threads(1);
        let Device::Cuda(index) = device else {
            return Ok(Self { device: Device::TorchCpu, placement: tch::Device::Cpu });
        };
        let unavailable = |reason: &str| {
            Error::Unsupported(format!(
                "device `{device}` is not available: {reason}. Run `make build` on a machine with \
                 an NVIDIA driver, or put PyTorch 2.11's `torch/lib` in LD_LIBRARY_PATH, or use \
                 device `cpu`"
            ))
        };
        load_cuda().as_ref().map_err(|reason| unavailable(reason))?;
        match Cuda::device_count() {
            count if (index as i64) < count => {
                Ok(Self { device, placement: tch::Device::Cuda(index) })
            }
            count => Err(unavailable(&format!("libtorch sees {count} GPUs"))),
        }
    }
}

impl Engine for TorchEngine {
    fn device(&self) -> Device {
        self.device
    }

    fn load(&self, program: &Program, precision: Precision) -> Result<Box<dyn Runner>> {
        let kind = match precision {
            Precision::Float32 => Kind::Float,
            Precision::Float64 => Kind::Double,
        };
        Ok(Box::new(TorchRunner::new(program, (kind, self.placement))?))
    }
}

/// Opens libtorch's CUDA half, which registers itself with the rest. Linking it instead would tie
/// the binary to machines that have it.
fn load_cuda() -> &'static std::result::Result<libloading::Library, String> {
    static LIBRARY: OnceLock<std::result::Result<libloading::Library, String>> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        // SAFETY: its initialisers only register kernels with libtorch, and it is never unloaded.
        #[allow(unsafe_code)]
        let library = unsafe { libloading::Library::new("libtorch_cuda.so") };
        library.map_err(|error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        })
    })
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        // The lines after the first are a C++ backtrace.
        let message = error.to_string();
        Self::internal(format_args!("libtorch: {}", message.lines().next().unwrap_or_default()))
    }
}
