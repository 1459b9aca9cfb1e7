use bainite_element::Family::Lagrange;
use bainite_space::{FacetBatch, facet_variants};
use bainite_testing::devices;

use super::*;

/// By facet and side: the user's cell, and where a point of the facet that no symmetry keeps lies.
fn sides(space: &Space, batches: &[FacetBatch]) -> Vec<Vec<(u32, Point)>> {
    let (coordinates, dimension) = (space.coordinates().high.to_host().unwrap(), space.coordinates().dimension);
    let mut all = Vec::new();
    for batch in batches {
        let mut facets = vec![Vec::new(); batch.len];
        assert!(batch.sides[0].cells.to_host().unwrap().is_sorted());
        for side in &batch.sides {
            let group = &space.groups()[side.group];
            let (nodes, users) = (group.nodes.to_host().unwrap(), group.user_cells.to_host().unwrap());
            let (variants, width) =
                (facet_variants(group.cell_type.shape(), batch.shape), group.cell_type.node_count());
            for (k, (cell, variant)) in
                side.cells.to_host().unwrap().into_iter().zip(side.variants.to_host().unwrap()).enumerate()
            {
                let table = group.cell_type.geometry().tabulate(&[variants[variant as usize].point([0.1, 0.3, 0.0])]);
                let along = |axis: usize| -> f64 {
                    let own = nodes[cell as usize * width..][..width].iter().enumerate();
                    own.map(|(i, &node)| table.value(0, i, 0) * coordinates[node as usize * dimension + axis]).sum()
                };
                facets[k].push((
                    users[cell as usize],
                    [0, 1, 2].map(|axis| if axis < dimension { along(axis) } else { 0.0 }),
                ));
            }
        }
        all.extend(facets);
    }
    all
}

#[test]
fn both_sides_of_a_facet_see_the_same_point() {
    let curved =
        grid(Shape::Tetrahedron, 2).with_geometry_order(3).unwrap().mapped(|[x, y, z]| [x + 0.1 * y * z, y, z]);
    let meshes =
        SHAPES.map(|shape| rough_grid(shape, 3)).into_iter().chain([mixed_mesh().shuffled(5), curved.unwrap()]);
    for mesh in meshes {
        for device in devices() {
            let (space, u) = scalar_space(&device, &mesh, Lagrange(1));
            let facets = sides(&space, &space.interior_facets(None, [&[u.id()]; 2]).unwrap());
            assert_eq!(facets.len(), mesh.interior_facets().len());
            for facet in facets {
                assert_ne!(facet[0].0, facet[1].0);
                assert_close(&facet[0].1, &facet[1].1, 1e-13);
            }
        }
    }
}

#[test]
fn boundary_facets_lie_on_their_set() {
    for device in devices() {
        for shape in SHAPES {
            let mesh = grid(shape, 3);
            let (space, _) = scalar_space(&device, &mesh, Lagrange(1));
            let right = sides(&space, &space.boundary_facets(Some("right"), &[]).unwrap());
            assert_eq!(right.len(), mesh.facet_set("right").unwrap().len());
            right.iter().for_each(|facet| assert_close(&facet[0].1[..1], &[1.0], 1e-14));
            assert_eq!(sides(&space, &space.boundary_facets(None, &[]).unwrap()).len(), mesh.boundary_facets().len());
        }
    }
}

#[test]
fn batches_follow_a_restricted_field() {
    let mesh = grid(Shape::Quadrilateral, 4).with_cells_where("east", |x| x[0] > 0.5).unwrap();
    let mesh = mesh.with_facets_where("middle", |x| x[0] == 0.5).unwrap().with_cell_set("all", 0..16).unwrap();
    let mesh = mesh.with_cell_set("none", []).unwrap().with_facet_set("nowhere", []).unwrap();
    let east = mesh.cell_set("east").unwrap();
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let (u, mean) = (builder.scalar("u", Lagrange(1)), builder.global("mean"));
        let (space, needed) = (builder.restrict(u, "east").build(&device).unwrap(), [u.id(), mean.id()]);
        let (users, batches) = (space.groups()[0].user_cells.to_host().unwrap(), space.cells(None, &needed).unwrap());
        let cells = batches[0].cells.as_ref().unwrap().to_host().unwrap();
        assert!(
            cells.is_sorted() && cells.len() == 8 && cells.iter().all(|&cell| east.contains(&users[cell as usize]))
        );
        assert!(space.cells(Some("all"), &[]).unwrap()[0].cells.is_none());
        assert!(space.cells(Some("none"), &needed).unwrap().is_empty());
        assert!(space.boundary_facets(Some("nowhere"), &needed).unwrap().is_empty());
        for (set, count) in [(None, 12), (Some("middle"), 4)] {
            let facets = sides(&space, &space.boundary_facets(set, &needed).unwrap());
            assert!(facets.len() == count && facets.iter().all(|facet| east.contains(&facet[0].0)));
        }
        assert_eq!(space.interior_facets(None, [&needed; 2]).unwrap()[0].len, 10);
        assert_eq!(space.interior_facets(Some("middle"), [&[]; 2]).unwrap()[0].len, 4);
        assert_fails(space.cells(Some("all"), &needed), "does not live on cell");
        assert_fails(space.boundary_facets(Some("left"), &needed), "does not live on cell");
        assert_fails(space.interior_facets(Some("middle"), [&needed; 2]), "does not live on cell");
        assert_fails(space.interior_facets(Some("left"), [&[]; 2]), "no second side");
    }
}
