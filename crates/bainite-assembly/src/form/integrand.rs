//! A traced kernel: a program, and where each of its inputs comes from.

use bainite_backend::Reals;
use bainite_element::Mapping;
use bainite_error::Result;
use bainite_kernel::{Expr, Program};
use bainite_space::{FieldId, FieldInfo, Reads, Revision, Space};

use super::limits::Limit;
use super::{CellData, Form, KnownField, Parameter, Point, PointData, Region};
use crate::form::routine::traced::TracedRoutine;
use crate::internal::*;

/// What a field is to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Test,
    Unknown,
    Known,
}

/// A field as one side of an item sees it.
#[derive(Clone)]
pub(crate) struct Operand {
    pub role: Role,
    pub space: Space,
    pub field: FieldId,
    pub side: usize,
    /// The vector of a known field.
    pub values: Option<Reals>,
    /// It changes with that vector.
    pub revision: Revision,
}

impl Operand {
    /// A field without a vector of its own, from the first side.
    pub fn new(role: Role, space: &Space, field: FieldId) -> Operand {
        Operand { role, space: space.clone(), field, side: 0, values: None, revision: Revision::default() }
    }

    pub fn known<K>(known: &KnownField<K>) -> Operand {
        let (values, revision) = (Some(known.values.clone()), known.revision.clone());
        Operand { values, revision, ..Operand::new(Role::Known, &known.space, known.field.id()) }
    }

    pub fn info(&self) -> &FieldInfo {
        &self.space.fields()[self.field.index()]
    }

    pub fn mapping(&self) -> Mapping {
        self.info().family.map_or(Mapping::Identity, |family| family.mapping())
    }

    pub fn is(&self, other: &Operand) -> bool {
        let same_values = self.values.as_ref().zip(other.values.as_ref()).is_none_or(|(a, b)| a.is(b));
        (self.role, self.field, self.side) == (other.role, other.field, other.side) && same_values
    }
}

/// A number that a field has at a point, in physical space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    Value(usize),
    Gradient { component: usize, axis: usize },
    Curl(usize),
    Divergence,
}

/// What an input of the program stands for.
#[derive(Clone)]
pub(crate) enum Source {
    Field { operand: usize, quantity: Quantity },
    Position(usize),
    Normal(usize),
    FacetSize,
    CellSize { side: usize },
    Time,
    Parameter(Parameter),
    CellData { data: CellData, component: usize, side: usize },
    PointData { data: PointData, component: usize },
}

impl Source {
    pub fn is(&self, other: &Source) -> bool {
        use Source::*;
        match (self, other) {
            (Field { operand: a, quantity: p }, Field { operand: b, quantity: q }) => (a, p) == (b, q),
            (Position(a), Position(b)) | (Normal(a), Normal(b)) | (CellSize { side: a }, CellSize { side: b }) => {
                a == b
            }
            (FacetSize, FacetSize) | (Time, Time) => true,
            (Parameter(a), Parameter(b)) => a.is(b),
            (CellData { data: a, component: i, side: s }, CellData { data: b, component: j, side: t }) => {
                a.values.is(&b.values) && (i, s) == (j, t)
            }
            (PointData { data: a, component: i }, PointData { data: b, component: j }) => {
                a.committed.is(&b.committed) && i == j
            }
            _ => false,
        }
    }
}

/// What a kernel has asked its point for.
#[derive(Default)]
pub(crate) struct Requests {
    pub operands: Vec<Operand>,
    /// One for each input of the program.
    pub sources: Vec<Source>,
    /// The data and component that each output after the first is stored in.
    pub stores: Vec<(PointData, usize)>,
    pub limits: Vec<Limit>,
}

/// A traced kernel. The program's first output is the integrand.
pub(crate) struct Integrand {
    pub region: Region,
    pub operands: Vec<Operand>,
    pub sources: Vec<Source>,
    pub stores: Vec<(PointData, usize)>,
    pub program: Program,
    /// An element routine, which takes the place of the program.
    pub routine: Option<TracedRoutine>,
    /// The parameters whose values are compiled in.
    pub reads: Reads,
    /// The ranges that its inputs must stay in.
    pub limits: Vec<Limit>,
}

impl Integrand {
    /// Traces `body`, whose values are followed by those that it stores.
    pub fn trace(form: &Form, region: Region, body: &dyn Fn(&Point) -> Vec<Expr>) -> Result<Integrand> {
        let point = Point::new(form, region);
        let (program, reads) = Reads::record(|| Program::trace(|| [body(&point), point.stored()].concat()));
        let Requests { operands, sources, stores, limits } = point.take_requests();
        Ok(Integrand { region, operands, sources, stores, program: program?, routine: None, reads, limits })
    }

    /// An integrand that is derived from this one, and stores nothing.
    pub fn derived(&self, operands: Vec<Operand>, sources: Vec<Source>, program: Program) -> Integrand {
        let (region, reads, limits) = (self.region, self.reads.clone(), self.limits.clone());
        Integrand { region, operands, sources, stores: Vec::new(), program, routine: None, reads, limits }
    }

    /// The inputs that fields of one role feed, as (input, operand, quantity).
    pub fn inputs_of(&self, role: Role) -> Vec<(usize, usize, Quantity)> {
        let of_role = |(input, source): (usize, &Source)| match *source {
            Source::Field { operand, quantity } if self.operands[operand].role == role => {
                Some((input, operand, quantity))
            }
            _ => None,
        };
        self.sources.iter().enumerate().filter_map(of_role).collect()
    }

    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.sources.iter().filter_map(|source| match source {
            Source::Parameter(parameter) => Some(parameter),
            _ => None,
        })
    }

    /// The point data that is read or written.
    pub fn point_data(&self) -> impl Iterator<Item = &PointData> {
        let read = self.sources.iter().filter_map(|source| match source {
            Source::PointData { data, .. } => Some(data),
            _ => None,
        });
        read.chain(self.stores.iter().map(|(data, _)| data))
    }
}
