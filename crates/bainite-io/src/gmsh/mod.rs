//! Gmsh's MSH format, versions 2, 4.0 and 4.1.

mod element_types;
mod groups;
mod periodic;
mod scanner;
mod version2;
mod version4;

use std::ops::Range;

use bainite_element::CellType;
use bainite_error::{Error, Result, bail, ensure, error};
use bainite_mesh::Cells;
use rustc_hash::FxHashMap;

use self::groups::{PhysicalGroups, note_on_missing_volume};
use self::scanner::{BinaryFormat, Scanner};
use crate::draft::Draft;
use crate::numbering::LabelIndex;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Version {
    V2,
    V40,
    V41,
}

struct GmshReader<'a> {
    scanner: Scanner<'a>,
    version: Version,
    draft: Draft,
    node_numbers: LabelIndex,
    groups: PhysicalGroups,
    /// The elements of each curve and surface, by its dimension and tag.
    entities: FxHashMap<(usize, i64), Vec<Range<usize>>>,
}

pub(crate) fn parse(bytes: &[u8], name: &str) -> Result<Draft> {
    let (scanner, (draft, node_numbers, groups, entities)) = (Scanner::new(bytes, name), Default::default());
    let mut reader = GmshReader { scanner, version: Version::V2, draft, node_numbers, groups, entities };
    reader.read_sections().map_err(|error| reader.scanner.locate(error))?;
    Ok(reader.draft)
}

fn unsupported_version(version: f64) -> Error {
    error!(Unsupported, "version {version} of the MSH format is not supported. Save the mesh as 2.2 or 4.1.")
}

fn read_format(scanner: &mut Scanner) -> Result<Version> {
    scanner.binary = None;
    let version = match scanner.real("the version of the format")? {
        2.0..3.0 => Version::V2,
        4.0 => Version::V40,
        4.1 => Version::V41,
        other => return Err(unsupported_version(other)),
    };
    scanner.has_wide_tags = version == Version::V41;
    let kind = scanner.text_unsigned("0 for ASCII or 1 for binary")?;
    ensure!(kind <= 1, Parse, "expected 0 for ASCII or 1 for binary, found {kind}");
    let size_bytes = scanner.text_unsigned("the size of a number")?;
    if kind == 1 {
        let is_known = size_bytes == 8 || (size_bytes, version) == (4, Version::V41);
        ensure!(is_known, Parse, "expected numbers of 8 bytes, found {size_bytes}");
        scanner.rest_of_line();
        let is_big_endian = match scanner.raw("the number 1 in binary")? {
            [1, 0, 0, 0] => false,
            [0, 0, 0, 1] => true,
            _ => bail!(Parse, "expected the number 1 in binary"),
        };
        scanner.binary = Some(BinaryFormat { is_big_endian, size_bytes: size_bytes as usize });
    }
    scanner.end_section(b"MeshFormat")?;
    Ok(version)
}

/// A node's position, and where it starts.
#[inline]
fn read_position(scanner: &mut Scanner) -> Result<([f64; 3], usize)> {
    let (x, mark) = (scanner.real("a node's x")?, scanner.mark());
    Ok(([x, scanner.real("a node's y")?, scanner.real("a node's z")?], mark))
}

/// Fills in the nodes of the element with a `tag`, whose record starts at `mark`.
#[inline(always)]
fn read_element_nodes(
    scanner: &mut Scanner,
    numbers: &LabelIndex,
    (tag, mark): (u64, usize),
    nodes: &mut [u32],
) -> Result<()> {
    let (count, mut unknown) = (nodes.len(), None);
    for index in nodes {
        let node = scanner.tag("a node tag")?;
        match numbers.get(node) {
            Some(found) => *index = found,
            None => unknown = Some(node),
        }
    }
    scanner.end_record(mark, format_args!("an element with {count} nodes"))?;
    let Some(node) = unknown else { return Ok(()) };
    Err(scanner.blame(mark, error!(Parse, "element {tag} uses node {node}; expected one that $Nodes defines")))
}

