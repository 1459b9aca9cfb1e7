//! An operator without a matrix acts as the assembled matrix does.

use bainite::ErrorKind;
use bainite::prelude::*;
use bainite::solve::Operator;
use bainite::space::Family;
use bainite_testing::{devices, devices_in, fresh_devices, runs_on};

use crate::support::{assert_close, irregular, noise};

fn product(operator: &dyn Operator, x: &Vector) -> Result<Vec<f64>> {
    let mut y = Vector::from_host(x.device(), &vec![f64::NAN; operator.rows()])?;
    operator.apply(x, &mut y)?;
    y.to_host()
}

/// Compares the product and the diagonal at a random state with those of the CPU's matrix.
fn compare(devices: Vec<Device>, what: &str, pose: &dyn Fn(&Device) -> Result<Assembler>) -> Result<()> {
    let precision = devices[0].precision();
    let mut reference = pose(&open_device(BackendKind::Cpu, precision)?)?;
    let (mut matrix, dofs) = (reference.matrix()?, reference.space().dofs());
    let state: Vec<f64> = noise(dofs, 1).iter().map(|value| 0.002 * value).collect();
    reference.jacobian(&Vector::from_host(matrix.device(), &state)?, &mut matrix)?;
    let expected = [matrix.to_host()?.multiply(&noise(dofs, 2))?, matrix.diagonal()?.to_host()?];
    for device in devices {
        let (x, mut diagonal) = (Vector::from_host(&device, &noise(dofs, 2))?, Vector::zeros(&device, dofs)?);
        let mut operator = pose(&device)?.operator(&x.zeros_like()?)?;
        operator.update(&Vector::from_host(&device, &state)?)?;
        let tolerance = 2000.0 * precision.epsilon();
        assert_close(&product(&operator, &x)?, &expected[0], tolerance, format!("the product of {what}, {device}"));
        assert!(operator.diagonal_into(&mut diagonal)?);
        assert_close(&diagonal.to_host()?, &expected[1], tolerance, format!("the diagonal of {what}, {device}"));
    }
    Ok(())
}

fn scalar_space(device: &Device, mesh: &Mesh, family: Family) -> Result<(Space, Field<Scalar>)> {
    let mut builder = Space::builder(mesh);
    let field = builder.scalar("u", family);
    Ok((builder.build(device)?, field))
}

/// Unsymmetric, nonlinear and different at each point.
fn transport(p: &Point, field: Field<Scalar>, speed: &Parameter) -> Expr {
    let (u, v, x) = (p.unknown(field), p.test(field), p.position());
    (1.0 + 50.0 * u.value()).powi(2) * u.grad().dot(v.grad()) + (p.get(speed) * x.dot(u.grad()) - 1.0) * v.value()
}

#[test]
fn scalar_operators_match_their_matrices() -> Result<()> {
    // Teams with as many points as functions, with more and with fewer; single threads; and the general way.
    let cases = [
        (Shape::Hexahedron, 3, 2, 5),
        (Shape::Quadrilateral, 3, 5, 15),
        (Shape::Hexahedron, 2, 3, 5),
        (Shape::Tetrahedron, 3, 2, 2),
        (Shape::Wedge, 2, 3, 6),
    ];
    for (shape, size, order, degree) in cases {
        compare(devices(), &format!("order {order} on {shape:?}"), &|device| {
            let (space, u) = scalar_space(device, &irregular(shape, size, 1), Lagrange(order))?;
            let speed = Parameter::new(0.0);
            let form = Form::new(&space).with_rule(Rule::Degree(degree)).on_cells(|p: &Point| transport(p, u, &speed));
            speed.set(3.0);
            let walls = Constraints::new(&space).fix(u, "left", 1.0)?;
            Assembler::new(&form, &walls)
        })?;
    }
    Ok(())
}

#[test]
fn teams_serve_mixed_fields_far_from_the_origin_in_single_precision() -> Result<()> {
    let mesh = irregular(Shape::Quadrilateral, 3, 2).mapped(|[x, y, _]| [x + 1e4, y, 0.0])?;
    compare(devices_in(Precision::F32), "Navier–Stokes", &|device| {
        let mut builder = Space::builder(&mesh);
        let (flow, pressure) = (builder.vector("flow", Lagrange(4)), builder.scalar("pressure", Discontinuous(2)));
        let space = builder.build(device)?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let ((u, v), (q, r)) = ((p.unknown(flow), p.test(flow)), (p.unknown(pressure), p.test(pressure)));
            let momentum = u.grad().sym().ddot(v.grad()) + (u.grad() * u.value()).dot(v.value()) - q.value() * v.div();
            momentum + (u.div() + p.cell_size() * q.value()) * r.value()
        });
        Assembler::unconstrained(&form)
    })?;
    Ok(())
}

#[test]
fn a_stored_energy_and_a_load_on_facets_match() -> Result<()> {
    compare(devices(), "a rubber", &|device| {
        let mut builder = Space::builder(&irregular(Shape::Hexahedron, 2, 3));
        let u = builder.vector("u", Lagrange(2));
        let space = builder.build(device)?;
        let form = Form::new(&space)
            .on_cells(|p: &Point| {
                let deformation = Mat3::identity() + p.unknown(u).grad();
                p.variation(0.5 * deformation.ddot(deformation) + deformation.det().recip())
            })
            .on_facet_set("right", |p: &Point| p.unknown(u).value().dot(p.normal()) * p.test(u).value()[0]);
        let walls = Constraints::new(&space).fix(u, "left", 0.0)?;
        Ok(Assembler::new(&form, &walls)?.with_zero_constrained_rows())
    })?;
    Ok(())
}

