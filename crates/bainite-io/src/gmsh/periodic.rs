//! The section `$Periodic`.

use bainite_error::Result;
use bainite_mesh::internal::*;
use bainite_mesh::{Feature, PeriodicLink, Unsupported};

use super::{Reader, Version};

const AFFINE: &str = "an entry of an affine map";

impl Reader<'_> {
    /// Reads the pairs of nodes. The affine maps are skipped: they are optional, and Gmsh writes some that do not
    /// take the nodes to their partners.
    pub(super) fn read_periodic(&mut self) -> Result<()> {
        let (binary, start) = (self.scanner.binary, self.scanner.mark());
        // Version 2 has this section as text even in a binary file.
        self.scanner.binary = binary.filter(|_| self.version != Version::V2);
        let mut links = Vec::new();
        for _ in 0..self.read_tag("the number of periodic links")? {
            let dimension = self.read_dimension()?;
            self.scanner.int("the tag of a periodic entity")?;
            self.scanner.int("the tag of the entity that it repeats")?;
            let count = self.read_pair_count()?;
            let mut nodes = Vec::new();
            for _ in 0..self.scanner.promised(count, 2, "pairs of nodes")? {
                let [target, source] = [self.read_tag("a node tag")?, self.read_tag("a node tag")?];
                // Gmsh also links entities whose mesh it does not save.
                let pair = self.node_numbers.get(source).zip(self.node_numbers.get(target));
                nodes.extend(pair.map(<[u32; 2]>::from));
            }
            links.push(PeriodicLink { dimension, nodes });
        }
        self.scanner.binary = binary;
        let refusal = || Unsupported::new(Feature::Periodicity, "$Periodic", self.scanner.location(start));
        self.draft.periodic.get_or_insert_with(|| (Vec::new(), refusal())).0.extend(links);
        Ok(())
    }

    /// Passes a link's affine map, and reads the count that follows it.
    fn read_pair_count(&mut self) -> Result<u64> {
        const COUNT: &str = "the number of periodic nodes";
        let entries = match (self.version, self.scanner.binary) {
            (Version::V41, _) => self.scanner.size("the number of entries of an affine map")?,
            (_, None) => 16 * u64::from(self.scanner.skip_word(b"Affine")),
            // A count of -1 announces the map.
            (_, Some(_)) => match self.scanner.size(COUNT)? {
                u64::MAX => 16,
                count => return Ok(count),
            },
        };
        self.scanner.skip_reals(self.scanner.promised(entries, 1, "entries")?, AFFINE)?;
        self.scanner.size(COUNT)
    }
}
