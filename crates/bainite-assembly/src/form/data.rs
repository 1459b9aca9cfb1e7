//! Inputs of a kernel whose values can change without a new compilation.

use std::hash::{DefaultHasher, Hasher};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bainite_backend::Reals;
use bainite_error::{Result, ensure, error};
use bainite_kernel::Expr;
use bainite_space::{Field, Revision, Space};
use bainite_sparse::Vector;

use super::{Point, Rule};
use crate::internal::*;

/// A number at each point: a constant, a [`Parameter`](crate::Parameter), the first component of [`CellData`] or
/// [`PointData`], or a closure of the point. Read it with [`Point::get`].
pub trait Input {
    /// The number at `p`.
    fn at(&self, p: &Point) -> Expr;
}

impl Input for f64 {
    fn at(&self, _: &Point) -> Expr {
        (*self).into()
    }
}

impl<F: Fn(&Point) -> Expr> Input for F {
    fn at(&self, p: &Point) -> Expr {
        self(p)
    }
}

/// The host's copy of the numbers that were last set, so that checking a material needs no transfer.
#[derive(Default)]
pub(crate) struct Given {
    pub values: Vec<f64>,
    /// The revision that each component had then.
    revisions: Vec<u64>,
}

/// Writes the `values` to `array`, where ghosts take their owners' numbers. The revision of each component becomes a
/// hash of its numbers on all ranks.
fn overwrite(space: &Space, array: &Reals, revisions: &[Revision], values: &[f64], what: &str) -> Result<Given> {
    let (len, given) = (array.len(), values.len());
    space.agree(
        (len == given).then_some(()).ok_or_else(|| error!(Invalid, "{what} has {len} numbers, and {given} are given")),
    )?;
    let mut values = values.to_vec();
    space.part_of_mesh().map_or(Ok(()), |part| part.copy_to_ghosts(&mut values))?;
    for (component, revision) in revisions.iter().enumerate() {
        // A multiplicative hash would miss a common factor of two, whose changes to the exponents cancel.
        let mut hasher = DefaultHasher::new();
        values.iter().skip(component).step_by(revisions.len()).for_each(|value| hasher.write_u64(value.to_bits()));
        revision.set(space.total(hasher.finish() as f64)?.to_bits());
    }
    array.write(0, &values)?;
    Ok(Given { values, revisions: revisions.iter().map(Revision::get).collect() })
}

fn lock(given: &Mutex<Given>) -> MutexGuard<'_, Given> {
    given.lock().unwrap_or_else(PoisonError::into_inner)
}

fn revisions(components: usize) -> Arc<[Revision]> {
    (0..components).map(|_| Revision::default()).collect()
}

fn copy_revisions(from: &[Revision], to: &[Revision]) {
    from.iter().zip(to).for_each(|(from, to)| to.set(from.get()));
}

/// Numbers for each cell, on the device. Clones are the same data.
#[derive(Clone)]
pub struct CellData {
    pub(crate) space: Space,
    pub(crate) components: usize,
    pub(crate) values: Reals,
    /// By component.
    pub(crate) revisions: Arc<[Revision]>,
    pub(crate) given: Arc<Mutex<Given>>,
}

impl CellData {
    /// Data with `components` numbers for each cell, in the mesh's order.
    ///
    /// On a distributed mesh these are the cells that this rank holds, and its ghosts take their owners' numbers.
    ///
    /// # Errors
    /// If `values` has another length.
    pub fn new(space: &Space, components: usize, values: &[f64]) -> Result<CellData> {
        let len = components.saturating_mul(space.mesh().cell_count());
        let (array, given) = (space.device().allocate(len)?, Arc::default());
        let data =
            CellData { space: space.clone(), components, values: array, revisions: revisions(components), given };
        data.set(values)?;
        Ok(data)
    }

    /// One number for each cell, from the named sets of cells. A later set overrides an earlier one.
    ///
    /// # Errors
    /// If a set does not exist, or a cell is in none of them.
    pub fn by_set(space: &Space, values: &[(&str, f64)]) -> Result<CellData> {
        let mesh = space.mesh();
        let mut by_cell = vec![None; mesh.cell_count()];
        for &(set, value) in values {
            mesh.cell_set(set)?.iter().for_each(|&cell| by_cell[cell as usize] = Some(value));
        }
        let fault = |cell| error!(Invalid, "cell {} is in none of the sets that have a value", mesh.cell_label(cell));
        space.agree(by_cell.iter().position(Option::is_none).map(fault).map_or(Ok(()), Err))?;
        CellData::new(space, 1, &by_cell.into_iter().flatten().collect::<Vec<_>>())
    }

    /// Replaces the numbers.
    ///
    /// # Errors
    /// If `values` has another length.
    pub fn set(&self, values: &[f64]) -> Result<()> {
        *lock(&self.given) = overwrite(&self.space, &self.values, &self.revisions, values, "the cell data")?;
        Ok(())
    }
}

