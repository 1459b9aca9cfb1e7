//! Automatic tangents, Newton's method and history.

use bainite::kernels::{
    Advection, Force, Hardening, J2Plasticity, LinearElasticity, Moduli, NeoHookean, PlasticState, Pressure, Stokes,
    radial_return, von_mises,
};
use bainite::math::find_root;
use bainite::prelude::*;
use bainite::solve::Newton;
use bainite_testing::{all_devices, devices, runs_on};

use crate::problems::{matrix_of, scalar_space, value_of, vector_space};
use crate::support::{assert_close, assert_same_matrix, irregular, noise};

const STEEL: Hardening<f64> = Hardening::new(250.0, 1e3).with_saturation(150.0, 300.0);

fn steel(space: &Space, u: Field<Vectorial>) -> Result<J2Plasticity> {
    let perfect = J2Plasticity::new(space, u, Rule::Degree(2), 200e3, 0.3, STEEL.initial)?;
    Ok(perfect.with_linear_hardening(STEEL.slope).with_saturation(Parameter::new(STEEL.saturation), STEEL.rate))
}

/// The energy of Hencky's material, which is Hooke's in the logarithmic strain.
fn hencky(p: &Point, u: Field<Vectorial>) -> Expr {
    let deformation = Mat3::identity() + p.unknown(u).grad();
    let strain = 0.5 * (deformation.transpose() * deformation).ln();
    0.5 * Moduli::from_young(1.0.into(), 0.3.into()).stress(strain).ddot(strain)
}

fn random(space: &Space, size: f64, seed: u64) -> Result<Vector> {
    Vector::from_host(space.device(), &noise(space.dofs(), seed).iter().map(|x| size * x).collect::<Vec<_>>())
}

/// Compares the tangent at a random state of some size with central differences of the residual.
fn check_tangent(form: &Form, size: f64, what: &str) -> Result<()> {
    let (space, mut assembler) = (form.trial_space(), Assembler::unconstrained(form)?);
    assert!(!assembler.is_linear(), "{what}");
    let (state, direction, step) = (random(space, size, 1)?, random(space, size, 2)?, 1e-6);
    let (mut tangent, mut residual) = (assembler.matrix()?, assembler.vector()?);
    let mut residual_at = |shift: f64| -> Result<Vec<f64>> {
        let mut shifted = state.duplicate()?;
        shifted.add_scaled(shift, &direction)?;
        assembler.linearise(&shifted, &mut tangent, &mut residual)?;
        residual.to_host()
    };
    let (ahead, behind, _) = (residual_at(step)?, residual_at(-step)?, residual_at(0.0)?);
    let slopes: Vec<f64> = ahead.iter().zip(behind).map(|(ahead, behind)| (ahead - behind) / (2.0 * step)).collect();
    let what = format!("{what} on {}", space.device());
    assert_close(&tangent.to_host()?.multiply(&direction.to_host()?)?, &slopes, 1e-7, what);
    Ok(())
}

#[test]
fn the_tangents_of_solids_agree_with_differences() -> Result<()> {
    for device in devices() {
        for shape in [Shape::Quadrilateral, Shape::Tetrahedron] {
            if shape == Shape::Quadrilateral
                && !runs_on(&device, !device.info().is_software, "software takes one shape")
            {
                continue;
            }
            let (space, u) = vector_space(&device, &irregular(shape, 2, 1), Lagrange(1))?;
            let form = || Form::new(&space);
            let balloon = form().on_cells(NeoHookean::new(u, 1.0, 0.3)).on_boundary(Pressure::new(u, 0.5).following());
            check_tangent(&balloon, 0.04, "a rubber under a following pressure")?;
            let logarithmic = form().with_rule(Rule::Degree(1)).on_cells(|p: &Point| p.variation(hencky(p, u)));
            check_tangent(&logarithmic, 0.04, "Hencky's material")?;

            let metal = form().on_cells(steel(&space, u)?);
            Assembler::unconstrained(&metal)?.commit(&random(&space, 1e-3, 3)?)?;
            check_tangent(&metal, 1e-3, "a metal that has yielded")?;
        }
    }
    Ok(())
}

