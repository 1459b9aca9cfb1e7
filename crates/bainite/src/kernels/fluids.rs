//! Slow incompressible flow.

use super::Coefficient;
use crate::form::{Input, Kernel, Point};
use crate::math::Expr;
use crate::space::{Field, Scalar, Vectorial};

/// μ ∇u:∇v − p div v − q div u. The matrix is symmetric and indefinite.
///
/// The two fields must be a stable pair, such as `Lagrange(2)` with `Lagrange(1)`. A free boundary is an outflow,
/// where μ ∂u/∂n = p n.
#[derive(Clone, Debug)]
pub struct Stokes {
    pub(super) velocity: Field<Vectorial>,
    pub(super) pressure: Field<Scalar>,
    pub(super) viscosity: Coefficient,
    multiplier: Option<Field<Scalar>>,
    is_symmetric: bool,
}

impl Stokes {
    /// Stokes flow with a dynamic viscosity. One that varies in space implies
    /// [`with_strain_rate`](Stokes::with_strain_rate), since the other form holds only for a uniform one.
    pub fn new(
        velocity: Field<Vectorial>,
        pressure: Field<Scalar>,
        viscosity: impl Input + Send + Sync + 'static,
    ) -> Stokes {
        Stokes { velocity, pressure, viscosity: Coefficient::new(viscosity), multiplier: None, is_symmetric: false }
    }

    /// Uses 2μ ε(u):ε(v). A free boundary then has no traction.
    #[must_use]
    pub fn with_strain_rate(self) -> Stokes {
        Stokes { is_symmetric: true, ..self }
    }

    /// Holds the mean pressure at zero through a global unknown, as a flow with walls all around needs.
    #[must_use]
    pub fn with_zero_mean_pressure(self, multiplier: Field<Scalar>) -> Stokes {
        Stokes { multiplier: Some(multiplier), ..self }
    }
}

impl Kernel for Stokes {
    fn integrand(&self, p: &Point) -> Expr {
        let (u, v) = (p.unknown(self.velocity), p.test(self.velocity));
        let (pressure, q) = (p.unknown(self.pressure).value(), p.test(self.pressure).value());
        let viscosity = p.get_within(&self.viscosity, 0.0.., "the viscosity");
        let rate = if self.is_symmetric || !p.is_uniform(viscosity) { 2.0 * u.grad().sym() } else { u.grad() };
        let mean = |field: Field<Scalar>| p.unknown(field).value() * q + p.test(field).value() * pressure;
        viscosity * rate.ddot(v.grad()) - pressure * v.div() - q * u.div() + self.multiplier.map_or(Expr::ZERO, mean)
    }
}
