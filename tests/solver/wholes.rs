//! Actions that are whole numbers.

use costate::solver::Settings;
use costate_sdk::prelude::*;

use crate::{
    act, define,
    exact::{backward, expect, least, poisson},
    methods::{Method, test_methods},
    solve,
};

test_methods!(
    a_newsvendor_orders_the_quantile,
    each_element_of_a_vector_is_whole,
    whole_sales_stay_within_the_stock,
);

/// The order that is best when a unit short costs 2 and a unit over costs 1.
fn best_order(mean: f64) -> f64 {
    let mut below = 0.0;
    let covers = |&(_, probability): &(f64, f64)| {
        below += probability;
        below >= 2.0 / 3.0
    };
    poisson(mean).into_iter().find(covers).unwrap().0
}

fn mismatch(order: Expr, demand: Expr) -> Expr {
    (2.0 * (demand - order)).max(order - demand).sum()
}

fn a_newsvendor_orders_the_quantile(method: Method) {
    // Few values are scored one by one, and many are rounded from a level.
    for (mean, most) in [(2.5, 6.0), (30.0, 1000.0)] {
        let model = define(1, |m| {
            m.cost(mismatch(m.whole("order", 0.0..=most), m.noise("demand", Poisson::new(mean))));
        });
        assert_eq!(act(&method.solve(&model), 0, &[]), [best_order(mean)]);
    }
}

fn each_element_of_a_vector_is_whole(method: Method) {
    let means = [0.1, 3.3, 11.0];
    let model = define(1, |m| {
        m.cost(mismatch(m.wholes("order", 3, 0.0..), m.noise("demand", Poisson::new(means))));
    });
    assert_eq!(act(&method.solve(&model), 0, &[]), means.map(best_order));
}

fn whole_sales_stay_within_the_stock(method: Method) {
    const PRICES: [(f64, f64); 2] = [(4.0, 0.5), (9.0, 0.5)];
    let model = define(3, |m| {
        let (stock, price) = (m.state("stock", 20.0), m.state("price", 4.0));
        let sold = m.whole("sold", (0.0, stock));
        m.next(stock, stock - sold);
        m.next(price, m.noise("quote", Finite::new(PRICES)));
        m.cost(sold * (0.25 * sold - price));
    });
    let best = |stock: usize, price: f64, later: &[f64]| {
        least((0..=stock).map(|n| n as f64 * (0.25 * n as f64 - price) + later[stock - n]))
    };
    let later = backward(2, 21, |stock, later| expect(&PRICES, |price| best(stock, price, later)));
    let policy = method.reach(&model, best(20, 4.0, &later), 0.3);
    assert_eq!([act(&policy, 2, &[7.0, 9.0]), act(&policy, 2, &[7.5, 9.0])], [[7.0]; 2]);
}

#[test]
fn a_slack_bound_does_not_change_which_whole_number_is_best() {
    for most in [4.0, 7.0, 8.0, 1000.0] {
        let model = define(1, |m| {
            let trucks = m.whole("trucks", 0.0..=most);
            m.cost(trucks + 100.0 * (2.3 - trucks).max(0.0));
        });
        assert_eq!(act(&solve(&model, &Settings::default()), 0, &[]), [3.0], "{most}");
    }
}

#[test]
fn whole_shares_are_whole_and_keep_to_their_total() {
    const WANTED: [f64; 3] = [2.8, 1.2, 4.1];
    for exact in [true, false] {
        let model = define(1, |m| {
            let total = m.state("total", m.draw("stock", Uniform::new(0.0, 12.0)));
            let declare = if exact { Model::whole_shares } else { Model::whole_shares_up_to };
            m.next(total, total);
            m.cost((declare(m, "sent", 3, total) - WANTED).norm_squared());
        });
        let policy = solve(&model, &Settings { passes: Some(2), ..Settings::default() });
        assert_eq!(act(&policy, 0, &[5.5]), [2.0, 0.0, 3.0]);
        assert_eq!(act(&policy, 0, &[11.5]), if exact { [4.0, 2.0, 5.0] } else { [3.0, 1.0, 4.0] });
        for total in (0..120).map(|tenths| f64::from(tenths) / 10.0) {
            let sent = act(&policy, 0, &[total]);
            let left = total.floor() - sent.iter().sum::<f64>();
            assert!(sent.iter().all(|&it| it >= 0.0 && it.fract() == 0.0), "{sent:?}");
            assert!(left == 0.0 || left > 0.0 && !exact, "{sent:?} of {total}");
        }
    }
}
