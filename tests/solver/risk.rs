//! CVaR and the entropic risk as objectives, on problems with known answers.

use std::sync::Arc;

use costate::{
    engine,
    evaluate::{Query, Verdict, compare_on},
    paths::{Player, Scenario, Simulation},
    policy::{self, Actor, Decisions, Origin, Policy},
    risk::Risk,
    solver::{Algorithm, Prior, Settings, WarmStart, train_from},
    statistics::Weighted,
};
use costate_models::Hedging;
use costate_sdk::{Definition, prelude::*};

use crate::{Continue, NAMED, act, assert_near, define, hardware, solve, value};

fn averse(risk: Risk) -> Settings {
    Settings { risk: Some(risk), ..Settings::default() }
}

/// A position without bounds in Gaussian returns of mean 0.1 and deviation 0.2, beside a large fee.
fn investor(unit: f64, discount: f64) -> Definition {
    define(2, |m| {
        m.discount(discount);
        let (held, gain) = (m.action("held", ..), m.noise("gain", Normal::new(0.1, 0.2)));
        m.reward(held * gain - 1000.0 * unit);
    })
}

#[test]
fn exponential_utility_holds_mean_over_gamma_times_variance_in_any_units() {
    // Gamma times the total is about 4,000, and its exponential is far past any float.
    for unit in [1e-4, 1e6] {
        let policy = solve(&investor(unit, 0.8), &averse(Risk::Entropic(2.0 / unit)));
        let held = 0.1 / (2.0 * 0.04);
        assert_near(act(&policy, 0, &[0.0])[0] / unit, held, 0.08);
        assert_near(act(&policy, 1, &[-999.9 * unit])[0] / unit, held / 0.8, 0.1);
        // Each date is worth half of its squared Sharpe ratio, over gamma.
        let found = value(&policy, 200_000);
        let (_, risk) = found.risk.unwrap();
        assert_near(risk.value / unit, -1800.0 + 0.125, 0.005);
        assert_near((risk.high - risk.low) / unit, 0.0035, 0.001);
        assert_near(found.mean / unit, -1800.0 + 0.25, 0.02);
    }
}

/// Buys at 1 and sells at 3, for a demand that is uniform up to 100.
fn newsvendor() -> Definition {
    define(1, |m| {
        let order = m.action("order", 0.0..=100.0);
        m.reward(3.0 * order.min(m.noise("demand", Uniform::new(0.0, 100.0))) - order);
    })
}

/// The critical ratio of 2/3, within the worst share of days (Gotoh and Takano, 2007).
fn cvar_order(level: f64) -> f64 {
    100.0 * (1.0 - level) * 2.0 / 3.0
}

#[test]
fn a_newsvendor_orders_the_critical_ratio_of_the_tail() {
    for level in [0.5, 0.95] {
        let policy = solve(&newsvendor(), &averse(Risk::Cvar(level)));
        assert_near(act(&policy, 0, &[0.0])[0], cvar_order(level), 0.08 * cvar_order(level));
        // At that order, the mean reward of the tail equals the order.
        let (_, risk) = value(&policy, 400_000).risk.unwrap();
        assert_near(risk.value, cvar_order(level), 2.0 * (risk.high - risk.low));
    }
}

#[test]
fn a_comparison_goes_by_the_risk_that_either_was_trained_for() {
    let [careful, plain] =
        [averse(Risk::Cvar(0.5)), Settings::default()].map(|s| solve(&newsvendor(), &s));
    let engine = engine::open(hardware()).unwrap();
    let compare = |policy, baseline, seed| {
        let query = Query { paths: 2000, seed, ..Query::default() };
        let both = compare_on(&*engine, policy, Some(baseline), &query, &mut |_| Continue(()));
        both.unwrap().0.comparison.unwrap()
    };
    let won = compare(&careful, Player::Policy(&plain), 0);
    assert!(won.verdict == Verdict::Better && won.mean_difference.high < 0.0, "{won:?}");
    assert_eq!(compare(&plain, Player::Policy(&careful), 0).verdict, Verdict::Worse);

    // The mean reward of the worse half of days, for an order of at most 50.
    let exact = |order: f64| 2.0 * order - 0.03 * order * order;
    let lead = exact(act(&careful, 0, &[0.0])[0]) - exact(20.0);
    let covers =
        |&seed: &u64| compare(&careful, Player::Constant(&[20.0]), seed).difference.covers(lead);
    assert_near((0..400).filter(covers).count() as f64, 380.0, 14.0);
}

