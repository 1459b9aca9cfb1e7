//! The flux and the tangent at a point, ready for the reference tables.

use bainite_error::Result;
use bainite_kernel::Expr;

use super::basis::Basis;
use super::batch::{Batch, LocalDofs};
use super::pullback::{PointProgram, Pullback, ReferenceSlot, UnknownValues};
use crate::form::integrand::Quantity;
use crate::form::record::index_in;
use crate::form::weak::WeakForm;

/// What an assembly computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Request {
    pub matrix: bool,
    pub vector: bool,
    /// Whether the matrix is transposed, which leaves no room for a vector.
    pub is_transposed: bool,
    /// Whether the vector is minus the residual: a right-hand side.
    pub is_negated: bool,
    pub state: UnknownValues,
}

impl Request {
    /// The residual alone, at a given state.
    pub const RESIDUAL: Request =
        Request { matrix: false, vector: true, is_transposed: false, is_negated: false, state: UnknownValues::Given };

    /// The functions that number the rows and the columns.
    pub fn dofs(self, batch: &Batch) -> (&LocalDofs, &LocalDofs) {
        if self.is_transposed { (&batch.unknowns, &batch.tests) } else { (&batch.tests, &batch.unknowns) }
    }
}

/// Where the tangent acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TangentBasis {
    /// Between reference slots.
    Reference,
    /// Between physical quantities, each a combination of reference slots. An isotropic material then has few numbers.
    Physical,
}

/// A combination of reference slots, with the index of each weight among a point's coefficients.
type Combination = Vec<(ReferenceSlot, usize)>;

/// A program for the coefficients at a point, and what each of them is.
pub(crate) struct PointSystem {
    pub program: PointProgram,
    pub request: Request,
    flux: Combination,
    rows: Vec<Combination>,
    columns: Vec<Combination>,
    /// As (row, column, coefficient, a second coefficient that many entries share).
    tangent: Vec<(usize, usize, usize, usize)>,
}

/// Sums by reference slot.
#[derive(Default)]
pub(crate) struct SlotSums(pub Vec<(ReferenceSlot, Expr)>);

impl SlotSums {
    fn add(&mut self, slot: ReferenceSlot, value: Expr) {
        match self.0.iter_mut().find(|sum| sum.0 == slot) {
            Some(sum) => sum.1 += value,
            None if value.is_zero() => {}
            None => self.0.push((slot, value)),
        }
    }

    pub fn get(&self, slot: ReferenceSlot) -> Expr {
        self.0.iter().find(|sum| sum.0 == slot).map_or(Expr::ZERO, |sum| sum.1)
    }
}

/// The sum of `values` times the quantities that they belong to.
fn pull_back(point: &Pullback, quantities: &[(usize, Quantity)], values: impl Iterator<Item = Expr>) -> SlotSums {
    let mut sums = SlotSums::default();
    for (&quantity, value) in quantities.iter().zip(values).filter(|pair| !pair.1.is_zero()) {
        point.terms(quantity).into_iter().for_each(|(slot, weight)| sums.add(slot, weight * value));
    }
    sums
}

