//! Plugins: takes a model's name or library and its parameters, and gives its definition.
//!
//! A library is foreign code, so it is opened only in a [`child`] process that a [`Sandbox`]
//! starts, limits and kills. Nothing of it is ever mapped into the server.

mod catalog;
pub mod child;
mod sandbox;
mod scaffold;
mod stamp;

pub use catalog::{Catalog, Entry, model_name};
pub use sandbox::Sandbox;
pub use scaffold::scaffold;
