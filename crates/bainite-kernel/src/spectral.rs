//! Eigenvalues and isotropic functions of symmetric tensors.
//!
//! Eigenvectors have no derivatives where eigenvalues repeat. So the decomposition is frozen, and a traced result is a
//! Taylor polynomial in the tensor's change, whose value is zero. Only derivatives keep its terms.

use std::array::from_fn;

use crate::capture::capture;
use crate::derivative::{derivatives, rounding};
use crate::expr::Expr;
use crate::intrinsic::Intrinsic;
use crate::program::Program;
use crate::real::Real;
use crate::tape::fail;
use crate::tensor::{Mat3, Vec3};

/// Jacobi's method converges quadratically, and this many sweeps reach the rounding of `f64`.
const SWEEPS: usize = 4;

impl<R: Real> Mat3<R> {
    /// The eigenvalues of the symmetric part, in ascending order.
    ///
    /// They can be differentiated once. Second derivatives do not exist where two are equal, so a trace that asks for
    /// them fails: write an energy with [`Mat3::map_eigenvalues`] and [`Mat3::trace`].
    pub fn eigenvalues(self) -> Vec3<R> {
        let mut values = R::unsorted_eigenvalues(self.sym());
        for (i, j) in [(0, 1), (1, 2), (0, 1)] {
            let (a, b) = (values[i], values[j]);
            (values[i], values[j]) = (R::select::<R, R>(b.lt::<R>(a), b, a), R::select::<R, R>(b.lt::<R>(a), a, b));
        }
        values
    }

    /// The tensor that has the eigenvectors of the symmetric part, and `f` of its eigenvalues.
    ///
    /// Its first and second derivatives are right also where eigenvalues repeat; a trace that asks for a third fails.
    /// `f` may use any value of the kernel.
    ///
    /// ```
    /// # use bainite_kernel::{Mat3, Real};
    /// fn ogden<R: Real>(f: Mat3<R>, modulus: R, exponent: R) -> R {
    ///     let powers = (f.transpose() * f).map_eigenvalues(|square| square.powf(exponent * R::of(0.5)));
    ///     modulus / exponent * (powers.trace() - R::of(3.0))
    /// }
    ///
    /// assert_eq!(ogden(Mat3::identity(), 1.0, 1.3), 0.0);
    /// ```
    pub fn map_eigenvalues(self, f: impl Fn(R) -> R) -> Self {
        R::isotropic(self.sym(), &f)
    }

    /// The exponential of the symmetric part.
    pub fn exp(self) -> Self {
        self.map_eigenvalues(R::exp)
    }

    /// The logarithm of the symmetric part, which must be positive definite.
    pub fn ln(self) -> Self {
        self.map_eigenvalues(R::ln)
    }

    /// The square root of the symmetric part, which must be positive definite.
    pub fn sqrt(self) -> Self {
        self.map_eigenvalues(R::sqrt)
    }
}

/// The eigenvalues of a symmetric tensor, and its eigenvectors as columns.
pub(crate) fn decompose<R: Real>(mut a: Mat3<R>) -> (Vec3<R>, Mat3<R>) {
    let mut vectors = Mat3::identity();
    for (p, q, r) in [(0, 1, 2), (0, 2, 1), (1, 2, 0)].repeat(SWEEPS) {
        if a[(p, q)].is_known_zero() {
            continue;
        }
        // Scaled, so that no square overflows or underflows.
        let (gap, coupling) = (a[(q, q)] - a[(p, p)], a[(p, q)] + a[(p, q)]);
        let scale = gap.abs() + coupling.abs();
        let (u, w) = (gap / scale, coupling / scale);
        let tan = R::select::<R, R>(gap.lt(0.0), -w, w) / (u.abs() + (u * u + w * w).sqrt());
        let tan = R::select::<f64, R>(scale.equals(0.0), 0.0, tan);
        let cos = (R::ONE + tan * tan).sqrt().recip();
        let rotate = |x: R, y: R| (cos * (x - tan * y), cos * (y + tan * x));
        (a[(p, p)], a[(q, q)]) = (a[(p, p)] - tan * a[(p, q)], a[(q, q)] + tan * a[(p, q)]);
        (a[(r, p)], a[(r, q)]) = rotate(a[(r, p)], a[(r, q)]);
        (a[(p, r)], a[(q, r)], a[(p, q)], a[(q, p)]) = (a[(r, p)], a[(r, q)], R::ZERO, R::ZERO);
        for i in 0..3 {
            (vectors[(i, p)], vectors[(i, q)]) = rotate(vectors[(i, p)], vectors[(i, q)]);
        }
    }
    (Vec3::from_fn(|i| a[(i, i)]), vectors)
}

/// `q * a * qᵀ` for a symmetric `a`, symmetric to the last bit.
pub(crate) fn rotated<R: Real>(q: Mat3<R>, a: Mat3<R>) -> Mat3<R> {
    let half = q * a;
    Mat3::from_fn(|i, j| half.row(i.min(j)).dot(q.row(i.max(j))))
}

/// A traced symmetric tensor, as a frozen decomposition and a change.
struct TaylorTensor {
    entries: [Expr; 6],
    values: Vec3,
    vectors: Mat3,
    /// The change, in the basis of the eigenvectors.
    change: Mat3,
}

impl TaylorTensor {
    fn new(a: Mat3) -> TaylorTensor {
        let frozen = a.map(|x| Intrinsic::Frozen.apply(&[x])[0]);
        let (values, vectors) = decompose(frozen);
        let entries = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(|entry| a[entry]);
        TaylorTensor { entries, values, vectors, change: rotated(vectors.transpose(), a - frozen) }
    }

