//! The section `$Periodic`.

use std::ops::Range;

use bainite_error::Result;
use bainite_mesh::{Feature, PeriodicLink, Unsupported};

use super::{GmshReader, Version};

impl GmshReader<'_> {
    /// Records that some elements belong to an entity, in case a link names it.
    #[inline]
    pub(super) fn add_to_entity(&mut self, dimension: usize, tag: i64, elements: Range<usize>) {
        if matches!(dimension, 1 | 2) {
            let runs = self.entities.entry((dimension, tag)).or_default();
            let start = runs.pop_if(|last| last.end == elements.start).map_or(elements.start, |last| last.start);
            runs.push(start..elements.end);
        }
    }

    pub(super) fn read_periodic(&mut self) -> Result<()> {
        let (binary, start) = (self.scanner.binary, self.scanner.mark());
        // Version 2 has this section as text even in a binary file.
        self.scanner.binary = binary.filter(|_| self.version != Version::V2);
        let mut links = Vec::new();
        for _ in 0..self.scanner.tag("the number of periodic links")? {
            let dimension = self.read_dimension()?;
            let entity = self.scanner.int("the tag of a periodic entity")?;
            self.scanner.int("the tag of the entity that it repeats")?;
            let (affine, count) = self.read_map_and_count()?;
            let mut nodes = Vec::new();
            for _ in 0..self.scanner.promised(count, 2, "pairs of nodes")? {
                let [target, source] = [self.scanner.tag("a node tag")?, self.scanner.tag("a node tag")?];
                // Gmsh also links entities whose mesh it does not save.
                let pair = self.node_numbers.get(source).zip(self.node_numbers.get(target));
                nodes.extend(pair.map(<[u32; 2]>::from));
            }
            let elements =
                self.entities.remove(&(dimension, entity)).filter(|_| count == 0).into_iter().flatten().flatten();
            let target = elements.flat_map(|index| self.draft.elements[dimension].get(index).1).copied().collect();
            links.push(PeriodicLink { dimension, nodes: (count > 0).then_some(nodes), affine, target });
        }
        self.scanner.binary = binary;
        let refusal = || Unsupported::new(Feature::Periodicity, "$Periodic", self.scanner.location(start));
        self.draft.periodic.get_or_insert_with(|| (Vec::new(), refusal())).0.extend(links);
        Ok(())
    }

    /// A link's affine map, if it has one, and the number of its pairs of nodes.
    fn read_map_and_count(&mut self) -> Result<(Option<[[f64; 4]; 4]>, u64)> {
        const COUNT: &str = "the number of periodic nodes";
        let entries = match (self.version, self.scanner.binary) {
            (Version::V41, _) => self.scanner.size("the number of entries of an affine map")?,
            (_, None) => 16 * u64::from(self.scanner.skip_word(b"Affine")),
            // A count of -1 announces the map.
            (_, Some(_)) => match self.scanner.size(COUNT)? {
                u64::MAX => 16,
                count => return Ok((None, count)),
            },
        };
        let entries =
            (0..entries).map(|_| self.scanner.real("an entry of an affine map")).collect::<Result<Vec<_>>>()?;
        Ok((entries.as_chunks().0.try_into().ok(), self.scanner.size(COUNT)?))
    }
}
