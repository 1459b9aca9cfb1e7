//! What a space tells a preconditioner: its rigid motions, its fields and its constraints.

use std::sync::{Arc, OnceLock};

use bainite_backend::{Ints, NONE, Reals, uniform, uniform_real, uniform_size};
use bainite_element::vector::{AXES, add_scaled, norm, scale, sub};
use bainite_error::Result;
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Expr, Int, when};
use bainite_mesh::hilbert;
use bainite_sparse::{FieldRange, Hints, Matrix, NodalMaps, TieProjection, Vector};

use crate::constraints::{Condensation, Constraints};
use crate::field::{FieldId, FieldInfo};
use crate::ownership::LocalVector;
use crate::space::Space;

struct SpaceHints {
    space: Space,
    constraints: Constraints,
    real_part: OnceLock<Result<Arc<dyn Hints>>>,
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

    /// The middle of the mesh, and the factor that brings every node within 1 of it.
    #[doc(hidden)]
    pub fn frame(&self) -> ([f64; 3], f64) {
        let mesh = self.mesh();
        let [low, high] = hilbert::bounds(&mesh, self.device_mesh().node_count() == mesh.nodes().len());
        (add_scaled(low, 0.5, sub(high, low)), 2.0 / norm(sub(high, low)))
    }

    /// A coordinate of a node from `centre`, inside a trace.
    fn offset(&self, node: Int, axis: usize, centre: [f64; 3]) -> Expr {
        let (coordinates, index) =
            (self.coordinates(), node * self.mesh().space_dimension() as u32 + uniform(axis as u32));
        let low = coordinates.low.as_ref().map_or(Expr::ZERO, |low| low.load(index));
        coordinates.high.load(index) - uniform_real(centre[axis]) + low
    }

    /// A coordinate from the middle of the mesh, in a space of one scalar Lagrange field.
    pub(crate) fn coordinate(&self, axis: usize) -> Result<Vector> {
        let (values, (centre, _)) = (self.local_zeros()?, self.frame());
        for id in self.field_ids() {
            if let Some(nodes) = self.nodes_of_functions(id)? {
                let coordinate = |k| values.store(k, self.offset(nodes.load(k), axis, centre));
                self.device().for_each("coordinate", values.len(), coordinate)?;
            } else {
                let write = |x: [f64; 3], value: &mut [f64]| {
                    value[0] = x[axis] - centre[axis];
                    Ok(())
                };
                self.interpolate_function(id, &write, &values)?;
            }
        }
        self.vector_of(values)
    }

    /// The motions at the local unknowns.
    fn motions(&self, id: FieldId) -> Result<Vec<Reals>> {
        let field = self.field(id)?;
        let dimension = if field.is_vector { field.width } else { 1 };
        let (centre, factor) = self.frame();
        // (i, i) is the translation eᵢ, and (i, j) the rotation xᵢ eⱼ − xⱼ eᵢ.
        let planes = [(0, 1), (1, 2), (2, 0)].into_iter().take(dimension * (dimension - 1) / 2);
        let (mut motions, nodes) = (Vec::new(), if dimension > 1 { self.nodes_of_functions(id)? } else { None });
        for (from, to) in (0..field.width).map(|axis| (axis, axis)).chain(planes) {
            let motion = self.local_zeros()?;
            if field.has_vector_functions() || (from != to && nodes.is_none()) {
                let rotate = |x: [f64; 3]| add_scaled(scale(x[from], AXES[to]), -x[to], AXES[from]);
                let value = |x| if from == to { AXES[from] } else { rotate(scale(factor, sub(x, centre))) };
                let write = |x, values: &mut [f64]| {
                    values.copy_from_slice(&value(x)[..dimension]);
                    Ok(())
                };
                self.interpolate_function(id, &write, &motion)?;
            } else {
                self.write_motion((field, nodes.as_ref()), [from, to], (centre, factor), &motion)?;
            }
            motions.push(motion);
        }
        Ok(motions)
    }

    /// The node of each basis function of a field, if they are numbered as the nodes are or all lie on vertices.
    fn nodes_of_functions(&self, id: FieldId) -> Result<Option<Ints>> {
        let (field, device) = (self.field(id)?, self.device());
        let count = (field.len / field.components) as usize;
        let groups = || self.groups().iter().filter_map(|group| Some((group, group.fields[id.index()].as_ref()?)));
        if groups().next().is_some_and(|(group, own)| own.functions.is(&group.nodes)) {
            return device.count_up(count).map(Some);
        }
        let is_on_vertices = groups().all(|(group, own)| own.element.points() == group.cell_type.shape().corners());
        if field.family.is_none() || field.has_vector_functions() || !is_on_vertices {
            return Ok(None);
        }
        let nodes: Ints = device.filled(count, 0)?;
        for (group, own) in groups() {
            device.for_each("nodes_of_functions", own.functions.len(), |index| {
                let [corners, width] = [own.element.len(), group.cell_type.node_count()].map(uniform_size);
                let (function, node) = (own.functions.load(index), index / corners * width + index % corners);
                // All cells of a function store the same node, and the atomic keeps that from being a race.
                when(function.differs(NONE), || _ = nodes.atomic(Atomic::Max, function, group.nodes.load(node)));
            })?;
        }
        Ok(Some(nodes))
    }

    /// A translation of a nodal field, or a rotation of one whose functions have `nodes`.
    fn write_motion(
        &self,
        (field, nodes): (&FieldInfo, Option<&Ints>),
        [from, to]: [usize; 2],
        (centre, factor): ([f64; 3], f64),
        motion: &Reals,
    ) -> Result<()> {
        let components = field.components;
        self.device().for_each("rigid_motion", (field.len / components) as usize, |k| {
            let store =
                |axis: usize, value: Expr| motion.store(uniform(field.offset + axis as u32) + k * components, value);
            let Some(nodes) = nodes.filter(|_| from != to) else { return store(from, Expr::ONE) };
            let offset = |axis: usize| self.offset(nodes.load(k), axis, centre) * uniform_real(factor);
            store(from, -offset(to));
            store(to, offset(from));
        })
    }
}

#[doc(hidden)]
impl Space {
    /// The hints for a matrix whose columns are this space's unknowns. Nothing is computed before it is asked for.
    pub fn hints(&self, constraints: &Constraints) -> Arc<dyn Hints> {
        Arc::new(SpaceHints { space: self.clone(), constraints: constraints.clone(), real_part: OnceLock::new() })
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
        let mut fields = Vec::<FieldRange>::new();
        for (id, info) in self.space.field_ids().zip(self.space.fields()) {
            let (all, stride) = (self.space.owned_range(id)?, if info.is_vector { 1 } else { info.width });
            // One part may vanish, so both are measured against the two together.
            if let Some(real) = fields.last_mut().filter(|_| info.is_imaginary) {
                real.range.end = all.end;
                continue;
            }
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

    fn is_complex(&self) -> bool {
        self.space.fields().iter().any(|field| field.is_imaginary)
    }

    fn real_part(&self) -> Result<Option<Arc<dyn Hints>>> {
        let make = || self.space.of_first_field().map(|real| real.hints(&self.constraints.of_first_field(&real)));
        let is_one = matches!(self.space.fields(), [_, second] if second.is_imaginary);
        is_one.then(|| self.real_part.get_or_init(make).clone()).transpose()
    }

    fn is_nedelec(&self) -> bool {
        self.space.nedelec_order().is_some()
    }

    fn nodal_maps(&self) -> Result<Option<NodalMaps>> {
        self.space.nedelec_order().map(|order| self.space.nodal_maps(order)).transpose()
    }
}
