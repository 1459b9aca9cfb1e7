//! How well a vector solves `K x = λ M x`, and how far rounding may move its eigenvalue.

use bainite_backend::{Precision, Reduction, Slot, Uniform, uniform_real};
use bainite_error::{Result, ensure};
use bainite_faer::symmetric_eigen;
use bainite_kernel::Expr;
use bainite_sparse::{Operator, Vector, euclidean_norm};

use super::Modes;
use crate::accuracy::largest;
use crate::jacobi::size_or_one;
use crate::passes::{Norms, VectorPass};
use crate::rounding::{SHARE_OF_WORST_CASE, UNRESOLVED, allowed_rounding};
use crate::solver::vectors;
use crate::{Outcome, Report};

/// The two matrices, and the scales of their rows.
pub struct Pencil<'a> {
    pub matrices: [&'a dyn Operator; 2],
    /// One over the root of each row's mass. In this norm a residual bounds the error of its eigenvalue, and heavy
    /// rows do not hide light ones.
    pub weights: Vector,
    /// `K x − λ M x` and `M x` of the last pair.
    pub residual: Vector,
    pub inertia: Vector,
    scaled: Vector,
    norms: Norms,
    /// The mode, the eigenvalue, and a factor for all terms.
    arguments: (Slot<Expr>, [Uniform<Expr>; 2]),
    /// With the mode x and the size D of the stiffness's diagonal, or zeros: xᵀ M x, xᵀ D x, and the squared weighted norms of K x − λ M x, M x and D x.
    measure: VectorPass,
}

/// An approximate eigenvalue, and how good it is.
pub struct Pair {
    pub value: f64,
    /// `xᵀ M x`.
    mass: f64,
    /// The residual over `reference · ‖M x‖`.
    pub relative: f64,
    /// The size of the value, or for a zero that of a neighbour.
    reference: f64,
    /// Whether the form has shown that the mode is no rigid motion.
    is_strained: bool,
    /// How far the rounding of the stiffness's entries may move the value: `ε xᵀ diag(K) x / xᵀ M x`.
    pub noise: f64,
    /// Whether the residual is no more than the rounding of its terms.
    is_rounding: bool,
}

impl Pair {
    /// Whether rounding cannot tell the value from zero, as for a rigid motion.
    pub fn is_zero(&self) -> bool {
        !self.is_strained && self.value.abs() <= 3.0 * self.noise
    }

    /// Whether the residual is below `limit`, or cannot be smaller.
    pub fn is_small(&self, limit: f64) -> bool {
        self.relative <= limit || self.is_rounding
    }
}

