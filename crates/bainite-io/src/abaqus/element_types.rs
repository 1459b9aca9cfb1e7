//! Element names, node orders and face numbers.

use bainite_element::{CellType, Shape};
use bainite_error::{Result, bail};
use bainite_mesh::{Feature, Idealisation};

/// What an element's name says of its geometry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ElementType {
    pub cell_type: CellType,
    pub family: ElementFamily,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ElementFamily {
    /// A solid, or a plane element with the body that it stands for.
    Continuum(Option<Idealisation>),
    /// A shell, membrane or rigid surface. It has an upper and a lower face.
    Shell,
    /// A beam, which may list one more node to orient its section.
    Beam,
    Truss,
    /// A line that conducts heat or sound.
    Link,
}

/// What a face label picks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FaceLabel {
    Whole,
    /// The sides that no other element touches.
    Exposed,
    /// The side with these corners.
    Side(&'static [u8]),
}

/// In each of these families the number of nodes follows the prefix.
const SOLIDS: &[&str] = &["C3D", "DC3D", "DCC3D", "AC3D", "EMC3D", "EC3D", "Q3D", "QC3D", "F3D", "FC3D", "SC", "CSS"];
const PLANES: &[&str] =
    &["CPS", "CPE", "CPEG", "CAX", "CGAX", "DC2D", "DCC2D", "DCAX", "DCCAX", "AC2D", "ACAX", "EMC2D"];
const SHELLS: &[&str] = &["S", "DS", "M3D", "SFM3D", "R3D", "STRI"];
const TRUSSES: &[&str] = &["T2D", "T3D", "R2D", "RB2D", "RB3D", "RAX"];
const LINKS: &[&str] = &["DC1D", "DCC1D", "AC1D"];
/// Here the order follows the prefix.
const AXISYMMETRIC_SHELLS: &[&str] = &["SAX", "DSAX", "MAX", "MGAX", "SFMAX", "SFMGAX"];
/// Elements that fill no region. Nor does the network element `D` of CalculiX.
const DISCRETE: &[(Feature, &[&str])] = &[
    (Feature::Mass, &["MASS", "ROTARYI", "HEATCAP"]),
    (Feature::Spring, &["SPRING", "DASHPOT"]),
    (Feature::Connector, &["CONN", "GAP", "DGAP", "JOINT", "ITS"]),
    (Feature::Coupling, &["DCOUP"]),
];

fn discrete(name: &str) -> Option<Feature> {
    let found = DISCRETE.iter().find(|(_, prefixes)| prefixes.iter().any(|prefix| name.starts_with(prefix)));
    found.map(|known| known.0).or((name == "D").then_some(Feature::Connector))
}

/// What a type states that a mesh does not hold. `are_cells` says whether such elements have the highest dimension.
///
/// Trusses, plane elements and rigid or surface elements below that are how meshers write edges and faces. They take
/// part in the analysis only with a section or a rigid body.
pub(super) fn feature(name: &str, kind: Option<ElementType>, are_cells: bool) -> Option<Feature> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let Some(kind) = kind else { return discrete(name) };
    match kind.family {
        _ if starts(&["R"]) => are_cells.then_some(Feature::RigidBody),
        _ if starts(&["SFM"]) => are_cells.then_some(Feature::Membrane),
        ElementFamily::Continuum(_) if starts(&["SC", "CSS"]) => Some(Feature::Shell),
        ElementFamily::Continuum(_) => (are_cells && starts(&["CPEG", "CGAX"])).then_some(Feature::GeneralisedPlane),
        ElementFamily::Shell => Some(if starts(&["M"]) { Feature::Membrane } else { Feature::Shell }),
        ElementFamily::Beam => Some(Feature::Beam),
        ElementFamily::Truss => are_cells.then_some(Feature::Truss),
        ElementFamily::Link => (!are_cells).then_some(Feature::Truss),
    }
}

