//! Small experiments that have hurt the users of other finite element libraries. Their answers are analytic.

use std::f64::consts::{PI, TAU};

use bainite::device::open_cpu;
use bainite::kernels::{Advection, Diffusion, Mass, Source};
use bainite::mesh::{CellType, MeshBuilder};
use bainite::prelude::*;
use bainite::sparse::Layout;
use bainite_testing::{devices, devices_in};

use crate::problems::{assert_refused, matrix_of, plane_nodes, scalar_space, solve, value_of};
use crate::support::assert_close;

fn total(form: &Form) -> Result<f64> {
    Ok(matrix_of(form)?.values().iter().sum())
}

fn mass(space: &Space, u: Field<Scalar>) -> Form {
    Form::new(space).on_cells(Mass::new(u, 1.0))
}

/// −Δu + u = 1, whose solution is 1.
fn screened(space: &Space, u: Field<Scalar>) -> Form {
    Form::new(space).on_cells((Diffusion::new(u, 1.0), Mass::new(u, 1.0), Source::new(u, 1.0)))
}

fn unit_lines(cells: u32) -> Result<Mesh> {
    let nodes: Vec<_> = (0..=cells).map(|i| [f64::from(i), 0.0, 0.0]).collect();
    MeshBuilder::new(nodes).cells(CellType::Line2, (0..cells).flat_map(|i| [i, i + 1]).collect::<Vec<_>>()).build()
}

#[test]
fn two_cells_share_a_cubic_in_every_orientation() -> Result<()> {
    let tetrahedra = [Shape::Tetrahedron.corners(), &[[1.0, 1.0, 1.0]]].concat();
    let cubes = [Shape::Hexahedron.corners(), &[[2., 0., 0.], [2., 1., 0.], [2., 0., 1.], [2., 1., 1.]]].concat();
    let cases: [(_, _, &[u32], _, _); 3] = [
        (CellType::Tet4, &tetrahedra, &[1, 2, 3, 4], 3, 30),
        (CellType::Tet4, &tetrahedra, &[1, 2, 3, 4], 4, 55),
        (CellType::Hex8, &cubes, &[1, 8, 9, 2, 5, 10, 11, 6], 3, 112),
    ];
    fn cubic<R: Real>([x, y, z]: [R; 3]) -> R {
        x.powi(3) + R::of(2.0) * y * y * z - x * y * z
    }
    for device in devices() {
        for (cell_type, nodes, second, order, dofs) in cases {
            // Each orientation has its own copy of the two cells, and all copies lie in one place.
            let symmetries = cell_type.shape().symmetries();
            let pair = |(copy, symmetry): (usize, &Vec<u8>)| {
                let corners = (0..second.len() as u32).chain(symmetry.iter().map(|&k| second[k as usize]));
                corners.map(|node| node + (copy * nodes.len()) as u32).collect::<Vec<_>>()
            };
            let cells: Vec<_> = symmetries.iter().enumerate().flat_map(pair).collect();
            let mesh = MeshBuilder::new(nodes.repeat(symmetries.len())).cells(cell_type, cells).build()?;
            let (space, u) = scalar_space(&device, &mesh, Lagrange(order))?;
            let mut state = space.zeros()?;
            space.interpolate(u, cubic::<f64>, &mut state)?;
            let error = |p: &Point| (p.unknown(u).value() - cubic(p.position().to_array())).abs();
            let form = Form::new(&space).on_cells(error).on_interior_facets(|p: &Point| p.average(error));
            assert_eq!(space.dofs(), dofs * symmetries.len());
            assert!(form.integrate(&state)? < 1e-12, "{cell_type} on {device}");
        }
    }
    Ok(())
}

