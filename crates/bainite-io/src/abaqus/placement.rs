//! The rigid motions of instances and of local coordinate systems.

use bainite_element::vector::{AffineMap, Triple, add_scaled, cross, norm, rotated, sub};
use bainite_error::{Result, ensure};

pub(super) fn translation(origin: Triple) -> AffineMap {
    AffineMap { origin, ..AffineMap::default() }
}

/// `first`, and then a right-handed rotation about the axis from `a` to `b`.
pub(super) fn then_rotated(first: AffineMap, a: Triple, b: Triple, degrees: f64) -> Result<AffineMap> {
    if degrees == 0.0 {
        return Ok(first);
    }
    let axis = unit(sub(b, a), "two distinct points on the axis")?;
    let rotate = |vector: Triple| rotated(vector, axis, sin_cos(degrees));
    Ok(AffineMap { origin: add_scaled(a, 1.0, rotate(sub(first.origin, a))), axes: first.axes.map(rotate) })
}

/// The system at `origin` with `b` on its x axis and `c` in its xy plane. Without `c`, its z is the global one.
pub(super) fn system(origin: Triple, b: Triple, c: Option<Triple>) -> Result<AffineMap> {
    const POINTS: &str = "points that span a coordinate system";
    let z = c.map_or(Ok([0.0, 0.0, 1.0]), |c| unit(cross(sub(b, origin), sub(c, origin)), POINTS))?;
    let y = unit(cross(z, sub(b, origin)), POINTS)?;
    Ok(AffineMap { origin, axes: [cross(y, z), y, z] })
}

/// Exact at right angles, so that a plane mesh stays in its plane.
pub(super) fn sin_cos(degrees: f64) -> (f64, f64) {
    let (sin, cos) = (degrees % 360.0).to_radians().sin_cos();
    if degrees % 90.0 == 0.0 { (sin.round(), cos.round()) } else { (sin, cos) }
}

fn unit(vector: Triple, what: &str) -> Result<Triple> {
    let length = norm(vector);
    ensure!(length.is_normal(), Parse, "expected {what}");
    Ok(vector.map(|x| x / length))
}
