//! When each piece of a matrix is cleared: just before its first term, so that it passes through the cache only once.

use std::ops::Range;

use bainite_backend::NONE;
use rayon::prelude::*;

use super::offsets::list;
use super::on_host;
use crate::scatter::ScatterTarget;

/// The entries of a piece.
pub(super) const PIECE: usize = 32;

/// Clearing piece k prefetches piece k + `PIECES_AHEAD`.
const PIECES_AHEAD: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The first item that adds to one of its rows, or `NONE`.
    pub first_item: u32,
    /// Its first entry, counted from that of its interval.
    pub start: u32,
}

/// The whole pieces of each interval of block rows, by their first items. There are none without a matrix.
pub(super) fn pieces(target: &ScatterTarget, intervals: &[Range<usize>]) -> Vec<Vec<Piece>> {
    let Some(pattern) = target.pattern() else { return Vec::new() };
    let (starts, block) = (on_host(&pattern.adjacency().starts), pattern.blocks()[0] * pattern.blocks()[1]);
    let incidence = [&target.incidence.starts, &target.incidence.targets].map(on_host);
    let of_interval = |rows: &Range<usize>| {
        let entry = |row: usize| (starts[row] - starts[rows.start]) as usize * block;
        let unused = |start: usize| Piece { first_item: NONE, start: start as u32 };
        let mut pieces: Vec<Piece> = (0..entry(rows.end)).step_by(PIECE).map(unused).collect();
        for row in rows.clone() {
            let Some(position) = list(incidence, row).first() else { continue };
            for piece in &mut pieces[entry(row) / PIECE..entry(row + 1).div_ceil(PIECE)] {
                piece.first_item = piece.first_item.min(position / target.width as u32);
            }
        }
        pieces.truncate(entry(rows.end) / PIECE);
        pieces.sort_unstable_by_key(|piece| u64::from(piece.first_item) << 32 | u64::from(piece.start));
        pieces
    };
    pattern.device().on_threads(|| intervals.par_iter().map(of_interval).collect())
}

/// Clears and drops the `pieces` that the items up to this one add to. Gives the first item of the next.
#[inline(always)]
pub(super) fn clear_for<R: bytemuck::Pod>(item: u32, pieces: &mut &[Piece], matrix: &mut [R]) -> u32 {
    while let Some((piece, later)) = pieces.split_first() {
        if piece.first_item > item {
            return piece.first_item;
        }
        if let Some(ahead) = later.get(PIECES_AHEAD) {
            prefetch(matrix.as_ptr().wrapping_add(ahead.start as usize).cast(), PIECE * size_of::<R>());
        }
        matrix[piece.start as usize..][..PIECE].fill(R::zeroed());
        *pieces = later;
    }
    NONE
}

/// Asks for some bytes to be brought into the cache, on processors for which stable Rust can.
#[inline(always)]
pub(super) fn prefetch(_start: *const u8, _bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0.._bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which faults at no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(_start.wrapping_add(offset).cast()) };
    }
}
