//! Points and vectors in space, on the host.

/// A point or a vector. Axes that the mesh lacks are zero.
pub type Triple = [f64; 3];

/// The unit vectors.
pub const AXES: [Triple; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A direction of about unit length that no grid follows.
pub(crate) const OBLIQUE: Triple = [0.754_877_666, 0.569_840_291, 0.324_717_957];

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
pub fn scaled(factor: f64, a: Triple) -> Triple {
    [factor * a[0], factor * a[1], factor * a[2]]
}

/// a · b.
#[inline]
pub fn dot(a: Triple, b: Triple) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// a × b.
#[inline]
pub fn cross(a: Triple, b: Triple) -> Triple {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// |a|.
#[inline]
pub fn norm(a: Triple) -> f64 {
    dot(a, a).sqrt()
}

#[inline]
pub(crate) fn unit(vector: Triple) -> Triple {
    scaled(norm(vector).recip(), vector)
}

/// `vector` less its part along a unit `direction`.
#[inline]
pub(crate) fn perpendicular(vector: Triple, direction: Triple) -> Triple {
    sub(vector, scaled(dot(vector, direction), direction))
}

/// The first three components, filled up with zeros.
#[inline]
pub fn padded<T: Copy + Default>(components: &[T]) -> [T; 3] {
    [0, 1, 2].map(|axis| components.get(axis).copied().unwrap_or_default())
}
