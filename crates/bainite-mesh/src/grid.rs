//! Regular meshes of a box.

use bainite_element::{CellType, Shape};
use bainite_error::{Result, ensure, error, index_count};
use rayon::prelude::*;

use crate::cells::Cells;
use crate::facets::Facet;
use crate::mesh::Mesh;
use crate::sets::{Content, NamedSet, SetKind};

const SIDES: [[&str; 2]; 3] = [["left", "right"], ["bottom", "top"], ["front", "back"]];

/// A cube's corner `i` is at x = bit 0, y = bit 1 and z = bit 2 of `i`. This stands for the cube's centre.
const CENTRE: usize = 8;

/// A regular mesh of an interval, a rectangle or a box.
///
/// The box is cut into squares or cubes. Each of those holds 2 triangles, 6 tetrahedra, 2 wedges, 6 pyramids around a
/// node at its centre, or 1 cell of another shape. The sides are the facet sets `left` and `right` (lowest and highest
/// x), `bottom` and `top` (y), and `front` and `back` (z). Nodes and cells run along x first, then y, then z.
#[derive(Clone, Debug)]
#[must_use]
pub struct Grid {
    shape: Shape,
    divisions: Vec<usize>,
    low: Vec<f64>,
    high: Vec<f64>,
}

impl Grid {
    /// The unit interval, square or cube, cut into `divisions` along every axis.
    pub fn new(shape: Shape, divisions: usize) -> Grid {
        Grid::with_divisions(shape, vec![divisions; shape.dimension()])
    }

    /// The unit interval, square or cube, with a number of divisions for each of its axes.
    pub fn with_divisions(shape: Shape, divisions: impl Into<Vec<usize>>) -> Grid {
        let axes = shape.dimension();
        Grid { shape, divisions: divisions.into(), low: vec![0.0; axes], high: vec![1.0; axes] }
    }

    /// Fills the box between two corners, which have one coordinate for each axis of the shape.
    pub fn spanning(self, low: impl Into<Vec<f64>>, high: impl Into<Vec<f64>>) -> Grid {
        Grid { low: low.into(), high: high.into(), ..self }
    }

    /// Makes the mesh.
    ///
    /// # Errors
    /// If an axis has no division or no length, the number of axes does not fit the shape, or the mesh is too large for
    /// 32-bit indices or for the memory.
    pub fn build(&self) -> Result<Mesh> {
        self.build_window(self.whole()?)
    }

    /// The cells in a box of cubes, with the grid's sides as far as they reach it.
    pub(crate) fn build_window(&self, window: Window) -> Result<Mesh> {
        let points = [0, 1, 2].map(|axis| window.counts[axis].saturating_add((axis < self.divisions.len()).into()));
        let (cell_type, pattern) = pattern(self.shape);
        let (axes, per_cube) = (self.shape.dimension(), pattern.len() / cell_type.node_count());
        let cubes = window.counts.iter().fold(1u64, |product, &n| product.saturating_mul(n as u64));
        let corners = points.iter().fold(1u64, |product, &n| product.saturating_mul(n as u64));
        index_count(cubes.saturating_mul(per_cube as u64), "cells")?;
        let node_count =
            index_count(corners.saturating_add(if pattern.contains(&CENTRE) { cubes } else { 0 }), "nodes")?;
        let (cubes, corners) = (cubes as usize, corners as usize);

        let (mut nodes, mut connectivity) = (reserve(node_count as usize)?, reserve(cubes * pattern.len())?);
        self.check_spacing()?;
        nodes.par_extend((0..node_count as usize).into_par_iter().map(|node| match node.checked_sub(corners) {
            None => self.position(window.place(split(node, points)), 0.0),
            Some(cube) => self.position(window.place(split(cube, window.counts)), 0.5),
        }));
        connectivity.par_extend(rayon::iter::repeat_n(0, cubes * pattern.len()));
        let [width, height, _] = points;
        connectivity.par_chunks_mut(pattern.len()).with_min_len(1024).enumerate().for_each(|(cube, nodes)| {
            let [x, y, z] = split(cube, window.counts);
            for (node, &corner) in nodes.iter_mut().zip(pattern) {
                let on_lattice = x + (corner & 1) + width * (y + (corner >> 1 & 1) + height * (z + (corner >> 2)));
                *node = if corner == CENTRE { corners + cube } else { on_lattice } as u32;
            }
        });

        let mut cells = Cells::default();
        cells.append(cell_type, connectivity);
        let mut mesh = Mesh::from_valid(nodes, cells, axes);
        for axis in 0..axes {
            for (end, name) in SIDES[axis].into_iter().enumerate() {
                let mut facets = side(cell_type, pattern, window.counts, axis, end);
                let across = |counts: &[usize]| counts.iter().product::<usize>() / counts[axis];
                let listed = Some(facets.len() / across(&window.counts) * across(&self.divisions));
                if window.first[axis] + end * window.counts[axis] != end * self.divisions[axis] {
                    facets = Vec::new();
                }
                let set = NamedSet::new(name, SetKind::Facets, Content { facets, ..Content::default() });
                mesh.push_set(NamedSet { listed, ..set });
            }
        }
        Ok(mesh)
    }

