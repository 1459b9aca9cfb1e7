//! Cells that share a facet, in every relative orientation and with either sign of the Jacobian.

use std::collections::BTreeMap;

use bainite_element::{CellType, Element, Family, Mapping, Shape};

use crate::{Point, all_elements, cross, determinant, distance, dot, map, sample};

/// The shared unknown: the ascending vertices of its entity, and its index there.
type Key = (Vec<u32>, usize);

/// The position of a vertex. Any will do, since the trace does not depend on the vertices off the facet.
fn position(vertex: u32, dimension: usize) -> Point {
    let coordinate = |i: usize| (f64::from(vertex * vertex + 1) * [1.3, 2.9, 4.1][i] + i as f64).sin();
    std::array::from_fn(|i| if i < dimension { coordinate(i) } else { 0.0 })
}

/// The trace of every global shape function of a cell, at a point of the facet with the vertices `shared`.
fn traces(element: &Element, vertices: &[u32], shared: &[u32], point: Point) -> BTreeMap<Key, Point> {
    let (shape, top) = (element.shape(), element.shape().dimension());
    let facet = (0..).find(|&f| shape.facets()[f].iter().all(|&k| shared.contains(&vertices[usize::from(k)]))).unwrap();
    let corners: Vec<_> = shared.iter().map(|v| vertices.iter().position(|w| w == v).unwrap() as u8).collect();
    let part = shape.facet_shape(facet);
    let reference = shape.frame(part, &corners).point(point);

    let place = |vertices: &[u32]| vertices.iter().map(|&vertex| position(vertex, top)).collect::<Vec<_>>();
    let [s, t, _] = map(CellType::linear(part).geometry(), &place(shared), point).1;
    let normal = cross(s, if top == 2 { [0.0, 0.0, 1.0] } else { t });
    let columns @ [a, b, c] = map(CellType::linear(shape).geometry(), &place(vertices), reference).1;
    let cofactors = [cross(b, c), cross(c, a), cross(a, b)];

    let table = element.tabulate(&[reference]);
    let mut traces = BTreeMap::new();
    for dimension in 0..=top {
        for (entity, corners) in shape.entities(dimension).iter().enumerate() {
            let mut ranks: Vec<_> = corners.iter().map(|&k| vertices[usize::from(k)]).collect();
            let transform = element.entity_transform(dimension, entity, &ranks);
            ranks.sort_unstable();
            for (&dof, (index, flipped)) in element.entity_dofs(dimension, entity).iter().zip(transform) {
                let piola = |basis: [Point; 3]| {
                    let sum = |i| (0..top).map(|k| table.value(0, dof, k) * basis[k][i]).sum::<f64>();
                    [0, 1, 2].map(|i| sum(i) / determinant(columns))
                };
                let trace = match element.mapping() {
                    Mapping::Identity => [table.value(0, dof, 0), 0.0, 0.0],
                    Mapping::Covariant => cross(piola(cofactors), normal),
                    Mapping::Contravariant => [dot(piola(columns), normal), 0.0, 0.0],
                };
                if ranks.iter().all(|rank| shared.contains(rank)) {
                    traces.insert((ranks.clone(), index), trace.map(|x| if flipped { -x } else { x }));
                } else {
                    assert!(distance(trace, [0.0; 3]) < 1e-9, "{element:?}: function {dof} leaks onto the facet");
                }
            }
        }
    }
    traces
}

/// Every way to give a cell the facet `shared`. Its other vertices rank below, between and above the shared ones.
fn placements(element: &Element, shared: &[u32]) -> Vec<Vec<u32>> {
    let shape = element.shape();
    let mut all = Vec::new();
    for (facet, corners) in shape.facets().iter().enumerate().filter(|(_, corners)| corners.len() == shared.len()) {
        for symmetry in shape.facet_shape(facet).symmetries() {
            let other = |k: usize| 2 * ((5 * k + all.len()) % 8) as u32;
            let mut vertices: Vec<_> = (0..shape.corners().len()).map(other).collect();
            for (&corner, &k) in corners.iter().zip(symmetry) {
                vertices[usize::from(corner)] = shared[usize::from(k)];
            }
            if shape.is_simplex() && element.mapping() != Mapping::Identity {
                vertices.sort_unstable();
            }
            all.push(vertices);
        }
    }
    all
}

#[test]
fn shared_functions_have_one_trace_from_every_shape_and_orientation() {
    // The three quadrilaterals differ in which corner is opposite the lowest.
    let facets: [(Shape, &[u32]); 5] = [
        (Shape::Line, &[3, 9]),
        (Shape::Triangle, &[3, 7, 11]),
        (Shape::Quadrilateral, &[3, 5, 9, 13]),
        (Shape::Quadrilateral, &[3, 9, 5, 13]),
        (Shape::Quadrilateral, &[3, 5, 13, 9]),
    ];
    let mut compared = 0;
    for (part, shared) in facets {
        let point = sample(part, 1)[0];
        let mut first = BTreeMap::new();
        for element in all_elements() {
            if element.shape().dimension() != part.dimension() + 1
                || matches!(element.family(), Family::Discontinuous(_))
            {
                continue;
            }
            for vertices in placements(&element, shared) {
                let found = traces(&element, &vertices, shared, point);
                let expected = first.entry(element.family()).or_insert_with(|| found.clone());
                assert!(found.keys().eq(expected.keys()), "{element:?} on {vertices:?}");
                for (&a, &b) in found.values().zip(expected.values()) {
                    assert!(distance(a, b) < 1e-9, "{element:?} on {vertices:?}: {a:?} is not {b:?}");
                }
                compared += 1;
            }
        }
    }
    assert!(compared > 3000, "{compared}");
}

#[test]
fn a_sorted_simplex_needs_no_transform() {
    for element in all_elements().into_iter().filter(|element| element.shape().is_simplex()) {
        for dimension in 0..=3 {
            for (entity, corners) in element.shape().entities(dimension).iter().enumerate() {
                let ranks: Vec<_> = corners.iter().map(|&corner| 10 * u32::from(corner)).collect();
                let identity = (0..element.entity_dofs(dimension, entity).len()).map(|index| (index, false));
                assert!(element.entity_transform(dimension, entity, &ranks).into_iter().eq(identity), "{element:?}");
            }
        }
    }
}
