//! Many GPUs and many machines, under `mpirun`. It needs the feature `mpi`.
//!
//! A program takes its device and its mesh from the [`World`], and all else is written as for one device. Every rank
//! runs the whole program, and must make the same calls in the same order, from one thread at a time.
//!
//! ```no_run
#![doc = include_str!("../examples/heat_mpi.rs")]
//! ```

use std::path::Path;

use bainite_mesh::{distribute, part_of_grid, partition_along_curve};
use bainite_mpi::{Process, partition_by_metis};

use crate::Result;
use crate::device::{BackendKind, Device, DeviceId, Precision, list_cards, open_best, open_cpu, open_device, serves};
use crate::mesh::{Grid, Mesh, read_mesh};

/// How the cells of a mesh are shared among the ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Partition {
    /// By METIS, which cuts few facets.
    #[default]
    Metis,
    /// In equal pieces of a space-filling curve, which is quicker to find and cuts more.
    Curve,
}

/// The processes that `mpirun` has started, each a *rank*. Without `mpirun` there is one.
///
/// MPI ends when the process does. If a rank ends early, as by an error or a panic, the others end at their next
/// message, and the job's status is not zero.
#[derive(Clone, derive_more::Debug)]
#[debug("World(rank {} of {})", self.rank(), self.size())]
pub struct World(&'static Process);

impl World {
    /// Starts MPI. A later call gives the same world.
    ///
    /// # Errors
    /// If something else has started MPI.
    pub fn start() -> Result<World> {
        Process::start().map(World)
    }

    /// The number of this process, from 0.
    pub fn rank(&self) -> usize {
        self.0.ranks().rank()
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.0.ranks().size()
    }

    /// The largest of the ranks' values, such as each one's peak stress. It passes over NaN, as [`f64::max`] does.
    ///
    /// # Errors
    /// If another rank makes another call.
    pub fn max(&self, value: f64) -> Result<f64> {
        Ok(self.0.ranks().gather_named("max", &[value])?.into_iter().fold(f64::NAN, f64::max))
    }

    /// Opens this rank's device, of the backend that [`best_device`](crate::device::best_device) would take.
    ///
    /// The ranks of a machine take its cards in turn, and share them if there are too few. On the CPU they share out the
    /// cores. A rank whose `BAINITE_DEVICE` names a card, as `cuda:1` does, takes that one.
    ///
    /// # Errors
    /// On every rank, if the device of one does not open.
    pub fn device(&self, precision: Precision) -> Result<Device> {
        self.0.ranks().agree(open_best(precision, &|id| self.open(id, precision)))
    }

    fn open(&self, mut id: DeviceId, precision: Precision) -> Result<Device> {
        if id == BackendKind::Cpu.into() {
            return open_cpu(precision, self.0.threads());
        }
        if id.card.is_none() {
            let cards = list_cards(id.kind)?;
            let usable = (0..cards.len()).filter(|&index| serves(&cards[index], precision));
            id.card = usable.cycle().nth(self.0.rank_on_node());
        }
        open_device(id, precision)
    }

    /// Reads a file on the first rank, as [`read_mesh`] does, and gives each rank its part by [`Partition::Metis`].
    ///
    /// # Errors
    /// On every rank, if the file is no valid mesh.
    pub fn read_mesh(&self, path: impl AsRef<Path>) -> Result<Mesh> {
        self.distribute(Partition::Metis, || read_mesh(path))
    }

    /// Gives each rank its part of the mesh that `make` gives. Only the first rank calls `make`.
    ///
    /// # Errors
    /// On every rank, if `make` fails.
    pub fn distribute(&self, partition: Partition, make: impl FnOnce() -> Result<Mesh>) -> Result<Mesh> {
        distribute(&self.0.ranks(), || {
            let mesh = make()?;
            mesh.refuse_distributed("`distribute`", "Give the whole mesh.")?;
            let owners = match partition {
                Partition::Metis => partition_by_metis(&mesh, self.size())?,
                Partition::Curve => partition_along_curve(&mesh, self.size()),
            };
            Ok((mesh, owners))
        })
    }

    /// Makes each rank's part of a grid. No rank ever holds the whole, so it may have more cells than 32 bits count.
    ///
    /// # Errors
    /// As [`Grid::build`], where the limits are those of one part.
    pub fn grid(&self, grid: &Grid) -> Result<Mesh> {
        part_of_grid(&self.0.ranks(), grid)
    }
}
