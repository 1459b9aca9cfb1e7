//! Where each block of each element matrix lies in its global row.
//!
//! The host fills a table from column to offset for one row at a time, so it needs no binary search.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};

use bainite_backend::Ints;
use bainite_error::{Result, index_count};
use bainite_sparse::Pattern;
use rayon::prelude::*;

use super::indices::Indices;
use super::on_host;
use crate::scatter::ScatterTarget;

/// An offset for each item, block row and block column, in that order. A row that the target leaves out has any.
pub(super) struct Offsets {
    words: Ints,
    /// The size of one.
    bytes: usize,
}

/// Words as atomic integers, which several threads can fill in any order.
///
/// # Safety
/// `A` is an atomic integer of at most 32 bits.
unsafe fn as_atomics<A>(words: &mut [u32]) -> &[A] {
    // SAFETY: atomics have the size of their integers, the words are aligned, and their borrow is exclusive.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), size_of_val(words) / size_of::<A>()) }
}

impl Offsets {
    pub fn new(target: &ScatterTarget, pattern: &Pattern, columns: &Ints) -> Result<Offsets> {
        let bytes = target.offset_bits()?.div_ceil(8).next_power_of_two() as usize;
        let count = target.rows.len() as u64 * target.column_width as u64;
        let len = index_count(count.div_ceil(4 / bytes as u64), "words of a plan")?;
        let words: Ints = columns.device().allocate(len as usize)?;
        // SAFETY: nothing else has a handle to the new array, and each view is of atomic integers.
        unsafe {
            let (all, table) = (words.on_host_mut::<u32>().unwrap_or_default(), on_host(columns));
            match bytes {
                1 => find(target, pattern, table, as_atomics(all), |at: &AtomicU8, k| at.store(k as u8, Relaxed)),
                2 => find(target, pattern, table, as_atomics(all), |at: &AtomicU16, k| at.store(k as u16, Relaxed)),
                _ => find(target, pattern, table, as_atomics(all), |at: &AtomicU32, k| at.store(k, Relaxed)),
            }
        }
        Ok(Offsets { words, bytes })
    }

    pub fn on_host(&self) -> Indices<'_> {
        let words = on_host(&self.words);
        match self.bytes {
            1 => Indices::U8(bytemuck::cast_slice(words)),
            2 => Indices::U16(bytemuck::cast_slice(words)),
            _ => Indices::U32(words),
        }
    }
}

/// Hands `set` the place and the value of every offset. `table` has the block columns of each item.
fn find<A: Sync>(
    target: &ScatterTarget,
    pattern: &Pattern,
    table: &[u32],
    offsets: &[A],
    set: impl Fn(&A, u32) + Sync,
) {
    let [rows, incidence] =
        [pattern.adjacency(), &target.incidence].map(|lists| [&lists.starts, &lists.targets].map(on_host));
    let (count, width, column_width) = (target.incidence.rows(), target.width as u32, target.column_width);
    let find_in = |block_rows: Range<usize>| {
        let mut offset_of_column = vec![0; pattern.nodes()[1]];
        for row in block_rows.filter(|&row| !list(incidence, row).is_empty()) {
            (0..).zip(list(rows, row)).for_each(|(offset, &column)| offset_of_column[column as usize] = offset);
            for &position in list(incidence, row) {
                let columns = &table[(position / width) as usize * column_width..][..column_width];
                let places = &offsets[position as usize * column_width..][..column_width];
                places.iter().zip(columns).for_each(|(place, &column)| set(place, offset_of_column[column as usize]));
            }
        }
    };
    pattern.device().on_threads(|| {
        let share = count.div_ceil(rayon::current_num_threads()).max(1 << 12);
        (0..count).into_par_iter().step_by(share).for_each(|first| find_in(first..count.min(first + share)));
    });
}

pub(super) fn list([starts, targets]: [&[u32]; 2], row: usize) -> &[u32] {
    &targets[starts[row] as usize..starts[row + 1] as usize]
}
