//! Signs that a deck has been cut off.
//!
//! The format has no end mark, and people save complete decks without a last line end. So a missing line end is a
//! sign only together with a last line that looks unfinished.

use bainite_element::vector::bounds;
use bainite_error::{Error, Result, error};

use super::assemble::Instances;
use super::blocks::DataBlock;
use super::features;
use super::keyword::{Keyword, fields, number_fields};
use super::model::{LabelKind, SourceLine};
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

/// So many nodes, or 1%, outside the box around the elements may be reference points, or the centres of arcs.
const STRAY_NODES: usize = 3;

pub(super) fn cut_off(sign: &str) -> Error {
    error!(Parse, "the file is cut off: {sign}")
}

/// The error, if a file's `last` line, which has no line end, looks unfinished. `before` is the line before it.
pub(super) fn unfinished_line(block: DataBlock, before: &str, last: &str) -> Option<Error> {
    let is_cut = if last.starts_with('*') {
        is_unfinished_keyword(last)
    } else {
        last.ends_with('\0') || is_unfinished_data(block, if before.starts_with('*') { "" } else { before }, last)
    };
    let line = text::quote(last.as_bytes());
    is_cut.then(|| cut_off(&format!("it ends within the line {line}. If that line is whole, add a line end.")))
}

/// An element on the last line of a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct LastElement {
    pub place: SourceLine,
    /// Its last label, if no line end follows that.
    pub open_label: Option<u32>,
}

/// Fails if a file ends among its elements, and the nodes show that more were to come.
pub(super) fn check_last_element(assembly: &Instances) -> Result<()> {
    let Some(LastElement { place, open_label }) = assembly.model.last_element else { return Ok(()) };
    let (nodes, is_used) = (&assembly.draft.nodes, assembly.draft.used_nodes());
    let those = |used: bool| nodes.iter().zip(&is_used).filter(move |node| *node.1 == used).map(|node| node.0);
    let [low, high] = bounds(those(true).copied());
    let beyond = those(false).filter(|x| (0..3).any(|k| x[k] < low[k] || x[k] > high[k])).count();
    let mut labels = assembly.model.scopes.iter().flat_map(|scope| &scope.node_labels);
    let sign = if beyond > STRAY_NODES.max(nodes.len() / 100) {
        format!(
            "it ends with an element, and {beyond} nodes lie beyond all elements. If it is whole, end it with a comment."
        )
    } else if is_used.contains(&false) && open_label.is_some_and(|last| labels.any(|&label| label / 10 >= last)) {
        "it ends within an element, and some nodes have none. If the line is whole, add a line end.".to_owned()
    } else {
        return Ok(());
    };
    Err(assembly.model.at(place, cut_off(&sign)))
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

fn is_unfinished_data(block: DataBlock, before: &str, last: &str) -> bool {
    let is_open = last.ends_with(',') && !before.ends_with(',');
    match block {
        DataBlock::Nodes { .. } | DataBlock::Set { is_generated: true, .. } => {
            is_open || number_fields(last).count() < number_fields(before).count()
        }
        // Without its face, the line would mean all free faces of the element.
        DataBlock::Surface { class, .. } => {
            let is_label = |line: &str| fields(line).next().is_some_and(|field| field.parse::<u32>().is_ok());
            let is_bare = fields(last).count() == 1;
            is_bare
                && (fields(before).count() > 1 || before.is_empty() && is_label(last) && class == LabelKind::Element)
        }
        // A label that has lost digits breaks an ascending list.
        DataBlock::Set { .. } => {
            let labels: Vec<u32> = number_fields(before).chain(number_fields(last)).flat_map(str::parse).collect();
            let lost_digits = |&label: &u32, earlier: &[u32]| {
                earlier.len() > 1
                    && earlier.is_sorted()
                    && label.checked_ilog10() < earlier[earlier.len() - 1].checked_ilog10()
            };
            is_open && labels.len() > 1 || labels.split_last().is_some_and(|(label, rest)| lost_digits(label, rest))
        }
        DataBlock::Pairs(_) => fields(last).count() < 2,
        _ => false,
    }
}
