//! Gmsh's MSH format, versions 2, 4.0 and 4.1.

mod element_types;
mod groups;
mod periodic;
mod scanner;
mod version2;
mod version4;

use std::ops::Range;

use bainite_element::CellType;
use bainite_error::{ErrorKind, Result};
use rustc_hash::FxHashMap;

use self::groups::{PhysicalGroups, note_on_empty_groups, note_on_missing_volume};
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
    /// The node of each point element.
    points: Vec<u32>,
    groups: PhysicalGroups,
    /// The elements of each curve and surface, by its dimension and tag.
    entities: FxHashMap<(usize, i64), Vec<Range<usize>>>,
}

pub(crate) fn parse(bytes: &[u8], name: &str) -> Result<Draft> {
    let mut scanner = Scanner::new(bytes, name);
    loop {
        match scanner.next_section() {
            Some(b"MeshFormat") => break,
            Some(b"NOD") => return Err(unsupported_version(&scanner, "1")),
            Some(b"Nodes" | b"Elements") | None => return Err(scanner.error("expected $MeshFormat first")),
            Some(other) => scanner.skip_section(other)?,
        }
    }
    let version = read_format(&mut scanner)?;
    let (draft, node_numbers, groups, entities) = Default::default();
    GmshReader { scanner, version, draft, node_numbers, points: Vec::new(), groups, entities }.read_sections()
}

fn unsupported_version(scanner: &Scanner, version: &str) -> bainite_error::Error {
    let message = format_args!("version {version} of the MSH format is not supported. Save the mesh as 2.2 or 4.1.");
    scanner.error_at(scanner.mark(), ErrorKind::Unsupported, message)
}

fn read_format(scanner: &mut Scanner) -> Result<Version> {
    scanner.binary = None;
    let version = match scanner.real("the version of the format")? {
        2.0..3.0 => Version::V2,
        4.0 => Version::V40,
        4.1 => Version::V41,
        other => return Err(unsupported_version(scanner, &other.to_string())),
    };
    let is_binary = match scanner.text_unsigned("0 for ASCII or 1 for binary")? {
        kind @ (0 | 1) => kind == 1,
        other => return Err(scanner.error(format_args!("expected 0 for ASCII or 1 for binary, found {other}"))),
    };
    let size_bytes = scanner.text_unsigned("the size of a number")?;
    if is_binary {
        if size_bytes != 8 && (size_bytes, version) != (4, Version::V41) {
            return Err(scanner.error(format_args!("expected numbers of 8 bytes, found {size_bytes}")));
        }
        scanner.rest_of_line();
        let is_big_endian = match scanner.raw("the number 1 in binary")? {
            [1, 0, 0, 0] => false,
            [0, 0, 0, 1] => true,
            _ => return Err(scanner.error("expected the number 1 in binary")),
        };
        scanner.binary = Some(BinaryFormat { is_big_endian, size_bytes: size_bytes as usize });
    }
    scanner.end_section(b"MeshFormat")?;
    Ok(version)
}

impl GmshReader<'_> {
    fn read_sections(mut self) -> Result<Draft> {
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
                    return Err(self
                        .scanner
                        .error(format_args!("expected a section, found the end {}", text::quote(section))));
                }
                _ => {
                    self.scanner.skip_section(section)?;
                    continue;
                }
            }
            self.scanner.end_section(section)?;
        }
        if !has_elements {
            return Err(self.scanner.error("expected $Elements, but the file ends"));
        }
        let renumbering = if self.version == Version::V2 { self.merge_repeats() } else { Default::default() };
        let names = self.groups.names();
        self.draft.groups = self.groups.resolve(&self.points, &renumbering, &self.scanner)?;
        self.draft.points = self.points;
        let notes = [note_on_empty_groups(names, &self.draft), note_on_missing_volume(&self.draft)];
        self.draft.notes.extend(notes.into_iter().flatten());
        Ok(self.draft)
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
                _ => return Err(scanner.error("expected a dimension from 0 to 3, a tag and a name in quotes")),
            }
        }
        scanner.binary = binary;
        Ok(())
    }

    #[inline]
    fn add_node_tag(&mut self, tag: u64) -> Result<()> {
        match self.node_numbers.insert(tag) {
            Ok(_) => Ok(()),
            Err(_) => Err(self.scanner.error(format_args!("expected a new node tag, but {tag} is taken"))),
        }
    }

    #[inline]
    fn read_position(&mut self) -> Result<usize> {
        let x = self.scanner.real("a node's x")?;
        let mark = self.scanner.mark();
        self.draft.nodes.push([x, self.scanner.real("a node's y")?, self.scanner.real("a node's z")?]);
        Ok(mark)
    }

    /// The tag of a node or an element.
    #[inline(always)]
    fn read_tag(&mut self, what: &str) -> Result<u64> {
        match self.scanner.short_unsigned() {
            Some(tag) => Ok(tag),
            None if self.version == Version::V41 => self.scanner.size(what),
            None => self.scanner.natural(what),
        }
    }

    /// Appends the nodes of the element whose record starts at `mark`.
    #[inline]
    fn read_element_nodes(&mut self, tag: u64, mark: usize, count: usize, nodes: &mut Vec<u32>) -> Result<()> {
        let mut unknown = None;
        for _ in 0..count {
            let node = self.read_tag("a node tag")?;
            match self.node_numbers.get(node) {
                Some(index) => nodes.push(index),
                None => unknown = Some(node),
            }
        }
        self.scanner.end_record(mark, format_args!("an element with {count} nodes"))?;
        unknown.map_or(Ok(()), |node| {
            let message = format_args!("element {tag} uses node {node}; expected one that $Nodes defines");
            Err(self.scanner.error_at(mark, ErrorKind::Parse, message))
        })
    }

    /// `None` stands for a point.
    fn read_element_type(&mut self) -> Result<Option<CellType>> {
        let code = self.scanner.int("an element type")?;
        element_types::cell_type(code).map_err(|cause| self.scanner.error_at(self.scanner.mark(), cause.kind(), cause))
    }

    /// How many elements of a dimension have been read.
    fn count(&self, dimension: usize) -> usize {
        if dimension == 0 { self.points.len() } else { self.draft.elements[dimension].len() }
    }
}
