//! What a space tells multigrid: its rigid motions, and the interpolation from order 1.

use std::sync::Arc;

use bainite_backend::{Adjacency, Ints, NONE, Reals, uniform, uniform_real};
use bainite_element::Family;
use bainite_element::vector::{AXES, add_scaled, norm, scale, sub};
use bainite_error::Result;
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Expr, Int, for_range, when};
use bainite_mesh::hilbert;
use bainite_sparse::{FieldRange, Hints, Layout, Matrix, Pattern, Split, TieProjection, Vector};

use crate::builder::SpaceBuilder;
use crate::constraints::{Condensation, Constraints};
use crate::field::{FieldId, FieldInfo};
use crate::ownership::LocalVector;
use crate::space::{GroupField, Space};

struct SpaceHints {
    space: Space,
    constraints: Constraints,
}

impl Space {
    /// The translations of a vector field and then its rotations, or for another field the constant of each component.
    ///
    /// The rotations are about the middle of the mesh, and scaled to move no node by more than 1. Other fields are
    /// zero in these vectors.
    ///
    /// # Errors
    /// If the field belongs to another space.
    pub fn rigid_motions<K>(&self, field: crate::Field<K>) -> Result<Vec<Vector>> {
        self.motions(field.id())?.into_iter().map(|motion| self.vector_of(motion)).collect()
    }

    /// The motions at the local unknowns.
    fn motions(&self, id: FieldId) -> Result<Vec<Reals>> {
        let (field, mesh) = (self.field(id)?, self.mesh());
        let dimension = if field.is_vector { field.width } else { 1 };
        let is_all_used = self.device_mesh().node_count() == mesh.nodes().len();
        let [low, high] = hilbert::bounds(&mesh, is_all_used);
        let (centre, factor) = (add_scaled(low, 0.5, sub(high, low)), 2.0 / norm(sub(high, low)));
        // (i, i) is the translation eᵢ, and (i, j) the rotation xᵢ eⱼ − xⱼ eᵢ.
        let planes = [(0, 1), (1, 2), (2, 0)].into_iter().take(dimension * (dimension - 1) / 2);
        let mut motions = Vec::new();
        for (from, to) in (0..field.width).map(|axis| (axis, axis)).chain(planes) {
            let motion = self.local_zeros()?;
            if field.has_vector_functions() || (from != to && !self.is_on_nodes(id)) {
                let rotate = |x: [f64; 3]| add_scaled(scale(x[from], AXES[to]), -x[to], AXES[from]);
                let value = |x| if from == to { AXES[from] } else { rotate(scale(factor, sub(x, centre))) };
                let write = |x, values: &mut [f64]| {
                    values.copy_from_slice(&value(x)[..dimension]);
                    Ok(())
                };
                self.interpolate_function(id, &write, &motion)?;
            } else {
                self.write_motion(field, [from, to], (centre, factor), &motion)?;
            }
            motions.push(motion);
        }
        Ok(motions)
    }

    /// Whether a field's basis functions are numbered as the nodes are.
    fn is_on_nodes(&self, id: FieldId) -> bool {
        let group = &self.groups()[0];
        group.fields[id.index()].as_ref().is_some_and(|field| field.functions.is(&group.nodes))
    }

    /// A translation of a nodal field, or a rotation of one that is on the nodes.
    fn write_motion(
        &self,
        field: &FieldInfo,
        [from, to]: [usize; 2],
        (centre, factor): ([f64; 3], f64),
        motion: &Reals,
    ) -> Result<()> {
        let (coordinates, components) = (self.coordinates(), field.components);
        self.device().for_each("rigid_motion", (field.len / components) as usize, |k| {
            let store =
                |axis: usize, value: Expr| motion.store(uniform(field.offset + axis as u32) + k * components, value);
            let offset = |axis: usize| {
                let index = k * components + uniform(axis as u32);
                let low = coordinates.low.as_ref().map_or(Expr::ZERO, |low| low.load(index));
                (coordinates.high.load(index) - uniform_real(centre[axis]) + low) * uniform_real(factor)
            };
            if from == to {
                store(from, Expr::ONE);
            } else {
                store(from, -offset(to));
                store(to, offset(from));
            }
        })
    }
}

#[doc(hidden)]
impl Space {
    /// The hints for a matrix whose columns are this space's unknowns. Nothing is computed before it is asked for.
    pub fn hints(&self, constraints: &Constraints) -> Arc<dyn Hints> {
        Arc::new(SpaceHints { space: self.clone(), constraints: constraints.clone() })
    }
}

