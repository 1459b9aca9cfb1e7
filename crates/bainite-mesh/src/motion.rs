//! The translation or rotation that takes points to their images.

use bainite_element::vector::{Triple, add_scaled, cross, dot, norm, perpendicular, rotated, scale, sub, unit};
use serde::{Deserialize, Serialize};

use crate::periodic::PointIndex;

/// Points match if they differ by less than this share of their spread. Files round their coordinates.
const TOLERANCE: f64 = 1e-5;

/// The motion that lays one periodic boundary on the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Motion {
    /// This vector is added.
    Translation([f64; 3]),
    /// A counter-clockwise turn about an axis.
    Rotation {
        /// A point on the axis.
        centre: [f64; 3],
        /// The direction of the axis, of unit length.
        axis: [f64; 3],
        /// The angle in radians.
        angle: f64,
    },
}

impl Motion {
    /// The image of a point.
    pub fn apply(&self, x: [f64; 3]) -> [f64; 3] {
        match *self {
            Motion::Translation(shift) => add_scaled(x, 1.0, shift),
            Motion::Rotation { centre, axis, angle } => {
                add_scaled(centre, 1.0, rotated(sub(x, centre), axis, angle.sin_cos()))
            }
        }
    }

    /// For each of `sources`, the index of the one of `targets` that is its image. Points may differ by 2·10⁻⁵ of the
    /// extent of all, as files round their coordinates.
    pub fn partners(&self, sources: &[[f64; 3]], targets: &[[f64; 3]]) -> Vec<Option<usize>> {
        let reach = 2.0 * tolerance(&[sources, targets].concat());
        let targets = PointIndex::new(targets.iter().copied().zip(0..).collect(), reach);
        sources.iter().map(|&x| targets.nearest(self.apply(x))).collect()
    }

    /// The motion that takes the first point of each pair to the second, if there is one.
    pub(crate) fn fit(pairs: &[[Triple; 2]]) -> Option<Motion> {
        let &[from, to] = pairs.first()?;
        let translation = Some(Motion::Translation(sub(to, from))).filter(|motion| motion.takes(pairs));
        translation.or_else(|| rotation(pairs).filter(|motion| motion.takes(pairs)))
    }

    pub(crate) fn takes(&self, pairs: &[[Triple; 2]]) -> bool {
        let reach = tolerance(pairs.as_flattened());
        pairs.iter().all(|&[from, to]| norm(sub(self.apply(from), to)) <= reach)
    }
}

/// The distance within which two of these points are one.
pub(crate) fn tolerance(points: &[Triple]) -> f64 {
    TOLERANCE * points.iter().map(|&x| norm(sub(x, points[0]))).fold(0.0, f64::max)
}

/// The rotation that suits three points which are far apart. Points on one line in the plane z = 0 turn about z.
fn rotation(pairs: &[[Triple; 2]]) -> Option<Motion> {
    let first = pairs[0];
    let farthest = |distance: &dyn Fn(Triple) -> f64| {
        let of = |pair: &[Triple; 2]| distance(sub(pair[0], first[0]));
        pairs.iter().max_by(|a, b| of(a).total_cmp(&of(b))).map(|pair| [0, 1].map(|k| sub(pair[k], first[k])))
    };
    let along = farthest(&norm)?;
    let aside = farthest(&|arm| norm(perpendicular(arm, unit(along[0]))))?;
    let is_line = norm(perpendicular(aside[0], unit(along[0]))) < 1e-3 * norm(along[0]);
    let is_plane = is_line && pairs.as_flattened().iter().all(|x| x[2] == 0.0);
    let [from, to] = [0, 1].map(|k| {
        let x = unit(along[k]);
        let y = if is_plane { [0.0, 0.0, 1.0] } else { unit(perpendicular(aside[k], x)) };
        [x, y, cross(x, y)]
    });
    // R v − v is perpendicular to the axis for every v, so the cross product of two such moves is along it.
    let moves = [0, 1, 2].map(|k| sub(to[k], from[k]));
    let normals = [0, 1, 2].map(|k| cross(moves[k], moves[(k + 1) % 3]));
    let axis = if is_plane { from[1] } else { unit(normals.into_iter().max_by(|a, b| norm(*a).total_cmp(&norm(*b)))?) };
    let k = (0..3).max_by(|&a, &b| norm(moves[a]).total_cmp(&norm(moves[b])))?;
    let angle = dot(cross(from[k], to[k]), axis).atan2(dot(perpendicular(from[k], axis), to[k]));
    // The centre lies on the bisector of the chord from a point to its image.
    let chord = perpendicular(sub(first[1], first[0]), axis);
    let inward = scale(0.5 / (0.5 * angle).tan(), cross(axis, chord));
    Some(Motion::Rotation { centre: add_scaled(add_scaled(first[0], 0.5, chord), 1.0, inward), axis, angle })
}
