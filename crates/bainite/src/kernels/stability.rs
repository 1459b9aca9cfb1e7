//! The stiffness that comes from stress.

use std::sync::Arc;

use crate::form::{Kernel, Point};
use crate::math::{Expr, Mat3};
use crate::space::{Field, Vectorial};

/// (∇u σ):∇v for a known stress σ. Tension stiffens a body, and compression softens it.
///
/// Added to an elastic kernel, it gives the modes under a preload. Alone, it is the second form of
/// [`buckling`](crate::solve::buckling).
#[derive(Clone, derive_more::Debug)]
pub struct GeometricStiffness {
    displacement: Field<Vectorial>,
    #[debug(skip)]
    stress: Arc<dyn Fn(&Point) -> Mat3 + Send + Sync>,
}

impl GeometricStiffness {
    /// The stiffness of any stress. [`LinearElasticity::geometric_stiffness`](super::LinearElasticity::geometric_stiffness)
    /// gives that of a solution.
    pub fn new(
        displacement: Field<Vectorial>,
        stress: impl Fn(&Point) -> Mat3 + Send + Sync + 'static,
    ) -> GeometricStiffness {
        GeometricStiffness { displacement, stress: Arc::new(stress) }
    }
}

impl Kernel for GeometricStiffness {
    fn integrand(&self, p: &Point) -> Expr {
        (p.unknown(self.displacement).grad() * (self.stress)(p)).ddot(p.test(self.displacement).grad())
    }
}
