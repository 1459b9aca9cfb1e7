//! Time steps with supports that move, rates without stiffness, and inputs that change.

use bainite::kernels::{Diffusion, Mass, Source};
use bainite::prelude::*;
use bainite::solve::{Newmark, Newton, Theta};
use bainite_testing::{devices, fresh_devices};

use crate::problems::scalar_space;
use crate::support::assert_close;

/// A bar of unit length, density and stiffness.
struct Bar {
    space: Space,
    u: Field<Scalar>,
}

impl Bar {
    fn new(device: &Device) -> Result<Bar> {
        scalar_space(device, &Grid::new(Shape::Line, 8).build()?, Lagrange(2)).map(|(space, u)| Bar { space, u })
    }

    fn mass(&self, density: f64) -> Form {
        Form::new(&self.space).on_cells(Mass::new(self.u, density))
    }

    fn moved_by(&self, motion: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Newmark> {
        let support = Constraints::new(&self.space).fix(self.u, "left", move |_: [f64; 3], t: f64| motion(t))?;
        let newmark =
            Newmark::new(&self.mass(1.0), &Form::new(&self.space).on_cells(Diffusion::new(self.u, 1.0)), &support)?;
        Ok(newmark.newton(Newton::new().linear_solver(Cholesky::new())))
    }

    /// The displacement, the velocity and the acceleration at a point.
    fn motion(&self, newmark: &Newmark, u: &Vector, x: f64) -> Result<Vec<f64>> {
        [u, newmark.velocity(), newmark.acceleration()]
            .map(|u| self.space.value_at(self.u, u, [x, 0.0, 0.0]))
            .into_iter()
            .collect()
    }
}

#[test]
fn a_shaken_bar_has_the_rates_of_its_standing_wave() -> Result<()> {
    let (bar, phase) = (Bar::new(&devices()[0])?, 1.0_f64);
    // u = cos(1 − x) sin(t + phase) has a free end at x = 1.
    let (mut u, mut v) = (bar.space.zeros()?, bar.space.zeros()?);
    bar.space.interpolate(bar.u, |x: [f64; 3]| (1.0 - x[0]).cos() * phase.sin(), &mut u)?;
    bar.space.interpolate(bar.u, |x: [f64; 3]| (1.0 - x[0]).cos() * phase.cos(), &mut v)?;
    let mut newmark = bar.moved_by(move |t| 1.0_f64.cos() * (t + phase).sin())?.initial_velocity(&v)?;
    (0..400).try_for_each(|_| newmark.step(&mut u, 0.01).map(drop))?;
    let (sin, cos) = (4.0 + phase).sin_cos();
    for (x, tolerance) in [(0.0_f64, 1e-5), (0.0625, 2e-3), (1.0, 2e-3)] {
        assert_close(&bar.motion(&newmark, &u, x)?, &[sin, cos, -sin].map(|y| y * (1.0 - x).cos()), tolerance, x);
    }
    Ok(())
}

#[test]
fn a_support_that_has_stopped_is_at_rest() -> Result<()> {
    let bar = Bar::new(&devices()[0])?;
    // Ramps that end with a step or within one, and sudden moves.
    let motions: [fn(f64) -> f64; 4] =
        [|t| t.min(1.0), |t| (t / 0.9971).min(1.0), |t| f64::from(t > 0.0), |t| f64::from(t >= 0.4985)];
    for (k, motion) in motions.into_iter().enumerate() {
        let (mut newmark, mut u) = (bar.moved_by(motion)?, bar.space.zeros()?);
        (0..150).try_for_each(|_| newmark.step(&mut u, 0.01).map(drop))?;
        assert_close(&bar.motion(&newmark, &u, 0.0)?, &[1.0, 0.0, 0.0], 1e-9, k);
        // By d'Alembert the free end has 2 g(t − 1). Cells ring behind a sudden move.
        let (end, tolerance) = (bar.motion(&newmark, &u, 1.0)?[0], if k < 2 { 0.05 } else { 1.5 });
        assert!((end - 2.0 * motion(0.5)).abs() < tolerance, "the free end of motion {k} is at {end}");
    }
    Ok(())
}

#[test]
fn a_fixed_support_stops_a_moving_body_at_once() -> Result<()> {
    for device in fresh_devices() {
        let bar = Bar::new(&device)?;
        let (mut u, mut v) = (bar.space.zeros()?, bar.space.zeros()?);
        v.fill(1.0)?;
        let fixed = Constraints::new(&bar.space).fix(bar.u, "left", 0.0)?;
        let newmark = Newmark::new(&bar.mass(1.0), &bar.mass(1.0), &fixed)?.damping(&bar.mass(0.5))?;
        let mut newmark = newmark.initial_velocity(&v)?;
        newmark.step(&mut u, 0.1)?;
        let before = device.counters();
        (0..2).try_for_each(|_| newmark.step(&mut u, 0.1).map(drop))?;
        assert_eq!(device.counters().allocations, before.allocations, "{device}");
        assert!(bar.motion(&newmark, &u, 0.0)?.iter().all(|x| x.abs() < 1e-12), "{device}");
    }
    Ok(())
}

#[test]
fn a_support_that_a_parameter_moves_has_its_velocity() -> Result<()> {
    let (bar, level) = (Bar::new(&devices()[0])?, Parameter::new(0.0));
    let own = level.clone();
    let (mut newmark, mut u) = (bar.moved_by(move |_| own.get())?, bar.space.zeros()?);
    for step in 1..=5 {
        level.set(0.3 * f64::from(step));
        newmark.step(&mut u, 0.1)?;
    }
    assert_close(&bar.motion(&newmark, &u, 0.0)?, &[1.5, 3.0, 0.0], 1e-9, "the support");
    Ok(())
}

#[test]
fn a_rate_needs_no_stiffness() -> Result<()> {
    for device in devices() {
        let bar = Bar::new(&device)?;
        let (mass, load) = (bar.mass(1.0), Form::new(&bar.space).on_cells(Source::new(bar.u, 1.0)));
        let (free, mut first, mut second) = (Constraints::new(&bar.space), bar.space.zeros()?, bar.space.zeros()?);
        Theta::new(&mass, &load, &free, 0.5)?.step(&mut first, 1.0)?;
        Newmark::new(&mass, &load, &free)?.step(&mut second, 1.0)?;
        assert_close(&first.to_host()?, &[1.0; 17], 1e-6, format_args!("u′ = 1 on {device}"));
        assert_close(&second.to_host()?, &[0.5; 17], 1e-6, format_args!("u″ = 1 on {device}"));
    }
    Ok(())
}

#[test]
fn a_dose_and_a_global_total_grow_with_the_temperature() -> Result<()> {
    let mut builder = Space::builder(&Grid::new(Shape::Triangle, 2).build()?);
    let (t, dose, total) =
        (builder.scalar("t", Lagrange(1)), builder.scalar("dose", Lagrange(1)), builder.global("total"));
    let space = builder.build(&devices()[0])?;
    let mass = Form::new(&space).on_cells((Mass::new(t, 1.0), Mass::new(dose, 1.0), Mass::new(total, 1.0)));
    let growth = |p: &Point| -p.unknown(t).value() * (p.test(dose).value() + p.test(total).value());
    let form = Form::new(&space).on_cells((Diffusion::new(t, 1.0), Source::new(t, 1.0), growth));
    let mut u = space.zeros()?;
    Theta::new(&mass, &form, &Constraints::new(&space), 0.5)?.step(&mut u, 1.0)?;
    let found = [t, dose, total].map(|field| space.value_at(field, &u, [0.3, 0.6, 0.0]));
    assert_close(
        &found.into_iter().collect::<Result<Vec<_>>>()?,
        &[1.0, 0.5, 0.5],
        1e-6,
        "t′ = 1, and the others′ = t",
    );
    Ok(())
}

#[test]
fn a_stepper_follows_a_parameter_of_its_matrix() -> Result<()> {
    let (bar, k) = (Bar::new(&devices()[0])?, Parameter::new(1.0));
    let decay = Form::new(&bar.space).on_cells(Mass::new(bar.u, k.clone()));
    let (mut theta, mut u) =
        (Theta::new(&bar.mass(1.0), &decay, &Constraints::new(&bar.space), 1.0)?, bar.space.zeros()?);
    u.fill(1.0)?;
    let mut expected = 1.0;
    for rate in [1.0, 1.0, 1.5, 1e4, 0.0] {
        k.set(rate);
        theta.step(&mut u, 1.0)?;
        expected /= 1.0 + rate;
        assert_close(&u.to_host()?, &[expected; 17], 1e-6, rate);
    }
    Ok(())
}