#[test]
fn clockwise_cells_keep_their_area_their_sets_and_their_normals() -> Result<()> {
    let nodes = plane_nodes(&[[0., 0.], [0., 1.], [1., 0.], [0., 0.5], [0.5, 0.5], [0.5, 0.], [1., 1.]]);
    let cases: [(_, &[u32], _); 3] = [
        (CellType::Tri3, &[0, 1, 2], 0.5),
        (CellType::Tri6, &[0, 1, 2, 3, 4, 5], 0.5),
        (CellType::Tri3, &[0, 1, 2, 2, 6, 1], 1.0),
    ];
    for device in devices() {
        for (cell_type, cells, area) in cases {
            let mesh = MeshBuilder::new(nodes.clone()).cells(cell_type, cells).facet_set("base", [[0, 2]]).build()?;
            let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
            let [origin, a, b] = [0, 1, 2].map(|node| space.dof_at_node(u, node, 0).unwrap());
            let laplace = matrix_of(&Form::new(&space).on_cells(Diffusion::new(u, 1.0)))?;
            assert_close(&[origin, a, b].map(|j| laplace.get(origin, j)), &[1.0, -0.5, -0.5], 1e-14, &device);
            let normal = Form::new(&space).on_facet_set("base", |p: &Point| p.normal()[1] + p.position()[1]);
            assert_close(&[total(&mass(&space, u))?, value_of(&normal)?], &[area, -1.0], 1e-14, &device);
        }
    }
    let bow_tie = MeshBuilder::new(nodes).cells(CellType::Quad4, [0, 2, 1, 6]);
    assert_refused(bow_tie.build(), "cell 0");
    Ok(())
}

#[test]
fn a_node_that_no_cell_uses_has_no_unknown() -> Result<()> {
    let nodes = plane_nodes(&[[0.3, 0.6], [0., 0.], [1., 0.], [1., 1.], [0., 1.]]);
    let mesh = MeshBuilder::new(nodes).cells(CellType::Tri3, [1, 2, 3, 1, 3, 4]).node_set("point", [0]).build()?;
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let mut solution = solve(&screened(&space, u), &Constraints::new(&space))?;
        assert_close(&solution.to_host()?, &[1.0; 4], 1e-13, &device);
        space.interpolate(u, |[x, y, _]: [f64; 3]| x + 2.0 * y, &mut solution)?;
        assert_close(&space.node_values(u, &solution)?[1..], &[0.0, 1.0, 3.0, 2.0], 1e-14, &device);
    }
    Ok(())
}

#[test]
fn normals_point_into_a_hole() -> Result<()> {
    let nodes: Vec<_> = (0..16).map(|k| [f64::from(k % 4), f64::from(k / 4), 0.0]).collect();
    let cells: Vec<u32> = [0, 1, 2, 4, 6, 8, 9, 10].into_iter().flat_map(|k| [k, k + 1, k + 5, k + 4]).collect();
    let ring = [0, 1, 2, 3, 7, 11, 15, 14, 13, 12, 8, 4, 0];
    let outer = (0..12).map(|k| if k % 3 == 0 { [ring[k + 1], ring[k]] } else { [ring[k], ring[k + 1]] });
    let mesh = MeshBuilder::new(nodes).cells(CellType::Quad4, cells).facet_set("outer", outer);
    let mesh = mesh.facet_set("hole", [[5, 6], [10, 6], [10, 9], [5, 9]]).build()?;
    for device in devices() {
        let (space, _) = scalar_space(&device, &mesh, Lagrange(1))?;
        let flux = |domain| value_of(&Form::new(&space).on(domain, |p: &Point| p.position().dot(p.normal())));
        let found = [flux(Domain::facet_set("outer"))?, flux(Domain::facet_set("hole"))?, flux(Domain::boundary())?];
        assert_close(&found, &[18.0, -2.0, 16.0], 1e-14, &device);
    }
    Ok(())
}

#[test]
fn sets_may_overlap_and_share_a_name_across_dimensions() -> Result<()> {
    let square = MeshBuilder::new(Shape::Quadrilateral.corners()).cells(CellType::Tri3, [0, 1, 2, 0, 2, 3]);
    let mesh =
        square.cell_set("steel", [0, 1]).cell_set("all", [1, 0, 1]).facet_set("all", [[0, 1], [1, 0]]).build()?;
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        for domain in [Domain::cells(), Domain::cell_set("steel"), Domain::cell_set("all"), Domain::facet_set("all")] {
            assert_close(&[total(&Form::new(&space).on(domain, Mass::new(u, 1.0)))?], &[1.0], 1e-14, &device);
        }
    }
    Ok(())
}

