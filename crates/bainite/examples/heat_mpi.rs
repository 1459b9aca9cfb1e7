//! Steady heat conduction on the mesh of a file, on many devices: `mpirun -n 4 heat_mpi part.msh`.

use bainite::mpi::World;
use bainite::prelude::*;
use bainite::solve::Multigrid;
use bainite::{Error, ErrorKind};

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| Error::new(ErrorKind::Invalid, "usage: heat_mpi MESH"))?;
    // ANCHOR: start
    let world = World::start()?;
    let device = world.device(Precision::F64)?;
    let mesh = world.read_mesh(path)?;
    // ANCHOR_END: start

    // ANCHOR: solve
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(2), &device)?;

    let heat = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        u.grad().dot(v.grad()) - v.value()
    });
    let cold_boundary = Constraints::new(&space).fix_boundary(temperature, 0.0)?;

    let (matrix, load) = Assembler::new(&heat, &cold_boundary)?.system()?;
    let solution = Cg::new().preconditioner(Multigrid::new()).tolerance(1e-13).solve(&matrix, &load)?.vector;
    Vtu::new(&space).add(temperature, &solution).write("heat_mpi.pvtu")?;
    // ANCHOR_END: solve

    // ANCHOR: print
    let integral = Form::new(&space).on_cells(|p: &Point| p.unknown(temperature).value()).integrate(&solution)?;
    assert!((integral - load.dot(&solution)?).abs() <= 1e-9 * integral, "the integral is the work of the source");
    if world.rank() == 0 {
        println!("{} unknowns on {} ranks, the first on {device}; the integral of u is", space.dofs(), world.size());
        println!("{integral:e}");
    }
    // ANCHOR_END: print
    Ok(())
}
