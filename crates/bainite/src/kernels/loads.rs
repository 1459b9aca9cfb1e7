//! Loads, in cells and on facets.

use std::sync::Arc;

use super::{Coefficient, VectorInput};
use crate::form::{Input, Kernel, Point};
use crate::math::{Expr, Mat3};
use crate::space::{Field, Scalar, Vectorial};

/// −f v: a source in cells, or a flux into the body on facets.
#[derive(Clone, Debug)]
pub struct Source {
    field: Field<Scalar>,
    strength: Coefficient,
}

impl Source {
    /// A source of this strength for each unit of volume, or of area.
    pub fn new(field: Field<Scalar>, strength: impl Input + Send + Sync + 'static) -> Source {
        Source { field, strength: Coefficient::new(strength) }
    }
}

impl Kernel for Source {
    fn integrand(&self, p: &Point) -> Expr {
        -p.get(&self.strength) * p.test(self.field).value()
    }
}

/// h (u − u∞) v: exchange with the surroundings, on facets.
#[derive(Clone, Debug)]
pub struct Convection {
    field: Field<Scalar>,
    transfer: Coefficient,
    ambient: Coefficient,
}

impl Convection {
    /// A flux out of the body that is `transfer` times the field's excess over `ambient`.
    pub fn new(
        field: Field<Scalar>,
        transfer: impl Input + Send + Sync + 'static,
        ambient: impl Input + Send + Sync + 'static,
    ) -> Convection {
        Convection { field, transfer: Coefficient::new(transfer), ambient: Coefficient::new(ambient) }
    }
}

impl Kernel for Convection {
    fn integrand(&self, p: &Point) -> Expr {
        let transfer = p.get_within(&self.transfer, 0.0.., "the transfer coefficient");
        transfer * (p.unknown(self.field).value() - p.get(&self.ambient)) * p.test(self.field).value()
    }
}

/// −f·v: a body force in cells, or a traction on facets. It does not follow the deformation.
#[derive(Clone, Debug)]
pub struct Force {
    field: Field<Vectorial>,
    density: Arc<dyn VectorInput + Send + Sync>,
}

impl Force {
    /// This force for each unit of undeformed volume, or area.
    pub fn new(field: Field<Vectorial>, density: impl VectorInput + Send + Sync + 'static) -> Force {
        Force { field, density: Arc::new(density) }
    }
}

impl Kernel for Force {
    fn integrand(&self, p: &Point) -> Expr {
        -self.density.vector_at(p).dot(p.test(self.field).value())
    }
}

/// q n·v: a pressure on facets, which pushes into the body when it is positive.
#[derive(Clone, Debug)]
pub struct Pressure {
    field: Field<Vectorial>,
    magnitude: Coefficient,
    follows: bool,
}

impl Pressure {
    /// A pressure on the undeformed surface.
    pub fn new(field: Field<Vectorial>, magnitude: impl Input + Send + Sync + 'static) -> Pressure {
        Pressure { field, magnitude: Coefficient::new(magnitude), follows: false }
    }

    /// The same pressure on the deformed surface, as a fluid exerts it. The tangent is then in general not symmetric.
    #[must_use]
    pub fn following(self) -> Pressure {
        Pressure { follows: true, ..self }
    }
}

impl Kernel for Pressure {
    fn integrand(&self, p: &Point) -> Expr {
        let mut area = p.normal();
        if self.follows {
            area = (Mat3::identity() + p.unknown(self.field).grad()).cofactor() * area;
        }
        p.get(&self.magnitude) * area.dot(p.test(self.field).value())
    }
}
