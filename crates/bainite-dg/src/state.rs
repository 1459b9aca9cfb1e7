//! What a law sees at a point.

use std::cell::RefCell;
use std::fmt;
use std::ops::Index;
use std::rc::Rc;

use bainite_assembly::Parameter;
use bainite_assembly::internal::*;
use bainite_backend::{Binding, Uniform};
use bainite_error::error;
use bainite_kernel::{Expr, Program, Vec3, fail};

/// What is the same at all points of one trace: the time and the parameters.
#[derive(Clone)]
pub(crate) struct Moment {
    pub time: Expr,
    reading: Reading,
}

/// What a parameter becomes.
#[derive(Clone)]
enum Reading {
    Argument(Rc<RefCell<Vec<Argument>>>),
    Input,
    Number,
}

type Argument = (Parameter, Uniform<Expr>, Expr);

/// The parameters that a routine reads.
#[derive(Default)]
pub(crate) struct Parameters(Vec<(Parameter, Uniform<Expr>)>);

impl Parameters {
    /// Adds their present values.
    pub fn bind(&self, bindings: &mut Vec<Binding>) {
        self.0.iter().for_each(|(parameter, uniform)| bindings.push(uniform.bind(parameter.value())));
    }
}

impl Moment {
    pub fn in_routine(time: Expr) -> Moment {
        Moment { time, reading: Reading::Argument(Rc::default()) }
    }

    pub fn in_program(time: Expr) -> Moment {
        Moment { time, reading: Reading::Input }
    }

    pub fn on_host(time: f64) -> Moment {
        Moment { time: time.into(), reading: Reading::Number }
    }

    pub fn get(&self, parameter: &Parameter) -> Expr {
        let mut read = match &self.reading {
            Reading::Argument(read) => read.borrow_mut(),
            Reading::Input => return Program::input(),
            Reading::Number => return parameter.value().into(),
        };
        if let Some(known) = read.iter().find(|known| known.0.is(parameter)) {
            return known.2;
        }
        let uniform = Uniform::new(parameter.value());
        let value = uniform.get();
        read.push((parameter.clone(), uniform, value));
        value
    }

    /// Those that have been read.
    pub fn parameters(&self) -> Parameters {
        let Reading::Argument(read) = &self.reading else { return Parameters::default() };
        Parameters(read.borrow().iter().map(|(parameter, uniform, _)| (parameter.clone(), *uniform)).collect())
    }
}

/// The solution and the material at a point. Component `k` is `state[k]`.
///
/// Reading a component or a coefficient that the law lacks does not panic: the call that traces it gives an error.
#[derive(Clone)]
pub struct State {
    pub(crate) values: Vec<Expr>,
    pub(crate) coefficients: Vec<Expr>,
    pub(crate) position: Vec3,
    pub(crate) moment: Moment,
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
        self.moment.time
    }

    /// The value of a parameter. A change takes effect at the next step, and compiles nothing.
    pub fn get(&self, parameter: &Parameter) -> Expr {
        self.moment.get(parameter)
    }

    /// The dimension of the mesh.
    pub fn dimension(&self) -> usize {
        self.dimension
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("State").field("values", &self.values).finish_non_exhaustive()
    }
}
