//! Episodes that end early, are discounted, or start at random.

use costate_sdk::prelude::*;

use crate::{
    act, assert_near, define,
    exact::{expect, uniform},
    methods::{Method, test_methods},
};

test_methods!(
    a_seller_stops_at_a_good_offer,
    nothing_is_paid_after_a_random_end,
    a_discounted_regulator_without_noise_starts_anywhere,
    a_model_without_state_follows_the_date,
);

fn a_seller_stops_at_a_good_offer(method: Method) {
    let model = define(4, |m| {
        let offer = m.state("offer", m.draw("first", Uniform::new(0.0, 1.0)));
        let sells = m.options("answer", ["wait", "sell"]).is("sell");
        m.discount(0.9);
        m.next(offer, m.noise("later", Uniform::new(0.0, 1.0)));
        m.reward(sells.select(offer, 0.0));
        m.stop_when(sells);
        m.terminal_reward(offer);
    });
    let earlier = |later: f64, _| expect(&uniform(0.0, 1.0), |offer| offer.max(0.9 * later));
    let policy = method.reach(&model, (0..4).fold(0.5, earlier), 0.001);
    assert_eq!([0.42, 0.48].map(|offer| act(&policy, 3, &[offer])[0]), [0.0, 1.0]);
}

fn nothing_is_paid_after_a_random_end(method: Method) {
    // An effort pays at the end, which is reached from date n with probability 2^(n - 3).
    let model = define(3, |m| {
        let work = m.state("work", 0.0);
        let effort = m.action("effort", ..);
        m.next(work, work + effort);
        m.cost(0.5 * effort.square());
        m.stop_when(m.noise("fails", Finite::new([(0.0, 0.5), (1.0, 0.5)])).eq(1.0));
        m.terminal_reward(8.0 * work);
    });
    let policy = method.reach(&model, 0.5 + 1.0 + 2.0, 0.01);
    assert_near(act(&policy, 0, &[0.0])[0], 1.0, 0.07);
    assert_near(act(&policy, 2, &[3.0])[0], 4.0, 0.1);
}

fn a_discounted_regulator_without_noise_starts_anywhere(method: Method) {
    let model = define(3, |m| {
        let x = m.state("x", m.draw("start", Normal::new(1.0, 2.0)));
        let a = m.action("a", ..);
        m.discount(0.5);
        m.next(x, x + a);
        m.cost(a.square());
        m.terminal_cost(16.0 * x.square());
    });
    // Riccati's recursion: the cost to go is k·x², and the action is -k·x.
    let k = (0..3).fold(16.0, |later: f64, _| 0.5 * later / (1.0 + 0.5 * later));
    let policy = method.reach(&model, 5.0 * k, 0.003);
    for x in [-2.0, 4.0] {
        assert_near(act(&policy, 0, &[x])[0], -k * x, 0.03);
    }
}

fn a_model_without_state_follows_the_date(method: Method) {
    let targets = [2.0, -1.0, 5.0];
    let model = define(3, |m| m.cost((m.action("a", ..) - m.series(targets)).square()));
    let policy = method.reach(&model, 0.0, 0.001);
    assert_near(act(&policy, 1, &[])[0], -1.0, 0.02);
}
