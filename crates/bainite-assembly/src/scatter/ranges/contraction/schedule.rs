//! Turns each block of an element matrix into dense products, by the cheapest of three methods that applies.

use std::collections::BTreeMap;

use bainite_kernel::Expr;
use bainite_space::FieldId;
use pulp::Arch;
use rustc_hash::FxHashMap;

use super::{Contraction, SignedBlock, Source, Step, Work, zeros};
use crate::local::basis::{AxisTables, Basis};
use crate::local::batch::Batch;
use crate::local::element::{ItemTangent, TangentBlock, unknown};
use crate::scatter::ranges::products::{Products, vector_len};

type Functions = (FieldId, usize);

/// What a table holds. Blocks that need the same one share it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TableKey {
    /// Functions, by point and slot.
    AtPoints(Functions),
    /// The integrals of the products of two slots.
    Integrals([Functions; 2], [usize; 2]),
    /// The products of values or derivatives along one axis, by point, and whether of only the pairs i ≥ j.
    AxisPairs([Functions; 2], [usize; 2], bool),
}

/// Where entry (i, j) of a block is.
type Layout<'a> = Box<dyn Fn(usize, usize) -> usize + 'a>;

struct Scheduler<'a> {
    batch: &'a Batch,
    position: &'a dyn Fn(&Expr) -> u32,
    vector_len: usize,
    tables: Vec<f64>,
    table_starts: FxHashMap<TableKey, usize>,
    /// How much of each [`Work`] array is taken. Each block uses those of the sums anew.
    used: [usize; 4],
    contraction: Contraction,
}

/// The contraction but for its first points, and where it leaves each entry of the matrix.
pub(super) fn schedule(
    batch: &Batch,
    tangent: &ItemTangent,
    position: &dyn Fn(&Expr) -> u32,
) -> (Contraction, Vec<u32>) {
    let (arch, (tables, coefficients, first_points, steps, signed)) = (Arch::new(), Default::default());
    let used = [0, 0, 0, vector_len(arch)];
    let contraction = Contraction { arch, tables, coefficients, first_points, steps, signed, lens: used };
    let (tables, table_starts) = Default::default();
    let mut scheduler =
        Scheduler { batch, position, vector_len: vector_len(arch), tables, table_starts, used, contraction };
    let [rows, columns] = tangent.signs.each_ref().map(Vec::len);
    let mut entries = vec![0; rows * columns];
    for block in tangent.blocks.iter().filter(|block| !block.terms.is_empty()) {
        let layout = scheduler.block(block, tangent);
        for (i, j) in pairs(block.row.0.functions, block.column.0.functions) {
            let (row, column) = (unknown(block.row, i), unknown(block.column, j));
            entries[row * columns + column] = layout(i, j) as u32;
            if tangent.is_symmetric {
                entries[column * columns + row] = entries[row * columns + column];
            }
        }
    }
    let Scheduler { tables, mut contraction, .. } = scheduler;
    contraction.lens[Work::Coefficients as usize] = contraction.coefficients.len();
    contraction.tables = zeros(tables.len());
    bytemuck::cast_slice_mut(&mut contraction.tables)[..tables.len()].copy_from_slice(&tables);
    (contraction, entries)
}

fn pairs(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..rows).flat_map(move |i| (0..columns).map(move |j| (i, j)))
}

impl<'a> Scheduler<'a> {
    fn padded(&self, len: usize) -> usize {
        len.next_multiple_of(self.vector_len)
    }

    /// The start of a table, whose rows are padded to whole vectors.
    fn table(&mut self, key: TableKey, rows: usize, row: impl Fn(usize) -> Vec<f64>) -> usize {
        *self.table_starts.entry(key).or_insert_with(|| {
            let start = self.tables.len();
            for index in 0..rows {
                self.tables.extend(row(index));
                self.tables.resize(self.tables.len().next_multiple_of(self.vector_len), 0.0);
            }
            start
        })
    }

    /// Appends coefficients, each with its weight, and gives the index of the first.
    fn coefficients(&mut self, values: impl IntoIterator<Item = (Expr, f64)>) -> usize {
        let start = self.contraction.coefficients.len();
        self.contraction
            .coefficients
            .extend(values.into_iter().map(|(value, weight)| ((self.position)(&value), weight)));
        start
    }

