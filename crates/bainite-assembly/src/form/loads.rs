//! Loads that act at points.

use std::collections::BTreeMap;

use bainite_backend::{Ints, Job, Reals, Uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::Expr;
use bainite_space::{Field, FieldId};

use super::{Form, Parameter};
use crate::internal::*;
use crate::local::batch::Arguments;

/// A load, and what a unit of each of its components gives each unknown.
#[derive(Clone)]
pub(crate) struct PointLoad {
    components: Vec<Parameter>,
    weights: BTreeMap<u32, [f64; 3]>,
}

impl Form {
    /// Adds a force, or for a scalar field a source, at a position anywhere in the mesh.
    ///
    /// `load` has a number or a [`Parameter`] for each component: `[0.0, -1.0]`, or `[5.0]`. The load belongs to the
    /// material point that is at `position` now, and goes with it if the nodes move. Between two cells, the one with
    /// the lower index takes it.
    #[must_use]
    pub fn with_point_load<K>(
        mut self,
        field: Field<K>,
        position: [f64; 3],
        load: impl IntoIterator<Item: Into<Parameter>>,
    ) -> Form {
        let weights = self.test_space.functions_at(field.id(), position).map(BTreeMap::from_iter);
        self.push_load(field.id(), weights, load.into_iter().map(Into::into).collect());
        self
    }

    /// Adds the same force or source at each node of a set, as [`with_point_load`](Form::with_point_load) does.
    #[must_use]
    pub fn with_node_load<K>(
        mut self,
        field: Field<K>,
        set: &str,
        load: impl IntoIterator<Item: Into<Parameter>>,
    ) -> Form {
        let (space, mesh) = (&self.test_space, self.test_space.mesh());
        let weights = || {
            let mut weights = BTreeMap::new();
            let is_seen = |&&node: &&u32| space.part_of_mesh().is_none_or(|part| part.surrounds(node as usize));
            for &node in mesh.node_set(set)?.iter().filter(is_seen) {
                for component in 0..space.field(field.id())?.components as usize {
                    let unit = [0, 1, 2].map(|axis| f64::from(axis == component));
                    weights.insert(space.local_dof_at_node(field.id(), node as usize, component)?, unit);
                }
            }
            Ok(weights)
        };
        self.push_load(field.id(), space.agree(weights()), load.into_iter().map(Into::into).collect());
        self
    }

    fn push_load(&mut self, id: FieldId, weights: Result<BTreeMap<u32, [f64; 3]>>, components: Vec<Parameter>) {
        let load = weights.and_then(|weights| {
            let (field, given) = (self.test_space.field(id)?, components.len());
            let wanted = if field.is_vector { self.test_space.coordinates().dimension } else { 1 };
            ensure!(given == wanted, Invalid, "it has {given} components, and {:?} has {wanted}", field.name);
            Ok(PointLoad { components, weights })
        });
        match load {
            Ok(load) => self.loads.push(load),
            Err(mistake) => self.terms.push(Err(mistake.context("a point load"))),
        }
    }
}

/// The point loads of a form, on its device.
pub(crate) struct Loads {
    jobs: Vec<(Vec<Parameter>, Job)>,
    sign: Uniform<Expr>,
}

impl Loads {
    pub fn new(form: &Form, arguments: &Arguments) -> Result<Loads> {
        let (device, sign) = (form.test_space.device(), Uniform::<Expr>::new(1.0));
        let job = |load: &PointLoad| {
            let unknowns: Ints = device.upload(&load.weights.keys().copied().collect::<Vec<_>>())?;
            let weights: Reals = device.upload(&load.weights.values().flatten().copied().collect::<Vec<_>>())?;
            let job = device.map_job("add_point_load", unknowns.len(), |k| {
                let terms = (0_u32..).zip(&load.components).map(|(c, value)| weights.load(k * 3 + c) * value.traced());
                arguments.vector.accumulate(unknowns.load(k), sign.get() * terms.sum::<Expr>());
            })?;
            Ok((load.components.clone(), job))
        };
        Ok(Loads { jobs: form.loads.iter().map(job).collect::<Result<_>>()?, sign })
    }

    /// Adds them to a right-hand side, or takes them from a residual.
    pub fn add(&self, arguments: &Arguments, vector: &Reals, is_right_hand_side: bool) -> Result<()> {
        for (components, job) in &self.jobs {
            let are_finite = components.iter().all(|component| component.value().is_finite());
            ensure!(are_finite, Invalid, "a point load is not finite: {components:?}");
            let sign = self.sign.bind(if is_right_hand_side { 1.0 } else { -1.0 });
            let mut bindings = vec![arguments.vector.bind(vector), sign];
            components.iter().for_each(|component| bindings.push(component.binding()));
            job.run(&bindings)?;
        }
        Ok(())
    }
}
