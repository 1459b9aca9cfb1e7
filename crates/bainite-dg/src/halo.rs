//! The halo exchange: each face between ranks has a ghost cell, which gets values of the cell behind that face.

use bainite_backend::{Job, Reals, Slot, uniform};
use bainite_error::Result;
use bainite_kernel::{Expr, Int};
use bainite_ranks::Ranks;
use bainite_sparse::Exchange;

use crate::links::HaloFace;
use crate::problem::DgProblem;
use crate::reference::ORIENTATIONS;

pub(crate) struct HaloExchange {
    /// With the job that copies what has arrived to the ghost cells. `None` if no rank has a halo face.
    exchange: Option<(Exchange, Job)>,
    array: Slot<Expr>,
}

impl HaloExchange {
    /// Each face sends `width` values. `source(place, face, item)` is the address of one in the array, and
    /// `target(ghost's place, item)` is its address on the rank that receives it.
    fn new(
        problem: &DgProblem,
        ranks: &Ranks,
        faces: &[HaloFace],
        width: u32,
        source: impl Fn(u32, u32, u32) -> u32,
        target: impl Fn(Int, Int) -> Int,
    ) -> Result<HaloExchange> {
        let (cells, array, mut sends) = (&problem.cells, Slot::default(), Vec::new());
        if !ranks.any(!faces.is_empty())? {
            return Ok(HaloExchange { exchange: None, array });
        }
        for &HaloFace { rank, cell, face, .. } in faces {
            sends.extend((0..width).map(|item| (rank, source(cells.places[cell as usize], face, item))));
        }
        let exchange = Exchange::sending(&problem.device, ranks, &sends, 1)?;
        let unpack = problem.device.map_job("dg_unpack", sends.len(), |index| {
            let ghost = uniform(cells.padded_len() as u32) + index / width;
            array.store(target(ghost, index % width), exchange.ghosts().load(index));
        })?;
        Ok(HaloExchange { exchange: Some((exchange, unpack)), array })
    }

    /// For the state. A face's values become those on face 0 of the ghost cell.
    pub fn of_state(problem: &DgProblem, ranks: &Ranks, faces: &[HaloFace]) -> Result<HaloExchange> {
        let (reference, cells) = (&problem.reference, &problem.cells);
        let (len, components) = (reference.face_len as u32, problem.names.len() as u32);
        let source = |place, face: u32, item: u32| {
            let node = reference.face_nodes[(face * ORIENTATIONS.len() as u32 * len + item / components) as usize];
            cells.address_on_host(place, reference.len() as u32 * components, node * components + item % components)
        };
        let target = |ghost, item: Int| {
            let node = problem.face_node(0.into(), item / components);
            problem.address(cells.at_place(ghost), node, 0) + item % components * cells.lanes
        };
        HaloExchange::new(problem, ranks, faces, len * components, source, target)
    }

    /// For the coefficients in the cells' records.
    pub fn of_coefficients(problem: &DgProblem, ranks: &Ranks, faces: &[HaloFace]) -> Result<HaloExchange> {
        let (cells, count) = (&problem.cells, problem.cells.coefficients.len() as u32);
        let source = |place, _, k| cells.address_on_host(place, cells.width as u32, cells.width as u32 - count + k);
        HaloExchange::new(problem, ranks, faces, count, source, |ghost, k| cells.coefficient_address(ghost, k))
    }

    /// Fills the ghost cells of `array`, and starts `meanwhile` while the values are under way.
    pub fn run(&self, array: &Reals, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some((exchange, unpack)) = &self.exchange else { return meanwhile() };
        exchange.gather(array, meanwhile)?;
        unpack.run(&[self.array.bind(array)])
    }
}
