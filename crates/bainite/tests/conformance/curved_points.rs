//! Values at points on curved boundaries and in thin curved cells.

use std::f64::consts::FRAC_PI_2;

use bainite::prelude::*;
use bainite_testing::devices;

use crate::problems::scalar_space;
use crate::support::noise;

/// The values of the field x + 2y + 3z at some points, less its true values.
fn errors(mesh: &Mesh, order: usize, points: impl Iterator<Item = [f64; 3]>) -> Result<Vec<Option<f64>>> {
    let ((space, u), points) = (scalar_space(&devices()[0], mesh, Lagrange(order))?, points.collect::<Vec<_>>());
    let (mut x, exact) = (space.zeros()?, |x: [f64; 3]| x[0] + 2.0 * x[1] + 3.0 * x[2]);
    space.interpolate(u, exact, &mut x)?;
    Ok(space.values_at(u, &x, &points)?.iter().zip(points).map(|(u, x)| Some((u.as_ref()? - exact(x)).abs())).collect())
}

fn mapped(shape: Shape, divisions: [usize; 3], order: usize, map: impl Fn([f64; 3]) -> [f64; 3]) -> Result<Mesh> {
    Grid::with_divisions(shape, &divisions[..shape.dimension()]).build()?.with_geometry_order(order)?.mapped(map)
}

fn scattered(shape: Shape) -> impl Iterator<Item = [f64; 3]> {
    let numbers = noise(120, 1);
    (0..40).map(move |k| {
        [0, 1, 2].map(|axis| if axis < shape.dimension() { 0.5 + 0.5 * numbers[3 * k + axis] } else { 0.0 })
    })
}

#[test]
fn every_point_of_a_curved_boundary_has_a_value_and_one_beyond_it_has_none() -> Result<()> {
    let elliptic = |[r, angle, z]: [f64; 3]| {
        [1.3 * (1.0 + r) * (FRAC_PI_2 * angle).cos(), (1.0 + r) * (FRAC_PI_2 * angle).sin(), z]
    };
    let wavy = |[r, s, z]: [f64; 3]| [r + 0.05 * (4.0 * FRAC_PI_2 * s).sin(), s, z];
    for shape in [Shape::Triangle, Shape::Quadrilateral, Shape::Tetrahedron, Shape::Hexahedron, Shape::Wedge] {
        for (order, tolerance) in [(1, 0.03), (2, 1e-3), (3, 1e-4)] {
            for map in [&elliptic as &dyn Fn([f64; 3]) -> [f64; 3], &wavy] {
                let mesh = mapped(shape, [2, 9, 1], order, map)?;
                let at = |r: f64| errors(&mesh, order, scattered(shape).map(|[_, s, z]| map([r, s, z])));
                let on_boundary = [at(0.0)?, at(1.0)?].concat();
                let is_close = |error: &Option<f64>| error.is_some_and(|error| error < tolerance);
                assert!(on_boundary.iter().all(is_close), "{shape} of order {order}: {on_boundary:?}");
                assert!(
                    [at(-2.0 * tolerance - 1e-3)?, at(1.001 + 2.0 * tolerance)?].concat().iter().all(Option::is_none),
                    "{shape}, {order}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_point_just_outside_a_flat_side_has_no_value() -> Result<()> {
    for shape in [Shape::Triangle, Shape::Tetrahedron] {
        let outside = scattered(shape).map(|[_, y, z]| [1.0 + 1e-5, y, z]);
        assert!(errors(&Grid::new(shape, 3).build()?, 1, outside)?.iter().all(Option::is_none), "{shape}");
    }
    Ok(())
}

#[test]
fn every_point_in_a_thin_coating_has_the_value_of_its_layer() -> Result<()> {
    const THICKNESS: f64 = 1e-5;
    // Quadratic cells follow a parabola exactly.
    let coating = |[depth, s, z]: [f64; 3]| [THICKNESS * depth + s * s, s, z];
    for shape in [Shape::Triangle, Shape::Quadrilateral, Shape::Tetrahedron, Shape::Hexahedron, Shape::Wedge] {
        let (space, u) = scalar_space(&devices()[0], &mapped(shape, [2, 3, 1], 2, coating)?, Lagrange(2))?;
        let mut depths = space.zeros()?;
        space.interpolate(u, |x: [f64; 3]| (x[0] - x[1] * x[1]) / THICKNESS, &mut depths)?;
        let found = space.values_at(u, &depths, &scattered(shape).map(coating).collect::<Vec<_>>())?;
        for (found, [depth, ..]) in found.into_iter().zip(scattered(shape)) {
            assert!(found.is_some_and(|found| (found - depth).abs() < 1e-6), "{shape}: {found:?} for {depth}");
        }
    }
    Ok(())
}

#[test]
fn every_point_of_a_curved_surface_has_a_value() -> Result<()> {
    let cylinder = |[angle, z, _]: [f64; 3]| [angle.cos(), angle.sin(), z];
    for (shape, order) in [(Shape::Line, 2), (Shape::Triangle, 1), (Shape::Quadrilateral, 2)] {
        let found = errors(&mapped(shape, [6, 2, 1], order, cylinder)?, order, scattered(shape).map(cylinder))?;
        assert!(found.iter().all(|error| error.is_some_and(|error| error < 0.01)), "{shape}: {found:?}");
    }
    Ok(())
}
