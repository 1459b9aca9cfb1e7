//! Linear problems whose answers are known, with the ready-made kernels.

use bainite::kernels::{
    Coefficient, Convection, CurlCurl, Diffusion, Force, LinearElasticity, Mass, Pressure, Source, Stokes, von_mises,
};
use bainite::prelude::*;
use bainite::sparse::Layout;
use bainite_testing::{devices, devices_in, runs_on};

use crate::problems::{matrix_of, mixed_mesh, scalar_space, solve, value_of, vector_space};
use crate::support::{assert_close, assert_same_matrix, irregular, noise};

#[test]
fn the_heat_tutorial_of_ferrite_has_its_norm() -> Result<()> {
    for device in devices() {
        let mesh = Grid::new(Shape::Quadrilateral, 20).spanning([-1.0, -1.0], [1.0, 1.0]).build()?;
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
        let (matrix, load) = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?.system()?;
        let norm = Cg::new().tolerance(1e-13).solve(&matrix, &load)?.vector.norm()?;
        assert!((norm - 3.307743912641305).abs() < 1e-10, "{norm} on {device}");
    }
    Ok(())
}

#[test]
fn a_wall_of_two_layers_conducts_as_resistances_in_series() -> Result<()> {
    let mesh = Grid::new(Shape::Triangle, 4).build()?.with_cells_where("inner", |x| x[0] <= 0.5)?;
    let mesh = mesh.with_cells_where("outer", |x| x[0] >= 0.5)?.shuffled(1);
    for device in devices() {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(1))?;
        let conductivity = CellData::by_set(&space, &[("inner", 2.0), ("outer", 0.25)])?;
        let by_data = Form::new(&space).on_cells(Diffusion::new(u, conductivity));
        let by_set = Form::new(&space)
            .on_cell_set("inner", Diffusion::new(u, 2.0))
            .on_cell_set("outer", Diffusion::new(u, 0.25));
        let (hot, flux) = (Constraints::new(&space).fix(u, "left", 100.0)?, 80.0 / (0.25 + 2.0 + 0.1));
        for form in [by_data, by_set] {
            let form = form.on_facet_set("right", Convection::new(u, 10.0, 20.0));
            let solution = solve(&form, &hot)?;
            assert_close(&Assembler::new(&form, &hot)?.reaction(&solution, u, "left")?, &[flux], 1e-12, &device);
            let surface = space.values_at(u, &solution, &[[1.0, 0.3, 0.0]])?[0].unwrap();
            assert_close(&[surface], &[20.0 + flux / 10.0], 1e-12, &device);
        }
    }
    Ok(())
}

#[test]
fn a_pressed_block_has_a_uniform_stress_and_its_supports_carry_the_load() -> Result<()> {
    let (young, poisson, pressure) = (200.0, 0.3, 5.0_f64);
    // The shape, whether it is a sheet, and the stress across the plane for each unit along x.
    let cases =
        [(Shape::Quadrilateral, false, poisson), (Shape::Triangle, true, 0.0), (Shape::Tetrahedron, false, 0.0)];
    for device in devices() {
        for (shape, is_sheet, across) in cases {
            let (space, u) = vector_space(&device, &irregular(shape, 2, 1), Lagrange(1))?;
            let solid = LinearElasticity::new(u, Parameter::new(young), poisson);
            let solid = if is_sheet { solid.plane_stress() } else { solid };
            let form = Form::new(&space).on_cells(solid.clone()).on_facet_set("right", Pressure::new(u, pressure));
            let mut sides = ["left", "bottom", "front"].into_iter().enumerate().take(shape.dimension());
            let rollers =
                sides.try_fold(Constraints::new(&space), |all, (c, set)| all.fix_component(u, c, set, 0.0))?;
            let (solution, what) = (solve(&form, &rollers)?, format!("{shape} on {device}"));

            let corner = space.values_at(u, &solution, &[[1.0, 1.0, 0.0]])?[0].unwrap();
            let strains = [poisson * across - 1.0, poisson * (1.0 + across), 0.0].map(|e| e * pressure / young);
            assert_close(&corner, &strains, 1e-12, &what);
            let mises = Form::new(&space).on_cells(|p: &Point| von_mises(solid.stress(p))).integrate(&solution)?;
            assert_close(&[mises], &[pressure * (1.0 - across + across * across).sqrt()], 1e-12, &what);
            let reaction = Assembler::new(&form, &rollers)?.reaction(&solution, u, "left")?;
            assert_close(&reaction[..1], &[pressure], 1e-12, &what);
        }
    }
    Ok(())
}

