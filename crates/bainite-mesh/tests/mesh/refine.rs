use bainite_element::{CellType, Shape};
use bainite_mesh::{Grid, Mesh};

use crate::grid::assert_fills_unit_box;
use crate::{SHAPES, assert_close, one_cell};

#[test]
fn refinement_conforms_and_keeps_sets() {
    for shape in SHAPES {
        for order in 1..=if shape == Shape::Pyramid { 2 } else { 3 } {
            let mesh = Grid::new(shape, 2).build().unwrap().with_cells_where("half", |x| x[0] < 0.5).unwrap();
            let mesh = mesh.with_geometry_order(order).unwrap().shuffled(order as u64);
            let fine = mesh.refined().unwrap();
            assert_fills_unit_box(&fine);
            assert_close(fine.measure(), 1.0);
            assert_eq!(&fine.nodes()[..mesh.nodes().len()], mesh.nodes());
            if shape != Shape::Pyramid {
                assert_eq!(fine.nodes().len(), (4 * order + 1).pow(shape.dimension() as u32), "{shape} {order}");
            }
            let in_half = (0..fine.cell_count() as u32).filter(|&cell| fine.cell_centre(cell as usize)[0] < 0.5);
            assert_eq!(fine.cell_set("half").unwrap(), in_half.collect::<Vec<_>>());
            assert_fills_unit_box(&mesh.perturbed(0.1, 1).unwrap().refined().unwrap());
        }
    }
}

#[test]
fn curved_cells_keep_their_shape() {
    for &cell_type in CellType::ALL.iter().filter(|cell_type| cell_type.order() > 1) {
        let mesh =
            one_cell(cell_type, |[x, y, z]| [x + 0.3 * x * x + 0.1 * y * z, y + 0.2 * x * y, z]).build().unwrap();
        assert_close(mesh.refined().unwrap().refined().unwrap().measure(), mesh.measure());
    }
    let arc = |[x, y, _]: [f64; 3]| [x.cos(), x.sin(), y];
    let shell =
        Grid::new(Shape::Quadrilateral, 4).build().unwrap().with_geometry_order(3).unwrap().mapped(arc).unwrap();
    assert!((shell.measure() - 1.0).abs() < 1e-5 && shell.space_dimension() == 3);
    assert_close(shell.refined().unwrap().measure(), shell.measure());
}

#[test]
fn tetrahedra_do_not_flatten_under_repeated_refinement() {
    let once = Grid::new(Shape::Tetrahedron, 1).build().unwrap().shuffled(3).refined().unwrap();
    assert!(once.refined().unwrap().refined().unwrap().quality().min > 0.99 * once.quality().min);
}

#[test]
fn node_and_edge_sets_cover_what_they_did() {
    let passing = |mesh: &Mesh, test: fn([f64; 3]) -> bool| {
        (0..mesh.nodes().len() as u32).filter(|&node| test(mesh.nodes()[node as usize])).collect::<Vec<_>>()
    };
    let tests: [fn([f64; 3]) -> bool; 3] =
        [|x| x[..2].iter().any(|&x| x == 0.0 || x == 1.0), |x| x[0] == 0.5, |_| true];
    for test in tests {
        let mesh =
            Grid::new(Shape::Triangle, 2).build().unwrap().with_nodes_where("a", test).unwrap().refined().unwrap();
        assert_eq!(mesh.node_set("a").unwrap(), passing(&mesh, test));
    }
    let mesh =
        one_cell(CellType::Tet10, |x| x).edge_set("axis", [[0, 1, 4]]).point_set("ends", vec![0, 1]).build().unwrap();
    let fine = mesh.refined().unwrap().refined().unwrap();
    assert_eq!(fine.node_set("axis").unwrap(), passing(&fine, |x| x[1] == 0.0 && x[2] == 0.0));
    assert_eq!((fine.edge_set("axis").unwrap().len(), fine.node_set("ends").unwrap()), (4, &[0, 1][..]));
}
