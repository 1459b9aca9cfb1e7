//! The memory of vectors and matrices, for other libraries on the same device.

use std::any::Any;
use std::ffi::c_void;

use bainite_backend::{Adjacency, Array, Element, Reals, Reduction, uniform, uniform_size};
use bainite_error::{Result, ensure, error};
use bainite_kernel::Int;

use crate::{Layout, Matrix, Pattern, Vector};

/// An array in a device's own memory, for a library such as cuSPARSE, AmgX or rocSPARSE. It keeps that memory alive.
///
/// Reals have the device's precision, and integers are `u32`. On CUDA the memory belongs to the card's primary context.
/// Bainite does not know of the other library's work: let that end before you use the vector or the matrix again, and
/// call [`Device::sync`](bainite_backend::Device::sync) before it reads or writes what Bainite has used since.
pub struct RawArray {
    address: usize,
    len: usize,
    _memory: Box<dyn Any + Send + Sync>,
}

impl RawArray {
    fn new<T: Element + 'static>(array: &Array<T>, len: usize) -> Result<RawArray> {
        let device = array.device();
        let pointer = device.backend().device_pointer(array.buffer());
        let pointer = pointer.ok_or_else(|| error!(Unsupported, "the arrays of {device} have no address"))?;
        array.expose()?;
        device.sync()?;
        Ok(RawArray { address: pointer.expose_provenance(), len, _memory: Box::new(array.clone()) })
    }

    /// The address of the first element. Only on the CPU may the host follow it.
    pub fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no element.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl std::fmt::Debug for RawArray {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "RawArray({} elements at {:p})", self.len, self.pointer())
    }
}

/// A matrix as plain CSR or CSC arrays in its device's memory, by its [`layout`](Matrix::layout). They count from zero.
#[derive(Debug)]
#[non_exhaustive]
pub struct RawMatrix {
    /// Where each row or column starts, and where the last ends. Do not write to it.
    pub starts: RawArray,
    /// The column or row of each entry, ascending within each line. Do not write to it.
    pub indices: RawArray,
    /// The matrix's own entries, so a later assembly shows here.
    pub values: RawArray,
}

impl Vector {
    /// Its elements in place, for another library to read or write.
    ///
    /// # Errors
    /// On wgpu, whose arrays have no address, if the vector is distributed over ranks, or if the device has failed.
    pub fn raw(&self) -> Result<RawArray> {
        RawArray::new(self.plain_array()?, self.len())
    }
}

#[doc(hidden)]
impl Vector {
    /// The array that holds all its elements.
    pub fn plain_array(&self) -> Result<&Reals> {
        ensure!(
            self.distribution().is_serial(),
            Unsupported,
            "a vector that is distributed over ranks has no one array"
        );
        Ok(self.values())
    }
}

impl Matrix {
    /// Its entries in place, for another library. A matrix of a vector field stores one index for each block, so its
    /// indices are written out anew.
    ///
    /// # Errors
    /// On wgpu, whose arrays have no address, if the matrix is distributed over ranks, or if memory runs out.
    pub fn raw(&self) -> Result<RawMatrix> {
        let (Adjacency { starts, targets }, values) = self.plain_arrays()?;
        Ok(RawMatrix {
            starts: RawArray::new(&starts, starts.len())?,
            indices: RawArray::new(&targets, targets.len())?,
            values: RawArray::new(values, values.len())?,
        })
    }
}

#[doc(hidden)]
impl Matrix {
    /// The indices of each line, without blocks, and the entries.
    pub fn plain_arrays(&self) -> Result<(Adjacency, &Reals)> {
        ensure!(
            self.off_rank().is_none(),
            Unsupported,
            "a matrix that is distributed over ranks has no one set of arrays"
        );
        Ok((without_blocks(self.pattern())?, self.values()))
    }

    /// A matrix in arrays from another library, which the device checks. Each of the `lines` is `length` long.
    pub fn from_plain_arrays(lines: Adjacency, length: usize, layout: Layout, values: Reals) -> Result<Matrix> {
        let matrix = Matrix::from_values(&Pattern::new(lines.clone(), length, [1, 1])?, layout, values)?;
        let (device, Adjacency { starts, targets }, entries) = (lines.device(), &lines, lines.len());
        let wrong_start = device.reduce("check_starts", starts.len(), Reduction::Max, |line| {
            let (start, next) = (starts.load(line), starts.load((line + 1).min(uniform_size(lines.rows()))));
            let is_last = line.equals(uniform_size(lines.rows()));
            let misses_an_end = (line.equals(0) & start.differs(0)) | (is_last & start.differs(uniform_size(entries)));
            (misses_an_end | next.lt(start)).to_int()
        })?;
        ensure!(wrong_start == 0, Invalid, "the starts must rise from 0 to the number of entries, {entries}");
        let first_wrong_line = device.reduce("check_indices", entries, Reduction::Min, |position| {
            let (line, index) = (lines.row_at(position), targets.load(position));
            let is_first = position.equals(starts.load(line));
            let ascends = is_first | targets.load(position.max(1) - 1).lt(index);
            (ascends & index.lt(uniform_size(length))).select_int(u32::MAX, line)
        })?;
        ensure!(
            first_wrong_line == u32::MAX,
            Invalid,
            "the indices of line {first_wrong_line} must ascend and be less than {length}"
        );
        Ok(matrix)
    }
}

/// The columns of each scalar row.
fn without_blocks(pattern: &Pattern) -> Result<Adjacency> {
    let (device, nodes) = (pattern.device(), pattern.adjacency());
    let [height, width] = pattern.blocks().map(|size| size as u32);
    if [height, width] == [1, 1] || nodes.rows() == 0 {
        return Ok(nodes.clone());
    }
    let starts = device.map("scalar_starts", pattern.rows() + 1, |row| {
        let node = (row / uniform(height)).min(uniform_size(nodes.rows() - 1));
        pattern.row(node).entry(0.into(), row - node * uniform(height), 0)
    })?;
    let targets = device.map("scalar_columns", pattern.entries(), |position: Int| {
        let row = pattern.row(nodes.row_at(position / (height * width)));
        let j = (position - row.entry(0.into(), 0, 0)) % (row.len * width);
        nodes.targets.load(row.start + j / width) * width + j % width
    })?;
    Ok(Adjacency { starts, targets })
}
