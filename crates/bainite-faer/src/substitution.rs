//! Solving with the factors of the fronts: forward from the leaves, and back from the roots.

use bainite_error::Result;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatRef, Par};

use crate::analysis::Analysis;
use crate::front::PivotBlock;
use crate::multifrontal::FrontFactors;
use crate::tree::{downward, upward};

impl FrontFactors {
    /// The triangle and the rows below it, of L for side 0 and of Uᵀ for side 1.
    fn triangle(&self, side: usize) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        let columns = &self.columns[side % self.columns.len()];
        MatRef::from_column_major_slice(columns, self.size, self.pivots.count).split_at_row(self.pivots.count)
    }

    /// Where pivoting has put each row (side 0) or column (side 1) of the front.
    fn pivoted(&self, side: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.size).collect();
        self.pivots.orders[side].iter().enumerate().for_each(|(place, &old)| places[old as usize] = place);
        places
    }
}

/// Replaces each column of `vectors` by its product with the inverse of the factorised matrix, or of its transpose.
pub(crate) fn substitute(
    analysis: &Analysis,
    factors: &[FrontFactors],
    vectors: &mut [f64],
    is_transposed: bool,
) -> Result<()> {
    let (Analysis { order, fronts, .. }, [first, second]) = (analysis, if is_transposed { [1, 0] } else { [0, 1] });
    let (len, width) = (order.len(), vectors.len() / order.len().max(1));

    let given = &*vectors;
    let forward = upward(fronts, |index, children: Vec<Mat<f64>>| {
        let (own, pivoted) = (&factors[index], factors[index].pivoted(first));
        let mut sums = Mat::zeros(own.size, width);
        for c in 0..width {
            let (sums, unknowns) = (sums.col_as_slice_mut(c), &order[fronts[index].own.clone()]);
            unknowns
                .iter()
                .zip(&pivoted[own.delayed..])
                .for_each(|(&k, &place)| sums[place] = given[c * len + k as usize]);
            for (child, places) in children.iter().zip(&own.places) {
                places
                    .iter()
                    .zip(child.col_as_slice(c))
                    .for_each(|(&place, value)| sums[pivoted[place as usize]] += value);
            }
        }
        let ((triangle, below), (mut solved, mut rest)) =
            (own.triangle(first), sums.as_mut().split_at_row_mut(own.pivots.count));
        solve_lower_triangular_in_place(triangle, solved.rb_mut(), Par::Seq);
        matmul(rest.rb_mut(), Accum::Add, below, solved.rb(), -1.0, Par::Seq);
        PivotBlock::multiply(own.pivots.blocks.iter().map(|block| block.inverse()), solved.rb_mut().transpose_mut());
        Ok((solved.rb().to_owned(), rest.rb().to_owned()))
    })?;

    let for_roots = || Mat::<f64>::zeros(0, width);
    let solution = downward(fronts, for_roots, |index, known| {
        let (own, pivoted, mut solved) = (&factors[index], factors[index].pivoted(second), forward[index].clone());
        let (triangle, below) = own.triangle(second);
        matmul(solved.as_mut(), Accum::Add, below.transpose(), known.as_ref(), -1.0, Par::Seq);
        solve_upper_triangular_in_place(triangle.transpose(), solved.as_mut(), Par::Seq);
        let value = |place: usize, c: usize| match pivoted[place].checked_sub(own.pivots.count) {
            Some(row) => known[(row, c)],
            None => solved[(pivoted[place], c)],
        };
        let for_child = |places: &Vec<u32>| Mat::from_fn(places.len(), width, |i, c| value(places[i] as usize, c));
        let kept = Mat::from_fn(fronts[index].own.len(), width, |i, c| value(own.delayed + i, c));
        (kept, own.places.iter().map(for_child).collect())
    });
    for (front, values) in fronts.iter().zip(solution) {
        for c in 0..width {
            order[front.own.clone()]
                .iter()
                .zip(values.col_as_slice(c))
                .for_each(|(&k, &x)| vectors[c * len + k as usize] = x);
        }
    }
    Ok(())
}
