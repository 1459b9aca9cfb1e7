//! The pixels of a picture, with text and lines.

use std::io::{self, Write};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::palette::{COLOURS, INK, PAPER, grey};

/// The width and the height of a character.
pub const CHARACTER: [usize; 2] = [get_raster_width(FontWeight::Regular, RasterHeight::Size20), 20];

/// The letters from α to ω, which the font lacks.
const GREEK: &str = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda µ nu xi omicron pi rho sigma \
                     sigma tau upsilon phi chi psi omega";

pub struct Canvas {
    width: usize,
    pixels: Vec<u8>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Canvas {
        Canvas { width, pixels: vec![PAPER; width * height] }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The pixels, row after row.
    pub fn pixels(&mut self) -> &mut [u8] {
        &mut self.pixels
    }

    /// Sets a pixel, if it is on the canvas.
    pub fn set(&mut self, [x, y]: [usize; 2], colour: u8) {
        if let Some(pixel) = self.pixels.get_mut(y * self.width + x).filter(|_| x < self.width) {
            *pixel = colour;
        }
    }

    /// Fills from `low` up to, and without, `high`.
    pub fn fill(&mut self, low: [usize; 2], high: [usize; 2], colour: u8) {
        (low[1]..high[1]).for_each(|y| (low[0]..high[0]).for_each(|x| self.set([x, y], colour)));
    }

    pub fn line(&mut self, from: [f64; 2], to: [f64; 2]) {
        let steps = (to[0] - from[0]).abs().max((to[1] - from[1]).abs()).ceil().max(1.0);
        for step in 0..=steps as usize {
            self.set([0, 1].map(|k| (from[k] + (to[k] - from[k]) * step as f64 / steps).round() as usize), INK);
        }
    }

    /// Writes from a top left corner.
    pub fn text(&mut self, [left, top]: [usize; 2], text: &str) {
        let raster = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size20);
        let spelt: String = text.chars().map(spelling).collect();
        for (place, glyph) in spelt.chars().filter_map(|letter| raster(letter).or(raster('?'))).enumerate() {
            for (y, row) in glyph.rows().enumerate() {
                for (x, &ink) in row.iter().enumerate().filter(|(_, ink)| **ink > 16) {
                    self.set([left + place * CHARACTER[0] + x, top + y], grey(1.0 - f64::from(ink) / 230.0));
                }
            }
        }
    }

    pub fn encode(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(file, self.width as u32, (self.pixels.len() / self.width) as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(COLOURS.as_flattened());
        encoder.set_compression(png::Compression::Balanced);
        // Differences between the indices of a palette mean nothing.
        encoder.set_filter(png::Filter::NoFilter);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels)?;
        Ok(writer.finish()?)
    }
}

fn spelling(letter: char) -> String {
    let name = |first: char| GREEK.split(' ').nth(letter as usize - first as usize).unwrap_or("?");
    match letter {
        'α'..='ω' => name('α').to_owned(),
        'Α'..='Ω' => name('Α').char_indices().map(|(k, c)| if k == 0 { c.to_ascii_uppercase() } else { c }).collect(),
        '−' | '–' | '—' => "-".to_owned(),
        _ => letter.to_string(),
    }
}