#[test]
fn a_clamp_carries_the_weight_and_the_traction() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Triangle, 3, 1), Lagrange(2))?;
        let weight = Force::new(u, [Coefficient::new(0.0), Coefficient::new(|p: &Point| -6.0 * p.position()[0])]);
        let form = Form::new(&space)
            .on_cells((LinearElasticity::new(u, 1e3, 0.3), weight))
            .on_facet_set("top", Force::new(u, [2.0, -1.0]));
        let clamp = Constraints::new(&space).fix(u, "left", [0.01, 0.0])?;
        let reaction = Assembler::new(&form, &clamp)?.reaction(&solve(&form, &clamp)?, u, "left")?;
        assert_close(&reaction, &[-2.0, 4.0], 1e-11, &device);
    }
    Ok(())
}

#[test]
fn stokes_flow_in_a_channel_is_parabolic() -> Result<()> {
    for device in devices() {
        let mut space = Space::builder(&irregular(Shape::Triangle, 3, 1));
        let (mean, u, q) = (space.global("mean"), space.vector("u", Lagrange(2)), space.scalar("p", Lagrange(1)));
        let space = space.build(&device)?;
        let walls = Constraints::new(&space).fix_boundary(u, |[_, y, _]: [f64; 3]| [y * (1.0 - y), 0.0])?;
        let fluid = Stokes::new(u, q, 3.0).with_zero_mean_pressure(mean);
        for fluid in [fluid.clone(), fluid.with_strain_rate()] {
            let (solution, at) = (solve(&Form::new(&space).on_cells(fluid), &walls)?, [[0.2, 0.4, 0.0]]);
            assert_close(&space.values_at(u, &solution, &at)?[0].unwrap(), &[0.24, 0.0, 0.0], 1e-11, &device);
            assert_close(&[space.values_at(q, &solution, &at)?[0].unwrap()], &[1.8], 1e-11, &device);
        }
    }
    Ok(())
}

#[test]
fn new_loads_and_fixed_values_need_only_a_new_right_hand_side() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &irregular(Shape::Triangle, 3, 1), Lagrange(2))?;
        let source = Parameter::new(0.0);
        let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, source.clone())));
        let exact = |[x, y, _]: [f64; 3], t: f64| 1.0 + y * t * t - t * x * x;
        let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, exact)?)?;
        let (matrix, mut load) = assembler.system()?;
        for time in [0.5, 2.0] {
            assembler.set_time(time)?;
            source.set(2.0 * time);
            assembler.right_hand_side(&mut load)?;
            let expected: Vec<f64> = space.dof_points(u)?.into_iter().map(|x| exact(x, time)).collect();
            assert_close(&Cholesky::new().solve(&matrix, &load)?.vector.to_host()?, &expected, 1e-12, &device);
        }
    }
    Ok(())
}

#[test]
fn a_rectangular_matrix_is_the_divergence_and_its_transpose_the_gradient() -> Result<()> {
    for device in devices() {
        let mesh = irregular(Shape::Quadrilateral, 3, 1);
        let (velocities, u) = vector_space(&device, &mesh, Lagrange(2))?;
        let (pressures, q) = scalar_space(&device, &mesh, Lagrange(1))?;
        let divergence =
            Form::between(&pressures, &velocities).on_cells(|p: &Point| p.test(q).value() * p.unknown(u).div());
        let gradient = Form::between(&velocities, &pressures)
            .on_cells(|p: &Point| -p.test(u).value().dot(p.unknown(q).grad()))
            .on_boundary(|p: &Point| p.test(u).value().dot(p.normal()) * p.unknown(q).value());
        let matrix = matrix_of(&divergence)?;
        assert_eq!([matrix.rows(), matrix.columns()], [16, 98]);
        let by_columns = Assembler::unconstrained(&gradient)?.with_layout(Layout::Csc).system()?.0;
        assert_same_matrix(&by_columns.to_host()?.transpose(), &matrix, 1e-13, &device);

        let (mut flow, mut weight, mut residual) = (velocities.zeros()?, pressures.zeros()?, pressures.zeros()?);
        velocities.interpolate(u, |[x, y, _]: [f64; 3]| [x * x, x * y], &mut flow)?;
        pressures.interpolate(q, |[_, y, _]: [f64; 3]| y, &mut weight)?;
        Assembler::unconstrained(&divergence)?.residual(&flow, &mut residual)?;
        assert_close(&residual.to_host()?, &matrix.multiply(&flow.to_host()?)?, 1e-13, &device);
        assert_close(&[residual.dot(&weight)?], &[0.75], 1e-13, &device);
    }
    Ok(())
}