impl Hints for SpaceHints {
    fn numbering(&self) -> Option<&Arc<dyn bainite_sparse::Numbering>> {
        Some(self.space.numbering())
    }

    fn near_null_space(&self) -> Result<Vec<Vector>> {
        let has_ties = self.constraints.has_ties()?;
        if matches!(self.space.fields(), [only] if !only.is_vector && only.width == 1) && !has_ties {
            return Ok(Vec::new());
        }
        let mut motions = Vec::new();
        for id in self.space.field_ids() {
            motions.extend(self.space.motions(id)?);
        }
        // A tied unknown is coupled to its masters alone, so a smooth vector follows them.
        if has_ties {
            let condensation = Condensation::new(&self.constraints, &0.0.into())?;
            motions.iter().try_for_each(|motion| condensation.impose_zero(motion))?;
        }
        motions.into_iter().map(|motion| self.space.vector_of(motion)).collect()
    }

    fn free_count(&self) -> Result<usize> {
        self.constraints.unconstrained_count()
    }

    fn ties(&self) -> Result<Option<TieProjection>> {
        if !self.constraints.has_ties()? {
            return Ok(None);
        }
        let (condensation, local) = (Condensation::new(&self.constraints, &0.0.into())?, LocalVector::new(&self.space));
        Ok(Some(Box::new(move |vector| {
            condensation.impose_zero(&local.read(vector, "a mode")?)?;
            local.finish(vector)
        })))
    }

    fn fields(&self) -> Result<Vec<FieldRange>> {
        let mut fields = Vec::new();
        for (id, info) in self.space.field_ids().zip(self.space.fields()) {
            let (all, stride) = (self.space.owned_range(id)?, if info.is_vector { 1 } else { info.width });
            let components = info.family.map_or(0, |_| info.components as usize / stride);
            let part = |k| FieldRange { name: info.name.clone(), range: all.start + k..all.end, stride, components };
            fields.extend((0..stride).map(part));
        }
        Ok(fields)
    }

    fn free_unknowns(&self) -> Result<Vector> {
        let device = self.space.device();
        let (free, fixed): (Reals, Ints) =
            (device.filled(self.space.local_dofs(), 1.0)?, device.upload(&self.constraints.fixed_unknowns()?)?);
        device.for_each("mark_fixed", fixed.len(), |k| free.store(fixed.load(k), 0.0))?;
        self.space.vector_of(free)
    }

    fn lower_order(&self) -> Result<Option<Matrix>> {
        let lower = self.space.lower_order()?;
        lower.map(|(coarse, local)| self.space.interpolation_from(&coarse, local)).transpose()
    }
}

impl Space {
    /// The same fields at order 1 and the interpolation of local unknowns from there, if that is a lower order of them all.
    pub(crate) fn lower_order(&self) -> Result<Option<(Space, Matrix)>> {
        let order = |field: &FieldInfo| match field.family {
            Some(Family::Lagrange(order) | Family::Serendipity(order)) => Some(order),
            _ => None,
        };
        let orders: Option<Vec<_>> = self.fields().iter().map(order).collect();
        if orders.is_none_or(|orders| orders.iter().all(|&order| order == 1)) {
            return Ok(None);
        }
        let coarse = SpaceBuilder::lowest_order(self)?;
        let matrix = Prolongation { fine: self, coarse: &coarse, block: coarse.block_size() }.build()?;
        Ok(Some((coarse, matrix)))
    }

    /// The interpolation between vectors, with its hints, from that between local unknowns.
    pub(crate) fn interpolation_from(&self, coarse: &Space, local: Matrix) -> Result<Matrix> {
        let mut matrix = local.share();
        if let Some((rows, columns)) = self.halo().zip(coarse.halo()) {
            let split = Split::new(local.pattern(), Layout::Csr, rows, columns)?;
            matrix = split.zeros()?;
            split.copy(&local, &mut matrix)?;
        }
        matrix.set_hints(coarse.hints(&Constraints::new(coarse)));
        Ok(matrix)
    }
}

/// The interpolation between two spaces with the same fields on the same cells.
struct Prolongation<'a> {
    fine: &'a Space,
    coarse: &'a Space,
    block: u32,
}