impl PointSystem {
    pub fn new(batch: &Batch, weak: &WeakForm, request: Request, basis: TangentBasis) -> Result<PointSystem> {
        let (mut flux, mut rows, mut columns, mut tangent) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let program = PointProgram::trace(batch, request.state, |point| {
            let mut coefficients = vec![Expr::ONE];
            let mut keep = |value: Expr| {
                coefficients.push(value);
                coefficients.len() - 1
            };
            let (physical_flux, physical_tangent) = weak.call(&point.inputs);
            if request.vector {
                let sign = if request.is_negated { -1.0 } else { 1.0 };
                let scaled = weak.tests.iter().zip(physical_flux).map(|(&test, f)| sign * f * point.scale(&[test]));
                flux.extend(pull_back(point, &weak.tests, scaled).0.into_iter().map(|(slot, f)| (slot, keep(f))));
            }
            if !request.matrix {
                return coefficients;
            }
            let (tests, unknowns) = (&weak.tests, &weak.unknowns);
            let scaled =
                |a: usize, b: usize| physical_tangent[a * unknowns.len() + b] * point.scale(&[tests[a], unknowns[b]]);
            let mut entries: Vec<(usize, usize, Expr, Expr)> = Vec::new();
            if basis == TangentBasis::Physical {
                let mut combination =
                    |&quantity| point.terms(quantity).into_iter().map(|(slot, w)| (slot, keep(w))).collect();
                rows = tests.iter().map(&mut combination).collect();
                columns = unknowns.iter().map(&mut combination).collect();
                for (a, b) in (0..tests.len()).flat_map(|a| (0..unknowns.len()).map(move |b| (a, b))) {
                    let entry = physical_tangent[a * unknowns.len() + b];
                    entries.extend((!entry.is_zero()).then(|| (a, b, entry, point.scale(&[tests[a], unknowns[b]]))));
                }
            } else {
                let half = |a: usize| pull_back(point, unknowns, (0..unknowns.len()).map(|b| scaled(a, b)));
                let halves: Vec<SlotSums> = (0..tests.len()).map(half).collect();
                let index = |list: &mut Vec<Combination>, slot| index_in(list, vec![(slot, 0)], Vec::eq);
                halves.iter().flat_map(|half| &half.0).for_each(|&(slot, _)| _ = index(&mut columns, slot));
                for (b, column) in columns.iter().enumerate() {
                    let sums = pull_back(point, tests, halves.iter().map(|half| half.get(column[0].0)));
                    entries
                        .extend(sums.0.into_iter().map(|(slot, value)| (index(&mut rows, slot), b, value, Expr::ONE)));
                }
            }
            tangent.extend(entries.into_iter().map(|(a, b, value, scale)| (a, b, keep(value), keep(scale))));
            coefficients
        })?;
        flux.retain(|term| !program.outputs.is_zero(term.1));
        tangent.retain(|term| !program.outputs.is_zero(term.2));
        if request.is_transposed {
            std::mem::swap(&mut rows, &mut columns);
            tangent.iter_mut().for_each(|term| *term = (term.1, term.0, term.2, term.3));
        }
        Ok(PointSystem { program, request, flux, rows, columns, tangent })
    }

    /// The entries of an element matrix, or of an element vector if no matrix is requested.
    pub fn element_entries(&self, batch: &Batch) -> usize {
        let (rows, columns) = self.request.dofs(batch);
        rows.len() * if self.request.matrix { columns.len() } else { 1 }
    }

    /// The operations of one unrolled element, before zeros and symmetry save any: at each point the kernel, a
    /// multiplication and an addition for each entry, and the interpolation of the fields.
    pub fn element_cost(&self, batch: &Batch) -> usize {
        let interpolation: usize = batch.bases.iter().map(|basis| basis.len * basis.slots).sum();
        batch.rule.len() * (self.program.size() + 2 * self.element_entries(batch) + interpolation)
    }

    /// The operations of one unrolled element without its matrix: at each point the kernel, the interpolation of the
    /// fields and the integration of the flux, which on tensor cells go along one axis at a time.
    pub fn point_cost(&self, batch: &Batch) -> usize {
        let terms = |(operand, basis): (usize, &Basis)| {
            let functions = basis.tensor().map_or(basis.len, |tensor| tensor.axes * tensor.factors[0].rows);
            functions * basis.slots * batch.operand(operand).info().components as usize
        };
        batch.rule.len() * (self.program.size() + batch.bases.iter().enumerate().map(terms).sum::<usize>())
    }

    /// The flux on one slot of the test functions.
    pub fn flux(&self, coefficients: &[Expr], slot: ReferenceSlot) -> Expr {
        self.flux.iter().find(|term| term.0 == slot).map_or(Expr::ZERO, |term| coefficients[term.1])
    }

