//! Mistyped keywords. An unknown keyword is skipped with its data, so a typo would silently drop part of the mesh.

use bainite_error::{Error, error};

use super::blocks::DataBlock::{self, Elements, Nodes, Set, Surface};
use super::keyword::{Keyword, number_fields};
use super::model::SourceLine;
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
pub(super) struct SuspectKeyword {
    pub place: SourceLine,
    written: String,
    kind: Symptom,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Symptom {
    /// Nearly this keyword.
    Misspelt(&'static str),
    /// Amid mesh data, with characters that no keyword has.
    Malformed,
    /// Amid mesh data, with a blank after the star.
    Spaced,
    /// Amid elements, and without parameters.
    Bare,
}

impl SuspectKeyword {
    /// Why an unknown keyword is suspect, if it is. `earlier` is the suspect keyword that started the block `before`.
    pub fn of(
        keyword: &Keyword,
        place: SourceLine,
        before: DataBlock,
        earlier: Option<SuspectKeyword>,
    ) -> Option<SuspectKeyword> {
        let Keyword { name, written, .. } = keyword;
        let is_amid_data = matches!(before, Nodes { .. } | Elements { .. } | Set { .. } | Surface { .. })
            || earlier.is_some_and(|suspect| matches!(suspect.kind, Symptom::Malformed | Symptom::Spaced));
        let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let is_near = |meant: &&str| {
            let edits = if meant.len() > 5 { 2 } else { 1 };
            name.len() <= meant.len() + edits && strsim::osa_distance(name, &meant.to_ascii_uppercase()) <= edits
        };
        let kind = match MESH_KEYWORDS.into_iter().find(is_near) {
            Some(meant) => Symptom::Misspelt(meant),
            None if !is_amid_data => return None,
            None if !is_word => Symptom::Malformed,
            None if keyword.has_values() || BARE_KEYWORDS.contains(&&**name) => return None,
            None if written[1..].starts_with(char::is_whitespace) => Symptom::Spaced,
            None if matches!(before, Elements { .. }) => Symptom::Bare,
            None => return None,
        };
        Some(SuspectKeyword { place, written: written.clone(), kind })
    }

    /// Whether the keyword line alone shows the mistake.
    pub fn is_certain(&self, keyword: &Keyword) -> bool {
        matches!(self.kind, Symptom::Misspelt(_)) && keyword.has_values()
    }

    /// Whether the first line of data shows the mistake.
    pub fn is_shown_by(&self, line: &str) -> bool {
        let labels = number_fields(line).take_while(|field| field.parse::<u32>().is_ok()).count();
        match self.kind {
            Symptom::Malformed => true,
            Symptom::Misspelt(_) | Symptom::Spaced => labels > 0,
            // A boundary condition or a load has at most four numbers.
            Symptom::Bare => labels > 4,
        }
    }

    pub fn error(&self) -> Error {
        let found = text::quote(self.written.as_bytes());
        match self.kind {
            Symptom::Misspelt(meant) => error!(Parse, "expected a keyword such as *{meant}, found {found}"),
            _ => error!(Parse, "expected a keyword, found {found} amid mesh data. A comment starts with two stars."),
        }
    }
}
