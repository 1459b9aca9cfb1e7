//! L D Lᵀ of a symmetric front, with 1 × 1 and 2 × 2 pivots that pass the threshold test of Duff and Reid.

use std::ops::Range;

use faer::reborrow::Reborrow;
use faer::{Mat, MatMut};

use super::products::subtract_lower_product;
use super::{PANEL, Pivots, THRESHOLD, largest, subtract_scaled};

/// A block on the diagonal of D.
#[derive(Clone, Copy)]
pub(crate) enum PivotBlock {
    One(f64),
    /// The matrix [a b; b c].
    Two([f64; 3]),
}

impl PivotBlock {
    fn len(self) -> usize {
        if let PivotBlock::One(_) = self { 1 } else { 2 }
    }

    pub fn inverse(self) -> PivotBlock {
        match self {
            PivotBlock::One(d) => PivotBlock::One(d.recip()),
            PivotBlock::Two([a, b, c]) => PivotBlock::Two([c, -b, a].map(|x| x / (a * c - b * b))),
        }
    }

    pub fn negative_eigenvalues(self) -> usize {
        match self {
            PivotBlock::One(d) => usize::from(d < 0.0),
            PivotBlock::Two([a, b, c]) if a * c < b * b => 1,
            PivotBlock::Two([a, ..]) => 2 * usize::from(a < 0.0),
        }
    }

    /// X ← X D, for the D that has these `blocks`.
    pub fn multiply(blocks: impl IntoIterator<Item = PivotBlock>, mut x: MatMut<f64>) {
        let mut j = 0;
        for block in blocks {
            for i in 0..x.nrows() {
                match block {
                    PivotBlock::One(d) => x[(i, j)] *= d,
                    PivotBlock::Two([a, b, c]) => {
                        (x[(i, j)], x[(i, j + 1)]) =
                            (a * x[(i, j)] + b * x[(i, j + 1)], b * x[(i, j)] + c * x[(i, j + 1)]);
                    }
                }
            }
            j += block.len();
        }
    }
}

/// The lower triangle of a front, and the order of its fully summed unknowns.
struct Symmetric<'a> {
    values: &'a mut [f64],
    size: usize,
    order: Vec<u32>,
}

/// Eliminates as many as it can of the first `summed` of a front's `size` unknowns. L has a unit diagonal, which is not
/// stored.
pub(crate) fn ldlt(values: &mut [f64], size: usize, summed: usize) -> Pivots {
    let mut front = Symmetric { values, size, order: (0..summed as u32).collect() };
    let (mut blocks, mut count, mut end) = (Vec::new(), 0, 0);
    while end < summed {
        // The columns that have failed so far stay in the panel.
        end = summed.min(end + PANEL);
        let (first, first_block) = (count, blocks.len());
        while let Some((own, partner)) = (count..end).find_map(|column| front.pivot(column, count..end)) {
            front.exchange(count, partner.map_or(own, |partner| partner.min(own)));
            partner.inspect(|&partner| front.exchange(count + 1, partner.max(own)));
            let block = front.eliminate(count..end, partner.is_some());
            count += block.len();
            blocks.push(block);
        }
        front.update(first..count, &blocks[first_block..], end..summed);
    }
    front.update(0..count, &blocks, summed..size);
    Pivots { count, orders: [front.order.clone(), front.order], blocks }
}

impl Symmetric<'_> {
    fn index(&self, i: usize, j: usize) -> usize {
        i.min(j) * self.size + i.max(j)
    }

    fn get(&self, i: usize, j: usize) -> f64 {
        self.values[self.index(i, j)]
    }

    /// The largest entry of a column in some `rows`, apart from its own and one `other`.
    fn largest(&self, column: usize, rows: Range<usize>, other: usize) -> (usize, f64) {
        largest(rows.filter(|&row| row != column && row != other).map(|row| (row, self.get(row, column))))
    }

    /// The `column`, if it is an acceptable pivot alone or with the partner in the `panel` that it is most coupled to.
    fn pivot(&self, column: usize, panel: Range<usize>) -> Option<(usize, Option<usize>)> {
        let (rows, a) = (panel.start..self.size, self.get(column, column));
        if a != 0.0 && a.abs() >= THRESHOLD * self.largest(column, rows.clone(), column).1 {
            return Some((column, None));
        }
        let (partner, b) = Some(self.largest(column, panel, column)).filter(|found| found.1 > 0.0)?;
        let (c, own, other) = (
            self.get(partner, partner),
            self.largest(column, rows.clone(), partner).1,
            self.largest(partner, rows, column).1,
        );
        // The multipliers are at most |D⁻¹| (own, other). A determinant that cancels would hide their size.
        let (determinant, growth) = ((a * c - b * b).abs(), (c.abs() * own + b * other).max(b * own + a.abs() * other));
        (determinant > 0.25 * b * b && THRESHOLD * growth <= determinant).then_some((column, Some(partner)))
    }

    /// Exchanges two unknowns, in the rows and the columns.
    fn exchange(&mut self, i: usize, j: usize) {
        if i != j {
            for k in (0..self.size).filter(|&k| k != i && k != j) {
                self.values.swap(self.index(k, i), self.index(k, j));
            }
            self.values.swap(self.index(i, i), self.index(j, j));
            self.order.swap(i, j);
        }
    }

    /// Eliminates the first unknown of a `panel`, or the first two, from its other columns.
    fn eliminate(&mut self, panel: Range<usize>, is_pair: bool) -> PivotBlock {
        let (size, k) = (self.size, panel.start);
        let block = match is_pair {
            true => PivotBlock::Two([self.get(k, k), self.get(k + 1, k), self.get(k + 1, k + 1)]),
            false => PivotBlock::One(self.get(k, k)),
        };
        let (pivots, later) = self.values[k * size..panel.end * size].split_at_mut(block.len() * size);
        let next = k + block.len();
        let unscaled: Vec<Vec<f64>> = pivots.chunks(size).map(|column| column[next..panel.end].to_vec()).collect();
        let below = MatMut::from_column_major_slice_mut(pivots, size, block.len()).split_at_row_mut(next).1;
        PivotBlock::multiply([block.inverse()], below);
        pivots[k + 1..next].fill(0.0);
        for (column, j) in later.chunks_mut(size).zip(next..) {
            for (multipliers, unscaled) in pivots.chunks(size).zip(&unscaled) {
                subtract_scaled(&mut column[j..], unscaled[j - next], &multipliers[j..]);
            }
        }
        block
    }

    /// Applies the elimination of some `pivots`, which have these `blocks`, to some later `columns`.
    fn update(&mut self, pivots: Range<usize>, blocks: &[PivotBlock], columns: Range<usize>) {
        let all =
            MatMut::from_column_major_slice_mut(&mut self.values[..columns.end * self.size], self.size, columns.end);
        let (left, right) = all.split_at_row_mut(columns.start).1.split_at_col_mut(columns.start);
        let multipliers = left.rb().subcols(pivots.start, pivots.len());
        let mut scaled: Mat<f64> = multipliers.split_at_row(columns.len()).0.to_owned();
        PivotBlock::multiply(blocks.iter().copied(), scaled.as_mut());
        subtract_lower_product(right, multipliers, scaled.as_ref());
    }
}
