//! Incompressible flow with inertia.

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use super::{Coefficient, Stokes, VectorInput};
use crate::form::{Input, Kernel, Point};
use crate::math::{Expr, Vec3};
use crate::space::{Field, Scalar, Vectorial};

/// The steady Navier–Stokes equations, ρ (∇u u)·v − f·v and [`Stokes`], stabilised by SUPG, PSPG and grad-div terms.
///
/// Those damp the wiggles of layers that the mesh does not resolve, and make `Lagrange(1)` for both fields stable. They
/// weight the momentum residual without its viscous part, so the error is of second order at every order of element.
#[derive(Clone, Debug)]
pub struct NavierStokes {
    stokes: Stokes,
    density: Coefficient,
    force: Option<Arc<dyn VectorInput + Send + Sync>>,
    is_stabilised: bool,
}

impl NavierStokes {
    /// The flow of a fluid with a density and a dynamic viscosity.
    pub fn new(
        velocity: Field<Vectorial>,
        pressure: Field<Scalar>,
        density: impl Input + Send + Sync + 'static,
        viscosity: impl Input + Send + Sync + 'static,
    ) -> NavierStokes {
        let (stokes, density) = (Stokes::new(velocity, pressure, viscosity), Coefficient::new(density));
        NavierStokes { stokes, density, force: None, is_stabilised: true }
    }

    /// Adds a force for each unit of volume. The stabilisation must know it, so do not add it as a kernel of its own.
    #[must_use]
    pub fn with_force(self, force: impl VectorInput + Send + Sync + 'static) -> NavierStokes {
        NavierStokes { force: Some(Arc::new(force)), ..self }
    }

    /// As [`Stokes::with_zero_mean_pressure`].
    #[must_use]
    pub fn with_zero_mean_pressure(self, multiplier: Field<Scalar>) -> NavierStokes {
        NavierStokes { stokes: self.stokes.with_zero_mean_pressure(multiplier), ..self }
    }

    /// Galerkin's method alone. It is the more accurate for a stable pair, such as `Lagrange(2)` with `Lagrange(1)`, on
    /// a mesh that resolves the flow.
    #[must_use]
    pub fn without_stabilisation(self) -> NavierStokes {
        NavierStokes { is_stabilised: false, ..self }
    }
}

impl Kernel for NavierStokes {
    fn integrand(&self, p: &Point) -> Expr {
        let (u, v) = (p.unknown(self.stokes.velocity), p.test(self.stokes.velocity));
        let density = p.get_within(&self.density, (Excluded(0.0), Unbounded), "the density");
        let force = self.force.as_ref().map_or(Vec3::from_fn(|_| Expr::ZERO), |force| force.vector_at(p));
        let momentum = density * (u.grad() * u.value()) - force;
        let galerkin = self.stokes.integrand(p) + momentum.dot(v.value());
        if !self.is_stabilised {
            return galerkin;
        }
        let residual = momentum + p.unknown(self.stokes.pressure).grad();
        // τ is h / 2|u| where inertia dominates a cell, and h² / 12ν where viscosity does.
        let (area, diffusivity) =
            (p.cell_size().powf(2.0 / p.dimension() as f64), p.get(&self.stokes.viscosity) / density);
        let time = area / (4.0 * area * u.value().dot(u.value()) + 144.0 * diffusivity * diffusivity).sqrt();
        let weight = v.grad() * u.value() - p.test(self.stokes.pressure).grad() / density;
        galerkin + time * residual.dot(weight) + density * (area / (12.0 * time) - diffusivity) * u.div() * v.div()
    }
}
