use bainite_backend::Precision;
use bainite_element::Family::{Discontinuous, Lagrange, Nedelec, RaviartThomas, Serendipity};
use bainite_testing::{all_devices, devices, devices_in};

use super::*;

/// Every cell puts each of its unknowns at the same point as the others do, and no two unknowns share one.
fn assert_conforming(space: &Space, field: Field<Scalar>, family: Family) {
    let (mesh, points) = (space.mesh(), space.dof_points(field).unwrap());
    let mut is_used = vec![false; points.len()];
    for cell in 0..mesh.cell_count() {
        let (cell_type, nodes) = mesh.cell(cell);
        let element = bainite_element::Element::new(cell_type.shape(), family).unwrap();
        for (dof, &point) in space.cell_dofs(field, cell).unwrap().into_iter().zip(element.points()) {
            assert_close(&points[dof], &place(&mesh, cell_type, nodes, point), 1e-12);
            is_used[dof] = true;
        }
    }
    assert!(is_used.iter().all(|&is_used| is_used));
    let distinct: std::collections::BTreeSet<_> =
        points.iter().map(|x| x.map(|x| (x * 1e7 + 0.3).floor() as i64)).collect();
    assert_eq!(distinct.len(), points.len());
}

#[test]
fn lagrange_unknowns_fill_a_lattice_on_every_shape() {
    for device in devices() {
        for shape in SHAPES {
            for order in 1..=if shape == Shape::Pyramid { 2 } else { 4 } {
                let (space, u) = scalar_space(&device, &rough_grid(shape, 2), Lagrange(order));
                let inside_cubes = if shape == Shape::Pyramid { 8 * [1, 8][order - 1] } else { 0 };
                assert_eq!(
                    space.dofs(),
                    (2 * order + 1).pow(shape.dimension() as u32) + inside_cubes,
                    "{shape} {order}"
                );
                assert_conforming(&space, u, Lagrange(order));
            }
        }
    }
}

#[test]
fn mixed_and_curved_cells_agree() {
    for device in devices() {
        let (space, u) = scalar_space(&device, &mixed_mesh().shuffled(1), Lagrange(2));
        assert_conforming(&space, u, Lagrange(2));
        for (shape, order) in [(Shape::Line, 3), (Shape::Triangle, 3), (Shape::Tetrahedron, 2), (Shape::Hexahedron, 2)]
        {
            let curved = grid(shape, 2).with_geometry_order(order).unwrap().shuffled(2);
            let curved = curved.mapped(|[x, y, z]| [x + 0.1 * (y * y + x * x), y * (1.0 + 0.1 * x * x), z]).unwrap();
            for family in [Lagrange(1), Lagrange(3)] {
                let (space, u) = scalar_space(&device, &curved, family);
                assert_conforming(&space, u, family);
            }
        }
    }
}

#[test]
fn other_families_have_the_counts_of_their_entities() {
    // The vertices, edges, faces and cells of two divisions a side.
    let cases = [
        (Shape::Triangle, [9, 16, 8, 0], [[0, 2, 2, 0], [0, 2, 2, 0]]),
        (Shape::Quadrilateral, [9, 12, 4, 0], [[0, 2, 4, 0], [0, 2, 4, 0]]),
        (Shape::Tetrahedron, [27, 98, 120, 48], [[0, 2, 2, 0], [0, 0, 3, 3]]),
        (Shape::Hexahedron, [27, 54, 36, 8], [[0, 2, 4, 6], [0, 0, 4, 12]]),
    ];
    for device in devices() {
        for (shape, entities, [nedelec, raviart_thomas]) in cases {
            let (mesh, count) =
                (grid(shape, 2), |each: [usize; 4]| (0..4).map(|d| each[d] * entities[d]).sum::<usize>());
            assert_eq!(vector_space(&device, &mesh, Nedelec(2)).0.dofs(), count(nedelec));
            assert_eq!(vector_space(&device, &mesh, RaviartThomas(2)).0.dofs(), count(raviart_thomas));
            assert_eq!(scalar_space(&device, &mesh, Serendipity(2)).0.dofs(), count([1, 1, 0, 0]));
            assert_eq!(
                scalar_space(&device, &mesh, Discontinuous(1)).0.dofs(),
                mesh.cell_count() * shape.corners().len()
            );
        }
    }
}

