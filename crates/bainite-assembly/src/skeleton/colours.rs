//! Each thread computes an element matrix and adds it to the matrix, colour by colour.

use bainite_backend::{Ints, NONE, Uniform, uniform, uniform_size};
use bainite_error::{Result, index_count};
use bainite_kernel::{Int, for_range, group, thread, when};
use bainite_sparse::{Colouring, Pattern};

use super::bits::{self, Writer};
use super::{Launches, Target};
use crate::internal::*;
use crate::local::element::ElementSource;

/// The items of each colour, in whole *blocks* of one item a thread, with a record for each item. Colours always add to
/// what is there.
///
/// A record is the item, its row nodes, and the offset of each entry in its row. A block interleaves its records.
pub(crate) struct Schedule {
    lanes: u32,
    /// The first block of each colour, and the end.
    first_blocks: Vec<u32>,
    records: Ints,
    words: u32,
    offset_bits: u32,
    widths: [usize; 2],
    pattern: Option<Pattern>,
}

impl Schedule {
    pub fn new(target: &Target, lanes: u32) -> Result<Schedule> {
        let device = target.rows.device();
        let colouring = Colouring::new(&target.rows, target.width, target.uses.rows())?;
        let (mut first_blocks, mut bounds) = (vec![0], Vec::new());
        for colour in colouring.ranges() {
            let end = colour.end as u32;
            bounds.extend(colour.step_by(lanes as usize).flat_map(|start| [start as u32, end]));
            first_blocks.push(bounds.len() as u32 / 2);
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
        Ok(Schedule { lanes, first_blocks, records, words, offset_bits, widths, pattern })
    }

    pub fn compile(&self, source: &dyn ElementSource) -> Result<Launches> {
        let first = Uniform::<Int>::new(0);
        let body = || self.add_block(source, first.get() + group());
        let job = source.batch().device().job("add_colour", self.lanes, 0, body)?;
        let colour = |blocks: &[u32]| job.fixed(blocks[1] - blocks[0], &[first.bind(blocks[0])]);
        Ok(Launches(self.first_blocks.windows(2).map(colour).collect()))
    }

    fn add_block(&self, source: &dyn ElementSource, block: Int) {
        let (arguments, [width, column_width]) = (&source.batch().arguments, self.widths);
        let (rows, columns) = source.request().locals(source.batch());
        let first = block * (self.lanes * self.words) + thread();
        let word = |index: usize| self.records.load(first + index as u32 * self.lanes);
        let item = word(0);
        when(item.differs(NONE), || {
            let local = source.local(item);
            for node in 0..width {
                let (row, unknowns) = (word(1 + node), node * rows.block..(node + 1) * rows.block);
                for (a, &value) in (0..).zip(local.vector.get(unknowns.clone()).unwrap_or_default()) {
                    arguments.vector.accumulate(row * rows.block as u32 + Int::from(a), value);
                }
                let (Some(pattern), Some(values)) = (&self.pattern, local.matrix.get(unknowns)) else { continue };
                let words: Vec<Int> = (0..self.words as usize - 1 - width).map(|k| word(1 + width + k)).collect();
                let offset = |column: usize| {
                    let start = ((node * column_width + column) as u32 * self.offset_bits).into();
                    bits::extract(|k| words[k.constant().unwrap_or(0) as usize], start, self.offset_bits)
                };
                let in_matrix = pattern.row(row);
                for (a, values) in (0_u32..).zip(values) {
                    let start = in_matrix.entry(0.into(), a, 0);
                    for (j, &value) in values.iter().enumerate().filter(|entry| !entry.1.is_zero()) {
                        let at = start + offset(j / columns.block) * columns.block as u32;
                        arguments.matrix.accumulate(at + (j % columns.block) as u32, value);
                    }
                }
            }
        });
    }
}

fn write_record(target: &Target, item: Int, offset_bits: u32, store: &dyn Fn(Int, Int)) {
    let (writer, width) = (Writer::new(store), uniform_size(target.width));
    let for_rows = |body: &dyn Fn(Int)| for_range(0, width, |node| body(target.rows.load(item * width + node)));
    writer.push(item, 32.into());
    for_rows(&|row| writer.push(row, 32.into()));
    if let Some((pattern, columns)) = &target.matrix {
        let width = uniform_size(target.column_width);
        for_rows(&|row| {
            for_range(0, width, |j| {
                writer.push(pattern.find(row, columns.load(item * width + j)), uniform(offset_bits))
            });
        });
    }
    writer.finish();
}
