//! An element routine as a program, for each type of cell.

use std::cell::RefCell;
use std::ops::Range;

use bainite_element::{Mapping, Quadrature, Table};
use bainite_error::{Result, ensure, error};
use bainite_kernel::{Expr, Program, Vec3, derivatives, fail};
use bainite_space::{FieldId, Group, Reads};

use super::values::{CellValues, FieldValues, Sample};
use super::{ElementRoutine, ElementSystem};
use crate::form::combination::combine;
use crate::form::integrand::{Integrand, Operand, Quantity, Role};
use crate::form::record::Store;
use crate::form::reference::{CellMap, slot_count, slot_value};
use crate::form::weak::{DistinctOutputs, inputs, is_affine};
use crate::form::{Form, Point, Region, Rule};

const MOST_UNKNOWNS: usize = 64;
const MOST_OPERATIONS: usize = 200_000;

/// A routine on each group of cells. A fault counts only if the domain has cells of that group.
pub(crate) struct TracedRoutine {
    pub by_group: Vec<Result<CellProgram>>,
}

/// A routine on one type of cell. It sees the element's functions, without the signs that they have on a cell.
pub(crate) struct CellProgram {
    /// The cell's unknowns, by field.
    pub ranges: Vec<Range<usize>>,
    /// The unknowns that have a residual, and those that it depends on.
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
    /// The integrand's source and the point of each input after the nodes and the unknowns.
    pub sources: Vec<(usize, usize)>,
    /// One for each output after the tangent.
    pub stores: Vec<Store>,
    /// The residual, the tangent by rows, and what is stored. The inputs start with the first node, the others
    /// relative to it, and the unknowns.
    pub outputs: DistinctOutputs,
    pub is_linear: bool,
}

impl TracedRoutine {
    /// An integrand of zero that carries the routine, and names the fields and the data that it uses.
    pub fn trace(form: &Form, rule: &Rule, routine: &dyn ElementRoutine) -> Result<Integrand> {
        let (space, point) = (&form.test_space, Point::new(form, Region::Cells));
        let trace =
            |group: &Group| CellProgram::trace(form, group, &rule.on(group.cell_type.shape())?, &point, routine);
        let (by_group, reads) = Reads::record(|| space.groups().iter().map(trace).collect::<Vec<_>>());
        let mut record = std::mem::take(&mut *point.record());
        ensure!(
            record.operands.iter().all(|operand| operand.role == Role::Known),
            Kernel,
            "an element routine takes the solution from `cell.unknown` and the test functions from `cell.shape`, and \
             not from a point"
        );
        for field in space.field_ids() {
            for role in [Role::Test, Role::Unknown] {
                let is_used = |cell: &CellProgram| {
                    let used = if role == Role::Test { &cell.rows } else { &cell.columns };
                    used.iter().any(|i| cell.ranges[field.index()].contains(i))
                };
                if by_group.iter().flatten().any(is_used) {
                    record.operands.push(Operand::new(role, space, field));
                }
            }
        }
        let stores = by_group.iter().flatten().flat_map(|cell| cell.stores.clone()).collect();
        let program = Program::trace(|| {
            inputs(record.sources.len());
            vec![Expr::ZERO]
        })?;
        let routine = Some(TracedRoutine { by_group });
        Ok(Integrand { stores, routine, ..record.into_integrand(Region::Cells, program, reads) })
    }
}

impl CellProgram {
    fn trace(
        form: &Form,
        group: &Group,
        rule: &Quadrature,
        point: &Point,
        routine: &dyn ElementRoutine,
    ) -> Result<CellProgram> {
        let (mut ranges, mut written) = (Vec::new(), RoutineOutputs::default());
        let given = Program::trace(|| {
            let cell = traced_values(form, group, rule, point);
            let mut system = ElementSystem::new(cell.dof_count());
            routine.evaluate(&cell, &mut system);
            cell.mistake.take().into_iter().for_each(fail);
            ranges = cell.fields.iter().map(|field| field.range.clone()).collect();
            let mut outputs = written.flatten(&system);
            outputs.extend(point.record().stored_values());
            outputs
        });
        let ((sources, stores), given) = (point.record().end_trace(), given?);
        let first = group.cell_type.node_count() * point.dimension();
        let unknowns = first..given.input_count() - sources.len();
        let (columns, is_stiffness_constant) = written.columns(&given, unknowns.clone());
        let used = columns.len().max(written.rows.len());
        ensure!(used <= MOST_UNKNOWNS, TooLarge, "{}", too_many(used, group));
        let full = Program::trace(|| {
            let inputs = inputs(given.input_count());
            written.linearise(given.call(&inputs), &inputs[unknowns.clone()], &columns, is_stiffness_constant)
        })?;
        let outputs = DistinctOutputs::new(&full)?;
        let (size, name) = (outputs.program.size(), group.cell_type.name());
        ensure!(
            size <= MOST_OPERATIONS,
            TooLarge,
            "the routine unrolls to {size} operations on a {name}, more than {MOST_OPERATIONS}; use fewer points, or a \
             pointwise kernel"
        );
        let is_linear = written.tangent.is_empty() && is_affine(&full, written.rows.len(), &|k| unknowns.contains(&k));
        Ok(CellProgram { ranges, rows: written.rows, columns, sources, stores, outputs, is_linear })
    }
}

