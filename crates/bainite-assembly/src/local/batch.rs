//! The cells or facets of one integral that have the same shape and elements.

use std::sync::Arc;

use bainite_backend::{Binding, Device, Ints, Reals, Slot, uniform};
use bainite_element::{Quadrature, Shape};
use bainite_error::{Result, index_count};
use bainite_kernel::{Expr, Int};
use bainite_space::{FieldId, Group, GroupField, Space, facet_variants};

use super::basis::Basis;
use crate::form::integrand::{Operand, Role, Source};
use crate::form::limits::InputCheck;
use crate::form::support::{Spaces, names};
use crate::form::{Form, Parameter, Region, Rule, Term};
use crate::internal::*;

/// What the jobs of one assembler or integral take at each run.
#[derive(Clone)]
pub(crate) struct Arguments {
    pub state: Slot<Expr>,
    pub matrix: Slot<Expr>,
    pub vector: Slot<Expr>,
    pub time: Parameter,
    parameters: Vec<Parameter>,
    spaces: Spaces,
    checks: Arc<[InputCheck]>,
}

impl Arguments {
    pub fn new(form: &Form, terms: &[Term]) -> Arguments {
        let parameters = terms.iter().flat_map(|term| term.integrand.parameters()).cloned().collect();
        let [state, matrix, vector] = [(); 3].map(|()| Slot::default());
        let checks = terms.iter().map(|term| InputCheck::new(term, &form.test_space)).collect();
        Arguments {
            state,
            matrix,
            vector,
            time: Parameter::new(0.0),
            parameters,
            spaces: Spaces::new(form, terms),
            checks,
        }
    }

    /// The parameters' present values, and the state, the matrix and the vector. Every run starts here, so this
    /// refuses spaces that have moved apart, and inputs that the kernels cannot take.
    pub fn bind<'a>(&self, arrays: [Option<&'a Reals>; 3]) -> Result<Vec<Binding<'a>>> {
        self.spaces.ensure_same_nodes()?;
        self.checks.iter().try_for_each(|check| check.run(self.time.value()))?;
        let slots = [&self.state, &self.matrix, &self.vector].into_iter().zip(arrays);
        let arrays = slots.filter_map(|(slot, array)| Some(slot.bind(array?)));
        Ok(arrays.chain(self.parameters.iter().chain([&self.time]).map(|p| -> Binding<'a> { p.binding() })).collect())
    }
}

/// The cell, or one of the two cells, of each item.
pub(crate) struct Side {
    pub group: usize,
    /// Absent where the items are all cells of the group.
    pub cells: Option<Ints>,
    /// How each facet lies in its cell.
    pub variants: Option<Ints>,
    pub geometry: Basis,
    /// The geometry at the points of a rule for the cell, with that rule's weights, if the kernel asks for the cell
    /// size.
    pub volume: Option<(Basis, Reals)>,
}

/// The functions of one operand among an item's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub operand: usize,
    pub functions: usize,
    pub components: usize,
    /// Component c of function i is the item's unknown `first + i * components + c`.
    pub first: usize,
}

/// The test functions, or the unknowns, of an item. A *node* is `block` consecutive unknowns.
pub(crate) struct Locals {
    pub parts: Vec<Part>,
    pub block: usize,
    /// The nodes of an item.
    pub nodes: usize,
    /// The nodes of the space.
    pub space_nodes: usize,
}

impl Locals {
    /// The unknowns of an item.
    pub fn len(&self) -> usize {
        self.nodes * self.block
    }
}

pub(crate) struct Batch {
    pub term: Term,
    pub space: Space,
    pub arguments: Arguments,
    /// The number of items.
    pub len: usize,
    pub sides: Vec<Side>,
    pub rule: Quadrature,
    pub weights: Reals,
    /// The reference normal of each variant of the first side's facets.
    pub normals: Reals,
    /// One for each operand.
    pub bases: Vec<Basis>,
    pub tests: Locals,
    pub unknowns: Locals,
}

/// A side before it has its tables: the group, the cells and the variants.
type Placement = (usize, Option<Ints>, Option<Ints>);

