//! Staffing. A date is half an hour, in which an agent deals with one caller.

use costate_sdk::prelude::*;

use super::peak;

/// The callers that a desk can keep waiting.
const LINES: f64 = 12.0;

/// Nine agents are shared among three desks, whose busy hours differ, before the next calls come in.
pub fn help_desks(m: &Model) {
    m.horizon(24);
    let waiting = m.state("waiting", [0.0; 3]);
    let agents = m.whole_shares("agents", 3, 9.0);
    let rates = |date| [5.0, 12.0, 18.0].map(|busiest| 1.5 + 3.0 * peak(date, busiest, 4.0));
    let calls = m.noise("calls", Poisson::new(Table::from_rows((0..24).map(rates)).at(m.time())));
    let left = (waiting + calls - agents).max(0.0);
    m.next(waiting, left.min(LINES));
    m.cost(left.min(LINES).dot([1.0, 2.0, 4.0]) + 20.0 * (left - LINES).max(0.0).sum());
}
