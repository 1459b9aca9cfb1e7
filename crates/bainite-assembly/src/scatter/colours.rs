//! Each thread computes an element matrix and adds it to the matrix, colour by colour.

use bainite_backend::{Ints, NONE, Uniform, uniform, uniform_size};
use bainite_error::{Result, index_count};
use bainite_kernel::{Int, Var, for_range, group, thread, when};
use bainite_sparse::{Colouring, Pattern};

use super::bits::{self, Writer};
use super::{Launches, ScatterTarget};
use crate::local::element::UnrolledElement;

/// The items of each colour, in whole groups of one item a thread, with a record for each item. Colours always add to
/// what is there.
///
/// A record is the item, its block rows, and the offset of each entry in its row. A group interleaves its records.
pub(crate) struct Colours {
    lanes: u32,
    /// The first group of each colour, and the end.
    first_groups: Vec<u32>,
    records: Ints,
    words: u32,
    offset_bits: u32,
    widths: [usize; 2],
    pattern: Option<Pattern>,
}

impl Colours {
    pub fn new(target: &ScatterTarget, lanes: u32) -> Result<Colours> {
        let device = target.rows.device();
        let colouring = Colouring::new(&target.rows, target.width, target.incidence.rows())?;
        let (mut first_groups, mut bounds) = (vec![0], Vec::new());
        for colour in colouring.ranges() {
            let end = colour.end as u32;
            bounds.extend(colour.step_by(lanes as usize).flat_map(|start| [start as u32, end]));
            first_groups.push(bounds.len() as u32 / 2);
        }
        let offset_bits = target.offset_bits()?.max(8).next_power_of_two();
        let words =
            (1 + target.width + (target.width * target.column_width * offset_bits as usize).div_ceil(32)) as u32;
        let threads = bounds.len() / 2 * lanes as usize;
        let len = index_count(threads as u64 * u64::from(words), "words of a plan")?;
        let (bounds, records): (Ints, Ints) = (device.upload(&bounds)?, device.allocate(len as usize)?);
        device
            .job("write_colour", lanes, bounds.len() / 2, || {
                let (at, first) = (bounds.load(group() * 2) + thread(), group() * uniform(lanes * words) + thread());
                let store = |word: Int, value: Int| records.store(first + word * lanes, value);
                store(0.into(), NONE.into());
                when(at.lt(bounds.load(group() * 2 + 1)), || {
                    write_record(target, colouring.items().load(at), offset_bits, &store);
                });
            })?
            .run(&[])?;
        let (widths, pattern) = ([target.width, target.column_width], target.pattern().cloned());
        Ok(Colours { lanes, first_groups, records, words, offset_bits, widths, pattern })
    }

    pub fn compile(&self, source: &UnrolledElement) -> Result<Launches> {
        let first = Uniform::<Int>::new(0);
        let body = || self.add_group(source, first.get() + group());
        let job = source.batch.device().job("add_colour", self.lanes, 0, body)?;
        let colour = |groups: &[u32]| job.fixed(groups[1] - groups[0], &[first.bind(groups[0])]);
        Ok(Launches(self.first_groups.windows(2).map(colour).collect()))
    }

    fn add_group(&self, source: &UnrolledElement, group: Int) {
        let (arguments, [width, column_width]) = (&source.batch.arguments, self.widths);
        let (rows, columns) = source.system.request.dofs(source.batch);
        let first = group * (self.lanes * self.words) + thread();
        let word = |index: usize| self.records.load(first + index as u32 * self.lanes);
        let item = word(0);
        when(item.differs(NONE), || {
            let local = source.local(item);
            let add_row = |local_row: usize, row: Int| {
                let unknowns = local_row * rows.block_size..(local_row + 1) * rows.block_size;
                for (a, &value) in (0..).zip(local.vector.get(unknowns.clone()).unwrap_or_default()) {
                    arguments.vector.accumulate(row * rows.block_size as u32 + Int::from(a), value);
                }
                let (Some(pattern), Some(values)) = (&self.pattern, local.matrix.get(unknowns)) else { return };
                let words: Vec<Int> = (0..self.words as usize - 1 - width).map(|k| word(1 + width + k)).collect();
                let offset = |column: usize| {
                    let start = ((local_row * column_width + column) as u32 * self.offset_bits).into();
                    bits::extract(|k| words[k.constant().unwrap_or(0) as usize], start, self.offset_bits)
                };
                let in_matrix = pattern.row(row);
                for (a, values) in (0_u32..).zip(values) {
                    let start = in_matrix.entry(0.into(), a, 0);
                    for (j, &value) in values.iter().enumerate().filter(|entry| !entry.1.is_zero()) {
                        let at = start + offset(j / columns.block_size) * columns.block_size as u32;
                        arguments.matrix.accumulate(at + (j % columns.block_size) as u32, value);
                    }
                }
            };
            for (local_row, row) in (0..width).map(|local_row| (local_row, word(1 + local_row))) {
                when(row.differs(NONE), || add_row(local_row, row));
            }
        });
    }
}

fn write_record(target: &ScatterTarget, item: Int, offset_bits: u32, store: &dyn Fn(Int, Int)) {
    let (writer, width) = (Writer::new(store), uniform_size(target.width));
    let for_rows =
        |body: &dyn Fn(Int)| for_range(0, width, |local_row| body(target.rows.load(item * width + local_row)));
    writer.push(item, 32.into());
    for_rows(&|row| writer.push(row, 32.into()));
    if let Some((pattern, columns)) = &target.matrix {
        let width = uniform_size(target.column_width);
        for_rows(&|row| {
            for_range(0, width, |j| {
                let offset = Var::<Int>::new(0);
                when(row.differs(NONE), || offset.set(pattern.find(row, columns.load(item * width + j))));
                writer.push(offset.get(), uniform(offset_bits));
            });
        });
    }
    writer.finish();
}
