//! Describes each date to a network that serves them all.

use costate_sdk::Expr;
use nalgebra::{DMatrix, DVector};

use crate::{
    Result,
    dynamics::{Situation, state_width},
    engine::{Launch, Precision, Runner},
    program::Builder,
    solver::{features, job::Job},
};

/// The most columns of the model's series that are looked at.
const MOST_SERIES: usize = 128;
/// The most columns that are taken of the series at the date itself, and of those ahead.
const MOST_CURRENT: usize = 8;
const MOST_AHEAD: usize = 8;
/// A column is left out if those before it explain all but this share of its deviation.
const LEAST_NOVELTY: f64 = 0.05;

type Column = DVector<f64>;

/// A row for each date, of numbers of order one: how near the ends of the horizon are, and the
/// series that the model reads, now and ahead.
pub fn describe(job: &Job) -> Result<DMatrix<f64>> {
    let horizon = job.model.horizon;
    let column = |at: &dyn Fn(f64) -> f64| Column::from_fn(horizon, |date, _| at(date as f64));
    let spans = || (0..).map(|power| 3_usize.pow(power)).take_while(|&span| 2 * span <= horizon);
    let last = horizon as f64 - 1.0;
    let mut ends = vec![column(&|date| (2.0 * date - last) / last.max(1.0))];
    ends.extend(spans().map(|span| column(&|date| 2.0 * ((date - last) / span as f64).exp())));
    ends.extend(
        spans().skip(1).take(2).map(|span| column(&|date| 2.0 * (-date / span as f64).exp())),
    );

    let mut chosen = Selection::default();
    chosen.take(ends, usize::MAX);
    let before = chosen.columns.len();
    chosen.take(series(job)?.into_iter().filter_map(standardised).collect(), MOST_CURRENT);
    let ahead = chosen.columns[before..].iter().flat_map(|series| {
        spans().take(4).filter_map(|span| standardised(mean_ahead(series, span)))
    });
    chosen.take(ahead.collect(), MOST_AHEAD);
    if chosen.columns.is_empty() {
        chosen.columns.push(Column::zeros(horizon));
    }
    Ok(DMatrix::from_columns(&chosen.columns))
}

/// The model's functions of time, element by element.
fn series(job: &Job) -> Result<Vec<Column>> {
    let (model, nodes) = (job.model, features::series(job.model));
    if nodes.is_empty() {
        return Ok(Vec::new());
    }
    let program = Builder::new(&[], 1).function(|scope| {
        let state = Expr::from(0.0).repeat(state_width(model));
        let all =
            Expr::concat(Situation { model, date: scope.input(), state }.call(&nodes, &[], &[]));
        all.slice(0..all.len().min(MOST_SERIES))
    })?;
    let mut runner = job.budget.load(job.engine, &program, Precision::Float64)?;
    runner.set_inputs(&(0..model.horizon).map(|date| date as f64).collect::<Vec<_>>())?;
    let values = runner.run(&Launch::new(0..1, model.horizon, job.draw()))?;
    let table = DMatrix::from_row_slice(model.horizon, program.output_len, &values);
    Ok(table.column_iter().map(Column::from).collect())
}

/// The mean over the `span` dates after each, where the last date stands in for any beyond it.
fn mean_ahead(series: &Column, span: usize) -> Column {
    let at = |date: usize| series[date.min(series.len() - 1)];
    let mean = |date| (1..=span).map(|lead| at(date + lead)).sum::<f64>() / span as f64;
    Column::from_fn(series.len(), |date, _| mean(date))
}

/// With mean 0 and deviation 1, unless it is constant or not finite.
fn standardised(column: Column) -> Option<Column> {
    let centered = column.add_scalar(-column.mean());
    let varies = centered.norm() > 1e-9 * column.norm();
    varies.then(|| centered.normalize() * (column.len() as f64).sqrt())
}

/// Columns of which none is nearly a linear function of the others.
#[derive(Default)]
struct Selection {
    columns: Vec<Column>,
    /// An orthonormal basis of their deviations from their means.
    basis: Vec<Column>,
}

impl Selection {
    /// Takes at most `most` of the candidates, each time the one that adds most.
    fn take(&mut self, candidates: Vec<Column>, most: usize) {
        let without = |rest: Column, axis: &Column| &rest - axis * axis.dot(&rest);
        let with_rest = |column: Column| {
            let unit = standardised(column.clone())?.normalize();
            Some((column, self.basis.iter().fold(unit, without)))
        };
        let mut left: Vec<(Column, Column)> =
            candidates.into_iter().filter_map(with_rest).collect();
        for _ in 0..most {
            left.retain(|(_, rest)| rest.norm() > LEAST_NOVELTY);
            let novelty = |&index: &usize| std::cmp::Reverse((left[index].1.norm() * 1e6) as u64);
            let Some(best) = (0..left.len()).min_by_key(novelty) else { break };
            let (column, rest) = left.remove(best);
            let axis = rest.normalize();
            left.iter_mut().for_each(|(_, rest)| *rest = without(rest.clone(), &axis));
            self.columns.push(column);
            self.basis.push(axis);
        }
    }
}
