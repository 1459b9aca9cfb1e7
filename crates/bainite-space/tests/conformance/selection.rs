use bainite_element::Family::{Discontinuous, Lagrange, Nedelec, RaviartThomas};
use bainite_space::{Condensation, Constraints, Periodicity};
use bainite_sparse::Vector;
use bainite_testing::{devices, fresh_devices};

use super::*;

fn imposed(constraints: &Constraints, start: &Vector) -> Vector {
    let vector = start.duplicate().unwrap();
    Condensation::new(constraints, &0.0.into()).unwrap().impose(vector.values()).unwrap();
    vector
}

/// A vector that no smooth field has.
fn noise(space: &Space) -> Vector {
    Vector::from_host(space.device(), &(0..space.dofs()).map(|k| ((k * k) as f64).sin()).collect::<Vec<_>>()).unwrap()
}

/// Points inside the facets at a value of x.
fn points_at(x: f64, dimension: usize) -> Vec<Point> {
    (1..12)
        .map(|k| [x, 0.083 * f64::from(k), if dimension == 3 { (0.37 * f64::from(k)).fract() } else { 0.0 }])
        .collect()
}

fn values(space: &Space, u: Field<Vectorial>, vector: &Vector, points: &[Point]) -> Vec<Point> {
    space.values_at(u, vector, points).unwrap().into_iter().map(Option::unwrap).collect()
}

#[test]
fn a_set_is_fixed_with_its_rim_and_nothing_else() {
    for device in devices() {
        for shape in SHAPES {
            let mesh = grid(shape, 2).with_nodes_where("plane", |x| x[0] == 0.0).unwrap();
            let mesh = mesh.with_nodes_where("inner", |x| x[0] == 0.5).unwrap();
            let on_skin = |x: Point| x[..shape.dimension()].iter().any(|x| x.min(1.0 - x) < 1e-12);
            let mesh = mesh.with_nodes_where("skin", on_skin).unwrap();
            let (space, u) = scalar_space(&device, &mesh, Lagrange(if shape == Shape::Pyramid { 2 } else { 3 }));
            let (points, none) = (space.dof_points(u).unwrap(), Constraints::new(&space));
            let passing =
                |test: &dyn Fn(Point) -> bool| (0..points.len()).filter(|&k| test(points[k])).collect::<Vec<_>>();
            for (set, x) in [("left", 0.0), ("plane", 0.0), ("inner", 0.5)] {
                let fixed = none.clone().fix(u, set, 0.0).unwrap();
                assert_eq!(
                    fixed.constrained().unwrap(),
                    passing(&|point| (point[0] - x).abs() < 1e-12),
                    "{shape} {set}"
                );
            }
            for fixed in [none.clone().fix_boundary(u, 0.0), none.fix(u, "skin", 0.0)] {
                assert_eq!(fixed.unwrap().constrained().unwrap(), passing(&on_skin), "{shape}");
            }
        }
    }
}

#[test]
fn points_stay_apart_and_edges_are_whole() {
    let cube = MeshBuilder::new(Shape::Hexahedron.corners()).cells(CellType::Hex8, [0, 1, 2, 3, 4, 5, 6, 7]);
    let mesh =
        cube.point_set("pins", vec![0, 1]).edge_set("rails", [[0, 1], [3, 2]]).node_set("all", 0..8).build().unwrap();
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(3));
        for (set, count) in [("pins", 2), ("rails", 8), ("all", 64)] {
            assert_eq!(Constraints::new(&space).fix(u, set, 0.0).unwrap().constrained_count().unwrap(), count);
        }
    }
}

#[test]
fn components_take_their_values_and_the_later_call_holds() {
    for device in devices() {
        let (space, u) = vector_space(&device, &grid(Shape::Triangle, 2), Lagrange(2));
        let constraints = Constraints::new(&space).fix(u, "left", [1.0, 2.0]).unwrap();
        let constraints = constraints.fix(u, "right", |x: Point| [x[1], -x[1]]).unwrap();
        let constraints = constraints.fix_component(u, 1, "top", |x: Point| 5.0 + x[0]).unwrap();
        let points = [[0.0, 0.3, 0.0], [1.0, 0.3, 0.0], [0.5, 1.0, 0.0], [0.0, 1.0, 0.0]];
        let found = values(&space, u, &imposed(&constraints, &space.zeros().unwrap()), &points);
        assert_close(found.as_flattened(), &[1.0, 2.0, 0.0, 0.3, -0.3, 0.0, 0.0, 5.5, 0.0, 1.0, 5.0, 0.0], 1e-13);
        assert_eq!(constraints.constrained_count().unwrap(), 23);
    }
}

