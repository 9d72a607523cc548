//! A model as its author writes it ([`Model`]), and as the solver receives it ([`Definition`]).

mod bounds;
mod builder;
mod definition;
mod laws;
mod simulate;
mod validate;

pub use bounds::Bounds;
pub use builder::Model;
pub use definition::{Action, Definition, Law, Noise, Role, Sense, State};
pub use laws::{Distribution, Finite, Normal, Uniform};
pub use simulate::Step;
pub use validate::{MAX_HORIZON, MAX_VARIABLES};