#[test]
fn the_tangents_of_coupled_fields_and_of_facets_agree_with_differences() -> Result<()> {
    for device in devices() {
        let mut space = Space::builder(&irregular(Shape::Triangle, 2, 1));
        let (u, q, level) = (space.vector("u", Lagrange(2)), space.scalar("p", Lagrange(1)), space.global("level"));
        let (w, flux) = (space.scalar("w", Discontinuous(1)), space.vector("flux", RaviartThomas(2)));
        let space = space.build(&device)?;

        let viscosity = move |p: &Point| (1.0 + p.unknown(u).grad().sym().norm()).powf(-0.4);
        let inertia = Advection::new(u, move |p: &Point| p.unknown(u).value());
        let fluid = Form::new(&space).on_cells((Stokes::new(u, q, viscosity).with_strain_rate(), inertia));
        check_tangent(&fluid, 1.0, "a thinning fluid")?;

        let seepage = Form::new(&space)
            .on_cells(|p: &Point| {
                let (flux, w) = (p.unknown(flux), p.unknown(w).value());
                p.variation((flux.value().norm().powi(3) + flux.div()) * (w * p.unknown(level).value()).exp())
            })
            .on_boundary(|p: &Point| p.unknown(w).value().powi(4) * p.test(flux).value().dot(p.normal()))
            .on_interior_facets(|p: &Point| {
                let ((a, b), jump) = (p.sides(), p.jump(|p| p.unknown(w).value()));
                let speed = a.unknown(w).value().abs().max(b.unknown(w).value().abs());
                (p.average(|p| p.unknown(w).value().powi(2)) + speed * jump) * p.jump(|p| p.test(w).value())
            });
        check_tangent(&seepage, 1.0, "terms in cells and on facets")?;
    }
    Ok(())
}

#[test]
fn an_energy_gives_the_residual_and_at_rest_the_stiffness_of_hooke() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Tetrahedron, 2, 1), Lagrange(1))?;
        let (rubber, state) = (NeoHookean::new(u, 1.0, 0.3), random(&space, 0.04, 1)?);
        let linearise = |kernel: &dyn Fn(&Point) -> Expr, state: &Vector| -> Result<_> {
            let mut assembler =
                Assembler::unconstrained(&Form::new(&space).with_rule(Rule::Degree(1)).on_cells(kernel))?;
            let (mut tangent, mut residual) = (assembler.matrix()?, assembler.vector()?);
            assembler.linearise(state, &mut tangent, &mut residual)?;
            Ok((tangent.to_host()?, residual.to_host()?))
        };
        let by_energy = linearise(&|p| p.variation(rubber.energy(p)), &state)?;
        let by_stress = linearise(&|p| rubber.integrand(p), &state)?;
        assert_same_matrix(&by_energy.0, &by_stress.0, 1e-13, &device);
        assert_close(&by_energy.1, &by_stress.1, 1e-13, &device);

        // At rest all three stretches are equal.
        let hooke = matrix_of(&Form::new(&space).on_cells(bainite::kernels::LinearElasticity::new(u, 1.0, 0.3)))?;
        assert_same_matrix(&linearise(&|p| p.variation(hencky(p, u)), &space.zeros()?)?.0, &hooke, 1e-12, &device);
    }
    Ok(())
}

#[test]
fn a_turned_and_stretched_block_has_the_energy_and_the_stress_of_its_stretches() -> Result<()> {
    for device in all_devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Tetrahedron, 1, 1), Lagrange(1))?;
        let (mut state, tolerance) = (space.zeros()?, if device.precision() == Precision::F32 { 1e-5 } else { 1e-13 });
        // Stretches of 1.5, 0.8 and 0.8, then a rotation about z.
        let displacement = |[x, y, z]: [f64; 3]| [0.9 * x - 0.64 * y - x, 1.2 * x + 0.48 * y - y, -0.2 * z];
        space.interpolate(u, displacement, &mut state)?;
        let (Moduli { lambda, shear, .. }, logs) = (Moduli::from_young(1.0, 0.3), [1.5, 0.8, 0.8].map(f64::ln));
        let volume: f64 = logs.iter().sum();
        let energy = 0.5 * lambda * volume * volume + shear * logs.iter().map(|log| log * log).sum::<f64>();
        let rubber = NeoHookean::new(u, 1.0, 0.3);
        let integral = |kernel: &dyn Fn(&Point) -> Expr| Form::new(&space).on_cells(kernel).integrate(&state);
        let found = [integral(&|p| hencky(p, u))?, integral(&|p| rubber.stress(p)[(0, 1)])?];
        assert_close(&found, &[energy, 0.48 * shear * (2.25 - 0.64) / volume.exp()], tolerance, &device);
    }
    Ok(())
}

