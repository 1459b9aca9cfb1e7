//! The ends of a preconditioned operator's spectrum, from a few Lanczos steps that never wait for the device.

use bainite_backend::{Job, Reals, Slot, Uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int};
use bainite_sparse::{Operator, Vector};

use crate::passes::VectorPass;
use crate::solver::NOT_FINITE;

const STEPS: usize = 10;

/// With z = M⁻¹ v, β² = vᵀz and α = zᵀA z / β², the next v is (A z − α v) / β − β v′ / β′. No vector is normalised.
pub(crate) struct Lanczos {
    /// β² and α β² of each step.
    history: Reals,
    step: Uniform<Int>,
    /// v, the v′ before it, z and A z.
    slots: [Slot<Expr>; 4],
    dots: VectorPass,
    advance: Job,
}

impl Lanczos {
    pub fn new(like: &Vector) -> Result<Lanczos> {
        let (history, step): (Reals, _) = (like.device().allocate(2 * STEPS)?, Uniform::<Int>::new(0));
        let slots @ [current, previous, z, image] = <[Slot<Expr>; 4]>::default();
        let terms = |i| [current.load(i) * z.load(i), z.load(i) * image.load(i)];
        let dots = VectorPass::sum_then(like, "lanczos_dots", terms, |sums: [Expr; 2]| {
            (0..).zip(sums).for_each(|(k, sum): (u32, _)| history.store(step.get() * 2 + k, sum));
        })?;
        let advance = like.device().map_job("lanczos_step", like.values().len(), |i| {
            let (step, square) = (step.get(), |step: Int| history.load(step * 2));
            let (alpha, beta) = (history.load(step * 2 + 1) / square(step), square(step).sqrt());
            let earlier = step.equals(0).select(0.0, beta / square(step.max(1) - 1).sqrt() * previous.load(i));
            previous.store(i, (image.load(i) - alpha * current.load(i)) / beta - earlier);
        })?;
        Ok(Lanczos { history, step, slots, dots, advance })
    }

    /// The Ritz values of M⁻¹ A in ascending order, where `invert` applies M⁻¹. The first of the four vectors holds the
    /// start, and all are overwritten.
    pub fn ritz_values(
        &self,
        operator: &dyn Operator,
        mut invert: impl FnMut(&Vector, &mut Vector) -> Result<()>,
        [mut current, mut previous, mut z, mut image]: [Vector; 4],
    ) -> Result<Vec<f64>> {
        for step in 0..STEPS {
            invert(&current, &mut z)?;
            operator.apply(&z, &mut image)?;
            let vectors = self.slots.iter().zip([&current, &previous, &z, &image]);
            let bindings =
                vectors.map(|(slot, vector)| slot.bind(vector.values())).chain([self.step.bind(step as u32)]);
            let bindings: Vec<_> = bindings.collect();
            self.dots.run(&bindings)?;
            self.advance.run(&bindings)?;
            std::mem::swap(&mut current, &mut previous);
        }
        let (mut alphas, mut betas) = (Vec::<f64>::new(), Vec::new());
        for &[square, energy] in self.history.to_host()?.as_chunks().0 {
            ensure!(square.is_finite(), Solver, "the matrix holds a NaN or an infinity. {NOT_FINITE}");
            // Past an invariant subspace the steps have divided by rounding.
            if square <= alphas.first().map_or(0.0, |alpha| 1e-8 * alpha * alpha) {
                break;
            }
            ensure!(energy.is_finite(), Solver, "the matrix holds a NaN or an infinity. {NOT_FINITE}");
            alphas.push(energy / square);
            betas.push(square.sqrt());
        }
        let entry = |i: usize, j: usize| [alphas[i], betas[i]].get(i - j).copied().unwrap_or(0.0);
        Ok(bainite_faer::symmetric_eigen(alphas.len(), &entry)?.values)
    }
}
