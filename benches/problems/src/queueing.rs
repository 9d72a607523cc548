//! Scheduling in queueing networks.

use costate_sdk::prelude::*;

use crate::zero_state;

/// The criss-cross network, uniformised. One server chooses between the first queue and the third.
/// Jobs from the first go on to the second, which another server clears at `rate`.
///
/// From Dai and Gluzman, 2022.
pub fn criss_cross(m: &Model, arrival: f64, rate: f64, horizon: usize) {
    m.horizon(horizon);
    let x = zero_state(m, "x", 3);
    let first = m.switch("first");
    // An arrival at the first queue or the third, or the end of a service at one of the three.
    let event = m.noise("event", Categorical::new([arrival, arrival, 2.0, rate, 2.0]));
    let is = |k: f64| event.eq(k).indicator();
    let done = Expr::concat([is(2.0) * first, is(3.0), is(4.0) * (1.0 - first)]).min(x);
    m.next(x, x - done + Expr::concat([is(0.0), done.at(0), is(1.0)]));
    m.cost(x.sum());
}
