//! Write a stochastic control problem as a Costate plugin.
//!
//! A model implements [`Mdp`] on a struct of its parameters, and computes with [`Expr`] symbols
//! for one sample at one date. Running it records a graph, which the server differentiates and
//! compiles.
//!
//! ```
//! use costate_sdk::prelude::*;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Default, Deserialize, Serialize)]
//! struct Thermostat {
//!     target: f64,
//! }
//!
//! impl Mdp for Thermostat {
//!     const NAME: &str = "thermostat";
//!
//!     fn define(&self, m: &Model) -> Result<()> {
//!         m.horizon(24);
//!         let temperature = m.state("temperature", 15.0);
//!         let heat = m.action("heat", 0.0..=3.0);
//!         let draught = m.noise("draught", Normal::new(0.0, 0.5));
//!         m.next(temperature, 0.9 * temperature + heat + draught);
//!         m.cost((temperature - self.target).square() + 0.1 * heat);
//!         Ok(())
//!     }
//! }
//!
//! export!(Thermostat);
//!
//! let step = Thermostat { target: 20.0 }.trace()?.step(0, &[10.0], &[2.0], &[0.5])?;
//! assert_eq!(step.next, [11.5]);
//! # Ok::<(), Error>(())
//! ```
//!
//! A symbol has no value while the model runs, so Rust cannot branch on it. Use
//! [`Condition::select`] in place of `if`:
//!
//! ```compile_fail
//! # use costate_sdk::prelude::*;
//! fn penalty(stock: Expr) -> f64 {
//!     if stock < 0.0 { 10.0 } else { 0.0 }
//! }
//! ```

pub mod abi;
mod data;
mod error;
pub mod graph;
mod mdp;
pub mod model;
pub mod symbolic;

pub use data::Data;
pub use error::{Error, Result};
pub use mdp::{Mdp, Request, respond};
pub use model::{Definition, Model};
pub use symbolic::{Condition, Curve, Expr, Matrix, Surface, Table};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/modelling.md")]
struct ModellingPage;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/data.md")]
struct DataPage;

/// Everything that a model needs: `use costate_sdk::prelude::*;`.
pub mod prelude {
    pub use crate::{
        Condition, Curve, Error, Expr, Matrix, Mdp, Model, Result, Surface, Table, ensure, export,
        model::{
            Bernoulli, Beta, Binomial, Categorical, Choice, Exponential, Finite, Gamma, History,
            LogNormal, NegativeBinomial, Normal, Poisson, StudentT, Uniform,
        },
    };
}
