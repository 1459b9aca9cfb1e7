//! Two faces can meet in 96 ways: four faces on each side, and six turns.

use std::collections::BTreeSet;

use bainite_dg::{Advection, Simulation};
use bainite_element::{CellType, Shape};
use bainite_kernel::{Expr, Vec3};
use bainite_mesh::{Mesh, MeshBuilder};

use crate::exact::*;

const SHIFT: [f64; 3] = [7.3, 0.41, 0.0];

/// Pairs of cells on the two sides of a face, with the second moved away. They overlap, which mixes their vertices'
/// ranks, and so the order of each cell's corners.
fn pairs(shape: Shape, count: usize) -> Mesh {
    let dimension = shape.dimension();
    let mut seed = 1_u64;
    let mut noise = || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    let mut nodes = Vec::new();
    while nodes.len() < 2 * count * (dimension + 1) {
        let mut corners: Vec<_> =
            (0..=dimension).map(|_| Vec3::from_fn(|axis| if axis < dimension { noise() } else { 0.0 })).collect();
        let edge = |k: usize| if k <= dimension { corners[k] - corners[0] } else { Vec3::new(0.0, 0.0, 1.0) };
        if edge(1).cross(edge(2)).dot(edge(3)) > 0.5 {
            nodes.extend(corners.iter().map(|corner| corner.to_array()));
            corners[dimension] = corners[0] + corners[1] - corners[dimension];
            corners.swap(0, 1);
            nodes.extend(corners.iter().map(|&corner| (corner + Vec3::from(SHIFT)).to_array()));
        }
    }
    let all: Vec<u32> = (0..nodes.len() as u32).collect();
    let cells = || all.chunks(dimension + 1);
    let joined = |first: usize| cells().skip(first).step_by(2).map(|cell| &cell[..dimension]);
    let others = cells().flat_map(|cell| (0..dimension).map(move |k| [&cell[..k], &cell[k + 1..]].concat()));
    let mesh = MeshBuilder::new(nodes).cells(CellType::linear(shape), all.clone());
    mesh.facet_set("first", joined(0)).facet_set("second", joined(1)).facet_set("others", others).build().unwrap()
}

/// The number of distinct ways in which the pairs meet.
fn ways(simulation: &Simulation) -> usize {
    let space = simulation.space();
    let cells = space.local_cells(&(0..space.mesh().cell_count() as u32).collect::<Vec<_>>(), None).unwrap();
    let corners: Vec<Vec<_>> =
        cells.iter().map(|cell| cell.nodes.iter().map(|node| node % cell.nodes.len() as u32).collect()).collect();
    let way = |pair: &[Vec<u32>]| {
        let apex = pair[0].len() as u32 - 1;
        let faces = [0, 1].map(|side| pair[side].iter().position(|&k| k == apex));
        let [own, other] = [0, 1].map(|side| pair[side].iter().filter(|&&k| k != apex).collect::<Vec<_>>());
        let swapped = |k: u32| if k < 2 { 1 - k } else { k };
        (faces, own.iter().map(|&&k| other.iter().position(|&&j| j == swapped(k))).collect::<Vec<_>>())
    };
    corners.chunks(2).map(way).collect::<BTreeSet<_>>().len()
}

/// A polynomial without symmetry, which continues from each first cell into its second.
fn polynomial(x: Vec3, time: Expr) -> Vec<Expr> {
    let x = x - Vec3::<Expr>::from(SHIFT) * x[0].gt(3.0).select(1.0, 0.0);
    let [x, y, z] = [x[0] - time, x[1] - 2.0 * time, x[2]];
    vec![0.1 * x.powi(3) * y + y * y * z + 0.3 * z.powi(4) - x * z + 0.2 * y.powi(3)]
}

#[test]
fn a_polynomial_crosses_faces_in_every_orientation() {
    for (shape, count, expected) in [(Shape::Triangle, 150, 18), (Shape::Tetrahedron, 2400, 96)] {
        let mesh = pairs(shape, count);
        for (faces, is_dealiased) in [("apart", false), ("paired", false), ("apart", true), ("paired", true)] {
            let builder = Simulation::builder(&mesh, Advection::new([1.0, 2.0, 0.0]), 4).periodic("first", "second");
            let builder = builder.boundary("others", |state, _| polynomial(state.position(), state.time()));
            let plan = plan_with(&format!("teams=3 rows=12 faces={faces}"));
            let mut simulation = start(builder.plan(plan).dealiased(is_dealiased), &main_device(), polynomial);
            assert_eq!(ways(&simulation), expected);
            simulation.step(1e-4).unwrap();
            let error = error(&simulation, polynomial);
            assert!(error < 1e-10, "{shape:?} {faces} {is_dealiased}: {error}");
        }
    }
}
