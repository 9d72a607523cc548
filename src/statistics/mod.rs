//! Plain numbers on the host, and their summaries.

mod interval;
mod moments;
mod samples;
mod sketch;
mod tails;
mod weighted;

pub use interval::{ErrorBound, Figure};
pub use moments::Moments;
pub use samples::{Samples, Scaling};
pub use sketch::Sketch;
pub use tails::Histogram;
pub use weighted::Weighted;
