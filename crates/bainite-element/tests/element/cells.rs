use bainite_element::{CellType, Quadrature, Shape};

use crate::{Point, determinant, distance, dot, map, sample};

fn pick(nodes: &[Point], indices: &[u8]) -> Vec<Point> {
    indices.iter().map(|&index| nodes[usize::from(index)]).collect()
}

#[test]
fn nodes_are_where_gmsh_puts_them() {
    for &cell in CellType::ALL {
        let line = include_str!("gmsh_nodes.txt").lines().find_map(|line| line.strip_prefix(&format!("{cell} ")));
        let node =
            |word: &str| std::array::from_fn(|i| f64::from(u8::from_str_radix(&word[i..=i], 13).unwrap()) / 12.0);
        let expected: Vec<Point> = line.unwrap().split(' ').map(node).collect();
        assert_eq!(cell.reference_nodes(), expected, "{cell}");
        assert_eq!(cell.geometry().points(), expected, "{cell}");
        assert_eq!(cell.node_count(), expected.len());
    }
}

#[test]
fn facet_normals_satisfy_the_divergence_theorem() {
    for &shape in &Shape::ALL[1..] {
        let mut flux = 0.0;
        for (facet, corners) in shape.facets().iter().enumerate() {
            let part = shape.facet_shape(facet);
            let placed: Vec<_> = part.corners().iter().map(|&corner| shape.facet_point(facet, corner)).collect();
            assert_eq!(placed, pick(shape.corners(), corners));
            let point = shape.facet_point(facet, part.centroid());
            flux += part.volume() * dot([point[0] + 1.0, point[1] + 2.0, point[2] + 5.0], shape.facet_normal(facet));
        }
        assert!((flux - shape.dimension() as f64 * shape.volume()).abs() < 1e-14, "{shape}");
    }
}

#[test]
fn symmetry_groups_have_their_known_orders() {
    assert_eq!(Shape::ALL.map(|shape| shape.symmetries().len()), [1, 2, 6, 8, 24, 48, 12, 8]);
}

#[test]
fn permuted_nodes_describe_the_same_curved_cell() {
    for &cell in CellType::ALL {
        let (shape, geometry) = (cell.shape(), cell.geometry());
        let nodes = sample(Shape::Hexahedron, cell.node_count());
        let point = sample(shape, 1)[0];
        for symmetry in shape.symmetries() {
            let permuted = pick(&nodes, cell.node_permutation(symmetry));
            let before = map(geometry, &nodes, shape.frame(shape, symmetry).point(point)).0;
            assert!(distance(map(geometry, &permuted, point).0, before) < 1e-13, "{cell} {symmetry:?}");
        }
        let mirrored = pick(cell.reference_nodes(), cell.node_permutation(shape.mirror()));
        assert!((determinant(map(geometry, &mirrored, point).1) + 1.0).abs() < 1e-13, "{cell}");
    }
}

#[test]
fn facet_nodes_describe_the_curved_facet() {
    for &cell in CellType::ALL.iter().filter(|cell| cell.shape().dimension() > 1) {
        let nodes = sample(Shape::Hexahedron, cell.node_count());
        for facet in 0..cell.shape().facets().len() {
            let part = cell.facet_type(facet).unwrap();
            let point = sample(part.shape(), 1)[0];
            let on_facet = map(part.geometry(), &pick(&nodes, cell.facet_nodes(facet)), point).0;
            let in_cell = map(cell.geometry(), &nodes, cell.shape().facet_point(facet, point)).0;
            assert!(distance(on_facet, in_cell) < 1e-13, "{cell} {facet}");
        }
    }
}

#[test]
fn a_reference_cell_has_the_identity_as_its_jacobian_even_at_its_nodes() {
    for &cell in CellType::ALL {
        for &point in cell.reference_nodes().iter().chain(&sample(cell.shape(), 3)) {
            let (position, [a, b, c]) = map(cell.geometry(), cell.reference_nodes(), point);
            let error = distance(a, [1., 0., 0.]) + distance(b, [0., 1., 0.]) + distance(c, [0., 0., 1.]);
            assert!(error + distance(position, point) < 1e-13, "{cell} at {point:?}");
        }
    }
}

#[test]
fn a_moved_mid_side_node_changes_the_volume() {
    let mut nodes = CellType::Tet10.reference_nodes().to_vec();
    nodes[9] = [0.6, 0.0, 0.5];
    let rule = Quadrature::gauss(Shape::Tetrahedron, 3).unwrap();
    let density = |&point| determinant(map(CellType::Tet10.geometry(), &nodes, point).1);
    let volume: f64 = rule.points().iter().map(density).zip(rule.weights()).map(|(d, w)| d * w).sum();
    assert!((volume - 11.0 / 60.0).abs() < 1e-15);
}
