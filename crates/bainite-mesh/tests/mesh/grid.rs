use bainite_element::Shape;
use bainite_error::ErrorKind;
use bainite_mesh::{Facet, Grid, Mesh};

use crate::SHAPES;

const SIDES: [&str; 6] = ["left", "right", "bottom", "top", "front", "back"];

/// Checks that the sides of the unit box lie where they are named, and that the mesh conforms.
pub fn assert_fills_unit_box(mesh: &Mesh) {
    let mut on_sides = Vec::new();
    for (side, name) in SIDES.iter().enumerate().take(2 * mesh.dimension()) {
        for &facet in mesh.facet_set(name).unwrap() {
            let offset = |node: u32| mesh.nodes()[node as usize][side / 2] - (side % 2) as f64;
            assert!(mesh.facet_nodes(facet).all(|node| offset(node).abs() < 1e-14), "{mesh:?} {name}");
            on_sides.push(facet);
        }
    }
    on_sides.sort();
    assert_eq!(on_sides, mesh.boundary_facets(), "{mesh:?}");
    let sides: usize = (0..mesh.cell_count()).map(|cell| mesh.cell(cell).0.shape().facets().len()).sum();
    assert_eq!(sides, on_sides.len() + 2 * mesh.interior_facets().len());
    let sorted_nodes = |facet: Facet| mesh.facet_nodes(facet).collect::<std::collections::BTreeSet<_>>();
    assert!(mesh.interior_facets().iter().all(|&[a, b]| a.cell < b.cell && sorted_nodes(a) == sorted_nodes(b)));
    mesh.with_nodes(mesh.nodes()).expect("every cell is positively oriented");
}

#[test]
fn grids_conform_however_they_are_perturbed_and_shuffled() {
    for (shape, per_cube) in SHAPES.into_iter().zip([1, 2, 1, 6, 1, 2, 6]) {
        let divisions = &[5, 4, 6][..shape.dimension()];
        let mesh = Grid::with_divisions(shape, divisions).build().unwrap();
        assert_eq!(mesh.cell_count(), per_cube * divisions.iter().product::<usize>());
        assert_fills_unit_box(&mesh);
        for seed in 0..4 {
            let moved = mesh.perturbed(0.15, seed).unwrap();
            assert_ne!(moved.nodes(), mesh.nodes());
            assert_fills_unit_box(&moved.shuffled(seed));
        }
    }
}

#[test]
fn a_grid_ends_exactly_at_its_corners() {
    let mesh = Grid::new(Shape::Triangle, 7).spanning([-0.1, 0.3], [0.7, 1.1]).build().unwrap();
    assert_eq!(mesh.bounds(), [[-0.1, 0.3, 0.0], [0.7, 1.1, 0.0]]);
    assert_eq!((mesh.dimension(), mesh.space_dimension()), (2, 2));
}

#[test]
fn impossible_grids_are_errors() {
    let kind = |grid: Grid| grid.build().unwrap_err().kind();
    assert_eq!(kind(Grid::new(Shape::Tetrahedron, 900)), ErrorKind::TooLarge);
    assert_eq!(kind(Grid::new(Shape::Quadrilateral, 65_535)), ErrorKind::TooLarge);
    assert_eq!(kind(Grid::new(Shape::Hexahedron, usize::MAX)), ErrorKind::TooLarge);
    assert_eq!(kind(Grid::new(Shape::Line, 0)), ErrorKind::Invalid);
    assert_eq!(kind(Grid::new(Shape::Point, 1)), ErrorKind::Invalid);
    assert_eq!(kind(Grid::with_divisions(Shape::Wedge, [2, 2])), ErrorKind::Invalid);
    assert_eq!(kind(Grid::new(Shape::Line, 2).spanning([1.0], [f64::NAN])), ErrorKind::Invalid);
    assert_eq!(kind(Grid::new(Shape::Line, 100).spanning([1e16], [1e16 + 2.0])), ErrorKind::Invalid);
}

#[test]
fn a_motion_pairs_points_that_differ_only_by_rounding() {
    let angle = std::f64::consts::FRAC_PI_2;
    let turn = bainite_mesh::Motion::Rotation { centre: [1.0, 0.0, 0.0], axis: [0.0, 0.0, 1.0], angle };
    let sources = [[2.0, 0.0, 0.0], [3.0, 0.0, 0.5], [4.0, 0.0, 0.0]];
    let targets = [[1.0, 3.01, 0.0], [1.0, 2.000001, 0.5], [1.0, 1.0, 0.0]];
    assert_eq!(turn.partners(&sources, &targets), [Some(2), Some(1), None]);
}