#[test]
fn mid_side_nodes_are_in_their_order() -> Result<()> {
    let single = |cell_type: CellType, nodes: Vec<[f64; 3]>| {
        MeshBuilder::new(nodes).cells(cell_type, (0..cell_type.node_count() as u32).collect::<Vec<_>>()).build()
    };
    let mut nodes = CellType::Tet10.reference_nodes().to_vec();
    assert_eq!(nodes[9], [0.5, 0.0, 0.5]);
    nodes[9][0] = 0.6;
    let bulging = single(CellType::Tet10, nodes)?;
    for device in devices() {
        let (space, u) = scalar_space(&device, &bulging, Lagrange(1))?;
        assert_close(&[total(&mass(&space, u))?], &[11.0 / 60.0], 1e-14, &device);
    }
    // A straight cell of any type has the matrix of the linear one.
    let device = open_cpu(Precision::F64, 1)?;
    for &cell_type in CellType::ALL {
        let sorted_entries = |cell_type: CellType| -> Result<Vec<f64>> {
            let (space, u) =
                scalar_space(&device, &single(cell_type, cell_type.reference_nodes().to_vec())?, Lagrange(1))?;
            let mut entries = matrix_of(&screened(&space, u).with_rule(Rule::Degree(2)))?.values().to_vec();
            entries.sort_by(f64::total_cmp);
            Ok(entries)
        };
        assert_close(
            &sorted_entries(cell_type)?,
            &sorted_entries(CellType::linear(cell_type.shape()))?,
            1e-13,
            cell_type,
        );
    }
    Ok(())
}

#[test]
fn fixed_values_that_are_not_zero_suit_both_layouts() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
        let ends = Constraints::new(&space).fix(u, "left", 1.0)?.fix(u, "right", 3.0)?;
        let (speed, dofs) = (Parameter::new(2.0), [0, 1, 2].map(|node| space.dof_at_node(u, node, 0).unwrap()));
        let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Advection::new(u, [speed.clone()])));
        let matrix = matrix_of(&form)?;
        assert_close(&dofs.map(|j| matrix.get(dofs[1], j)), &[-3.0, 4.0, -1.0], 1e-14, &device);
        for layout in [Layout::Csr, Layout::Csc] {
            for (value, middle) in [(2.0, 1.5), (0.0, 2.0)] {
                speed.set(value);
                let (matrix, load) = Assembler::new(&form, &ends)?.with_layout(layout).system()?;
                let solution = Lu::new().solve(&matrix, &load)?.vector;
                assert_close(&space.node_values(u, &solution)?, &[1.0, middle, 3.0], 1e-14, &device);
            }
        }
    }
    Ok(())
}

#[test]
fn ties_with_an_offset_or_a_fixed_master_hold_by_every_route() -> Result<()> {
    let mesh = unit_lines(3)?.with_node_set("start", [0])?.with_boundary_where("end", |x| x[0] == 3.0)?;
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let (dof, force) = (|node| space.dof_at_node(u, node, 0).unwrap(), Parameter::new(0.0));
        let form =
            Form::new(&space).on_cells(Diffusion::new(u, 1.0)).on_facet_set("end", Source::new(u, force.clone()));
        for (start, master, load, expected) in
            [(0.0, 1, 1.0, [0.0, 2.0 / 3.0, 2.0, 10.0 / 3.0]), (1.0, 0, 0.0, [1., 2., 3., 4.])]
        {
            force.set(load);
            let tie = |constraints: Constraints| constraints.tie(dof(3), &[(dof(master), 2.0)], 2.0);
            let fix = |constraints: Constraints| constraints.fix(u, "start", start);
            let orders = [tie(fix(Constraints::new(&space))?)?, fix(tie(Constraints::new(&space))?)?];
            for (constraints, layout) in orders.into_iter().zip([Layout::Csr, Layout::Csc]) {
                let mut assembler = Assembler::new(&form, &constraints)?.with_layout(layout);
                let (mut matrix, mut vector) = assembler.system()?;
                assembler.right_hand_side(&mut vector)?;
                let direct = Cholesky::new().solve(&matrix, &vector)?.vector;
                assert_close(&space.node_values(u, &direct)?, &expected, 1e-13, &device);

                let mut state = space.zeros()?;
                assembler.impose(&mut state)?;
                for _ in 0..2 {
                    assembler.linearise(&state, &mut matrix, &mut vector)?;
                    state.add_scaled(-1.0, &Cholesky::new().solve(&matrix, &vector)?.vector)?;
                    assert_close(&space.node_values(u, &state)?, &expected, 1e-13, &device);
                }
            }
        }
    }
    Ok(())
}

