//! Bounds on the error of a solution, field by field.
//!
//! A small ‖r‖ / ‖b‖ does not show a small error: penalty rows, or the lifting of fixed values through a stiff
//! material, can make ‖b‖ as large as they like. The bound ‖e‖∞ ≤ ‖A⁻¹‖∞ ‖r‖∞ does not involve b, so every solver also
//! holds that against the size of the solution.

use std::ops::Range;

use bainite_backend::{Precision, Reducible, Reduction, Slot, Uniform, uniform_real, uniform_size};
use bainite_error::{Result, ensure};
use bainite_kernel::{Bool, Expr, Int};
use bainite_sparse::{FieldRange, Operator, Vector};

use crate::jacobi::size_or_one;
use crate::passes::{Norms, VectorPass};
use crate::probe::randomise;
use crate::solver::vectors;

pub(crate) const UNRESOLVED: &str = "The precision is too low for so slender a body, so fine a mesh or such unlike \
                                     materials: if it is f32, use f64";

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

/// The largest relative error that rounding may leave in a result.
pub fn allowed_rounding(precision: Precision) -> f64 {
    if precision == Precision::F32 { 0.05 } else { 1e-4 }
}

/// Fails if rounding may have left too large a relative `error`.
pub(crate) fn ensure_accurate(error: f64, precision: Precision) -> Result<()> {
    let percent = 100.0 * error;
    let decimals = if percent < 10.0 { 2 } else { 0 };
    ensure!(
        error <= allowed_rounding(precision),
        Solver,
        "rounding may put the solution off by {percent:.decimals$}%. {UNRESOLVED}"
    );
    Ok(())
}

/// The size below which numbers lose digits to underflow.
pub(crate) fn underflow(precision: Precision) -> f64 {
    let least = if precision == Precision::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    least / precision.epsilon()
}

/// The larger of two numbers at each place.
pub(crate) fn larger(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a.max(*b)).collect()
}

/// The largest `a[f] / b[f]`.
pub(crate) fn largest_ratio(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a / b).fold(0.0, f64::max)
}

/// The norms of a residual.
#[derive(Clone)]
pub(crate) struct Residual {
    /// ‖r‖₂.
    pub plain: f64,
    /// ‖W r‖₂, in which no row counts more for being stiff.
    pub weighted: f64,
    /// ‖W r‖∞.
    pub peak: f64,
    /// ‖r‖∞ in each field.
    by_field: Vec<f64>,
}

impl Residual {
    /// What is left of an `earlier` residual, in whichever norm has fallen more. Noise in stiff rows can hold the plain
    /// norm up, and noise in soft rows the weighted one.
    pub fn share_of(&self, earlier: &Residual) -> f64 {
        (self.plain / earlier.plain).min(self.weighted / earlier.weighted)
    }
}

