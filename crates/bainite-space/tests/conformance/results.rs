use bainite_element::Family::{Discontinuous, Lagrange, Nedelec, RaviartThomas, Serendipity};
use bainite_space::Constraints;
use bainite_sparse::Vector;
use bainite_testing::devices;

use super::*;

fn linear([x, y, z]: Point) -> Point {
    [1.0 + 2.0 * x - y + z, 3.0 * y + x - z, z - 2.0 * x + 0.5 * y]
}

const SLOPES: [Point; 3] = [[2.0, -1.0, 1.0], [1.0, 3.0, -1.0], [-2.0, 0.5, 1.0]];

fn interpolate_linear(space: &Space, u: Field<Vectorial>) -> Vector {
    let mut vector = space.zeros().unwrap();
    let done = match space.mesh().space_dimension() {
        1 => space.interpolate(u, |x: Point| [linear(x)[0]], &mut vector),
        2 => space.interpolate(u, |x: Point| [linear(x)[0], linear(x)[1]], &mut vector),
        _ => space.interpolate(u, linear, &mut vector),
    };
    done.map(|()| vector).unwrap()
}

/// A point in every cell, and every node.
fn probes(mesh: &Mesh) -> Vec<Point> {
    let inside = |(cell_type, nodes): (CellType, &[u32])| {
        place(mesh, cell_type, nodes, cell_type.shape().centroid().map(|x| 0.8 * x))
    };
    (0..mesh.cell_count()).map(|cell| inside(mesh.cell(cell))).chain(mesh.nodes().iter().copied()).collect()
}

fn assert_holds_linear_fields(device: &Device, mesh: &Mesh, family: Family) {
    let ((space, u), dimension, points) = (vector_space(device, mesh, family), mesh.dimension(), probes(mesh));
    let vector = interpolate_linear(&space, u);
    let (values, gradients) =
        (space.values_at(u, &vector, &points).unwrap(), space.gradients_at(u, &vector, &points).unwrap());
    for (k, &point) in points.iter().enumerate() {
        assert_close(&values[k].expect("the point is inside")[..dimension], &linear(point)[..dimension], 1e-10);
        (0..dimension)
            .for_each(|c| assert_close(&gradients[k].unwrap()[c][..dimension], &SLOPES[c][..dimension], 1e-7));
    }
    for (value, &node) in space.node_values(u, &vector).unwrap().iter().zip(mesh.nodes()) {
        assert_close(&value[..dimension], &linear(node)[..dimension], 1e-10);
    }
    assert_eq!(space.value_at(u, &vector, points[0]).ok(), values[0]);
    assert!(space.value_at(u, &vector, [-1.0, 0.0, 0.0]).unwrap_err().to_string().contains("no cell at [-1.0, 0.0"));
    assert_eq!(space.values_at(u, &vector, &[[-0.01, 0.5, 0.0], [0.5, 0.5, -0.01], [f64::NAN; 3]]).unwrap(), [None; 3]);
}

#[test]
fn nodal_families_hold_linear_fields() {
    let curved = grid(Shape::Triangle, 3)
        .with_geometry_order(2)
        .unwrap()
        .mapped(|[x, y, _]| [x + 0.2 * y * y, y + 0.3 * x * x, 0.0]);
    for mesh in SHAPES.map(|shape| rough_grid(shape, 2)).into_iter().chain([mixed_mesh(), curved.unwrap()]) {
        for device in devices() {
            for family in [Lagrange(2), Serendipity(2), Discontinuous(2)] {
                assert_holds_linear_fields(&device, &mesh, family);
            }
        }
    }
}

/// Each unknown is set from one cell and read from all, so this fails unless they agree on its order and sign.
#[test]
fn vector_families_hold_linear_fields() {
    for device in devices() {
        for shape in MAIN_SHAPES {
            for order in 2..=3 {
                // A linear field lies in these spaces on distorted quadrilaterals only from order 3.
                let is_rough = shape.is_simplex() || shape == Shape::Quadrilateral && order == 3;
                let mesh = if is_rough { rough_grid(shape, 2) } else { grid(shape, 2) };
                assert_holds_linear_fields(&device, &mesh, Nedelec(order));
                assert_holds_linear_fields(&device, &mesh, RaviartThomas(order));
            }
        }
    }
}

