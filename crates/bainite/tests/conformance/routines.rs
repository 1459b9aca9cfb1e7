//! Element routines: B-bar, and agreement with the host loop and with pointwise kernels.

use bainite::cell::{CellLoop, CellValues, ElementSystem, HostSystem};
use bainite::mesh::{CellType, MeshBuilder};
use bainite::prelude::*;
use bainite::sparse::Layout;
use bainite_testing::{all_devices, devices, runs_on};

use crate::support::{assert_close, assert_same_matrix, irregular, noise};

/// The stiffness by rows, with each function's change of volume replaced by its mean over the cell.
fn b_bar<R: Real>(cell: &CellValues<R>, u: Field<Vectorial>, bulk: R, shear: R) -> Vec<R> {
    let (n, mut volume) = (cell.dof_count(), R::of(0.0));
    let (mut ke, mut swelling) = (vec![volume; n * n], vec![volume; n]);
    for q in cell.points() {
        let strains: Vec<_> = (0..n).map(|i| cell.shape(u, q, i).grad().sym()).collect();
        volume += cell.weight(q);
        for i in 0..n {
            let stress = strains[i].dev().map(|x| x * (shear + shear) * cell.weight(q));
            swelling[i] += strains[i].trace() * cell.weight(q);
            (0..n).for_each(|j| ke[i * n + j] += stress.ddot(strains[j]));
        }
    }
    (0..n * n).map(|k| ke[k] + bulk / volume * swelling[k / n] * swelling[k % n]).collect()
}

fn with_b_bar(form: Form, u: Field<Vectorial>, bulk: &Parameter) -> Form {
    form.with_routine(Domain::cells(), |cell: &CellValues, system: &mut ElementSystem| {
        let (n, ke) = (cell.dof_count(), b_bar(cell, u, cell.point(0).get(bulk), Expr::ONE));
        (0..n * n).for_each(|k| system.add_stiffness(k / n, k % n, ke[k]));
    })
}

fn displacements(mesh: &Mesh, device: &Device) -> Result<(Space, Field<Vectorial>)> {
    let mut builder = Space::builder(mesh);
    let u = builder.vector("u", Lagrange(1));
    Ok((builder.build(device)?, u))
}

#[test]
fn b_bar_equals_the_host_loop() -> Result<()> {
    for device in devices() {
        let takes_both = runs_on(&device, !device.info().is_software, "software compiles the hexahedron slowly");
        let shapes = [Shape::Quadrilateral, Shape::Hexahedron];
        for &shape in &shapes[..1 + usize::from(takes_both)] {
            let (space, u) = displacements(&irregular(shape, 3, 1), &device)?;
            let (bulk, mut expected) = (Parameter::new(1.0), HostSystem::new(&space));
            let mut assembler = Assembler::unconstrained(&with_b_bar(Form::new(&space), u, &bulk))?;
            bulk.set(7.0);
            CellLoop::new(&space).for_each(|cell| expected.add(cell.dofs(), &b_bar(cell, u, 7.0, 1.0), &[]))?;
            assert_same_matrix(&assembler.system()?.0.to_host()?, &expected.matrix()?, 1e-13, &device);
        }
    }
    Ok(())
}

#[test]
fn a_residual_and_a_pointwise_kernel_add_up_to_b_bar_on_a_mixed_mesh() -> Result<()> {
    // Far from the origin, where f32 keeps few digits of a coordinate.
    let nodes = [[0.0, 0.0], [1.0, 0.1], [1.2, 1.0], [0.0, 0.8], [2.0, 0.4]].map(|[x, y]| [x + 1e4, y, 0.0]);
    let mesh = MeshBuilder::new(nodes).cells(CellType::Quad4, [0, 1, 2, 3]).cells(CellType::Tri3, [1, 4, 2]).build()?;
    for device in all_devices() {
        let (space, u) = displacements(&mesh, &device)?;
        let (moduli, mut expected) = ([3.0, 5.0], HostSystem::new(&space));
        let bulk = CellData::new(&space, 1, &moduli)?;
        let dilatation = |cell: &CellValues, system: &mut ElementSystem| {
            let volume: Expr = cell.points().map(|q| cell.weight(q)).sum();
            let swelling: Expr = cell.points().map(|q| cell.weight(q) * cell.unknown(u, q).div()).sum();
            let pressure = cell.point(0).get(&bulk) * swelling / volume;
            for q in cell.points() {
                for i in cell.functions(u) {
                    system.add_residual(i, cell.weight(q) * pressure * cell.shape(u, q, i).div());
                }
            }
        };
        let shear = |p: &Point| 2.0 * p.unknown(u).grad().sym().dev().ddot(p.test(u).grad());
        let form = Form::new(&space).with_routine(Domain::cells(), dilatation).on_cells(shear);
        CellLoop::new(&space)
            .for_each(|cell| expected.add(cell.dofs(), &b_bar(cell, u, moduli[cell.index()], 1.0), &[]))?;
        let tolerance = if device.precision() == Precision::F64 { 1e-13 } else { 2e-6 };
        let found = Assembler::unconstrained(&form)?.system()?.0.to_host()?;
        assert_same_matrix(&found, &expected.matrix()?, tolerance, &device);
    }
    Ok(())
}

