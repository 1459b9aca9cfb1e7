//! Bounds on the error of a solution, field by field.
//!
//! A small ‖r‖ / ‖b‖ does not show a small error: penalty rows, or the lifting of fixed values through a stiff
//! material, can make ‖b‖ as large as they like. The bound ‖e‖∞ ≤ ‖A⁻¹‖∞ ‖r‖∞ does not involve b, so every solver also
//! holds that against the size of the solution. Each component of a field that is not a vector counts as a field.

use std::borrow::Borrow;

use bainite_backend::{Precision, Reducible, Reduction, Slot, Uniform, uniform_real, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Bool, Expr, Int};
use bainite_sparse::{FieldRange, Operator, Vector};

use crate::jacobi::size_or_one;
use crate::passes::{Norms, VectorPass};
use crate::probe::randomise;
use crate::rounding::underflow;
use crate::solver::vectors;

/// The products with random vectors whose largest estimates a row's size. With four, an underestimate by a factor of 30
/// has a chance of one in a million.
const PROBES: u32 = 4;

/// The bound on the relative error that goes with a tolerance on the relative residual.
///
/// The bound holds for the worst residual of a given size. On uniform problems it is 1 to 300 times the relative
/// residual, and these take no further iterations for it.
pub(crate) fn allowed_error(tolerance: f64) -> f64 {
    (300.0 * tolerance).min(tolerance.sqrt())
}

/// The largest of some sizes, or zero.
pub(crate) fn largest(sizes: impl IntoIterator<Item = impl Borrow<f64>>) -> f64 {
    sizes.into_iter().fold(0.0, |largest, size| size.borrow().max(largest))
}

/// The larger of two numbers at each place.
pub(crate) fn larger(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a.max(*b)).collect()
}

/// The largest `a[f] / b[f]`.
pub(crate) fn largest_ratio(a: &[f64], b: &[f64]) -> f64 {
    largest(a.iter().zip(b).map(|(a, b)| a / b))
}

/// Sets `r` to `b − A x`.
pub(crate) fn write_residual(operator: &dyn Operator, b: &Vector, x: &Vector, r: &mut Vector) -> Result<()> {
    operator.apply(x, r)?;
    r.update(-1.0, &[(1.0, b)])
}

/// The norms of a residual.
#[derive(Clone)]
pub(crate) struct ResidualNorms {
    /// ‖r‖₂.
    pub plain: f64,
    /// ‖W r‖₂, in which no row counts more for being stiff.
    pub weighted: f64,
    /// ‖W r‖∞.
    pub peak: f64,
    /// ‖r‖∞ in each field.
    by_field: Vec<f64>,
}

impl ResidualNorms {
    /// The ratio to an `earlier` residual, in whichever norm has fallen more. Noise in stiff rows can hold the plain
    /// norm up, and noise in soft rows the weighted one.
    pub fn share_of(&self, earlier: &ResidualNorms) -> f64 {
        (self.plain / earlier.plain).min(self.weighted / earlier.weighted)
    }
}

/// The scales of an operator's rows and fields, and what is known of its inverse.
///
/// Nothing here allocates after the first [`ErrorEstimator::reset`] for a space.
pub(crate) struct ErrorEstimator {
    fields: Vec<FieldRange>,
    /// W: one over the size of the terms that each row sums, if the largest field is of size 1.
    pub weights: Vector,
    spare: [Vector; 2],
    pub measure: Norms,
    maxima: RangeMaxima,
    /// The largest v and the largest −v.
    extremes: RangeMaxima,
    /// The largest weight in each field: that of its softest row.
    largest_weights: Vec<f64>,
    /// For each field, the size at which its terms would match the others' in its rows, if the largest field is of
    /// size 1. It stands in for the size of a field whose solution is zero, such as the velocity of water at rest.
    implied_sizes: Vec<f64>,
    /// ‖A⁻¹‖∞ for each field, as far as a preconditioner shows it.
    pub inverse_norms: Vec<f64>,
    /// The largest relative change of a field that a unit of ‖W r‖∞ has been seen to cause. It reveals the smooth
    /// errors that a weak preconditioner does not.
    pub amplification: f64,
}

/// Maxima over every `stride`th element of a range of a vector.
struct RangeMaxima {
    vector: Slot<Expr>,
    /// The start, the end and the stride.
    range: [Uniform<Int>; 3],
    is_strided: bool,
    pass: VectorPass,
}

