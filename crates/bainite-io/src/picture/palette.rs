//! The 256 colours of a picture: bands of value in several shades, then greys. A palette keeps files small.

use std::sync::LazyLock;

/// The count is odd, so that rounding about zero does not speckle a field with a symmetric range.
pub const BANDS: usize = 15;
const SHADES: usize = 15;
const GREYS: usize = 256 - BANDS * SHADES;
const DARKEST: f64 = 0.4;

/// Black, for text and lines.
pub const INK: u8 = (BANDS * SHADES) as u8;
/// White.
pub const PAPER: u8 = u8::MAX;

/// From blue through pale yellow to red, which readers who confuse red and green can follow.
const STOPS: [[f64; 3]; 7] = [
    [48.0, 66.0, 170.0],
    [62.0, 136.0, 214.0],
    [140.0, 205.0, 232.0],
    [246.0, 244.0, 190.0],
    [252.0, 190.0, 96.0],
    [238.0, 108.0, 52.0],
    [184.0, 20.0, 40.0],
];

pub static COLOURS: LazyLock<[[u8; 3]; 256]> = LazyLock::new(|| {
    std::array::from_fn(|index| match index.checked_sub(BANDS * SHADES) {
        Some(grey) => [(255 * grey / (GREYS - 1)) as u8; 3],
        None => {
            let place = (index / SHADES * (STOPS.len() - 1)) as f64 / (BANDS - 1) as f64;
            let stop = (place as usize).min(STOPS.len() - 2);
            let light = DARKEST + (1.0 - DARKEST) * (index % SHADES) as f64 / (SHADES - 1) as f64;
            let mixed = |c: usize| STOPS[stop][c] + (place - stop as f64) * (STOPS[stop + 1][c] - STOPS[stop][c]);
            [0, 1, 2].map(|c| (light * mixed(c)).round() as u8)
        }
    })
});

/// The grey from black at 0 to white at 1.
pub fn grey(light: f64) -> u8 {
    INK + (light.clamp(0.0, 1.0) * (GREYS - 1) as f64).round() as u8
}

/// A band's colour, or grey for none, in a light from 0 to 1.
pub fn shaded(band: Option<usize>, light: f64) -> u8 {
    let shade = ((light - DARKEST) / (1.0 - DARKEST)).clamp(0.0, 1.0) * (SHADES - 1) as f64;
    band.map_or_else(|| grey(0.75 * light), |band| (band * SHADES + shade.round() as usize) as u8)
}

/// The colour that is nearest to the mean of four.
pub fn blend(colours: [u8; 4]) -> u8 {
    let table = &*COLOURS;
    let sum = [0, 1, 2].map(|c| colours.iter().map(|&k| i32::from(table[usize::from(k)][c])).sum::<i32>());
    let distance = |k: &u8| (0..3).map(|c| (4 * i32::from(table[usize::from(*k)][c]) - sum[c]).pow(2)).sum::<i32>();
    // Another band's colour would show a value that is not there.
    let (bands, shades) = (colours.map(|own| own / SHADES as u8), SHADES as u8);
    let allowed =
        (0..BANDS as u8).filter(|band| bands.contains(band)).flat_map(|band| band * shades..(band + 1) * shades);
    allowed.chain(INK..=PAPER).min_by_key(distance).unwrap_or(PAPER)
}
