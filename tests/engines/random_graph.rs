//! Random graphs of every differentiable operation, and the properties that they must have.

use costate::program::{Builder, Storage, differentiate};
use costate_sdk::{
    Curve, Expr, Matrix,
    graph::{Address, Binary, Entries, MatrixRef, Op, Unary},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use crate::{Precision, assert_all_close, engines, launch, numbers};

pub const INPUTS: usize = 4;
pub const WEIGHTS: usize = 400;

/// For each node to add: which kind, and numbers that pick its operands and details.
pub type Recipe = Vec<(usize, [usize; 3])>;

pub fn recipes() -> impl Strategy<Value = Recipe> {
    prop::collection::vec((0..13_usize, [0..1000_usize, 0..1000, 0..1000]), 1..25)
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A scalar function of `x` and the weights, which stays inside every operation's domain.
pub fn build(recipe: &Recipe, x: Expr) -> Expr {
    let mut values = vec![x, x.at(1), Expr::weights(0, 0, 3)];
    for &(kind, [i, j, k]) in recipe {
        let (a, b) = (values[i % values.len()], values[j % values.len()]);
        let b = if b.len() == a.len() || a.len() == 1 { b } else { b.at(k % b.len()) };
        // The offset keeps operands from tying, where a derivative is a matter of convention.
        let b = b + 0.013 * (k + 1) as f64 / 100.0;
        let value = match kind {
            0 | 1 => unary(Unary::ALL[k % Unary::ALL.len()], a),
            2..=4 => binary(Binary::ALL[k % Binary::ALL.len()], a, b),
            5 => a.lt(b).select(a.sin(), b * b),
            6 => [a.sum(), (a + Expr::positions(a.len()) * 1e-3).largest(), a.log_sum_exp()][k % 3],
            7 => a.slice(j % a.len()..a.len()),
            8 if a.len() + b.len() < 12 => Expr::concat([a, b]),
            9 => a.at(0).repeat(1 + k % 4),
            10 => Curve::new([-0.7, 0.1, 0.9], [1.0, -0.5, 0.3]).at(a),
            11 => embed(a.at(0) * 3.0 + 2.0123, 1 + j % 4, k),
            _ => matrix(1 + j % 5, a.len(), k) * a,
        };
        values.push(value.tanh() * 1.5);
    }
    values.iter().zip(numbers(values.len(), 0)).map(|(value, weight)| value.sum() * weight).sum()
}

fn unary(op: Unary, a: Expr) -> Expr {
    match op {
        Unary::Sqrt | Unary::Ln => (a.square() + 0.1).unary(op),
        Unary::NormalQuantile => a.sigmoid().unary(op),
        Unary::Abs | Unary::Floor => (a + 0.0123).unary(op),
        // Its gradient is a surrogate, which has its own test.
        Unary::Tether => a,
        _ => a.unary(op),
    }
}

fn binary(op: Binary, a: Expr, b: Expr) -> Expr {
    match op {
        Binary::Div | Binary::Atan2 => a.binary(op, b.square() + 0.5),
        Binary::Pow => (a.square() + 0.5).pow(b),
        Binary::ClipGradient => a.binary(op, 1e9),
        _ => a.binary(op, b),
    }
}

fn embed(index: Expr, columns: usize, k: usize) -> Expr {
    let entries = Entries::Weights(Address { bank: 0, offset: k % 300 });
    Expr::record(
        Op::Embed(MatrixRef { entries, rows: 5, columns, transposed: false }, index.id()),
        0,
    )
}

fn matrix(rows: usize, columns: usize, k: usize) -> Matrix {
    let entries = Entries::Weights(Address { bank: 0, offset: k % 300 });
    match k % 3 {
        0 => Matrix::new((0..rows).map(|row| numbers(columns, row + k))),
        1 => MatrixRef { entries, rows, columns, transposed: false }.into(),
        _ => MatrixRef { entries, rows: columns, columns: rows, transposed: true }.into(),
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    /// This is what exercises the `cpu` engine's fusion and its reuse of rows.
    #[test]
    fn engines_agree_with_the_interpreter_on_values_and_gradients(recipe in recipes()) {
        let program = Builder::new(&[Storage::shared(WEIGHTS)], INPUTS).function(|scope| {
            let y = build(&recipe, scope.input());
            Expr::concat([y, differentiate(&[(y, 1.0.into())], &[scope.input()], None).inputs[0]])
        }).unwrap();
        let (stage, inputs, weights) = (&program.stages[0], numbers(3 * INPUTS, 2), numbers(WEIGHTS, 5));
        let expected: Vec<f64> = inputs.chunks(INPUTS).flat_map(|x| {
            stage.graph.interpret(&[x], &[&weights]).swap_remove(stage.output.unwrap().index())
        }).collect();
        for (name, engine) in engines() {
            let mut runner = engine.load(&program, Precision::Float64).unwrap();
            runner.set_weights(0, 0, &weights).unwrap();
            runner.set_inputs(&inputs).unwrap();
            assert_all_close(&runner.run(&launch(0..1, 3)).unwrap(), &expected, 1e-9, &name);
        }
    }
}
