//! Triangles in a depth buffer, with two samples for each pixel along each axis.
//!
//! The picture is drawn in strips, each by one core in a buffer that fits its cache.

use std::ops::Range;

use bainite_element::vector::{Triple, cross, dot, range, sub};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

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
/// The rows of samples in a strip.
const STRIP: usize = 32;

#[derive(Clone, Copy)]
struct Fragment {
    nearness: f32,
    light: f32,
    patch: u32,
    band: Option<u8>,
}

/// One cell or face.
#[derive(Clone, Copy)]
struct Patch<'a> {
    number: u32,
    triangles: &'a [[usize; 3]],
    points: &'a [Triple],
    values: &'a [f64],
}

/// What is seen in a strip.
#[derive(Default)]
struct Strip {
    /// The colour of each sample, without and with the edges of cells. Empty if no patch is near.
    colours: Vec<[u8; 2]>,
    covered: usize,
    /// With repeats.
    visible: Vec<u32>,
}

pub fn paint(all: &[Patches], camera: &Camera, scale: &Scale, is_shaded: bool, canvas: &mut Canvas) {
    let (width, height) = (2 * canvas.width(), 2 * canvas.pixels().len() / canvas.width());
    let mut patches = Vec::new();
    for Patches { stride, triangles, points, values } in all {
        for (points, values) in points.chunks(*stride).zip(values.chunks(*stride)) {
            patches.push(Patch { number: patches.len() as u32, triangles, points, values });
        }
    }
    let mut near = vec![Vec::new(); height.div_ceil(STRIP)];
    for patch in &patches {
        let [top, bottom] = range(patch.points.iter().map(|&point| 2.0 * camera.project(point)[1]));
        let reach = if patch.triangles.is_empty() { CURVE + 2.0 } else { 2.0 };
        let strips = near.iter_mut().take((bottom + reach) as usize / STRIP + 1).skip((top - reach) as usize / STRIP);
        strips.for_each(|list| list.push(patch));
    }
    let empty = || Raster { width, rows: 0..0, samples: Vec::new(), scale };
    let draw = |raster: &mut Raster, (index, near): (usize, &Vec<&Patch>)| {
        if near.is_empty() {
            return Strip::default();
        }
        let own = index * STRIP..height.min((index + 1) * STRIP);
        // A sample's colour depends on its neighbours.
        raster.draw(own.start.saturating_sub(1)..height.min(own.end + 1), near, camera, is_shaded);
        raster.strip(own)
    };
    let strips: Vec<Strip> = near.par_iter().enumerate().map_init(empty, draw).collect();

    let mut is_visible = vec![false; patches.len()];
    strips.iter().flat_map(|strip| &strip.visible).for_each(|&patch| is_visible[patch as usize] = true);
    let covered: usize = strips.iter().map(|strip| strip.covered).sum();
    let shows_edges = covered >= SMALLEST_OUTLINED * is_visible.iter().filter(|&&is_visible| is_visible).count();
    let work = canvas.pixels().par_chunks_mut(width * STRIP / 4).zip(&strips);
    work.for_each_init(FxHashMap::default, |blends, (pixels, strip)| {
        for (pixels, samples) in pixels.chunks_mut(width / 2).zip(strip.colours.chunks(2 * width)) {
            for (x, pixel) in pixels.iter_mut().enumerate() {
                let colours = [0, 1, width, width + 1].map(|step| samples[2 * x + step][usize::from(shows_edges)]);
                if colours != [colours[0]; 4] {
                    *pixel = *blends.entry(u32::from_ne_bytes(colours)).or_insert_with(|| palette::blend(colours));
                } else if colours[0] != PAPER {
                    *pixel = colours[0];
                }
            }
        }
    });
}

/// The depth buffer of some rows of samples.
struct Raster<'a> {
    width: usize,
    rows: Range<usize>,
    samples: Vec<Fragment>,
    scale: &'a Scale,
}

