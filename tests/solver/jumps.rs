//! Levels that reach the cost through a jump: each is seen, or refused with its line and a remedy.

use costate::{
    Error,
    check::{Timing, check},
    solver::Algorithm,
};
use costate_sdk::{Definition, prelude::*};

use crate::{
    NAMED, act, assert_near, define,
    exact::{backward, expect, least, poisson},
    methods::{Method, test_hybrids, test_methods},
    solve, try_solve, using, value,
};

test_methods!(a_switch_decides_a_fixed_cost);
test_methods!(slow a_whole_order_sees_its_fixed_cost);
test_hybrids!(a_value_network_sees_a_later_jump, a_value_network_sees_a_terminal_jump);

const FIXED_COST: f64 = 12.0;

/// Lost-sales inventory. `order` declares the amount ordered, and gives it with its fixed cost.
fn inventory(order: impl FnOnce(&Model) -> [Expr; 2]) -> Definition {
    define(5, |m| {
        let stock = m.state("stock", 0.0);
        let [amount, fixed] = order(m);
        let surplus = stock + amount - m.noise("demand", Poisson::new(4.0));
        m.next(stock, surplus.max(0.0));
        m.cost(fixed + surplus.max(-8.0 * surplus));
    })
}

/// The cost of the best (s, S) policy.
fn inventory_optimum() -> f64 {
    let demand = poisson(4.0);
    let best = |stock: usize, later: &[f64]| {
        let after = |surplus: f64| surplus.max(-8.0 * surplus) + later[surplus.max(0.0) as usize];
        let holding = |level: usize| expect(&demand, |demand| after(level as f64 - demand));
        holding(stock).min(FIXED_COST + least((stock..=20).map(holding)))
    };
    backward(5, 21, best)[0]
}

#[test]
fn a_fixed_cost_on_a_level_is_learnt_by_auto_and_refused_by_the_others_at_its_line() {
    let model = inventory(|m| {
        let amount = m.action("order", 0.0..=20.0);
        [amount, amount.gt(0.0).select(FIXED_COST, 0.0)]
    });
    let place = format!("jumps.rs:{}", line!() - 2);
    for algorithm in NAMED.into_iter().chain([Algorithm::Joint]) {
        let error = try_solve(&model, &using(algorithm)).unwrap_err();
        let says_all = |m: &str| ["`order`", &place, "auto"].iter().all(|s| m.contains(s));
        assert!(matches!(&error, Error::Unsupported(message) if says_all(message)), "{error}");
    }
    let policy = solve(&model, &using(Algorithm::Auto));
    assert_near(value(&policy, 200_000).mean, inventory_optimum(), 0.01 * inventory_optimum());
    assert_eq!(act(&policy, 1, &[7.0]), [0.0]);
}

fn a_switch_decides_a_fixed_cost(method: Method) {
    let model = inventory(|m| {
        let orders = m.switch("orders");
        [m.action("order", (0.0, 20.0 * orders)), FIXED_COST * orders]
    });
    let policy = method.reach(&model, inventory_optimum(), 0.005 * inventory_optimum());
    assert_eq!(act(&policy, 1, &[7.0]), [0.0, 0.0]);
}

fn a_whole_order_sees_its_fixed_cost(method: Method) {
    let model = inventory(|m| {
        let amount = m.whole("order", 0.0..=20.0);
        [amount, amount.gt(0.0).select(FIXED_COST, 0.0)]
    });
    let policy = method.reach(&model, inventory_optimum(), 0.005 * inventory_optimum());
    assert_eq!(act(&policy, 1, &[7.0]), [0.0]);
}

/// A prize for pushing a noisy state past 2, paid at date 1: as a stage's reward, or at the end.
fn prize(horizon: usize) -> Definition {
    define(horizon, |m| {
        let (x, push) = (m.state("x", 0.0), m.action("push", 0.0..=4.0));
        m.next(x, x + push + m.noise("e", Uniform::new(-2.0, 2.0)));
        m.cost(0.5 * push.square());
        let prize = x.gt(2.0).select(8.0, 0.0);
        if horizon == 1 { m.terminal_reward(prize) } else { m.reward(prize) }
    })
}

fn wins_the_prize(method: Method, model: &Definition) {
    assert_near(act(&method.reach(model, 0.5 * 8.0 - 2.0, 0.03), 0, &[0.0])[0], 2.0, 0.25);
    for algorithm in [Algorithm::Nncontpi, Algorithm::Joint] {
        let message = try_solve(model, &using(algorithm)).map(drop).unwrap_err().to_string();
        assert!(message.contains("jumps.rs:") && message.contains("hybrid-now"), "{message}");
    }
}

fn a_value_network_sees_a_later_jump(method: Method) {
    wins_the_prize(method, &prize(2));
}

fn a_value_network_sees_a_terminal_jump(method: Method) {
    wins_the_prize(method, &prize(1));
}

/// Adds to a model with a state `x` that a level `a` and a noise `e` move.
type Addition = fn(&Model, [Expr; 3]);

fn timings(addition: Addition) -> Vec<Timing> {
    let model = define(3, |m| {
        let (x, a) = (m.state("x", 0.0), m.action("a", 0.0..=4.0));
        let e = m.noise("e", Normal::standard());
        m.next(x, x + a + e);
        m.cost((a - 2.0).square() + 0.1 * x);
        addition(m, [x, a, e]);
    });
    check(&model, 0, None, &|| Ok(())).unwrap().jumps.iter().map(|jump| jump.timing).collect()
}

#[track_caller]
fn assert_timings(expected: &[Timing], additions: &[Addition]) {
    let wrong = (0..additions.len()).filter(|&index| timings(additions[index]) != expected);
    assert_eq!(wrong.collect::<Vec<_>>(), [0; 0], "the additions that are misjudged");
}