fn too_many(unknowns: usize, group: &Group) -> String {
    let name = group.cell_type.name();
    format!("a routine may use {MOST_UNKNOWNS} unknowns of a cell, and a {name} has {unknowns}; use a pointwise kernel")
}

/// What a routine has written. Its outputs are each row's source, each row's residual, and the entries of the
/// stiffness and of the tangent.
#[derive(Default)]
struct RoutineOutputs {
    rows: Vec<usize>,
    /// As (index into `rows`, unknown).
    stiffness: Vec<(usize, usize)>,
    tangent: Vec<(usize, usize)>,
}

impl RoutineOutputs {
    fn flatten(&mut self, system: &ElementSystem) -> Vec<Expr> {
        let is_written = |&i: &usize| {
            let entries = system.stiffness[i].iter().chain(&system.tangent[i]);
            entries.chain([&system.source[i], &system.residual[i]]).any(|value| !value.is_zero())
        };
        self.rows = (0..system.source.len()).filter(is_written).collect();
        let vectors = [&system.source, &system.residual];
        let mut outputs: Vec<Expr> = vectors.iter().flat_map(|vector| self.rows.iter().map(|&i| vector[i])).collect();
        for (matrix, places) in [(&system.stiffness, &mut self.stiffness), (&system.tangent, &mut self.tangent)] {
            for (row, &i) in self.rows.iter().enumerate() {
                for (j, &value) in matrix[i].iter().enumerate().filter(|entry| !entry.1.is_zero()) {
                    places.push((row, j));
                    outputs.push(value);
                }
            }
        }
        outputs
    }

    /// The unknowns that are read or have a column, and whether the stiffness is free of them.
    fn columns(&self, given: &Program, unknowns: Range<usize>) -> (Vec<usize>, bool) {
        let mut is_used = given.used_inputs()[unknowns.clone()].to_vec();
        self.stiffness.iter().chain(&self.tangent).for_each(|&(_, j)| is_used[j] = true);
        let of_stiffness = &given.dependencies()[2 * self.rows.len()..][..self.stiffness.len()];
        let is_constant = of_stiffness.iter().all(|inputs| !inputs[unknowns.clone()].contains(&true));
        ((0..is_used.len()).filter(|&j| is_used[j]).collect(), is_constant)
    }

    /// The whole residual, its tangent and the stored values, from the routine's outputs.
    fn linearise(&self, outputs: Vec<Expr>, u: &[Expr], columns: &[usize], is_stiffness_constant: bool) -> Vec<Expr> {
        let (source, rest) = outputs.split_at(self.rows.len());
        let (residual, rest) = rest.split_at(self.rows.len());
        let (stiffness, rest) = rest.split_at(self.stiffness.len());
        let (tangent, stored) = rest.split_at(self.tangent.len());
        let mut product = vec![Expr::ZERO; self.rows.len()];
        self.stiffness.iter().zip(stiffness).for_each(|(&(row, j), &value)| product[row] += value * u[j]);

        let only_if = |holds: bool, value: Expr| if holds { value } else { Expr::ZERO };
        let differentiated = |i: usize| {
            source[i] + only_if(tangent.is_empty(), residual[i]) + only_if(!is_stiffness_constant, product[i])
        };
        let by: Vec<Expr> = columns.iter().map(|&j| u[j]).collect();
        let mut matrix = derivatives(&(0..self.rows.len()).map(differentiated).collect::<Vec<_>>(), &by);
        let known = self.stiffness.iter().zip(stiffness).filter(|_| is_stiffness_constant);
        for (&(row, j), &value) in known.chain(self.tangent.iter().zip(tangent)) {
            matrix[row][columns.partition_point(|&other| other < j)] += value;
        }
        let total = (0..self.rows.len()).map(|i| source[i] + residual[i] + product[i]);
        total.chain(matrix.into_iter().flatten()).chain(stored.iter().copied()).collect()
    }
}