#[test]
fn interior_facets_and_signed_functions_match() -> Result<()> {
    let mesh = irregular(Shape::Quadrilateral, 4, 4);
    compare(devices(), "Nédélec elements", &|device| {
        let mut builder = Space::builder(&mesh);
        let u = builder.vector("u", Nedelec(1));
        let space = builder.build(device)?;
        // Both cells at a facet have its function, so the diagonal has terms across the facet.
        let form =
            Form::new(&space).on_cells(|p: &Point| p.unknown(u).curl().dot(p.test(u).curl())).on_interior_facets(
                |p: &Point| p.average(|side| side.unknown(u).value()).dot(p.average(|side| side.test(u).value())),
            );
        Assembler::unconstrained(&form)
    })?;
    Ok(())
}

#[test]
fn a_periodic_problem_is_solved_as_with_a_matrix_and_in_few_iterations() -> Result<()> {
    for device in fresh_devices() {
        let family = Lagrange(if device.kind() == BackendKind::Cpu { 5 } else { 2 });
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Quadrilateral, 8).build()?, family)?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let source = p.position()[0].powi(2);
            (1.0 + p.time()) * p.unknown(u).grad().dot(p.test(u).grad()) - source * p.test(u).value()
        });
        let walls = Constraints::new(&space).fix(u, "bottom", 2.0)?.periodic(u, "left", "right", [1.0, 0.0, 0.0])?;
        let mut assembler = Assembler::new(&form, &walls)?;
        assembler.set_time(2.0)?;
        let ((operator, b), (matrix, expected)) = (assembler.operator_system()?, assembler.system()?);
        assert_close(&b.to_host()?, &expected.to_host()?, 1e-12, &device);

        let (x, mut y) = (Vector::from_host(&device, &noise(space.dofs(), 5))?, space.zeros()?);
        let (first, before) = (product(&operator, &x)?, device.counters());
        operator.apply(&x, &mut y)?;
        let after = device.counters();
        assert_eq!(
            [after.allocations, after.uploads, after.downloads],
            [before.allocations, before.uploads, before.downloads]
        );
        assert_eq!(y.to_host()?, first);
        assert_close(&first, &product(&matrix, &x)?, 1e-12, &device);
        operator.diagonal_into(&mut y)?;
        assert_close(&y.to_host()?, &matrix.diagonal()?.to_host()?, 1e-12, &device);

        // On parallelograms the matrix of lower order is the Galerkin product, for vectors that meet the constraints.
        let [interpolation, lower] = operator.lower_order()?.unwrap();
        let load = Vector::from_host(&device, &noise(lower.rows(), 6))?;
        let (coarse_space, v) = scalar_space(&device, &space.mesh(), Lagrange(1))?;
        let coarse_walls =
            Constraints::new(&coarse_space).fix(v, "bottom", 0.0)?.periodic(v, "left", "right", [1.0, 0.0, 0.0])?;
        let mut coarse = load.duplicate()?;
        Assembler::new(&Form::new(&coarse_space), &coarse_walls)?.impose(&mut coarse)?;
        interpolation.multiply(&coarse, &mut y)?;
        let energy = |a: &dyn Operator, x: &Vector| Vector::from_host(&device, &product(a, x)?)?.dot(x);
        assert_close(&[energy(&lower, &coarse)?], &[energy(&operator, &y)?], 1e-11, &device);

        if runs_on(&device, !device.info().is_software, "software takes the products, and not the solve") {
            let solution = Cg::new().tolerance(1e-11).solve(&operator, &b)?;
            assert_close(&solution.to_host()?, &Cholesky::new().solve(&matrix, &b)?.to_host()?, 1e-8, &device);
            assert!(solution.report.iterations < 40, "{} iterations", solution.report.iterations);
        }
    }
    Ok(())
}

#[test]
fn what_an_operator_cannot_do_is_refused() -> Result<()> {
    let mut builder = Space::builder(&irregular(Shape::Triangle, 2, 5));
    let (u, mean) = (builder.scalar("u", Lagrange(1)), builder.global("mean"));
    let space = builder.build(&devices()[0])?;
    let assembler = |kernel: &dyn Fn(&Point) -> Expr| {
        Assembler::unconstrained(&Form::new(&space).on_cells(|p: &Point| kernel(p) * p.test(u).value()))
    };
    let (zeros, short) = (space.zeros()?, Vector::zeros(space.device(), 2)?);
    let bordered = assembler(&|p| p.unknown(mean).value())?.operator(&zeros).unwrap_err();
    assert_eq!(bordered.kind(), ErrorKind::Unsupported, "{bordered}");
    let square = assembler(&|p| p.unknown(u).value().powi(2))?;
    assert!(square.operator_system().unwrap_err().to_string().contains("not linear"));
    assert_eq!(square.operator(&short).unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(product(&square.operator(&zeros)?, &short).unwrap_err().kind(), ErrorKind::Invalid);
    // A load alone has the Jacobian zero.
    let load = assembler(&|p| p.position()[0])?.operator(&zeros)?;
    assert_eq!(product(&load, &zeros)?, zeros.to_host()?);
    Ok(())
}
