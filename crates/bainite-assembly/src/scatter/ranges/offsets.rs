//! Where each block of each element matrix lies in its global row.
//!
//! The host fills a table from column to offset for one row at a time, so it needs no binary search.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32};

use bainite_backend::Ints;
use bainite_error::{Result, ensure, index_count};
use bainite_sparse::Pattern;
use rayon::prelude::*;

use super::on_host;
use crate::scatter::{ScatterTarget, WriteMode};

/// An offset for each item, block row and block column, in that order.
///
/// Each is stored as `2 * offset + is_first`. An entry's first term replaces the old value, which saves clearing.
pub(super) struct Offsets {
    words: Ints,
    /// Whether each takes a word, and not half of one.
    is_wide: bool,
    /// The block rows that must be cleared all the same, since some of their entries get no term. They ascend.
    pub incomplete: Vec<Range<usize>>,
}

/// The offsets in host memory.
#[derive(Clone, Copy)]
pub(super) enum HostOffsets<'a> {
    Narrow(&'a [u16]),
    Wide(&'a [u32]),
}

impl Offsets {
    pub fn new(target: &ScatterTarget, pattern: &Pattern, columns: &Ints, mode: WriteMode) -> Result<Offsets> {
        let bits = target.offset_bits()? + 1;
        ensure!(bits <= 32, TooLarge, "a row of the matrix is too long for ranges");
        let (count, is_wide) = (target.rows.len() as u64 * target.column_width as u64, bits > 16);
        let len = index_count(if is_wide { count } else { count.div_ceil(2) }, "words of a plan")?;
        let words: Ints = columns.device().allocate(len as usize)?;
        // SAFETY: nothing else has a handle to the new array.
        let all = unsafe { words.on_host_mut::<u32>() }.unwrap_or_default();
        let incomplete = if is_wide {
            // SAFETY: atomics have the size of their integers, the array is aligned, and its borrow is exclusive.
            let all = unsafe { std::slice::from_raw_parts(all.as_mut_ptr().cast::<AtomicU32>(), all.len()) };
            find(target, pattern, columns, mode, |at, offset| all[at].store(offset, Relaxed))
        } else {
            // SAFETY: as above.
            let all = unsafe { std::slice::from_raw_parts(all.as_mut_ptr().cast::<AtomicU16>(), 2 * all.len()) };
            find(target, pattern, columns, mode, |at, offset| all[at].store(offset as u16, Relaxed))
        };
        Ok(Offsets { words, is_wide, incomplete })
    }

    pub fn on_host(&self) -> HostOffsets<'_> {
        let words = on_host(&self.words);
        if self.is_wide { HostOffsets::Wide(words) } else { HostOffsets::Narrow(bytemuck::cast_slice(words)) }
    }
}

/// Hands `set` the index and the value of every offset, and gives the incomplete rows.
fn find(
    target: &ScatterTarget,
    pattern: &Pattern,
    columns: &Ints,
    mode: WriteMode,
    set: impl Fn(usize, u32) + Sync,
) -> Vec<Range<usize>> {
    let [rows, incidence] =
        [pattern.adjacency(), &target.incidence].map(|lists| [&lists.starts, &lists.targets].map(on_host));
    let (table, replaces) = (on_host(columns), u32::from(mode == WriteMode::Overwrite));
    let (count, width, column_width) = (target.incidence.rows(), target.width as u32, target.column_width);
    let find_in = |block_rows: Range<usize>| {
        let (mut offset_of_column, mut incomplete) = (vec![0; pattern.nodes()[1]], Vec::<Range<usize>>::new());
        for row in block_rows {
            let mut unwritten = 0;
            for (offset, &column) in (0..).zip(list(rows, row)) {
                offset_of_column[column as usize] = 2 * offset + replaces;
                unwritten += replaces;
            }
            for &position in list(incidence, row) {
                let columns = &table[(position / width) as usize * column_width..][..column_width];
                for (at, &column) in (position as usize * column_width..).zip(columns) {
                    let offset = &mut offset_of_column[column as usize];
                    set(at, *offset);
                    unwritten -= *offset & 1;
                    *offset &= !1;
                }
            }
            match incomplete.last_mut() {
                _ if unwritten == 0 => {}
                Some(run) if run.end == row => run.end += 1,
                _ => incomplete.push(row..row + 1),
            }
        }
        incomplete
    };
    columns.device().on_threads(|| {
        let share = count.div_ceil(rayon::current_num_threads()).max(1 << 12);
        (0..count)
            .into_par_iter()
            .step_by(share)
            .flat_map_iter(|first| find_in(first..count.min(first + share)))
            .collect()
    })
}

fn list([starts, targets]: [&[u32]; 2], row: usize) -> &[u32] {
    &targets[starts[row] as usize..starts[row + 1] as usize]
}
