//! Meshes that are put together from blocks, so that it is known where they touch or overlap.

use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, TAU};

use bainite_element::{CellType, Shape};
use bainite_mesh::DefectKind::{self, *};
use bainite_mesh::{Grid, Mesh, MeshBuilder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::SHAPES;

type Point = [f64; 3];

const PLANES_AND_SOLIDS: [Shape; 6] = {
    let [_, rest @ ..] = SHAPES;
    rest
};

fn block(shape: Shape, divisions: [usize; 3], low: Point, high: Point) -> Mesh {
    let n = shape.dimension();
    Grid::with_divisions(shape, &divisions[..n]).spanning(&low[..n], &high[..n]).build().unwrap()
}

fn cube(shape: Shape, divisions: usize, low: Point) -> Mesh {
    block(shape, [divisions; 3], low, low.map(|x| x + 1.0))
}

/// The cells of all parts. Nodes at one place become one where `merges` says so.
fn merged(parts: &[&Mesh], merges: impl Fn(Point) -> bool) -> Mesh {
    let (mut nodes, mut known, mut cells) = (Vec::new(), HashMap::new(), Vec::new());
    for part in parts {
        let mut index = |&x: &Point| {
            nodes.push(x);
            let own = nodes.len() as u32 - 1;
            if merges(x) { *known.entry(x.map(|x| (x * 1e9).round() as i64)).or_insert(own) } else { own }
        };
        let indices: Vec<u32> = part.nodes().iter().map(&mut index).collect();
        let renumbered = |(cell_type, own): (CellType, &[u32])| {
            (cell_type, Vec::from_iter(own.iter().map(|&n| indices[n as usize])))
        };
        cells.extend((0..part.cell_count()).map(|cell| renumbered(part.cell(cell))));
    }
    cells
        .into_iter()
        .fold(MeshBuilder::new(nodes), |mesh, (cell_type, nodes)| mesh.cells(cell_type, nodes))
        .build()
        .unwrap()
}

fn beside(parts: &[&Mesh]) -> Mesh {
    merged(parts, |_| false)
}

fn turned([x, y, z]: Point, dimension: usize) -> Point {
    let turn = |a: f64, b: f64| (0.8 * a - 0.6 * b, 0.6 * a + 0.8 * b);
    let (x, y) = if dimension > 1 { turn(x, y) } else { (x, y) };
    let (y, z) = if dimension > 2 { turn(y, z) } else { (y, z) };
    [x, y, z]
}

/// Asserts the kinds of the defects: as the mesh is, and shuffled, slanted, in other units and far from the origin.
#[track_caller]
fn assert_kinds(mesh: &Mesh, expected: &[DefectKind]) {
    let n = mesh.space_dimension();
    let placed = |seed: u64, unit: f64, distance: f64| {
        let place = |x: Point| [0, 1, 2].map(|k| if k < n { unit * (turned(x, n)[k] + distance) } else { 0.0 });
        mesh.shuffled(seed).mapped(place).unwrap()
    };
    for (case, mesh) in [mesh.clone(), placed(1, 1e-12, 0.0), placed(2, 1e9, 1e6)].iter().enumerate() {
        let defects = mesh.defects().unwrap();
        let mut kinds: Vec<_> = defects.iter().map(|defect| defect.kind).collect();
        kinds.dedup();
        assert_eq!(kinds, expected, "placement {case} of {mesh:?}: {defects:?}");
    }
}

/// Makes x the radius and y the angle.
fn bent(mesh: &Mesh, order: usize) -> Mesh {
    mesh.with_geometry_order(order).unwrap().mapped(|[r, angle, z]| [r * angle.cos(), r * angle.sin(), z]).unwrap()
}

fn arc(shape: Shape, order: usize, [inner, outer]: [f64; 2], [from, to]: [f64; 2], around: usize) -> Mesh {
    bent(&block(shape, [3, around, 2], [inner, from, 0.0], [outer, to, 0.5]), order)
}

#[test]
fn sound_meshes_have_no_defect() {
    for shape in SHAPES {
        let grid = cube(shape, 4, [0.0; 3]);
        assert_kinds(&cube(shape, 1, [0.0; 3]), &[]);
        assert_kinds(&grid.perturbed(0.15, 1).unwrap(), &[]);
        assert_kinds(&grid.mapped(|x| x.map(|x| x.powi(4))).unwrap(), &[]);
        assert_kinds(&block(shape, [3; 3], [0.0; 3], [1e-5, 1.0, 1.0]), &[]);
    }
    for shape in PLANES_AND_SOLIDS {
        assert_kinds(&arc(shape, 1, [1.0, 2.0], [0.0, TAU - 0.01], 12), &[]);
        assert_kinds(&arc(shape, 2, [1.0, 2.0], [0.0, TAU - 0.01], 12), &[]);
        // A wedge with a sharp edge.
        assert_kinds(&cube(shape, 4, [0.0; 3]).mapped(|[x, y, z]| [x, y * (1e-6 + 0.02 * x), z]).unwrap(), &[]);
    }
}

#[test]
fn bodies_that_are_near_but_apart_are_sound() {
    for shape in SHAPES {
        assert_kinds(&beside(&[&cube(shape, 2, [0.0; 3]), &cube(shape, 3, [1.0 + 1e-5, 0.1, 0.0])]), &[]);
    }
    for shape in PLANES_AND_SOLIDS {
        // They meet only along an edge or at a corner.
        assert_kinds(&beside(&[&cube(shape, 2, [0.0; 3]), &cube(shape, 2, [1.0, 1.0, 0.0])]), &[]);
    }
    for (shape, order) in [(Shape::Quadrilateral, 1), (Shape::Quadrilateral, 2), (Shape::Hexahedron, 2)] {
        let coatings = [1.0, 1.0002].map(|r| arc(shape, order, [r, r + 1e-4], [0.0, 3.0], 6));
        assert_kinds(&beside(&coatings.each_ref()), &[]);
    }
    let ring = merged(&[&arc(Shape::Triangle, 1, [1.0, 2.0], [0.0, TAU], 16)], |_| true);
    assert_kinds(&beside(&[&ring, &cube(Shape::Triangle, 2, [-0.5; 3])]), &[]);
}

#[test]
fn bodies_touch_whether_or_not_their_facets_match() {
    for shape in SHAPES {
        for (divisions, low) in [(2, [1.0, 0.0, 0.0]), (3, [1.0 + 1e-8, 0.0, 0.0]), (1, [1.0 - 1e-4, 0.9, 0.95])] {
            let mesh = beside(&[&cube(shape, 2, [0.0; 3]), &cube(shape, divisions, low)]);
            assert_kinds(&mesh, &[TouchingBodies]);
            assert!((mesh.defects().unwrap()[0].position[0] - 1.0).abs() < 2e-4);
        }
    }
    // No vertex of either bar lies on the other.
    let along = block(Shape::Hexahedron, [1; 3], [-5.0, 0.0, 0.0], [5.0, 1.0, 1.0]);
    let across = |z: f64| block(Shape::Hexahedron, [1; 3], [0.0, -5.0, z], [1.0, 5.0, z + 1.0]);
    assert_kinds(&beside(&[&along, &across(1.0)]), &[TouchingBodies]);
    assert_kinds(&beside(&[&along, &across(0.9)]), &[Overlap]);
}

#[test]
fn a_curved_interface_is_contact_or_a_crack_however_it_is_faceted() {
    for shape in PLANES_AND_SOLIDS {
        for (orders, counts) in
            [([1, 1], [3, 4]), ([1, 1], [17, 3]), ([1, 1], [3, 6]), ([2, 2], [3, 4]), ([2, 1], [5, 3])]
        {
            let radii = [[0.4, 1.0], [1.0, 2.5]];
            let [shaft, hub] = [0, 1].map(|k| arc(shape, orders[k], radii[k], [0.0, FRAC_PI_2], counts[k]));
            assert_kinds(&beside(&[&shaft, &hub]), &[TouchingBodies]);
            if orders[0] == orders[1] {
                let ligament = [0, 1].map(|k| arc(shape, orders[k], radii[k], [-0.5, 0.0], 2));
                assert_kinds(&merged(&[&shaft, &hub, &ligament[0], &ligament[1]], |x| x[1] < 1e-9), &[]);
            }
        }
    }
}

#[test]
fn a_slit_within_one_body_is_a_crack() {
    for shape in PLANES_AND_SOLIDS {
        for divisions in [[2, 2], [2, 3], [1, 4]] {
            let flank = |k: usize| block(shape, [divisions[k], 2, 2], [0.0, k as f64, 0.0], [1.0, k as f64 + 1.0, 1.0]);
            let ligament = block(shape, [2, 4, 2], [1.0, 0.0, 0.0], [2.0, 2.0, 1.0]);
            assert_kinds(&merged(&[&flank(0), &flank(1), &ligament], |x| x[0] > 0.99), &[]);
        }
    }
    // The front of this crack is a closed ring.
    let halves = [0.0, 1.0].map(|z| cube(Shape::Tetrahedron, 5, [0.0, 0.0, z]));
    assert_kinds(&merged(&halves.each_ref(), |[x, y, _]| (x - 0.5).abs().max((y - 0.5).abs()) > 0.2), &[]);
}

#[test]
fn overlaps_are_found_between_bodies_and_within_one() {
    for shape in SHAPES {
        let host = cube(shape, 6, [0.0; 3]);
        for low in [[0.0; 3], [0.5, 0.0, 0.0], [0.5; 3], [0.97, 0.3, 0.4]] {
            assert_kinds(&beside(&[&host, &cube(shape, 2, low)]), &[Overlap]);
        }
        let buried = beside(&[&host.perturbed(0.15, 2).unwrap(), &block(shape, [2; 3], [0.5; 3], [0.501; 3])]);
        assert_kinds(&buried, &[Overlap]);
        assert!((buried.defects().unwrap()[0].position[0] - 0.5005).abs() < 5e-4);
    }
    for shape in PLANES_AND_SOLIDS {
        assert_kinds(&arc(shape, 1, [1.0, 2.0], [0.0, TAU + 0.2], 12), &[Overlap]);
        assert_kinds(&arc(shape, 2, [1.0, 2.0], [0.0, TAU + 0.7], 24), &[Overlap]);
    }
    // The inner body has a concave side, where facets may stand proud. The host's boundary is nowhere near it.
    let host = block(Shape::Triangle, [5; 3], [-5.0; 3], [5.0; 3]);
    assert_kinds(&beside(&[&host, &arc(Shape::Triangle, 1, [1.0, 1.1], [0.0, 3.0], 6)]), &[Overlap]);
    let coatings = [0.0, 1.1].map(|from| arc(Shape::Hexahedron, 2, [1.0, 1.06], [from, from + 2.0], 4));
    assert_kinds(&beside(&coatings.each_ref()), &[Overlap]);
    // These triangles wind once and a quarter around the vertex that they all share.
    let rim = (0..6).map(|k| (f64::from(k) * 1.55).sin_cos()).map(|(y, x)| [x, y, 0.0]);
    let fan = MeshBuilder::new(Vec::from_iter(rim.chain([[0.0; 3]])));
    assert_kinds(
        &fan.cells(CellType::Tri3, Vec::from_iter((0..5).flat_map(|k| [6, k, k + 1]))).build().unwrap(),
        &[Overlap],
    );
}

#[test]
fn hanging_nodes_are_found_on_flat_and_curved_interfaces() {
    for shape in PLANES_AND_SOLIDS {
        for ratio in [2, 3] {
            let mesh = merged(&[&cube(shape, 2, [0.0; 3]), &cube(shape, 2 * ratio, [1.0, 0.0, 0.0])], |_| true);
            assert_kinds(&mesh, &[HangingNode]);
            let [x, y, z] = mesh.defects().unwrap()[0].position;
            assert!(x == 1.0 && (y % 0.5 != 0.0 || z % 0.5 != 0.0), "{x} {y} {z}");
        }
        // The fine cells join the coarse ones rightly on one side.
        let fine = block(shape, [2, 4, 2], [1.0, 0.0, 0.0], [2.0, 1.0, 1.0]);
        let lid = block(shape, [4, 2, 2], [0.0, 1.0, 0.0], [2.0, 2.0, 1.0]);
        assert_kinds(&merged(&[&cube(shape, 2, [0.0; 3]), &fine, &lid], |_| true), &[HangingNode]);
        for counts in [[4, 8], [8, 4]] {
            let [inner, outer] = [0, 1].map(|k| arc(shape, 1, [1.0 + k as f64, 2.0 + k as f64], [0.0, 1.5], counts[k]));
            assert_kinds(&merged(&[&inner, &outer], |_| true), &[HangingNode]);
        }
    }
}

#[test]
fn faces_on_the_same_vertices_must_match() {
    let tetrahedra = cube(Shape::Tetrahedron, 2, [1.0, 0.0, 0.0]);
    let mesh = merged(&[&cube(Shape::Hexahedron, 2, [0.0; 3]), &tetrahedra], |_| true);
    assert_kinds(&mesh, &[MismatchedFaces]);
    assert_kinds(&mesh.mapped(|[x, y, z]| [x + 0.8 * y * z, y, z]).unwrap(), &[MismatchedFaces]);
    // A quarter turn crosses the diagonals.
    let crossed = cube(Shape::Tetrahedron, 2, [0.0; 3]).mapped(|[x, y, z]| [x, 1.0 - z, y]).unwrap();
    assert_kinds(&merged(&[&crossed, &tetrahedra], |_| true), &[MismatchedFaces]);
    assert_kinds(
        &merged(&[&cube(Shape::Hexahedron, 2, [0.0; 3]), &cube(Shape::Pyramid, 2, [1.0, 0.0, 0.0])], |_| true),
        &[],
    );
}

#[test]
fn orders_may_differ_only_across_straight_facets() {
    for shape in PLANES_AND_SOLIDS {
        let curved = cube(shape, 2, [1.0, 0.0, 0.0]).with_geometry_order(2).unwrap();
        let mesh = merged(&[&cube(shape, 2, [0.0; 3]), &curved], |_| true);
        assert_kinds(&mesh, &[]);
        assert_kinds(&mesh.mapped(|[x, y, z]| [x + 0.2 * y * y, y, z]).unwrap(), &[MismatchedCurvature]);
    }
}

#[test]
fn surfaces_and_curves_in_space_are_checked_too() {
    let lifted = |mesh: &Mesh| mesh.mapped(|[x, y, _]| [x, y, 1.0]).unwrap();
    for shape in [Shape::Line, Shape::Triangle, Shape::Quadrilateral] {
        for (x, kinds) in [(1.001, &[][..]), (1.0, &[TouchingBodies]), (0.7, &[Overlap])] {
            assert_kinds(&lifted(&beside(&[&cube(shape, 2, [0.0; 3]), &cube(shape, 3, [x, 0.0, 0.0])])), kinds);
        }
        let sheet = cube(shape, 5, [0.0; 3]);
        assert_kinds(&beside(&[&sheet, &sheet.mapped(|[x, y, _]| [x, y, 1e-3]).unwrap()]), &[]);
        assert_kinds(&sheet.mapped(|[x, y, _]| [(5.0 * x).cos(), y, (5.0 * x).sin() + y * y]).unwrap(), &[]);
        assert_kinds(&sheet.mapped(|[x, y, _]| [(x - 0.4).abs() + 0.1 * x, y, 1.0]).unwrap(), &[Overlap]);
    }
}

#[test]
fn a_slanted_stack_of_thin_cells_is_searched_in_linear_time() {
    // Comparing all pairs would take hours.
    let stack = block(Shape::Hexahedron, [60_000, 1, 1], [0.0; 3], [1.0; 3]);
    assert_eq!(stack.mapped(|x| turned(x, 3)).unwrap().defects().unwrap(), []);
}

#[test]
fn a_fold_is_refused_in_a_large_mesh() {
    let grid = cube(Shape::Tetrahedron, 37, [0.0; 3]);
    let mut nodes = grid.nodes().to_vec();
    let moved = nodes.iter().position(|x| x.iter().all(|x| (x * 37.0 - 2.0).abs() < 1e-9)).unwrap();
    nodes[moved][0] += 1.6 / 37.0;
    // Each cell is listed with a positive volume, so none looks inside out.
    let upright = |cell: usize| {
        let &[a, b, c, d] = grid.cell(cell).1 else { unreachable!() };
        let [u, v, w] = [b, c, d].map(|n| [0, 1, 2].map(|k| nodes[n as usize][k] - nodes[a as usize][k]));
        let volume: f64 =
            (0..3).map(|k| u[k] * (v[(k + 1) % 3] * w[(k + 2) % 3] - v[(k + 2) % 3] * w[(k + 1) % 3])).sum();
        if volume > 0.0 { [a, b, c, d] } else { [b, a, c, d] }
    };
    let cells = Vec::from_iter((0..grid.cell_count()).flat_map(upright));
    let error = MeshBuilder::new(nodes).cells(CellType::Tet4, cells).build().unwrap_err();
    assert!(error.to_string().contains("folded over"), "{error}");
}

#[test]
fn a_fold_between_the_samples_of_a_cell_is_refused() {
    // The slope is (x - 1/4)² - 0.005, which is positive at every multiple of 1/6.
    let cell = crate::one_cell(CellType::Line4, |[x, ..]| [(x - 0.25).powi(3) / 3.0 - 0.005 * x, 0.0, 0.0]);
    assert!(cell.build().unwrap_err().to_string().contains("tangled"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn two_boxes_touch_or_overlap_as_their_intervals_do(
        shapes in [0..7_usize, 0..7],
        divisions in [[1..5_usize, 1..5, 1..5], [1..5, 1..5, 1..5]],
        low in [-4..6_i32, -2..5, -2..5],
        size in [1..5_i32, 1..5, 1..5],
    ) {
        let first = SHAPES[shapes[0]];
        let second = Some(SHAPES[shapes[1]]).filter(|other| other.dimension() == first.dimension()).unwrap_or(first);
        let high = [0, 1, 2].map(|k| low[k] + size[k]);
        let other = block(second, divisions[1], low.map(f64::from), high.map(f64::from));
        let mesh = beside(&[&block(first, divisions[0], [0.0; 3], [4.0; 3]), &other]);
        let mut common: Vec<_> = (0..first.dimension()).map(|k| high[k].min(4) - low[k].max(0)).collect();
        common.sort_unstable();
        let expected: &[_] = match common[..] {
            [(1..), ..] => &[Overlap],
            [0] | [0, (1..), ..] => &[TouchingBodies],
            _ => &[],
        };
        assert_kinds(&mesh, expected);
    }

    #[test]
    fn any_choice_of_cells_from_a_sound_mesh_is_sound(
        shape in 0..6_usize,
        order in 1..3_usize,
        seed in any::<u64>(),
        is_kept in prop::collection::vec(prop::bool::weighted(0.7), 61),
    ) {
        let grid = cube(PLANES_AND_SOLIDS[shape], 4, [1.0, 0.0, 0.0]).perturbed(0.15, seed).unwrap();
        let whole = bent(&grid, order);
        let kept = (0..whole.cell_count()).filter(|cell| is_kept[cell % 61]).map(|cell| whole.cell(cell));
        let mesh = kept.fold(MeshBuilder::new(whole.nodes()), |mesh, (cell_type, nodes)| mesh.cells(cell_type, nodes));
        prop_assert_eq!(mesh.build().unwrap().defects().unwrap(), []);
    }
}
