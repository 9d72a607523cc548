//! Textbook inventory systems.
//!
//! A pipeline is a vector state: the stock on hand, then the orders on their way, the next to
//! arrive first.

use costate_sdk::prelude::*;

use crate::zero_state;

/// Four echelons in series. Each ships from its own stock, and the last backlogs unmet demand.
///
/// From Alvo, Russo and Kanoria, arXiv 2306.11246.
pub fn serial(m: &Model) {
    const LEAD_TIMES: [usize; 4] = [2, 4, 3, 4];
    const HOLDING: [f64; 4] = [0.1, 0.2, 0.5, 1.0];
    const BACKLOG: [f64; 4] = [0.0, 0.0, 0.0, 9.0];
    m.horizon(90);
    let x: Vec<Expr> = (0..4).map(|k| zero_state(m, &format!("x{k}"), LEAD_TIMES[k])).collect();
    // What is sent to each echelon, and then to the customers.
    let mut sent = vec![m.action("a0", 0.0..=20.0)];
    sent.extend((1..4).map(|k| m.action(&format!("a{k}"), (0.0, x[k - 1].at(0).max(0.0)))));
    sent.push(m.noise("demand", Normal::new(5.0, 2.0)).max(0.0));
    for k in 0..4 {
        let left = x[k].at(0) - sent[k + 1];
        m.next(x[k], advance(x[k], left, sent[k]));
        m.cost(HOLDING[k] * left.max(0.0) + BACKLOG[k] * (-left).max(0.0));
    }
}

/// A centre that can hold no stock shares each delivery among ten stores with correlated demands.
///
/// From Alvo, Russo and Kanoria, arXiv 2306.11246.
pub fn transshipment(m: &Model) {
    let means = [3.743, 4.750, 4.555, 3.801, 6.852, 3.425, 2.598, 7.266, 5.902, 4.933];
    let sds = [1.765, 2.124, 1.622, 1.405, 1.714, 1.590, 0.879, 2.701, 2.127, 2.391];
    let correlation = |i: usize, j: usize| if i == j { 1.0 } else { 0.5 };
    let covariance: Vec<Vec<f64>> =
        (0..10).map(|i| (0..10).map(|j| sds[i] * sds[j] * correlation(i, j)).collect()).collect();
    m.horizon(60);
    let centre = zero_state(m, "centre", 3);
    let stores: Vec<Expr> =
        (0..10).map(|i| m.state(&format!("store{i}"), [means[i] / 2.0; 6])).collect();
    let order = m.action("order", 0.0..);
    let sent = m.shares("sent", 10, centre.at(0));
    let demand = m.noise("demand", Normal::correlated(means, &covariance));
    m.next(centre, advance(centre, 0.0.into(), order));
    for (i, &store) in stores.iter().enumerate() {
        let left = store.at(0) - demand.at(i);
        m.next(store, advance(store, left, sent.at(i)));
        m.cost(0.1 * (left.max(0.0) + 4.0 * (-left).max(0.0)));
    }
}

/// Whole units from a dear supplier who delivers at once, or a cheap one who takes four dates.
///
/// From Böttcher, Asikis and Fragkos, 2023.
pub fn dual_sourcing(m: &Model) {
    m.horizon(80);
    let x = zero_state(m, "x", 4);
    let (fast, slow) = (m.whole("fast", 0.0..=8.0), m.whole("slow", 0.0..=4.0));
    let demands = Finite::new((0..5).map(|units| (f64::from(units), 0.2)));
    let left = x.at(0) + fast - m.noise("demand", demands);
    m.next(x, advance(x, left, slow));
    m.cost(20.0 * fast + 5.0 * left.max(0.0) + 95.0 * (-left).max(0.0));
}

/// Lost sales with a lead time of two, and a fixed cost for each order.
///
/// From Bijvank, Bhulai and Huh, 2015, table 1.
pub fn lost_sales_fixed(m: &Model, fee: f64, penalty: f64) {
    m.horizon(90);
    let x = zero_state(m, "x", 2);
    let ordering = m.switch("ordering");
    let order = m.whole("order", (0.0, ordering * 40.0));
    let left = x.at(0) - m.noise("demand", Poisson::new(5.0));
    m.next(x, advance(x, left.max(0.0), order));
    m.cost(fee * ordering + left.max(0.0) + penalty * (-left).max(0.0));
}

/// A fixed cost of ordering as a planner would first write it: a jump in the cost, with no switch.
///
/// Written for Costate.
pub fn fixed_cost(m: &Model, fee: f64, deviation: f64) {
    m.horizon(5);
    let stock = m.state("stock", 0.0);
    let order = m.action("order", 0.0..=600.0);
    let left = stock + order - m.noise("demand", Normal::new(100.0, deviation));
    let carrying = |x: Expr| x.max(0.0) + 20.0 * (-x).max(0.0);
    m.next(stock, left);
    m.cost(2.0 * order + order.gt(0.0).select(fee, 0.0) + carrying(left));
    m.terminal_cost(carrying(stock));
}

/// The pipeline a date later, given the stock that is `left` and the order that is `sent`.
fn advance(pipeline: Expr, left: Expr, sent: Expr) -> Expr {
    let mut next: Vec<Expr> = pipeline.elements().skip(1).chain([sent]).collect();
    next[0] += left;
    Expr::concat(next)
}
