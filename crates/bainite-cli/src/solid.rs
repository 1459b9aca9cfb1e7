//! The elastic body that `bainite elasticity` and `bainite modes` share.

use bainite::kernels::Moduli;
use bainite::prelude::*;
use clap::{Arg, arg};

use crate::invalid;
use crate::options::{all, number_that, option, positive, repeated};
use crate::parts::nodes_of_set;
use crate::property::{Property, setting};
use crate::rigid;
use crate::run::Run;
use crate::supports::Support;

/// Cells of order 1 lock: they are far too stiff in bending, and where the material is nearly incompressible.
pub const LEAST_ORDER: usize = 2;
pub const ORDER_HELP: &str = "The order of the Lagrange elements [default: that of the cells, and at least 2]";

/// What the mesh stands for.
#[derive(Clone, Copy, PartialEq)]
enum Model {
    Solid,
    PlaneStrain,
    PlaneStress,
    Axisymmetric,
}

const PLANE_MODELS: [(&str, Model); 3] =
    [("plane-strain", Model::PlaneStrain), ("plane-stress", Model::PlaneStress), ("axisymmetric", Model::Axisymmetric)];

pub fn options() -> [Arg; 8] {
    let ratio = |text: &str| {
        setting(text, |text| number_that(text, "greater than -1 and less than 0.5", |nu| -1.0 < nu && nu < 0.5))
    };
    [
        repeated("young", "[SET=]E", "Young's modulus", |text| setting(text, positive)).required(true),
        repeated("poisson", "[SET=]NU", "Poisson's ratio", ratio).required(true),
        repeated("density", "[SET=]RHO", "The mass in a unit of volume", |text| setting(text, positive)),
        repeated("fix", "SET[:xyz][=VALUE]", "Fix the displacement, or some of its components", Support::parse),
        arg!(--"plane-strain" "In 2D: a slice of a long body").group("model"),
        arg!(--"plane-stress" "In 2D: a thin sheet").group("model"),
        arg!(--axisymmetric "In 2D: a body of revolution about the y axis").group("model"),
        option("thickness", "T", "In 2D: the thickness of the slice or sheet [default: 1]", positive)
            .conflicts_with("axisymmetric"),
    ]
}

fn model(run: &Run) -> Result<Model> {
    let named = PLANE_MODELS.into_iter().find(|(flag, _)| run.matches.get_flag(flag));
    let plane_option = named.map(|(flag, _)| flag).or(run.matches.contains_id("thickness").then_some("thickness"));
    match (run.mesh.dimension(), run.mesh.space_dimension(), plane_option) {
        (2, 2, _) => named.map(|(_, model)| model).ok_or_else(|| {
            invalid(
                "say what the 2D mesh stands for: --plane-stress for a thin sheet, --plane-strain for a slice of a \
                 long body, or --axisymmetric for a body of revolution",
            )
        }),
        (3, _, None) => Ok(Model::Solid),
        (3, _, Some(name)) => Err(invalid(format_args!("--{name} is for two dimensions, and the mesh has three"))),
        _ => Err(invalid("the mesh must be solid or lie in the plane z = 0; there are no beam or shell elements")),
    }
}

pub struct Solid {
    pub space: Space,
    pub displacement: Field<Vectorial>,
    pub dimension: usize,
    pub constraints: Constraints,
    /// The constraints of each `--fix` alone.
    pub supports: Vec<(String, Constraints)>,
    /// Each node that is held, with the axis.
    held: Vec<(u32, usize)>,
    model: Model,
    thickness: Option<f64>,
    young: Property,
    poisson: Property,
}

