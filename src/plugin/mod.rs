//! Plugins: takes a model's name or library and its parameters, and gives its definition.
//!
//! A library is foreign code, so it is opened only in a [`child`] process that a [`Sandbox`]
//! starts, limits and kills. Nothing of it is ever mapped into the server.

mod catalog;
pub mod child;
mod sandbox;

pub use catalog::{Catalog, Entry};
pub use sandbox::Sandbox;