#[test]
fn a_surface_has_values_only_on_it() {
    let mesh = grid(Shape::Triangle, 3).mapped(|[x, y, _]| [x, y, x]).unwrap();
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1));
        let (mut vector, points) = (space.zeros().unwrap(), [[0.4, 0.3, 0.4], [0.4, 0.3, 0.45]]);
        space.interpolate(u, |x: Point| 2.0 * x[0], &mut vector).unwrap();
        let gradients = space.gradients_at(u, &vector, &points).unwrap();
        assert_close(&gradients[0].unwrap(), &[1.0, 0.0, 1.0], 1e-13);
        assert_eq!(gradients[1], None);
    }
}

#[test]
fn unknowns_are_found_by_node_and_by_point() {
    for device in devices() {
        let (space, u) = vector_space(&device, &grid(Shape::Tetrahedron, 2), Lagrange(2));
        let points = space.dof_points(u).unwrap();
        for (node, &point) in space.mesh().nodes().iter().enumerate() {
            let dof = space.dof_at_node(u, node, 2).unwrap();
            assert_eq!((points[dof], dof % 3), (point, 2));
        }
        assert_eq!(points[space.dof_at_point(u, [0.25, 0.5, 1.0], 0).unwrap()], [0.25, 0.5, 1.0]);
        assert_fails(space.dof_at_point(u, [0.26, 0.5, 1.0], 0), "There is one at [0.25, 0.5, 1.0]");
        assert_fails(space.dof_at_point(u, [2.0; 3], 0), "outside");
    }
}

#[test]
fn rigid_motions_have_no_strain_and_are_independent() {
    for device in devices() {
        for (shape, order, count) in [(Shape::Triangle, 1, 3), (Shape::Hexahedron, 1, 6), (Shape::Tetrahedron, 2, 6)] {
            let (space, u) = vector_space(&device, &rough_grid(shape, 2), Lagrange(order));
            let (mut motions, points) =
                (space.hints(&Constraints::new(&space)).near_null_space().unwrap(), probes(&space.mesh()));
            assert_eq!(motions.len(), count);
            for gradient in motions.iter().flat_map(|motion| space.gradients_at(u, motion, &points).unwrap()) {
                let g = gradient.unwrap();
                assert!((0..9).all(|k| (g[k / 3][k % 3] + g[k % 3][k / 3]).abs() < 1e-12));
            }
            while let Some(last) = motions.pop() {
                let square = last.dot(&last).unwrap();
                assert!(square > 0.1);
                motions
                    .iter_mut()
                    .for_each(|motion| motion.add_scaled(-motion.dot(&last).unwrap() / square, &last).unwrap());
            }
        }
    }
}

#[test]
fn the_prolongation_takes_rigid_motions_to_rigid_motions() {
    let part = rough_grid(Shape::Quadrilateral, 3).with_cells_where("part", |x| x[0] > 0.3).unwrap();
    let cases = [(rough_grid(Shape::Tetrahedron, 2), 3, false), (mixed_mesh(), 2, false), (part, 3, true)];
    for device in devices() {
        for (mesh, order, has_pressure) in &cases {
            let mut builder = Space::builder(mesh);
            let u = builder.vector("u", Lagrange(*order));
            if *has_pressure {
                builder.restrict(u, "part").scalar("p", Lagrange(1));
            }
            let space = builder.build(&device).unwrap();
            let hints = space.hints(&Constraints::new(&space));
            let prolongation = hints.lower_order().unwrap().unwrap();
            let (coarse, host) = (prolongation.hints().unwrap(), prolongation.to_host().unwrap());
            assert!(coarse.lower_order().unwrap().is_none());
            assert!(host.starts().windows(2).all(|row| host.indices()[row[0] as usize..row[1] as usize].is_sorted()));
            let (lower, higher) = (coarse.near_null_space().unwrap(), hints.near_null_space().unwrap());
            assert_eq!(lower.len(), if *has_pressure { 4 } else { 6 });
            for (lower, higher) in lower.iter().zip(higher) {
                assert_close(&host.multiply(&lower.to_host().unwrap()).unwrap(), &higher.to_host().unwrap(), 1e-13);
            }
        }
    }
}