#[test]
fn a_local_iteration_finds_its_root_at_every_point() -> Result<()> {
    for device in all_devices() {
        let (space, _) = scalar_space(&device, &irregular(Shape::Quadrilateral, 3, 1), Lagrange(1))?;
        let form = Form::new(&space).with_rule(Rule::Degree(9)).on_cells(|p: &Point| {
            let (x, y) = (1.0 + p.position()[0], p.position()[1]);
            let [a, b] = find_root([Expr::ONE; 2], |[a, b]| [a * a - b - x.powi(4) + y, a + b.exp() - x * x - y.exp()]);
            a + b
        });
        let tolerance = if device.precision() == Precision::F32 { 1e-5 } else { 1e-13 };
        assert_close(&[value_of(&form)?], &[7.0 / 3.0 + 0.5], tolerance, &device);
    }
    Ok(())
}

/// Newton's method. It returns the norms of the residuals, each over the first.
fn newton(assembler: &mut Assembler, u: &mut Vector) -> Result<Vec<f64>> {
    let (mut tangent, mut residual, mut norms) = (assembler.matrix()?, assembler.vector()?, Vec::new());
    assembler.impose(u)?;
    loop {
        assembler.linearise(u, &mut tangent, &mut residual)?;
        norms.push(residual.norm()?);
        if norms[norms.len() - 1] <= 1e-12 * norms[0] {
            return Ok(norms.iter().map(|norm| norm / norms[0]).collect());
        }
        assert!(norms.len() < 12, "Newton's method does not converge: {norms:?}");
        u.add_scaled(-1.0, &Lu::new().solve(&tangent, &residual)?.vector)?;
    }
}

/// Asserts that the last steps above rounding square the residual.
#[track_caller]
fn assert_quadratic(norms: &[f64], device: &Device) {
    let above: Vec<f64> = norms.iter().filter(|&&norm| norm > 1e-12).map(|norm| norm.ln()).collect();
    let [.., first, second, third] = above[..] else { panic!("too few steps to tell on {device}: {norms:?}") };
    assert!((third - second) / (second - first) > 1.7, "not quadratic on {device}: {norms:?}");
}

#[test]
fn newton_converges_quadratically_for_a_rubber() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Quadrilateral, 4, 1), Lagrange(1))?;
        let form =
            Form::new(&space).on_cells(NeoHookean::new(u, 10.0, 0.3)).on_facet_set("right", Force::new(u, [6.0, 0.3]));
        let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
        assert_quadratic(&newton(&mut assembler, &mut space.zeros()?)?, &device);
    }
    Ok(())
}

#[test]
fn a_neo_hookean_solid_at_tiny_strains_is_linearly_elastic() -> Result<()> {
    for device in all_devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Quadrilateral, 4, 1), Lagrange(1))?;
        let (steel, load) = (NeoHookean::new(u, 2e11, 0.3), Parameter::new(0.0));
        let loaded = || Form::new(&space).on_facet_set("right", Force::new(u, [load.clone(), load.clone()]));
        let held = Constraints::new(&space).fix(u, "left", 0.0)?;
        let mut linear = Assembler::new(&loaded().on_cells(LinearElasticity::new(u, 2e11, 0.3)), &held)?;
        let mut nonlinear = Assembler::new(&loaded().on_cells(steel.clone()), &held)?;
        let tolerance = if device.precision() == Precision::F32 { 1e-3 } else { 1e-7 };
        for pascals in [1.0, 100.0] {
            load.set(pascals);
            let ((matrix, force), mut found) = (linear.system()?, space.zeros()?);
            let expected = Cholesky::new().solve(&matrix, &force)?;
            Newton::new().solve(&mut nonlinear, &mut found)?;
            let energy = Form::new(&space).on_cells(|p: &Point| steel.energy(p)).integrate(&found)?;
            assert!((2.0 * energy / force.dot(&expected)? - 1.0).abs() < tolerance, "{energy} on {device}");
            found.add_scaled(-1.0, &expected)?;
            assert!(found.max_norm()? < tolerance * expected.max_norm()?, "{pascals} Pa on {device}");
        }
    }
    Ok(())
}

