//! Gaussian elimination on a small traced matrix.

use crate::expr::Expr;
use crate::int::Bool;

/// The factors of a matrix whose rows are scaled alike and then pivoted.
pub(crate) struct Lu {
    /// The multipliers below the diagonal, and the upper factor from it on.
    rows: Vec<Vec<Expr>>,
    scales: Vec<Expr>,
    /// Pairs of rows that changed places where the condition holds.
    swaps: Vec<(usize, usize, Bool)>,
}

fn swapped(condition: Bool, a: Expr, b: Expr) -> (Expr, Expr) {
    (condition.select(b, a), condition.select(a, b))
}

impl Lu {
    /// Factorises the matrix of order `n` with these entries, row by row.
    pub fn new(n: usize, entries: &[Expr]) -> Lu {
        let scale = |row: &[Expr]| if n == 1 { Expr::ONE } else { row.iter().map(|x| x.abs()).sum() };
        let scales: Vec<Expr> = entries.chunks(n).map(scale).collect();
        let scaled = |(row, scale): (&[Expr], &Expr)| row.iter().map(|&x| x * scale.recip()).collect();
        let mut rows: Vec<Vec<Expr>> = entries.chunks(n).zip(&scales).map(scaled).collect();
        let mut swaps = Vec::new();
        for k in 0..n {
            for i in k + 1..n {
                if !rows[i][k].is_zero() {
                    let is_larger = rows[i][k].abs().gt(rows[k][k].abs());
                    (0..n).for_each(|j| (rows[k][j], rows[i][j]) = swapped(is_larger, rows[k][j], rows[i][j]));
                    swaps.push((k, i, is_larger));
                }
            }
            for i in k + 1..n {
                rows[i][k] = rows[i][k] * rows[k][k].recip();
                (k + 1..n).for_each(|j| rows[i][j] = rows[i][j] - rows[i][k] * rows[k][j]);
            }
        }
        Lu { rows, scales, swaps }
    }

    /// The solution for one right-hand side.
    pub fn solve(&self, rhs: &[Expr]) -> Vec<Expr> {
        let mut x: Vec<Expr> = rhs.iter().zip(&self.scales).map(|(&b, scale)| b * scale.recip()).collect();
        for &(k, i, condition) in &self.swaps {
            (x[k], x[i]) = swapped(condition, x[k], x[i]);
        }
        for (i, row) in self.rows.iter().enumerate() {
            x[i] = x[i] - (0..i).map(|j| row[j] * x[j]).sum::<Expr>();
        }
        for (i, row) in self.rows.iter().enumerate().rev() {
            x[i] = (x[i] - (i + 1..row.len()).map(|j| row[j] * x[j]).sum::<Expr>()) * row[i].recip();
        }
        x
    }

    /// The inverse, row by row.
    pub fn inverse(&self) -> Vec<Expr> {
        let n = self.rows.len();
        let unit = |j: usize| (0..n).map(|i| f64::from(i == j).into()).collect::<Vec<Expr>>();
        let columns: Vec<_> = (0..n).map(|j| self.solve(&unit(j))).collect();
        (0..n * n).map(|entry| columns[entry % n][entry / n]).collect()
    }

    /// The residual that rounding can leave in each equation with this `solution`, in units of the machine epsilon.
    pub fn rounding(&self, solution: &[Expr]) -> Vec<Expr> {
        let n = self.rows.len();
        let upper: Vec<Expr> = (0..n).map(|i| (i..n).map(|j| (self.rows[i][j] * solution[j]).abs()).sum()).collect();
        let lower = |i: usize| upper[i] + (0..i).map(|j| self.rows[i][j].abs() * upper[j]).sum::<Expr>();
        let mut bounds: Vec<Expr> = (0..n).map(lower).collect();
        for &(k, i, condition) in self.swaps.iter().rev() {
            (bounds[k], bounds[i]) = swapped(condition, bounds[k], bounds[i]);
        }
        bounds.iter().zip(&self.scales).map(|(&bound, &scale)| bound * scale).collect()
    }
}