impl ElementType {
    /// The kind of an element type in capitals; `None` for a mass, spring or connector.
    pub fn of(name: &str) -> Result<Option<ElementType>> {
        use {ElementFamily::*, Shape::*};
        if discrete(name).is_some() {
            return Ok(None);
        }
        let number = |prefixes: &[&str]| {
            prefixes.iter().find_map(|prefix| {
                let rest = name.strip_prefix(prefix)?;
                rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse::<usize>().ok()
            })
        };
        let body = match name {
            _ if name.starts_with("CPS") => Idealisation::PlaneStress,
            _ if name.starts_with("CPE") => Idealisation::PlaneStrain,
            _ if name.contains("AX") => Idealisation::Axisymmetric,
            _ => Idealisation::Plane,
        };
        let (family, shapes, nodes): (_, &[Shape], _) = match (number(&["B", "PIPE", "ELBOW"]), number(SHELLS)) {
            (Some(21 | 23 | 31 | 33), _) => (Beam, &[Line], Some(2)),
            (Some(22 | 32), _) => (Beam, &[Line], Some(3)),
            (_, Some(65)) => (Shell, &[Triangle], Some(6)),
            (_, Some(nodes)) => (Shell, &[Triangle, Quadrilateral], Some(nodes)),
            _ if number(SOLIDS).is_some() => {
                (Continuum(None), &[Tetrahedron, Hexahedron, Wedge, Pyramid], number(SOLIDS))
            }
            _ if number(PLANES).is_some() => (Continuum(Some(body)), &[Triangle, Quadrilateral], number(PLANES)),
            _ if number(TRUSSES).is_some() => (Truss, &[Line], number(TRUSSES)),
            _ if number(LINKS).is_some() => (Link, &[Line], number(LINKS)),
            _ => (Shell, &[Line], number(AXISYMMETRIC_SHELLS).map(|order| order.saturating_add(1))),
        };
        let is_known = |cell: &CellType| cell.order() <= 2 && !matches!(cell.node_count(), 13 | 14 | 18);
        let cell_type = shapes.iter().filter_map(|&shape| CellType::with_nodes(shape, nodes?)).find(is_known);
        match cell_type {
            // This wedge has a varying number of nodes.
            Some(cell_type) if !name.starts_with("C3D15V") => Ok(Some(ElementType { cell_type, family })),
            _ => bail!(Unsupported, "the element type {} is not supported", crate::text::quote(name.as_bytes())),
        }
    }

    /// Where the file lists the node that Gmsh lists at `node`.
    pub fn position(self, node: usize) -> usize {
        let corners = self.cell_type.shape().corners().len();
        let later: &[usize] = match self.cell_type {
            CellType::Line3 => return [0, 2, 1][node],
            CellType::Tet10 => &[4, 5, 6, 7, 9, 8],
            CellType::Wedge15 => &[6, 8, 12, 7, 13, 14, 9, 11, 10],
            CellType::Hex20 | CellType::Hex27 => {
                &[8, 11, 16, 9, 17, 10, 18, 19, 12, 15, 13, 14, 21, 23, 26, 24, 25, 22, 20]
            }
            _ => return node,
        };
        node.checked_sub(corners).map_or(node, |index| later[index])
    }

    /// What a face label in capitals means on this kind of element.
    pub fn face(self, label: &str) -> Option<FaceLabel> {
        let shape = self.cell_type.shape();
        let sides: &[&[u8]] = match shape {
            Shape::Tetrahedron => &[&[0, 1, 2], &[0, 3, 1], &[1, 3, 2], &[2, 3, 0]],
            Shape::Hexahedron => {
                &[&[0, 1, 2, 3], &[4, 7, 6, 5], &[0, 4, 5, 1], &[1, 5, 6, 2], &[2, 6, 7, 3], &[3, 7, 4, 0]]
            }
            Shape::Wedge => &[&[0, 1, 2], &[3, 5, 4], &[0, 3, 4, 1], &[1, 4, 5, 2], &[2, 5, 3, 0]],
            Shape::Pyramid => &[&[0, 1, 2, 3], &[0, 4, 1], &[1, 4, 2], &[2, 4, 3], &[3, 4, 0]],
            _ => shape.facets(),
        };
        let side = |prefix: &str, first: usize| {
            let number: usize = label.strip_prefix(prefix)?.parse().ok()?;
            sides.get(number.checked_sub(first)?).map(|corners| FaceLabel::Side(corners))
        };
        match (self.family, shape.dimension(), label) {
            (ElementFamily::Continuum(_), _, "") => Some(FaceLabel::Exposed),
            (ElementFamily::Continuum(_), 2, "SP" | "SN") => Some(FaceLabel::Whole),
            (ElementFamily::Continuum(_), ..) => side("S", 1),
            (_, _, "" | "SPOS" | "SNEG") => Some(FaceLabel::Whole),
            (ElementFamily::Beam, _, "S1" | "S2" | "S3" | "S5") => Some(FaceLabel::Whole),
            (_, 1, _) => side("END", 1),
            // CalculiX numbers a shell's faces as those of the solid that it expands to.
            (_, _, "S1" | "S2") => Some(FaceLabel::Whole),
            (_, _, "EDGE") => Some(FaceLabel::Exposed),
            _ => side("E", 1).or_else(|| side("S", 3)),
        }
    }
}