impl RangeMaxima {
    /// The pass for the maxima of two `terms`, which get an index and the element there.
    fn new(like: &Vector, terms: impl FnOnce(Int, Expr) -> [Expr; 2], is_strided: bool) -> Result<RangeMaxima> {
        let (vector, range) = (Slot::<Expr>::default(), [1; 3].map(Uniform::<Int>::new));
        let pass = VectorPass::max(like, "field_maxima", |i| {
            let counts = is_among(i, range.map(|bound| bound.get()), is_strided);
            let least = <Expr as Reducible>::identity(Reduction::Max, like.device().precision());
            terms(i, vector.load(i)).map(|term| counts.select(term, least))
        })?;
        Ok(RangeMaxima { vector, range, is_strided, pass })
    }

    /// ‖v‖∞ and ‖W v‖∞.
    fn of_norms(weights: &Vector, is_strided: bool) -> Result<RangeMaxima> {
        RangeMaxima::new(weights, |i, v| [v.abs(), v.abs() * weights.load(i)], is_strided)
    }

    /// The maxima over every `step`th element of a field, from its element `first` on.
    fn of(&self, vector: &Vector, field: &FieldRange, first: usize, step: usize) -> Result<[f64; 2]> {
        let range = [field.range.start + first * field.stride, field.range.end, step * field.stride];
        let [start, end, stride] = [0, 1, 2].map(|k| self.range[k].bind(range[k] as u32));
        self.pass.results(&[self.vector.bind(vector.values()), start, end, stride]).map(|found| [found[0], found[1]])
    }
}

fn is_among(i: Int, [start, end, stride]: [Int; 3], is_strided: bool) -> Bool {
    i.ge(start) & i.lt(end) & if is_strided { ((i - start) % stride).equals(0) } else { true.into() }
}

fn is_within(i: Int, FieldRange { range, stride, .. }: &FieldRange) -> Bool {
    is_among(i, [range.start, range.end, *stride].map(uniform_size), *stride > 1)
}

/// Multiplies each field by its factor. A launch takes few fields, since its uniforms are limited.
fn scale_fields(vector: &mut Vector, fields: &[FieldRange], factors: &[f64]) -> Result<()> {
    fields.chunks(16).zip(factors.chunks(16)).try_for_each(|(fields, factors)| {
        vector.modify("scale_fields", |i, value| {
            let pick = |other, (field, own): (_, &f64)| is_within(i, field).select(uniform_real(*own), other);
            value * fields.iter().zip(factors).fold(Expr::ONE, pick)
        })
    })
}

impl ErrorEstimator {
    pub fn new(like: &Vector) -> Result<ErrorEstimator> {
        let [weights, first, second] = vectors(like)?;
        Ok(ErrorEstimator {
            fields: Vec::new(),
            maxima: RangeMaxima::of_norms(&weights, false)?,
            extremes: RangeMaxima::new(like, |_, v| [v, -v], true)?,
            weights,
            spare: [first, second],
            measure: Norms::new(like)?,
            largest_weights: Vec::new(),
            implied_sizes: Vec::new(),
            inverse_norms: Vec::new(),
            amplification: 0.0,
        })
    }

    pub fn precision(&self) -> Precision {
        self.weights.device().precision()
    }

    /// Takes the fields of a new operator, and forgets the last one.
    pub fn reset(&mut self, operator: &dyn Operator) -> Result<()> {
        let whole = FieldRange { name: String::new(), range: 0..self.weights.values().len(), stride: 1, components: 1 };
        self.fields = operator.known_hints().map_or(Ok(vec![whole]), |hints| hints.fields())?;
        if self.fields.iter().any(|field| field.stride > 1) && !self.maxima.is_strided {
            self.maxima = RangeMaxima::of_norms(&self.weights, true)?;
        }
        (self.inverse_norms, self.implied_sizes) = (vec![0.0; self.fields.len()], vec![0.0; self.fields.len()]);
        self.amplification = 0.0;
        Ok(())
    }

    pub fn has_several_fields(&self) -> bool {
        self.fields.len() > 1
    }

    /// Estimates ‖A⁻¹‖∞ as ‖M⁻¹ 1‖∞, which is exact for an M-matrix and its true inverse.
    pub fn probe_inverse(&mut self, mut invert: impl FnMut(&Vector, &mut Vector) -> Result<()>) -> Result<()> {
        for field in 0..self.fields.len() {
            let [ones, image] = &mut self.spare;
            ones.assign("field_ones", |i| is_within(i, &self.fields[field]).select(1.0, 0.0))?;
            invert(ones, image)?;
            self.inverse_norms[field] = self.maxima_in(field, &self.spare[1])?[0];
        }
        Ok(())
    }

    fn maxima_in(&self, field: usize, vector: &Vector) -> Result<[f64; 2]> {
        Ok(self.maxima.of(vector, &self.fields[field], 0, 1)?.map(|norm| norm.max(0.0)))
    }

