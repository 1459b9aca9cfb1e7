//! The product in plain Rust, for a device whose memory is the host's.

use bainite_backend::{Array, Device, Element, Reals};
use num_traits::{NumAssign, cast};
use rayon::prelude::*;

use crate::Pattern;
use crate::transpose::Columns;

/// About the fewest entries that are worth handing to another thread.
const TASK: usize = 1 << 15;

/// `f32` or `f64`.
pub trait Float: bytemuck::Pod + NumAssign + num_traits::NumCast + Send + Sync {}

impl Float for f32 {}
impl Float for f64 {}

/// How a matrix stores an `F`.
pub trait Entry<F>: bytemuck::Pod + Send + Sync {
    fn get(self) -> F;
}

impl<F: Float> Entry<F> for F {
    fn get(self) -> F {
        self
    }
}

/// The high word.
impl Entry<f64> for u32 {
    fn get(self) -> f64 {
        f64::from_bits(u64::from(self) << 32)
    }
}

struct HostProduct<'a, E, F> {
    rows: [&'a [u32]; 2],
    /// The starts, rows and offsets of the columns, if the product runs along them.
    columns: Option<[&'a [u32]; 3]>,
    blocks: [usize; 2],
    values: &'a [E],
    x: &'a [F],
    factors: [F; 2],
}

/// Multiplies, unless the device's memory is not the host's. The product runs along the `columns` if they are given.
pub fn multiply<T: Element, E: Entry<F>, F: Float>(
    pattern: &Pattern,
    columns: Option<&Columns>,
    factors: [f64; 2],
    values: &Array<T>,
    [x, y]: [&Reals; 2],
) -> Option<()> {
    let (rows, blocks, len) = (pattern.adjacency(), pattern.blocks(), y.len());
    // SAFETY: the caller has `y` to itself. It is none of the other arrays, which are borrowed or belong to the pattern.
    let (arrays, y) = unsafe {
        let columns = match columns {
            Some(Columns { rows, offsets }) => {
                Some([rows.starts.on_host()?, rows.targets.on_host()?, offsets.on_host()?])
            }
            None => None,
        };
        let rows = [rows.starts.on_host()?, rows.targets.on_host()?];
        let (values, x, factors) = (values.on_host::<E>()?, x.on_host()?, [cast(factors[0])?, cast(factors[1])?]);
        (HostProduct { rows, columns, blocks, values, x, factors }, &mut y.on_host_mut::<F>()?[..len])
    };
    let height = blocks[usize::from(columns.is_some())];
    let kernel = match (columns.is_some(), blocks) {
        (true, _) => HostProduct::along_columns,
        (_, [1, 1]) => HostProduct::along_rows::<1, 1>,
        (_, [2, 2]) => HostProduct::along_rows::<2, 2>,
        (_, [3, 3]) => HostProduct::along_rows::<3, 3>,
        (_, [3, 6]) => HostProduct::along_rows::<3, 6>,
        (_, [6, 3]) => HostProduct::along_rows::<6, 3>,
        (_, [6, 6]) => HostProduct::along_rows::<6, 6>,
        _ => HostProduct::along_any_rows,
    };
    if pattern.entries() <= 2 * TASK {
        kernel(&arrays, 0, y);
    } else {
        let nodes = (len / height).div_ceil(pattern.entries() / TASK);
        let tasks = y.par_chunks_mut(nodes * height).enumerate();
        pattern.device().on_threads(|| tasks.for_each(|(task, y)| kernel(&arrays, task * nodes, y)));
    }
    Some(())
}

/// Runs `body` on the device's threads for each of `count` segments of `values`, `per_task` at a time. Segment k is
/// `start(k)..start(k + 1)`, and the first starts at zero.
pub fn for_segments<T: Send>(
    device: &Device,
    mut values: &mut [T],
    [count, per_task]: [usize; 2],
    start: impl Fn(usize) -> usize + Sync,
    body: impl Fn(usize, &mut [T]) + Sync,
) -> Option<()> {
    let ranges = (0..count).step_by(per_task).map(|first| first..count.min(first + per_task));
    let tasks = ranges.map(|range| Some((values.split_off_mut(..start(range.end) - start(range.start))?, range)));
    let tasks: Vec<_> = tasks.collect::<Option<_>>()?;
    device.on_threads(|| {
        tasks.into_par_iter().for_each(|(values, range)| {
            let first = start(range.start);
            range.for_each(|k| body(k, &mut values[start(k) - first..start(k + 1) - first]));
        });
    });
    Some(())
}

impl<E: Entry<F>, F: Float> HostProduct<'_, E, F> {
    fn finish(&self, y: &mut F, sum: F) {
        let [alpha, beta] = self.factors;
        *y = if beta.is_zero() { alpha * sum } else { alpha * sum + beta * *y };
    }

    /// A node's columns and its values.
    fn row(&self, node: usize) -> (&[u32], &[E]) {
        let ([starts, targets], size) = (self.rows, self.blocks[0] * self.blocks[1]);
        let (start, end) = (starts[node] as usize, starts[node + 1] as usize);
        (&targets[start..end], &self.values[start * size..end * size])
    }

    fn along_rows<const H: usize, const W: usize>(&self, first: usize, y: &mut [F]) {
        let x = self.x.as_chunks::<W>().0;
        for (node, y) in (first..).zip(y.as_chunks_mut::<H>().0) {
            let (columns, values) = self.row(node);
            let blocks = values.as_chunks::<W>().0;
            let rows: [&[[E; W]]; H] = std::array::from_fn(|a| &blocks[a * columns.len()..][..columns.len()]);
            let mut sums = [F::zero(); H];
            for (k, &column) in columns.iter().enumerate() {
                let x = &x[column as usize];
                for a in 0..H {
                    let entries = &rows[a][k];
                    sums[a] += (1..W).fold(entries[0].get() * x[0], |sum, b| sum + entries[b].get() * x[b]);
                }
            }
            y.iter_mut().zip(sums).for_each(|(y, sum)| self.finish(y, sum));
        }
    }

    fn along_any_rows(&self, first: usize, y: &mut [F]) {
        let [height, width] = self.blocks;
        for (node, y) in (first..).zip(y.chunks_mut(height)) {
            let (columns, values) = self.row(node);
            for (a, y) in y.iter_mut().enumerate() {
                let blocks = values[a * columns.len() * width..].chunks_exact(width).zip(columns);
                let terms = blocks.map(|(entries, &column)| {
                    let x = &self.x[column as usize * width..][..width];
                    entries.iter().zip(x).fold(F::zero(), |sum, (&entry, &x)| sum + entry.get() * x)
                });
                self.finish(y, terms.fold(F::zero(), F::add));
            }
        }
    }

    fn along_columns(&self, first: usize, y: &mut [F]) {
        let ([height, width], [starts, rows, offsets]) = (self.blocks, self.columns.unwrap_or_default());
        for (index, y) in (first * width..).zip(y) {
            let (node, b) = (index / width, index % width);
            let mut sum = F::zero();
            for block in starts[node] as usize..starts[node + 1] as usize {
                let (row, k) = (rows[block] as usize, offsets[block] as usize);
                let (columns, values) = self.row(row);
                for a in 0..height {
                    sum += values[(a * columns.len() + k) * width + b].get() * self.x[row * height + a];
                }
            }
            self.finish(y, sum);
        }
    }
}