impl<'a> Pencil<'a> {
    pub fn new(stiffness: &'a dyn Operator, mass: &'a dyn Operator, free: &Vector) -> Result<Pencil<'a>> {
        let [mut weights, residual, mut inertia, mut diagonal, scaled] = vectors(free)?;
        stiffness.diagonal_into(&mut diagonal)?;
        mass.diagonal_into(&mut inertia)?;
        diagonal.modify("absolute", |_, entry| entry.abs())?;
        // A row without a positive mass gets K[i][i] / max(K[j][j] / M[j][j]), as if it had the highest frequency.
        let has_mass = |i| inertia.load(i).gt(0.0) & free.load(i).gt(0.0);
        let ratios =
            VectorPass::max(free, "highest_ratio", |i| [has_mass(i).select(diagonal.load(i) / inertia.load(i), 0.0)])?;
        let is_definite = free.reduce("least", Reduction::Min, |i| inertia.load(i))? >= 0.0;
        let highest = Some(ratios.results(&[])?[0]).filter(|&ratio| is_definite && ratio > 0.0).unwrap_or(1.0);
        weights.assign("mass_weights", |i| {
            let mass = (has_mass(i) & is_definite).select(inertia.load(i), diagonal.load(i) / uniform_real(highest));
            size_or_one(mass).sqrt().recip()
        })?;
        let (matrices, norms) = ([stiffness, mass], Norms::new(free)?);
        let arguments @ (mode, scalars) = (Slot::<Expr>::default(), [0.0; 2].map(Uniform::<Expr>::new));
        let measure = VectorPass::sum(free, "measure_mode", |i| {
            let ([value, scale], x, inertia, weight) =
                (scalars.map(|scalar| scalar.get()), mode.load(i), inertia.load(i), weights.load(i));
            let (left, stiff) = (residual.load(i) - value * inertia, diagonal.load(i) * x);
            scaled.values().store(i, left);
            let square = |term: Expr| (scale * (weight * term)).powi(2);
            [x * inertia, x * stiff, square(left), square(inertia), square(stiff)]
        })?;
        Ok(Pencil { matrices, weights, residual, inertia, scaled, norms, arguments, measure })
    }

    fn precision(&self) -> Precision {
        self.weights.device().precision()
    }

    /// Measures a mode against its `value`, or else its Rayleigh quotient. If that is zero, the residual is relative to
    /// the eigenvalue `neighbour`.
    pub fn pair(&mut self, mode: &Vector, value: Option<f64>, neighbour: f64) -> Result<Pair> {
        self.matrices[0].apply(mode, &mut self.residual)?;
        self.matrices[1].apply(mode, &mut self.inertia)?;
        self.pair_of_images(mode, value, neighbour)
    }

    /// The same, where `residual` holds `K x` and `inertia` holds `M x`.
    pub fn pair_of_images(&mut self, mode: &Vector, value: Option<f64>, neighbour: f64) -> Result<Pair> {
        let epsilon = self.precision().epsilon();
        let quotient = || Ok(self.norms.dot(mode, &self.residual)? / self.norms.dot(mode, &self.inertia)?);
        let (value, (slot, scalars)) = (value.map_or_else::<Result<f64>, _, _>(quotient, Ok)?, &self.arguments);
        let sums =
            |scale| self.measure.results(&[slot.bind(mode.values()), scalars[0].bind(value), scalars[1].bind(scale)]);
        let plain = sums(1.0)?;
        let norm_of = |k: usize| {
            euclidean_norm(self.precision(), |scale| Ok(if scale == 1.0 { plain[k] } else { sums(scale)?[k] }))
        };
        let (mass, norm, inertia) = (plain[0], norm_of(2)?, norm_of(3)?);
        let (noise, is_rounding) = (epsilon * (plain[1] / mass).abs(), norm <= 100.0 * epsilon * norm_of(4)?);
        self.residual.copy_from(&self.scaled)?;
        let mut pair = Pair { value, mass, relative: 0.0, reference: 0.0, is_strained: false, noise, is_rounding };
        // Without a diagonal the noise is unknown, so a value counts as zero if it is tiny beside its neighbour.
        let is_zero = pair.is_zero() || (noise == 0.0 && value.abs() < epsilon.sqrt() * neighbour.abs());
        pair.reference = if is_zero { neighbour.abs().max(noise) } else { value.abs() };
        pair.relative = if norm == 0.0 { 0.0 } else { norm / (pair.reference * inertia) };
        Ok(pair)
    }

    /// Measures modes that are in the order of their distance from `shift`.
    pub fn pairs(&mut self, modes: &[Vector], shift: f64) -> Result<Vec<Pair>> {
        let (mut pairs, mut largest) = (Vec::new(), shift.abs());
        for mode in modes.iter().rev() {
            let pair = self.pair(mode, None, largest)?;
            largest = if pair.value.is_finite() { largest.max(pair.value.abs()) } else { largest };
            pairs.push(pair);
        }
        pairs.reverse();
        Ok(pairs)
    }

    /// Fails if rounding may move one of the first `count` eigenvalues by much. If the values are `corrected` by the
    /// form, only the square of that is left.
    ///
    /// A zero may be a rigid motion or a mode that is lost. It is taken as rigid if a wide gap lies above it.
    pub fn ensure_resolved(&self, pairs: &[Pair], count: usize, is_corrected: bool) -> Result<()> {
        let (precision, wanted) = (self.precision(), &pairs[..count]);
        let error =
            |pair: &Pair| (SHARE_OF_WORST_CASE * pair.noise / pair.value.abs()).powi(if is_corrected { 2 } else { 1 });
        let allowed = allowed_rounding(precision).min(0.017);
        let are_accurate = wanted.iter().all(|pair| pair.is_zero() || error(pair) <= allowed);
        let noise = largest(wanted.iter().filter(|pair| pair.is_zero()).map(|pair| pair.noise));
        // A further vector whose residual is as large as its value may still become a rigid motion.
        let is_nonzero = |pair: &&Pair| !pair.is_zero() && pair.is_small(0.5);
        let lowest = pairs.iter().filter(is_nonzero).map(|pair| pair.value.abs()).reduce(f64::min);
        let has_gap = lowest.map_or(precision == Precision::F64, |lowest| noise <= 1e-3 * lowest);
        ensure!(are_accurate && has_gap, Solver, "the lowest modes are lost in rounding. {UNRESOLVED}");
        Ok(())
    }

    /// Writes `K x` to `residual` as the stiffness's form computes it, and says whether it could.
    fn apply_form(&mut self, mode: &Vector) -> Result<bool> {
        let Some(form) = self.matrices[0].matrix().and_then(|matrix| matrix.unrounded()) else { return Ok(false) };
        // A large multiple of the mode outweighs the form's loads, which cancel only to rounding.
        let factor = self.precision().epsilon().sqrt().recip();
        self.inertia.fill(0.0)?;
        self.scaled.update(0.0, &[(factor, mode)])?;
        let is_known = form.residual(&self.inertia, &self.scaled, &mut self.residual)?;
        self.residual.scale(-1.0 / factor).map(|()| is_known)
    }

    /// Takes the eigenvalues that rounding affects from the stiffness's form, and says whether it could.
    fn correct(&mut self, pairs: &mut [Pair], modes: &[Vector]) -> Result<bool> {
        let negligible = 0.01 * allowed_rounding(self.precision());
        for (pair, mode) in pairs.iter_mut().zip(modes) {
            if pair.noise > negligible * pair.value.abs() {
                if !self.apply_form(mode)? {
                    return Ok(false);
                }
                // More than the noise means that the entries were changed through their raw addresses.
                let value = self.norms.dot(mode, &self.residual)? / pair.mass;
                if (value - pair.value).abs() > 10.0 * pair.noise {
                    return Ok(false);
                }
                // The form gives a rigid motion only the energy of its residual: ‖r‖² over the next eigenvalue.
                pair.is_strained = value.abs() > 0.02 * pair.noise + 10.0 * pair.relative.powi(2) * pair.reference;
                pair.value = value;
            }
        }
        Ok(true)
    }

    /// Fails if the block holds a better mode than a wanted one. A residual that is mere rounding may exceed its
    /// eigenvalue, and then hides that the vector is a mixture, or the wrong mode. A Rayleigh–Ritz step shows both.
    fn ensure_separated(&mut self, pairs: &[Pair], modes: &[Vector], count: usize, shift: f64) -> Result<()> {
        let (allowed, mut wanted) = (allowed_rounding(self.precision()), Vec::from_iter(&pairs[..count]));
        let is_shown = wanted.iter().all(|pair| pair.is_zero() || pair.relative <= allowed);
        if is_shown || !pairs.iter().all(|pair| pair.mass > 0.0 && pair.value.is_finite()) {
            return Ok(());
        }
        // The vectors are orthogonal under the mass.
        let mut rows = Vec::new();
        for (mode, own) in modes.iter().zip(pairs) {
            if !self.apply_form(mode)? {
                self.matrices[0].apply(mode, &mut self.residual)?;
            }
            let entry =
                |(other, pair): (_, &Pair)| Ok(self.norms.dot(other, &self.residual)? / (own.mass * pair.mass).sqrt());
            rows.push(modes.iter().zip(pairs).map(entry).collect::<Result<Vec<f64>>>()?);
        }
        let mut ritz = symmetric_eigen(rows.len(), &|i, j| 0.5 * (rows[i][j] + rows[j][i]))?.values;
        ritz.sort_by(|a, b| (a - shift).abs().total_cmp(&(b - shift).abs()));
        ritz[..count].sort_by(f64::total_cmp);
        wanted.sort_by(|a, b| a.value.total_cmp(&b.value));
        let agree = |(pair, ritz): (&&Pair, &f64)| pair.is_zero() || (ritz / pair.value - 1.0).abs() <= allowed;
        ensure!(wanted.iter().zip(&ritz).all(agree), Solver, "the lowest modes are lost in rounding. {UNRESOLVED}");
        Ok(())
    }

    /// The result, from the first `count` of some vectors in the order of their distance from `shift`.
    pub fn modes(&mut self, mut vectors: Vec<Vector>, count: usize, shift: f64, report: Report) -> Result<Modes> {
        let mut pairs = self.pairs(&vectors, shift)?;
        if report.outcome != Outcome::Stopped {
            let is_corrected = self.correct(&mut pairs, &vectors[..count])?;
            self.ensure_resolved(&pairs, count, is_corrected)?;
            self.ensure_separated(&pairs, &vectors, count, shift)?;
        }
        vectors.truncate(count);
        let residual = largest(pairs[..count].iter().map(|pair| pair.relative));
        vectors.iter_mut().zip(&pairs).try_for_each(|(vector, pair)| vector.scale(pair.mass.abs().sqrt().recip()))?;
        let mut modes: Vec<_> = pairs.iter().map(|pair| pair.value).zip(vectors).collect();
        modes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, vectors) = modes.into_iter().unzip();
        Ok(Modes { values, vectors, report: Report { residual, ..report } })
    }
}
