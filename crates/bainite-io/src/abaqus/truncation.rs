//! Signs that a deck has been cut off.
//!
//! The format has no end mark, and people save complete decks without a last line end. So a missing line end is a
//! sign only together with a last line that looks unfinished.

use bainite_error::{Error, Result, error};

use super::assemble::Assembly;
use super::blocks::Block;
use super::features;
use super::keyword::{Keyword, fields, number_fields};
use super::model::Class;
use crate::text;

/// Keywords that make no sense without data.
const WITH_DATA: &[&str] = &[
    "NODE",
    "ELEMENT",
    "NSET",
    "ELSET",
    "SURFACE",
    "ELASTIC",
    "DENSITY",
    "CONDUCTIVITY",
    "SPECIFICHEAT",
    "NODALTHICKNESS",
    "BOUNDARY",
    "TIE",
    "CONTACTPAIR",
    "EQUATION",
];

/// Other keywords whose first letters may be all that is left.
const WITHOUT_DATA: &[&str] = &["MATERIAL", "INCLUDE", "INSTANCE", "PART", "ASSEMBLY", "STEP", "SYSTEM"];

pub(super) fn cut_off(sign: &str) -> Error {
    error!(Parse, "the file is cut off: {sign}")
}

/// The error, if a file's `last` line, which has no line end, looks unfinished. `before` is the line before it.
pub(super) fn unfinished_line(block: Block, before: &str, last: &str) -> Option<Error> {
    let is_cut = if last.starts_with('*') {
        is_unfinished_keyword(last)
    } else {
        last.ends_with('\0') || is_unfinished_data(block, if before.starts_with('*') { "" } else { before }, last)
    };
    let line = text::quote(last.as_bytes());
    is_cut.then(|| cut_off(&format!("it ends within the line {line}. If that line is whole, add a line end.")))
}

/// Fails if the label that ends a file may have lost digits, and nodes are left without an element.
pub(super) fn check_last_element(assembly: &Assembly) -> Result<()> {
    let Some((place, last)) = assembly.model.open_ended_element else { return Ok(()) };
    let mut labels = assembly.model.scopes.iter().flat_map(|scope| &scope.node_labels);
    if labels.any(|&label| label / 10 >= last) && assembly.draft.unused_nodes() > 0 {
        let sign = "it ends within an element, and some nodes have none. If the line is whole, add a line end.";
        return Err(assembly.model.at(place, cut_off(sign)));
    }
    Ok(())
}

fn is_unfinished_keyword(line: &str) -> bool {
    let keyword = Keyword::parse(line);
    let name = &*keyword.name;
    let mut known = WITH_DATA.iter().chain(WITHOUT_DATA).copied().chain(features::names());
    let is_section = features::SECTIONS.iter().any(|section| section.0 == name);
    line.ends_with([',', '='])
        || WITH_DATA.contains(&name)
            && keyword.get("INPUT").is_none()
            && !(name == "NSET" && keyword.get("ELSET").is_some())
        || is_section && ["ELSET", "MATERIAL"].iter().any(|parameter| keyword.require(parameter).is_err())
        || name == "MATERIAL"
        || !known.clone().any(|known| known == name) && known.any(|known| known.starts_with(name))
}

fn is_unfinished_data(block: Block, before: &str, last: &str) -> bool {
    let is_open = last.ends_with(',') && !before.ends_with(',');
    match block {
        Block::Nodes { .. } => is_open || number_fields(last).count() < number_fields(before).count(),
        // Without its face, the line would mean all free faces of the element.
        Block::Surface { class, .. } => {
            let is_label = |line: &str| fields(line).next().is_some_and(|field| field.parse::<u32>().is_ok());
            let is_bare = fields(last).count() == 1;
            is_bare && (fields(before).count() > 1 || before.is_empty() && is_label(last) && class == Class::Element)
        }
        Block::Set { is_generated: true, .. } => is_open || number_fields(last).count() < number_fields(before).count(),
        // A label that has lost digits breaks an ascending list.
        Block::Set { .. } => {
            let labels: Vec<u32> = number_fields(before).chain(number_fields(last)).flat_map(str::parse).collect();
            let lost_digits = |&label: &u32, earlier: &[u32]| {
                earlier.len() > 1
                    && earlier.is_sorted()
                    && label.checked_ilog10() < earlier[earlier.len() - 1].checked_ilog10()
            };
            is_open && labels.len() > 1 || labels.split_last().is_some_and(|(label, rest)| lost_digits(label, rest))
        }
        Block::Pairs(_) => fields(last).count() < 2,
        _ => false,
    }
}
