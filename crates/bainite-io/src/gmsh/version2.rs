//! Nodes and elements in version 2.

use bainite_element::CellType;
use bainite_error::{Result, ensure};

use super::GmshReader;
use super::groups::GroupOwner;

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
            self.read_position()?;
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
                for _ in 0..count {
                    let tag = self.read_tag("an element tag")?;
                    self.read_element_v2(cell_type, (tag, self.scanner.mark()), tag_count, &mut nodes)?;
                }
                left -= count;
            } else {
                let start = (self.read_tag("an element tag")?, self.scanner.mark());
                let cell_type = self.read_element_type()?;
                let tag_count = self.scanner.natural("the number of an element's tags")?;
                self.read_element_v2(cell_type, start, tag_count, &mut nodes)?;
                left -= 1;
            }
        }
        Ok(())
    }

    fn read_element_v2(
        &mut self,
        cell_type: Option<CellType>,
        (tag, mark): (u64, usize),
        tag_count: u64,
        nodes: &mut Vec<u32>,
    ) -> Result<()> {
        let group = if tag_count > 0 { self.scanner.int("the tag of a physical group")? } else { 0 };
        let entity = if tag_count > 1 { self.scanner.int("the tag of an entity")? } else { 0 };
        for _ in 2..tag_count {
            self.scanner.int("the tag of a partition")?;
        }
        nodes.clear();
        self.read_element_nodes(tag, mark, cell_type.map_or(1, CellType::node_count), nodes)?;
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
