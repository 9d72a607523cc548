//! Problems from fields that no other case touches, to test the solver on what it was not tuned
//! for. Their numbers are invented, and benches/peers/held_out_optimum.py finds their optima.

mod advertising;
mod comet;
mod epidemic;
mod fermenter;
mod irrigation;
mod lake;

pub use advertising::advertising;
pub use comet::comet;
pub use epidemic::epidemic;
pub use fermenter::fermenter;
pub use irrigation::irrigation;
pub use lake::lake;

/// A bell curve in time, which is 1 at its centre.
fn peak(date: usize, centre: f64, width: f64) -> f64 {
    (-((date as f64 - centre) / width).powi(2)).exp()
}