#[test]
fn hurried_training_is_no_riskier_than_its_plain_start() {
    let settings = Settings { max_steps: Some(2), ..averse(Risk::Cvar(LEVEL)) };
    let policy = Policy::from_bytes(&solve(&insurer(), &settings).to_bytes()).unwrap();
    let plain = solve(&insurer(), &Settings { risk: None, passes: Some(1), ..settings });
    let [kept, start] = [&policy, &plain].map(|player| {
        Risk::Cvar(LEVEL).of(&Weighted::equally(&totals(&policy, player, &Scenario::default())))
    });
    assert!(kept <= start + 0.1, "{kept} against {start}");
}

#[test]
fn a_warm_start_moves_to_another_level_but_not_to_another_objective() {
    let policy = Arc::new(solve(&newsvendor(), &averse(Risk::Cvar(0.5))));
    let start = WarmStart { policy, origin: Origin { policy: "news:1".into(), shift: 0 } };
    let from = |settings| {
        train_from(
            Prior { start: Some(&start), checkpoint: None },
            &newsvendor(),
            &settings,
            hardware(),
            &mut |_| Continue(()),
        )
    };
    let moved = from(averse(Risk::Cvar(0.7))).unwrap();
    assert_near(act(&moved, 0, &[0.0])[0], cvar_order(0.7), 1.5);
    assert_eq!(moved.provenance.origin, Some(start.origin.clone()));
    let refusal = from(Settings::default()).unwrap_err().to_string();
    assert!(refusal.contains("the objective cvar, where this training has mean"), "{refusal}");
}

const DATES: usize = 3;
const DISCOUNT: f64 = 0.9;
const LEVEL: f64 = 0.6;
/// The cost of insuring, of going bare, and whether the episode stops, with their probability.
const DAYS: [([f64; 2], bool, f64); 3] =
    [([3.0, 0.0], false, 0.7), ([3.0, 7.0], false, 0.2), ([3.0, 0.0], true, 0.1)];

/// It has no state, so only the running total can tell its dates' decisions apart.
fn insurer() -> Definition {
    define(DATES, |m| {
        m.discount(DISCOUNT);
        let cover = m.options("cover", ["insured", "bare"]);
        let day = m.noise("day", Finite::new([0, 1, 2].map(|i| (i as f64, DAYS[i].2))));
        m.cost(cover.is("bare").select(7.0 * day.eq(1.0).indicator(), 3.0));
        m.stop_when(day.eq(2.0));
        m.terminal_cost(1.0);
    })
}

/// The options that may be taken at a date, given the running total.
type Options<'a> = &'a dyn Fn(usize, f64) -> Vec<usize>;

/// The least expected excess of the total over `threshold`, by enumeration.
fn excess(options: Options, date: usize, total: f64, threshold: f64) -> f64 {
    let weight = DISCOUNT.powi(date as i32);
    if date == DATES {
        return (total + weight - threshold).max(0.0);
    }
    let expected = |option: usize| {
        let outcome = |&(costs, stops, chance): &([f64; 2], bool, f64)| {
            let total = total + weight * costs[option];
            let ended = (total - threshold).max(0.0);
            chance * if stops { ended } else { excess(options, date + 1, total, threshold) }
        };
        DAYS.iter().map(outcome).sum()
    };
    options(date, total).into_iter().map(expected).fold(f64::INFINITY, f64::min)
}

fn least_cvar(options: Options) -> f64 {
    let at = |threshold| threshold + excess(options, 0, 0.0, threshold) / (1.0 - LEVEL);
    (0..1200).map(|cents| at(f64::from(cents) / 100.0)).fold(f64::INFINITY, f64::min)
}

#[test]
fn every_method_matches_enumeration_where_the_running_total_matters() {
    let best = least_cvar(&|_, _| vec![0, 1]);
    let by_date = (0..1 << DATES).map(|plan: usize| least_cvar(&|date, _| vec![plan >> date & 1]));
    let blind = by_date.fold(f64::INFINITY, f64::min);
    assert!(blind > best + 0.1, "{blind} against {best}");
    for algorithm in NAMED {
        let policy = solve(&insurer(), &Settings { algorithm, ..averse(Risk::Cvar(LEVEL)) });
        let actor = Actor::new(Arc::new(policy)).unwrap();
        let taken = |date, total| vec![actor.act(date, &[total], 1).unwrap().actions[0] as usize];
        assert_near(least_cvar(&taken), best, 0.02);
    }
}

