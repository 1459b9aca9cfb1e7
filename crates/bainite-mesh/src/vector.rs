//! Arithmetic on points.

pub(crate) type Vector = [f64; 3];

/// A direction of about unit length that no grid follows.
pub(crate) const OBLIQUE: Vector = [0.754_877_666, 0.569_840_291, 0.324_717_957];

#[inline]
pub(crate) fn sub(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// `a + factor * b`.
#[inline]
pub(crate) fn add_scaled(a: Vector, factor: f64, b: Vector) -> Vector {
    [a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]]
}

#[inline]
pub(crate) fn scale(factor: f64, a: Vector) -> Vector {
    [factor * a[0], factor * a[1], factor * a[2]]
}

#[inline]
pub(crate) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline]
pub(crate) fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline]
pub(crate) fn norm(a: Vector) -> f64 {
    dot(a, a).sqrt()
}

#[inline]
pub(crate) fn unit(vector: Vector) -> Vector {
    scale(norm(vector).recip(), vector)
}

/// `vector` less its part along a unit `direction`.
#[inline]
pub(crate) fn across(vector: Vector, direction: Vector) -> Vector {
    sub(vector, scale(dot(vector, direction), direction))
}
