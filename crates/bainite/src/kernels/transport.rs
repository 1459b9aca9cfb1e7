//! The terms of a transport equation.

use std::sync::Arc;

use super::{Coefficient, VectorInput};
use crate::form::{Input, Kernel, Point};
use crate::math::Expr;
use crate::space::{Field, Scalar, Vectorial};

/// k ∇u·∇v: heat conduction, seepage, electrostatics.
#[derive(Clone, Debug)]
pub struct Diffusion<K = Scalar> {
    field: Field<K>,
    conductivity: Coefficient,
}

impl<K> Diffusion<K> {
    /// Diffusion of a scalar field, or of each component of a vector field.
    pub fn new(field: Field<K>, conductivity: impl Input + Send + Sync + 'static) -> Diffusion<K> {
        Diffusion { field, conductivity: Coefficient::new(conductivity) }
    }

    fn conductivity(&self, p: &Point) -> Expr {
        p.get_within(&self.conductivity, 0.0.., "the conductivity")
    }
}

impl Kernel for Diffusion<Scalar> {
    fn integrand(&self, p: &Point) -> Expr {
        self.conductivity(p) * p.unknown(self.field).grad().dot(p.test(self.field).grad())
    }
}

impl Kernel for Diffusion<Vectorial> {
    fn integrand(&self, p: &Point) -> Expr {
        self.conductivity(p) * p.unknown(self.field).grad().ddot(p.test(self.field).grad())
    }
}

/// ρ u v: inertia, heat capacity, a reaction, or on facets an elastic bed.
#[derive(Clone, Debug)]
pub struct Mass<K = Scalar> {
    field: Field<K>,
    density: Coefficient,
}

impl<K> Mass<K> {
    /// The consistent mass of a scalar or vector field. The density may be negative, as in Helmholtz's equation.
    pub fn new(field: Field<K>, density: impl Input + Send + Sync + 'static) -> Mass<K> {
        Mass { field, density: Coefficient::new(density) }
    }
}

impl Kernel for Mass<Scalar> {
    fn integrand(&self, p: &Point) -> Expr {
        p.get(&self.density) * p.unknown(self.field).value() * p.test(self.field).value()
    }
}

impl Kernel for Mass<Vectorial> {
    fn integrand(&self, p: &Point) -> Expr {
        p.get(&self.density) * p.unknown(self.field).value().dot(p.test(self.field).value())
    }
}

/// (b·∇u) v, without stabilisation: the mesh must resolve the flow's layers.
#[derive(Clone, Debug)]
pub struct Advection<K = Scalar> {
    field: Field<K>,
    velocity: Arc<dyn VectorInput + Send + Sync>,
}

impl<K> Advection<K> {
    /// Transport of a scalar or vector field with `velocity`, which may read an unknown.
    pub fn new(field: Field<K>, velocity: impl VectorInput + Send + Sync + 'static) -> Advection<K> {
        Advection { field, velocity: Arc::new(velocity) }
    }
}

impl Kernel for Advection<Scalar> {
    fn integrand(&self, p: &Point) -> Expr {
        self.velocity.vector_at(p).dot(p.unknown(self.field).grad()) * p.test(self.field).value()
    }
}

impl Kernel for Advection<Vectorial> {
    fn integrand(&self, p: &Point) -> Expr {
        (p.unknown(self.field).grad() * self.velocity.vector_at(p)).dot(p.test(self.field).value())
    }
}