impl Batch {
    /// The batches of one integral.
    pub fn of_term(form: &Form, term: &Term, arguments: &Arguments) -> Result<Vec<Arc<Batch>>> {
        let (space, set) = (&form.test_space, term.domain.set.as_deref());
        // Any space gives the same items, but only its own fields can narrow them.
        let operands = &term.integrand.operands;
        let is_restricted = |operand: &&Operand| {
            let fields = operand.space.groups().iter().map(|group| &group.fields[operand.field.index()]);
            operand.info().family.is_some()
                && fields.into_iter().any(|field| field.as_ref().is_none_or(|f| f.is_restricted))
        };
        let restricted: Vec<&Operand> = operands.iter().filter(is_restricted).collect();
        let owner = restricted.first().map_or(space, |operand| &operand.space);
        let needed: Vec<FieldId> = restricted.iter().map(|operand| operand.field).collect();
        bainite_error::ensure!(
            needed.iter().all(|&field| owner.owns(field)),
            Unsupported,
            "{} uses fields on parts of the mesh from two spaces; put them in one space",
            term.name
        );
        let facets = match term.domain.region {
            Region::Cells => {
                let batch = |cells: bainite_space::CellBatch| {
                    let shape = space.groups()[cells.group].cell_type.shape();
                    Batch::new(form, term, arguments, (shape, cells.len), vec![(cells.group, cells.cells, None)])
                };
                return owner.cells(set, &needed)?.into_iter().map(batch).collect();
            }
            Region::Facets => owner.boundary_facets(set, &needed)?,
            Region::InteriorFacets => {
                let on =
                    |side| restricted.iter().filter(move |operand| operand.side == side).map(|operand| operand.field);
                let [first, second]: [Vec<FieldId>; 2] = [0, 1].map(|side| on(side).collect());
                let facets = owner.interior_facets(set, [&first, &second])?;
                let exceeds = |own: &[FieldId], other: &[FieldId]| own.iter().any(|field| !other.contains(field));
                let is_coupling = exceeds(&first, &second) && exceeds(&second, &first);
                bainite_error::ensure!(
                    !(is_coupling && set.is_none() && !space.anywhere(!facets.is_empty())?),
                    Invalid,
                    "{} couples {}, which meet at no facet",
                    term.name,
                    names(restricted)
                );
                facets
            }
        };
        let batch = |facets: bainite_space::FacetBatch| {
            let sides = facets.sides.into_iter().map(|side| (side.group, Some(side.cells), Some(side.variants)));
            Batch::new(form, term, arguments, (facets.shape, facets.len), sides.collect())
        };
        facets.into_iter().map(batch).collect()
    }

    fn new(
        form: &Form,
        term: &Term,
        arguments: &Arguments,
        (shape, len): (Shape, usize),
        placements: Vec<Placement>,
    ) -> Result<Arc<Batch>> {
        let (space, integrand) = (&form.test_space, &term.integrand);
        let device = space.device();
        if let Some(Err(fault)) = integrand.routine.as_ref().map(|routine| &routine.by_group[placements[0].0]) {
            return Err(fault.clone().context(&term.name));
        }
        let cell_types: Vec<_> = placements.iter().map(|placement| space.groups()[placement.0].cell_type).collect();
        let dimension = cell_types[0].shape().dimension();
        let families = integrand.operands.iter().filter_map(|operand| operand.info().family);
        let order = families.map(|family| family.order()).fold(1, usize::max);
        let geometry = cell_types.iter().map(|cell_type| cell_type.order()).fold(1, usize::max);
        let usual = Rule::usual(order, geometry, form.measure.is_axisymmetric());
        let rule = term.domain.rule.clone().unwrap_or(usual).on(shape)?;

        let (mut sides, mut points, mut normals) = (Vec::new(), Vec::new(), Vec::new());
        for (index, ((group, cells, variants), cell_type)) in placements.into_iter().zip(cell_types).enumerate() {
            let (cell, geometry) = (cell_type.shape(), cell_type.geometry());
            let mut own = Vec::new();
            if variants.is_none() {
                own.extend(rule.points());
            } else {
                for variant in facet_variants(cell, shape).iter() {
                    own.extend(rule.points().iter().map(|&point| variant.point(point)));
                    normals.extend(cell.facet_normal(variant.facet).into_iter().filter(|_| index == 0));
                }
            }
            let mut volume = None;
            if integrand.sources.iter().any(|source| source.is(&Source::CellSize { side: index })) {
                let degree = dimension * cell_type.order() - if cell.is_simplex() { dimension } else { 1 };
                let rule = Quadrature::gauss(cell, degree)?;
                let basis = Basis::new(device, Some(&geometry), dimension, &rule, rule.points())?;
                volume = Some((basis, device.upload(rule.weights())?));
            }
            let geometry = Basis::new(device, Some(&geometry), dimension, &rule, &own)?;
            sides.push(Side { group, cells, variants, geometry, volume });
            points.push(own);
        }
        let basis = |operand: &Operand| {
            let element = group_field(operand, &sides).map(|field| &field.element);
            Basis::new(device, element, dimension, &rule, &points[operand.side])
        };
        let bases = integrand.operands.iter().map(basis).collect::<Result<Vec<_>>>()?;
        let locals = |role: Role, space: &Space| {
            let (mut parts, mut first, block) = (Vec::new(), 0, space.block_size() as usize);
            let mut operands: Vec<_> =
                integrand.operands.iter().enumerate().filter(|pair| pair.1.role == role).collect();
            operands.sort_by_key(|(_, operand)| (operand.side, operand.field.index()));
            for (index, operand) in operands {
                let (functions, components) = (bases[index].len, operand.info().components as usize);
                parts.push(Part { operand: index, functions, components, first });
                first += functions * components;
            }
            Locals { parts, block, nodes: first / block, space_nodes: space.local_dofs() / block }
        };
        Ok(Arc::new(Batch {
            term: term.clone(),
            space: space.clone(),
            arguments: arguments.clone(),
            len,
            tests: locals(Role::Test, space),
            unknowns: locals(Role::Unknown, &form.trial_space),
            weights: device.upload(rule.weights())?,
            normals: device.upload(&normals)?,
            sides,
            rule,
            bases,
        }))
    }

