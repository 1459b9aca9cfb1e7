//! The quadrature points and shape functions of one cell.

use std::cell::RefCell;
use std::ops::Range;

use bainite_element::Mapping;
use bainite_error::{Error, error};
use bainite_kernel::{Expr, Real, Vec3};
use bainite_space::{Field, FieldId};

use crate::form::integrand::Quantity;
use crate::form::{Jet, Point};

/// One basis function at one point, in physical space.
#[derive(Clone, Copy)]
pub(crate) struct Sample<R> {
    /// A scalar is the first component.
    pub value: Vec3<R>,
    /// The gradient, the curl, or as its first component the divergence, as the mapping has it.
    pub derivative: Vec3<R>,
}

/// The basis functions of one field on the cell.
pub(crate) struct FieldValues<R> {
    pub id: FieldId,
    pub mapping: Mapping,
    pub components: usize,
    /// Its unknowns among the cell's, with the components of a function together.
    pub range: Range<usize>,
    /// By point and function, or why there are none.
    pub samples: Result<Vec<Sample<R>>, Error>,
}

/// The quadrature points and the shape functions of one cell, in physical space.
///
/// A [`CellLoop`](crate::CellLoop) gives them as `f64` and an [`ElementRoutine`](crate::ElementRoutine) as [`Expr`], so a function that is
/// generic over [`Real`] serves both. The cell's unknowns are numbered from zero, one field after another. A vector
/// field has a shape function for each component at each node.
#[derive(derive_more::Debug)]
#[debug("CellValues {{ .. }}")]
pub struct CellValues<R = Expr> {
    pub(crate) dimension: usize,
    pub(crate) nodes: Vec<Vec3<R>>,
    pub(crate) weights: Vec<R>,
    pub(crate) positions: Vec<Vec3<R>>,
    pub(crate) fields: Vec<FieldValues<R>>,
    pub(crate) unknowns: Vec<R>,
    pub(crate) is_axisymmetric: bool,
    /// None on the host.
    pub(crate) traced_points: Vec<Point>,
    /// The index in the mesh and the space's unknowns, on the host alone.
    pub(crate) place: Option<(usize, Vec<u32>)>,
    /// The first misuse, which the caller of the user's code reports.
    pub(crate) mistake: RefCell<Option<Error>>,
}

impl<R: Real> CellValues<R> {
    /// The dimension of the space that the mesh lies in.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The quadrature points.
    pub fn points(&self) -> Range<usize> {
        0..self.weights.len()
    }

    /// The length, area or volume that a point stands for: its weight times |det J|.
    ///
    /// # Panics
    /// If `q` is not one of [`points`](CellValues::points).
    pub fn weight(&self, q: usize) -> R {
        self.weights[q]
    }

    /// Where a point is.
    ///
    /// # Panics
    /// If `q` is not one of [`points`](CellValues::points).
    pub fn position(&self, q: usize) -> Vec3<R> {
        self.positions[q]
    }

    /// Where the cell's nodes are, corners first, in the order of the Lagrange functions. The corners of a line,
    /// triangle or tetrahedron may come in another order than in the mesh.
    pub fn nodes(&self) -> &[Vec3<R>] {
        &self.nodes
    }

    /// The number of the cell's unknowns, of all fields.
    pub fn dof_count(&self) -> usize {
        self.unknowns.len()
    }

    /// The values of the cell's unknowns.
    pub fn unknowns(&self) -> &[R] {
        &self.unknowns
    }

    fn field(&self, id: FieldId) -> Option<(&FieldValues<R>, &[Sample<R>])> {
        let mistake = match self.fields.iter().find(|field| field.id == id) {
            Some(field @ FieldValues { samples: Ok(samples), .. }) => return Some((field, samples)),
            Some(FieldValues { samples: Err(mistake), .. }) => mistake.clone(),
            None => error!(Invalid, "a field of another space is used with a cell's values"),
        };
        self.mistake.borrow_mut().get_or_insert(mistake);
        None
    }

    /// The shape functions of a field, which are also its unknowns among the cell's. None where the field is absent.
    pub fn functions<K>(&self, field: Field<K>) -> Range<usize> {
        self.field(field.id()).map_or(0..0, |(field, _)| field.range.clone())
    }

    /// Shape function `i` of a field at a point. It is zero unless `i` is one of the field's
    /// [`functions`](CellValues::functions).
    ///
    /// # Panics
    /// If `q` is not one of [`points`](CellValues::points).
    pub fn shape<K>(&self, field: Field<K>, q: usize, i: usize) -> Jet<K, R> {
        self.combination(field.id(), q, i..i + 1, &|_| R::of(1.0))
    }

    /// A field of the solution at a point.
    ///
    /// # Panics
    /// If `q` is not one of [`points`](CellValues::points).
    pub fn unknown<K>(&self, field: Field<K>, q: usize) -> Jet<K, R> {
        self.combination(field.id(), q, 0..self.unknowns.len(), &|i| self.unknowns[i])
    }

    fn combination<K>(&self, id: FieldId, q: usize, among: Range<usize>, factor: &dyn Fn(usize) -> R) -> Jet<K, R> {
        let (radius, mut sums) = (self.positions[q][0], [Sample { value: Vec3::zero(), derivative: Vec3::zero() }; 3]);
        let Some((field, samples)) = self.field(id) else {
            return Jet::new(Mapping::Identity, 0, 0, |_| R::of(0.0));
        };
        let (first, components) = (field.range.start, field.components);
        for i in among.start.max(first)..among.end.min(field.range.end) {
            let (sample, sum) = (samples[(q * field.range.len() + i - first) / components], (i - first) % components);
            // A jet shows at most three components.
            let Some(sum) = sums.get_mut(sum) else { continue };
            sum.value += sample.value.map(|x| x * factor(i));
            sum.derivative += sample.derivative.map(|x| x * factor(i));
        }
        let mut jet = Jet::new(field.mapping, components, self.dimension, |quantity| match quantity {
            Quantity::Value(component) if field.mapping == Mapping::Identity => sums[component].value[0],
            Quantity::Value(axis) => sums[0].value[axis],
            Quantity::Gradient { component, axis } => sums[component].derivative[axis],
            Quantity::Curl(axis) => sums[0].derivative[axis],
            Quantity::Divergence => sums[0].derivative[0],
        });
        jet.is_traced = self.place.is_none();
        if self.is_axisymmetric { jet.revolved(radius) } else { jet }
    }
}

impl CellValues<f64> {
    /// The cell's index in the mesh.
    pub fn index(&self) -> usize {
        self.place.as_ref().map_or(0, |place| place.0)
    }

    /// The space's unknown for each of the cell's.
    pub fn dofs(&self) -> &[u32] {
        self.place.as_ref().map_or(&[], |place| &place.1)
    }
}
