//! Nodes and elements in version 2.

use bainite_element::CellType;
use bainite_error::{Result, ensure};
use bainite_mesh::CellLabels;

use super::groups::GroupOwner;
use super::scanner::Scanner;
use super::{GmshReader, read_element_nodes, read_position};

/// Shorter runs of elements are read one element at a time.
const LONG_RUN: u64 = 1024;

/// An element's physical group and its entity, which are the first of its tags.
#[inline(always)]
fn read_owners(scanner: &mut Scanner, tag_count: u64) -> Result<[i64; 2]> {
    let group = if tag_count > 0 { scanner.int("the tag of a physical group")? } else { 0 };
    let entity = if tag_count > 1 { scanner.int("the tag of an entity")? } else { 0 };
    for _ in 2..tag_count {
        scanner.int("the tag of a partition")?;
    }
    Ok([group, entity])
}

impl GmshReader<'_> {
    /// The count that opens a section, which is text even in a binary file.
    fn read_count_v2(&mut self, values: usize, what: &str) -> Result<usize> {
        let count = self.scanner.text_unsigned(&format!("the number of {what}"))?;
        if self.scanner.binary.is_some() {
            self.scanner.rest_of_line();
        }
        self.scanner.promised(count, values, what)
    }

    pub(super) fn read_nodes_v2(&mut self, is_parametric: bool) -> Result<()> {
        let count = self.read_count_v2(4, "nodes")?;
        self.draft.nodes.reserve(count);
        self.node_numbers.expect(count);
        for _ in 0..count {
            self.read_node_tag()?;
            let mark = self.scanner.mark();
            self.draft.nodes.push(read_position(&mut self.scanner)?.0);
            if is_parametric {
                let dimension = self.scanner.natural("the dimension of a node's entity")?;
                self.scanner.int("the tag of a node's entity")?;
                self.scanner
                    .skip_reals(if dimension < 3 { dimension as usize } else { 0 }, "a parametric coordinate")?;
            }
            self.scanner.end_record(mark, "a node's tag and its x, y and z")?;
        }
        Ok(())
    }

    pub(super) fn read_elements_v2(&mut self) -> Result<()> {
        let mut left = self.read_count_v2(2, "elements")? as u64;
        let mut nodes = Vec::new();
        while left > 0 {
            // A binary file states the type once for a run of elements; a text file states it on each line.
            if self.scanner.binary.is_some() {
                let cell_type = self.read_element_type()?;
                let count = self.scanner.natural("the number of elements of a type")?;
                ensure!(count <= left, Parse, "expected at most {left} more elements, found {count}");
                let tag_count = self.scanner.natural("the number of an element's tags")?;
                if let Some(cell_type) = cell_type.filter(|_| count >= LONG_RUN)
                    && self.scanner.promised(count, 1 + cell_type.node_count(), "elements").is_ok()
                {
                    self.read_run_v2(cell_type, count as usize, tag_count)?;
                } else {
                    for _ in 0..count {
                        let start = (self.scanner.tag("an element tag")?, self.scanner.mark());
                        self.read_element_v2(cell_type, start, tag_count, &mut nodes)?;
                    }
                }
                left -= count;
            } else {
                let start = (self.scanner.tag("an element tag")?, self.scanner.mark());
                let cell_type = self.read_element_type()?;
                let tag_count = self.scanner.natural("the number of an element's tags")?;
                self.read_element_v2(cell_type, start, tag_count, &mut nodes)?;
                left -= 1;
            }
        }
        Ok(())
    }

    /// Elements of one type in a binary file.
    fn read_run_v2(&mut self, cell_type: CellType, count: usize, tag_count: u64) -> Result<()> {
        let (width, dimension, numbers) = (cell_type.node_count(), cell_type.shape().dimension(), &self.node_numbers);
        let (bytes, mut nodes) = ((1 + width + tag_count as usize).saturating_mul(4), vec![0; count * width]);
        let pieces = self.scanner.records((bytes, width), &mut nodes, |scanner, lists| {
            let (mut labels, mut owners) = (CellLabels::default(), Vec::<([i64; 2], usize)>::new());
            for nodes in lists.chunks_exact_mut(width) {
                let start = (scanner.tag("an element tag")?, scanner.mark());
                match (read_owners(scanner, tag_count)?, owners.last_mut()) {
                    (own, Some((last, count))) if own == *last => *count += 1,
                    (own, _) => owners.push((own, 1)),
                }
                read_element_nodes(scanner, numbers, start, nodes)?;
                labels.push(start.0);
            }
            Ok((labels, owners))
        })?;
        let mut first = self.count(dimension);
        for (labels, owners) in pieces {
            self.draft.elements[dimension].labels.append(&labels);
            for ([group, entity], count) in owners {
                self.groups.add_elements(dimension, GroupOwner::Group(group), first..first + count);
                self.add_to_entity(dimension, entity, first..first + count);
                first += count;
            }
        }
        self.draft.elements[dimension].append(cell_type, nodes);
        Ok(())
    }

    fn read_element_v2(
        &mut self,
        cell_type: Option<CellType>,
        (tag, mark): (u64, usize),
        tag_count: u64,
        nodes: &mut Vec<u32>,
    ) -> Result<()> {
        let [group, entity] = read_owners(&mut self.scanner, tag_count)?;
        nodes.resize(cell_type.map_or(1, CellType::node_count), 0);
        read_element_nodes(&mut self.scanner, &self.node_numbers, (tag, mark), nodes)?;
        let dimension = cell_type.map_or(0, |cell_type| cell_type.shape().dimension());
        let index = self.count(dimension);
        self.groups.add_elements(dimension, GroupOwner::Group(group), index..index + 1);
        self.add_to_entity(dimension, entity, index..index + 1);
        match cell_type {
            Some(cell_type) => self.draft.elements[dimension].push(cell_type, nodes, tag),
            None => self.draft.points.push(nodes[0]),
        }
        Ok(())
    }
}
