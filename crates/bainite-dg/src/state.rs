//! What a law sees at a point.

use std::ops::Index;

use bainite_assembly::Parameter;
use bainite_error::error;
use bainite_kernel::{Expr, Vec3, fail};

/// What is the same at all points of one trace.
#[derive(Clone)]
pub(crate) struct Uniforms {
    pub time: Expr,
    /// What a parameter is in this trace: an argument of a launch, an input of a program or a number.
    pub parameter: fn(&Parameter) -> Expr,
}

/// The solution and the material at a point. Component `k` is `state[k]`.
///
/// Reading a component or a coefficient that the law lacks does not panic: the call that traces it gives an error.
#[derive(Clone, derive_more::Debug)]
#[debug("State {{ values: {values:?}, .. }}")]
pub struct State {
    pub(crate) values: Vec<Expr>,
    pub(crate) coefficients: Vec<Expr>,
    pub(crate) position: Vec3,
    pub(crate) uniforms: Uniforms,
    pub(crate) dimension: usize,
}

fn element<'a>(list: &'a [Expr], index: usize, what: &str) -> &'a Expr {
    list.get(index).unwrap_or_else(|| {
        fail(error!(Kernel, "{what} {index} is read, but the law has {}, counted from 0", list.len()));
        &Expr::ZERO
    })
}

impl Index<usize> for State {
    type Output = Expr;

    fn index(&self, component: usize) -> &Expr {
        element(&self.values, component, "component")
    }
}

impl State {
    /// All components.
    pub fn values(&self) -> &[Expr] {
        &self.values
    }

    /// The vector of the components from `first`, one for each axis of the mesh.
    pub fn vector(&self, first: usize) -> Vec3 {
        Vec3::from_fn(|axis| if axis < self.dimension { self[first + axis] } else { Expr::ZERO })
    }

    /// One of [`Law::coefficients`](crate::Law::coefficients), in the point's cell.
    pub fn coefficient(&self, index: usize) -> Expr {
        *element(&self.coefficients, index, "coefficient")
    }

    /// Where the point lies.
    pub fn position(&self) -> Vec3 {
        self.position
    }

    /// The time.
    pub fn time(&self) -> Expr {
        self.uniforms.time
    }

    /// The value of a parameter. A change takes effect at the next step, and compiles nothing.
    pub fn get(&self, parameter: &Parameter) -> Expr {
        (self.uniforms.parameter)(parameter)
    }

    /// The dimension of the mesh.
    pub fn dimension(&self) -> usize {
        self.dimension
    }
}