    /// ‖v‖∞ in each field.
    pub fn max_norms(&self, vector: &Vector) -> Result<Vec<f64>> {
        (0..self.fields.len()).map(|field| Ok(self.maxima_in(field, vector)?[0])).collect()
    }

    /// What the error of each field is measured against, given the fields' max norms.
    pub fn sizes(&self, norms: &[f64]) -> Vec<f64> {
        let share = self.precision().epsilon().powf(0.25) * largest(norms);
        let size = |(norm, implied): (&f64, &f64)| norm.max(share * implied).max(underflow(self.precision()));
        self.floored(norms).iter().zip(&self.implied_sizes).map(size).collect()
    }

    /// Raises a component's norm to ε^(3/2) of its field's. Without that, one that tends to zero never converges.
    fn floored(&self, norms: &[f64]) -> Vec<f64> {
        let named = || self.fields.iter().map(|field| &field.name).zip(norms);
        let whole = |name| largest(named().filter(|other| other.0 == name).map(|other| other.1));
        let least = self.precision().epsilon().powf(1.5);
        named().map(|(name, &norm)| if norm > 0.0 { norm.max(least * whole(name)) } else { 0.0 }).collect()
    }

    /// Computes the weights, for fields of about the given max norms.
    pub fn equilibrate(&mut self, operator: &dyn Operator, norms: &[f64]) -> Result<()> {
        let has_diagonal = operator.diagonal_into(&mut self.weights)?;
        let (largest, norms) = (largest(norms), self.floored(norms));
        let sizes: Vec<f64> = norms.iter().map(|norm| if largest > 0.0 { norm / largest } else { 1.0 }).collect();
        let (terms, [signs, image]) = (self.weights.share(), &mut self.spare);
        // With one field the diagonal serves, unless it has zeros.
        let mut needs_probes = self.fields.len() > 1 || !has_diagonal;
        if !needs_probes {
            signs.assign("zero_diagonal", |i| terms.load(i).equals(0.0).select(1.0, 0.0))?;
            needs_probes = self.measure.dot(signs, signs)? > 0.0;
        }
        if has_diagonal && needs_probes {
            scale_fields(&mut self.weights, &self.fields, &sizes)?;
        } else if !has_diagonal {
            self.weights.fill(0.0)?;
        }
        // Random signs keep a row's terms from cancelling.
        for seed in (0..PROBES).filter(|_| needs_probes) {
            randomise(signs, seed)?;
            scale_fields(signs, &self.fields, &sizes)?;
            operator.apply(signs, image)?;
            self.weights.assign("largest_terms", |i| terms.load(i).abs().max(image.load(i).abs()))?;
        }
        if self.fields.len() > 1 && has_diagonal {
            self.implied_sizes = self.find_implied_sizes(operator)?;
        }
        self.weights.assign("invert_diagonal", |i| size_or_one(terms.load(i)).recip())?;
        self.largest_weights = self.max_norms(&self.weights)?;
        Ok(())
    }

    /// The weights hold the rows' terms t. A field with a diagonal d would match them at the size t / d. A multiplier
    /// acts on other rows, and matches their terms at the size 1 / ‖(A 1) / t‖∞.
    fn find_implied_sizes(&mut self, operator: &dyn Operator) -> Result<Vec<f64>> {
        let (terms, mut sizes) = (self.weights.share(), Vec::new());
        let ratio = |above: Expr, below: Expr| below.equals(0.0).select(0.0, above / below);
        for field in 0..self.fields.len() {
            let [mut given, mut found] = self.spare.each_ref().map(Vector::share);
            operator.diagonal_into(&mut given)?;
            found.assign("terms_over_diagonal", |i| ratio(terms.load(i), given.load(i)))?;
            let mut size = self.maxima_in(field, &found)?[0];
            if size == 0.0 {
                randomise(&mut found, 0)?;
                given.assign("random_field", |i| is_within(i, &self.fields[field]).select(found.load(i), 0.0))?;
                operator.apply(&given, &mut found)?;
                given.assign("terms_over_diagonal", |i| ratio(found.load(i), terms.load(i)))?;
                let effect = largest(self.max_norms(&given)?);
                size = if effect > 0.0 { effect.recip() } else { 0.0 };
            }
            sizes.push(size);
        }
        Ok(sizes)
    }

    /// The norms of `r`.
    pub fn residual(&mut self, r: &Vector) -> Result<ResidualNorms> {
        self.spare[0].assign("weighted", |i| self.weights.load(i) * r.load(i))?;
        let (plain, weighted) = (self.measure.norm(r)?, self.measure.norm(&self.spare[0])?);
        let (mut by_field, mut peak) = (Vec::new(), 0.0_f64);
        for field in 0..self.fields.len() {
            let [own, scaled] = self.maxima_in(field, r)?;
            by_field.push(own);
            peak = peak.max(scaled);
        }
        Ok(ResidualNorms { plain, weighted, peak, by_field })
    }

