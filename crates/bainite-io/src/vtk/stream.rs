//! XML with arrays in base 64. All cores compute and encode the next pieces while this thread writes the last ones.

use std::io::{self, Write};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytemuck::Pod;
use rayon::prelude::*;

use super::values::Values;

/// A multiple of 3, so that the texts of pieces join without padding, and of the size of every number.
const PIECE_BYTES: usize = 3 << 17;
/// An array starts with its length in bytes.
const HEADER_BYTES: usize = size_of::<u64>();
/// More pieces at a time would only wait for the one thread that writes.
const MOST_PIECES: usize = 16;

/// The memory of one piece, which serves many in turn.
#[derive(Default)]
pub(super) struct Buffers {
    reals: Vec<f64>,
    indices: Vec<u32>,
    text: Vec<u8>,
}

/// An array of any type of number.
pub(super) enum Numbers<'a> {
    Reals(&'a Values<'a>),
    Indices(&'a Values<'a, u32>),
    Bytes(&'a [u8]),
}

impl Numbers<'_> {
    fn bytes(&self) -> usize {
        match self {
            Numbers::Reals(values) => values.len() * size_of::<f64>(),
            Numbers::Indices(values) => values.len() * size_of::<u32>(),
            Numbers::Bytes(bytes) => bytes.len(),
        }
    }

    /// Encodes a range of the header and the numbers, which count as one string of bytes.
    fn encode(&self, range: Range<usize>, Buffers { reals, indices, text }: &mut Buffers) {
        fn get<'b, T: Pod>(values: &'b Values<T>, bytes: Range<usize>, buffer: &'b mut Vec<T>) -> &'b [u8] {
            bytemuck::cast_slice(values.get(bytes.start / size_of::<T>()..bytes.end / size_of::<T>(), buffer))
        }
        let wanted = range.start.saturating_sub(HEADER_BYTES)..range.end - HEADER_BYTES;
        let mut bytes = match self {
            Numbers::Reals(values) => get(values, wanted, reals),
            Numbers::Indices(values) => get(values, wanted, indices),
            Numbers::Bytes(bytes) => &bytes[wanted],
        };
        let mut start = Vec::new();
        if range.start == 0 {
            // One more byte makes the header a multiple of 3.
            let (first, rest) = bytes.split_at(bytes.len().min(1));
            (start, bytes) = ([&(self.bytes() as u64).to_ne_bytes(), first].concat(), rest);
        }
        text.resize(range.len().div_ceil(3) * 4, 0);
        let length = STANDARD.encode_slice(start, text).expect("the text has room");
        STANDARD.encode_slice(bytes, &mut text[length..]).expect("the text has room");
    }
}

/// A file's text, and the arrays within it.
#[derive(Default)]
pub(super) struct Document<'a> {
    /// Each array, after the text that leads to it.
    arrays: Vec<(Vec<u8>, Numbers<'a>)>,
    /// The text after the last array.
    pub text: Vec<u8>,
}

impl<'a> Document<'a> {
    pub fn push(&mut self, numbers: Numbers<'a>) {
        self.arrays.push((std::mem::take(&mut self.text), numbers));
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut pieces = Vec::new();
        for (text, numbers) in &self.arrays {
            let end = HEADER_BYTES + numbers.bytes();
            let piece =
                |start: usize| (if start == 0 { &text[..] } else { &[] }, numbers, start..end.min(start + PIECE_BYTES));
            pieces.extend((0..end).step_by(PIECE_BYTES).map(piece));
        }
        let at_once = (2 * rayon::current_num_threads()).min(MOST_PIECES);
        let [mut ready, mut next] = [(); 2].map(|()| (0..at_once).map(|_| Buffers::default()).collect::<Vec<_>>());
        let mut encoded = &pieces[..0];
        for coming in pieces.chunks(at_once).chain([&pieces[..0]]) {
            rayon::in_place_scope(|scope| {
                let work = coming.par_iter().zip(&mut next).with_max_len(1);
                scope.spawn(|_| work.for_each(|((_, numbers, range), own)| numbers.encode(range.clone(), own)));
                let mut texts = encoded.iter().zip(&ready).flat_map(|(piece, own)| [piece.0, &own.text]);
                texts.try_for_each(|text| out.write_all(text))
            })?;
            (encoded, ready, next) = (coming, next, ready);
        }
        out.write_all(&self.text)
    }
}
