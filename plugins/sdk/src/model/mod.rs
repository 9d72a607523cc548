//! A model as its author writes it ([`Model`]), and as the solver receives it ([`Definition`]).

mod actions;
mod bounds;
mod builder;
mod context;
mod counts;
mod definition;
mod distributions;
mod history;
mod law;
mod reporting;
mod rules;
mod simulate;
mod validate;

pub use actions::{Choice, whole_limits};
pub use bounds::Bounds;
pub use builder::Model;
pub use context::Context;
pub use counts::{Bernoulli, Binomial, NegativeBinomial, Poisson};
pub use definition::{
    Action, Constraint, Definition, Kind, Named, Noise, Requirement, Role, Sense, State,
};
pub use distributions::{
    Beta, Categorical, Distribution, Exponential, Finite, Gamma, LogNormal, Normal, StudentT,
    Uniform,
};
pub use history::History;
pub use law::Law;
pub use simulate::Step;
pub use validate::{MAX_HORIZON, MAX_OPTIONS, MAX_VARIABLES};
