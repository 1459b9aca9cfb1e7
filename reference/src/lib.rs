//! The problems that `README.md` defines, computed with Bainite's public API. Nothing here reads an expected value.

mod eigen;
mod problems;

use std::path::Path;

use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use serde_json::Value;

use problems::Setting;

type Problem = fn(&Setting) -> Result<Value>;

const CELLS: [&str; 5] = ["tri", "quad", "tet", "hex", "wedge"];

/// One problem on one mesh at one order.
pub struct Case {
    /// Its name, as `problem/cell/order`.
    pub key: String,
    problem: Problem,
    cell: &'static str,
    order: usize,
    degree: usize,
}

/// A degree of quadrature that is exact on simplices, or else has converged to about 1e-13.
fn degree(problem: &str, cell: &str, order: usize) -> usize {
    match (problem, cell) {
        ("neo_hookean", "tet") => 10,
        ("neo_hookean", _) => 14,
        ("stokes", "tri" | "tet") => 6,
        (_, "tri" | "tet") => 2 * order,
        _ => (2 * order + 6).max(13),
    }
}

/// Every case.
pub fn cases() -> Vec<Case> {
    let table: [(&str, Problem, &[&str], &[usize]); 6] = [
        ("laplace", problems::laplace, &CELLS, &[1, 2, 3, 4]),
        ("elasticity", problems::elasticity, &CELLS, &[1, 2, 3, 4]),
        ("stokes", problems::stokes, &CELLS[..4], &[2]),
        ("sipg", problems::sipg, &CELLS[..2], &[1, 2, 3]),
        ("maxwell", problems::maxwell, &CELLS[..4], &[1, 2, 3]),
        ("neo_hookean", problems::neo_hookean, &CELLS[2..4], &[2]),
    ];
    let mut cases = Vec::new();
    for (name, problem, cells, orders) in table {
        for &cell in cells {
            cases.extend(orders.iter().map(|&order| Case {
                key: format!("{name}/{cell}/{order}"),
                problem,
                cell,
                order,
                degree: degree(name, cell, order),
            }));
        }
    }
    cases
}

/// The cases whose keys start with one of `prefixes`, or all if there is none.
///
/// # Errors
/// If a prefix selects nothing.
pub fn select(prefixes: &[&str]) -> Result<Vec<Case>> {
    let mut cases = cases();
    if let Some(prefix) = prefixes.iter().find(|&prefix| !cases.iter().any(|case| case.key.starts_with(prefix))) {
        let message = format!("no key starts with {prefix:?}; a key is problem/cell/order, as in laplace/tri/1");
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    cases.retain(|case| prefixes.is_empty() || prefixes.iter().any(|prefix| case.key.starts_with(prefix)));
    Ok(cases)
}

impl Case {
    /// Its values on the mesh in `folder/meshes`, as a JSON object.
    ///
    /// # Errors
    /// If the mesh is missing or lacks a set, or the device or a solver fails.
    pub fn compute(&self, folder: &Path, device: &Device) -> Result<Value> {
        let mesh = read_mesh(folder.join("meshes").join(self.cell).with_extension("msh"))?;
        let setting = Setting { device: device.clone(), mesh, order: self.order, rule: Rule::Degree(self.degree) };
        (self.problem)(&setting).map_err(|error| error.context(&self.key))
    }
}