/// A cell whose nodes and unknowns are the first inputs of the running trace.
fn traced_values(form: &Form, group: &Group, rule: &Quadrature, point: &Point) -> CellValues {
    let (dimension, shape) = (point.dimension(), group.cell_type.shape());
    let vector = |_| Vec3::from_fn(|axis| if axis < dimension { Program::input() } else { Expr::ZERO });
    let mut offsets: Vec<Vec3> = (0..group.cell_type.node_count()).map(vector).collect();
    let origin = std::mem::replace(&mut offsets[0], Vec3::zero());
    let geometry = group.cell_type.geometry().tabulate(rule.points());
    let frame = |q: usize| {
        let slope = |b: usize, axis: usize| {
            combine(offsets.iter().enumerate().map(|(k, x)| (geometry.derivative(q, k, 0, b), x[axis])))
        };
        CellMap::new([0, 1, 2].map(|b| Vec3::from_fn(|axis| slope(b, axis))), shape.dimension(), dimension)
    };
    let frames: Vec<CellMap> = (0..rule.len()).map(frame).collect();
    let mut fields: Vec<FieldValues<Expr>> = Vec::new();
    for id in form.test_space.field_ids() {
        let first = fields.last().map_or(0, |field| field.range.end);
        fields.push(field_values(form, group, id, first, (rule, &frames)));
    }
    let unknowns = inputs(fields.last().map_or(0, |field| field.range.end));
    let points: Vec<Point> = (0..rule.len()).map(|q| point.at(q)).collect();
    let weight =
        |q: usize| rule.weights()[q] * frames[q].determinant.abs() * form.measure.at(&points[q], Region::Cells);
    CellValues {
        dimension,
        nodes: offsets.iter().map(|&offset| origin + offset).collect(),
        weights: (0..rule.len()).map(weight).collect(),
        positions: points.iter().map(Point::position).collect(),
        fields,
        unknowns,
        is_axisymmetric: form.measure.is_axisymmetric(),
        traced_points: points,
        place: None,
        mistake: RefCell::default(),
    }
}

fn field_values(
    form: &Form,
    group: &Group,
    id: FieldId,
    first: usize,
    (rule, frames): (&Quadrature, &[CellMap]),
) -> FieldValues<Expr> {
    let info = &form.test_space.fields()[id.index()];
    let element = group.fields[id.index()].as_ref().map(|field| &field.element);
    let (components, mapping) = (info.components as usize, info.family.map_or(Mapping::Identity, |f| f.mapping()));
    let len = element.map_or(0, |element| element.len() * components);
    let samples = match element {
        _ if info.family.is_none() => Err(error!(Unsupported, "an element routine cannot use a global unknown")),
        _ if len > MOST_UNKNOWNS => Err(error!(TooLarge, "{}", too_many(len, group))),
        None => Ok(Vec::new()),
        Some(element) => {
            let (table, dimension) = (element.tabulate(rule.points()), element.shape().dimension());
            let places = (0..rule.len()).flat_map(|q| (0..element.len()).map(move |i| [q, i]));
            Ok(places.map(|at| sample(&frames[at[0]], mapping, dimension, &table, at)).collect())
        }
    };
    FieldValues { id, mapping, components, range: first..first + len, samples }
}

fn sample(frame: &CellMap, mapping: Mapping, dimension: usize, table: &Table, [q, i]: [usize; 2]) -> Sample<Expr> {
    let slots: Vec<f64> =
        (0..slot_count(mapping, dimension)).map(|slot| slot_value(table, mapping, dimension, [q, slot, i])).collect();
    let get = |quantity: Quantity| {
        let expansion = frame.expand(mapping, quantity);
        let divisor = if expansion.is_divided { frame.determinant.recip() } else { Expr::ONE };
        combine(expansion.terms.into_iter().map(|(_, slot, weight)| (slots[slot], weight * divisor)))
    };
    let first_only = |quantity| Vec3::new(get(quantity), Expr::ZERO, Expr::ZERO);
    let each = |quantity: fn(usize) -> Quantity| Vec3::from_fn(|axis| get(quantity(axis)));
    let (value, derivative) = match mapping {
        Mapping::Identity => (first_only(Quantity::Value(0)), each(|axis| Quantity::Gradient { component: 0, axis })),
        Mapping::Covariant => (each(Quantity::Value), each(Quantity::Curl)),
        Mapping::Contravariant => (each(Quantity::Value), first_only(Quantity::Divergence)),
    };
    Sample { value, derivative }
}
