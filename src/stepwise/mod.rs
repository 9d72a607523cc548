//! Simulates a model one date at a time, with every number of each step in view on the host.
//!
//! The model check and the search for training states are built on it, and `paths` uses it for
//! bands, and to explain a path that failed.

mod blame;
mod records;
mod stepper;

pub use blame::context;
pub use records::{Record, Records, infeasible};
pub use stepper::{Nudge, Reach, Starts, Stepper};
