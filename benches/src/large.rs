//! Assembly of large element matrices: those of high orders, and those of the two cells at a facet.

use bainite::kernels::{Diffusion, Force, LinearElasticity, Source};
use bainite::prelude::*;

use crate::assembly::{Problem, laplace, measure};
use crate::bench::{Bench, Case};

const PENALTY: f64 = 1000.0;

pub const CASES: [Case; 5] = [
    Case { name: "hex-q4", run: |bench| laplace(bench, Shape::Hexahedron, [20, 10], 4, 9) },
    Case { name: "hex-q3-elastic", run: |bench| solid(bench, [16, 8], 3) },
    Case { name: "penalty-tet-p1", run: |bench| interior_penalty(bench, Shape::Tetrahedron, [48, 24], 1, 2) },
    Case { name: "penalty-tet-p2", run: |bench| interior_penalty(bench, Shape::Tetrahedron, [32, 16], 2, 4) },
    Case { name: "penalty-hex-q2", run: |bench| interior_penalty(bench, Shape::Hexahedron, [32, 16], 2, 5) },
];

fn solid(bench: &mut Bench, sizes: [usize; 2], order: usize) -> Result<()> {
    let (mesh, device) = (bench.mesh(Shape::Hexahedron, sizes)?, bench.device.clone());
    // Young's modulus 1 and Poisson's ratio 0.3.
    let (lambda, mu) = (15.0 / 26.0, 5.0 / 13.0);
    measure(bench, &mesh, || {
        let (space, u) = Space::vector(&mesh, "displacement", Lagrange(order), &device)?;
        let empty = Form::new(&space).with_rule(Rule::Degree(2 * order + 1));
        let form = empty.clone().on_cells((LinearElasticity::new(u, 1.0, 0.3), Force::new(u, [1.0, 0.0, 0.0])));
        let energy = empty.clone().on_cells(|p: &Point| {
            let strain = p.unknown(u).grad().sym();
            lambda * strain.trace().powi(2) + 2.0 * mu * strain.ddot(strain)
        });
        let work = empty.on_cells(|p: &Point| p.unknown(u).value()[0]);
        let along_x = |at: [f64; 3]| [at[0], 0.0, 0.0];
        let stretch = Box::new(move |space: &Space, x: &mut Vector| space.interpolate(u, along_x, x));
        Ok(Problem { space, form, energy, work, stretch, stiffness: lambda + 2.0 * mu, strain: 0.0 })
    })
}

/// Laplace's operator on discontinuous elements, by the symmetric interior penalty method.
fn interior_penalty(bench: &mut Bench, shape: Shape, sizes: [usize; 2], order: usize, degree: usize) -> Result<()> {
    let (mesh, device) = (bench.mesh(shape, sizes)?, bench.device.clone());
    measure(bench, &mesh, || {
        let (space, field) = Space::scalar(&mesh, "temperature", Discontinuous(order), &device)?;
        let (empty, penalty) = (Form::new(&space).with_rule(Rule::Degree(degree)), Parameter::new(PENALTY));
        let form = empty.clone().on_cells((Diffusion::new(field, 1.0), Source::new(field, 1.0)));
        let form = form.on_interior_facets(|p: &Point| {
            let (u, du) = (p.jump(|p| p.unknown(field).value()), p.average(|p| p.unknown(field).grad()));
            let (v, dv) = (p.jump(|p| p.test(field).value()), p.average(|p| p.test(field).grad()));
            p.get(&penalty) * u * v - (du * v + dv * u).dot(p.normal())
        });
        let energy = empty.clone().on_cells(|p: &Point| p.unknown(field).grad().norm().powi(2));
        let energy = energy.on_interior_facets(|p: &Point| {
            let jump = p.jump(|p| p.unknown(field).value());
            jump * (PENALTY * jump - 2.0 * p.average(|p| p.unknown(field).grad()).dot(p.normal()))
        });
        let work = empty.on_cells(|p: &Point| p.unknown(field).value());
        let stretch = Box::new(move |space: &Space, x: &mut Vector| space.interpolate(field, |at: [f64; 3]| at[0], x));
        Ok(Problem { space, form, energy, work, stretch, stiffness: 1.0, strain: 0.0 })
    })
}