impl Solid {
    pub fn new(run: &Run) -> Result<Solid> {
        let (mesh, matches, model) = (&run.mesh, run.matches, model(run)?);
        let mut space = Space::builder(mesh);
        let displacement = space.vector("displacement", run.family());
        let (space, dimension) = (space.build(&run.device)?, mesh.dimension());

        let (mut constraints, mut supports, mut held) = (Constraints::new(&space), Vec::new(), Vec::new());
        for support in all::<Support>(matches, "fix") {
            let (set, mut alone) = (&support.set, Constraints::new(&space));
            for (axis, value) in support.components(dimension)? {
                constraints = constraints.fix_component(displacement, axis, set, value)?;
                alone = alone.fix_component(displacement, axis, set, value)?;
                held.extend(nodes_of_set(mesh, set)?.into_iter().map(|node| (node, axis)));
            }
            supports.push((support.set, alone));
        }
        let young = Property::new(&space, matches, "young", f64::NAN)?;
        let poisson = Property::new(&space, matches, "poisson", f64::NAN)?;
        let thickness = matches.get_one("thickness").copied();
        Ok(Solid { space, displacement, dimension, constraints, supports, held, model, thickness, young, poisson })
    }

    /// Fails if the supports let some part move as a rigid body.
    pub fn ensure_held(&self) -> Result<()> {
        let motions = match self.model {
            Model::Solid => rigid::IN_SPACE,
            Model::PlaneStrain | Model::PlaneStress => rigid::IN_PLANE,
            Model::Axisymmetric => rigid::OF_REVOLUTION,
        };
        rigid::ensure_held(&self.space.mesh(), &self.held, motions)
    }

    /// Makes an empty form integrate over the body that the mesh stands for.
    pub fn over_body(&self, form: Form) -> Form {
        match (self.model, self.thickness) {
            (Model::Axisymmetric, _) => form.axisymmetric(),
            (_, Some(thickness)) => form.with_thickness(Parameter::new(thickness)),
            _ => form,
        }
    }

    /// The round factor that makes a displacement about a tenth of the body's size, for a picture.
    pub fn magnification(&self, displacement: &Vector) -> Result<f64> {
        let [low, high] = self.space.mesh().bounds();
        let size = (0..3).map(|axis| high[axis] - low[axis]).fold(0.0, f64::max);
        let most = 0.15 * size / self.longest(&displacement.to_host()?);
        let decade = 10_f64.powf(most.log10().floor());
        let round = [5.0, 2.0, 1.0].map(|digit| digit * decade).into_iter().find(|&factor| factor <= most);
        Ok(round.filter(|factor| factor.is_normal()).unwrap_or(1.0))
    }

    /// The longest displacement at a node.
    pub fn longest(&self, values: &[f64]) -> f64 {
        values.chunks(self.dimension).map(|node| node.iter().copied().fold(0.0, f64::hypot)).fold(0.0, f64::max)
    }

    fn moduli(&self, p: &Point) -> Moduli {
        Moduli::from_young(p.get(&self.young), p.get(&self.poisson))
    }

    /// The strain less the free `swelling` along every axis.
    fn elastic_strain(&self, p: &Point, gradient: Mat3, swelling: Expr) -> Mat3 {
        let mut strain = gradient.sym() - swelling * Mat3::identity();
        if self.model == Model::PlaneStress {
            let Moduli { lambda, shear, .. } = self.moduli(p);
            strain[(2, 2)] = -lambda / (lambda + 2.0 * shear) * (strain[(0, 0)] + strain[(1, 1)]);
        }
        strain
    }

    /// The stress for a gradient of the displacement, where the body would freely stretch by `swelling`.
    pub fn stress(&self, p: &Point, gradient: Mat3, swelling: Expr) -> Mat3 {
        let mut stress = self.moduli(p).stress(self.elastic_strain(p, gradient, swelling));
        if self.model == Model::PlaneStress {
            stress[(2, 2)] = Expr::ZERO;
        }
        stress
    }

    /// The strain energy in a unit of volume.
    pub fn energy(&self, p: &Point, swelling: Expr) -> Expr {
        let gradient = p.unknown(self.displacement).grad();
        0.5 * self.stress(p, gradient, swelling).ddot(self.elastic_strain(p, gradient, swelling))
    }

    /// The internal forces' part of the residual.
    pub fn stiffness(&self, p: &Point, swelling: Expr) -> Expr {
        self.stress(p, p.unknown(self.displacement).grad(), swelling).ddot(p.test(self.displacement).grad())
    }
}
