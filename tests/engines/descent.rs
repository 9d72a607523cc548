//! Sums of gradients over samples, and the optimisers' steps.

use costate::{
    engine::{Engine, Launch, Precision, Update, prove},
    program::{Builder, Program, Storage, Variate},
    solver::{Optimizer, StepRule, schedule},
};
use costate_sdk::{
    Expr, Matrix,
    graph::{Address, Entries, MatrixRef},
};

use crate::{Named, assert_all_close, engines, launch, numbers};

/// The gradient for each date's weights, end to end, read off one plain step of size 1.
pub fn gradient(
    engine: &dyn Engine,
    program: &Program,
    weights: &[Vec<f64>],
    inputs: &[f64],
    launch: &Launch,
) -> Vec<f64> {
    let mut runner = engine.load(program, Precision::Float64).unwrap();
    for (date, weights) in weights.iter().enumerate() {
        runner.set_weights(0, date, weights).unwrap();
    }
    runner.set_inputs(inputs).unwrap();
    let plain =
        Update { scale: 1.0, momentum: 0.0, decay: 0.0, gain: 0.0, rate: 1.0, epsilon: 1.0 };
    runner.descend(launch, &[plain]).unwrap();
    let after = (0..weights.len()).flat_map(|date| runner.trained_weights(date).unwrap());
    weights.concat().iter().zip(after).map(|(before, after)| before - after).collect()
}

#[test]
fn outer_products_sum_exactly_the_samples_of_the_batch() {
    for (rows, columns, samples) in
        [(1, 1, 1), (3, 17, 64), (9, 40, 65), (20, 150, 700), (70, 5, 100)]
    {
        let entries = Entries::Weights(Address { bank: 0, offset: 0 });
        let matrix = Matrix::from(MatrixRef { entries, rows, columns, transposed: false });
        let (len, width) = (rows * (columns + 1), rows + columns);
        let program = Builder::new(&[Storage::shared(len)], width).gradient(|scope| {
            let (left, right) = (scope.input().slice(0..rows), scope.input().slice(rows..width));
            left.dot(matrix * right + Expr::weights(0, rows * columns, rows))
        });
        // Fewer inputs than samples, from an odd position, so that the batch wraps round.
        let inputs = numbers(37 * width, 0);
        let batch = Launch { first_input: 11, ..launch(0..1, samples) };
        let mut expected = vec![0.0; len];
        for input in inputs.chunks(width).cycle().skip(11).take(samples) {
            let (left, right) = input.split_at(rows);
            let terms =
                left.iter().flat_map(|l| right.iter().map(move |r| l * r)).chain(left.to_vec());
            expected.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        for (name, engine) in engines() {
            let actual =
                gradient(&*engine, program.as_ref().unwrap(), &[vec![0.0; len]], &inputs, &batch);
            assert_all_close(&actual, &expected, 1e-11, &name);

            // A gradient for the host is the same, even after one that was not finite.
            let mut runner = engine.load(program.as_ref().unwrap(), Precision::Float64).unwrap();
            let [_, handed] = [&vec![f64::NAN; inputs.len()], &inputs].map(|inputs| {
                runner.set_weights(0, 0, &vec![0.0; len]).unwrap();
                runner.set_inputs(inputs).unwrap();
                runner.gradient(&batch).unwrap()
            });
            assert_all_close(&handed, &expected, 1e-11, &name);
        }
    }
}

#[test]
fn optimisers_follow_their_textbook_rules() {
    let program =
        Builder::new(&[Storage::shared(1)], 0).gradient(|_| Expr::weights(0, 0, 1).powi(4));
    for optimizer in [Optimizer::Adam, Optimizer::Rmsprop, Optimizer::Adagrad, Optimizer::Sgd] {
        let updates = schedule(optimizer, StepRule::Cosine, 0.05, 30, 0.5);
        let (mut w, mut m, mut v, mut sum) = (1.0_f64, 0.0, 0.0, 0.0);
        for (t, update) in (1..).zip(&updates) {
            let g = 4.0 * w.powi(3);
            (m, v, sum) = (0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g, sum + g * g);
            let root = (v / (1.0 - 0.99_f64.powi(t))).sqrt();
            w -= update.rate
                * match optimizer {
                    Optimizer::Adam => m / (1.0 - 0.9_f64.powi(t)) / root,
                    Optimizer::Rmsprop => g / root,
                    Optimizer::Adagrad => g / sum.sqrt(),
                    Optimizer::Sgd => g,
                };
        }
        for (name, engine) in engines() {
            let mut runner = engine.load(program.as_ref().unwrap(), Precision::Float64).unwrap();
            // The second descent must not remember the first.
            for _ in 0..2 {
                runner.set_weights(0, 0, &[1.0]).unwrap();
                runner.descend(&launch(0..1, 2), &updates).unwrap();
                let context = format!("{optimizer} on {name}");
                assert_all_close(&runner.trained_weights(0).unwrap(), &[w], 1e-9, &context);
            }
        }
    }
}

#[test]
fn a_long_descent_takes_each_step_once_with_its_own_numbers() {
    for (name, engine) in engines() {
        prove(&*engine).expect(&name);
    }
    let program = Builder::new(&[Storage::dated(1)], 1).gradient(|scope| {
        Expr::weights(0, 0, 1) * (scope.input() + scope.random(Variate::Uniform, 0, 1))
    });
    let updates = schedule(Optimizer::Sgd, StepRule::Cosine, 0.1, 75, 1.0);
    let descend = |(name, engine): Named| {
        let mut runner = engine.load(program.as_ref().unwrap(), Precision::Float64).unwrap();
        // A recording must serve again at the same date, and must not at another.
        let weights = [3, 3, 1].into_iter().enumerate().flat_map(|(round, date)| {
            runner.set_weights(0, date, &[0.0]).unwrap();
            if round != 1 {
                runner.set_inputs(&numbers(7 + round, round)).unwrap();
            }
            runner.descend(&launch(date..date + 1, 3).at_step(75 * round), &updates).unwrap();
            runner.trained_weights(date).unwrap()
        });
        (name, weights.collect::<Vec<_>>())
    };
    let results: Vec<_> = engines().into_iter().map(descend).collect();
    for (name, weights) in &results[1..] {
        assert_all_close(weights, &results[0].1, 1e-12, name);
    }
}
