//! Constant data: look-up tables, matrices, and curves and surfaces that interpolate.

use std::ops::Mul;

use super::{Expr, fail, tracer::with_tracer};
use crate::graph::{Entries, MatrixRef, Op, TableData, TableId};

/// Constant numbers or rows, read at a computed position.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub(crate) id: TableId,
    rows: usize,
    pub(crate) width: usize,
}

impl Table {
    /// A table with one number per row.
    #[track_caller]
    pub fn new(values: impl AsRef<[f64]>) -> Self {
        Self::shared(TableData { width: 1, values: values.as_ref().into() })
    }

    /// A table of equally long rows.
    #[track_caller]
    pub fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        Self::shared(TableData::from_rows(rows))
    }

    /// The number of rows.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The row at `index`, which is rounded down and clamped to the table. A vector of indices
    /// gives its rows end to end.
    #[track_caller]
    pub fn at(self, index: impl Into<Expr>) -> Expr {
        Expr::record(Op::Lookup(self.id, index.into().id()), 0)
    }

    /// How many of the table's values, which must ascend, are at most `value`.
    #[track_caller]
    pub fn rank(self, value: impl Into<Expr>) -> Expr {
        match with_tracer(|tracer| tracer.graph.check_ascending(self.id)) {
            Ok(()) => Expr::record(Op::Search(self.id, value.into().id()), 0),
            Err(error) => fail(error),
        }
    }

    /// A table that shares these numbers, without a copy.
    #[track_caller]
    pub fn shared(mut data: TableData) -> Self {
        if let Err(error) = data.validate() {
            fail(error);
            data = TableData { width: 1, values: [0.0].into() };
        }
        let id = with_tracer(|tracer| tracer.add_table(&data));
        Self { id, rows: data.rows(), width: data.width }
    }
}

impl TableData {
    #[track_caller]
    pub(crate) fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        let (mut width, mut values) = (None, Vec::new());
        for (number, row) in rows.into_iter().enumerate() {
            let (len, first) = (row.as_ref().len(), *width.get_or_insert(row.as_ref().len()));
            if len != first {
                fail(format_args!("row {number} has {len} values, but row 0 has {first}"));
            }
            values.extend_from_slice(row.as_ref());
        }
        Self { width: width.unwrap_or(1), values: values.into() }
    }
}

/// A constant matrix. `matrix * vector` is the product.
#[derive(Clone, Copy, Debug)]
pub struct Matrix(MatrixRef);

impl Matrix {
    /// A matrix from its rows.
    #[track_caller]
    pub fn new(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        let Table { id, rows, width } = Table::from_rows(rows);
        Self(MatrixRef { entries: Entries::Table(id), rows, columns: width, transposed: false })
    }

    /// The transpose.
    pub fn transpose(self) -> Self {
        Self(self.0.transpose())
    }
}

impl From<MatrixRef> for Matrix {
    fn from(matrix: MatrixRef) -> Self {
        Self(matrix)
    }
}

impl Mul<Expr> for Matrix {
    type Output = Expr;

    #[track_caller]
    fn mul(self, vector: Expr) -> Expr {
        Expr::record(Op::Product(self.0, vector.id()), 0)
    }
}

/// A function of one variable: linear between its points, and constant beyond them.
#[derive(Clone, Copy, Debug)]
pub struct Curve {
    axis: Axis,
    values: Table,
}

impl Curve {
    /// The curve through the points (`xs[i]`, `ys[i]`). `xs` must rise strictly.
    #[track_caller]
    pub fn new(xs: impl AsRef<[f64]>, ys: impl AsRef<[f64]>) -> Self {
        let (xs, ys) = (xs.as_ref(), ys.as_ref());
        if xs.len() != ys.len() {
            fail(format_args!("a curve has {} x values but {} y values", xs.len(), ys.len()));
        }
        Self { axis: Axis::new(xs), values: Table::new(ys) }
    }

    /// The curve's value at each element of `x`.
    #[track_caller]
    pub fn at(self, x: impl Into<Expr>) -> Expr {
        let (cell, share) = self.axis.locate(x.into());
        blend(self.values.at(cell), self.values.at(cell + 1.0), share)
    }
}

/// A function of two variables: bilinear on a grid, and constant beyond its edges.
#[derive(Clone, Copy, Debug)]
pub struct Surface {
    axes: [Axis; 2],
    values: Table,
}

impl Surface {
    /// The surface whose value at (`xs[i]`, `ys[j]`) is `rows[i][j]`. Both axes must rise strictly.
    #[track_caller]
    pub fn new(xs: impl AsRef<[f64]>, ys: impl AsRef<[f64]>, rows: &[impl AsRef<[f64]>]) -> Self {
        let (xs, ys) = (xs.as_ref(), ys.as_ref());
        if rows.len() != xs.len() || rows.iter().any(|row| row.as_ref().len() != ys.len()) {
            fail(format_args!("this surface needs {} rows of {} values", xs.len(), ys.len()));
        }
        let values: Vec<f64> = rows.iter().flat_map(AsRef::as_ref).copied().collect();
        Self { axes: [Axis::new(xs), Axis::new(ys)], values: Table::new(values) }
    }

    /// The surface's value at each pair of elements of `x` and `y`.
    #[track_caller]
    pub fn at(self, x: impl Into<Expr>, y: impl Into<Expr>) -> Expr {
        let (row, down) = self.axes[0].locate(x.into());
        let (column, across) = self.axes[1].locate(y.into());
        let width = self.axes[1].knots.rows as f64;
        let (near, far) = (row * width + column, (row + 1.0) * width + column);
        let near = blend(self.values.at(near), self.values.at(near + 1.0), across);
        let far = blend(self.values.at(far), self.values.at(far + 1.0), across);
        blend(near, far, down)
    }
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    knots: Table,
}

impl Axis {
    #[track_caller]
    fn new(knots: &[f64]) -> Self {
        let finite = knots.iter().all(|knot| knot.is_finite());
        if knots.len() < 2 || !finite || !knots.is_sorted_by(|a, b| a < b) {
            fail("an axis needs two or more finite values that rise strictly");
        }
        Self { knots: Table::new(knots) }
    }

    /// The cell that `x` lies in, and how far through it, from 0 to 1.
    #[track_caller]
    fn locate(self, x: Expr) -> (Expr, Expr) {
        let cell = (self.knots.rank(x) - 1.0).clamp(0.0, self.knots.rows as f64 - 2.0);
        let (left, right) = (self.knots.at(cell), self.knots.at(cell + 1.0));
        (cell, ((x - left) / (right - left)).clamp(0.0, 1.0))
    }
}

#[track_caller]
fn blend(from: Expr, to: Expr, share: Expr) -> Expr {
    from + share * (to - from)
}
