//! Prepared vector operations whose scalars stay on the device.

use bainite_backend::{Binding, Job, Reals, Reducer, Reduction, Slot, Uniform};
use bainite_error::Result;
use bainite_kernel::{Expr, Int};
use bainite_sparse::{Distribution, Vector, euclidean_norm};

/// A compiled pass over vectors, which may end in sums and in a step of one thread that uses them.
pub struct VectorPass {
    sums: Option<(Reducer<Expr>, Reduction, Distribution)>,
    job: Option<Job>,
}

impl VectorPass {
    /// Runs `body` at each element of vectors like `like`.
    pub fn map(like: &Vector, name: &str, body: impl FnOnce(Int)) -> Result<VectorPass> {
        Ok(VectorPass { sums: None, job: Some(like.device().map_job(name, like.values().len(), body)?) })
    }

    fn reduce<const N: usize>(
        like: &Vector,
        name: &str,
        reduction: Reduction,
        terms: impl FnOnce(Int) -> [Expr; N],
    ) -> Result<VectorPass> {
        let sums = like.device().reducer(name, like.values().len(), &[reduction; N], |i| terms(i).to_vec())?;
        Ok(VectorPass { sums: Some((sums, reduction, like.distribution().clone())), job: None })
    }

    /// Sums `N` terms over the elements, for [`VectorPass::results`].
    pub fn sum<const N: usize>(like: &Vector, name: &str, terms: impl FnOnce(Int) -> [Expr; N]) -> Result<VectorPass> {
        VectorPass::reduce(like, name, Reduction::Sum, terms)
    }

    /// Finds the maxima of `N` terms over the elements, for [`VectorPass::results`].
    pub fn max<const N: usize>(like: &Vector, name: &str, terms: impl FnOnce(Int) -> [Expr; N]) -> Result<VectorPass> {
        VectorPass::reduce(like, name, Reduction::Max, terms)
    }

    /// Sums `N` terms over the elements, and passes the sums to `then` in one thread.
    pub fn sum_then<const N: usize>(
        like: &Vector,
        name: &str,
        terms: impl FnOnce(Int) -> [Expr; N],
        then: impl FnOnce([Expr; N]),
    ) -> Result<VectorPass> {
        let mut step = VectorPass::sum(like, name, terms)?;
        let load = |sums: &Reals| std::array::from_fn(|k| sums.load(k as u32));
        let body = || step.sums.iter().zip([then]).for_each(|((sums, ..), then)| then(load(sums.results())));
        step.job = Some(like.device().job(&format!("{name}_scalars"), 1, 1, body)?);
        Ok(step)
    }

    /// Runs `body` in one thread.
    pub fn scalars(like: &Vector, name: &str, body: impl FnOnce()) -> Result<VectorPass> {
        Ok(VectorPass { sums: None, job: Some(like.device().job(name, 1, 1, body)?) })
    }

    pub fn run(&self, bindings: &[Binding]) -> Result<()> {
        if let Some((sums, reduction, distribution)) = &self.sums {
            sums.run(bindings)?;
            distribution.reduce(sums.results(), *reduction)?;
        }
        self.job.as_ref().map_or(Ok(()), |job| job.run(bindings))
    }

    /// Runs, and brings the sums or maxima to the host.
    pub fn results(&self, bindings: &[Binding]) -> Result<Vec<f64>> {
        self.run(bindings)?;
        self.sums.as_ref().map_or(Ok(Vec::new()), |(sums, ..)| sums.results().to_host())
    }
}

/// Norms and inner products that allocate nothing.
pub struct Norms {
    slots: [Slot<Expr>; 2],
    scale: Uniform<Expr>,
    dot: VectorPass,
}

impl Norms {
    pub fn new(like: &Vector) -> Result<Norms> {
        let (slots, scale) = (<[Slot<Expr>; 2]>::default(), Uniform::new(1.0));
        let dot = VectorPass::sum(like, "scaled_dot", |i| {
            let scale: Expr = scale.get();
            [(scale * slots[0].load(i)) * (scale * slots[1].load(i))]
        })?;
        Ok(Norms { slots, scale, dot })
    }

    fn scaled_dot(&self, a: &Vector, b: &Vector, scale: f64) -> Result<f64> {
        let bindings = [self.slots[0].bind(a.values()), self.slots[1].bind(b.values()), self.scale.bind(scale)];
        Ok(self.dot.results(&bindings)?[0])
    }

    pub fn dot(&self, a: &Vector, b: &Vector) -> Result<f64> {
        self.scaled_dot(a, b, 1.0)
    }

    /// The Euclidean norm, also where the squares leave the range of the precision.
    pub fn norm(&self, a: &Vector) -> Result<f64> {
        euclidean_norm(a.device().precision(), |scale| self.scaled_dot(a, a, scale))
    }
}
