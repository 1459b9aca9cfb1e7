//! The numbers of a material.

use bainite_assembly::Parameter;
use bainite_assembly::internal::*;
use bainite_error::{Result, ensure, error};
use bainite_kernel::Expr;
use bainite_mesh::Mesh;

use crate::state::Moment;

/// A number that is constant in each cell. An `f64` or a [`Parameter`] converts to one that is the same everywhere,
/// and a `Vec<f64>` to one with a value for each cell, in the mesh's order.
#[derive(Clone, Debug)]
pub struct Coefficient(Values);

#[derive(Clone, Debug)]
enum Values {
    Constant(f64),
    Parameter(Parameter),
    ByCell(Vec<f64>),
    BySet(Vec<(String, f64)>),
}

impl From<f64> for Coefficient {
    fn from(value: f64) -> Coefficient {
        Coefficient(Values::Constant(value))
    }
}

impl From<&Parameter> for Coefficient {
    fn from(parameter: &Parameter) -> Coefficient {
        Coefficient(Values::Parameter(parameter.clone()))
    }
}

impl From<Vec<f64>> for Coefficient {
    fn from(values: Vec<f64>) -> Coefficient {
        Coefficient(Values::ByCell(values))
    }
}

impl Coefficient {
    /// A value for each named set of cells. A later set overrides an earlier one.
    pub fn by_set(values: &[(&str, f64)]) -> Coefficient {
        Coefficient(Values::BySet(values.iter().map(|&(name, value)| (name.to_owned(), value)).collect()))
    }

    /// The value, if it is the same everywhere.
    pub(crate) fn everywhere(&self, moment: &Moment) -> Option<Expr> {
        match &self.0 {
            Values::Constant(value) => Some((*value).into()),
            Values::Parameter(parameter) => Some(moment.get(parameter)),
            _ => None,
        }
    }

    /// The parameter that it reads.
    pub(crate) fn parameter(&self) -> Option<&Parameter> {
        if let Values::Parameter(parameter) = &self.0 { Some(parameter) } else { None }
    }

    /// The value in each of the user's cells.
    pub(crate) fn on(&self, mesh: &Mesh) -> Result<Vec<f64>> {
        let cells = mesh.cell_count();
        let mut all = vec![f64::NAN; cells];
        match &self.0 {
            Values::Constant(value) => all.fill(*value),
            Values::Parameter(parameter) => all.fill(parameter.value()),
            Values::ByCell(values) => {
                ensure!(values.len() == cells, Invalid, "a coefficient has {} values for {cells} cells", values.len());
                all.copy_from_slice(values);
            }
            Values::BySet(values) => {
                for (name, value) in values {
                    mesh.cell_set(name)?.iter().for_each(|&cell| all[cell as usize] = *value);
                }
            }
        }
        match all.iter().position(|value| !value.is_finite()) {
            Some(cell) => Err(error!(Invalid, "a coefficient has no finite value in cell {}", mesh.cell_label(cell))),
            None => Ok(all),
        }
    }
}