#[test]
fn two_cells_share_a_face_in_every_orientation() {
    let cubic = |[x, y, z]: Point| x.powi(3) + 2.0 * y * y * z - x * y * z;
    let tetrahedra = [Shape::Tetrahedron.corners(), &[[1.0, 1.0, 1.0]]].concat();
    let cubes = [Shape::Hexahedron.corners(), &[[2., 0., 0.], [2., 1., 0.], [2., 0., 1.], [2., 1., 1.]]].concat();
    let cases: [(_, _, &[u32], &[_]); 2] = [
        (CellType::Tet4, tetrahedra, &[1, 2, 3, 4], &[(3, 30), (4, 55)]),
        (CellType::Hex8, cubes, &[1, 8, 9, 2, 5, 10, 11, 6], &[(3, 112)]),
    ];
    for device in devices() {
        for (cell_type, nodes, second, counts) in &cases {
            for symmetry in cell_type.shape().symmetries() {
                let cells: Vec<_> =
                    (0..second.len() as u32).chain(symmetry.iter().map(|&k| second[usize::from(k)])).collect();
                let mesh = MeshBuilder::new(nodes.clone()).cells(*cell_type, cells).build().unwrap();
                for &(order, count) in *counts {
                    let (space, u) = scalar_space(&device, &mesh, Lagrange(order));
                    assert_eq!(space.dofs(), count);
                    assert_conforming(&space, u, Lagrange(order));
                    let (mut vector, points) = (space.zeros().unwrap(), [0, 1].map(|cell| mesh.cell_centre(cell)));
                    space.interpolate(u, cubic, &mut vector).unwrap();
                    let values: Vec<_> = space.values_at(u, &vector, &points).unwrap().into_iter().flatten().collect();
                    assert_close(&values, &points.map(cubic), 1e-12);
                }
            }
        }
    }
}

#[test]
fn the_numbering_ignores_the_device_and_the_other_fields() {
    let mesh = rough_grid(Shape::Tetrahedron, 5);
    let mut seen = Vec::new();
    for device in all_devices() {
        let (alone, _) = scalar_space(&device, &mesh, Lagrange(3));
        let mut builder = Space::builder(&mesh);
        let (mean, v, u) = (builder.global("mean"), builder.vector("v", Lagrange(1)), builder.scalar("u", Lagrange(3)));
        let space = builder.build(&device).unwrap();
        assert_eq!(space.field_range(v).unwrap(), 0..648);
        assert_eq!(space.field_range(u).unwrap(), 648..648 + 4096);
        assert_eq!(space.field_range(mean).unwrap(), 4744..4745);
        assert_eq!(space.cell_dofs(mean, 3).unwrap(), [4744]);
        assert!(space.shares_cells(&alone) && space.block_size() == 1);
        let group = &space.groups()[0];
        assert!(group.fields[1].as_ref().unwrap().functions.is(&group.nodes));
        for field in [&alone.groups()[0].fields[0], &group.fields[2]] {
            seen.push((group.user_cells.to_host().unwrap(), field.as_ref().unwrap().functions.to_host().unwrap()));
        }
    }
    assert!(seen.iter().all(|numbering| *numbering == seen[0]));
}

#[test]
fn a_range_of_unknowns_touches_few_cells() {
    let square = Grid::new(Shape::Quadrilateral, 50);
    let meshes = [
        square.build(),
        square.clone().spanning([0.0, 0.0], [1.0, 1e-4]).build(),
        Grid::with_divisions(Shape::Quadrilateral, [250, 10]).spanning([0.0, 0.0], [25.0, 1.0]).build(),
        square.build().unwrap().mapped(|x| x.map(|x| x * x)),
    ];
    for (device, mesh) in devices().iter().flat_map(|device| meshes.iter().map(move |mesh| (device, mesh))) {
        let (space, _) = scalar_space(device, &mesh.as_ref().unwrap().shuffled(1), Lagrange(2));
        let functions = space.groups()[0].fields[0].as_ref().unwrap().functions.to_host().unwrap();
        let ranges = |cell: &[u32]| cell.iter().map(|k| k / 256).collect::<std::collections::BTreeSet<_>>().len();
        // Squares of 8 by 8 cells give 1.27, and rows of cells over 2.
        let mean = functions.chunks(9).map(ranges).sum::<usize>() as f64 / 2500.0;
        assert!(mean < 1.5, "a cell lies in {mean} ranges");
    }
}

#[test]
fn an_unused_node_has_no_unknown() {
    let nodes = [[0.3, 0.6, 0.], [0., 0., 0.], [1., 0., 0.], [1., 1., 0.], [0., 1., 0.]];
    let mesh = MeshBuilder::new(nodes).cells(CellType::Tri3, [1, 2, 3, 1, 3, 4]).build().unwrap();
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1));
        let mut vector = space.zeros().unwrap();
        space.interpolate(u, |x: Point| x[0] + 2.0 * x[1], &mut vector).unwrap();
        let values = space.node_values(u, &vector).unwrap();
        assert!(space.dofs() == 4 && values[0].is_nan());
        assert_eq!(values[1..], [0.0, 1.0, 3.0, 2.0]);
        assert_fails(space.dof_at_node(u, 0, 0), "no unknown at node 0");
    }
}