#[test]
fn b_bar_does_not_lock_in_a_nearly_incompressible_cylinder() -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [8, 1]).spanning([1.0, 0.0], [2.0, 0.2]).build()?;
    // Lamé's displacement of the bore under unit pressure, with μ = 1 and ν = 0.499995.
    let (bulk, exact) = (Parameter::new(1e5), 2.0 / 3.0 + 1.0 / (6.0 * (1e5 + 1.0 / 3.0)));
    for device in devices() {
        let (space, u) = displacements(&mesh, &device)?;
        let ends = Constraints::new(&space).fix_component(u, 1, "bottom", 0.0)?.fix_component(u, 1, "top", 0.0)?;
        let loaded = Form::new(&space).axisymmetric().with_rule(Rule::Degree(3));
        let loaded = loaded.on_facet_set("left", |p: &Point| p.normal().dot(p.test(u).value()));
        let bore = |form: Form| -> Result<f64> {
            let (a, b) = Assembler::new(&form, &ends)?.system()?;
            Ok(space.values_at(u, &Cholesky::new().solve(&a, &b)?.vector, &[[1.0, 0.0, 0.0]])?[0].unwrap()[0])
        };
        assert_close(&[bore(with_b_bar(loaded.clone(), u, &bulk))?], &[exact], 3e-3, &device);
        let locked = bore(loaded.on_cells(|p: &Point| {
            let strain = p.unknown(u).grad().sym();
            p.variation(0.5 * p.get(&bulk) * strain.trace().powi(2) + strain.dev().ddot(strain))
        }))?;
        assert!(locked < 0.1 * exact, "{device}: the plain element gives {locked}");
    }
    Ok(())
}

#[test]
fn a_nonlinear_routine_equals_its_pointwise_kernel() -> Result<()> {
    let mesh = irregular(Shape::Quadrilateral, 4, 2).with_cells_where("half", |x| x[0] < 0.5)?;
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let (_, t) = (builder.scalar("unused", Lagrange(1)), builder.scalar("t", Lagrange(1)));
        let e = builder.vector("e", Nedelec(1));
        let space = builder.build(&device)?;
        let x = Vector::from_host(&device, &noise(space.dofs(), 1))?;
        let data = CellData::new(&space, 1, &noise(mesh.cell_count(), 2))?;
        let histories = [PointData::new(&space, 1, Rule::Degree(2))?, PointData::new(&space, 1, Rule::Degree(2))?];
        let law = |p: &Point, history: &PointData, (t, e): (Expr, Vec3), (s, f): (Vec3, Vec3)| {
            p.store(history, 0, t + p.position()[1]);
            (t * t + p.get(history)) * e.dot(s) + p.get(&data) * t * f[0] + e.dot(f)
        };
        let pointwise = |p: &Point| {
            let state = (p.unknown(t).value(), p.unknown(e).value());
            law(p, &histories[0], state, (p.test(t).grad(), p.test(e).value()))
        };
        let routine = |cell: &CellValues, system: &mut ElementSystem| {
            for (q, i) in cell.points().flat_map(|q| (0..cell.dof_count()).map(move |i| (q, i))) {
                let state = (cell.unknown(t, q).value(), cell.unknown(e, q).value());
                let tests = (cell.shape(t, q, i).grad(), cell.shape(e, q, i).value());
                system.add_residual(i, cell.weight(q) * law(cell.point(q), &histories[1], state, tests));
            }
        };
        let base = Form::new(&space).with_thickness(0.5).on_cells(|p: &Point| p.unknown(t).value() * p.test(t).value());
        let linearise = |form: Form, plan: &str, layout: Layout| -> Result<_> {
            let mut assembler = Assembler::unconstrained(&form)?.with_plan(plan.parse()?).with_layout(layout);
            let (mut a, mut r) = (assembler.matrix()?, assembler.vector()?);
            assert!(!assembler.is_linear());
            assembler.commit(&x)?;
            assembler.linearise(&x, &mut a, &mut r)?;
            Ok((a.to_host()?, r.to_host()?))
        };
        let expected = linearise(base.clone().on_cell_set("half", pointwise), "auto", Layout::Csr)?;
        for (plan, layout) in [("auto", Layout::Csc), ("colours", Layout::Csr)] {
            let found = linearise(base.clone().with_routine(Domain::cell_set("half"), routine), plan, layout)?;
            assert_eq!(found.0.entries(), expected.0.entries());
            assert_same_matrix(&found.0, &expected.0, 1e-13, &device);
            assert_close(&found.1, &expected.1, 1e-13, &device);
        }
        assert_close(&histories[1].to_host()?, &histories[0].to_host()?, 1e-14, &device);
    }
    Ok(())
}