/// One field on one group.
struct FieldBlock<'a> {
    infos: [&'a FieldInfo; 2],
    fields: [&'a GroupField; 2],
    /// The slots of the field's earlier groups. Adding it makes a slot unique within the field.
    first: u32,
    /// For each fine shape function, the coarse ones that are not zero at its point, and their values there.
    table: Adjacency,
    weights: Reals,
}

impl<'a> Prolongation<'a> {
    fn build(&self) -> Result<Matrix> {
        let (device, block, parts) = (self.fine.device(), self.block, self.parts()?);
        let rows = self.fine.local_dofs() / block as usize;
        // Of the cells that share a function, the first writes its row.
        let writers: Ints = device.filled(rows, NONE)?;
        self.for_each_row("choose_writers", &parts, None, &|part, row, _, slot| {
            writers.atomic(Atomic::Min, row, slot + uniform(part.first));
        })?;
        let lengths: Ints = device.allocate(rows)?;
        self.for_each_row("count_weights", &parts, Some(&writers), &|part, row, _, slot| {
            lengths.store(row, part.table.row_len(slot % part.fields[0].element.len() as u32));
        })?;
        let (starts, count) = device.scan(rows, |row| lengths.load(row))?;
        let adjacency = Adjacency { starts, targets: device.allocate(count as usize)? };
        let pattern = Pattern::new(adjacency, self.coarse.local_dofs() / block as usize, [block as usize; 2])?;
        let matrix = Matrix::zeros(&pattern, Layout::Csr)?;
        self.for_each_row("write_weights", &parts, Some(&writers), &|part, row, component, slot| {
            let [fine, coarse] = part.fields.map(|field| field.element.len() as u32);
            let (cell, own) = (slot / fine, pattern.row(row));
            let functions: Vec<_> = (0..coarse).map(|dof| part.fields[1].functions.load(cell * coarse + dof)).collect();
            let (start, end) = part.table.range(slot % fine);
            let function = |k: Int| {
                let dof = part.table.targets.load(k);
                (0..coarse)
                    .zip(&functions)
                    .fold(functions[0], |found, (other, &f)| dof.equals(other).select_int(f, found))
            };
            for_range(start, end, |k| {
                let (column, place) = (function(k), bainite_kernel::Var::<Int>::new(0));
                for_range(start, end, |other| place.increase(function(other).lt(column).to_int()));
                pattern.adjacency().targets.store(own.start + place.get(), self.node(part.infos[1], column, component));
                (0..block).for_each(|c| matrix.values().store(own.entry(place.get(), c, c), part.weights.load(k)));
            });
        })?;
        Ok(matrix)
    }

    fn parts(&self) -> Result<Vec<FieldBlock<'a>>> {
        let (device, mut parts) = (self.fine.device(), Vec::new());
        for (index, infos) in self.fine.fields().iter().zip(self.coarse.fields()).enumerate() {
            let mut first = 0;
            for (fine, coarse) in self.fine.groups().iter().zip(self.coarse.groups()) {
                let (Some(fine), Some(coarse)) = (&fine.fields[index], &coarse.fields[index]) else { continue };
                let table = coarse.element.tabulate(fine.element.points());
                let (mut starts, mut dofs, mut weights) = (vec![0], Vec::new(), Vec::new());
                for point in 0..table.point_count() {
                    for dof in (0..table.dof_count()).filter(|&dof| table.value(point, dof, 0) != 0.0) {
                        dofs.push(dof as u32);
                        weights.push(table.value(point, dof, 0));
                    }
                    starts.push(dofs.len() as u32);
                }
                let (table, weights) = (Adjacency::upload(device, &starts, &dofs)?, device.upload(&weights)?);
                parts.push(FieldBlock { infos: infos.into(), fields: [fine, coarse], first, table, weights });
                first += fine.functions.len() as u32;
            }
        }
        Ok(parts)
    }

    /// The node of the pattern that holds one component of a basis function, or all of them.
    fn node(&self, field: &FieldInfo, function: Int, component: Int) -> Int {
        uniform(field.offset / self.block) + function * (field.components / self.block) + component
    }

    /// Runs `body(part, row, component, slot)` for each row of each cell, where slot = cell · functions + function.
    /// With `writers`, only the one cell that writes a row runs it.
    fn for_each_row(
        &self,
        name: &str,
        parts: &[FieldBlock],
        writers: Option<&Ints>,
        body: &dyn Fn(&FieldBlock, Int, Int, Int),
    ) -> Result<()> {
        parts.iter().try_for_each(|part| {
            let functions = &part.fields[0].functions;
            self.fine.device().for_each(name, functions.len(), |slot| {
                let function = functions.load(slot);
                when(function.differs(NONE), || {
                    for_range(0, part.infos[0].components / self.block, |component| {
                        let row = self.node(part.infos[0], function, component);
                        let writes = writers.map(|writers| writers.load(row).equals(slot + uniform(part.first)));
                        when(writes.unwrap_or(true.into()), || body(part, row, component, slot));
                    });
                });
            })
        })
    }
}
