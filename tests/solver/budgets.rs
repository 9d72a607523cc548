//! Levels that limit each other: chains of bounds, and shared budgets.

use costate_sdk::prelude::*;

use crate::{
    act, assert_near, define,
    methods::{Method, test_methods},
};

test_methods!(
    a_cascade_passes_water_down_within_one_step,
    shares_use_the_whole_budget_and_reach_its_edges,
    shares_up_to_a_budget_use_only_what_pays,
);

fn a_cascade_passes_water_down_within_one_step(method: Method) {
    let model = define(3, |m| {
        let (upper, lower) = (m.state("upper", 3.0), m.state("lower", 0.5));
        let first = m.action("first", (0.0, upper.min(2.0)));
        let second = m.action("second", (0.0, (lower + first).min(3.0)));
        m.next(upper, upper - first);
        m.next(lower, lower + first - second);
        m.reward(m.series([1.0, 4.0, 2.0]) * (first + second));
    });
    // The peak takes 2 and 2.5. The last unit earns 2 twice afterwards, but 1 + 4 for the half
    // that the lower turbine has room for at the peak.
    let policy = method.reach(&model, 4.0 * 4.5 + 0.5 * 5.0 + 0.5 * 4.0, 0.05);
    assert_eq!(act(&policy, 1, &[2.5, 1.0])[0], 2.0);
    assert_eq!(act(&policy, 2, &[0.5, 0.0]), [0.5, 0.5]);
}

fn shares_use_the_whole_budget_and_reach_its_edges(method: Method) {
    // Marginal gains are equal on the shares in use: 3 - a = 2 - b, and the third never pays.
    let model = define(2, |m| {
        let budget = m.state("budget", m.draw("first", Uniform::new(0.0, 3.0)));
        let shares = m.shares("share", 3, budget);
        m.next(budget, m.noise("later", Uniform::new(0.0, 3.0)));
        m.reward(shares.dot([3.0, 2.0, -1.0]) - 0.5 * shares.norm_squared());
    });
    let policy = method.reach(&model, 2.0 * (4.0 / 3.0 + 25.0 / 3.0) / 3.0, 0.005);
    assert_eq!(act(&policy, 0, &[0.5]), [0.5, 0.0, 0.0]);
    assert_eq!(act(&policy, 0, &[0.0]), [0.0; 3]);
    let shares = act(&policy, 0, &[2.0]);
    assert_near(shares[0], 1.5, 0.05);
    assert_near(shares[0] + shares[1], 2.0, 1e-12);
    assert_eq!(shares[2], 0.0);
}

fn shares_up_to_a_budget_use_only_what_pays(method: Method) {
    // Each store has its own best amount at each date. The second date's exceed the stock left.
    let model = define(2, |m| {
        let stock = m.state("stock", 7.0);
        let sent = m.shares_up_to("sent", 3, stock);
        let wanted = Table::from_rows([[2.0, 3.0, -1.0], [4.0, 2.0, -1.0]]).at(m.time());
        m.next(stock, stock - sent.sum());
        m.cost((sent - wanted).norm_squared());
    });
    // Each of the four wants falls short by 1.
    let policy = method.reach(&model, 4.0 + 2.0, 0.02);
    let (first, last) = (act(&policy, 0, &[7.0]), act(&policy, 1, &[3.5]));
    assert_near(first[0], 1.0, 0.07);
    assert_near(first[1], 2.0, 0.07);
    assert_near(last.iter().sum(), 3.5, 1e-12);
    assert_eq!([first[2], last[2]], [0.0; 2]);
}