#[test]
fn the_tangent_of_a_spring_is_derived_unless_it_is_given() -> Result<()> {
    let mesh = Grid::new(Shape::Line, 1).spanning([1.0], [3.0]).build()?;
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        builder.scalar("u", Lagrange(1));
        let space = builder.build(&device)?;
        let x = Vector::from_host(&device, &[3.0, 0.0])?;
        let at_first = |routine: &dyn Fn(Expr, &mut ElementSystem)| -> Result<[f64; 2]> {
            let spring = |cell: &CellValues, system: &mut ElementSystem| {
                system.add_load(0, (cell.nodes()[1] - cell.nodes()[0]).norm());
                routine(cell.unknowns()[0], system);
            };
            let mut assembler = Assembler::unconstrained(&Form::new(&space).with_routine(Domain::cells(), spring))?;
            let (mut a, mut r) = (assembler.matrix()?, assembler.vector()?);
            assembler.linearise(&x, &mut a, &mut r)?;
            Ok([r.get(0)?, a.to_host()?.get(0, 0)])
        };
        assert_eq!(at_first(&|u, system| system.add_stiffness(0, 0, u * u))?, [25.0, 27.0]);
        let given = |u: Expr, system: &mut ElementSystem| {
            system.add_residual(0, u * u * u);
            system.add_tangent(0, 0, 5.0);
        };
        assert_eq!(at_first(&given)?, [25.0, 5.0]);
    }
    Ok(())
}

#[test]
fn a_faulty_routine_is_an_error_that_says_why() -> Result<()> {
    let mut builder = Space::builder(&Grid::new(Shape::Hexahedron, 1).build()?);
    let (t, u, mean) = (builder.scalar("t", Lagrange(1)), builder.vector("u", Lagrange(2)), builder.global("mean"));
    let space = builder.build(&devices()[0])?;
    let form = |domain: Domain, load: &dyn Fn(&CellValues) -> (usize, Expr)| {
        Form::new(&space).with_routine(domain, |cell: &CellValues, system: &mut ElementSystem| {
            system.add_load(load(cell).0, load(cell).1);
        })
    };
    for (form, cause) in [
        (form(Domain::cells(), &|cell| (cell.functions(u).start, Expr::ONE)), "64 unknowns"),
        (form(Domain::cells(), &|cell| (cell.functions(mean).start, Expr::ONE)), "global unknown"),
        (form(Domain::cells(), &|_| (1000, Expr::ONE)), "none numbered 1000"),
        (form(Domain::cells(), &|cell| (0, cell.point(0).unknown(t).value())), "cell.unknown"),
        (form(Domain::cells(), &|cell| (0, cell.point(0).variation(cell.unknowns()[0]))), "a variation"),
        (form(Domain::boundary(), &|_| (0, Expr::ONE)), "not on facets"),
        (form(Domain::cells(), &|_| (0, Expr::ONE)).with_rule(Rule::Degree(1)), "call it before"),
    ] {
        let message = Assembler::unconstrained(&form).expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
