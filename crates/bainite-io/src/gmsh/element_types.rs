//! Gmsh's numbers for element types.

use bainite_element::CellType::{self, *};
use bainite_error::{Result, bail};

const POINT: i64 = 15;

#[rustfmt::skip]
const TYPES: [(i64, CellType); 24] = [
    (1, Line2), (8, Line3), (26, Line4),
    (2, Tri3), (9, Tri6), (21, Tri10),
    (3, Quad4), (16, Quad8), (10, Quad9), (36, Quad16),
    (4, Tet4), (11, Tet10), (29, Tet20),
    (5, Hex8), (17, Hex20), (12, Hex27), (92, Hex64),
    (6, Wedge6), (18, Wedge15), (13, Wedge18), (90, Wedge40),
    (7, Pyramid5), (19, Pyramid13), (14, Pyramid14),
];

/// The cell type with this number; `None` for a point.
pub(super) fn cell_type(code: i64) -> Result<Option<CellType>> {
    if let Some(&(_, cell_type)) = TYPES.iter().find(|known| known.0 == code) {
        return Ok(Some(cell_type));
    }
    let (what, remedy) = match code {
        POINT => return Ok(None),
        20 | 39 | 99 | 111 | 125 | 137 => ("an incomplete third-order element", "Set Mesh.SecondOrderIncomplete = 0."),
        118 => ("a third-order pyramid", "Set Mesh.ElementOrder = 2."),
        22..=25 | 27..=33 | 37..=66 | 71..=83 | 91..=131 => {
            ("an element above third order", "Set Mesh.ElementOrder = 3.")
        }
        34..=140 => ("a polytope or another special element", "Mesh with standard elements."),
        _ => bail!(Parse, "expected one of Gmsh's element types, found {code}"),
    };
    bail!(Unsupported, "element type {code}, {what}, is not supported. {remedy}")
}
