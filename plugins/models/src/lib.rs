//! The models that come with Costate. Each has a known optimum.
//!
//! They are linked into the `costate` binary, and `examples/` builds each as a plugin too.

mod hedging;
mod hjb;
mod lq;

use costate_sdk::{Definition, Mdp, Request, Result, respond};
pub use hedging::Hedging;
pub use hjb::Hjb;
pub use lq::Lq;

/// A model's name, and the function that traces it.
pub type Bundled = (&'static str, fn(&Request) -> Result<Definition>);

/// Every bundled model.
pub const ALL: &[Bundled] = &[bundle::<Hedging>(), bundle::<Hjb>(), bundle::<Lq>()];

const fn bundle<M: Mdp>() -> Bundled {
    (M::NAME, respond::<M>)
}
