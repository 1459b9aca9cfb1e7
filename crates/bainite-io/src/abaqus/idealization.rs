//! What the types of elements say beyond their shape, which a mesh does not keep.

use bainite_error::{Result, error};

use super::assemble::Assembly;
use super::element_types::{Body, Family};
use super::model::Element;

/// How far the z of a plane element's nodes may differ, as a share of its size. Files round their coordinates.
const TILT: f64 = 1e-6;

const RINGS: &str = "The elements are axisymmetric, but the mesh holds only their shape. Tell the analysis, with \
    --axisymmetric or Form::axisymmetric. `bainite heat` has no such option, and solves on a plane slice.";
const SHEETS: &str = "The elements are of plane stress, but the mesh holds only their shape. Tell an analysis of \
    stress, as with --plane-stress: the default is plane strain. Heat conduction is the same in both.";

/// The notes on what is lost, or an error if a plane cell leaves its plane.
pub(super) fn notes(assembly: &Assembly) -> Result<Vec<String>> {
    let top = assembly.draft.elements.iter().rposition(|list| !list.is_empty()).unwrap_or(0);
    let (mut has_rings, mut has_sheets, mut left_out, mut nodes) = (false, false, 0, Vec::new());
    for scope in assembly.placed_scopes() {
        for element in &assembly.model.scopes[scope as usize].elements {
            let Some(kind) = element.kind else { continue };
            match kind.family {
                // Beside solids, plane elements are how Gmsh writes their faces.
                Family::Continuum(body) if top == 2 => {
                    has_rings |= body == Body::Ring;
                    has_sheets |= body == Body::Sheet;
                    assembly.element_nodes(scope, element, &mut nodes)?;
                    ensure_plane(assembly, element, &nodes)?;
                }
                Family::Continuum(_) => {}
                Family::Shell | Family::Beam => left_out += usize::from(kind.cell_type.shape().dimension() < top),
            }
        }
    }
    let notes = [
        has_rings.then(|| RINGS.to_owned()),
        has_sheets.then(|| SHEETS.to_owned()),
        (left_out > 0).then(|| {
            format!("Beams, trusses and shells of lower dimension than the cells only define sets, and are left out: {left_out}.")
        }),
    ];
    Ok(notes.into_iter().flatten().collect())
}

fn ensure_plane(assembly: &Assembly, element: &Element, nodes: &[u32]) -> Result<()> {
    let at = |node: u32, axis: usize| assembly.draft.nodes[node as usize][axis];
    let reach = |axis| nodes.iter().map(|&node| (at(node, axis) - at(nodes[0], axis)).abs()).fold(0.0, f64::max);
    if reach(2) > TILT * reach(0).max(reach(1)) {
        let cause = error!(
            Mesh,
            "element {} is of a plane type, but its nodes differ in z. Check them for decimal commas. A surface in 3D \
             needs a shell type, such as S3 or S4.",
            element.label
        );
        return Err(assembly.model.at(element.place, cause));
    }
    Ok(())
}