    pub(crate) fn whole(&self) -> Result<Window> {
        let Grid { shape, divisions, low, high } = self;
        let axes = shape.dimension();
        ensure!(axes > 0, Invalid, "a grid cannot be made of points");
        ensure!(
            [divisions.len(), low.len(), high.len()] == [axes; 3],
            Invalid,
            "a {shape} grid has {axes} axes, but was given the divisions {divisions:?} and the corners {low:?} and {high:?}"
        );
        ensure!(!divisions.contains(&0), Invalid, "a grid needs at least one division on each axis, not {divisions:?}");
        ensure!(
            low.iter().zip(high).all(|(low, high)| low < high && (high - low).is_finite()),
            Invalid,
            "a grid's low corner {low:?} must be below its high corner {high:?} on every axis, and both finite"
        );
        Ok(Window { first: [0; 3], counts: [0, 1, 2].map(|axis| divisions.get(axis).copied().unwrap_or(1)) })
    }

    fn check_spacing(&self) -> Result<()> {
        for (axis, (low, high)) in self.low.iter().zip(&self.high).enumerate() {
            let step = (high - low) / self.divisions[axis] as f64;
            let resolved = step > 16.0 * f64::EPSILON * low.abs().max(high.abs());
            ensure!(resolved, Invalid, "cells of size {step:e} between {low:e} and {high:e} are lost in rounding");
        }
        Ok(())
    }

    fn position(&self, at: [usize; 3], offset: f64) -> [f64; 3] {
        let mut x = [0.0; 3];
        for (axis, &n) in self.divisions.iter().enumerate() {
            let (low, high) = (self.low[axis], self.high[axis]);
            // The last node is the corner itself, so that `x == high` finds it.
            x[axis] = if at[axis] == n { high } else { low + (high - low) * ((at[axis] as f64 + offset) / n as f64) };
        }
        x
    }
}

/// A box of a grid's cubes. It counts 1 along the axes that the shape lacks.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub first: [usize; 3],
    pub counts: [usize; 3],
}

impl Window {
    /// Where a place in this box is in the grid.
    pub fn place(&self, at: [usize; 3]) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.first[axis] + at[axis])
    }
}

pub(crate) fn split(index: usize, counts: [usize; 3]) -> [usize; 3] {
    [index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]]
}

/// An empty vector with room for `count` items, or an error in place of an abort.
fn reserve<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    let bytes = count.saturating_mul(size_of::<T>());
    items.try_reserve_exact(count).map_err(|_| error!(OutOfMemory, "the host cannot give the mesh {bytes} bytes"))?;
    Ok(items)
}

/// The cells of one cube, positively oriented, as the cube's corners.
fn pattern(shape: Shape) -> (CellType, &'static [usize]) {
    match shape {
        Shape::Triangle => (CellType::Tri3, &[0, 1, 3, 0, 3, 2]),
        Shape::Quadrilateral => (CellType::Quad4, &[0, 1, 3, 2]),
        // One tetrahedron for each path along the axes from corner 0 to corner 7.
        Shape::Tetrahedron => {
            (CellType::Tet4, &[0, 1, 3, 7, 0, 5, 1, 7, 0, 3, 2, 7, 0, 2, 6, 7, 0, 4, 5, 7, 0, 6, 4, 7])
        }
        Shape::Hexahedron => (CellType::Hex8, &[0, 1, 3, 2, 4, 5, 7, 6]),
        Shape::Wedge => (CellType::Wedge6, &[0, 1, 3, 4, 5, 7, 0, 3, 2, 4, 7, 6]),
        Shape::Pyramid => (
            CellType::Pyramid5,
            &[0, 1, 3, 2, 8, 4, 6, 7, 5, 8, 0, 4, 5, 1, 8, 2, 3, 7, 6, 8, 0, 2, 6, 4, 8, 1, 5, 7, 3, 8],
        ),
        _ => (CellType::Line2, &[0, 1]),
    }
}

/// The facets at the low (0) or high (1) `end` of an axis.
fn side(cell_type: CellType, pattern: &[usize], divisions: [usize; 3], axis: usize, end: usize) -> Vec<Facet> {
    let cells = pattern.chunks(cell_type.node_count());
    let per_cube = cells.len();
    let mut in_cube = Vec::new();
    for (cell, corners) in cells.enumerate() {
        for (local, vertices) in cell_type.shape().facets().iter().enumerate() {
            if vertices.iter().map(|&v| corners[usize::from(v)]).all(|at| at != CENTRE && at >> axis & 1 == end) {
                in_cube.push((cell, local as u8));
            }
        }
    }
    let mut layer = divisions;
    layer[axis] = 1;
    let facets_of = |index| {
        let mut at = split(index, layer);
        at[axis] = end * (divisions[axis] - 1);
        let cube = at[0] + divisions[0] * (at[1] + divisions[1] * at[2]);
        in_cube.iter().map(move |&(cell, local)| Facet { cell: (cube * per_cube + cell) as u32, local })
    };
    (0..layer.iter().product()).flat_map(facets_of).collect()
}
