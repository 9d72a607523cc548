//! Training: takes a model, and gives a policy.

mod settings;

pub use settings::{Activation, Algorithm, Optimizer, Settings};
