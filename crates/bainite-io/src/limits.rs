//! What the readers refuse. `docs/meshes.md` states these limits.

use bainite_error::{Result, ensure};

/// The bytes in a line of an Abaqus file.
pub(crate) const LINE_BYTES: usize = 1 << 26;

/// How deep included files may nest.
pub(crate) const INCLUDE_DEPTH: usize = 32;

/// How many times files may be included.
pub(crate) const INCLUDES: usize = 10_000;

/// Bounds what a file may expand to through instances, generated sets and sets of sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget {
    earned: usize,
    spent: usize,
}

impl Budget {
    const ITEMS: usize = 1 << 22;
    const ITEMS_A_BYTE: usize = 256;

    pub fn earn(&mut self, bytes: usize) {
        self.earned = self.earned.saturating_add(bytes.saturating_mul(Self::ITEMS_A_BYTE));
    }

    pub fn spend(&mut self, items: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(items);
        ensure!(
            self.spent <= self.earned.saturating_add(Self::ITEMS),
            TooLarge,
            "instances and sets expand to more than the limit of {} nodes, elements and set members for each byte read",
            Self::ITEMS_A_BYTE
        );
        Ok(())
    }
}
