//! Lines that would pass for keywords of no concern to the mesh, and take its data with them.

use bainite_error::{Error, error};

use super::blocks::Block;
use super::keyword::{Keyword, number_fields};
use super::model::Place;
use crate::text;

const MESH_KEYWORDS: [&str; 8] = ["Node", "Element", "Nset", "Elset", "Surface", "Instance", "Part", "Include"];

/// Keywords that may follow mesh data and take numbers without any parameter. CalculiX allows a blank after their star.
const BARE_KEYWORDS: [&str; 12] = [
    "BOUNDARY",
    "CFLUX",
    "CLOAD",
    "DENSITY",
    "DFLUX",
    "DLOAD",
    "ELASTIC",
    "HEADING",
    "NODALTHICKNESS",
    "NORMAL",
    "RELEASE",
    "TEMPERATURE",
];

/// An unknown keyword line that is a mistake if certain data follows it.
#[derive(Debug)]
pub(super) struct Slip {
    pub place: Place,
    written: String,
    kind: SlipKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum SlipKind {
    /// Nearly this keyword.
    Misspelt(&'static str),
    /// Amid mesh data, with characters that no keyword has.
    Malformed,
    /// Amid mesh data, with a blank after the star.
    Spaced,
    /// Amid elements, and without parameters.
    Bare,
}

impl Slip {
    /// What an unknown keyword may be, given the block before it and the slip that started that.
    pub fn of(keyword: &Keyword, place: Place, before: Block, earlier: Option<Slip>) -> Option<Slip> {
        let Keyword { name, written, .. } = keyword;
        let is_amid_data = earlier.is_some_and(|slip| matches!(slip.kind, SlipKind::Malformed | SlipKind::Spaced))
            || matches!(
                before,
                Block::Nodes { .. } | Block::Elements { .. } | Block::Set { .. } | Block::Surface { .. }
            );
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_near = |meant: &&str| is_within(name.as_bytes(), meant.as_bytes(), if meant.len() > 5 { 2 } else { 1 });
        let kind = match MESH_KEYWORDS.into_iter().find(is_near) {
            Some(meant) => SlipKind::Misspelt(meant),
            None if !is_amid_data => return None,
            None if !is_word => SlipKind::Malformed,
            None if keyword.has_values() || BARE_KEYWORDS.contains(&&**name) => return None,
            None if written[1..].starts_with(char::is_whitespace) => SlipKind::Spaced,
            None if matches!(before, Block::Elements { .. }) => SlipKind::Bare,
            None => return None,
        };
        Some(Slip { place, written: written.clone(), kind })
    }

    /// Whether the keyword line alone shows the mistake.
    pub fn is_certain(&self, keyword: &Keyword) -> bool {
        matches!(self.kind, SlipKind::Misspelt(_)) && keyword.has_values()
    }

    /// Whether the first line of data shows the mistake.
    pub fn is_shown_by(&self, line: &str) -> bool {
        let labels = number_fields(line).take_while(|field| field.parse::<u32>().is_ok()).count();
        match self.kind {
            SlipKind::Malformed => true,
            SlipKind::Misspelt(_) | SlipKind::Spaced => labels > 0,
            // A boundary condition or a load has at most four numbers.
            SlipKind::Bare => labels > 4,
        }
    }

    pub fn error(&self) -> Error {
        let found = text::quote(self.written.as_bytes());
        match self.kind {
            SlipKind::Misspelt(meant) => error!(Parse, "expected a keyword such as *{meant}, found {found}"),
            _ => error!(Parse, "expected a keyword, found {found} amid mesh data. A comment starts with two stars."),
        }
    }
}

/// Whether so many edits turn one word into the other: a letter changed, added, dropped or swapped with the next.
fn is_within(a: &[u8], b: &[u8], edits: usize) -> bool {
    let same = a.iter().zip(b).take_while(|(x, y)| x.eq_ignore_ascii_case(y)).count();
    let (a, b) = (&a[same..], &b[same..]);
    if a.is_empty() || b.is_empty() || edits == 0 {
        return a.len().max(b.len()) <= edits;
    }
    let is_swap = matches!((a, b), ([p, q, ..], [r, s, ..]) if [*p, *q].eq_ignore_ascii_case(&[*s, *r]));
    let rest = |(i, j): (usize, usize)| is_within(&a[i..], &b[j..], edits - 1);
    [(1, 1), (1, 0), (0, 1)].into_iter().any(rest) || is_swap && rest((2, 2))
}
