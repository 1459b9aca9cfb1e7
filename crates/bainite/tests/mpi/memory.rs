//! What an assembly costs a rank.

use bainite::mpi::World;
use bainite::prelude::*;

use crate::launch::{folder_of_job, mpirun};

/// Five species on a long strip: the matrix is most of the memory, and few of its rows are at the cut.
fn assemble_species() -> Result<()> {
    let world = World::start()?;
    let device = world.device(Precision::F64)?;
    let mut space = Space::builder(&world.grid(&Grid::with_divisions(Shape::Quadrilateral, [160, 20]))?);
    let field = space.components("c", Lagrange(1), 5);
    let space = space.build(&device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(1)).on_cells(|p: &Point| {
        let (c, v) = (p.unknown_components(field), p.test_components(field));
        c.iter().zip(&v).map(|(c, v)| (c.value() - 1.0) * v.value()).sum::<Expr>()
    });
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix_boundary(field, 0.0)?)?;
    let (mut matrix, mut load) = assembler.system()?;
    let (first, entries) = (device.counters(), (3 * 160 + 1) * (3 * 20 + 1) * 25);
    assert_eq!(matrix.entries(), entries);
    let matrices = first.peak_bytes as f64 / (8 * entries / world.size()) as f64;
    assert!((1.0..1.5).contains(&matrices), "a rank has held {matrices} times its share of the entries");

    assembler.system_into(&mut matrix, &mut load)?;
    let second = device.counters();
    let costs =
        [first, second].map(|so_far| [so_far.allocations, so_far.uploads, so_far.downloads, so_far.compilations]);
    assert_eq!(costs[0], costs[1], "assembling again moves nothing");
    Ok(())
}

#[test]
fn a_rank_holds_its_matrix_once() -> Result<()> {
    if folder_of_job().is_some() {
        return assemble_species();
    }
    let on = |device: &Device| mpirun(2, &std::env::temp_dir(), &[("BAINITE_DEVICE", &device.kind().to_string())]);
    bainite_testing::devices().iter().try_for_each(|device| on(device)?.expect_success())
}