#[test]
fn periodic_corners_are_tied_and_not_pinned() -> Result<()> {
    let pairs = [("left", "right"), ("bottom", "top"), ("front", "back")];
    for device in devices() {
        for (shape, free) in [(Shape::Quadrilateral, 16), (Shape::Hexahedron, 64)] {
            let (space, u) = scalar_space(&device, &Grid::new(shape, 4).build()?, Lagrange(1))?;
            for is_swapped in [false, true] {
                let mut constraints = Constraints::new(&space);
                for step in 0..shape.dimension() {
                    let axis = if is_swapped { shape.dimension() - 1 - step } else { step };
                    let (low, high) = pairs[axis];
                    let (from, to, way) = if is_swapped && step != 1 { (high, low, -1.0) } else { (low, high, 1.0) };
                    constraints = constraints.periodic(u, from, to, [0, 1, 2].map(|k| way * f64::from(k == axis)))?;
                }
                assert_eq!(constraints.free_count()?, free);
                let solution = solve(&screened(&space, u), &constraints)?.to_host()?;
                assert_close(&solution, &vec![1.0; space.dofs()], 1e-12, &device);
            }
        }
    }
    Ok(())
}

#[test]
fn a_field_on_part_of_the_mesh_has_only_its_own_entries() -> Result<()> {
    let row = Grid::with_divisions(Shape::Quadrilateral, [3, 1]).spanning([0.0, 0.0], [3.0, 1.0]).build()?;
    for device in devices() {
        let mut space = Space::builder(&row.with_cell_set("first", [0])?.with_cell_set("last", [2])?);
        let u = space.scalar("u", Lagrange(1));
        let space = space.restrict(u, "last").build(&device)?;
        assert_eq!((space.dofs(), matrix_of(&mass(&space, u))?.entries()), (4, 16));
        let rim = Form::new(&space).on_boundary(Mass::new(u, 1.0));
        assert_close(&[total(&mass(&space, u))?, total(&rim)?], &[1.0, 4.0], 1e-14, &device);
        assert_refused(total(&Form::new(&space).on_cell_set("first", Mass::new(u, 1.0))), "does not live on cell 0");
    }
    Ok(())
}

#[test]
fn single_precision_keeps_a_small_cell_far_from_the_origin() -> Result<()> {
    for device in devices_in(Precision::F32) {
        for c in [0.003, 1000.003, 100_000.003] {
            let nodes = plane_nodes(&[[c, c], [c + 0.01, c], [c, c + 0.01]]);
            let mesh = MeshBuilder::new(nodes).cells(CellType::Tri3, [0, 1, 2]).build()?;
            let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
            assert_close(&[total(&mass(&space, u))?], &[5e-5], 1e-6, format_args!("{c} on {device}"));
        }
    }
    Ok(())
}

#[test]
fn counts_do_not_wrap_at_32_bits() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Quadrilateral, 255).build()?, Lagrange(1))?;
        let matrix = matrix_of(&mass(&space, u))?;
        assert_eq!((space.dofs(), matrix.entries()), (65_536, 586_756));
        assert_close(&[matrix.values().iter().sum()], &[1.0], 1e-10, &device);
        assert_refused(PointData::new(&space, 1 << 15, Rule::Degree(2)), "32");
    }
    assert_refused(Grid::new(Shape::Hexahedron, 1626).build(), "32");
    Ok(())
}

#[test]
fn more_than_65535_groups_of_threads_add_each_term_once() -> Result<()> {
    for cells in [2 * 65_535, 2 * 65_535 + 1, 2 * 65_536 + 1] {
        let mesh = unit_lines(cells)?;
        for device in devices() {
            let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
            let (form, state) = (Form::new(&space).on_cells(Source::new(u, -1.0)), space.zeros()?);
            let mut expected = vec![1.0; space.dofs()];
            [0, cells as usize]
                .map(|end| space.dof_at_node(u, end, 0))
                .into_iter()
                .for_each(|end| expected[end.unwrap()] = 0.5);
            // Each of these plans has about one group for two cells.
            for plan in ["tiles rows=2 threads=2", "element-matrices rows=2 threads=2", "colours threads=1"] {
                let mut load = space.zeros()?;
                Assembler::unconstrained(&form)?.with_plan(plan.parse()?).residual(&state, &mut load)?;
                assert_close(&load.to_host()?, &expected, 1e-15, format_args!("{plan}, {cells} cells on {device}"));
            }
        }
    }
    Ok(())
}

