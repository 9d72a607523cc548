//! Costate solves finite-horizon stochastic control problems, and serves the policies.
//!
//! The modules are the stages of one pipeline, which `docs/architecture.md` describes:
//!
//! ```text
//! plugin -> check -> solver -> policy -> store -> evaluate, act, export -> grpc
//! ```
//!
//! Beneath them, `dynamics` and `program` write what an `engine` runs.

pub mod access;
pub mod check;
pub mod demand;
pub mod dynamics;
pub mod engine;
mod envelope;
mod error;
pub mod evaluate;
pub mod export;
pub mod grpc;
pub mod in_sample;
mod name;
pub mod paths;
pub mod plugin;
pub mod policy;
pub mod priority;
pub mod program;
pub mod report;
pub mod risk;
pub mod solver;
pub mod statistics;
pub mod stepwise;
pub mod store;
pub mod table;

pub use error::{Error, Result};