    pub fn device(&self) -> &Device {
        self.space.device()
    }

    /// The dimension of the cells.
    pub fn dimension(&self) -> usize {
        self.group(0).cell_type.shape().dimension()
    }

    pub fn is_on_cells(&self) -> bool {
        self.term.domain.region == Region::Cells
    }

    pub fn group(&self, side: usize) -> &Group {
        &self.space.groups()[self.sides[side].group]
    }

    pub fn operand(&self, operand: usize) -> &Operand {
        &self.term.integrand.operands[operand]
    }

    /// The weight of a quadrature point, inside a trace.
    pub fn weight(&self, point: Int) -> Expr {
        point.constant().map_or_else(|| self.weights.load(point), |point| self.rule.weights()[point as usize].into())
    }

    /// An item's cell on one side, inside a trace.
    pub fn cell(&self, side: usize, item: Int) -> Int {
        self.sides[side].cells.as_ref().map_or(item, |cells| cells.load(item))
    }

    /// The space's unknown for the first component of function `i` of an operand on `cell`, inside a trace.
    pub fn first_unknown(&self, operand: usize, cell: Int, i: Int) -> Int {
        let operand = self.operand(operand);
        let function = |field: &GroupField| field.functions.load(cell * field.element.len() as u32 + i);
        let function = group_field(operand, &self.sides).map_or(0.into(), function);
        let offset = if operand.field.index() == 0 && operand.info().offset == 0 {
            0.into()
        } else {
            uniform(operand.info().offset)
        };
        offset + function * operand.info().components
    }

    /// `value` with the sign that function `i` of an operand has on `cell`, inside a trace.
    pub fn signed(&self, operand: usize, cell: Int, i: Int, value: Expr) -> Expr {
        match group_field(self.operand(operand), &self.sides) {
            Some(GroupField { signs: Some(signs), element, .. }) if !value.is_zero() => {
                let word = signs.load(cell * element.len().div_ceil(32) as u32 + i / 32);
                ((word >> (i % 32)) & 1).equals(1).select(-value, value)
            }
            _ => value,
        }
    }

    /// The nodes of the space that each part's field has.
    pub fn nodes_by_field(&self, locals: &Locals) -> Vec<std::ops::Range<usize>> {
        let unknowns = locals.parts.iter().map(|part| self.operand(part.operand).info().range());
        unknowns.map(|unknowns| unknowns.start / locals.block..unknowns.end / locals.block).collect()
    }

    /// The space's node for each node of each item.
    pub fn node_table(&self, locals: &Locals) -> Result<Ints> {
        if let ([part], None) = (&locals.parts[..], &self.sides[0].cells)
            && let Some(field) = group_field(self.operand(part.operand), &self.sides)
            && self.operand(part.operand).info().offset == 0
            && part.components == locals.block
        {
            return Ok(field.functions.clone());
        }
        let len = index_count(self.len as u64 * locals.nodes as u64, "unknowns of cells")?;
        let (table, block): (Ints, _) = (self.device().allocate(len as usize)?, locals.block as u32);
        for part in &locals.parts {
            let (nodes, per_function) =
                (part.functions * part.components / locals.block, part.components as u32 / block);
            self.device().for_each("node_table", self.len * nodes, |index| {
                let (item, node) = (index / nodes as u32, index % nodes as u32);
                let cell = self.cell(self.operand(part.operand).side, item);
                let first = self.first_unknown(part.operand, cell, node / per_function) / block;
                table.store(item * locals.nodes as u32 + part.first as u32 / block + node, first + node % per_function);
            })?;
        }
        Ok(table)
    }
}

/// An operand's element and numbering on its side; a global unknown has none.
fn group_field<'a>(operand: &'a Operand, sides: &[Side]) -> Option<&'a GroupField> {
    operand.space.groups()[sides[operand.side].group].fields[operand.field.index()].as_ref()
}