impl GmshReader<'_> {
    fn read_sections(&mut self) -> Result<()> {
        self.version = loop {
            match self.scanner.next_section() {
                Some(b"MeshFormat") => break read_format(&mut self.scanner)?,
                Some(b"NOD") => return Err(unsupported_version(1.0)),
                Some(b"Nodes" | b"Elements") | None => bail!(Parse, "expected $MeshFormat first"),
                Some(other) => self.scanner.skip_section(other)?,
            }
        };
        let mut has_elements = false;
        while let Some(section) = self.scanner.next_section() {
            has_elements |= section == b"Elements";
            match (section, self.version) {
                // Results that are appended to a mesh repeat the header.
                (b"MeshFormat", _) => {
                    self.version = read_format(&mut self.scanner)?;
                    continue;
                }
                (b"PhysicalNames", _) => self.read_names()?,
                (b"Nodes", Version::V2) => self.read_nodes_v2(false)?,
                (b"ParametricNodes", Version::V2) => self.read_nodes_v2(true)?,
                (b"Elements", Version::V2) => self.read_elements_v2()?,
                (b"Entities", Version::V40 | Version::V41) => self.read_entities(false)?,
                (b"PartitionedEntities", Version::V40 | Version::V41) => self.read_entities(true)?,
                (b"Nodes", _) => self.read_nodes_v4()?,
                (b"Elements", _) => self.read_elements_v4()?,
                (b"Periodic", _) => self.read_periodic()?,
                ([b'E', b'n', b'd', ..], _) => {
                    bail!(Parse, "expected a section, found the end {}", text::quote(section))
                }
                _ => {
                    self.scanner.skip_section(section)?;
                    continue;
                }
            }
            self.scanner.end_section(section)?;
        }
        ensure!(has_elements, Parse, "expected $Elements, but the file ends");
        // Version 2 writes an element once for each of its groups.
        let merged =
            |elements: &mut Cells| if self.version == Version::V2 { elements.merge_repeats() } else { Vec::new() };
        let renumbering = self.draft.elements.each_mut().map(merged);
        self.draft.groups = self.groups.resolve(&self.draft.points, &renumbering, &mut self.scanner)?;
        let notes = [self.groups.note_on_empty(&self.draft), note_on_missing_volume(&self.draft)];
        self.draft.notes.extend(notes.into_iter().flatten());
        Ok(())
    }

    /// Names are text even in a binary file.
    fn read_names(&mut self) -> Result<()> {
        let scanner = &mut self.scanner;
        let binary = scanner.binary.take();
        for _ in 0..scanner.text_unsigned("the number of physical names")? {
            let first = scanner.int("the dimension of a physical group")?;
            let line = text::decode(scanner.rest_of_line());
            let (tag, name) =
                line.split_at(line.find('"').or_else(|| line.find(char::is_alphabetic)).unwrap_or(line.len()));
            let name = name.trim_end_matches([' ', '\t', ',']);
            let name = name.strip_prefix('"').map_or(Some(name), |name| name.strip_suffix('"'));
            let tag = tag.trim_matches([' ', '\t', ',']);
            match (first, tag.parse::<i64>(), name) {
                (dimension @ 0..=3, Ok(tag), Some(name)) => self.groups.name(dimension as usize, tag, name),
                // Version 2.0 gives no dimension.
                (first, _, Some(name)) if tag.is_empty() && !name.is_empty() => {
                    (0..4).for_each(|dimension| self.groups.name(dimension, first, name));
                }
                _ => bail!(Parse, "expected a dimension from 0 to 3, a tag and a name in quotes"),
            }
        }
        scanner.binary = binary;
        Ok(())
    }

    #[inline]
    fn read_node_tag(&mut self) -> Result<()> {
        let tag = self.scanner.tag("a node tag")?;
        ensure!(self.node_numbers.insert(tag).is_ok(), Parse, "expected a new node tag, but {tag} is taken");
        Ok(())
    }

    /// `None` stands for a point.
    fn read_element_type(&mut self) -> Result<Option<CellType>> {
        element_types::cell_type(self.scanner.int("an element type")?)
    }

    /// How many elements of a dimension have been read.
    fn count(&self, dimension: usize) -> usize {
        if dimension == 0 { self.draft.points.len() } else { self.draft.elements[dimension].len() }
    }
}
