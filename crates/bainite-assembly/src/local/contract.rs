//! Products of constant tables with traced values, in few operations.
//!
//! Terms with the same traced value merge, so a coefficient that is constant over a cell meets a pre-integrated table.
//! Tables that are products of one factor for each axis are applied an axis at a time: sum factorisation.

use bainite_kernel::Expr;

use crate::form::combination::combine;

/// A constant matrix.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AxisMatrix {
    pub rows: usize,
    pub columns: usize,
    values: Vec<f64>,
}

impl AxisMatrix {
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> AxisMatrix {
        AxisMatrix { rows, columns, values: (0..rows * columns).map(|k| entry(k / columns, k % columns)).collect() }
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column]
    }
}

/// Values on a grid, with the factor to apply along each axis. The first axis runs fastest.
pub(crate) struct TensorProduct {
    pub factors: Vec<AxisMatrix>,
    pub values: Vec<Expr>,
}

/// The sum of the products, which has `len` entries.
pub(crate) fn contract(products: &[TensorProduct], len: usize) -> Vec<Expr> {
    let live = products.iter().filter(|product| !product.values.iter().all(|value| value.is_zero()));
    let terms: Vec<_> = live.map(|product| (&product.factors[..], &product.values[..])).collect();
    if terms.is_empty() { vec![Expr::ZERO; len] } else { along_last_axis(&terms) }
}

fn along_last_axis(terms: &[(&[AxisMatrix], &[Expr])]) -> Vec<Expr> {
    let Some(axis) = terms[0].0.len().checked_sub(1) else {
        return vec![combine(terms.iter().map(|term| (1.0, term.1[0])))];
    };
    // Terms with the same factor on this axis are added before it is applied.
    let mut factors: Vec<&AxisMatrix> = Vec::new();
    for term in terms {
        if !factors.contains(&&term.0[axis]) {
            factors.push(&term.0[axis]);
        }
    }
    let mut slabs: Vec<(&AxisMatrix, usize, Vec<Expr>)> = Vec::new();
    for column in 0..factors[0].columns {
        for &factor in &factors {
            let slab = |&(own, values): &(&'_ [AxisMatrix], &'_ [Expr])| {
                let size = values.len() / factor.columns;
                (own[axis] == *factor).then(|| (0..axis, column * size..(column + 1) * size))
            };
            let inner: Vec<_> = terms
                .iter()
                .filter_map(|term| slab(term).map(|(axes, range)| (&term.0[axes], &term.1[range])))
                .collect();
            slabs.push((factor, column, along_last_axis(&inner)));
        }
    }
    let inner = slabs[0].2.len();
    let entry = |k: usize| {
        combine(slabs.iter().map(|(factor, column, slab)| (factor.get(k / inner, *column), slab[k % inner])))
    };
    (0..factors[0].rows * inner).map(entry).collect()
}
