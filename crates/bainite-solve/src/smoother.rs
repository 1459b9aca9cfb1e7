//! Polynomials in the diagonally scaled operator, which damp the error where that is large.

use bainite_backend::{Binding, Job, Slot, Uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int, Var, when, when_else};
use bainite_sparse::{FusedProduct, Matrix, Operator, RowSums, Vector};

use crate::accuracy::write_residual;
use crate::jacobi::InverseDiagonal;
use crate::lanczos::Lanczos;
use crate::patches::Patches;
use crate::probe::randomise;
use crate::solver::vectors;

/// Lanczos approaches the largest eigenvalue from below, and the polynomial grows quickly past its bound.
const SAFETY: f64 = 1.1;
/// With absolute row sums for a diagonal, this is 0.7 of a plain Jacobi step.
const JACOBI_DAMPING: f64 = 1.4;
/// The largest block that a smoother inverts whole. Larger ones get their scalar diagonal.
const LARGEST_BLOCK: usize = 8;

/// What a smoother divides by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Splitting {
    /// The blocks of the nodes.
    Nodes,
    /// Those, and the blocks of [`Patches`].
    Patches,
    /// The absolute row sums of a CSR matrix without blocks. Its eigenvalues may be complex, which a Chebyshev polynomial
    /// amplifies and damped Jacobi does not.
    RowSums,
}

/// `[a, b]` such that a step's change is a · (last change) + b · M⁻¹ r, if the eigenvalues of M⁻¹ A are up to `largest`.
/// These are Chebyshev polynomials of the fourth kind, which need no lower bound on the spectrum.
pub(crate) fn chebyshev_weights(step: usize, largest: f64) -> [f64; 2] {
    let k = step as f64;
    [(2.0 * k - 1.0).max(0.0) / (2.0 * k + 3.0), (8.0 * k + 4.0) / (2.0 * k + 3.0) / (SAFETY * largest)]
}

pub(crate) struct Smoother {
    pub diagonal: InverseDiagonal,
    patches: Option<Patches>,
    pub splitting: Splitting,
    pub steps: usize,
    /// An estimate of the scaled operator's largest eigenvalue.
    pub largest: f64,
    /// The latest product with the operator.
    pub image: Vector,
    change: Vector,
    spare: [Vector; 2],
    lanczos: Lanczos,
    arguments: Arguments,
    /// A step after its product.
    step: Job,
    /// A step, or the residual, with its product.
    fused: Option<FusedProduct>,
}

#[derive(Clone, Copy)]
struct Arguments {
    rhs: Slot<Expr>,
    /// The iterate that a fused step reads, and the one that any step writes.
    old: Slot<Expr>,
    new: Slot<Expr>,
    weights: [Uniform<Expr>; 2],
    is_from_zero: Uniform<Int>,
    writes_residual: Uniform<Int>,
}

impl Arguments {
    /// Stores and gives a step's change at one unknown, from the scaled residual there.
    fn change(&self, change: &Vector, i: Int, scaled: Expr) -> Expr {
        let [kept, weight] = self.weights.map(|weight| weight.get());
        let sum = Var::<Expr>::new(weight * scaled);
        when(!kept.equals(0.0), || sum.increase(kept * change.load(i)));
        change.values().store(i, sum.get());
        sum.get()
    }
}

impl Smoother {
    /// A smoother of two steps that is up to date.
    pub fn new(operator: &dyn Operator, like: &Vector, splitting: Splitting) -> Result<Smoother> {
        let ([image, change, first, second], [rhs, old, new]) = (vectors(like)?, Default::default());
        let arguments = Arguments {
            rhs,
            old,
            new,
            weights: [0.0; 2].map(Uniform::new),
            is_from_zero: Uniform::new(0),
            writes_residual: Uniform::new(0),
        };
        let diagonal = InverseDiagonal::new(like, Smoother::block_of(operator))?;
        let patches = operator.matrix().filter(|_| splitting == Splitting::Patches).map_or(Ok(None), Patches::find)?;
        let step = like.device().map_job("smooth", like.values().len(), |i| {
            let is_zero = arguments.is_from_zero.get().equals(1);
            let residual = |j: Int| rhs.load(j) - is_zero.select(0.0, image.load(j));
            let change = arguments.change(&change, i, scaled(&diagonal, patches.as_ref(), i, &residual));
            when_else(is_zero, || new.store(i, change), || new.accumulate(i, change));
        })?;
        let (spare, lanczos) = ([first, second], Lanczos::new(like)?);
        let mut smoother = Smoother {
            diagonal,
            patches,
            splitting,
            steps: 2,
            largest: 1.0,
            image,
            change,
            spare,
            lanczos,
            arguments,
            step,
            fused: None,
        };
        smoother.update(operator)?;
        Ok(smoother)
    }

    pub fn block_of(operator: &dyn Operator) -> usize {
        Some(InverseDiagonal::block_of(operator)).filter(|&block| block <= LARGEST_BLOCK).unwrap_or(1)
    }