/// For code that reads `data` on the cells of `space`: its array, the stride of its first component, and that one's revision.
pub fn first_component<'a>(data: &'a CellData, space: &Space) -> Result<(&'a Reals, u32, &'a Revision)> {
    space.device().ensure_same(data.space.device(), "the cell data")?;
    ensure!(space.shares_cells(&data.space), Invalid, "the cell data is on another mesh");
    let revision = data.revisions.first().ok_or_else(|| error!(Invalid, "the cell data has no components"))?;
    Ok((&data.values, data.components as u32, revision))
}

/// Numbers at each quadrature point of the cells, on the device: data, history or results. Clones are the same data.
///
/// Kernels read the committed values. What they [`store`](Point::store) waits as trial values until
/// [`commit`](PointData::commit), so a step that fails leaves no trace.
#[derive(Clone)]
pub struct PointData {
    pub(crate) space: Space,
    pub(crate) components: usize,
    pub(crate) committed: Reals,
    pub(crate) trial: Reals,
    /// Of the committed and of the trial values, by component.
    pub(crate) revisions: Arc<[Revision]>,
    pub(crate) trial_revisions: Arc<[Revision]>,
    pub(crate) given: Arc<Mutex<Given>>,
    /// The fewest and the most points that a cell has.
    pub(crate) points_in_every_cell: usize,
    points: usize,
    rule: Rule,
}

impl PointData {
    /// Zeros, `components` at each point of `rule`. A kernel that uses the data is integrated with that rule.
    ///
    /// # Errors
    /// If the rule does not exist for the mesh's cells.
    pub fn new(space: &Space, components: usize, rule: Rule) -> Result<PointData> {
        let (mut points_in_every_cell, mut points, given) = (usize::MAX, 0, Arc::default());
        for group in space.groups() {
            let own = rule.on(group.cell_type.shape())?.len();
            (points_in_every_cell, points) = (points_in_every_cell.min(own), points.max(own));
        }
        let len = (points * space.mesh().cell_count()).saturating_mul(components);
        let (committed, trial) = (space.device().filled(len, 0.0)?, space.device().filled(len, 0.0)?);
        let (revisions, trial_revisions) = (revisions(components), revisions(components));
        Ok(PointData {
            space: space.clone(),
            components,
            committed,
            trial,
            revisions,
            trial_revisions,
            given,
            points_in_every_cell,
            points,
            rule,
        })
    }

    /// The rule whose points carry the data.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    /// The numbers at each point.
    pub fn components(&self) -> usize {
        self.components
    }

    /// The points that each cell has room for. In a mixed mesh some cells use only the first of them.
    pub fn points_per_cell(&self) -> usize {
        self.points
    }

    /// The committed values: by cell in the mesh's order, then by point, then by component. To learn where the points
    /// are, store [`Point::position`]. On a distributed mesh these are the cells that this rank holds, ghosts included.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn to_host(&self) -> Result<Vec<f64>> {
        self.committed.to_host()
    }

    /// Replaces the committed and the trial values, in the order of [`to_host`](PointData::to_host).
    ///
    /// # Errors
    /// If `values` has another length.
    pub fn set(&self, values: &[f64]) -> Result<()> {
        *lock(&self.given) = overwrite(&self.space, &self.committed, &self.revisions, values, "the point data")?;
        self.roll_back()
    }

    /// Whether the committed values of a component are those that were last set.
    pub(crate) fn is_as_given(&self, component: usize) -> bool {
        lock(&self.given).revisions.get(component) == Some(&self.revisions[component].get())
    }

    /// Makes the trial values the committed ones.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn commit(&self) -> Result<()> {
        copy_revisions(&self.trial_revisions, &self.revisions);
        self.committed.copy_from(0, &self.trial, 0..self.trial.len())
    }

    /// Forgets the trial values.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn roll_back(&self) -> Result<()> {
        copy_revisions(&self.revisions, &self.trial_revisions);
        self.trial.copy_from(0, &self.committed, 0..self.committed.len())
    }
}

/// A field with given values, such as the last time step's, from any space on the form's mesh. Clones share the values.
#[derive(Clone)]
pub struct KnownField<K> {
    pub(crate) space: Space,
    pub(crate) field: Field<K>,
    pub(crate) values: Reals,
    pub(crate) revision: Revision,
}

impl<K> KnownField<K> {
    /// The field, with a copy of `values`, a vector of its space.
    ///
    /// # Errors
    /// If the vector belongs to another space or device.
    pub fn new(space: &Space, field: Field<K>, values: &Vector) -> Result<KnownField<K>> {
        let array = space.device().allocate(space.local_dofs())?;
        let known = KnownField { space: space.clone(), field, values: array, revision: Revision::default() };
        known.set(values)?;
        Ok(known)
    }

    /// Copies new values, on the device.
    ///
    /// # Errors
    /// If the vector belongs to another space or device.
    pub fn set(&self, values: &Vector) -> Result<()> {
        let (len, given) = (self.space.dofs(), values.len());
        ensure!(len == given, Invalid, "the field's space has {len} unknowns, and the vector has {given}");
        self.space.copy_to_local(values, &self.values)?;
        self.revision.advance();
        Ok(())
    }
}