    fn remainder(&self, derivatives: u8, complaint: &'static str) -> Expr {
        Intrinsic::Remainder { derivatives, complaint }.apply(&self.entries)[0]
    }
}

pub(crate) fn traced_eigenvalues(a: Mat3) -> Vec3 {
    let expansion = TaylorTensor::new(a);
    let complaint = "`eigenvalues` has no second derivative where two are equal; \
                     write the energy with `map_eigenvalues(f).trace()`";
    Vec3::from_fn(|i| expansion.values[i] + expansion.change[(i, i)] + expansion.remainder(1, complaint))
}

/// The formula of Daleckii and Krein, to second order.
pub(crate) fn traced_isotropic(a: Mat3, f: &dyn Fn(Expr) -> Expr) -> Mat3 {
    let expansion = TaylorTensor::new(a);
    let Some(samples) = SpectralSample::at(expansion.values, f) else { return Mat3::from([[f64::NAN; 3]; 3]) };
    let tolerance = 4.0 * Intrinsic::Epsilon.apply(&expansion.entries)[0];
    let differences = Differences { samples, tolerance };
    let complaint = "a function of a tensor's eigenvalues can be differentiated only twice";
    let (change, remainder) = (expansion.change, expansion.remainder(2, complaint));
    let entry = |i: usize, j: usize| {
        let second: Expr = (0..3).map(|k| differences.second([i, k, j]) * (change[(i, k)] * change[(k, j)])).sum();
        let constant = if i == j { samples[i].f[0] + remainder } else { Expr::ZERO };
        constant + differences.first(i, j) * change[(i, j)] + second
    };
    rotated(expansion.vectors, Mat3::from_fn(|i, j| entry(i.min(j), i.max(j))))
}

/// A function at a point.
#[derive(Clone, Copy)]
struct SpectralSample {
    x: Expr,
    /// The value and three derivatives.
    f: [Expr; 4],
    /// The bounds of the rounding of the first two of those.
    rounding: [Expr; 2],
}

impl SpectralSample {
    fn at(points: Vec3, f: &dyn Fn(Expr) -> Expr) -> Option<[SpectralSample; 3]> {
        let (function, parameters) = capture(1, Box::new(|x| vec![f(x[0])]))?;
        let sampler = Program::trace_on(function.input_count(), |inputs| {
            let mut f = function.call(inputs);
            (0..3).for_each(|order| f.push(derivatives(&[f[order]], &inputs[..1])[0][0]));
            [&f[..], &rounding(&f[..2], &inputs[..1])].concat()
        });
        let sampler = sampler.map_err(fail).ok()?;
        Some(points.to_array().map(|x| {
            let outputs = sampler.call(&[&[x], &parameters[..]].concat());
            SpectralSample { x, f: from_fn(|i| outputs[i]), rounding: from_fn(|i| outputs[4 + i]) }
        }))
    }
}

/// Divided differences of a function at three points.
///
/// A quotient loses its digits as two points meet, and a Hermite rule on the derivatives loses them as the points part.
/// The rule is taken wherever the two agree to within the quotient's rounding, which needs no scale.
struct Differences {
    samples: [SpectralSample; 3],
    tolerance: Expr,
}

impl Differences {
    fn first(&self, i: usize, j: usize) -> Expr {
        let (a, b) = (self.samples[i], self.samples[j]);
        if i == j {
            return a.f[1];
        }
        let (h, rise) = (b.x - a.x, b.f[0] - a.f[0]);
        let rule = 0.5 * (a.f[1] + b.f[1]) - h * (b.f[2] - a.f[2]) * (1.0 / 12.0);
        self.quotient(rise, h, rule, a.rounding[0] + b.rounding[0])
    }

    /// The second difference at point `i` twice and point `j`.
    fn confluent(&self, i: usize, j: usize) -> Expr {
        let (a, b) = (self.samples[i], self.samples[j]);
        let h = b.x - a.x;
        let rule = 0.35 * a.f[2] + 0.15 * b.f[2] + h * (0.05 * a.f[3] - b.f[3] * (1.0 / 30.0));
        let rounding = a.rounding[0] + b.rounding[0] + h.abs() * a.rounding[1];
        self.quotient(b.f[0] - a.f[0] - h * a.f[1], h * h, rule, rounding)
    }

    fn quotient(&self, numerator: Expr, denominator: Expr, rule: Expr, rounding: Expr) -> Expr {
        let agrees = (numerator - rule * denominator).abs().le(self.tolerance * rounding);
        (agrees | denominator.equals(0.0)).select(rule, numerator / denominator)
    }

    fn second(&self, mut points: [usize; 3]) -> Expr {
        points.sort_unstable();
        match points {
            [i, _, k] if i == k => 0.5 * self.samples[i].f[2],
            [i, j, k] if i == j => self.confluent(j, k),
            [i, j, k] if j == k => self.confluent(j, i),
            // A weighted mean of the two confluent differences at the middle point, in which nothing cancels.
            _ => [(0, 1, 2), (1, 2, 0), (2, 0, 1)].into_iter().fold(self.confluent(0, 1), |otherwise, (i, j, k)| {
                let (before, after) = (self.samples[j].x - self.samples[i].x, self.samples[k].x - self.samples[j].x);
                let mean = (before * self.confluent(j, i) + after * self.confluent(j, k)) / (before + after);
                let is_middle = before.ge(0.0) & after.gt(0.0) | before.le(0.0) & after.lt(0.0);
                is_middle.select(mean, otherwise)
            }),
        }
    }
}
