//! Large element matrices, which the host contracts from the tangent at the points, one item at a time.
//!
//! `K[i][j] = Σ w · φᵢ,ᵣ · Dᵣₛ · φⱼ,ₛ`, over the points and the slots r and s, becomes a fixed list of dense products
//! (`schedule`).

mod schedule;

use bainite_kernel::Expr;
use pulp::Arch;

use super::products::Products;
use super::rows::HostReal;
use crate::local::element::ItemTangent;
use crate::local::gather::Item;

/// A cache line of reals, so that no vector crosses one.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f64; 8]);

fn zeros(len: usize) -> Vec<Line> {
    vec![Line::default(); len.div_ceil(8)]
}

/// The arrays of one item, in the order in which they are computed from each other.
#[derive(Clone, Copy)]
enum Work {
    Coefficients,
    FirstSums,
    SecondSums,
    /// The element matrix, which starts with zeros for its empty blocks.
    Entries,
}

/// Where a factor is.
#[derive(Clone, Copy)]
enum Source {
    Work(Work),
    Tables,
    /// In the tables, past the points of the earlier variants of one side, each of which has `stride` reals.
    Variant {
        side: usize,
        stride: usize,
    },
}

struct Step {
    products: Products,
    factors: [Source; 2],
    result: (Work, usize),
}

/// Entries whose functions may have either sign.
struct SignedBlock {
    /// The first entry, and the distance between two rows.
    start: usize,
    stride: usize,
    /// The position of each row's sign, and of each column's.
    signs: [Vec<u32>; 2],
}

/// The steps from an item's values in shared memory, which are named by their *positions*, to its element matrix.
pub(super) struct Contraction {
    arch: Arch,
    tables: Vec<Line>,
    /// The position of each coefficient, and its quadrature weight.
    coefficients: Vec<(u32, f64)>,
    /// For each side, the position of the number of its variant's first point.
    first_points: Vec<u32>,
    steps: Vec<Step>,
    signed: Vec<SignedBlock>,
    /// The length of each [`Work`] array.
    lens: [usize; 4],
}

/// A contraction with the memory of one thread.
pub(super) struct Contractor<'a, R> {
    contraction: &'a Contraction,
    work: [Vec<Line>; 4],
    rounded: Vec<R>,
}

fn first_points(item: &Item) -> Vec<Expr> {
    (0..item.cells.len()).map(|side| item.table_point(side, 0.into()).to_real()).collect()
}

impl Contraction {
    /// The values that it needs in shared memory, inside a trace.
    pub fn inputs(item: &Item, tangent: &ItemTangent) -> Vec<Expr> {
        let coefficients = tangent.blocks.iter().flat_map(|block| &block.terms).flat_map(|term| &term.1);
        coefficients
            .chain(tangent.signs.iter().flatten())
            .copied()
            .chain(first_points(item))
            .chain([Expr::ZERO])
            .collect()
    }

    /// The contraction, and where it leaves each entry of the matrix, by rows. `position` knows all the inputs.
    pub fn new(item: &Item, tangent: &ItemTangent, position: &dyn Fn(&Expr) -> u32) -> (Contraction, Vec<u32>) {
        let (contraction, entries) = schedule::schedule(item.batch, tangent, position);
        (Contraction { first_points: first_points(item).iter().map(position).collect(), ..contraction }, entries)
    }

    pub fn start<R>(&self) -> Contractor<'_, R> {
        Contractor { contraction: self, work: self.lens.map(zeros), rounded: Vec::new() }
    }
}

impl<R: HostReal> Contractor<'_, R> {
    /// The element matrix of the item whose lane starts `shared`. It is computed in `f64`.
    pub fn matrix(&mut self, shared: &[R]) -> &[R] {
        let Contraction { arch, tables, coefficients, first_points, steps, signed, .. } = self.contraction;
        let value = |position: u32| -> f64 { shared[position as usize].into() };
        let mut work = self.work.each_mut().map(|lines| bytemuck::cast_slice_mut::<_, f64>(lines));
        for (coefficient, &(position, weight)) in work[Work::Coefficients as usize].iter_mut().zip(coefficients) {
            *coefficient = weight * value(position);
        }
        let tables: &[f64] = bytemuck::cast_slice(tables);
        for Step { products, factors, result: (array, start) } in steps {
            let (earlier, result) = work.split_at_mut(*array as usize);
            let factor = |source: Source| match source {
                Source::Work(array) => &*earlier[array as usize],
                Source::Tables => tables,
                Source::Variant { side, stride } => &tables[value(first_points[side]) as usize * stride..],
            };
            products.run(*arch, factors.map(factor), &mut result[0][*start..]);
        }
        let [.., entries] = work;
        for SignedBlock { start, stride, signs: [rows, columns] } in signed {
            for (entries, &row) in entries[*start..].chunks_mut(*stride).zip(rows) {
                entries.iter_mut().zip(columns).for_each(|(entry, &column)| *entry *= value(row) * value(column));
            }
        }
        R::rounded(entries, &mut self.rounded)
    }
}
