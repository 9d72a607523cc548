//! Outcomes that plain paths seldom or never draw, in training and in Evaluate.

use costate::{
    engine::{self, Engine},
    evaluate::{Estimate, Query, Summary, compare_on},
    paths::Player,
    policy::Policy,
    risk::Risk,
    solver::Settings,
    statistics::Figure,
};
use costate_sdk::{Definition, prelude::*};

use crate::{
    act, assert_near, define,
    exact::{expect, least, poisson},
    hardware,
    methods::{Method, test_methods},
    solve, value,
};

test_methods!(a_rare_loss_at_a_later_date_is_insured);

const CHANCE: f64 = 2e-6;

/// Each way to declare an event of that chance. `one` is a 1 that the tracer cannot tell is constant.
const EVENTS: [fn(&Model, Expr) -> Expr; 7] = [
    |m, _| m.noise("e", Bernoulli::new(CHANCE)),
    |m, one| m.noise("e", Bernoulli::new(CHANCE * one)),
    |m, one| m.noise("e", Categorical::new(Expr::from([1.0 - CHANCE * one, CHANCE * one]))),
    |m, one| m.noise("e", Poisson::new(CHANCE * one)),
    |m, one| m.noise("e", Binomial::new(40.0 * one, CHANCE / 40.0)),
    |m, _| m.noise("e", Uniform::new(0.0, 1.0)).lt(CHANCE).indicator(),
    |m, _| m.noise("e", Normal::standard()).gt(4.611_382).indicator(),
];

/// At each of three dates, a loss whose mean is 100 can be covered in full for `price`.
fn insurance(event: fn(&Model, Expr) -> Expr, price: f64) -> Definition {
    define(3, |m| {
        let (cover, hit) = (m.action("cover", 0.0..=1.0), event(m, m.time().max(5.0) / 5.0));
        let usual = m.noise("usual", Normal::new(1000.0, 1.0));
        m.cost(usual + hit * (100.0 / CHANCE) * (1.0 - cover) + price * cover);
    })
}

fn briefly() -> Settings {
    Settings { max_steps: Some(100), passes: Some(1), ..Settings::default() }
}

fn against_full_cover(engine: &dyn Engine, policy: &Policy, query: &Query) -> (Estimate, Summary) {
    let go_on = &mut |_: &Estimate| std::ops::ControlFlow::Continue(());
    compare_on(engine, policy, Some(Player::Constant(&[1.0])), query, go_on).unwrap()
}

fn a_rare_loss_at_a_later_date_is_insured(method: Method) {
    let model = define(2, |m| {
        let (covered, cover) = (m.state("covered", 1.0), m.action("cover", 0.0..=1.0));
        m.next(covered, cover);
        m.cost(
            m.noise("hit", Bernoulli::new(1e-5)) * 1e7 * (1.0 - covered) + 100.0 * cover.square(),
        );
    });
    assert_near(act(&method.reach(&model, 75.0, 0.5), 0, &[1.0])[0], 0.5, 0.05);
}

#[test]
fn a_loss_is_insured_if_that_pays_and_priced_if_not_however_it_is_declared() {
    for (index, event) in EVENTS.into_iter().enumerate() {
        let [cheap, dear] = [10.0, 200.0].map(|price| solve(&insurance(event, price), &briefly()));
        assert_eq!([act(&cheap, 0, &[]), act(&dear, 0, &[])], [[1.0], [0.0]], "{index}");
        let found = value(&dear, 100_000);
        assert_near(found.mean, 3300.0, 4.0 * found.std_error);
        assert!(
            found.std_error < 5.0 && found.assumption.contains("weighted"),
            "{index} {found:?}"
        );
        assert_near(found.std_dev, 100.0 * (3.0 / CHANCE).sqrt(), 0.03 * found.std_dev);
    }
}

#[test]
fn a_shortage_in_the_far_tail_of_a_count_is_stocked_for() {
    let cost = |stock: f64| stock + expect(&poisson(5.0), |demand| 1e6 * (demand - stock).max(0.0));
    let model = define(1, |m| {
        let stock = m.action("stock", 0.0..=40.0);
        m.cost(stock + 1e6 * (m.noise("demand", Poisson::new(5.0)) - stock).max(0.0));
    });
    let stock = act(&solve(&model, &Settings::default()), 0, &[])[0];
    assert!(cost(stock) < 1.01 * least((0..40).map(|whole| cost(whole.into()))), "{stock}");
}

#[test]
fn a_risk_sees_a_rare_loss() {
    // Cover is too dear for the mean, but the loss counts twenty times in this tail.
    let settings = Settings { risk: Some(Risk::Cvar(0.95)), ..briefly() };
    assert_near(act(&solve(&insurance(EVENTS[0], 200.0), &settings), 0, &[0.0])[0], 1.0, 0.01);
}

#[test]
fn weighted_intervals_keep_their_coverage() {
    let policy = solve(&insurance(EVENTS[0], 200.0), &briefly());
    let engine = &*engine::open(hardware()).unwrap();
    // The usual cost's tail has a mean of 2.0627 deviations, and the loss adds its own mean to that.
    let cvar = 3000.0 + 2.0627 * 3_f64.sqrt() + 300.0 / 0.05;
    for antithetic in [false, true] {
        let mut covered = [0; 3];
        for seed in 0..1000 {
            let query = Query { paths: 1000, seed, antithetic, ..Query::default() };
            let (found, _) = against_full_cover(engine, &policy, &query);
            let mean = Figure { value: found.mean, low: found.low, high: found.high };
            let figures = [mean, found.tail.cvar, found.comparison.unwrap().difference];
            for ((count, figure), truth) in
                covered.iter_mut().zip(figures).zip([3300.0, cvar, -300.0])
            {
                *count += u32::from(figure.covers(truth));
            }
        }
        println!("weighted, antithetic {antithetic}: mean, CVaR and difference {covered:?}");
        assert!(covered.iter().all(|count| (930..=970).contains(count)), "{covered:?}");
    }
}

#[test]
fn weighted_parts_merge_into_the_whole() {
    let policy = solve(&insurance(EVENTS[1], 200.0), &briefly());
    let engine = &*engine::open(hardware()).unwrap();
    let part = |first_path, paths| {
        against_full_cover(engine, &policy, &Query { first_path, paths, ..Query::default() })
    };
    let whole = part(0, 5000).0;
    let merged = part(0, 2000).1.merge(&part(2000, 3000).1).unwrap().estimate(whole.device);
    let figures = |it: &Estimate| [it.mean, it.high, it.std_dev, it.tail.cvar.high];
    for (merged, whole) in figures(&merged).into_iter().zip(figures(&whole)) {
        assert_near(merged, whole, 1e-9 * whole);
    }
}
