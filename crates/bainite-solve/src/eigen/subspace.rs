//! Inner products and combinations of many vectors.

use bainite_backend::{Binding, Slot, Uniform};
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_sparse::{TieProjection, Vector};

use crate::passes::{Norms, VectorPass};
use crate::probe::randomise;

/// The vectors of one pass. With the single vector and the sums they fill the eight bindings that any device has.
const WIDTH: usize = 6;

pub struct Subspace {
    pub norms: Norms,
    pub free: Vector,
    ties: Option<TieProjection>,
    many: [Slot<Expr>; WIDTH],
    single: Slot<Expr>,
    weights: [Uniform<Expr>; WIDTH],
    dots: VectorPass,
    add: VectorPass,
}

impl Subspace {
    /// For vectors that are zero where `free` is, and satisfy the `ties`.
    pub fn new(free: Vector, ties: Option<TieProjection>) -> Result<Subspace> {
        let (many, single) = (<[Slot<Expr>; WIDTH]>::default(), Slot::<Expr>::default());
        let weights = [0.0; WIDTH].map(Uniform::<Expr>::new);
        let dots = VectorPass::sum(&free, "block_dots", |i| {
            let own = single.load(i);
            many.map(|other| own * other.load(i))
        })?;
        let add = VectorPass::map(&free, "block_add", |i| {
            let terms = many.iter().zip(&weights).map(|(other, weight)| weight.get() * other.load(i));
            single.accumulate(i, terms.sum::<Expr>());
        })?;
        Ok(Subspace { norms: Norms::new(&free)?, free, ties, many, single, weights, dots, add })
    }

    /// With fewer than `WIDTH` vectors, the last one fills the spare slots.
    fn bind<'a>(&self, single: &'a Vector, many: &[&'a Vector]) -> Vec<Binding<'a>> {
        let slots = self.many.iter().enumerate().map(|(k, slot)| slot.bind(many[k.min(many.len() - 1)].values()));
        slots.chain([self.single.bind(single.values())]).collect()
    }

    pub fn dots(&self, vector: &Vector, others: &[&Vector]) -> Result<Vec<f64>> {
        let mut dots = Vec::new();
        for chunk in others.chunks(WIDTH) {
            dots.extend(&self.dots.results(&self.bind(vector, chunk))?[..chunk.len()]);
        }
        Ok(dots)
    }

    /// Adds a combination of `others`.
    pub fn add(&self, vector: &mut Vector, others: &[&Vector], weights: &[f64]) -> Result<()> {
        others.chunks(WIDTH).zip(weights.chunks(WIDTH)).try_for_each(|(others, weights)| {
            let mut bindings = self.bind(vector, others);
            bindings.extend((0..others.len()).map(|k| self.weights[k].bind(weights[k])));
            self.add.run(&bindings)
        })
    }

    pub fn combine(&self, vector: &mut Vector, others: &[&Vector], weights: &[f64]) -> Result<()> {
        vector.fill(0.0)?;
        self.add(vector, others, weights)
    }

    /// Sets the fixed unknowns to zero, and the tied ones to what their masters give. The rows of the constraints have
    /// eigenvalues of their own, which this keeps out.
    pub fn constrain(&self, vector: &mut Vector) -> Result<()> {
        vector.modify("restrict", |i, old| old * self.free.load(i))?;
        self.ties.as_ref().map_or(Ok(()), |ties| ties(vector))
    }

    /// Constrains a vector, and sets its length to one unless it is zero.
    pub fn restrict(&self, vector: &mut Vector) -> Result<()> {
        self.constrain(vector)?;
        let length = self.norms.norm(vector)?;
        if length > 0.0 { vector.scale(1.0 / length) } else { Ok(()) }
    }

    pub fn zeros(&self, count: usize) -> Result<Vec<Vector>> {
        (0..count).map(|_| self.free.zeros_like()).collect()
    }

    /// Random vectors whose elements have the sizes of `scales`.
    pub fn random(&self, count: usize, scales: &Vector) -> Result<Vec<Vector>> {
        let mut vectors = self.zeros(count)?;
        for (seed, vector) in (0..).zip(&mut vectors) {
            randomise(vector, seed)?;
            vector.modify("weighted", |i, random| scales.load(i) * random)?;
            self.restrict(vector)?;
        }
        Ok(vectors)
    }
}
