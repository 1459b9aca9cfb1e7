//! Adds point loads to a vector.

use bainite_backend::{Ints, Job, Reals, Uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::Expr;

use crate::form::loads::PointLoad;
use crate::form::{Form, Parameter};
use crate::local::batch::Arguments;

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
            let width = load.components.len() as u32;
            let job = device.map_job("add_point_load", unknowns.len(), |k| {
                let terms =
                    (0_u32..).zip(&load.components).map(|(c, value)| weights.load(k * width + c) * value.traced());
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
            job.run(&[arguments.vector.bind(vector), sign])?;
        }
        Ok(())
    }
}