#[test]
fn a_field_lives_on_part_of_the_mesh() {
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [3, 1]).build().unwrap().with_cell_set("last", [2]).unwrap();
    let mixed = mixed_mesh().with_cell_set("prisms", [0, 1, 4]).unwrap();
    for device in devices() {
        for (mesh, set, order, count, absent) in
            [(&mesh, "last", 1, 4, 0), (&mesh, "last", 3, 16, 1), (&mixed, "prisms", 3, 112, 2)]
        {
            let mut builder = Space::builder(mesh);
            let u = builder.scalar("u", Lagrange(order));
            let space = builder.restrict(u, set).build(&device).unwrap();
            assert_eq!(space.dofs(), count);
            assert!(space.cell_dofs(u, absent).unwrap().is_empty());
            assert_conforming_where_present(&space, u);
        }
    }
}

fn assert_conforming_where_present(space: &Space, field: Field<Scalar>) {
    let mut all: Vec<_> =
        (0..space.mesh().cell_count()).flat_map(|cell| space.cell_dofs(field, cell).unwrap()).collect();
    all.sort_unstable();
    all.dedup();
    assert_eq!(all, (0..space.dofs()).collect::<Vec<_>>());
}

#[test]
fn thousands_of_cells_meet_at_a_vertex() {
    const N: u32 = 4096;
    let rim = (0..N).map(|k| (std::f64::consts::TAU * f64::from(k) / f64::from(N)).sin_cos()).map(|(y, x)| [x, y, 0.0]);
    let cells: Vec<_> = (0..N).flat_map(|k| [N, k, (k + 1) % N]).collect();
    let mesh =
        MeshBuilder::new(rim.chain([[0.0; 3]]).collect::<Vec<_>>()).cells(CellType::Tri3, cells).build().unwrap();
    for device in devices() {
        assert_eq!(scalar_space(&device, &mesh, Lagrange(2)).0.dofs(), 3 * N as usize + 1);
    }
}

#[test]
fn single_precision_keeps_differences_far_from_the_origin() {
    const C: f64 = 100000.003;
    let nodes = [[C, C, 0.0], [C + 0.01, C, 0.0], [C, C + 0.01, 0.0]];
    let mesh = MeshBuilder::new(nodes).cells(CellType::Tri3, [0, 1, 2]).build().unwrap();
    for device in devices_in(Precision::F32) {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1));
        let coordinates = space.coordinates();
        let (high, low) = (coordinates.high.to_host().unwrap(), coordinates.low.as_ref().unwrap().to_host().unwrap());
        for (rank, point) in space.dof_points(u).unwrap().iter().enumerate() {
            assert_close(&[0, 1].map(|axis| high[2 * rank + axis] + low[2 * rank + axis]), &point[..2], 1e-9);
        }
    }
}

#[test]
fn moving_the_nodes_keeps_the_numbering_and_other_spaces() {
    let mesh = rough_grid(Shape::Triangle, 4);
    let turned: Vec<_> = mesh.nodes().iter().map(|&[x, y, z]| [-2.0 * y, x, z]).collect();
    for device in devices() {
        let ((space, _), (other, _)) =
            (scalar_space(&device, &mesh, Lagrange(2)), scalar_space(&device, &mesh, Lagrange(1)));
        let before = space.coordinates().high.to_host().unwrap();
        let mirrored: Vec<_> = mesh.nodes().iter().map(|&[x, y, z]| [-x, y, z]).collect();
        assert_fails(space.move_nodes(&mirrored), "inside out");
        assert_fails(
            space.move_nodes(&mesh.nodes().iter().map(|&[x, y, _]| [x, y, x]).collect::<Vec<_>>()),
            "3 dimensions",
        );
        space.move_nodes(&turned).unwrap();
        let expected: Vec<_> = before.chunks(2).flat_map(|x| [-2.0 * x[1], x[0]]).collect();
        assert_eq!(space.coordinates().high.to_host().unwrap(), expected);
        assert_eq!(other.coordinates().high.to_host().unwrap(), before);
        assert!(scalar_space(&device, &space.mesh(), Lagrange(1)).0.shares_cells(&space));
    }
}

#[test]
fn mistakes_are_named() {
    let (device, mesh) = (&devices()[0], grid(Shape::Triangle, 2));
    let build = |declare: fn(&mut bainite_space::SpaceBuilder)| {
        let mut builder = Space::builder(&mesh);
        declare(&mut builder);
        builder.build(device)
    };
    assert_fails(build(|b| _ = [b.scalar("u", Lagrange(1)), b.global("u")]), "two fields are named \"u\"");
    assert_fails(build(|b| _ = b.scalar("u", Lagrange(9))), "order 9");
    assert_fails(build(|b| _ = b.scalar("u", Nedelec(1))), "`vector`");
    let misspelt = |b: &mut bainite_space::SpaceBuilder| {
        let u = b.scalar("u", Lagrange(1));
        b.restrict(u, "stel");
    };
    assert_fails(build(misspelt), "no set named \"stel\"");
    let ((space, u), (_, foreign)) =
        (scalar_space(device, &mesh, Lagrange(1)), scalar_space(device, &mesh, Lagrange(1)));
    assert_fails(space.field_range(foreign), "another space");
    assert_fails(space.cell_dofs(u, 8), "no cell 8");
}