#[test]
fn the_divergence_theorem_holds_cell_by_cell_on_a_mixed_mesh() -> Result<()> {
    for device in devices() {
        let dimension = if runs_on(&device, !device.info().is_software, "software takes a plane mesh") { 3 } else { 2 };
        let (space, u) = vector_space(&device, &mixed_mesh(dimension)?.shuffled(4), Discontinuous(1))?;
        let state = Vector::from_host(&device, &noise(space.dofs(), 1))?;
        let form = || Form::new(&space).with_rule(Rule::Degree(6));
        let inside = form().on_cells(|p: &Point| p.unknown(u).div());
        let across = form()
            .on_boundary(|p: &Point| p.unknown(u).value().dot(p.normal()))
            .on_interior_facets(|p: &Point| p.jump(|p| p.unknown(u).value()).dot(p.normal()));
        assert_close(&[across.integrate(&state)?], &[inside.integrate(&state)?], 1e-12, &device);

        let (cells, facets) = (space.mesh().cell_count(), space.mesh().boundary_facets().len());
        let counts = form().on_cells(|p: &Point| 1e3 / p.cell_size()).on_boundary(|p: &Point| p.facet_size().recip());
        assert_close(&[value_of(&counts)?], &[(1000 * cells + facets) as f64], 1e-13, &device);
    }
    Ok(())
}

#[test]
fn fields_on_two_parts_each_see_a_joint_from_their_own_side() -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 4).build()?.with_cells_where("a", |x| x[0] <= 0.5)?;
    let mesh = mesh.with_cells_where("b", |x| x[0] >= 0.5)?.with_facets_where("joint", |x| x[0] == 0.5)?.shuffled(5);
    for device in devices() {
        let mut space = Space::builder(&mesh);
        let (a, b) = (space.scalar("a", Lagrange(1)), space.scalar("b", Lagrange(2)));
        let space = space.restrict(a, "a").restrict(b, "b").build(&device)?;
        let form = Form::new(&space).on_cells(Diffusion::new(a, 1.0)).on_cells(Diffusion::new(b, 1.0));
        let form = form.on_facet_set("joint", Convection::new(a, 2.0, 0.0)).on_facet_set("joint", Source::new(b, 3.0));
        let solution = solve(&form, &Constraints::new(&space).fix(a, "left", 4.0)?.fix(b, "right", 1.0)?)?;
        let at_joint = |field| space.value_at(field, &solution, [0.5, 0.3, 0.0]);
        assert_close(&[at_joint(a)?, at_joint(b)?], &[2.0, 2.5], 1e-12, &device);
    }
    Ok(())
}

#[test]
fn a_nedelec_field_on_a_folded_sheet_behaves_as_on_the_flat_one() -> Result<()> {
    let flat = Grid::new(Shape::Triangle, 4).build()?.shuffled(6);
    let folded = flat.mapped(|[x, y, _]| if x <= 0.5 { [x, y, 0.0] } else { [0.2 + 0.6 * x, y, 0.8 * x - 0.4] })?;
    for device in devices() {
        let compliance = |mesh: &Mesh| -> Result<f64> {
            let (space, u) = vector_space(&device, mesh, Nedelec(2))?;
            let form =
                Form::new(&space).on_cells((CurlCurl::new(u, 1.0), Mass::new(u, 1.0), Force::new(u, [0.0, 1.0, 0.0])));
            let solution = solve(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?;
            Form::new(&space).on_cells(|p: &Point| p.unknown(u).value()[1]).integrate(&solution)
        };
        let found = compliance(&folded)?;
        assert_close(&[found], &[compliance(&flat)?], 1e-12, &device);
        assert_close(&[found], &[1.0 - 2.0 * 0.5_f64.tanh()], 1e-3, &device);
    }
    Ok(())
}

#[test]
fn single_precision_agrees_with_double() -> Result<()> {
    let system = |device: &Device| -> Result<_> {
        let (space, u) = vector_space(device, &irregular(Shape::Hexahedron, 3, 1), Lagrange(1))?;
        let form = Form::new(&space)
            .on_cells(LinearElasticity::new(u, 210e9, 0.3))
            .on_facet_set("top", Pressure::new(u, |p: &Point| 1e8 * p.position()[0].sin()));
        let (matrix, load) =
            Assembler::new(&form, &Constraints::new(&space).fix(u, "left", [1e-4, 0.0, 0.0])?)?.system()?;
        Ok((matrix.to_host()?, load.to_host()?, Cholesky::new().solve(&matrix, &load)?.vector.to_host()?))
    };
    let double = system(&open_device(BackendKind::Cpu, Precision::F64)?)?;
    for device in devices_in(Precision::F32) {
        let single = system(&device)?;
        assert_same_matrix(&single.0, &double.0, 2e-6, &device);
        assert_close(&single.1, &double.1, 2e-6, &device);
        assert_close(&single.2, &double.2, 1e-4, &device);
        assert!(single.0.values() != double.0.values());
    }
    Ok(())
}
