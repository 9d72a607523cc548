//! Symbols that record a graph as they are computed with.
//!
//! Models use [`Expr`], [`Condition`] and the tables. The solver writes its networks and losses
//! with the same types, inside its own calls to [`trace`].

mod condition;
mod expr;
mod functions;
mod simplify;
mod tables;
mod tolerance;
mod tracer;

pub use condition::Condition;
pub use expr::Expr;
pub use tables::{Curve, Matrix, Surface, Table};
pub use tolerance::TOLERANCE;
pub(crate) use tracer::fail;
pub use tracer::{inline, trace};