/// The scales of an operator's rows and fields, and what is known of its inverse.
///
/// Nothing here allocates after [`ErrorEstimator::new`].
pub(crate) struct ErrorEstimator {
    fields: Vec<FieldRange>,
    /// W: one over the size of the terms that each row sums, if the largest field is of size 1.
    pub weights: Vector,
    spare: [Vector; 2],
    pub measure: Norms,
    maxima: Maxima,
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

/// Passes over a range of a vector.
struct Maxima {
    vector: Slot<Expr>,
    range: [Uniform<Int>; 2],
    /// ‖v‖∞ and ‖W v‖∞.
    norms: VectorPass,
    /// The largest v and the largest −v, of every `stride`th element.
    extremes: VectorPass,
    stride: Uniform<Int>,
}

fn is_within(i: Int, range: &Range<usize>) -> Bool {
    i.ge(uniform_size(range.start)) & i.lt(uniform_size(range.end))
}

impl ErrorEstimator {
    pub fn new(like: &Vector) -> Result<ErrorEstimator> {
        let [weights, first, second] = vectors(like)?;
        let (vector, range) = (Slot::<Expr>::default(), [0; 2].map(Uniform::<Int>::new));
        let norms = VectorPass::max(like, "field_maxima", |i| {
            let size = (i.ge(range[0].get()) & i.lt(range[1].get())).select(vector.load(i).abs(), 0.0);
            [size, size * weights.load(i)]
        })?;
        let stride = Uniform::<Int>::new(1);
        let extremes = VectorPass::max(like, "field_extremes", |i| {
            let counts = i.ge(range[0].get()) & i.lt(range[1].get()) & ((i - range[0].get()) % stride.get()).equals(0);
            let least = <Expr as Reducible>::identity(Reduction::Max, like.device().precision());
            [vector.load(i), -vector.load(i)].map(|value| counts.select(value, least))
        })?;
        Ok(ErrorEstimator {
            fields: Vec::new(),
            weights,
            spare: [first, second],
            measure: Norms::new(like)?,
            maxima: Maxima { vector, range, norms, extremes, stride },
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
        let whole =
            || Ok(vec![FieldRange { name: String::new(), range: 0..self.weights.values().len(), components: 1 }]);
        self.fields = operator.known_hints().map_or_else(whole, |hints| hints.fields())?;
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
            let ([ones, image], range) = (&mut self.spare, &self.fields[field].range);
            ones.assign("field_ones", |i| is_within(i, range).select(1.0, 0.0))?;
            invert(ones, image)?;
            self.inverse_norms[field] = self.maxima_in(field, &self.spare[1])?[0];
        }
        Ok(())
    }

    fn maxima_in(&self, field: usize, vector: &Vector) -> Result<[f64; 2]> {
        let (Maxima { vector: slot, range: [start, end], norms: step, .. }, range) =
            (&self.maxima, &self.fields[field].range);
        let found =
            step.results(&[slot.bind(vector.values()), start.bind(range.start as u32), end.bind(range.end as u32)])?;
        Ok([found[0].max(0.0), found[1].max(0.0)])
    }

    /// ‖v‖∞ in each field.
    pub fn max_norms(&self, vector: &Vector) -> Result<Vec<f64>> {
        (0..self.fields.len()).map(|field| Ok(self.maxima_in(field, vector)?[0])).collect()
    }

    /// What the error of each field is measured against, given the fields' max norms.
    pub fn sizes(&self, norms: &[f64]) -> Vec<f64> {
        let (largest, precision) = (norms.iter().copied().fold(0.0, f64::max), self.precision());
        let share = precision.epsilon().powf(0.25) * largest;
        let size = |(norm, implied): (&f64, &f64)| norm.max(share * implied).max(underflow(precision));
        norms.iter().zip(&self.implied_sizes).map(size).collect()
    }

    /// Computes the weights, for fields of about the given max norms.
    pub fn equilibrate(&mut self, operator: &dyn Operator, norms: &[f64]) -> Result<()> {
        let has_diagonal = operator.diagonal_into(&mut self.weights)?;
        let largest = norms.iter().copied().fold(0.0, f64::max);
        let sizes: Vec<f64> = norms.iter().map(|norm| if largest > 0.0 { norm / largest } else { 1.0 }).collect();
        let (terms, [signs, image]) = (self.weights.share(), &mut self.spare);
        // With one field the diagonal serves, unless it has zeros.
        let mut needs_probes = self.fields.len() > 1 || !has_diagonal;
        if !needs_probes {
            signs.assign("zero_diagonal", |i| terms.load(i).equals(0.0).select(1.0, 0.0))?;
            needs_probes = self.measure.dot(signs, signs)? > 0.0;
        }
        let fields = &self.fields;
        let size_at = |i: Int| {
            let pick =
                |size, (field, own): (&FieldRange, &f64)| is_within(i, &field.range).select(uniform_real(*own), size);
            fields.iter().zip(&sizes).fold(Expr::ZERO, pick)
        };
        if has_diagonal && needs_probes {
            self.weights.assign("diagonal_terms", |i| terms.load(i).abs() * size_at(i))?;
        } else if !has_diagonal {
            self.weights.fill(0.0)?;
        }
        // Random signs keep a row's terms from cancelling.
        for seed in (0..PROBES).filter(|_| needs_probes) {
            randomise(signs, seed)?;
            let random = signs.share();
            signs.assign("random_fields", |i| random.load(i) * size_at(i))?;
            operator.apply(signs, image)?;
            self.weights.assign("largest_terms", |i| terms.load(i).max(image.load(i).abs()))?;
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
                given.assign("random_field", |i| is_within(i, &self.fields[field].range).select(found.load(i), 0.0))?;
                operator.apply(&given, &mut found)?;
                given.assign("terms_over_diagonal", |i| ratio(found.load(i), terms.load(i)))?;
                let effect = self.max_norms(&given)?.into_iter().fold(0.0, f64::max);
                size = if effect > 0.0 { effect.recip() } else { 0.0 };
            }
            sizes.push(size);
        }
        Ok(sizes)
    }

    /// The norms of `r`.
    pub fn residual(&mut self, r: &Vector) -> Result<Residual> {
        self.spare[0].assign("weighted", |i| self.weights.load(i) * r.load(i))?;
        let (plain, weighted) = (self.measure.norm(r)?, self.measure.norm(&self.spare[0])?);
        let (mut by_field, mut peak) = (Vec::new(), 0.0_f64);
        for field in 0..self.fields.len() {
            let [own, scaled] = self.maxima_in(field, r)?;
            by_field.push(own);
            peak = peak.max(scaled);
        }
        Ok(Residual { plain, weighted, peak, by_field })
    }