    /// Appends a step, and gives the start of its result.
    fn step(&mut self, products: Products, factors: [Source; 2], array: Work) -> usize {
        let (start, len) = (self.used[array as usize], &mut self.contraction.lens[array as usize]);
        self.used[array as usize] += products.len();
        *len = self.used[array as usize].max(*len);
        self.contraction.steps.push(Step { products, factors, result: (array, start) });
        start
    }

    fn bases(&self, block: &TangentBlock) -> [&'a Basis; 2] {
        [block.row, block.column].map(|(part, _)| &self.batch.bases[part.operand])
    }

    fn functions(&self, block: &TangentBlock) -> [Functions; 2] {
        [block.row, block.column].map(|(part, _)| self.batch.functions(part.operand))
    }

    fn block(&mut self, block: &TangentBlock, tangent: &ItemTangent) -> Layout<'a> {
        self.used[Work::FirstSums as usize..Work::Entries as usize].fill(0);
        let [left, right] = self.bases(block);
        let signs = [(block.row, &tangent.signs[0]), (block.column, &tangent.signs[1])]
            .map(|(component, signs)| Vec::from_iter((0..component.0.functions).map(|i| signs[unknown(component, i)])));
        let is_signed = signs.iter().flatten().any(|sign| sign.constant() != Some(1.0));
        let (start, stride) = match (left.tensor(), right.tensor()) {
            _ if self.batch.is_on_cells() && block.is_uniform() => self.preintegrated(block),
            (Some(left), Some(right)) if !is_signed => {
                let is_symmetric = tangent.is_symmetric && unknown(block.row, 0) == unknown(block.column, 0);
                return self.by_axes(block, [left, right], is_symmetric && left.axes > 1);
            }
            _ => self.by_points(block),
        };
        if is_signed {
            let signs = signs.map(|signs| signs.iter().map(self.position).collect());
            self.contraction.signed.push(SignedBlock { start, stride, signs });
        }
        Box::new(move |i, j| start + i * stride + j)
    }

    /// `K = Σ Dᵣₛ ∫ φᵣ φₛᵀ`, for coefficients that are the same over the cell. Gives the first entry and the stride of rows.
    fn preintegrated(&mut self, block: &TangentBlock) -> (usize, usize) {
        let ([left, right], weights, mut terms) = (self.bases(block), self.batch.rule.weights(), Vec::new());
        for (slots @ [r, s], values) in &block.terms {
            let integral = |(i, j): (usize, usize)| -> f64 {
                weights.iter().enumerate().map(|(q, w)| w * (left.row(q, *r)[i] * right.row(q, *s)[j])).sum()
            };
            let key = TableKey::Integrals(self.functions(block), *slots);
            let table = self.table(key, 1, |_| pairs(left.len, right.len).map(integral).collect());
            terms.push([self.coefficients([(values[0], 1.0)]), table]);
        }
        let products = Products::new(terms, [1, self.padded(left.len * right.len)]);
        (self.step(products, [Source::Work(Work::Coefficients), Source::Tables], Work::Entries), right.len)
    }

    /// `T = w D φ` at each point, and then `K = φᵀ T`. Gives the first entry and the stride of rows.
    fn by_points(&mut self, block: &TangentBlock) -> (usize, usize) {
        let (bases, functions, weights) = (self.bases(block), self.functions(block), self.batch.rule.weights());
        let widths = bases.map(|basis| self.padded(basis.len));
        let strides = [0, 1].map(|k| bases[k].slots * widths[k]);
        let [left, right] = [0, 1].map(|k| Source::Variant { side: functions[k].1, stride: strides[k] });
        let tables = [0, 1].map(|k| {
            let (basis, slots) = (bases[k], bases[k].slots);
            let row = |index: usize| basis.row(index / slots, index % slots).to_vec();
            self.table(TableKey::AtPoints(functions[k]), basis.table_points() * slots, row)
        });
        let [rows, columns]: [Vec<usize>; 2] = [0, 1]
            .map(|k| (0..bases[k].slots).filter(|&slot| block.terms.iter().any(|term| term.0[k] == slot)).collect());

        let coefficient = |(q, (s, r)): (usize, (usize, usize))| {
            let term = block.terms.iter().find(|term| term.0 == [rows[r], columns[s]]);
            (term.map_or(Expr::ZERO, |term| term.1[q]), weights[q])
        };
        let at_point = |q| pairs(columns.len(), rows.len()).map(move |pair| (q, pair));
        let first = self.coefficients((0..weights.len()).flat_map(at_point).map(coefficient));
        let terms = columns.iter().enumerate().map(|(s, slot)| [first + s * rows.len(), tables[1] + slot * widths[1]]);
        let products = Products::new(terms, [rows.len(), widths[1]]);
        let products = products.repeated(weights.len(), [rows.len() * columns.len(), strides[1]]);
        let sums = self.step(products, [Source::Work(Work::Coefficients), right], Work::FirstSums);

        let term = |(q, r): (usize, usize)| {
            [tables[0] + q * strides[0] + rows[r] * widths[0], sums + (q * rows.len() + r) * widths[1]]
        };
        let products = Products::new(pairs(weights.len(), rows.len()).map(term), [bases[0].len, widths[1]]);
        (self.step(products, [left, Source::Work(Work::FirstSums)], Work::Entries), widths[1])
    }

    /// Sum factorisation: one axis after another replaces its index of points by a pair of indices of functions.
    ///
    /// Terms that have the same factors on the remaining axes are added first. With `is_halved`, the last axis has only
    /// its pairs i ≥ j, and symmetry gives the others.
    fn by_axes(&mut self, block: &TangentBlock, [left, right]: [&'a AxisTables; 2], is_halved: bool) -> Layout<'a> {
        let (axes, points, [m, n]) =
            (left.axes, left.weights.len(), [left, right].map(|tensor| tensor.factors[0].rows));
        let (weights, functions) = (self.batch.rule.weights(), self.functions(block));
        // Each partial sum has, for each remaining axis, whether the row's and the column's factor are derivatives.
        let mut sums: Vec<(Vec<[usize; 2]>, usize)> = Vec::new();
        for (slots, values) in &block.terms {
            let by_first_axis = pairs(points, weights.len() / points).map(|(q, rest)| rest * points + q);
            let start = self.coefficients(by_first_axis.map(|q| (values[q], weights[q])));
            sums.push(((0..axes).map(|axis| slots.map(|slot| usize::from(slot == axis + 1))).collect(), start));
        }
        // The reals that a partial sum has for each of its remaining points, and the array that holds it.
        let (mut width, mut source) = (1, Work::Coefficients);
        for axis in 0..axes {
            let (is_last, remaining) = (axis + 1 == axes, points.pow((axes - 1 - axis) as u32));
            let halves = is_halved && is_last;
            let kept: Vec<_> = pairs(m, n).filter(|(i, j)| i >= j || !halves).collect();
            let (stride, mut groups) = (self.padded(kept.len()), BTreeMap::<_, Vec<[usize; 2]>>::new());
            for (kinds, start) in sums {
                let [a, b] = [&left.factors[kinds[0][0]], &right.factors[kinds[0][1]]];
                let row = |q: usize| kept.iter().map(|&(i, j)| a.get(i, q) * b.get(j, q)).collect();
                let table = self.table(TableKey::AxisPairs(functions, kinds[0], halves), points, row);
                // The vectors run along the first axis's pairs, so its table is the right factor.
                let term = |q: usize| match axis {
                    0 => [start + q * remaining, table + q * stride],
                    _ => [table + q * stride, start + q * width],
                };
                groups.entry(kinds[1..].to_vec()).or_default().extend((0..points).map(term));
            }
            let array = if is_last { Work::Entries } else { [Work::FirstSums, Work::SecondSums][axis] };
            let mut add_up = |terms: Vec<[usize; 2]>| match axis {
                0 => {
                    self.step(Products::new(terms, [remaining, stride]), [Source::Work(source), Source::Tables], array)
                }
                _ => {
                    let products = Products::new(terms, [kept.len(), width]).repeated(remaining, [0, points * width]);
                    self.step(products, [Source::Tables, Source::Work(source)], array)
                }
            };
            sums = groups.into_iter().map(|(kinds, terms)| (kinds, add_up(terms))).collect();
            (width, source) = (if axis == 0 { stride } else { width * kept.len() }, array);
        }
        let (start, first_width) = (sums[0].1, self.padded(m * n));
        Box::new(move |i, j| {
            let (i, j, last) = (left.indices[i], right.indices[j], axes - 1);
            let (i, j) = if is_halved && i[last] < j[last] { (j, i) } else { (i, j) };
            let pair = |axis: usize| if is_halved && axis == last { i[axis] * (i[axis] + 1) / 2 } else { i[axis] * n } + j[axis];
            start + (1..axes).rev().fold(0, |index, axis| index * m * n + pair(axis)) * first_width + pair(0)
        })
    }
}
