//! A parallel projection onto pixels.

use bainite_element::vector::{Triple, bounds, cross, dot, sub};
use bainite_error::{Result, ensure};

use super::Patches;

/// A rectangle of pixels. Rows count downwards.
pub struct Viewport {
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Viewport {
    pub fn extent(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }
}

pub struct Camera {
    /// The directions to the right, downwards and to the viewer.
    axes: [Triple; 3],
    /// A place along those axes, and the pixel that shows it.
    anchor: (Triple, [f64; 2]),
    zoom: f64,
}

/// `a / |a|`, also where the squares would overflow.
pub fn unit(a: Triple) -> Triple {
    let length = a[0].hypot(a[1]).hypot(a[2]);
    a.map(|x| x / length)
}

fn points(patches: &[Patches]) -> impl Iterator<Item = Triple> {
    patches.iter().flat_map(|patches| &patches.points).copied()
}

/// A direction from above that shows the longer horizontal side, and more of the top of a flat body.
pub fn good_direction(patches: &[Patches]) -> Triple {
    let [low, high] = bounds(points(patches));
    let [x, y, z] = sub(high, low);
    let height = if z < 0.4 * x.min(y) { 1.1 } else { 0.6 };
    if y > 1.5 * x { [1.0, -0.6, height] } else { [0.6, -1.0, height] }
}

impl Camera {
    /// Looks from a direction at all the patches. Up is z, or y in a view along z.
    pub fn fitted(direction: Triple, patches: &[Patches], frame: &Viewport) -> Result<Camera> {
        let near = unit(direction);
        ensure!(near.iter().all(|x| x.is_finite()), Invalid, "a plot cannot be seen from the direction {direction:?}");
        let right = unit(cross(if near[2].abs() > 0.9999 { [0.0, 1.0, 0.0] } else { [0.0, 0.0, 1.0] }, near));
        let axes = [right, cross(right, near), near];
        let [low, high] = bounds(points(patches).map(|point| axes.map(|axis| dot(axis, point))));
        let zoom = (frame.extent(0) / (high[0] - low[0])).min(frame.extent(1) / (high[1] - low[1]));
        ensure!(
            zoom.is_normal(),
            Invalid,
            "the body is a point from the direction {direction:?}, or has no finite size"
        );
        let middle = [0, 1].map(|k| 0.5 * (frame.low[k] + frame.high[k]));
        Ok(Camera { axes, anchor: ([0, 1, 2].map(|k| 0.5 * (low[k] + high[k])), middle), zoom })
    }

    /// For points that count pixels from the bottom left of a frame.
    pub fn of_pixels(frame: &Viewport) -> Camera {
        let axes = [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, 1.0]];
        Camera { axes, anchor: ([0.0; 3], [frame.low[0], frame.high[1]]), zoom: 1.0 }
    }

    /// A point's column, row and nearness, all in pixels.
    pub fn project(&self, point: Triple) -> Triple {
        let (place, pixel) = self.anchor;
        let [x, y, near] = [0, 1, 2].map(|k| self.zoom * (dot(self.axes[k], point) - place[k]));
        [pixel[0] + x, pixel[1] + y, near]
    }

    /// The image of a unit vector along an axis of space.
    pub fn axis_on_screen(&self, axis: usize) -> [f64; 2] {
        [self.axes[0][axis], self.axes[1][axis]]
    }
}