#[test]
fn newton_converges_quadratically_for_a_metal_and_a_failed_step_leaves_no_trace() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Quadrilateral, 4, 1), Lagrange(1))?;
        let (metal, load) = (steel(&space, u)?, Parameter::new(115.0));
        let shear = Force::new(u, [Parameter::new(0.0), load.clone()]);
        let form = Form::new(&space).on_cells(metal.clone()).on_facet_set("right", shear);
        let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
        let mut state = space.zeros()?;
        assert_quadratic(&newton(&mut assembler, &mut state)?, &device);
        assert!(metal.history().to_host()?.iter().all(|&value| value == 0.0), "iterating changes the history");
        assembler.commit(&state)?;
        let yielded = metal.history().to_host()?;
        assert!(yielded.chunks(7).any(|point| point[6] > 1e-4) && yielded.chunks(7).any(|point| point[6] == 0.0));

        assembler.update(&random(&space, 0.1, 1)?)?;
        metal.history().roll_back()?;
        metal.history().commit()?;
        assert!(metal.history().to_host()? == yielded, "on {device}");

        load.set(60.0);
        assert_eq!(newton(&mut assembler, &mut state)?.len(), 2, "unloading is elastic on {device}");
        assembler.commit(&state)?;
        assert!(metal.history().to_host()? == yielded, "on {device}");
    }
    Ok(())
}

#[test]
fn a_bar_that_is_pulled_and_pushed_follows_its_hardening_curve() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &irregular(Shape::Tetrahedron, 1, 1), Lagrange(1))?;
        let (metal, stress) = (steel(&space, u)?, Parameter::new(0.0));
        let form = Form::new(&space).on_cells(metal.clone()).on_facet_set("right", Pressure::new(u, stress.clone()));
        let mut sides = ["left", "bottom", "front"].into_iter().enumerate();
        let rollers = sides.try_fold(Constraints::new(&space), |all, (c, set)| all.fix_component(u, c, set, 0.0))?;
        let (mut assembler, mut state) = (Assembler::new(&form, &rollers)?, space.zeros()?);
        // The direction, the equivalent plastic strain that the step reaches, and the plastic strain along the bar.
        for (sign, equivalent, plastic) in [(1.0, 1e-3, 1e-3), (1.0, 4e-3, 4e-3), (-1.0, 6e-3, 2e-3)] {
            let tension = sign * (250.0 + 1e3 * equivalent + 150.0 * (1.0 - f64::exp(-300.0 * equivalent)));
            stress.set(-tension);
            newton(&mut assembler, &mut state)?;
            assembler.commit(&state)?;
            let along = tension / 200e3 + plastic;
            let across = -0.3 * tension / 200e3 - 0.5 * plastic;
            assert_close(
                &space.values_at(u, &state, &[[1.0; 3]])?[0].unwrap(),
                &[along, across, across],
                1e-10,
                &device,
            );
            let expected = [plastic, -0.5 * plastic, -0.5 * plastic, 0.0, 0.0, 0.0, equivalent];
            metal.history().to_host()?.chunks(7).for_each(|point| assert_close(point, &expected, 1e-10, &device));
            let mean = Form::new(&space).on_cells(|p: &Point| metal.stress(p)[(0, 0)]).integrate(&state)?;
            assert_close(&[mean], &[tension], 1e-10, &device);
        }
    }
    Ok(())
}

#[test]
fn the_return_on_plain_numbers_ends_on_the_yield_surface() {
    let (moduli, entries) = (Moduli::from_young(200e3, 0.3), noise(9, 1));
    let strain = Mat3::from_fn(|i, j| 1e-2 * entries[3 * i + j]).sym();
    let (stress, state) = radial_return(moduli, STEEL, strain, PlasticState::default(), f64::EPSILON);
    assert_close(&[von_mises(stress)], &[STEEL.yield_stress(state.equivalent)], 1e-13, "the yield stress");
    assert!((moduli.stress(strain - state.strain) - stress).norm() < 1e-10 && state.strain.trace().abs() < 1e-16);
}
