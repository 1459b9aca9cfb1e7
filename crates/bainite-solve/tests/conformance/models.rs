//! Finite element problems that several tests solve.

use bainite_assembly::{Assembler, Form, Point};
use bainite_backend::Device;
use bainite_element::Family::Lagrange;
use bainite_element::Shape;
use bainite_error::Result;
use bainite_kernel::{Expr, Mat3};
use bainite_mesh::{Grid, Mesh};
use bainite_solve::{Lobpcg, Multigrid};
use bainite_space::{Constraints, Field, Scalar, Space, Vectorial};
use bainite_sparse::{Matrix, Vector};

/// LOBPCG itself, which by default gives way to a factorisation on problems as small as these.
pub fn lobpcg(count: usize) -> Lobpcg {
    Lobpcg::new(count).preconditioner(Multigrid::new().allow_singular())
}

pub fn irregular(shape: Shape, divisions: usize) -> Result<Mesh> {
    Grid::new(shape, divisions).build()?.perturbed(0.15, 1)
}

pub fn scalar_space(device: &Device, mesh: &Mesh, order: usize) -> Result<(Space, Field<Scalar>)> {
    let mut space = Space::builder(mesh);
    let field = space.scalar("u", Lagrange(order));
    Ok((space.build(device)?, field))
}

pub fn vector_space(device: &Device, mesh: &Mesh, order: usize) -> Result<(Space, Field<Vectorial>)> {
    let mut space = Space::builder(mesh);
    let field = space.vector("u", Lagrange(order));
    Ok((space.build(device)?, field))
}

/// The virtual work of the stress, with Lamé's constants.
pub fn elastic(p: &Point, u: Field<Vectorial>, [lambda, mu]: [f64; 2]) -> Expr {
    let strain = p.unknown(u).grad().sym();
    (Mat3::identity() * (lambda * strain.trace()) + strain * Expr::from(2.0 * mu)).ddot(p.test(u).grad())
}

/// Even heating, with cold edges.
pub fn heat(device: &Device, mesh: &Mesh, order: usize) -> Result<(Matrix, Vector)> {
    let (space, u) = scalar_space(device, mesh, order)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) - p.test(u).value());
    Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?.system()
}

/// Steel under its weight, with the given components held on the left.
pub fn solid(device: &Device, mesh: &Mesh, order: usize, held: usize) -> Result<(Matrix, Vector)> {
    let (space, u) = vector_space(device, mesh, order)?;
    let form = Form::new(&space).on_cells(|p: &Point| elastic(p, u, [1.2e11, 8e10]) + 7.7e4 * p.test(u).value()[1]);
    let constraints =
        (0..held).try_fold(Constraints::new(&space), |all, axis| all.fix_component(u, axis, "left", 0.0))?;
    Assembler::new(&form, &constraints)?.system()
}

/// Stokes flow under a sliding lid, with Taylor–Hood elements and an open floor.
pub fn stokes(device: &Device, mesh: &Mesh) -> Result<(Matrix, Vector)> {
    let mut space = Space::builder(mesh);
    let (velocity, pressure) = (space.vector("velocity", Lagrange(2)), space.scalar("pressure", Lagrange(1)));
    let space = space.build(device)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(velocity), p.test(velocity));
        1e-3 * u.grad().ddot(v.grad()) - p.unknown(pressure).value() * v.div() - p.test(pressure).value() * u.div()
    });
    let walls = Constraints::new(&space).fix(velocity, "left", 0.0)?.fix(velocity, "right", 0.0)?;
    let lid = |x: [f64; 3]| x[0] * (1.0 - x[0]);
    Assembler::new(&form, &walls.fix(velocity, "top", 0.0)?.fix_component(velocity, 0, "top", lid)?)?.system()
}

/// A swirling wind, with streamline diffusion.
pub fn advection(device: &Device, mesh: &Mesh, order: usize, diffusivity: f64) -> Result<(Matrix, Vector)> {
    let (space, field) = scalar_space(device, mesh, order)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v, x) = (p.unknown(field), p.test(field), p.position());
        let wind = bainite_kernel::Vec3::new(0.2 + x[1], 0.7 - x[0], Expr::ZERO);
        let size = p.cell_size().powf(1.0 / p.dimension() as f64) / order as f64;
        let tau = (2.0 * wind.norm() / size + 12.0 * diffusivity / (size * size)).recip();
        diffusivity * u.grad().dot(v.grad()) + (wind.dot(u.grad()) - 1.0) * (v.value() + tau * wind.dot(v.grad()))
    });
    Assembler::new(&form, &Constraints::new(&space).fix_boundary(field, 0.0)?)?.system()
}