#[test]
fn act_needs_the_running_total_and_values_what_is_really_paid() {
    let model = define(2, |m| {
        let (stock, price) = (m.state("stock", 1.0), m.context("price", 1.0..=2.0));
        let sold = m.action("sold", 0.0..=1.0);
        m.next(stock, stock - sold / 2.0);
        m.reward(price + sold * m.noise("luck", Normal::new(0.1, 0.2)));
    });
    let settings = Settings { algorithm: Algorithm::Joint, ..averse(Risk::Cvar(0.9)) };
    let policy = Policy::from_bytes(&solve(&model, &settings).to_bytes()).unwrap();
    assert_eq!(policy.model.state_names(), ["stock", "running_total", "price"]);
    let mean = value(&policy, 20_000).mean;
    assert!((2.98..3.22).contains(&mean), "{mean}");

    let (actor, mut answer) = (Actor::new(Arc::new(policy)).unwrap(), Decisions::default());
    let query = |states| policy::Query {
        context: &[1.1],
        with_value: true,
        ..policy::Query::new(0, states)
    };
    let refusal = actor.decide(query(&[1.0]), &mut answer).unwrap_err().to_string();
    assert!(refusal.contains("carry `running_total`") && refusal.contains("reward"), "{refusal}");
    actor.decide(query(&[1.0, 0.0]), &mut answer).unwrap();
    assert!(answer.outside.is_empty());
    assert!((2.15..2.45).contains(&answer.values[0]), "{:?}", answer.values);
}

/// The totals of `player` in the model of `policy`, as the scenario changes it.
fn totals(policy: &Policy, player: &Policy, scenario: &Scenario) -> Vec<f64> {
    let engine = engine::open(hardware()).unwrap();
    let simulation = Simulation::new(&*engine, policy, Player::Policy(player), scenario, false);
    simulation.unwrap().run(0..50_000, 0).unwrap().iter().map(|path| path.total).collect()
}

#[test]
fn policies_with_and_without_a_running_total_meet_on_common_paths() {
    let quick = |risk| Settings { risk, max_steps: Some(16), ..Settings::default() };
    let [plain, careful] =
        [None, Some(Risk::Cvar(LEVEL))].map(|risk| solve(&insurer(), &quick(risk)));
    let usual = Scenario::default();
    let other = Scenario { model: Some(insurer()), ..Scenario::default() };
    assert_eq!(totals(&plain, &careful, &usual), totals(&careful, &careful, &usual));
    assert_eq!(totals(&careful, &plain, &other), totals(&plain, &plain, &usual));
}

#[test]
fn a_hedger_gives_up_some_of_the_mean_for_a_lower_tail() {
    let hedging = Hedging { horizon: 3, wealth: 3.3, ..Hedging::default() }.trace().unwrap();
    let risk = Risk::Cvar(0.9);
    let [plain, careful] = [Settings::default(), averse(risk)].map(|s| solve(&hedging, &s));
    assert_eq!(careful.carried(), None, "it pays only at its end");
    let [plain, careful] = [&plain, &careful].map(|own| totals(own, own, &Scenario::default()));
    let tail = |totals: &[f64]| risk.of(&Weighted::equally(totals));
    assert!(tail(&careful) < 0.85 * tail(&plain), "{} against {}", tail(&careful), tail(&plain));
    assert!(careful.iter().sum::<f64>() > plain.iter().sum());
}

#[test]
fn a_blend_of_mean_and_cvar_stocks_between_the_two() {
    // Demand is uniform up to 100, and a unit costs 1 and sells for 4. A stock of 50 or more is left
    // over throughout the worse half, so a weight w on that half makes the best one 100·(3 - 4w)/(4 - 4w).
    let model = define(1, |m| {
        let stock = m.action("stock", 0.0..=100.0);
        m.reward(4.0 * stock.min(m.noise("demand", Uniform::new(0.0, 100.0))) - stock);
    });
    let settings = Settings { risk: Some(Risk::MeanCvar(0.5, 0.25)), ..Settings::default() };
    let policy = solve(&model, &settings);
    let stock = act(&policy, 0, &[0.0])[0];
    assert_near(stock, 200.0 / 3.0, 2.5);
    let (_, found) = crate::value(&policy, 400_000).risk.unwrap();
    let blend = 0.75 * (3.0 * stock - stock * stock / 50.0) + 0.25 * (100.0 - stock);
    assert_near(found.value, blend, found.high - found.low);
}
