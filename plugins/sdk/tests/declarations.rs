//! Choices, requirements, constraints and laws, on plain numbers.

use costate_sdk::{Definition, model::Step, prelude::*};

fn model(body: impl FnOnce(&Model, Expr)) -> Result<Definition> {
    Model::trace("test", "{}".into(), |m| {
        m.horizon(1);
        let x = m.state("x", 0.0);
        m.next(x, x);
        body(m, x);
        Ok(())
    })
}

fn step(model: &Definition, x: f64, action: &[f64]) -> Step {
    model.step(0, &[x], action, &[]).unwrap()
}

#[test]
fn options_have_names_and_values() {
    let model = model(|m, _| {
        let gear = m.options("gear", ["low", "high"]);
        let lot = m.choice("lot", [("small", 2.0), ("large", 7.0)]);
        m.reward(gear.is("high").select(10.0 * lot, lot) + m.switches("lamp", 2).sum());
        m.stop_when(gear.is("low"));
    })
    .unwrap();
    assert_eq!(model.action_names(), ["gear", "lot", "lamp[0]", "lamp[1]"]);
    let outcome = |action| (step(&model, 0.0, action).reward(), step(&model, 0.0, action).stops);
    assert_eq!(outcome(&[1.0, 1.0, 0.0, 1.0]), (71.0, false));
    assert_eq!(outcome(&[0.0; 4]), (2.0, true));
}

#[test]
fn a_requirement_forgives_rounding_and_no_more_in_any_units() {
    for unit in [1e-4, 1.0, 1e4] {
        let model = model(|m, x| {
            let flow = m.choice("flow", [("in", 0.2 * unit), ("out", -0.2 * unit)]);
            m.require("tank", (x + flow).between(0.0, 4.0 * unit));
        })
        .unwrap();
        let allows = |(x, flow): (f64, f64)| step(&model, x * unit, &[flow]).feasible;
        assert_eq!([(3.800_001, 0.0), (0.199_999, 1.0)].map(allows), [true; 2]);
        assert_eq!([(3.801, 0.0), (0.199, 1.0)].map(allows), [false; 2]);
    }
}

#[test]
fn a_strict_requirement_stays_strict() {
    let model = model(|m, x| m.require("room", (x + m.switch("add")).lt(4.0))).unwrap();
    assert_eq!([2.99, 2.999_999_9].map(|x| step(&model, x, &[1.0]).feasible), [true, false]);
}

#[test]
fn bounds_with_no_whole_number_between_them_are_infeasible() {
    let model = model(|m, x| m.cost(m.whole("n", (x, x + 0.5)))).unwrap();
    let feasible = [0.2, 0.6, 1.000_001].map(|x| step(&model, x, &[1.0]).feasible);
    assert_eq!(feasible, [false, true, true]);
}

#[test]
fn breaches_are_measured_and_kept_out_of_the_cost() {
    let model = model(|m, x| {
        let a = m.actions("a", 2, ..);
        m.at_least("floor", a, 1.0, 9.0);
        m.at_most("roof", a.sum(), 3.0, 9.0);
        m.balance("level", a.at(0) - x, 0.5, 9.0);
    })
    .unwrap();
    assert_eq!(step(&model, 1.25, &[1.0, 2.000_000_1]).breaches, [0.0; 3]);
    let broken = step(&model, 2.0, &[-1.0, 4.5]);
    assert_eq!((broken.breaches, broken.cost), (vec![2.0, 0.5, 3.0], 0.0));
}

#[test]
fn a_random_start_has_no_single_value() {
    let model = model(|m, _| {
        let y = m.state("y", m.draw("first", Normal::standard()));
        m.next(y, m.action("a", ..));
    });
    assert_eq!(model.unwrap().start(), None);
}

#[test]
fn mistakes_in_declarations_are_named() {
    type Mistake = fn(&Model, Expr);
    let mistakes: [(&str, Mistake); 12] = [
        ("`of` is not one of on", |m, _| _ = m.options("c", ["on"]).is("of")),
        ("each with its own name", |m, _| _ = m.options("c", ["on", "on"])),
        ("can rule out only options", |m, x| m.require("r", m.action("a", ..).ge(x))),
        ("`r` cannot use `e`", |m, _| m.require("r", m.noise("e", Normal::standard()).ge(0.0))),
        ("cost cannot use `d`", |m, _| m.cost(m.draw("d", Normal::standard()))),
        ("law of `x` cannot use `x`", |m, x| m.training_law(x, x)),
        ("a value bound cannot use `x`", |m, x| m.value_bounds(x..)),
        ("lower bound above its upper", |m, _| _ = m.whole("n", 0.2..=0.8)),
        ("discount must be in", |m, _| m.discount(1.1)),
        ("row 1 needs 2", |_, x| _ = Categorical::markov(&[[0.5, 0.5], [0.5, 0.6]], x)),
        ("semi-definite", |_, _| _ = Normal::correlated(0.0, &[[1.0, 2.0], [2.0, 1.0]])),
        ("weight of `roof` must be", |m, x| m.at_most("roof", x, 1.0, -1.0)),
    ];
    for (expected, mistake) in mistakes {
        let model = model(|m, x| {
            m.cost(m.switch("s"));
            mistake(m, x);
        });
        let message = model.map(drop).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn outputs_rules_and_bounds_on_the_total_are_checked() {
    let refuses = |phrase: &str, body: fn(&Model, Expr)| {
        let error = model(|m, _| body(m, m.action("a", ..))).unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    };
    refuses("`x` is declared twice", |m, a| m.output("x", a));
    refuses("rule `echo` cannot use `a`", |m, a| m.rule("echo", a));
    refuses("has length 2, not 1", |m, _| m.rule("wide", vec![0.0, 1.0]));
    refuses("must be finite", |m, _| m.total_bounds(0.0..));
    refuses("takes two numbers", |m, a| m.total_bounds((0.0, a)));
}

#[test]
fn a_law_with_an_impossible_parameter_is_refused() {
    let refusal = |noise: fn(&Model) -> Expr| {
        let define = |m: &Model| {
            m.horizon(1);
            m.cost(m.action("a", ..) * noise(m));
            Ok(())
        };
        Model::trace("test", "{}".into(), define).unwrap_err().to_string()
    };
    assert!(refusal(|m| m.noise("e", Bernoulli::new(1.5))).contains("`e` has a chance outside"));
    assert!(refusal(|m| m.noise("e", Binomial::new(-1.0, 0.5))).contains("`e` has a negative"));
    assert!(refusal(|m| m.noise("e", Gamma::new(0.0, 1.0))).contains("`e` has a shape"));
    assert!(
        refusal(|m| m.noise("e", NegativeBinomial::with_mean(3.0, -1.0))).contains("dispersion")
    );
}
