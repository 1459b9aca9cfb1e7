//! Entities, nodes and elements in versions 4.0 and 4.1.

use bainite_element::CellType;
use bainite_error::{Result, ensure, error};
use bainite_mesh::CellLabels;

use super::groups::GroupOwner;
use super::scanner::Scanner;
use super::{GmshReader, Version, read_element_nodes, read_position};
use crate::numbering::LabelIndex;

/// The first line of `$Nodes` or `$Elements`.
struct Header {
    blocks: u64,
    total: usize,
    mark: usize,
}

/// Fills `lists` from elements of `width` nodes in one short loop, if they are in the usual binary form and have no fault.
fn read_binary_elements(
    scanner: &mut Scanner,
    numbers: &LabelIndex,
    lists: &mut [u32],
    width: usize,
) -> Option<CellLabels> {
    let (tags, mut labels) = (scanner.peek_wide_tags(lists.len() / width * (1 + width))?, CellLabels::default());
    for (record, nodes) in tags.chunks_exact(1 + width).zip(lists.chunks_exact_mut(width)) {
        for (node, &tag) in nodes.iter_mut().zip(&record[1..]) {
            *node = numbers.get(u64::from_le_bytes(tag))?;
        }
    }
    labels.extend(tags.chunks_exact(1 + width).map(|record| u64::from_le_bytes(record[0])));
    scanner.pass(tags);
    Some(labels)
}

