//! Sparse matrices that interpolate between two spaces on the same cells, for preconditioners.

use bainite_backend::{Adjacency, Ints, NONE, Reals, uniform};
use bainite_element::Family;
use bainite_element::vector::dot;
use bainite_error::Result;
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Int, for_range, when};
use bainite_sparse::{Layout, Matrix, NodalMaps, Pattern, Split};

use crate::builder::SpaceBuilder;
use crate::constraints::Constraints;
use crate::field::FieldInfo;
use crate::space::{GroupField, Space};

/// A tabulated value below this is the rounding of a zero.
const ZERO: f64 = 1e-12;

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
        let coarse = SpaceBuilder::lagrange_like(self, 1, false)?;
        let matrix =
            Prolongation { fine: self, coarse: &coarse, block: coarse.block_size(), is_gradient: false }.build()?;
        Ok(Some((coarse, matrix)))
    }

    /// The order of the only field, if that is a Nédélec one.
    pub(crate) fn nedelec_order(&self) -> Option<usize> {
        match self.fields() {
            [FieldInfo { family: Some(Family::Nedelec(order)), .. }] => Some(*order),
            _ => None,
        }
    }

    pub(crate) fn nodal_maps(&self, order: usize) -> Result<NodalMaps> {
        let nodal = SpaceBuilder::lagrange_like(self, order, true)?;
        let map = |is_gradient| {
            self.interpolation_from(&nodal, Prolongation { fine: self, coarse: &nodal, block: 1, is_gradient }.build()?)
        };
        let (gradient, values) = (map(true)?, map(false)?);
        // A unit vector is the gradient of a coordinate.
        let tangent = |axis| {
            let mut tangent = self.zeros()?;
            gradient.multiply(&nodal.coordinate(axis)?, &mut tangent).map(|()| tangent)
        };
        let tangents = (0..self.fields()[0].width).map(tangent).collect::<Result<_>>()?;
        Ok(NodalMaps { gradient, values, tangents })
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

/// The interpolation between two spaces with as many fields on the same cells.
struct Prolongation<'a> {
    fine: &'a Space,
    coarse: &'a Space,
    block: u32,
    /// Whether the coarse functions' gradients are interpolated, by a Nédélec field.
    is_gradient: bool,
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
                let mut weight = part.weights.load(k);
                if let Some(signs) = part.fields[0].signs.as_ref().filter(|_| self.is_gradient) {
                    let word = signs.load(cell * fine.div_ceil(32) + slot % fine / 32);
                    weight = (word >> (slot % fine % 32) & 1).equals(1).select(-weight, weight);
                }
                (0..block).for_each(|c| matrix.values().store(own.entry(place.get(), c, c), weight));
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
                    let weight = |dof| match self.is_gradient {
                        true => dot(table.gradient(point, dof, 0), fine.element.directions()[point]),
                        false => table.value(point, dof, 0),
                    };
                    for dof in (0..table.dof_count()).filter(|&dof| weight(dof).abs() > ZERO) {
                        dofs.push(dof as u32);
                        weights.push(weight(dof));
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