#[test]
fn every_kind_of_jump_in_the_step_is_found() {
    let additions: &[Addition] = &[
        |m, [_, a, e]| m.cost((a + e).gt(2.0).indicator()),
        |m, [_, a, _]| m.cost(a.ceil()),
        |m, [_, a, _]| m.cost(a.eq(0.0).select(0.0, 1.0)),
        |m, [_, a, _]| m.cost(a * a.lt(3.0).select(1.0, 0.99)),
        |m, [_, a, _]| m.cost(1e-9 * a.round() + 1e-3 * a.floor()),
        |m, [_, a, _]| m.cost(Table::new([3.0, 1.0, 2.0]).at(a)),
        |m, [_, a, _]| m.cost(Expr::from([a, 4.0 - a]).argmax()),
        |m, [_, a, _]| m.cost(m.noise("calls", Poisson::new(a))),
        |m, [_, a, e]| m.stop_when((a + e).gt(4.0)),
        |m, [_, a, _]| m.at_most("lots", a.ceil(), 2.0, 1.0),
        |m, [_, a, _]| {
            let on = m.switch("on");
            m.require("warm", on.eq(0.0) | a.ge(3.0));
            m.reward(on);
        },
        |m, [_, a, _]| m.reward(m.action("b", (0.0, a.gt(3.0).select(5.0, 1.0)))),
        |m, [_, a, _]| m.reward(m.whole("b", (0.0, a.gt(3.0).select(50.0, 10.0)))),
        |m, [_, a, _]| m.cost(a.between(1.0, 1.1).indicator()),
        |m, [_, a, e]| m.cost((a + e).gt(7.5).select(1e4, 0.0)),
        |m, [_, a, _]| m.cost((m.time().eq(2.0) & a.gt(1.0)).indicator()),
        |m, [_, a, _]| {
            let outage = m.noise("outage", Finite::new([(0.0, 0.9), (1.0, 0.1)]));
            m.cost(outage * a.lt(3.0).indicator());
        },
    ];
    assert_timings(&[Timing::Immediate], additions);
}

#[test]
fn jumps_by_way_of_the_state_are_found() {
    let later: &[Addition] = &[
        |m, [x, ..]| m.cost(x.floor()),
        |m, [x, ..]| m.stop_when(x.gt(5.0)),
        |m, [x, ..]| m.reward(m.action("b", (0.0, x.gt(3.0).select(5.0, 1.0)))),
        |m, [x, ..]| {
            let sells = m.switch("sells");
            m.require("in stock", sells.le(x.max(0.0)));
            m.reward(sells);
        },
    ];
    assert_timings(&[Timing::Later], later);
    assert_timings(&[Timing::Terminal], &[|m, [x, ..]| m.terminal_cost(x.lt(9.0).indicator())]);
}

#[test]
fn what_is_continuous_in_the_levels_is_not_a_jump() {
    let additions: &[Addition] = &[
        |m, [x, a, _]| m.cost((a - x).gt(1.0).select(a - x - 1.0, 0.0)),
        |m, [_, a, _]| m.cost(a.lt(1.0).select(0.5 * a.square(), a - 0.5)),
        |m, [x, a, _]| m.cost(Curve::new([0.0, 1.0, 3.0], [2.0, 0.0, 5.0]).at(a + x)),
        |m, [x, a, _]| {
            let rows = [[0.0, 3.0, 1.0], [2.0, 0.0, 5.0]];
            m.cost(Surface::new([0.0, 4.0], [0.0, 1.0, 3.0], &rows).at(x, a));
        },
        |m, [x, a, _]| m.cost(Expr::from([x, a, 4.0 - a]).top(2).sum()),
        |m, [x, a, _]| m.cost((a - x).sign() * (a - x)),
        |m, [_, a, e]| m.cost(e.gt(0.0).select(a, 2.0 * a)),
        |m, [_, a, _]| m.cost(m.time().lt(1.0).select(a, 3.0)),
        |m, [x, a, _]| m.at_least("floor", a, x, 5.0),
        |m, [x, ..]| m.reward(m.whole("b", (0.0, x.abs()))),
        |m, [_, a, _]| m.reward(m.shares("b", 2, a).at(0)),
        |m, [x, ..]| {
            let room = m.switch("truck") * x.abs();
            let first = m.whole("b", (0.0, room));
            m.reward(first + m.whole("c", (0.0, room - first)));
        },
        |m, [_, a, _]| m.cost((a - 1.0).gt(0.0).select((a - 1.0).sqrt(), 0.0)),
    ];
    assert_timings(&[], additions);
}

#[test]
fn each_whole_number_that_meets_a_jump_is_scored() {
    let model = define(1, |m| {
        for name in ["apples", "pears", "plums"] {
            let order = m.whole(name, 0.0..=20.0);
            m.cost(order.gt(0.0).select(FIXED_COST, 0.0) + (order - 3.0).square());
        }
    });
    assert_eq!(act(&solve(&model, &using(Algorithm::Auto)), 0, &[]), [0.0; 3]);
}

#[test]
fn one_jump_is_found_among_hundreds_of_comparisons_that_make_none() {
    fn kinks(m: &Model, a: Expr) {
        for edge in (0..400).map(|step| f64::from(step) / 100.0) {
            m.cost(a.gt(edge).select(a - edge, 0.0));
        }
    }
    assert_eq!(timings(|m, [_, a, _]| kinks(m, a)), []);
    let with_a_fee: Addition = |m, [_, a, _]| {
        kinks(m, a);
        m.cost(a.gt(0.205).indicator());
    };
    assert_eq!(timings(with_a_fee), [Timing::Immediate]);
}
