//! Loops over dates, random sources, and gradients at awkward points.

use costate::{
    engine::Precision,
    program::{Builder, Rollout, Scope, Storage, Variate, differentiate},
};
use costate_sdk::{
    Expr,
    graph::{Binary, Unary},
};

use crate::{PRECISIONS, assert_all_close, descent::gradient, engines, launch, numbers};

/// A noisy system with two states, and three weights per date.
struct Toy;

impl Rollout for Toy {
    fn carried_len(&self) -> usize {
        2
    }

    fn start(&self, scope: &Scope) -> Expr {
        scope.input()
    }

    fn step(&self, scope: &Scope, x: Expr, _: bool) -> (Expr, Expr) {
        let a = (Expr::weights(0, 0, 2).dot(x) + Expr::weights(0, 2, 1)).tanh();
        let noise = scope.random(Variate::Normal, 0, 1) * scope.random(Variate::Uniform, 1, 1);
        (Expr::concat([x.at(1) + a * noise, x.at(0).sin()]), a.square() * scope.date() + x.sum())
    }

    fn end(&self, scope: &Scope, x: Expr) -> Expr {
        x.norm_squared() * scope.date()
    }
}

#[test]
fn the_adjoint_loop_matches_finite_differences_of_the_total() {
    let builder = || Builder::new(&[Storage::dated(3)], 2);
    let weights: Vec<Vec<f64>> = (0..5).map(|date| numbers(3, date)).collect();
    let (inputs, launch) = (numbers(2 * 70, 9), launch(1..5, 70));
    let mut totals_by_engine = Vec::new();
    for (name, engine) in engines() {
        let mut runner = engine.load(&builder().total(&Toy).unwrap(), Precision::Float64).unwrap();
        runner.set_inputs(&inputs).unwrap();
        let mut total = |at: usize, shift: f64| -> f64 {
            let mut shifted = weights.concat();
            shifted[at] += shift;
            shifted
                .chunks(3)
                .enumerate()
                .for_each(|(date, w)| runner.set_weights(0, date, w).unwrap());
            runner.run(&launch).unwrap().iter().sum()
        };
        let mut slopes: Vec<f64> =
            (0..15).map(|at| (total(at, 1e-6) - total(at, -1e-6)) / 2e-6).collect();
        totals_by_engine.push(total(0, 0.0));
        for every_date in [true, false] {
            let program = builder().total_gradient(&Toy, every_date).unwrap();
            assert_all_close(
                &gradient(&*engine, &program, &weights, &inputs, &launch),
                &slopes,
                1e-6,
                &name,
            );
            slopes[6..].fill(0.0);
        }
    }
    // All engines draw the same noise.
    assert_all_close(
        &totals_by_engine,
        &vec![totals_by_engine[0]; totals_by_engine.len()],
        1e-6,
        "totals",
    );
}

/// Checks the slope of `function` at each point, on every engine.
fn check_slopes(function: impl Fn(Expr) -> Expr, points: &[f64], expected: &[f64]) {
    let program = Builder::new(&[], 1).function(|scope| {
        // With a bank, as in training, or a tether would pass nothing.
        differentiate(&[(function(scope.input()), 1.0.into())], &[scope.input()], Some(0)).inputs[0]
    });
    for (name, engine) in engines() {
        for precision in PRECISIONS {
            let mut runner = engine.load(program.as_ref().unwrap(), precision).unwrap();
            runner.set_inputs(points).unwrap();
            assert_all_close(
                &runner.run(&launch(0..1, points.len())).unwrap(),
                expected,
                1e-6,
                &name,
            );
        }
    }
}

#[test]
fn the_branch_not_taken_puts_no_nan_in_a_gradient() {
    type Branch = fn(Expr) -> Expr;
    let branches: [(Branch, f64); 6] = [
        (|x| x.sqrt(), 0.5),
        (|x| x * x.ln(), 1.0),
        (|x| 1.0 / x, -1.0),
        (|x| x.pow(x), 1.0),
        (|x| (x.ln() * [1.0, 2.0]).exp().largest().atan2(0.0) + x.sqrt().square(), 1.0),
        (|x| (-1000.0 * (x - 1.0)).exp().square() / 1000.0, -2.0),
    ];
    for (branch, slope) in branches {
        check_slopes(
            |x| x.gt(0.0).select(branch(x), 3.0 * x),
            &[-2.0, 0.0, 1.0],
            &[3.0, 3.0, slope],
        );
    }
}

#[test]
fn a_flat_stretch_hides_a_pole_behind_it() {
    check_slopes(|x| x.max(0.0).sqrt(), &[-1.0, 4.0], &[0.0, 0.25]);
    check_slopes(|x| Expr::concat([x, x]).norm(), &[0.0, 1.0], &[0.0, 2_f64.sqrt()]);
}

#[test]
fn surrogate_gradients_are_as_documented() {
    let clipped = |x: Expr| x.binary(Binary::ClipGradient, 10.0).sqrt();
    check_slopes(clipped, &[-1.0, 0.0, 4.0], &[0.0, 10.0, 0.25]);
    // A cost that pushes outwards is balanced one unit past the bound.
    check_slopes(|x| -4.0 * x.unary(Unary::Tether), &[0.0, 0.5, 1.0, 2.0], &[0.0, -0.5, 0.0, 1.0]);
}
