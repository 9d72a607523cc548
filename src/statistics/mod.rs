//! Plain numbers on the host, and their summaries.

mod moments;
mod samples;

pub use moments::Moments;
pub use samples::{Samples, Scaling};
