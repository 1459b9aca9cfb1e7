//! Arithmetic on points and vectors of three components, on the host.

/// A point or a vector. Axes that the mesh lacks are zero.
pub type Triple = [f64; 3];

/// The unit vectors.
pub const AXES: [Triple; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A direction of about unit length that no grid follows.
pub const OBLIQUE: Triple = [0.754_877_666, 0.569_840_291, 0.324_717_957];

/// `a - b`.
#[inline]
pub fn sub(a: Triple, b: Triple) -> Triple {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// `a + factor * b`.
#[inline]
pub fn add_scaled(a: Triple, factor: f64, b: Triple) -> Triple {
    [a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]]
}

/// `factor * a`.
#[inline]
pub fn scale(factor: f64, a: Triple) -> Triple {
    [factor * a[0], factor * a[1], factor * a[2]]
}

/// `a · b`.
#[inline]
pub fn dot(a: Triple, b: Triple) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// `a × b`.
#[inline]
pub fn cross(a: Triple, b: Triple) -> Triple {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `|a|`.
#[inline]
pub fn norm(a: Triple) -> f64 {
    dot(a, a).sqrt()
}

/// `a / |a|`.
#[inline]
pub fn unit(a: Triple) -> Triple {
    scale(norm(a).recip(), a)
}

/// `vector` less its part along a unit `direction`.
#[inline]
pub fn perpendicular(vector: Triple, direction: Triple) -> Triple {
    sub(vector, scale(dot(vector, direction), direction))
}

/// `vector` turned counter-clockwise about a unit `axis`, by the angle with this sine and cosine.
pub fn rotated(vector: Triple, axis: Triple, (sin, cos): (f64, f64)) -> Triple {
    combine([dot(axis, vector), cos, sin], [axis, perpendicular(vector, axis), cross(axis, vector)])
}

/// The first three components, filled up with zeros.
#[inline]
pub fn padded<T: Copy + Default>(components: &[T]) -> [T; 3] {
    [0, 1, 2].map(|axis| components.get(axis).copied().unwrap_or_default())
}

/// `Σ weights[k] * vectors[k]`.
#[inline]
pub fn combine(weights: Triple, vectors: [Triple; 3]) -> Triple {
    add_scaled(add_scaled(scale(weights[0], vectors[0]), weights[1], vectors[1]), weights[2], vectors[2])
}

/// The dual basis of the first `count` vectors: `duals[i] · vectors[j] = δᵢⱼ`, within their span. The rest are zero.
pub fn duals([a, b, c]: [Triple; 3], count: usize) -> [Triple; 3] {
    let normal = cross(a, b);
    match count {
        0 => [[0.0; 3]; 3],
        1 => [scale(1.0 / dot(a, a), a), [0.0; 3], [0.0; 3]],
        2 => [cross(b, normal), cross(normal, a), [0.0; 3]].map(|dual| scale(1.0 / dot(normal, normal), dual)),
        _ => [cross(b, c), cross(c, a), normal].map(|dual| scale(1.0 / dot(normal, c), dual)),
    }
}

/// The least and the greatest of some numbers; `[∞, −∞]` for none.
#[inline]
pub fn range(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
}

/// The lowest and the highest corner of the box around some points.
#[inline]
pub fn bounds(points: impl IntoIterator<Item = Triple>) -> [Triple; 2] {
    points.into_iter().fold([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], |[low, high], x| {
        [[0, 1, 2].map(|k| low[k].min(x[k])), [0, 1, 2].map(|k| high[k].max(x[k]))]
    })
}

/// The map from `x` to `origin + Σ x[k] axes[k]`. The default is the identity.
#[derive(Clone, Copy, Debug)]
pub struct AffineMap {
    /// The image of zero.
    pub origin: Triple,
    /// The images of the unit vectors.
    pub axes: [Triple; 3],
}

impl AffineMap {
    /// The image of a point.
    #[inline]
    pub fn point(&self, point: Triple) -> Triple {
        add_scaled(self.origin, 1.0, combine(point, self.axes))
    }
}

impl Default for AffineMap {
    fn default() -> AffineMap {
        AffineMap { origin: [0.0; 3], axes: AXES }
    }
}
