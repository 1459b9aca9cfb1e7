use std::f64::consts::PI;

use bainite_backend::Precision;
use bainite_error::Result;
use bainite_solve::{Minres, Modes, ShiftInvert};
use bainite_sparse::{HostMatrix, Matrix};
use bainite_testing::{all_devices, devices};

use crate::models::lobpcg;
use crate::problems::Stencil;

const N: usize = 18;
const DENSITY: f64 = 250.0;

/// The stencil with two fixed unknowns after it, whose diagonal entries would be the lowest eigenvalues.
fn matrices() -> Result<[HostMatrix; 2]> {
    let (size, stencil) = (N * N + 2, Stencil::new(N).matrix()?);
    let stiffness =
        HostMatrix::from_triplets(size, size, stencil.triplets().chain((N * N..size).map(|i| (i, i, 1e-3))))?;
    Ok([stiffness, HostMatrix::from_triplets(size, size, (0..size).map(|i| (i, i, DENSITY)))?])
}

/// Most eigenvalues are double.
fn spectrum() -> Vec<f64> {
    let line = |k: usize| 2.0 - 2.0 * ((k + 1) as f64 * PI / (N + 1) as f64).cos();
    (0..N * N).map(|k| (line(k / N) + line(k % N)) / DENSITY).collect()
}

fn check(modes: &Modes, near: f64, count: usize, mass: &Matrix) -> Result<()> {
    let (mut exact, device) = (spectrum(), mass.device());
    exact.sort_by(|a, b| (a - near).abs().total_cmp(&(b - near).abs()));
    exact[..count].sort_by(f64::total_cmp);
    let tolerance = if device.precision() == Precision::F32 { 1e-4 } else { 1e-10 };
    assert!(modes.report.is_solved() && modes.values.len() == count);
    let mut inertia = modes.vectors[0].zeros_like()?;
    for (k, (value, vector)) in modes.values.iter().zip(&modes.vectors).enumerate() {
        assert!((value / exact[k] - 1.0).abs() < tolerance, "{:?} on {device} {}", modes.values, modes.report);
        mass.multiply(vector, &mut inertia)?;
        for (l, other) in modes.vectors.iter().enumerate() {
            assert!((other.dot(&inertia)? - f64::from(k == l)).abs() < 10.0 * tolerance, "{k} and {l} on {device}");
        }
    }
    Ok(())
}

#[test]
fn lobpcg_finds_the_lowest_modes() -> Result<()> {
    for device in all_devices() {
        let [stiffness, mass] = matrices()?.map(|matrix| matrix.to_device(&device).unwrap());
        let modes = lobpcg(4).solve(&stiffness, &mass)?;
        assert!(modes.report.iterations < 40, "{device} {}", modes.report);
        check(&modes, 0.0, 4, &mass)?;
        let modes = bainite_solve::Lobpcg::new(4).solve(&stiffness, &mass)?;
        assert_eq!(modes.report.method.is_some(), device.precision() == bainite_backend::Precision::F64);
        check(&modes, 0.0, 4, &mass)?;
        assert!(lobpcg(N * N + 1).solve(&stiffness, &mass).is_err());
    }
    Ok(())
}

#[test]
fn shift_invert_finds_the_nearest_modes() -> Result<()> {
    for device in all_devices() {
        let [stiffness, mass] = matrices()?.map(|matrix| matrix.to_device(&device).unwrap());
        check(&ShiftInvert::new(4, 1.0 / DENSITY).solve(&stiffness, &mass)?, 1.0 / DENSITY, 4, &mass)?;
    }
    let [stiffness, mass] = matrices()?.map(|matrix| matrix.to_device(&devices()[0]).unwrap());
    check(
        &ShiftInvert::new(2, 0.15 / DENSITY).linear_solver(Minres::new()).solve(&stiffness, &mass)?,
        0.15 / DENSITY,
        2,
        &mass,
    )?;
    assert!(
        ShiftInvert::new(1, spectrum()[0]).solve(&stiffness, &mass).unwrap_err().to_string().contains("eigenvalue")
    );
    Ok(())
}

#[test]
fn a_tiny_problem_gives_all_its_modes() -> Result<()> {
    let (device, stiffness) = (&devices()[0], Stencil::new(2).matrix()?);
    let mass = HostMatrix::from_triplets(4, 4, (0..4).map(|i| (i, i, 1.0)))?.to_device(device)?;
    let stiffness = stiffness.to_device(device)?;
    for modes in [lobpcg(4).solve(&stiffness, &mass)?, ShiftInvert::new(4, 3.0).solve(&stiffness, &mass)?] {
        assert!(
            modes.values.iter().zip([2.0, 4.0, 4.0, 6.0]).all(|(a, b)| (a - b).abs() < 1e-12),
            "{:?}",
            modes.values
        );
    }
    Ok(())
}
