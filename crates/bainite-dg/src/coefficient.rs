//! The numbers of a material.

use std::sync::{Mutex, PoisonError};

use bainite_assembly::{CellData, Parameter, first_component};
use bainite_backend::{Ints, Job, uniform};
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_space::{Revision, Snapshot, Space};

use crate::halo::HaloExchange;
use crate::links::HaloFace;
use crate::problem::DgProblem;
use crate::state::Uniforms;

/// A number that is constant in each cell.
///
/// An `f64` or a [`Parameter`] converts to one that is the same everywhere. A `Vec<f64>` in the mesh's order, or the
/// first component of [`CellData`], converts to one with a value for each cell. A change of a parameter or of cell data
/// takes effect at the next step, and compiles nothing.
#[derive(Clone, Debug)]
pub struct Coefficient(CoefficientValues);

#[derive(Clone, Debug)]
enum CoefficientValues {
    Constant(f64),
    Parameter(Parameter),
    Data(CellData),
    ByCell(Vec<f64>),
    BySet(Vec<(String, f64)>),
}

impl From<f64> for Coefficient {
    fn from(value: f64) -> Coefficient {
        Coefficient(CoefficientValues::Constant(value))
    }
}

impl From<&Parameter> for Coefficient {
    fn from(parameter: &Parameter) -> Coefficient {
        Coefficient(CoefficientValues::Parameter(parameter.clone()))
    }
}

impl From<&CellData> for Coefficient {
    fn from(data: &CellData) -> Coefficient {
        Coefficient(CoefficientValues::Data(data.clone()))
    }
}

impl From<Vec<f64>> for Coefficient {
    fn from(values: Vec<f64>) -> Coefficient {
        Coefficient(CoefficientValues::ByCell(values))
    }
}

impl Coefficient {
    /// A value for each named set of cells. A later set overrides an earlier one.
    pub fn by_set(values: &[(&str, f64)]) -> Coefficient {
        Coefficient(CoefficientValues::BySet(values.iter().map(|&(name, value)| (name.to_owned(), value)).collect()))
    }

    /// The value, if it is the same everywhere.
    pub(crate) fn everywhere(&self, uniforms: &Uniforms) -> Option<Expr> {
        match &self.0 {
            CoefficientValues::Constant(value) => Some((*value).into()),
            CoefficientValues::Parameter(parameter) => Some((uniforms.parameter)(parameter)),
            _ => None,
        }
    }

    /// Its values by cell, unless it is the same everywhere.
    fn cell_data(&self, space: &Space) -> Result<Option<CellData>> {
        Ok(Some(match &self.0 {
            CoefficientValues::Constant(_) | CoefficientValues::Parameter(_) => return Ok(None),
            CoefficientValues::Data(data) => data.clone(),
            CoefficientValues::ByCell(values) => CellData::new(space, 1, values)?,
            CoefficientValues::BySet(values) => {
                CellData::by_set(space, &Vec::from_iter(values.iter().map(|(name, value)| (&**name, *value))))?
            }
        }))
    }
}

/// Keeps the coefficients in the cells' records equal to their [`CellData`]. A stage then reads them without an index.
pub(crate) struct Material {
    copies: Vec<Job>,
    halo: HaloExchange,
    /// Of the cell data and the parameters among the coefficients.
    revisions: Vec<Revision>,
    /// Their values at the last copy.
    copied: Mutex<Option<Snapshot>>,
}

impl Material {
    pub fn new(problem: &DgProblem, space: &Space, faces: &[HaloFace]) -> Result<Material> {
        let (cells, mut copies, mut revisions) = (&problem.cells, Vec::new(), Vec::new());
        for (k, coefficient) in (0..).zip(&cells.coefficients) {
            if let CoefficientValues::Parameter(parameter) = &coefficient.0 {
                revisions.push(parameter.revision().clone());
            }
            let Some(data) = coefficient.cell_data(space).map_err(|cause| cause.context("a coefficient"))? else {
                continue;
            };
            let (values, stride, revision) = first_component(&data, space)?;
            let mesh_cells: Ints = problem.device.upload(&cells.mesh_cells)?;
            copies.push(problem.device.map_job("dg_coefficient", cells.padded_len(), |place| {
                // The padding repeats the last cell.
                let cell = mesh_cells.load(place.min(uniform(cells.len as u32) - 1));
                cells.records.store(cells.coefficient_address(place, uniform(k)), values.load(cell * stride));
            })?);
            revisions.push(revision.clone());
        }
        let faces = if copies.is_empty() { &[] } else { faces };
        let halo = HaloExchange::of_coefficients(problem, space.part_of_mesh().ranks(), faces)?;
        Ok(Material { copies, halo, revisions, copied: Mutex::default() })
    }

    /// The present state of the coefficients that can change.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(&self.revisions)
    }

    /// Copies the cell data to the records, if a coefficient has changed.
    pub fn update(&self, problem: &DgProblem) -> Result<()> {
        let mut copied = self.copied.lock().unwrap_or_else(PoisonError::into_inner);
        if !copied.as_ref().is_some_and(Snapshot::is_current) {
            let snapshot = self.snapshot();
            self.copies.iter().try_for_each(|copy| copy.run(&[]))?;
            self.halo.run(&problem.cells.records, || Ok(()))?;
            *copied = Some(snapshot);
        }
        Ok(())
    }
}