    /// The norms of `b − A x`.
    pub fn residual_of(&mut self, operator: &dyn Operator, b: &Vector, x: &Vector) -> Result<ResidualNorms> {
        write_residual(operator, b, x, &mut self.spare[1])?;
        self.residual(&self.spare[1].share())
    }

    /// Learns from a correction of `residual` that has changed the fields by the given `share` of their `sizes`.
    pub fn observe(&mut self, residual: &ResidualNorms, share: f64, sizes: &[f64]) {
        // At the level of rounding a correction is noise.
        if residual.peak > 0.0 && !self.is_rounding(residual, sizes) {
            self.amplification = self.amplification.max(share * largest(sizes) / residual.peak);
        }
    }

    /// The relative error of each field for a residual of the given max norms, as if each row were its softest.
    fn bounds(&self, residual: &[f64], sizes: &[f64]) -> impl Iterator<Item = f64> {
        (0..self.fields.len()).map(move |f| {
            let observed = self.amplification.max(1.0) * self.largest_weights[f] * (residual[f] / largest(sizes));
            observed.max(self.inverse_norms[f] * (residual[f] / sizes[f]))
        })
    }

    /// How many times each field of `x` is as large as its variation. Flows and stresses come from the variation, so an
    /// offset, such as 300 K or a rigid translation, must not loosen the test.
    fn offsets(&self, x: &Vector) -> Result<Vec<f64>> {
        let of_field = |field: &FieldRange| {
            let (mut size, mut variation) = (0.0_f64, 0.0_f64);
            for component in 0..field.components {
                let [highest, minus_lowest] = self.extremes.of(x, field, component, field.components)?;
                (size, variation) = (size.max(highest).max(minus_lowest), variation.max(highest + minus_lowest));
            }
            Ok(if size > variation { size / variation.max(self.precision().epsilon() * size) } else { 1.0 })
        };
        self.fields.iter().map(of_field).collect()
    }

    /// The bound on the error of the iterate `x` in its worst field, and that field's name. It is relative to the field's
    /// size, or to its variation if that is smaller.
    pub fn error(&self, residual: &ResidualNorms, x: &Vector, sizes: &[f64]) -> Result<(f64, &str)> {
        let errors = self.bounds(&residual.by_field, sizes).zip(self.offsets(x)?).map(|(bound, offset)| bound * offset);
        let named = errors.zip(self.fields.iter().map(|field| field.name.as_str()));
        Ok(named.fold((0.0, ""), |a, b| if b.0 > a.0 { b } else { a }))
    }

    /// Whether each row's residual is rounding, or meets the `tolerance` relative to that row's stiffness. Rounding in
    /// stiff rows may still move a stiff part that rests on a soft one, which the caller must check.
    pub fn is_settled(&self, residual: &ResidualNorms, sizes: &[f64], tolerance: f64) -> bool {
        let error = self.amplification.max(1.0) * residual.peak / largest(sizes);
        error <= allowed_error(tolerance) || self.is_rounding(residual, sizes)
    }

    /// ‖W r‖∞ / (‖W‖∞ ‖r‖∞): how much smaller the weighted residual is than if it all lay in the softest row.
    /// This is 1 for like rows, and one over the contrast if stiff rows hold the residual.
    pub fn softest_share(&self, residual: &ResidualNorms) -> f64 {
        let softest = residual.by_field.iter().zip(&self.largest_weights).map(|(norm, weight)| norm * weight);
        (residual.peak / largest(softest)).min(1.0)
    }

    /// Whether every row's residual is small enough to be the rounding of its terms.
    pub fn is_rounding(&self, residual: &ResidualNorms, sizes: &[f64]) -> bool {
        residual.peak <= 1000.0 * self.precision().epsilon() * largest(sizes)
    }

    /// Writes the residual that rounding the entries of the operator would leave at `x`, if all errors had one sign.
    /// Gives the bound on the error that it causes.
    pub fn entry_rounding(&self, operator: &dyn Operator, x: &Vector, sizes: &[f64], r: &mut Vector) -> Result<f64> {
        let epsilon = self.precision().epsilon();
        operator.diagonal_into(r)?;
        r.modify("entry_rounding", |i, diagonal| uniform_real(epsilon) * diagonal.abs() * x.load(i))?;
        Ok(largest(self.bounds(&self.max_norms(r)?, sizes)))
    }
}
