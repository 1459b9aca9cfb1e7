//! Tables and sparse rows on the device.

use bainite_backend::{Adjacency, Device, Factor, Ints, Reals, Right};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, Vec3, for_range};
use bainite_sparse::{Layout, Matrix, Pattern};

/// One row of a table, inside a trace.
pub fn load<const N: usize>(table: &Reals, row: Int) -> [Expr; N] {
    std::array::from_fn(|k| table.load(row * N as u32 + k as u32))
}

pub fn load_vector(table: &Reals, row: Int) -> Vec3 {
    let [x, y, z] = load(table, row);
    Vec3::new(x, y, z)
}

/// Sets one row of a table, inside a trace.
pub fn store(table: &Reals, row: Int, values: &[Expr]) {
    (0..).zip(values).for_each(|(k, &value): (u32, _)| table.store(row * values.len() as u32 + k, value));
}

/// A new table of so many rows.
pub fn tabulate<const N: usize>(
    device: &Device,
    name: &str,
    rows: usize,
    row: impl FnOnce(Int) -> [Expr; N],
) -> Result<Reals> {
    let table = device.allocate(rows * N)?;
    device.for_each(name, rows, |index| store(&table, index, &row(index))).map(|()| table)
}

/// For each of `rows`, the list of just its own index if that is below `count`.
pub fn identity(device: &Device, count: usize, rows: usize) -> Result<Adjacency> {
    let starts = device.map("count_up_to", rows + 1, |row| row.min(bainite_backend::uniform_size(count)))?;
    Ok(Adjacency { starts, targets: device.count_up(count)? })
}

/// Sparse rows of one width, before they are a matrix.
pub struct SparseRows {
    columns: Ints,
    values: Reals,
    pub width: usize,
}

impl SparseRows {
    pub fn new(device: &Device, rows: usize, width: usize) -> Result<SparseRows> {
        Ok(SparseRows { columns: device.allocate(rows * width)?, values: device.allocate(rows * width)?, width })
    }

    /// Inside a trace.
    pub fn set(&self, row: Int, columns: &[Int], values: &[Expr]) {
        (0..).zip(columns).for_each(|(k, &own): (u32, _)| self.columns.store(row * self.width as u32 + k, own));
        store(&self.values, row, values);
    }

    /// The matrix of `count` columns. Those that a row repeats add up.
    pub fn matrix(&self, count: usize) -> Result<Matrix> {
        let (device, rows, width) = (self.columns.device(), self.columns.len() / self.width, self.width as u32);
        let factor =
            Factor { left: &identity(device, rows, rows)?, divisor: 1, right: Right::Table(&self.columns, width) };
        let pattern = Pattern::new(Adjacency::product(device, rows, count, &[factor])?, count, [1, 1])?;
        let matrix = Matrix::zeros(&pattern, Layout::Csr)?;
        device.for_each("contact_rows", rows, |row| {
            for_range(row * width, (row + 1) * width, |k| {
                pattern.with_entry(row, self.columns.load(k), |at| matrix.values().accumulate(at, self.values.load(k)));
            });
        })?;
        Ok(matrix)
    }
}

/// The sum over one row of a matrix of each entry times the `terms` of its column, inside a trace.
pub fn row_sum<const N: usize>(matrix: &Matrix, row: Int, terms: impl FnOnce(Int) -> [Expr; N]) -> [Expr; N] {
    let (sums, adjacency) = ([(); N].map(|()| Var::<Expr>::new(0.0)), matrix.pattern().adjacency());
    let (start, end) = adjacency.range(row);
    for_range(start, end, |k| {
        let (weight, terms) = (matrix.values().load(k), terms(adjacency.targets.load(k)));
        sums.iter().zip(terms).for_each(|(sum, term)| sum.increase(weight * term));
    });
    sums.map(Var::get)
}

/// `value` over `measure`, or zero where that is zero.
pub fn per(value: Expr, measure: Expr) -> Expr {
    measure.gt(0.0).select(value / measure, 0.0)
}

pub fn unit(vector: Vec3) -> Vec3 {
    vector * per(Expr::ONE, vector.norm())
}

/// The part of a vector that is normal to a unit vector.
pub fn across(vector: Vec3, normal: Vec3) -> Vec3 {
    vector - vector.dot(normal) * normal
}
