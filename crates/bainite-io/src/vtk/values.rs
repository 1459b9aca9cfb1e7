//! The numbers of an array, which may be computed a piece at a time while the file is written.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bainite_mesh::Mesh;

use super::VtkCell;

/// Appends a stretch of the array that covers a range, and returns where in the array that stretch starts.
type Compute<'a, T> = dyn Fn(Range<usize>, &mut Vec<T>) -> usize + Send + Sync + 'a;

/// The numbers of an array in a VTU file.
pub struct Values<'a, T: Clone = f64>(Source<'a, T>);

enum Source<'a, T: Clone> {
    Stored(Cow<'a, [T]>),
    Computed(usize, Box<Compute<'a, T>>),
}

impl<'a, T: Clone> Values<'a, T> {
    /// `count` rows of `width` numbers. `append` gives those of some rows.
    pub fn by_row(
        count: usize,
        width: usize,
        append: impl Fn(Range<usize>, &mut Vec<T>) + Send + Sync + 'a,
    ) -> Values<'a, T> {
        let compute = move |wanted: Range<usize>, out: &mut Vec<T>| {
            append(wanted.start / width..wanted.end.div_ceil(width), out);
            wanted.start / width * width
        };
        Values(Source::Computed(count * width, Box::new(compute)))
    }

    /// `width` numbers at each point of each cell. `append` gives those of some cells.
    pub fn by_cell(
        cells: &Arc<VtuCells>,
        width: usize,
        append: impl Fn(Range<usize>, &mut Vec<T>) + Send + Sync + 'a,
    ) -> Values<'a, T> {
        let (len, cells) = (cells.point_count() * width, cells.clone());
        let compute = move |wanted: Range<usize>, out: &mut Vec<T>| {
            let cell_of = |index: usize| cells.ends.partition_point(|&end| end as usize <= index / width);
            let first = cell_of(wanted.start);
            append(first..cell_of(wanted.end - 1) + 1, out);
            cells.points_of(first).start * width
        };
        Values(Source::Computed(len, Box::new(compute)))
    }

    pub(super) fn len(&self) -> usize {
        match &self.0 {
            Source::Stored(values) => values.len(),
            Source::Computed(len, _) => *len,
        }
    }

    /// Some of the numbers. Those that are computed lie in `buffer`.
    pub(super) fn get<'b>(&'b self, range: Range<usize>, buffer: &'b mut Vec<T>) -> &'b [T] {
        match &self.0 {
            Source::Stored(values) => &values[range],
            Source::Computed(..) if range.is_empty() => &[],
            Source::Computed(_, compute) => {
                buffer.clear();
                let first = compute(range.clone(), buffer);
                &buffer[range.start - first..range.end - first]
            }
        }
    }
}

impl<'a, T: Clone> From<&'a [T]> for Values<'a, T> {
    fn from(values: &'a [T]) -> Values<'a, T> {
        Values(Source::Stored(values.into()))
    }
}

impl<T: Clone> From<Vec<T>> for Values<'_, T> {
    fn from(values: Vec<T>) -> Self {
        Values(Source::Stored(values.into()))
    }
}

/// The type and the number of points of each cell of a VTU file.
#[derive(Debug)]
pub struct VtuCells {
    pub(super) ends: Vec<i64>,
    pub(super) codes: Vec<u8>,
}

impl VtuCells {
    /// From VTK's code and the number of points of each cell.
    pub fn new(cells: impl IntoIterator<Item = (u8, usize)>) -> Arc<VtuCells> {
        let mut end = 0;
        let with_end = |(code, points): (u8, usize)| {
            end += points as i64;
            (end, code)
        };
        let (ends, codes) = cells.into_iter().map(with_end).unzip();
        Arc::new(VtuCells { ends, codes })
    }

    /// The cells of a mesh, with one of `types` for each of its blocks.
    pub fn of_mesh(mesh: &Mesh, types: &[VtkCell]) -> Arc<VtuCells> {
        let types = (0..mesh.cell_count()).map(|cell| &types[mesh.block_of(cell).0]);
        VtuCells::new(types.map(|cell| (cell.code(), cell.reference_nodes().len())))
    }

    /// The points of all cells, where one that is shared counts for each.
    pub fn point_count(&self) -> usize {
        self.ends.last().map_or(0, |&end| end as usize)
    }

    /// Where the connectivity lists the points of a cell.
    pub fn points_of(&self, cell: usize) -> Range<usize> {
        cell.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[cell] as usize
    }
}