#[test]
fn vector_elements_fix_their_tangential_or_normal_part() {
    let linear = |[x, y, z]: Point| [1.0 + y, 2.0 - x + z + y, 3.0 + y];
    for device in devices() {
        for (shape, family) in
            MAIN_SHAPES.into_iter().flat_map(|shape| [(shape, Nedelec(2)), (shape, RaviartThomas(2))])
        {
            let ((space, u), dimension) = (vector_space(&device, &grid(shape, 2), family), shape.dimension());
            let constraints = match dimension {
                2 => Constraints::new(&space).fix(u, "left", move |x: Point| [linear(x)[0], linear(x)[1]]),
                _ => Constraints::new(&space).fix(u, "left", linear),
            };
            let (points, part) = (points_at(0.0, dimension), if family == Nedelec(2) { 1..dimension } else { 0..1 });
            let vector = imposed(&constraints.unwrap(), &noise(&space));
            for (value, &point) in values(&space, u, &vector, &points).iter().zip(&points) {
                assert_close(&value[part.clone()], &linear(point)[part.clone()], 1e-11);
            }
            if family == RaviartThomas(2) {
                let vector = imposed(&Constraints::new(&space).fix_normal(u, "left", 2.0).unwrap(), &noise(&space));
                values(&space, u, &vector, &points).iter().for_each(|value| assert_close(&value[..1], &[-2.0], 1e-11));
            }
        }
    }
}

#[test]
fn every_family_repeats_across_a_period() {
    for device in devices() {
        for shape in MAIN_SHAPES {
            let (mesh, dimension) = (grid(shape, 2), shape.dimension());
            for (family, part) in [(Lagrange(3), 0..dimension), (Nedelec(3), 1..dimension), (RaviartThomas(2), 0..1)] {
                let (space, u) = vector_space(&device, &mesh, family);
                let jump = &[0.5, -1.0, 2.0][..dimension];
                let how = Periodicity::from(|[x, y, z]: Point| [x + 1.0, y, z]).with_jump(jump);
                let vector =
                    imposed(&Constraints::new(&space).periodic(u, "left", "right", how).unwrap(), &noise(&space));
                let [left, right] = [0.0, 1.0].map(|x| values(&space, u, &vector, &points_at(x, dimension)));
                for (left, right) in left.iter().zip(right) {
                    part.clone().for_each(|c| assert_close(&[right[c] - left[c]], &[jump[c]], 1e-10));
                }
            }
        }
    }
}

#[test]
fn vectors_turn_with_a_sector() {
    for device in devices() {
        let (space, u) = vector_space(&device, &grid(Shape::Triangle, 2), Lagrange(2));
        let quarter = Periodicity::rotation([0.0; 3], [0.0, 0.0, 1.0], std::f64::consts::FRAC_PI_2);
        let vector = imposed(&Constraints::new(&space).periodic(u, "bottom", "left", quarter).unwrap(), &noise(&space));
        let found = values(&space, u, &vector, &[[0.6, 0.0, 0.0], [0.0, 0.6, 0.0], [0.0; 3]]);
        assert!(found[0][0].abs() > 1e-3);
        assert_close(&found[1], &[-found[0][1], found[0][0], 0.0], 1e-13);
        assert_close(&found[2], &[0.0; 3], 1e-13);
    }
}

#[test]
fn fixing_a_side_downloads_in_proportion_to_it() {
    for device in fresh_devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Quadrilateral, 150).build().unwrap(), Lagrange(2));
        let before = device.counters().downloaded_bytes;
        assert_eq!(Constraints::new(&space).fix(u, "left", 0.0).unwrap().constrained_count().unwrap(), 301);
        assert!(device.counters().downloaded_bytes - before < 150 * 100);
    }
}

#[test]
fn mistakes_are_named() {
    let (device, mesh) = (&devices()[0], grid(Shape::Triangle, 2).with_facet_set("empty", []).unwrap());
    let (space, u) = vector_space(device, &mesh, Lagrange(1));
    let none = || Constraints::new(&space);
    assert_eq!(none().fix(u, "empty", 0.0).unwrap().constrained_count().unwrap(), 0);
    assert_fails(none().fix(u, "lfet", 0.0), "no set named \"lfet\"");
    assert_fails(none().fix(u, "left", [0.0; 3]), "3 components");
    assert_fails(none().fix_component(u, 2, "left", 0.0), "no component 2");
    assert_fails(none().fix_normal(u, "left", 0.0), "Raviart–Thomas");
    assert_fails(none().periodic(u, "left", "right", [0.9, 0.0]), "not periodic");
    assert_fails(none().periodic(u, "left", "right", |_: Point| [f64::NAN; 3]), "not periodic");
    let (flux, q) = vector_space(device, &mesh, RaviartThomas(1));
    assert_fails(none().fix(q, "left", 0.0), "another space");
    assert_fails(Constraints::new(&flux).fix(q, "left", 1.0), "other than zero");
    let (constants, p) = scalar_space(device, &mesh, Discontinuous(0));
    assert_fails(Constraints::new(&constants).fix(p, "left", 0.0), "no unknown on the set \"left\"");
}
