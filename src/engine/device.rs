//! Where programs run.

use std::{fmt, num::NonZeroUsize, str::FromStr};

/// The machine's resources that a job may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hardware {
    /// The engine and its device.
    pub device: Device,
    /// The `cpu` engine's threads, by default one per core. Results do not depend on it.
    pub threads: Option<NonZeroUsize>,
}

/// An engine and its device, written `auto`, `cpu`, `torch-cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The first GPU if it works, and otherwise the `cpu` engine.
    #[default]
    Auto,
    /// The `cpu` engine.
    Cpu,
    /// libtorch on the CPU.
    TorchCpu,
    /// Generated kernels and libtorch on this GPU.
    Cuda(usize),
}

impl Device {
    /// The name of the engine that drives the device.
    pub fn engine(self) -> &'static str {
        match self {
            Self::Auto | Self::Cpu => "cpu",
            Self::TorchCpu | Self::Cuda(_) => "torch",
        }
    }
}

impl FromStr for Device {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "torch-cpu" => Ok(Self::TorchCpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                text.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(Self::Cuda).ok_or_else(
                    || format!("`{text:.100}` is not one of auto, cpu, torch-cpu, cuda and cuda:N"),
                )
            }
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::TorchCpu => f.write_str("torch-cpu"),
            Self::Cuda(index) => write!(f, "cuda:{index}"),
        }
    }
}
