//! The keywords that change the problem, and that a mesh does not hold.

use bainite_mesh::Feature::{self, *};

use super::keyword::{Keyword, key};

#[rustfmt::skip]
pub(super) const KEYWORDS: &[(Feature, &[&str])] = &[
    (Tie, &["TIE"]),
    (Contact, &["CONTACTPAIR", "CONTACT", "INTERFACE", "SLIDELINE"]),
    (Equation, &["EQUATION", "EQUATIONF", "MPC"]),
    (Coupling, &["COUPLING", "KINEMATICCOUPLING", "DISTRIBUTINGCOUPLING", "SHELLTOSOLIDCOUPLING", "FASTENER"]),
    (RigidBody, &["RIGIDBODY", "DISPLAYBODY"]),
    (Embedding, &["EMBEDDEDELEMENT", "REBAR", "REBARLAYER"]),
    (Mass, &["MASS", "ROTARYINERTIA", "NONSTRUCTURALMASS", "MASSADJUST", "HEATCAP"]),
    (Spring, &["SPRING", "DASHPOT", "FOUNDATION"]),
    (Connector, &["CONNECTORSECTION", "GAP", "FLUIDCAVITY"]),
    (Section, &["ENRICHMENT", "GASKETSECTION", "COHESIVESECTION"]),
    (Transform, &["TRANSFORM", "TRANSFORMF"]),
    (PreTension, &["PRE-TENSIONSECTION"]),
    (ModelChange, &["MODELCHANGE", "CHANGESOLIDSECTION"]),
    (Submodel, &["SUBMODEL", "MATRIXINPUT", "MATRIXASSEMBLE"]),
    (CyclicSymmetry, &["CYCLICSYMMETRYMODEL"]),
    (InelasticMaterial, &[
        "PLASTIC", "DEFORMATIONPLASTICITY", "HYPERELASTIC", "HYPERFOAM", "ANISOTROPICHYPERELASTIC", "HYPOELASTIC",
        "CREEP", "VISCOELASTIC", "USERMATERIAL", "DRUCKERPRAGER", "MOHRCOULOMB", "CAPPLASTICITY", "CLAYPLASTICITY",
        "CASTIRONPLASTICITY", "CONCRETE", "CONCRETEDAMAGEDPLASTICITY", "CRUSHABLEFOAM", "LOWDENSITYFOAM",
        "POROUSELASTIC", "NOTENSION", "NOCOMPRESSION", "DAMAGEINITIATION", "SUPERELASTIC",
    ]),
];

/// The names of all keywords in this file.
pub(super) fn names() -> impl Iterator<Item = &'static str> + Clone {
    SECTIONS.iter().map(|known| known.0).chain(KEYWORDS.iter().flat_map(|known| known.1).copied())
}

/// The keyword of this file that a line stands for. Abaqus accepts an abbreviation, and CalculiX a plural.
pub(super) fn full_name(keyword: &Keyword) -> Option<&'static str> {
    // A word without parameters is more likely a comment with one star.
    let name = &*keyword.name;
    let is_short = name.len() >= 4 && name != "VISCO" && (keyword.has_values() || name.starts_with("EQUA"));
    let is_meant = |known: &&str| is_short && known.starts_with(name) || name.strip_suffix('S') == Some(known);
    names().find(|&known| known == name).or_else(|| names().find(is_meant))
}

pub(super) fn of(keyword: &Keyword) -> Option<Feature> {
    let is_anisotropic = || keyword.get("TYPE").is_some_and(|kind| !key(kind).starts_with("ISO"));
    match &*keyword.name {
        "ELASTIC" => is_anisotropic().then_some(AnisotropicElasticity),
        "CONDUCTIVITY" => is_anisotropic().then_some(AnisotropicConduction),
        "SURFACESECTION" => keyword.get("DENSITY").map(|_| Mass),
        name => KEYWORDS.iter().find(|(_, names)| names.contains(&name)).map(|known| known.0),
    }
}

/// Whether a feature is a law of the last `*Material`, and so matters only if a section uses that.
pub(super) fn is_of_material(feature: Feature) -> bool {
    matches!(feature, AnisotropicElasticity | AnisotropicConduction | InelasticMaterial)
}

/// The keywords that give elements a section, and what each states if that is not a solid.
pub(super) const SECTIONS: &[(&str, Option<Feature>)] = &[
    ("SOLIDSECTION", None),
    ("SHELLSECTION", Some(Shell)),
    ("SHELLGENERALSECTION", Some(Shell)),
    ("MEMBRANESECTION", Some(Membrane)),
    ("BEAMSECTION", Some(Beam)),
    ("BEAMGENERALSECTION", Some(Beam)),
    ("FRAMESECTION", Some(Beam)),
];