    /// Learns from a correction of `residual` that has changed the fields by the given `share` of their `sizes`.
    pub fn observe(&mut self, residual: &Residual, share: f64, sizes: &[f64]) {
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        // At the level of rounding a correction is noise.
        if residual.peak > 0.0 && !self.is_rounding(residual, sizes) {
            self.amplification = self.amplification.max(share * largest / residual.peak);
        }
    }

    /// The relative error of each field for a residual of the given max norms, as if each row were its softest.
    fn bounds(&self, residual: &[f64], sizes: &[f64]) -> impl Iterator<Item = f64> {
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        (0..self.fields.len()).map(move |f| {
            let observed = self.amplification.max(1.0) * self.largest_weights[f] * (residual[f] / largest);
            observed.max(self.inverse_norms[f] * (residual[f] / sizes[f]))
        })
    }

    /// How many times each field of `x` is as large as its variation. Flows and stresses come from the variation, so an
    /// offset, such as 300 K or a rigid translation, must not loosen the test.
    fn offsets(&self, x: &Vector) -> Result<Vec<f64>> {
        let Maxima { vector, range: [start, end], extremes, stride, .. } = &self.maxima;
        let of_field = |FieldRange { range, components, .. }: &FieldRange| {
            let (mut size, mut variation) = (0.0_f64, 0.0_f64);
            for component in 0..*components {
                let places = [
                    start.bind((range.start + component) as u32),
                    end.bind(range.end as u32),
                    stride.bind(*components as u32),
                ];
                let found = extremes.results(&[&[vector.bind(x.values())], &places[..]].concat())?;
                (size, variation) = (size.max(found[0]).max(found[1]), variation.max(found[0] + found[1]));
            }
            Ok(if size > variation { size / variation.max(self.precision().epsilon() * size) } else { 1.0 })
        };
        self.fields.iter().map(of_field).collect()
    }

    /// The bound on the error of the iterate `x` in its worst field, and that field's name. It is relative to the field's
    /// size, less the share of that which is an offset.
    pub fn error(&self, residual: &Residual, x: &Vector, sizes: &[f64]) -> Result<(f64, &str)> {
        let errors = self.bounds(&residual.by_field, sizes).zip(self.offsets(x)?).map(|(bound, offset)| bound * offset);
        let named = errors.zip(self.fields.iter().map(|field| field.name.as_str()));
        Ok(named.fold((0.0, ""), |a, b| if b.0 > a.0 { b } else { a }))
    }

    /// Whether each row's residual is rounding, or is small enough for the `tolerance` at that row's own stiffness. Only
    /// the noise in stiff rows, which may move a stiff part that rests on a soft one, is then left to judge.
    pub fn is_settled(&self, residual: &Residual, sizes: &[f64], tolerance: f64) -> bool {
        let error = self.amplification.max(1.0) * residual.peak / sizes.iter().copied().fold(0.0, f64::max);
        error <= allowed_error(tolerance) || self.is_rounding(residual, sizes)
    }

    /// How far the plain norm of a residual must fall for no row to be worse, beside its own terms, than the worst is now.
    /// This is 1 for like rows, and one over the contrast if stiff rows hold the residual.
    pub fn softest_share(&self, residual: &Residual) -> f64 {
        let softest = residual.by_field.iter().zip(&self.largest_weights).map(|(norm, weight)| norm * weight);
        (residual.peak / softest.fold(0.0, f64::max)).min(1.0)
    }

    /// Whether every row's residual is small enough to be the rounding of its terms.
    pub fn is_rounding(&self, residual: &Residual, sizes: &[f64]) -> bool {
        residual.peak <= 1000.0 * self.precision().epsilon() * sizes.iter().copied().fold(0.0, f64::max)
    }

    /// Writes the residual that rounding the entries of the operator would leave at `x`, if all errors had one sign.
    /// Gives the bound on the error that it causes.
    pub fn entry_rounding(&self, operator: &dyn Operator, x: &Vector, sizes: &[f64], r: &mut Vector) -> Result<f64> {
        let (diagonal, epsilon) = (r.share(), self.precision().epsilon());
        operator.diagonal_into(r)?;
        r.assign("entry_rounding", |i| uniform_real(epsilon) * diagonal.load(i).abs() * x.load(i))?;
        Ok(self.bounds(&self.max_norms(r)?, sizes).fold(0.0, f64::max))
    }
}
