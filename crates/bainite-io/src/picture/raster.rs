//! Triangles in a depth buffer, with two samples for each pixel along each axis.

use bainite_element::vector::{Triple, cross, dot, range, sub};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Patches;
use super::camera::{Camera, unit};
use super::canvas::Canvas;
use super::palette::{self, PAPER};
use super::scale::Scale;

/// The direction to the lamp, with rows downwards. It tells the three visible sides of a box apart.
const LAMP: Triple = [-0.15, -0.5, 0.85];
/// Half the width of a curve, in samples.
const CURVE: f64 = 5.0;
/// Smaller cells, in samples, would drown in their edges.
const SMALLEST_OUTLINED: usize = 300;
/// A larger step in nearness between neighbouring samples is a silhouette.
const CLIFF: f32 = 24.0;
const NO_PATCH: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Fragment {
    nearness: f32,
    light: f32,
    patch: u32,
    band: Option<u8>,
}

pub struct Raster<'a> {
    size: [usize; 2],
    samples: Vec<Fragment>,
    scale: &'a Scale,
}

impl<'a> Raster<'a> {
    pub fn of(all: &[Patches], camera: &Camera, scale: &'a Scale, is_shaded: bool, pixels: [usize; 2]) -> Raster<'a> {
        let (size, empty) =
            (pixels.map(|n| 2 * n), Fragment { nearness: f32::MIN, light: 1.0, patch: NO_PATCH, band: None });
        let mut raster = Raster { size, samples: vec![empty; size[0] * size[1]], scale };
        let (mut patch, mut seen) = (0, Vec::new());
        for Patches { stride, triangles, points, values } in all {
            for (points, values) in points.chunks(*stride).zip(values.chunks(*stride)) {
                seen.clear();
                seen.extend(points.iter().map(|&point| camera.project(point).map(|x| 2.0 * x)));
                for triangle in triangles {
                    raster.triangle(triangle.map(|k| seen[k]), triangle.map(|k| values[k]), patch, is_shaded);
                }
                if triangles.is_empty() {
                    (1..*stride).for_each(|k| raster.segment([seen[k - 1], seen[k]], [values[k - 1], values[k]]));
                }
                patch += 1;
            }
        }
        raster
    }

    /// Keeps the nearer of what each sample near `corners` has and what `at` gives for its centre.
    fn cover(&mut self, corners: &[Triple], reach: f64, patch: u32, mut at: impl FnMut(f64, f64) -> Option<Triple>) {
        let [columns, rows] = [0, 1].map(|k| {
            let [low, high] = range(corners.iter().map(|corner| corner[k]));
            (low - reach + 0.499) as usize..((high + reach + 0.501) as usize).min(self.size[k])
        });
        for y in rows {
            for x in columns.clone() {
                let Some([nearness, light, value]) = at(x as f64 + 0.5, y as f64 + 0.5) else { continue };
                let sample = &mut self.samples[y * self.size[0] + x];
                if nearness as f32 > sample.nearness {
                    let band = self.scale.band(value).map(|band| band as u8);
                    *sample = Fragment { nearness: nearness as f32, light: light as f32, patch, band };
                }
            }
        }
    }

    fn triangle(&mut self, corners: [Triple; 3], values: Triple, patch: u32, is_shaded: bool) {
        let [first, b, c] = corners;
        let [b, c] = [b, c].map(|corner| sub(corner, first));
        let (normal, mut light) = (cross(b, c), None);
        let lit = || if is_shaded { 0.65 + 0.42 * dot(unit(normal), LAMP) * normal[2].signum() } else { 1.0 };
        self.cover(&corners, 0.0, patch, |x, y| {
            let (x, y) = (x - first[0], y - first[1]);
            let (s, t) = ((x * c[1] - y * c[0]) / normal[2], (y * b[0] - x * b[1]) / normal[2]);
            // The slack leaves no crack between neighbours.
            (s > -1e-9 && t > -1e-9 && s + t < 1.0 + 1e-9).then(|| {
                let value = values[0] + s * (values[1] - values[0]) + t * (values[2] - values[0]);
                [first[2] + s * b[2] + t * c[2], *light.get_or_insert_with(|| lit().min(1.0)), value]
            })
        });
    }

    /// A piece of a curve, as a tube. All curves are one patch, so that only their outline is drawn.
    fn segment(&mut self, ends: [Triple; 2], values: [f64; 2]) {
        let step = sub(ends[1], ends[0]);
        let square = (step[0] * step[0] + step[1] * step[1]).max(1e-12);
        self.cover(&ends, CURVE, 0, |x, y| {
            let (x, y) = (x - ends[0][0], y - ends[0][1]);
            let t = ((x * step[0] + y * step[1]) / square).clamp(0.0, 1.0);
            let rise = CURVE * CURVE - (x - t * step[0]).powi(2) - (y - t * step[1]).powi(2);
            (rise > 0.0).then(|| [ends[0][2] + t * step[2] + rise.sqrt(), 1.0, values[0] + t * (values[1] - values[0])])
        });
    }

    /// A sample's colour, which is darker on a silhouette and, if `shows_edges`, on the edge of a cell.
    fn colour(&self, index: usize, shows_edges: bool) -> u8 {
        let (own, row) = (self.samples[index], self.size[0]);
        if own.patch == NO_PATCH {
            return PAPER;
        }
        let around = [index + 1, index + row, index.wrapping_sub(1), index.wrapping_sub(row)];
        let around = around.map(|index| self.samples.get(index).filter(|other| other.patch != own.patch));
        if around.iter().flatten().any(|other| other.nearness < own.nearness - CLIFF) {
            return palette::grey(0.2);
        }
        let is_edge = shows_edges && around[..2].iter().any(Option::is_some);
        palette::shaded(own.band.map(usize::from), f64::from(own.light) * if is_edge { 0.6 } else { 1.0 })
    }

    pub fn paint(&self, canvas: &mut Canvas) {
        let covered = || self.samples.iter().map(|sample| sample.patch).filter(|&patch| patch != NO_PATCH);
        let shows_edges = covered().count() >= SMALLEST_OUTLINED * covered().collect::<FxHashSet<_>>().len();
        let (row, mut blends) = (self.size[0], FxHashMap::default());
        for y in 0..self.size[1] / 2 {
            for x in 0..row / 2 {
                let colours = [0, 1, row, row + 1].map(|step| self.colour(2 * (y * row + x) + step, shows_edges));
                if colours != [PAPER; 4] {
                    canvas.set([x, y], *blends.entry(colours).or_insert_with(|| palette::blend(colours)));
                }
            }
        }
    }
}
