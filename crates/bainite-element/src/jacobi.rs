//! Jacobi polynomials, and the one-dimensional rules made from their roots.
//!
//! Only arithmetic and square roots are used, so every platform gets the same bits.

/// The terms (aₖ, bₖ) of pₖ₊₁ = (x − aₖ) pₖ − bₖ pₖ₋₁, for the weight (1 − x)^α (1 + x)^β on [−1, 1].
pub(crate) fn recurrence(k: usize, alpha: usize, beta: usize) -> (f64, f64) {
    let (n, a, b) = (k as f64, alpha as f64, beta as f64);
    let s = 2.0 * n + a + b;
    if k == 0 {
        return ((b - a) / (s + 2.0), 0.0);
    }
    ((b * b - a * a) / (s * (s + 2.0)), 4.0 * n * (n + a) * (n + b) * (n + a + b) / (s * s * (s * s - 1.0)))
}

/// A rule on [0, 1], with ascending points.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LineRule {
    pub points: Vec<f64>,
    pub weights: Vec<f64>,
}

impl LineRule {
    /// The Gauss rule for the weight (1 − x)^α x^β, scaled so that its weights sum to 1.
    pub fn jacobi(count: usize, alpha: usize, beta: usize) -> LineRule {
        let terms: Vec<_> = (0..count).map(|k| recurrence(k, alpha, beta)).collect();
        let mut points: Vec<_> = (0..count).map(|index| root(&terms, index)).collect();
        let mut weights: Vec<_> = points.iter().map(|&x| christoffel(&terms, 2.0 * x - 1.0)).collect();
        if alpha == beta {
            // 1 − x is exact for x above one half.
            for low in 0..count / 2 {
                points[low] = 1.0 - points[count - 1 - low];
                weights[low] = weights[count - 1 - low];
            }
            if count % 2 == 1 {
                points[count / 2] = 0.5;
            }
        }
        let total: f64 = weights.iter().sum();
        LineRule { points, weights: weights.iter().map(|weight| weight / total).collect() }
    }

    /// The Gauss–Legendre rule.
    pub fn gauss(count: usize) -> LineRule {
        LineRule::jacobi(count, 0, 0)
    }

    /// The Gauss–Lobatto rule, of at least two points.
    pub fn lobatto(count: usize) -> LineRule {
        let inner = LineRule::jacobi(count - 2, 1, 1);
        let end = [1.0 / (count * (count - 1)) as f64];
        let weights: Vec<_> =
            inner.points.iter().zip(&inner.weights).map(|(x, w)| w / (6.0 * (x * (1.0 - x)))).collect();
        LineRule { points: [&[0.0], &inner.points[..], &[1.0]].concat(), weights: [&end, &weights[..], &end].concat() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        self.points.iter().copied().zip(self.weights.iter().copied())
    }
}

/// A root of the polynomial that `terms` lead to, moved to [0, 1], by bisection on its Sturm sequence.
fn root(terms: &[(f64, f64)], index: usize) -> f64 {
    let (mut low, mut high) = (0.0, 1.0);
    loop {
        let middle = 0.5 * (low + high);
        if middle == low || middle == high {
            return middle;
        }
        let (mut pivot, mut roots_below) = (1.0, 0);
        for (a, b) in terms {
            // A zero pivot makes the next one −∞, which counts correctly.
            pivot = a - (2.0 * middle - 1.0) - b / pivot;
            roots_below += usize::from(pivot < 0.0);
        }
        if roots_below > index { high = middle } else { low = middle }
    }
}

/// The weight of the root `x`: one over the sum of the squares of the orthonormal polynomials.
fn christoffel(terms: &[(f64, f64)], x: f64) -> f64 {
    let (mut previous, mut current, mut sum) = (0.0, 1.0, 1.0);
    for pair in terms.windows(2) {
        let ((a, b), (_, next_b)) = (pair[0], pair[1]);
        (previous, current) = (current, ((x - a) * current - b.sqrt() * previous) / next_b.sqrt());
        sum += current * current;
    }
    1.0 / sum
}
