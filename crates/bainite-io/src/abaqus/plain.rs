//! Runs of ordinary node and element lines, which all cores read at once.
//!
//! A run is cut into pieces. A piece with anything but numbers between commas is left to `data`, line by line, so that
//! every fault has one message and the first one wins.

use std::collections::VecDeque;
use std::ops::Range;

use bainite_error::Result;
use memchr::{memchr, memchr_iter, memrchr};
use rayon::prelude::*;

use super::blocks::{DataBlock, Parser};
use super::model::{LabelKind, SourceLine};
use crate::{limits, text};

const PIECE_BYTES: usize = 1 << 17;

/// The nodes or the elements of a piece.
#[derive(Default)]
struct Records {
    /// The label of each, and its first line, counted from 1.
    heads: Vec<(u32, u32)>,
    positions: Vec<[f64; 3]>,
    connectivity: Vec<u32>,
    lines: u32,
}

/// What has been read ahead in one file.
#[derive(Default)]
pub(super) struct ReadAhead {
    pieces: VecDeque<(Range<usize>, Records)>,
    /// Where the next run may start.
    end: usize,
}

impl ReadAhead {
    /// Gives `parser` the piece that starts at the byte `start` of `file`, if there is one, and returns its text.
    /// `place` is the line before it, and becomes its last.
    pub fn take<'a>(
        &mut self,
        parser: &mut Parser,
        file: &'a [u8],
        start: usize,
        place: &mut SourceLine,
    ) -> Result<Option<&'a [u8]>> {
        if start >= self.end {
            self.read_run(parser, file, start);
        }
        let Some((range, records)) = self.pieces.pop_front_if(|piece| piece.0.start <= start) else { return Ok(None) };
        if range.start < start || parser.is_element_open || parser.surplus.is_some_and(|surplus| surplus > 0) {
            return Ok(None);
        }
        parser.add_records(&records, *place)?;
        place.line = place.line.saturating_add(records.lines);
        Ok(Some(&file[range]))
    }

    fn read_run(&mut self, parser: &mut Parser, file: &[u8], start: usize) {
        let (class, width) = match parser.block {
            DataBlock::Nodes { is_cylindrical: false, .. } => (LabelKind::Node, 0),
            DataBlock::Elements { kind: Some(kind), .. } => (LabelKind::Element, kind.cell_type.node_count()),
            _ => return,
        };
        // The last line of a file stays out, since it is checked for signs of a cut.
        let rest = file[start..].trim_ascii_end();
        let length = memchr(b'*', rest).unwrap_or(rest.len());
        self.end = start + length + 1;
        let end = memrchr(b'\n', &rest[..length]).map_or(start, |at| start + at + 1);
        let system = parser.system;
        let read = |range: Range<usize>| {
            let bytes = Some(&file[range.clone()]).filter(|bytes| bytes.len() <= limits::LINE_BYTES)?;
            let cursor = Cursor { text: str::from_utf8(bytes).ok()?, at: 0, lines: 0 };
            let mut records = if class == LabelKind::Node { cursor.nodes() } else { cursor.elements(width) }?;
            records.positions.iter_mut().for_each(|x| *x = system.point(*x));
            Some((range, records))
        };
        self.pieces = cut(&file[..end], start).into_par_iter().filter_map(read).collect::<Vec<_>>().into();
        parser.current().reserve(class, self.pieces.iter().map(|piece| piece.1.heads.len()).sum(), width);
    }
}

/// Pieces of whole lines, from `start` to the end of `text`.
fn cut(text: &[u8], mut start: usize) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    while start < text.len() {
        let least = (start + PIECE_BYTES).min(text.len() - 1);
        let ends = || memchr_iter(b'\n', &text[least..]).map(|at| least + at + 1);
        // After a comma an element usually goes on.
        let between = ends().take(4).find(|&end| !text[start..end].trim_ascii_end().ends_with(b","));
        let end = between.or_else(|| ends().next()).unwrap_or(text.len());
        pieces.push(start..end);
        start = end;
    }
    pieces
}

/// A place in a piece. Its methods give `None` for all that is not plain.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
    lines: u32,
}

impl Cursor<'_> {
    #[inline]
    fn rest(&self) -> &[u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline]
    fn skip_blanks(&mut self) {
        while let [b' ' | b'\t', ..] = self.rest() {
            self.at += 1;
        }
    }

    #[inline]
    fn label(&mut self) -> Option<u32> {
        self.skip_blanks();
        let (value, length) = text::leading_digits(self.rest());
        self.at += length;
        u32::try_from(value).ok().filter(|_| (1..=10).contains(&length))
    }

    #[inline]
    fn real(&mut self) -> Option<f64> {
        let (start, length) = (self.at, self.rest().iter().position(|&byte| byte <= b' ' || byte == b',')?);
        self.at += length;
        text::parse_real(&self.text[start..self.at])
    }

    /// Passes what follows a number, and says whether that ends the line.
    #[inline]
    fn separator(&mut self) -> Option<bool> {
        self.skip_blanks();
        let has_comma = self.rest().starts_with(b",");
        self.at += usize::from(has_comma);
        self.skip_blanks();
        self.at += match self.rest() {
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => return has_comma.then_some(false),
        };
        self.lines += 1;
        Some(true)
    }

    fn nodes(mut self) -> Option<Records> {
        let count = memchr_iter(b'\n', self.rest()).count();
        let (mut heads, mut positions) = (Vec::with_capacity(count), Vec::with_capacity(count));
        while !self.rest().is_empty() {
            heads.push((self.label()?, self.lines + 1));
            let (mut position, mut axis) = ([0.0; 3], 0);
            while !self.separator()? {
                *position.get_mut(axis)? = self.real()?;
                axis += 1;
            }
            positions.push(position);
        }
        Some(Records { heads, positions, lines: self.lines, ..Records::default() })
    }

    fn elements(mut self, width: usize) -> Option<Records> {
        let count = memchr_iter(b'\n', self.rest()).count();
        let (mut heads, mut connectivity) = (Vec::with_capacity(count), Vec::with_capacity(count * width));
        while !self.rest().is_empty() {
            heads.push((self.label()?, self.lines + 1));
            for _ in 0..width {
                self.separator()?;
                connectivity.push(self.label()?);
            }
            self.separator()?.then_some(())?;
        }
        Some(Records { heads, connectivity, lines: self.lines, ..Records::default() })
    }
}

impl Parser {
    /// Adds the records of a piece that follows the line `before`.
    fn add_records(&mut self, records: &Records, before: SourceLine) -> Result<()> {
        self.awaiting_data = None;
        let place = |line: u32| SourceLine { line: before.line.saturating_add(line), ..before };
        match self.block {
            DataBlock::Nodes { set, .. } => {
                for (&(label, line), &position) in records.heads.iter().zip(&records.positions) {
                    self.add_node(label, position, set, place(line)).map_err(|e| self.model.at(place(line), e))?;
                }
            }
            DataBlock::Elements { set, kind: Some(kind) } => {
                let lists = records.connectivity.chunks(kind.cell_type.node_count());
                for (&(label, line), nodes) in records.heads.iter().zip(lists) {
                    self.add_element(label, Some(kind), set, place(line)).map_err(|e| self.model.at(place(line), e))?;
                    self.current().connectivity.extend_from_slice(nodes);
                }
                self.surplus = Some(0);
            }
            _ => unreachable!("no keyword lies within a run"),
        }
        Ok(())
    }
}
