//! Finding the cell that holds a point.

use bainite_element::vector::{Triple, add_scaled, bounds, dot, norm, sub};
use bainite_mesh::Mesh;
use rayon::prelude::*;

use crate::geometry::Jacobian;

/// How far outside a cell a point may lie, as a part of the cell's size.
pub(super) const TOLERANCE: f64 = 1e-6;

/// The most that it may lie outside where the cell approximates a curved boundary.
pub(super) const WIDEST_GAP: f64 = 0.1;

/// How far rounding moves a reference point.
pub(super) const ROUNDING: f64 = 1e-12;

/// The cells in a leaf of the tree.
const LEAF: usize = 8;

type Bounds = [Triple; 2];

/// The point of a cell at which a field is evaluated for a given point: that point, or the nearest.
#[derive(Clone, Copy)]
pub(crate) struct Hit {
    pub cell: u32,
    pub reference: Triple,
    /// Zero if the cell holds the given point up to rounding.
    pub distance: f64,
}

/// A balanced tree of boxes around the cells.
pub(crate) struct Locator {
    pub mesh: Mesh,
    /// Each node of the tree covers a range of these, and its two children the halves.
    cells: Vec<u32>,
    /// The nodes in preorder, with room for a full tree.
    boxes: Vec<Bounds>,
}

fn holds([low, high]: &Bounds, point: Triple, slack: f64) -> bool {
    let margin = if slack > 0.0 { slack * norm(sub(*high, *low)) } else { 0.0 };
    (0..3).all(|axis| low[axis] - margin <= point[axis] && point[axis] <= high[axis] + margin)
}

/// A box that surely holds a cell. A curved one may bulge past its nodes.
fn cell_bounds(mesh: &Mesh, cell: u32) -> Bounds {
    let (cell_type, nodes) = mesh.cell(cell as usize);
    let [low, high] = bounds(mesh.positions(nodes));
    let margin = norm(sub(high, low)) * if cell_type.order() > 1 { 0.3 } else { TOLERANCE };
    [low.map(|x| x - margin), high.map(|x| x + margin)]
}

fn build(mesh: &Mesh, cells: &mut [([f32; 3], u32)], boxes: &mut [Bounds]) -> Bounds {
    let (own, below) = boxes.split_first_mut().expect("the tree has room for every node");
    *own = if below.is_empty() {
        bounds(cells.iter().flat_map(|&(_, cell)| cell_bounds(mesh, cell)))
    } else {
        let [low, high] = bounds(cells.iter().map(|(centre, _)| centre.map(f64::from)));
        let axis = (0..3).max_by(|&a, &b| (high[a] - low[a]).total_cmp(&(high[b] - low[b]))).unwrap_or(0);
        let middle = cells.len() / 2;
        cells.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        let ((left, right), (first, second)) = (cells.split_at_mut(middle), below.split_at_mut(below.len() / 2));
        let (left, right) = rayon::join(|| build(mesh, left, first), || build(mesh, right, second));
        bounds(left.into_iter().chain(right))
    };
    *own
}

impl Locator {
    pub fn new(mesh: Mesh) -> Locator {
        let origin = mesh.cell_centre(0);
        let centre = |cell: usize| (sub(mesh.cell_centre(cell), origin).map(|x| x as f32), cell as u32);
        let mut cells: Vec<_> = (0..mesh.cell_count()).into_par_iter().with_min_len(1 << 12).map(centre).collect();
        let mut boxes = vec![[[0.0; 3]; 2]; 2 * cells.len().div_ceil(LEAF).next_power_of_two() - 1];
        build(&mesh, &mut cells, &mut boxes);
        Locator { cells: cells.into_iter().map(|(_, cell)| cell).collect(), boxes, mesh }
    }

    /// The lowest `wanted` cell that holds a point. If none does, the nearest that the point may belong to.
    pub fn find(&self, point: Triple, wanted: &dyn Fn(u32) -> bool) -> Option<Hit> {
        let inside = |cell: u32| {
            let shape = self.mesh.cell(cell as usize).0.shape();
            let reference = self.newton(cell, point, shape.centroid()).filter(|&at| shape.contains(at, ROUNDING))?;
            Some(Hit { cell, reference, distance: 0.0 })
        };
        let near = |slack: f64| self.cells_near(point, slack).into_iter().filter(|&cell| wanted(cell));
        near(0.0).find_map(inside).or_else(|| {
            let hits = near(WIDEST_GAP).filter_map(|cell| self.project(cell, point));
            hits.min_by(|a, b| a.distance.total_cmp(&b.distance))
        })
    }

    /// The cells, ascending, whose boxes hold a point once each has grown by `slack` times its diagonal.
    pub(super) fn cells_near(&self, point: Triple, slack: f64) -> Vec<u32> {
        let reaches = |bounds: &Bounds| holds(bounds, point, slack);
        let (mut pending, mut found) = (vec![(&self.cells[..], &self.boxes[..])], Vec::new());
        while let Some((cells, boxes)) = pending.pop() {
            match boxes {
                [own, ..] if !reaches(own) => {}
                [_] => found.extend(cells.iter().filter(|&&cell| reaches(&cell_bounds(&self.mesh, cell)))),
                _ => {
                    let ((left, right), (first, second)) =
                        (cells.split_at(cells.len() / 2), boxes[1..].split_at(boxes.len() / 2));
                    pending.extend([(left, first), (right, second)]);
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// The image of a reference point less `point`, and the derivative of the cell's map there.
    pub(super) fn miss(&self, cell: u32, reference: Triple, point: Triple) -> (Triple, Jacobian) {
        let (cell_type, nodes) = self.mesh.cell(cell as usize);
        let table = cell_type.geometry().tabulate(&[reference]);
        let miss = table.position(0, self.mesh.positions(nodes).map(|x| sub(x, point)));
        (miss, Jacobian::new(&self.mesh, nodes, &table, 0))
    }

    /// The distance from a point to the furthest node of a cell.
    pub(super) fn size(&self, cell: u32, point: Triple) -> f64 {
        self.mesh.positions(self.mesh.cell(cell as usize).1).map(|x| norm(sub(x, point))).fold(0.0, f64::max)
    }

    /// The reference point that a cell maps to `point`. Newton's method may miss it in a thin or strongly curved cell.
    fn newton(&self, cell: u32, point: Triple, mut reference: Triple) -> Option<Triple> {
        for _ in 0..30 {
            let (miss, jacobian) = self.miss(cell, reference, point);
            let step = jacobian.inverse().map(|row| dot(row, miss));
            reference = add_scaled(reference, -1.0 / norm(step).max(1.0), step);
            if norm(step) < 1e-9 {
                // On a curve or a surface, what remains is the distance from it.
                return (norm(miss) <= TOLERANCE * self.size(cell, point)).then_some(reference);
            }
            if !reference.iter().all(|x| (-2.0..3.0).contains(x)) {
                break;
            }
        }
        None
    }
}
