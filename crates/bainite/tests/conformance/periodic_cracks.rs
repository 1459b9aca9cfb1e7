//! Cracks that reach a periodic side, which then has two nodes at one place.

use bainite::kernels::Diffusion;
use bainite::mesh::{CellType, MeshBuilder};
use bainite::prelude::*;
use bainite_testing::devices;

use crate::problems::{scalar_space, solve};
use crate::support::assert_close;

/// The unit square as 4 × 4 cells, slit along y = 1/2 at some of its five columns of nodes.
fn slit(columns: &[u32], seed: u64) -> Result<Mesh> {
    let grid = (0..25).map(|k| [f64::from(k % 5) / 4.0, f64::from(k / 5) / 4.0, 0.0]);
    let nodes: Vec<_> = grid.chain((0..5).map(|i| [f64::from(i) / 4.0, 0.5, 0.0])).collect();
    let below = |i: u32, j: u32| if j == 2 && columns.contains(&i) { 25 + i } else { 5 * j + i };
    let cell = |i: u32, j: u32| [below(i, j), below(i + 1, j), 5 * j + i + 6, 5 * j + i + 5];
    let cells: Vec<u32> = (0..16).flat_map(|k| cell(k % 4, k / 4)).collect();
    let mesh = MeshBuilder::new(nodes).cells(CellType::Quad4, cells).build()?.shuffled(seed);
    let sides = [("left", 0, 0.0), ("right", 0, 1.0), ("bottom", 1, 0.0), ("top", 1, 1.0)];
    sides.into_iter().try_fold(mesh, |mesh, (name, axis, at)| mesh.with_boundary_where(name, |x| x[axis] == at))
}

/// The heat that flows from the top, at 1, to the bottom, at 0, with periodic sides or with insulated ones.
fn flow(mesh: &Mesh, order: usize, is_periodic: bool) -> Result<f64> {
    let (space, u) = scalar_space(&devices()[0], mesh, Lagrange(order))?;
    let mut fixed = Constraints::new(&space).fix(u, "bottom", 0.0)?.fix(u, "top", 1.0)?;
    if is_periodic {
        fixed = fixed.periodic(u, "left", "right", [1.0, 0.0])?;
    }
    let solution = solve(&Form::new(&space).on_cells(Diffusion::new(u, 1.0)), &fixed)?;
    Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().norm().powi(2)).integrate(&solution)
}

#[test]
fn each_lip_of_a_crack_is_tied_to_its_own_partner() -> Result<()> {
    for (order, seed) in [(1, 1), (1, 2), (2, 3), (3, 4)] {
        let through = flow(&slit(&[0, 1, 2, 3, 4], seed)?, order, true)?;
        assert!(through < 1e-20, "{through} flows across a crack that runs right through");
        // The solution for a symmetric crack has no flux through the sides.
        let mesh = slit(&[0, 4], seed)?;
        assert_close(&[flow(&mesh, order, true)?], &[flow(&mesh, order, false)?], 1e-12, "a crack across the sides");
    }
    Ok(())
}

#[test]
fn a_crack_that_ends_on_a_periodic_side_is_the_same_as_one_inside() -> Result<()> {
    for order in [1, 2] {
        let shifted = [[0, 1], [3, 4]].map(|columns| flow(&slit(&columns, 5)?, order, true));
        let inside = flow(&slit(&[2], 5)?, order, true)?;
        assert_close(&shifted.into_iter().collect::<Result<Vec<_>>>()?, &[inside; 2], 1e-12, order);
    }
    Ok(())
}
