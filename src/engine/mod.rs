//! Engines run programs. They know operations, and nothing of control.

mod device;

pub use device::{Device, Hardware};
