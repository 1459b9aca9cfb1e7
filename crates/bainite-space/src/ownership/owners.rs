//! Giving each unknown an owner: the lowest rank among the cells that have it.
//!
//! All ranks order a cell's vertices alike, so a basis function is known by its cell and its place in that cell.

use bainite_error::Result;
use bainite_mesh::{Neighbour, Part};
use bainite_sparse::Distribution;

use super::Ownership;
use crate::field::{FieldId, FieldInfo};
use crate::space::Space;

const UNKNOWN: u64 = u64::MAX;

/// One field's functions on the cells in common with each neighbour, cell after cell.
struct Interface<'a> {
    field: &'a FieldInfo,
    shared: Vec<Vec<u32>>,
    copied: Vec<Vec<u32>>,
}

impl<'a> Interface<'a> {
    fn new(space: &'a Space, part: &Part, id: FieldId) -> Result<Interface<'a>> {
        let functions = |cells: &[u32]| {
            let cells: Vec<u32> = cells.iter().copied().filter(|&cell| space.lives_on(id, cell)).collect();
            Ok(space.local_cells(&cells, Some(id))?.iter().flat_map(|cell| cell.functions).copied().collect())
        };
        let each = |cells: fn(&Neighbour) -> &[u32]| {
            part.neighbours().iter().map(|neighbour| functions(cells(neighbour))).collect::<Result<_>>()
        };
        Ok(Interface { field: space.field(id)?, shared: each(|n| &n.shared)?, copied: each(|n| &n.ghosts)? })
    }

    /// The unknowns that other ranks own. An owned cell that has a function of a ghost is among the shared ones.
    fn ghosts(&self, part: &Part) -> impl Iterator<Item = u32> {
        let mut own = self.shared.concat();
        own.sort_unstable();
        let mut functions = Vec::new();
        for (neighbour, copied) in part.neighbours().iter().zip(&self.copied) {
            let is_lower = neighbour.rank < part.ranks().rank();
            functions.extend(copied.iter().filter(|function| is_lower || own.binary_search(function).is_err()));
        }
        functions.sort_unstable();
        functions.dedup();
        let field = self.field;
        functions.into_iter().flat_map(move |k: u32| (0..field.components as usize).map(move |c| field.unknown(k, c)))
    }

    /// Passes on the global numbers that are known so far, from each cell's owner to its copies.
    fn send_global_numbers(&self, part: &Part, numbers: &mut Ownership) -> Result<()> {
        let mut messages = vec![Vec::new(); part.ranks().size()];
        for (neighbour, shared) in part.neighbours().iter().zip(&self.shared) {
            messages[neighbour.rank] = shared.iter().map(|&k| numbers.global(self.field.unknown(k, 0))).collect();
        }
        let received = part.ranks().all_to_all(&messages)?;
        for (neighbour, copied) in part.neighbours().iter().zip(&self.copied) {
            for (&function, &first) in copied.iter().zip(&received[neighbour.rank]).filter(|pair| *pair.1 != UNKNOWN) {
                let Ok(ghost) = numbers.ghosts.binary_search(&self.field.unknown(function, 0)) else { continue };
                let components = &mut numbers.ghost_numbers[ghost..][..self.field.components as usize];
                components.iter_mut().zip(first..).for_each(|(number, global)| *number = global);
            }
        }
        Ok(())
    }
}

impl Ownership {
    /// Every rank calls this.
    pub(crate) fn new(space: &Space, part: &Part) -> Result<Ownership> {
        let ranks = part.ranks();
        let interface: Vec<_> = space.field_ids().map(|id| Interface::new(space, part, id)).collect::<Result<_>>()?;
        let ghosts: Vec<u32> = interface.iter().flat_map(|interface| interface.ghosts(part)).collect();
        let distribution = Distribution::new(space.device(), ranks, space.local_dofs() - ghosts.len())?;
        let ghost_numbers = vec![UNKNOWN; ghosts.len()];
        let mut numbers = Ownership { distribution, ghost_numbers, ghosts, ..Ownership::alone(space) };
        // The first round completes the owned cells, and the second their copies.
        for interface in interface.iter().chain(&interface) {
            interface.send_global_numbers(part, &mut numbers)?;
        }
        let is_incomplete = ranks.any(numbers.ghost_numbers.contains(&UNKNOWN))?;
        bainite_error::ensure!(!is_incomplete, Invalid, "the ranks have declared different fields or sets");

        let mut wanted: Vec<Vec<[u64; 2]>> = vec![Vec::new(); ranks.size()];
        for (&ghost, &number) in numbers.ghosts.iter().zip(&numbers.ghost_numbers) {
            wanted[numbers.owner(number)].push([number, ghost.into()]);
        }
        let copy = |[number, there]: [u64; 2]| Some([numbers.owned(number)?, there as u32]);
        let copies = ranks.all_to_all(&wanted)?.into_iter().map(|list| list.into_iter().filter_map(copy).collect());
        let (copies, halo) = (copies.collect(), numbers.new_halo(space.local_dofs(), &[])?);
        Ok(Ownership { copies, halo: Some(halo), ..numbers })
    }
}