impl GmshReader<'_> {
    fn read_tag_list(&mut self, what: &str) -> Result<Vec<i64>> {
        let count = self.scanner.size("the length of a list of tags")?;
        (0..self.scanner.promised(count, 1, "tags")?).map(|_| self.scanner.int(what)).collect()
    }

    pub(super) fn read_dimension(&mut self) -> Result<usize> {
        let dimension = self.scanner.int("the dimension of an entity")?;
        ensure!((0..=3).contains(&dimension), Parse, "expected a dimension from 0 to 3, found {dimension}");
        Ok(dimension as usize)
    }

    /// An entity's dimension and tag, which version 4.0 gives the other way round.
    fn read_entity_key(&mut self) -> Result<(usize, i64)> {
        if self.version == Version::V40 {
            let tag = self.scanner.int("the tag of an entity")?;
            return Ok((self.read_dimension()?, tag));
        }
        Ok((self.read_dimension()?, self.scanner.int("the tag of an entity")?))
    }

    pub(super) fn read_entities(&mut self, is_partitioned: bool) -> Result<()> {
        if is_partitioned {
            self.scanner.size("the number of partitions")?;
            for _ in 0..self.scanner.size("the number of ghost entities")? {
                let tag = self.scanner.int("the tag of a ghost entity")?;
                self.scanner.int("the partition of a ghost entity")?;
                (0..4).for_each(|dimension| self.groups.add_ghost(dimension, tag));
            }
        }
        let mut counts = [0; 4];
        for count in &mut counts {
            *count = self.scanner.size("the number of entities")?;
        }
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let tag = self.scanner.int("the tag of an entity")?;
                let mark = self.scanner.mark();
                let mut parent_dimension = dimension;
                if is_partitioned {
                    parent_dimension = self.read_dimension()?;
                    self.scanner.int("the tag of a parent entity")?;
                    self.read_tag_list("a partition")?;
                }
                let coordinates = if (dimension, self.version) == (0, Version::V41) { 3 } else { 6 };
                self.scanner.skip_reals(coordinates, "a coordinate of an entity")?;
                let mut groups = self.read_tag_list("the tag of a physical group")?;
                if dimension > 0 {
                    self.read_tag_list("the tag of a bounding entity")?;
                }
                self.scanner.end_record(mark, "one entity")?;
                // A cut between partitions carries the tags of the region that it cuts, which mean nothing in its own dimension.
                if parent_dimension != dimension {
                    groups.clear();
                }
                self.groups.add_entity(dimension, tag, groups);
            }
        }
        Ok(())
    }

    fn read_header(&mut self, values: usize, what: &str) -> Result<Header> {
        let blocks = self.scanner.size("the number of blocks")?;
        let total = self.scanner.size(&format!("the number of {what}"))?;
        let header = Header { blocks, total: self.scanner.promised(total, values, what)?, mark: self.scanner.mark() };
        if self.version == Version::V41 {
            self.scanner.size("the lowest tag")?;
            self.scanner.size("the highest tag")?;
        }
        self.scanner.end_record(header.mark, "the header of the section")?;
        Ok(header)
    }

    fn check_total(&mut self, Header { total, mark, .. }: Header, found: usize, what: &str) -> Result<()> {
        if found == total {
            return Ok(());
        }
        Err(self.scanner.blame(mark, error!(Parse, "expected {total} {what}, but the blocks hold {found}")))
    }

    pub(super) fn read_nodes_v4(&mut self) -> Result<()> {
        let (header, before) = (self.read_header(4, "nodes")?, self.draft.nodes.len());
        self.draft.nodes.reserve(header.total);
        self.node_numbers.expect(header.total);
        for _ in 0..header.blocks {
            let (dimension, _) = self.read_entity_key()?;
            let parameters = if self.scanner.int("whether the nodes are parametric")? == 0 { 0 } else { dimension };
            let count = self.scanner.size("the number of nodes in a block")?;
            let count = self.scanner.promised(count, 4, "nodes")?;
            let version = self.version;
            let read_node = |scanner: &mut Scanner| {
                let (position, mark) = read_position(scanner)?;
                // Only version 4.1 has parameters inside a volume, and some writers leave them out there too.
                let lacks_them = parameters == 3 && (version == Version::V40 || scanner.is_at_line_end());
                scanner.skip_reals(if lacks_them { 0 } else { parameters }, "a parametric coordinate")?;
                scanner.end_record(mark, "a node's x, y and z").map(|()| position)
            };
            if version == Version::V40 {
                for _ in 0..count {
                    self.read_node_tag()?;
                    self.draft.nodes.push(read_node(&mut self.scanner)?);
                }
                continue;
            }
            // Version 4.1 lists a block's tags before its coordinates.
            (0..count).try_for_each(|_| self.read_node_tag())?;
            let first = self.draft.nodes.len();
            self.draft.nodes.resize(first + count, [0.0; 3]);
            self.scanner.records((8 * (3 + parameters), 1), &mut self.draft.nodes[first..], |scanner, nodes| {
                nodes.iter_mut().try_for_each(|node| read_node(scanner).map(|position| *node = position))
            })?;
        }
        self.check_total(header, self.draft.nodes.len() - before, "nodes")
    }

    pub(super) fn read_elements_v4(&mut self) -> Result<()> {
        let (header, mut found) = (self.read_header(2, "elements")?, 0);
        for _ in 0..header.blocks {
            let (dimension, entity) = self.read_entity_key()?;
            let owner = GroupOwner::Entity(entity, self.scanner.mark());
            let cell_type = self.read_element_type()?;
            let (own, name) =
                cell_type.map_or((0, "point"), |cell_type| (cell_type.shape().dimension(), cell_type.name()));
            ensure!(own == dimension, Parse, "expected elements of dimension {dimension}, found {name}");
            let width = cell_type.map_or(1, CellType::node_count);
            let count = self.scanner.size("the number of elements in a block")?;
            let count = self.scanner.promised(count, 1 + width, "elements")?;
            let (first, mut nodes, numbers) = (self.count(dimension), vec![0; count * width], &self.node_numbers);
            let bytes = (1 + width) * self.scanner.tag_bytes();
            let labels = self.scanner.records((bytes, width), &mut nodes, |scanner, lists| {
                if let Some(labels) = read_binary_elements(scanner, numbers, lists, width) {
                    return Ok(labels);
                }
                let mut labels = CellLabels::default();
                for nodes in lists.chunks_exact_mut(width) {
                    let start = (scanner.tag("an element tag")?, scanner.mark());
                    read_element_nodes(scanner, numbers, start, nodes)?;
                    labels.push(start.0);
                }
                Ok(labels)
            })?;
            labels.iter().for_each(|labels| self.draft.elements[dimension].labels.append(labels));
            match cell_type {
                Some(cell_type) => self.draft.elements[dimension].append(cell_type, nodes),
                None => self.draft.points.extend(nodes),
            }
            self.groups.add_elements(dimension, owner, first..first + count);
            self.add_to_entity(dimension, entity, first..first + count);
            found += count;
        }
        self.check_total(header, found, "elements")
    }
}
