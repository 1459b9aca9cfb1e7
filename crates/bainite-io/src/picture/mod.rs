//! Pictures of values on surfaces and curves, with a colour bar, as PNG files.

mod camera;
mod canvas;
mod palette;
mod raster;
mod scale;

use std::path::Path;

use bainite_element::vector::Triple;
use bainite_error::{Result, ensure};

use camera::{Camera, Viewport};
use canvas::{CHARACTER, Canvas};
use palette::{BANDS, INK};
use scale::Scale;

/// Cells or faces that are divided alike, each with points of its own.
#[derive(Clone, Debug, Default)]
pub struct Patches {
    /// The number of points of one patch.
    pub stride: usize,
    /// The triangles among the points of a patch. Without any, a patch is a curve through its points.
    pub triangles: Vec<[usize; 3]>,
    /// The points, one patch after another.
    pub points: Vec<Triple>,
    /// The value at each point. Where it is not finite the patch is grey.
    pub values: Vec<f64>,
}

/// How the patches are seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ViewKind {
    /// As a graph of the value against x.
    Graph,
    /// As the plane z = 0.
    Plane,
    /// In space, from a direction, or else from one that suits the body.
    Space(Option<Triple>),
}

/// What a picture shows.
#[derive(Clone, Debug)]
pub struct Picture<'a> {
    /// The text above it.
    pub title: &'a str,
    /// Its width and height in pixels.
    pub size: [usize; 2],
    /// The ends of the colour bar; by default the extremes of the values.
    pub range: Option<[f64; 2]>,
    /// How it is seen.
    pub view: ViewKind,
    /// What is drawn.
    pub patches: Vec<Patches>,
}

const MARGIN: usize = 16;
const BAR_WIDTH: usize = 22;
const TICK: usize = 5;

impl Picture<'_> {
    /// Writes the PNG file, whole or not at all.
    ///
    /// # Errors
    /// If the size, the range or the direction is not valid, no value is finite, or the file cannot be written.
    pub fn write(self, path: &Path) -> Result<()> {
        let canvas = self.draw()?;
        crate::write_file(path, |file| canvas.encode(file))
    }

    fn draw(mut self) -> Result<Canvas> {
        let [width, height] = self.size;
        ensure!(
            (320..=4096).contains(&width) && (240..=4096).contains(&height),
            Invalid,
            "a plot has from 320 by 240 to 4096 by 4096 pixels, not {width} by {height}"
        );
        let scale = Scale::new(self.range, self.patches.iter().flat_map(|patches| &patches.values))?;
        let mut canvas = Canvas::new(width, height);
        canvas.text([MARGIN, MARGIN / 2], self.title);
        let (top, bottom) = (MARGIN + 2 * CHARACTER[1], height - MARGIN - CHARACTER[1]);
        let right = colour_bar(&mut canvas, &scale, [top, bottom]) - 2 * MARGIN;
        let frame = Viewport { low: [2.0 * MARGIN as f64, top as f64], high: [right as f64, bottom as f64] };

        let camera = match self.view {
            ViewKind::Graph => {
                let along =
                    Scale::new(None, self.patches.iter().flat_map(|patches| &patches.points).map(|point| &point[0]))?;
                for Patches { points, values, .. } in &mut self.patches {
                    for (point, &value) in points.iter_mut().zip(&*values) {
                        let [x, y] = [along.fraction(point[0]), scale.fraction(value)];
                        *point = [x * frame.extent(0), y * frame.extent(1), 0.0];
                    }
                }
                graph_axes(&mut canvas, &along, &scale, &frame);
                Camera::of_pixels(&frame)
            }
            ViewKind::Plane => Camera::fitted([0.0, 0.0, 1.0], &self.patches, &frame)?,
            ViewKind::Space(direction) => Camera::fitted(
                direction.unwrap_or_else(|| camera::good_direction(&self.patches)),
                &self.patches,
                &frame,
            )?,
        };
        let is_in_space = matches!(self.view, ViewKind::Space(_));
        raster::paint(&self.patches, &camera, &scale, is_in_space, &mut canvas);
        if is_in_space {
            triad(&mut canvas, &camera, [44.0, height as f64 - 44.0]);
        }
        Ok(canvas)
    }
}

/// Draws the bar with its numbers at the right, and gives the column where it starts.
fn colour_bar(canvas: &mut Canvas, scale: &Scale, [top, bottom]: [usize; 2]) -> usize {
    let length = (bottom - top) as f64;
    let ticks = scale.ticks(length / (1.1 * CHARACTER[1] as f64));
    let widest = ticks.iter().map(|(_, label)| label.len()).max().unwrap_or(0) * CHARACTER[0];
    let labels = canvas.width().saturating_sub(MARGIN + widest).max(canvas.width() / 2);
    let (left, right) = (labels - 2 * TICK - BAR_WIDTH, labels - 2 * TICK);
    let row = |fraction: f64| bottom - (fraction * length).round() as usize;
    canvas.fill([left - 1, top - 1], [right + 1, bottom + 1], INK);
    for band in 0..BANDS {
        let [start, end] = [band + 1, band].map(|edge| row(edge as f64 / BANDS as f64));
        canvas.fill(
            [left, start],
            [right, end],
            palette::shaded(Some(if scale.is_one_value() { BANDS / 2 } else { band }), 1.0),
        );
    }
    for (fraction, label) in ticks {
        canvas.fill([right, row(fraction)], [right + TICK, row(fraction) + 1], INK);
        canvas.text([labels, row(fraction) - CHARACTER[1] / 2], &label);
    }
    left
}

/// The x axis of a graph, and lines across from the numbers of the colour bar, which is its other axis.
fn graph_axes(canvas: &mut Canvas, along: &Scale, values: &Scale, frame: &Viewport) {
    let ([left, top], [right, bottom]) = (frame.low.map(|x| x as usize), frame.high.map(|x| x as usize));
    let faint = palette::grey(0.88);
    for (fraction, _) in values.ticks(frame.extent(1) / (1.1 * CHARACTER[1] as f64)) {
        let row = bottom - (fraction * frame.extent(1)).round() as usize;
        canvas.fill([left, row], [right, row + 1], faint);
    }
    let widest = along.ticks(1.0).iter().map(|(_, label)| label.len()).fold(4, usize::max) + 2;
    for (fraction, label) in along.ticks(frame.extent(0) / (widest * CHARACTER[0]) as f64) {
        let column = left + (fraction * frame.extent(0)).round() as usize;
        canvas.fill([column, top], [column + 1, bottom + TICK], faint);
        canvas.text([column.saturating_sub(label.len() * CHARACTER[0] / 2), bottom + 2 * TICK], &label);
    }
}

/// The directions of the axes.
fn triad(canvas: &mut Canvas, camera: &Camera, origin: [f64; 2]) {
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let direction = camera.axis_on_screen(axis);
        let length = direction[0].hypot(direction[1]);
        if length > 0.1 {
            let tip = |reach: f64| [0, 1].map(|k| origin[k] + reach * direction[k]);
            canvas.line(origin, tip(24.0));
            let centre = tip(24.0 + 9.0 / length);
            canvas.text([0, 1].map(|k| centre[k] as usize - CHARACTER[k] / 2), name);
        }
    }
}