    /// The terms of `Σₐ φ[a] · D[a][b]`, each as `(b, D[a][b], φ[a])`, where D is the tangent and φ the row function, whose
    /// slots `function` gives. Only the columns b of the `wanted` (operand, component) are listed.
    fn terms(
        &self,
        coefficients: &[Expr],
        function: impl Fn(ReferenceSlot) -> Expr,
        wanted: (usize, usize),
    ) -> Vec<(usize, Expr, Expr)> {
        let reaches = |b: usize| self.columns[b].iter().any(|(slot, _)| (slot.operand, slot.component) == wanted);
        let value = |row: &Combination| -> Expr { row.iter().map(|&(slot, w)| coefficients[w] * function(slot)).sum() };
        let term = |&(a, b, entry, scale): &(usize, usize, usize, usize)| {
            (b, coefficients[entry], value(&self.rows[a]) * coefficients[scale])
        };
        self.tangent.iter().filter(|term| reaches(term.1)).map(term).collect()
    }

    /// Expands a weight for each column of the tangent into weights of reference slots.
    fn to_slots(&self, coefficients: &[Expr], columns: impl IntoIterator<Item = (usize, Expr)>) -> SlotSums {
        let mut sums = SlotSums::default();
        for (b, value) in columns {
            self.columns[b].iter().for_each(|&(slot, weight)| sums.add(slot, coefficients[weight] * value));
        }
        sums
    }

    /// The tangent applied to a row function: the weight of each slot of the `wanted` operand and component.
    pub fn apply(
        &self,
        coefficients: &[Expr],
        function: impl Fn(ReferenceSlot) -> Expr,
        wanted: (usize, usize),
    ) -> SlotSums {
        let mut applied = vec![Expr::ZERO; self.columns.len()];
        self.terms(coefficients, function, wanted)
            .into_iter()
            .for_each(|(b, entry, value)| applied[b] += value * entry);
        self.to_slots(coefficients, applied.into_iter().enumerate())
    }

    /// [`apply`](Self::apply) as unsummed terms: each entry of the tangent, with the weights that it multiplies.
    pub fn apply_by_entry(
        &self,
        coefficients: &[Expr],
        function: impl Fn(ReferenceSlot) -> Expr,
        wanted: (usize, usize),
    ) -> Vec<(Expr, SlotSums)> {
        let terms = self.terms(coefficients, function, wanted).into_iter();
        terms.map(|(b, entry, value)| (entry, self.to_slots(coefficients, [(b, value)]))).collect()
    }

    /// Whether the tangent's entries are the same in two sets of coefficients.
    pub fn has_same_entries(&self, a: &[Expr], b: &[Expr]) -> bool {
        self.tangent.iter().all(|term| a[term.2].key() == b[term.2].key())
    }

    /// Whether the element matrix is symmetric. The tangent is between reference slots.
    pub fn is_symmetric(&self, batch: &Batch) -> bool {
        let field = |operand: usize| batch.functions(operand);
        let fields = |dofs: &LocalDofs| dofs.parts.iter().map(|part| field(part.operand)).collect::<Vec<_>>();
        let key = |slot: ReferenceSlot| (field(slot.operand), slot.component, slot.slot);
        let entries: Vec<_> = self.reference_entries().map(|(r, s, entry)| (key(r), key(s), entry)).collect();
        let outputs = &self.program.outputs;
        fields(&batch.tests) == fields(&batch.unknowns)
            && entries.iter().all(|a| entries.iter().any(|b| (a.0, a.1) == (b.1, b.0) && outputs.are_equal(a.2, b.2)))
    }

    /// The tangent's entries between reference slots, as (row slot, column slot, coefficient).
    pub fn reference_entries(&self) -> impl Iterator<Item = (ReferenceSlot, ReferenceSlot, usize)> {
        self.tangent.iter().map(|&(a, b, entry, _)| (self.rows[a][0].0, self.columns[b][0].0, entry))
    }
}
