//! Positions along a Hilbert curve through the mesh.

use std::sync::OnceLock;

use bainite_element::vector;
use rayon::prelude::*;

use crate::mesh::Mesh;

/// The map from a point to its position along the curve.
pub(crate) struct CurveKeys {
    curve: &'static Curve,
    low: [f64; 3],
    scale: [f64; 3],
    last: u64,
}

impl CurveKeys {
    pub fn new(mesh: &Mesh, [low, high]: [[f64; 3]; 2]) -> CurveKeys {
        let curve = Curve::of(mesh.space_dimension());
        let sampled = || stretch(mesh, sampled_cells(mesh.cell_count()).map(|cell| proportions(mesh, cell)));
        let stretch = mesh.whole.as_ref().map_or_else(sampled, |whole| whole.stretch);
        let side = (0..3).map(|axis| (high[axis] - low[axis]) * stretch[axis]).fold(0.0, f64::max);
        let last = (1_u64 << curve.bits) - 1;
        CurveKeys { curve, low, scale: stretch.map(|stretch| stretch / side * last as f64), last }
    }

    #[inline]
    pub fn key(&self, point: [f64; 3]) -> u64 {
        let step = |axis: usize| (((point[axis] - self.low[axis]) * self.scale[axis]) as u64).min(self.last) as u32;
        self.curve.key([step(0), step(1), step(2)])
    }
}

/// The upper and the lower word of each node's key. Nodes outside `bounds` count as lying on it.
pub fn keys(mesh: &Mesh, bounds: [[f64; 3]; 2]) -> [Vec<u32>; 2] {
    let frame = CurveKeys::new(mesh, bounds);
    let keys = mesh.nodes().par_iter().with_min_len(1 << 13).map(|&node| frame.key(node));
    keys.map(|key| ((key >> 32) as u32, key as u32)).unzip().into()
}

/// The box around the nodes that cells use, which is quicker to find if `is_all_used`.
pub fn bounds(mesh: &Mesh, is_all_used: bool) -> [[f64; 3]; 2] {
    if !is_all_used || mesh.whole.is_some() {
        return mesh.bounds();
    }
    let corners = mesh.nodes().par_chunks(1 << 14).flat_map_iter(|chunk| vector::bounds(chunk.iter().copied()));
    vector::bounds(corners.collect::<Vec<_>>())
}

/// Some sample cells of a mesh of `count`.
pub(crate) fn sampled_cells(count: usize) -> impl Iterator<Item = usize> {
    const SAMPLES: usize = 2048;
    // A large prime stride keeps the samples out of step with the rows of a lattice.
    (0..count.min(SAMPLES) as u64).map(move |sample| (sample * 2_654_435_761 % count as u64) as usize)
}

/// A cell's extent along each axis, as a part of the longest.
pub(crate) fn proportions(mesh: &Mesh, cell: usize) -> [f64; 3] {
    let [low, high] = vector::bounds(mesh.positions(mesh.cell(cell).1));
    let extent = vector::sub(high, low);
    let longest = extent.into_iter().fold(0.0, f64::max);
    extent.map(|extent| extent / longest)
}

/// A power of two for each axis that makes the typical cell about as long as it is wide.
///
/// A piece of the curve then holds a compact patch of cells, whether a thin box has few cells across or flat ones.
pub(crate) fn stretch(mesh: &Mesh, samples: impl Iterator<Item = [f64; 3]>) -> [f64; 3] {
    let widths = samples.fold([0.0; 3], |sum, sample| [0, 1, 2].map(|axis| sum[axis] + sample[axis]));
    let widest = widths.into_iter().fold(0.0, f64::max);
    // Do not stretch a curve or surface in 3D: if it is nearly level, its cells have no extent along one axis.
    let most = if mesh.dimension() == mesh.space_dimension() { 1e9 } else { 1.0 };
    widths.map(|width| {
        let mut factor = 1.0;
        while width > 0.0 && factor < most && 1.5 * factor * width < widest {
            factor *= 2.0;
        }
        factor
    })
}

