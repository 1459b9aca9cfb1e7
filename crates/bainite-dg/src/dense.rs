//! Small dense matrices on the host.

use std::ops::Index;

#[derive(Clone)]
pub(crate) struct Dense {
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
    pub fn from_fn(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Dense {
        Dense { rows, columns, entries: (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect() }
    }

    /// Row after row.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    fn row(&self, i: usize) -> &[f64] {
        &self.entries[i * self.columns..][..self.columns]
    }

    fn add_to_row(&mut self, i: usize, factor: f64, terms: &[f64]) {
        self.entries[i * self.columns..].iter_mut().zip(terms).for_each(|(entry, term)| *entry += factor * term);
    }

    pub fn transpose(&self) -> Dense {
        Dense::from_fn(self.columns, self.rows, |i, j| self[(j, i)])
    }

    pub fn times(&self, other: &Dense) -> Dense {
        let mut product = Dense::from_fn(self.rows, other.columns, |_, _| 0.0);
        for i in 0..self.rows {
            (0..self.columns).for_each(|k| product.add_to_row(i, self[(i, k)], other.row(k)));
        }
        product
    }

    /// The inverse of this positive definite matrix, times `right`.
    pub fn solve(&self, mut right: Dense) -> Dense {
        let mut left = self.clone();
        for k in 0..self.rows {
            let (pivots, known) = (left.row(k).to_vec(), right.row(k).to_vec());
            for i in (0..self.rows).filter(|&i| i != k) {
                let factor = -left[(i, k)] / pivots[k];
                left.add_to_row(i, factor, &pivots);
                right.add_to_row(i, factor, &known);
            }
        }
        Dense::from_fn(right.rows, right.columns, |i, j| right[(i, j)] / left[(i, i)])
    }
}
