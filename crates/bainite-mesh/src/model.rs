//! What a file states beyond its nodes, cells and sets.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::mesh::Mesh;
use crate::periodic::PeriodicPair;

/// What a mesh's file states beyond its nodes, cells and sets. It is empty for a mesh without a file.
///
/// An analysis that is to solve the file's problem applies each of these, or refuses the file. The values of materials,
/// and the file's supports, loads and steps, are not read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// The file, and then each that it includes or names as input.
    pub files: Vec<PathBuf>,
    /// The distinct idealisations of a 2D mesh's element types. Several mean that the cells differ.
    pub idealisations: Vec<Idealisation>,
    /// The sections of the cells. Where their sets overlap, the later one holds.
    pub sections: Vec<Section>,
    /// The boundaries that repeat one another.
    pub periodic: Vec<PeriodicPair>,
    /// What changes the problem, and has no counterpart in Bainite.
    pub unsupported: Vec<Unsupported>,
}

/// The body that plane cells stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Idealisation {
    /// A thin sheet, as with `CPS4`.
    PlaneStress,
    /// A slice of a long body, as with `CPE4`.
    PlaneStrain,
    /// A body of revolution about the y axis, as with `CAX4` and `DCAX4`.
    Axisymmetric,
    /// A sheet or a slice. Types without stress, such as `DC2D4`, do not say which.
    Plane,
}

/// The material and the thickness of a set of cells.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Section {
    /// The name for [`Mesh::cell_set`].
    pub set: String,
    /// The name of the material, spelt alike in all sections.
    pub material: Option<String>,
    /// The thickness of plane cells that are not axisymmetric, if the file gives one.
    pub thickness: Option<f64>,
    /// Where the section is written.
    pub location: Location,
}

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The file, as messages name it.
    pub file: String,
    /// The line, counted from 1. A binary file has none.
    pub line: Option<usize>,
}

/// A keyword or element type that changes the problem, and that the mesh does not hold. It prints as a clause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[non_exhaustive]
#[display("{}: {} states {}, which is not supported", self.location, self.keyword, self.feature)]
pub struct Unsupported {
    /// What it states.
    pub feature: Feature,
    /// The keyword, such as `*Tie` or `*Element, type=MASS`.
    pub keyword: String,
    /// Where it is first written.
    pub location: Location,
    /// The surfaces that ties or contact pairs join, as the file names them.
    pub surfaces: Vec<[String; 2]>,
}

macro_rules! features {
    ($($variant:ident $words:literal),+ $(,)?) => {
        /// What an [`Unsupported`] keyword states.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Feature {
            $(#[doc = concat!("It states ", $words, ".")] $variant),+
        }

        impl fmt::Display for Feature {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self { $(Feature::$variant => $words),+ })
            }
        }
    };
}

features! {
    Tie "a tie between surfaces",
    Contact "contact",
    Equation "equations between nodes",
    Coupling "a coupling",
    RigidBody "a rigid body",
    Embedding "embedded elements or reinforcement",
    Mass "an added mass, inertia or heat capacity",
    Spring "springs, dashpots or an elastic foundation",
    Connector "connectors, gaps or a fluid network",
    Shell "shells",
    Membrane "membranes",
    Beam "beams",
    Truss "trusses or bars with a cross-section",
    Skin "a section on elements of lower dimension than the cells",
    GeneralisedPlane "generalised plane strain or twist",
    Thickness "a thickness that is not one number for each section",
    Section "a section that is not one material on a known set",
    AnisotropicElasticity "anisotropic elasticity",
    AnisotropicConduction "anisotropic conduction",
    InelasticMaterial "a material that is not linear elastic",
    Transform "local axes at nodes",
    PreTension "a pre-tension",
    ModelChange "elements that are removed or added",
    Submodel "a submodel or substructure",
    CyclicSymmetry "cyclic symmetry",
    Periodicity "a periodicity other than a translation or rotation between opposite boundaries",
}

impl Feature {
    /// Whether it bears on an analysis of heat. All do, but the laws, axes and loads of mechanics.
    pub fn bears_on_heat(self) -> bool {
        use Feature::*;
        !matches!(self, AnisotropicElasticity | InelasticMaterial | Transform | PreTension | GeneralisedPlane)
    }

    /// Whether it bears on an analysis of stress or vibration.
    pub fn bears_on_mechanics(self) -> bool {
        self != Feature::AnisotropicConduction
    }
}

impl Model {
    /// The distinct materials of the sections.
    pub fn materials(&self) -> Vec<&str> {
        let mut seen = rustc_hash::FxHashSet::default();
        let all = self.sections.iter().filter_map(|section| section.material.as_deref());
        all.filter(|&material| seen.insert(material)).collect()
    }
}

impl Mesh {
    /// What the mesh's file states beyond its nodes, cells and sets.
    pub fn model(&self) -> &Model {
        &self.sets.model
    }

    /// The thickness of each cell, if any section gives one. As in the file's format, the default is 1.
    pub fn cell_thicknesses(&self) -> Option<Vec<f64>> {
        let sections = &self.model().sections;
        sections.iter().find_map(|section| section.thickness)?;
        let mut thicknesses = vec![1.0; self.cell_count()];
        for section in sections {
            for &cell in self.cell_set(&section.set).unwrap_or_default() {
                thicknesses[cell as usize] = section.thickness.unwrap_or(1.0);
            }
        }
        Some(thicknesses)
    }
}

#[doc(hidden)]
impl Location {
    /// A line of a file.
    pub fn new(file: &str, line: Option<usize>) -> Self {
        Location { file: file.to_owned(), line }
    }
}

#[doc(hidden)]
impl Unsupported {
    /// A keyword that names no surfaces.
    pub fn new(feature: Feature, keyword: &str, location: Location) -> Self {
        Unsupported { feature, keyword: keyword.to_owned(), location, surfaces: Vec::new() }
    }
}

impl fmt::Display for Idealisation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Idealisation::PlaneStress => "plane stress",
            Idealisation::PlaneStrain => "plane strain",
            Idealisation::Axisymmetric => "axisymmetric",
            Idealisation::Plane => "plane",
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ", line {line}"))
    }
}
