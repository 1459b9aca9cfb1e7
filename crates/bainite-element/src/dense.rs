//! Small dense matrices on the host.

use std::ops::Index;

/// A matrix, stored row after row.
#[derive(Clone)]
pub struct Dense {
    rows: usize,
    columns: usize,
    entries: Vec<f64>,
}

impl Index<(usize, usize)> for Dense {
    type Output = f64;

    fn index(&self, (i, j): (usize, usize)) -> &f64 {
        &self.entries[i * self.columns + j]
    }
}

impl Dense {
    /// The matrix with the given `entry(row, column)`.
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Dense {
        Dense { rows, columns, entries: (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect() }
    }

    /// Row after row.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// One row.
    pub fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.columns..][..self.columns]
    }

    fn add_to_row(&mut self, i: usize, factor: f64, terms: &[f64]) {
        self.entries[i * self.columns..].iter_mut().zip(terms).for_each(|(entry, term)| *entry += factor * term);
    }

    /// The transpose.
    pub fn transpose(&self) -> Dense {
        Dense::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    /// The product with `other`.
    pub fn times(&self, other: &Dense) -> Dense {
        let mut product = Dense::from_fn(self.rows, other.columns, |_, _| 0.0);
        for i in 0..self.rows {
            (0..self.columns).for_each(|k| product.add_to_row(i, self[(i, k)], other.row(k)));
        }
        product
    }

    /// `self⁻¹ right`, by Gauss–Jordan elimination with partial pivoting.
    ///
    /// # Panics
    /// If this matrix is nearly singular.
    pub fn solve(&self, right: Dense) -> Dense {
        let n = self.rows;
        let least_pivot = 1e-9 * self.entries.iter().fold(0.0, |most, x| x.abs().max(most));
        let mut rows: Vec<_> = (0..n).map(|i| [self.row(i), right.row(i)].concat()).collect();
        for k in 0..n {
            let best = (k..n).max_by(|&a, &b| rows[a][k].abs().total_cmp(&rows[b][k].abs()));
            rows.swap(k, best.unwrap_or(k));
            let pivot = rows[k][k];
            assert!(pivot.abs() > least_pivot, "a reference cell's matrix is invertible");
            let pivot_row: Vec<_> = rows[k].iter().map(|x| x / pivot).collect();
            for row in &mut rows {
                let factor = row[k];
                row[k..].iter_mut().zip(&pivot_row[k..]).for_each(|(x, p)| *x -= factor * p);
            }
            rows[k] = pivot_row;
        }
        Dense::from_fn(n, right.columns, |i, j| rows[i][n + j])
    }
}
