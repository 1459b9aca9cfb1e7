//! The numbers of a Gmsh file, in text or in binary.

use std::fmt::Display;

use bainite_error::{Error, Result, bail, ensure, error, index_count};
use bainite_mesh::Location;
use rayon::prelude::*;

use crate::text;

/// How the numbers of a binary file are stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct BinaryFormat {
    pub is_big_endian: bool,
    /// The bytes of a count or tag in format 4.
    pub size_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    name: &'a str,
    position: usize,
    /// Where the last value starts.
    last: usize,
    pub binary: Option<BinaryFormat>,
    /// Whether the tag of a node or an element is a `size_t`, and not an `int`.
    pub has_wide_tags: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], name: &'a str) -> Scanner<'a> {
        Scanner { bytes, name, position: 0, last: 0, binary: None, has_wide_tags: false }
    }

    /// Where the last value starts, for a later message.
    pub fn mark(&self) -> usize {
        self.last
    }

    /// Moves the place of an `error` back to an earlier `mark`.
    pub fn blame(&mut self, mark: usize, error: Error) -> Error {
        self.last = mark;
        error
    }

    /// Puts the place of the last value before an error's message.
    pub fn locate(&self, error: Error) -> Error {
        let byte = if self.binary.is_some() { format!(", byte {}", self.last) } else { String::new() };
        error.context(format_args!("{}{byte}", self.location(self.last)))
    }

    #[cold]
    pub fn location(&self, mark: usize) -> Location {
        let ends_line = |i: usize| match self.bytes[i] {
            b'\r' => !matches!(self.bytes[i + 1..], [b'\n', ..] | [b'\r', b'\n', ..]),
            byte => byte == b'\n',
        };
        Location::new(self.name, self.binary.is_none().then(|| 1 + (0..mark).filter(|&i| ends_line(i)).count()))
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let rest = &self.bytes[self.last..];
        let word = rest.split(u8::is_ascii_whitespace).next().unwrap_or(rest);
        match rest {
            [] => error!(Parse, "expected {what}, but the file ends"),
            _ => error!(Parse, "expected {what}, found {}", text::quote(word)),
        }
    }

    /// A comma counts as a blank only before one, so that a decimal comma is an error.
    #[inline]
    fn is_blank(&self, at: usize) -> bool {
        match self.bytes.get(at) {
            Some(b',') => self.bytes.get(at + 1).is_some_and(u8::is_ascii_whitespace),
            Some(byte) => byte.is_ascii_whitespace(),
            None => false,
        }
    }

    #[inline]
    fn skip_blanks(&mut self) {
        while self.is_blank(self.position) {
            self.position += 1;
        }
        self.last = self.position;
    }

    /// The next run of text that has no blank.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.skip_blanks();
        let rest = &self.bytes[self.position..];
        let word = &rest[..rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len())];
        self.position += word.len();
        word.strip_suffix(b",").unwrap_or(word)
    }

    /// Passes the next word if it is this one, and says whether it was.
    pub fn skip_word(&mut self, word: &[u8]) -> bool {
        let start = self.position;
        let is_there = self.word() == word;
        if !is_there {
            self.position = start;
        }
        is_there
    }

    /// Whether a line of text has no more values.
    pub fn is_at_line_end(&self) -> bool {
        let next = self.bytes[self.position..].iter().find(|byte| !matches!(byte, b' ' | b'\t' | b','));
        self.binary.is_none() && matches!(next, None | Some(b'\n' | b'\r'))
    }

    /// The rest of the line. Binary data may follow, so exactly one line end is taken.
    pub fn rest_of_line(&mut self) -> &'a [u8] {
        let (line, rest) = text::split_line(&self.bytes[self.position..]);
        self.position = self.bytes.len() - rest.len();
        line
    }

    /// The name of the next section. Gmsh ignores whatever stands between sections.
    pub fn next_section(&mut self) -> Option<&'a [u8]> {
        loop {
            let word = self.word();
            if self.last == self.bytes.len() {
                return None;
            }
            self.rest_of_line();
            if let [b'$', name @ ..] = word {
                return Some(name);
            }
        }
    }

    pub fn end_section(&mut self, name: &[u8]) -> Result<()> {
        if self.word().strip_prefix(b"$End") == Some(name) {
            return Ok(());
        }
        Err(self.expected(&format!("$End{}", text::decode(name))))
    }

    pub fn skip_section(&mut self, name: &[u8]) -> Result<()> {
        let end = [b"$End", name].concat();
        let mut dollars = (self.position..self.bytes.len()).filter(|&at| self.bytes[at] == b'$');
        let ends_word = |at: usize| at == self.bytes.len() || self.is_blank(at);
        match dollars.find(|&at| self.bytes[at..].starts_with(&end) && ends_word(at + end.len())) {
            Some(at) => self.position = at + end.len(),
            None => bail!(Parse, "expected {}, but the file ends", text::quote(&end)),
        }
        Ok(())
    }

    /// Checks that a record of text, which starts at `mark`, ends its line: a missing value must not shift the rest.
    #[inline]
    pub fn end_record(&mut self, mark: usize, what: impl Display) -> Result<()> {
        if self.binary.is_some() {
            return Ok(());
        }
        loop {
            match self.bytes.get(self.position) {
                None | Some(b'\n' | b'\r') => return Ok(()),
                Some(b' ' | b'\t' | b',') => self.position += 1,
                Some(_) => return Err(self.blame(mark, error!(Parse, "expected {what} on this line"))),
            }
        }
    }

    #[inline(always)]
    pub fn raw<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        self.last = self.position;
        let Some(&(mut bytes)) = self.bytes[self.position..].first_chunk::<N>() else {
            bail!(Parse, "expected {what}, but the file ends");
        };
        self.position += N;
        if self.binary.is_some_and(|binary| binary.is_big_endian) {
            bytes.reverse();
        }
        Ok(bytes)
    }

    /// A whole number without a sign, in text even in a binary file.
    #[inline]
    pub fn text_unsigned(&mut self, what: &str) -> Result<u64> {
        self.skip_blanks();
        self.digits(what)
    }

    /// Reads the usual number of a text file at once: one blank, some digits, and a blank.
    #[inline(always)]
    fn short_unsigned(&mut self) -> Option<u64> {
        let (None, [b' ' | b'\n', rest @ ..]) = (self.binary, &self.bytes[self.position..]) else { return None };
        let (value, length) = text::leading_digits(rest);
        if !(1..=18).contains(&length) || !rest.get(length)?.is_ascii_whitespace() {
            return None;
        }
        (self.last, self.position) = (self.position + 1, self.position + 1 + length);
        Some(value)
    }

    /// The tag of a node or an element.
    #[inline(always)]
    pub fn tag(&mut self, what: &str) -> Result<u64> {
        match self.short_unsigned() {
            Some(tag) => Ok(tag),
            None if self.has_wide_tags => self.size(what),
            None => self.natural(what),
        }
    }

    /// The bytes of a tag in a binary file.
    pub fn tag_bytes(&self) -> usize {
        self.binary.filter(|_| self.has_wide_tags).map_or(4, |binary| binary.size_bytes)
    }

    /// The next `count` tags, if they are binary as the usual machines write them. They are not passed.
    pub fn peek_wide_tags(&self, count: usize) -> Option<&'a [[u8; 8]]> {
        let is_usual = self.binary.is_some_and(|binary| !binary.is_big_endian) && self.tag_bytes() == 8;
        self.bytes[self.position..].as_chunks().0.get(..count).filter(|tags| is_usual && !tags.is_empty())
    }

    /// Passes what [`peek_wide_tags`](Self::peek_wide_tags) gave.
    pub fn pass(&mut self, tags: &[[u8; 8]]) {
        self.position += size_of_val(tags);
        self.last = self.position - 8;
    }

    /// Lets `read` fill `values` from records that give `width` values each, and have `bytes` in a binary file.
    ///
    /// All cores read pieces, on the guess that a record of text is a line. If that fails, or the file has a fault, one
    /// call reads it all from the start. The result has what each call returned, in the order of the file.
    pub fn records<T: Send, R: Send>(
        &mut self,
        (bytes, width): (usize, usize),
        values: &mut [T],
        read: impl Fn(&mut Scanner, &mut [T]) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        const RECORDS_A_JOB: usize = 2048;
        let jobs = (values.len() / width).div_ceil(RECORDS_A_JOB);
        let mut starts = vec![self.position];
        while starts.len() < jobs
            && let Some(next) = self.after_records(starts[starts.len() - 1], RECORDS_A_JOB, bytes)
        {
            starts.push(next);
        }
        let job = |(index, values): (usize, &mut [T])| {
            let mut scanner = Scanner { position: starts[index], ..*self };
            let result = read(&mut scanner, values).ok()?;
            let gap = starts.get(index + 1).map_or(Some(&[][..]), |&next| self.bytes.get(scanner.position..next))?;
            gap.trim_ascii().is_empty().then_some((result, (scanner.position, scanner.last)))
        };
        if jobs > 1
            && starts.len() == jobs
            && let Some(parts) =
                values.par_chunks_mut(RECORDS_A_JOB * width).enumerate().map(job).collect::<Option<Vec<_>>>()
        {
            (self.position, self.last) = parts[jobs - 1].1;
            return Ok(parts.into_iter().map(|part| part.0).collect());
        }
        Ok(vec![read(self, values)?])
    }

    /// Where `count` records end that follow `start`, each of some `bytes` or else one line.
    fn after_records(&self, start: usize, mut count: usize, bytes: usize) -> Option<usize> {
        if self.binary.is_some() {
            return start.checked_add(count.checked_mul(bytes)?).filter(|&end| end <= self.bytes.len());
        }
        let mut at = self.bytes.len() - self.bytes[start..].trim_ascii_start().len();
        for chunk in self.bytes[at..].chunks(1024) {
            let ends = || memchr::memchr_iter(b'\n', chunk);
            match count.checked_sub(ends().count()) {
                Some(left @ 1..) => (count, at) = (left, at + chunk.len()),
                _ => return Some(at + ends().nth(count - 1)?),
            }
        }
        None
    }

    #[inline]
    fn digits(&mut self, what: &str) -> Result<u64> {
        let (value, length) = text::leading_digits(&self.bytes[self.position..]);
        self.position += length;
        // Nineteen digits cannot overflow. A number that touches the end of the file may have been cut short.
        if (1..=19).contains(&length) && self.is_blank(self.position) { Ok(value) } else { Err(self.expected(what)) }
    }

    /// A value of C's `int`.
    #[inline]
    pub fn int(&mut self, what: &str) -> Result<i64> {
        if self.binary.is_some() {
            return Ok(i32::from_le_bytes(self.raw(what)?).into());
        }
        if let Some(value) = self.short_unsigned() {
            return Ok(value as i64);
        }
        self.skip_blanks();
        let is_negative = self.bytes.get(self.position) == Some(&b'-');
        self.position += usize::from(is_negative);
        let value = i64::try_from(self.digits(what)?).map_err(|_| self.expected(what))?;
        Ok(if is_negative { -value } else { value })
    }

    /// A value of C's `int` that cannot be negative.
    #[inline]
    pub fn natural(&mut self, what: &str) -> Result<u64> {
        let value = self.int(what)?;
        u64::try_from(value).map_err(|_| error!(Parse, "expected {what}, found {value}"))
    }

    /// A value of C's `size_t`.
    #[inline(always)]
    pub fn size(&mut self, what: &str) -> Result<u64> {
        match self.binary {
            None => self.text_unsigned(what),
            Some(BinaryFormat { size_bytes: 4, .. }) => Ok(u32::from_le_bytes(self.raw(what)?).into()),
            Some(_) => Ok(u64::from_le_bytes(self.raw(what)?)),
        }
    }

    /// A finite number.
    #[inline(always)]
    pub fn real(&mut self, what: &str) -> Result<f64> {
        if self.binary.is_some() {
            let value = f64::from_le_bytes(self.raw(what)?);
            ensure!(value.is_finite(), Parse, "expected {what}, found {value}");
            return Ok(value);
        }
        self.text_real(what)
    }

    fn text_real(&mut self, what: &str) -> Result<f64> {
        str::from_utf8(self.word()).ok().and_then(text::parse_real).ok_or_else(|| self.expected(what))
    }

    /// Passes numbers that may be infinite, as the boxes of empty entities are.
    pub fn skip_reals(&mut self, count: usize, what: &str) -> Result<()> {
        for _ in 0..count {
            if self.binary.is_some() {
                self.raw::<8>(what)?;
            } else if matches!(self.word(), [] | [b'$', ..]) {
                return Err(self.expected(what));
            }
        }
        Ok(())
    }

    /// `count`, if the rest of the file has room for so many records of `values` numbers.
    pub fn promised(&self, count: u64, values: usize, what: &str) -> Result<usize> {
        let (left, least) = (self.bytes.len() - self.position, values * if self.binary.is_some() { 4 } else { 2 });
        let has_room = count <= (left / least) as u64;
        ensure!(has_room, Parse, "expected {count} {what}, but only {left} bytes of the file are left");
        Ok(index_count(count, what)? as usize)
    }
}