/// The curve as an automaton that reads several bits of each coordinate at a step.
struct Curve {
    dimension: usize,
    /// The bits of a coordinate.
    bits: usize,
    /// How many of them a step reads.
    levels: usize,
    /// By state and bits read: the digits of the key, and above them the next state.
    steps: Vec<u16>,
}

impl Curve {
    fn of(dimension: usize) -> &'static Curve {
        static CURVES: [OnceLock<Curve>; 3] = [const { OnceLock::new() }; 3];
        CURVES[dimension - 1].get_or_init(|| Curve::new(dimension))
    }

    fn new(dimension: usize) -> Curve {
        let (bits, levels) = [(32, 8), (32, 4), (21, 3)][dimension - 1];
        let width = dimension * levels;
        let step = |index: usize| {
            let (mut entry, mut axis) = ((index >> width) % (1 << dimension), index >> (width + dimension));
            let mut digits = 0;
            for level in (0..levels).rev() {
                let corner = (0..dimension).map(|k| (index >> (k * levels + level) & 1) << k).sum();
                digits = digits << dimension | descend(dimension, corner, &mut entry, &mut axis);
            }
            ((axis << dimension | entry) << width | digits) as u16
        };
        Curve { dimension, bits, levels, steps: (0..dimension << (dimension + width)).map(step).collect() }
    }

    #[inline]
    fn key(&self, point: [u32; 3]) -> u64 {
        match self.dimension {
            1 => self.walk::<1>(point),
            2 => self.walk::<2>(point),
            _ => self.walk::<3>(point),
        }
    }

    #[inline]
    fn walk<const DIMENSION: usize>(&self, point: [u32; 3]) -> u64 {
        let width = DIMENSION * self.levels;
        let (digit_mask, level_mask) = ((1 << width) - 1, (1 << self.levels) - 1);
        let (mut key, mut state, mut shift) = (0, 0, self.bits);
        while shift > 0 {
            shift -= self.levels;
            let mut index = state;
            for axis in 0..DIMENSION {
                index |= (point[axis] as usize >> shift & level_mask) << (axis * self.levels);
            }
            let step = usize::from(self.steps[index]);
            (key, state) = (key << width | (step & digit_mask) as u64, step & !digit_mask);
        }
        key
    }
}

/// When the curve visits the child cube at `corner`, and how it runs inside that child.
///
/// The curve enters a cube at the corner `entry` and leaves it one step along `axis` from there. See Hamilton,
/// Compact Hilbert Indices, Dalhousie University, 2006.
fn descend(dimension: usize, corner: usize, entry: &mut usize, axis: &mut usize) -> usize {
    let gray = |x: usize| x ^ x >> 1;
    let rotate_left = |x: usize, by: usize| (x << by | x >> (dimension - by)) & ((1 << dimension) - 1);
    let rotation = (*axis + 1) % dimension;
    let is_here = |&child: &usize| rotate_left(gray(child), rotation) ^ *entry == corner;
    let child = (0..1 << dimension).find(is_here).expect("the curve visits every corner");
    let (child_entry, child_axis) = match child {
        0 => (0, 0),
        _ => (gray((child - 1) & !1), ((child - 1) | 1).trailing_ones() as usize),
    };
    *entry ^= rotate_left(child_entry, rotation);
    *axis = (*axis + child_axis + 1) % dimension;
    child
}

#[cfg(test)]
mod tests {
    use super::Curve;

    #[test]
    fn consecutive_keys_are_neighbours() {
        for dimension in 1..=3 {
            let curve = Curve::of(dimension);
            for shift in [0, curve.bits - 5] {
                let point = |index: u32| [0, 1, 2].map(|axis| index >> (5 * axis) & 31);
                let mut points: Vec<_> = (0..1 << (5 * dimension)).map(point).collect();
                points.sort_by_key(|point| curve.key(point.map(|x| x << shift)));
                for pair in points.windows(2) {
                    assert_eq!((0..3).map(|axis| pair[0][axis].abs_diff(pair[1][axis])).sum::<u32>(), 1);
                }
            }
        }
    }
}
