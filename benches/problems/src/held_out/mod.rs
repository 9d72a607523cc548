//! Problems from fields that no other case touches, to test the solver on what it was not tuned
//! for. Their numbers are invented. In benches/peers, held_out_optimum.py finds the optima of those with
//! continuous actions, and discrete_optimum.py those of the others.

mod advertising;
mod auction;
mod comet;
mod epidemic;
mod fermenter;
mod fishery;
mod help_desks;
mod irrigation;
mod lake;
mod road_trip;
mod turbine;
mod ward;

pub use advertising::advertising;
pub use auction::auction;
pub use comet::comet;
pub use epidemic::epidemic;
pub use fermenter::fermenter;
pub use fishery::fishery;
pub use help_desks::help_desks;
pub use irrigation::irrigation;
pub use lake::lake;
pub use road_trip::road_trip;
pub use turbine::turbine;
pub use ward::ward;

/// A bell curve in time, which is 1 at its centre.
fn peak(date: usize, centre: f64, width: f64) -> f64 {
    (-((date as f64 - centre) / width).powi(2)).exp()
}
