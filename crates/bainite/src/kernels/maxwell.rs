//! Electromagnetics.

use super::Coefficient;
use crate::form::{Input, Kernel, Point};
use crate::math::Expr;
use crate::space::{Field, Vectorial};

/// ν curl u · curl v, for a Nédélec field. Alone it is singular, since gradients have no curl.
#[derive(Clone, Debug)]
pub struct CurlCurl {
    field: Field<Vectorial>,
    reluctivity: Coefficient,
}

impl CurlCurl {
    /// The term with this reluctivity, which is one over the permeability.
    pub fn new(field: Field<Vectorial>, reluctivity: impl Input + Send + Sync + 'static) -> CurlCurl {
        CurlCurl { field, reluctivity: Coefficient::new(reluctivity) }
    }
}

impl Kernel for CurlCurl {
    fn integrand(&self, p: &Point) -> Expr {
        let reluctivity = p.get_within(&self.reluctivity, 0.0.., "the reluctivity");
        reluctivity * p.unknown(self.field).curl().dot(p.test(self.field).curl())
    }
}