    pub fn update(&mut self, operator: &dyn Operator) -> Result<()> {
        if let Some(matrix) = operator.matrix().filter(|_| self.splitting == Splitting::RowSums) {
            return self.diagonal.update_from_row_sums(matrix);
        }
        ensure!(self.diagonal.update(operator)?, Invalid, "smoothing needs a diagonal, and this operator gives none");
        self.patches.as_ref().zip(operator.matrix()).map_or(Ok(()), |(patches, matrix)| patches.update(matrix))?;
        let invert = |r: &Vector, z: &mut Vector| {
            z.assign("jacobi", |i| scaled(&self.diagonal, self.patches.as_ref(), i, &|j| r.load(j)))
        };
        let [mut start, mut random] = self.spare.each_ref().map(Vector::share);
        randomise(&mut random, 0)?;
        operator.apply(&random, &mut start)?;
        let work = [start, random, self.change.share(), self.image.share()];
        let ritz = self.lanczos.ritz_values(operator, invert, work)?;
        // The scaled operator has ones on its diagonal, so its largest eigenvalue is at least that.
        self.largest = ritz.into_iter().fold(1.0, |largest, value| value.abs().max(largest));
        Ok(())
    }

    /// Lets [`around`](Smoother::around) make each step one launch with products of `matrix`, where that is possible.
    pub fn fuse(&mut self, matrix: &Matrix) -> Result<()> {
        if self.patches.is_some() || self.fused.as_ref().is_some_and(|fused| fused.serves(matrix)) {
            return Ok(());
        }
        let arguments @ Arguments { rhs, old, new, writes_residual, .. } = self.arguments;
        self.fused = matrix.fused_product("smooth", old, &|i, sums: RowSums| {
            let residual = |j: Int| rhs.load(j) - sums(j);
            let step =
                || new.store(i, old.load(i) + arguments.change(&self.change, i, self.diagonal.times(i, residual)));
            when_else(writes_residual.get().equals(1), || new.store(i, residual(i)), step);
        })?;
        Ok(())
    }

    fn bind<'a>(&self, step: usize, is_from_zero: bool, [rhs, old, new]: [&'a Vector; 3]) -> [Binding<'a>; 6] {
        let own = &self.arguments;
        let weights = match self.splitting {
            Splitting::RowSums => [0.0, JACOBI_DAMPING],
            _ => chebyshev_weights(step, self.largest),
        };
        let [kept, weight] = [0, 1].map(|k| own.weights[k].bind(weights[k]));
        let from_zero = own.is_from_zero.bind(is_from_zero.into());
        [own.rhs.bind(rhs.values()), own.old.bind(old.values()), own.new.bind(new.values()), kept, weight, from_zero]
    }

    /// Improves `x`, or with `from_zero` overwrites it.
    pub fn smooth(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector, from_zero: bool) -> Result<()> {
        for step in 0..self.steps {
            let is_zero = from_zero && step == 0;
            if !is_zero {
                operator.apply(x, &mut self.image)?;
            }
            self.step.run(&self.bind(step, is_zero, [rhs, x, x]))?;
        }
        Ok(())
    }

    /// Overwrites `x`: it smooths from zero, lets `correct` improve the iterate from its residual, and smooths again.
    pub fn around(
        &mut self,
        operator: &dyn Operator,
        rhs: &Vector,
        x: &mut Vector,
        correct: impl FnOnce(&Vector, &mut Vector) -> Result<()>,
    ) -> Result<()> {
        let Some((fused, matrix)) =
            self.fused.as_ref().zip(operator.matrix()).filter(|(fused, matrix)| fused.serves(matrix))
        else {
            self.smooth(operator, rhs, x, true)?;
            write_residual(operator, rhs, x, &mut self.image)?;
            correct(&self.image, x)?;
            return self.smooth(operator, rhs, x, false);
        };
        // A fused step cannot write what it reads. There is an odd number of them, so the last one writes `x`.
        let mut iterates = [self.spare[0].share(), x.share()];
        let advance = |step: usize, iterates: &mut [Vector; 2]| {
            fused.run(matrix, &self.bind(step, false, [rhs, &iterates[0], &iterates[1]])).map(|()| iterates.reverse())
        };
        self.step.run(&self.bind(0, true, [rhs, &iterates[0], &iterates[0]]))?;
        (1..self.steps).try_for_each(|step| advance(step, &mut iterates))?;
        let vectors = self.bind(0, false, [rhs, &iterates[0], &self.image]);
        fused.run(matrix, &[&vectors[..], &[self.arguments.writes_residual.bind(1)]].concat())?;
        correct(&self.image, &mut iterates[0])?;
        (0..self.steps).try_for_each(|step| advance(step, &mut iterates))
    }
}

/// Element `i` of M⁻¹ r, inside a trace.
fn scaled(diagonal: &InverseDiagonal, patches: Option<&Patches>, i: Int, r: &dyn Fn(Int) -> Expr) -> Expr {
    let by_node = diagonal.times(i, r);
    patches.map_or(by_node, |patches| patches.times_or(i, r, by_node))
}