impl Raster<'_> {
    fn draw(&mut self, rows: Range<usize>, patches: &[&Patch], camera: &Camera, is_shaded: bool) {
        let empty = Fragment { nearness: f32::MIN, light: 1.0, patch: NO_PATCH, band: None };
        self.samples.clear();
        self.samples.resize(rows.len() * self.width, empty);
        self.rows = rows;
        let mut seen = Vec::new();
        for &&Patch { number, triangles, points, values } in patches {
            seen.clear();
            seen.extend(points.iter().map(|&point| camera.project(point).map(|x| 2.0 * x)));
            for triangle in triangles {
                self.triangle(triangle.map(|k| seen[k]), triangle.map(|k| values[k]), number, is_shaded);
            }
            if triangles.is_empty() {
                (1..seen.len()).for_each(|k| self.segment([seen[k - 1], seen[k]], [values[k - 1], values[k]]));
            }
        }
    }

    /// Keeps the nearer of what each sample near `corners` has and what `at` gives for its centre.
    fn cover(&mut self, corners: &[Triple], reach: f64, patch: u32, mut at: impl FnMut(f64, f64) -> Option<Triple>) {
        let [columns, rows] = [0, 1].map(|k| {
            let [low, high] = range(corners.iter().map(|corner| corner[k]));
            (low - reach + 0.499) as usize..((high + reach + 0.501) as usize).min([self.width, self.rows.end][k])
        });
        for y in rows.start.max(self.rows.start)..rows.end {
            for x in columns.clone() {
                let Some([nearness, light, value]) = at(x as f64 + 0.5, y as f64 + 0.5) else { continue };
                let sample = &mut self.samples[(y - self.rows.start) * self.width + x];
                if nearness as f32 > sample.nearness {
                    let band = self.scale.band(value).map(|band| band as u8);
                    *sample = Fragment { nearness: nearness as f32, light: light as f32, patch, band };
                }
            }
        }
    }

    fn triangle(&mut self, corners: [Triple; 3], values: Triple, patch: u32, is_shaded: bool) {
        let [top, bottom] = [self.rows.start, self.rows.end].map(|row| row as f64);
        if corners.iter().all(|corner| corner[1] < top) || corners.iter().all(|corner| corner[1] > bottom) {
            return;
        }
        let [first, b, c] = corners;
        let [b, c] = [b, c].map(|corner| sub(corner, first));
        let (normal, mut light) = (cross(b, c), None);
        let inverse = normal[2].recip();
        let lit = || if is_shaded { 0.65 + 0.42 * dot(unit(normal), LAMP) * normal[2].signum() } else { 1.0 };
        self.cover(&corners, 0.0, patch, |x, y| {
            let (x, y) = (x - first[0], y - first[1]);
            let (s, t) = ((x * c[1] - y * c[0]) * inverse, (y * b[0] - x * b[1]) * inverse);
            // The slack leaves no crack between neighbours.
            ((s > -1e-9) & (t > -1e-9) & (s + t < 1.0 + 1e-9)).then(|| {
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

    /// The colour of a sample that a patch covers, without and with the edges of cells. A silhouette is darker still.
    fn colours(&self, index: usize) -> [u8; 2] {
        let (own, row) = (self.samples[index], self.width);
        let around = [index + 1, index + row, index.wrapping_sub(1), index.wrapping_sub(row)];
        let around = around.map(|index| self.samples.get(index).filter(|other| other.patch != own.patch));
        if around.iter().flatten().any(|other| other.nearness < own.nearness - CLIFF) {
            return [palette::grey(0.2); 2];
        }
        let shaded = |share: f64| palette::shaded(own.band.map(usize::from), f64::from(own.light) * share);
        let plain = shaded(1.0);
        [plain, if around[..2].iter().any(Option::is_some) { shaded(0.6) } else { plain }]
    }

    fn strip(&self, rows: Range<usize>) -> Strip {
        let (mut colours, first) =
            (vec![[PAPER; 2]; rows.len() * self.width], (rows.start - self.rows.start) * self.width);
        let (mut covered, mut visible) = (0, Vec::new());
        for (index, colours) in (first..).zip(&mut colours) {
            let patch = self.samples[index].patch;
            if patch != NO_PATCH {
                *colours = self.colours(index);
                covered += 1;
                visible.extend((visible.last() != Some(&patch)).then_some(patch));
            }
        }
        Strip { colours, covered, visible }
    }
}