#[test]
fn empty_sets_add_nothing_and_leave_the_device_sound() -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 1).build()?.with_cell_set("none", [])?.with_facet_set("nowhere", [])?;
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let empty = Form::new(&space)
            .on_cell_set("none", (Mass::new(u, 1.0), Source::new(u, 1.0)))
            .on_facet_set("nowhere", Source::new(u, 1.0))
            .on_interior_facets(|p: &Point| p.jump(|p| p.test(u).value()));
        for form in [empty, Form::new(&space)] {
            let (matrix, load) = Assembler::unconstrained(&form)?.system()?;
            assert_eq!((matrix.rows(), matrix.columns(), load.to_host()?), (4, 4, vec![0.0; 4]));
            assert!(matrix.to_host()?.values().iter().all(|&value| value == 0.0));
        }
        assert_eq!(value_of(&Form::new(&space).on_cell_set("none", |_: &Point| Expr::ONE))?, 0.0);

        let nothing = Constraints::new(&space).fix(u, "nowhere", 1.0)?;
        let unchanged = Assembler::new(&screened(&space, u), &nothing)?.system()?.0;
        assert_eq!(unchanged.to_host()?, matrix_of(&screened(&space, u))?);
        let all = Constraints::new(&space).fix_boundary(u, |[x, y, _]: [f64; 3]| x + 2.0 * y)?;
        assert_close(&space.node_values(u, &solve(&screened(&space, u), &all)?)?, &[0., 1., 2., 3.], 1e-14, &device);
        assert_close(&[total(&mass(&space, u))?], &[1.0], 1e-14, &device);
        assert_refused(total(&Form::new(&space).on_cell_set("nine", Mass::new(u, 1.0))), "\"nine\"");
    }
    Ok(())
}

#[test]
fn no_term_is_lost_where_thousands_of_cells_meet() -> Result<()> {
    for device in devices().into_iter().chain([open_cpu(Precision::F64, 1)?, open_cpu(Precision::F64, 3)?]) {
        // A GPU that software imitates limits a thread's loops, and refuses the full fan.
        let count: u32 = if device.info().is_software { 512 } else { 4096 };
        let (n, rim) = (f64::from(count), (0..count).map(|k| TAU * f64::from(k) / f64::from(count)));
        let nodes: Vec<_> = rim.map(|angle| [angle.cos(), angle.sin(), 0.0]).chain([[0.0; 3]]).collect();
        let cells: Vec<u32> = (0..count).flat_map(|k| [count, k, (k + 1) % count]).collect();
        let mesh = MeshBuilder::new(nodes).cells(CellType::Tri3, cells).build()?;
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
        let centre = space.dof_at_node(u, count as usize, 0)?;
        for (plan, rounds) in [("auto", 100), ("colours", 1)] {
            let (mut assembler, what) =
                (Assembler::unconstrained(&form)?.with_plan(plan.parse()?), format!("{plan} on {device}"));
            let (mut matrix, mut load) = (assembler.matrix()?, assembler.vector()?);
            for _ in 0..rounds {
                assembler.system_into(&mut matrix, &mut load)?;
                let found = [load.get(centre)?, matrix.to_host()?.get(centre, centre)];
                assert_close(&found, &[n / 6.0 * (TAU / n).sin(), n * (PI / n).tan()], 1e-11, &what);
            }
            let row: Vec<f64> =
                matrix.to_host()?.triplets().filter(|entry| entry.0 == centre).map(|entry| entry.2).collect();
            assert!(row.len() == count as usize + 1 && row.iter().sum::<f64>().abs() < 1e-9, "{what}");
        }
    }
    Ok(())
}

#[test]
fn nothing_stale_survives_in_a_matrix() -> Result<()> {
    for device in devices() {
        for plan in ["auto", "colours"] {
            for (divisions, densities, entries) in [(8, &[f64::NAN, 0.0, 1.0, f64::NAN][..], 625), (2, &[1.0], 49)] {
                let (space, u) =
                    scalar_space(&device, &Grid::new(Shape::Quadrilateral, divisions).build()?, Lagrange(1))?;
                let density = Parameter::new(1.0);
                let form = Form::new(&space).on_cells(Mass::new(u, density.clone()));
                let mut assembler = Assembler::unconstrained(&form)?.with_plan(plan.parse()?);
                let (mut matrix, mut load) = (assembler.matrix()?, assembler.vector()?);
                for &value in densities {
                    density.set(value);
                    assembler.system_into(&mut matrix, &mut load)?;
                    let sum: f64 = matrix.to_host()?.values().iter().map(|entry| entry.abs()).sum();
                    assert_eq!(matrix.entries(), entries);
                    assert!(
                        sum.is_nan() && value.is_nan() || (sum - value).abs() <= 1e-14 * value,
                        "{sum} on {device}"
                    );
                }
            }
        }
    }
    Ok(())
}
