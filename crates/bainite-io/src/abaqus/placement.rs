//! The rigid motions of instances and of local coordinate systems.

use bainite_element::vector::{cross, dot, norm, sub};
use bainite_error::{Result, ensure};

type Vector = [f64; 3];

/// The map from `x` to `origin + x[0] axes[0] + x[1] axes[1] + x[2] axes[2]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RigidMotion {
    origin: Vector,
    axes: [Vector; 3],
}

impl RigidMotion {
    pub const IDENTITY: RigidMotion =
        RigidMotion { origin: [0.0; 3], axes: [[1., 0., 0.], [0., 1., 0.], [0., 0., 1.]] };

    pub fn translation(origin: Vector) -> RigidMotion {
        RigidMotion { origin, ..RigidMotion::IDENTITY }
    }

    /// This motion, and then a right-handed rotation about the axis from `a` to `b`.
    pub fn then_rotated(self, a: Vector, b: Vector, degrees: f64) -> Result<RigidMotion> {
        if degrees == 0.0 {
            return Ok(self);
        }
        let (axis, (sin, cos)) = (unit(sub(b, a), "two distinct points on the axis")?, sin_cos(degrees));
        let rotate = |v: Vector| {
            let (along, across) = (dot(axis, v), cross(axis, v));
            [0, 1, 2].map(|i| along * axis[i] + cos * (v[i] - along * axis[i]) + sin * across[i])
        };
        let arm = rotate(sub(self.origin, a));
        Ok(RigidMotion { origin: [0, 1, 2].map(|i| a[i] + arm[i]), axes: self.axes.map(rotate) })
    }

    /// The system at `origin` with `b` on its x axis and `c` in its xy plane. Without `c`, its z is the global one.
    pub fn system(origin: Vector, b: Vector, c: Option<Vector>) -> Result<RigidMotion> {
        const POINTS: &str = "points that span a coordinate system";
        let z = c.map_or(Ok([0.0, 0.0, 1.0]), |c| unit(cross(sub(b, origin), sub(c, origin)), POINTS))?;
        let y = unit(cross(z, sub(b, origin)), POINTS)?;
        Ok(RigidMotion { origin, axes: [cross(y, z), y, z] })
    }

    #[inline]
    pub fn apply(&self, x: Vector) -> Vector {
        [0, 1, 2].map(|i| self.origin[i] + dot(x, self.axes.map(|axis| axis[i])))
    }
}

/// Exact at right angles, so that a plane mesh stays in its plane.
pub(super) fn sin_cos(degrees: f64) -> (f64, f64) {
    let (sin, cos) = (degrees % 360.0).to_radians().sin_cos();
    if degrees % 90.0 == 0.0 { (sin.round(), cos.round()) } else { (sin, cos) }
}

fn unit(vector: Vector, what: &str) -> Result<Vector> {
    let length = norm(vector);
    ensure!(length.is_normal(), Parse, "expected {what}");
    Ok(vector.map(|x| x / length))
}
