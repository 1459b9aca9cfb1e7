//! Inputs of any type, as a kernel keeps them.

use std::fmt;
use std::sync::Arc;

use crate::form::{Input, Point};
use crate::math::{Expr, Vec3};

/// Any [`Input`], for where inputs of different types meet, as in the components of a vector.
#[derive(Clone, derive_more::Debug)]
#[debug("Coefficient {{ .. }}")]
pub struct Coefficient(Arc<dyn Input + Send + Sync>);

impl Coefficient {
    /// The coefficient that reads `input`.
    pub fn new(input: impl Input + Send + Sync + 'static) -> Coefficient {
        Coefficient(Arc::new(input))
    }
}

impl Input for Coefficient {
    fn at(&self, p: &Point) -> Expr {
        self.0.at(p)
    }
}

/// A vector at each point: an array with an [`Input`] for each axis, or a closure of the point.
pub trait VectorInput {
    /// The vector at `p`.
    fn vector_at(&self, p: &Point) -> Vec3;
}

impl fmt::Debug for dyn VectorInput + Send + Sync {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("VectorInput").finish_non_exhaustive()
    }
}

impl<F: Fn(&Point) -> Vec3> VectorInput for F {
    fn vector_at(&self, p: &Point) -> Vec3 {
        self(p)
    }
}

impl<I: Input, const N: usize> VectorInput for [I; N] {
    fn vector_at(&self, p: &Point) -> Vec3 {
        let (components, dimension): (Vec<Expr>, _) = (self.iter().map(|input| p.get(input)).collect(), p.dimension());
        let fits = N >= dimension && components[dimension..].iter().all(|extra| extra.constant() == Some(0.0));
        p.require(fits, format_args!("a vector with {N} components is given on a mesh in {dimension} dimensions"));
        Vec3::from_fn(|axis| components.get(axis).copied().unwrap_or(Expr::ZERO))
    }
}
