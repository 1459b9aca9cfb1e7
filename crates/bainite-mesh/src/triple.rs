//! Points and vectors in space, on the host.

use bainite_element::vector::{dot, scale, sub};

/// A point or a vector. Axes that the mesh lacks are zero.
pub type Triple = [f64; 3];

/// The unit vectors.
pub const AXES: [Triple; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// A direction of about unit length that no grid follows.
pub(crate) const OBLIQUE: Triple = [0.754_877_666, 0.569_840_291, 0.324_717_957];

/// `vector` less its part along a unit `direction`.
#[inline]
pub(crate) fn perpendicular(vector: Triple, direction: Triple) -> Triple {
    sub(vector, scale(dot(vector, direction), direction))
}

/// The first three components, filled up with zeros.
#[inline]
pub fn padded<T: Copy + Default>(components: &[T]) -> [T; 3] {
    [0, 1, 2].map(|axis| components.get(axis).copied().unwrap_or_default())
}
