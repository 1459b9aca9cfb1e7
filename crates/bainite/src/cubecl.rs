//! Bainite inside a CubeCL or Burn program: on that program's device and in its memory, without copies.
//!
//! It needs one of the features `cubecl-cuda`, `cubecl-hip` and `cubecl-wgpu`, and the types of `cubecl` 0.10.
//!
//! # Order
//! Bainite works on a stream of its own, and CubeCL gives each of your threads another. Bainite's work on an imported or
//! exported array keeps its order with your launches, as if all were on one stream, and the host does not wait. That
//! holds for the stream that allocated the memory, for each thread or client that has imported or exported it, and for
//! each thread that has used the array through Bainite since. Any other thread exports the array for itself.
//!
//! # Types
//! A handle does not know its elements. So each call names their type, as in `import_vector::<f32>`, and fails unless that
//! is the device's precision.

use std::any::{TypeId, type_name};

use bainite_backend::Adjacency;
use bainite_cubecl::{export, import};
use bainite_error::ensure;
use bainite_sparse::Origin;
use cubecl::Runtime;
use cubecl::client::ComputeClient;
use cubecl::prelude::Float;
use cubecl::server::Handle;

use crate::Result;
use crate::device::{Device, Precision};
use crate::sparse::{Layout, Matrix, Vector};

/// A matrix as plain CSR or CSC arrays, which count from zero.
#[derive(Clone, Debug)]
pub struct MatrixHandles {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The number of stored entries.
    pub entries: usize,
    /// Whether its lines are rows or columns.
    pub layout: Layout,
    /// Where each line starts, and where the last ends, as `u32`. Do not write to it while a matrix uses it.
    pub starts: Handle,
    /// The column or row of each entry, as `u32`, ascending within each line. Do not write to that either.
    pub indices: Handle,
    /// The entries.
    pub values: Handle,
}

/// Opens the card of a `client`. A client does not tell which `device` it was made for, so that is needed too.
///
/// # Errors
/// If the client is another device's, the runtime's feature is off, or the card lacks the precision.
pub fn open_client<R: Runtime>(client: &ComputeClient<R>, device: &R::Device, precision: Precision) -> Result<Device> {
    bainite_cubecl::open_client(client, device, precision)
}

fn ensure_precision<F: Float>(device: &Device) -> Result<()> {
    let own = if device.precision() == Precision::F32 { TypeId::of::<f32>() } else { TypeId::of::<f64>() };
    ensure!(
        TypeId::of::<F>() == own,
        Invalid,
        "the handle's elements are {}, and the device is {device}",
        type_name::<F>()
    );
    Ok(())
}

/// A vector in the first `len` elements of a handle's memory. It fits any space of its length, and
/// [`CellData::from_vector`](crate::form::CellData::from_vector) makes it cell data.
///
/// # Errors
/// If `device` does not run on `client`, if the memory is too small or misaligned or overlaps that of a live vector or
/// matrix, or if one of the client's launches has failed.
pub fn import_vector<F: Float>(
    device: &Device,
    client: &ComputeClient<impl Runtime>,
    handle: &Handle,
    len: usize,
) -> Result<Vector> {
    ensure_precision::<F>(device)?;
    import(device, client, handle, len).map(Vector::from_values)
}

/// A handle through which your kernels read a vector. It keeps the memory alive, and shows later changes.
///
/// # Errors
/// If the vector's device does not run on `client`, if the vector is distributed over ranks, or on wgpu if it is larger
/// than the adapter's limit for one buffer.
pub fn export_vector<F: Float>(vector: &Vector, client: &ComputeClient<impl Runtime>) -> Result<Handle> {
    ensure_precision::<F>(vector.device())?;
    export(vector.plain_array()?, client)
}

/// A handle through which your kernels write to a vector. Write to cell or point data inside its
/// [`modify`](crate::form::CellData::modify), so that Bainite knows which matrices are outdated.
///
/// # Errors
/// As [`export_vector`].
pub fn export_vector_mut<F: Float>(vector: &mut Vector, client: &ComputeClient<impl Runtime>) -> Result<Handle> {
    let handle = export_vector::<F>(vector, client)?;
    vector.set_origin(Origin::default());
    Ok(handle)
}

/// A matrix in the memory of three handles. The device checks its starts and indices, and the host reads the verdicts.
///
/// # Errors
/// As [`import_vector`], and if the arrays do not fit the shape or each other, or a line's indices do not ascend.
pub fn import_matrix<F: Float>(
    device: &Device,
    client: &ComputeClient<impl Runtime>,
    handles: &MatrixHandles,
) -> Result<Matrix> {
    ensure_precision::<F>(device)?;
    let &MatrixHandles { rows, columns, entries, layout, .. } = handles;
    let [lines, length] = if layout == Layout::Csr { [rows, columns] } else { [columns, rows] };
    let named = |name: &'static str| move |cause: crate::Error| cause.context(name);
    let starts = import(device, client, &handles.starts, lines.saturating_add(1)).map_err(named("the starts"))?;
    let targets = import(device, client, &handles.indices, entries).map_err(named("the indices"))?;
    let values = import(device, client, &handles.values, entries).map_err(named("the values"))?;
    Matrix::from_plain_arrays(Adjacency { starts, targets }, length, layout, values)
}

/// Handles through which your kernels read a matrix. They show later assemblies into it. A matrix of a vector field
/// stores one index for each block, so its starts and indices are written out anew.
///
/// # Errors
/// As [`export_vector`], and if memory runs out.
pub fn export_matrix<F: Float>(matrix: &Matrix, client: &ComputeClient<impl Runtime>) -> Result<MatrixHandles> {
    ensure_precision::<F>(matrix.device())?;
    let (Adjacency { starts, targets }, values) = matrix.plain_arrays()?;
    Ok(MatrixHandles {
        rows: matrix.rows(),
        columns: matrix.columns(),
        entries: matrix.entries(),
        layout: matrix.layout(),
        starts: export(&starts, client)?,
        indices: export(&targets, client)?,
        values: export(values, client)?,
    })
}

/// Handles through which your kernels write to a matrix's values. Call it again after each assembly into the matrix:
/// solvers correct an assembled matrix's rounding by its form, which would undo your change.
///
/// # Errors
/// As [`export_matrix`].
pub fn export_matrix_mut<F: Float>(matrix: &mut Matrix, client: &ComputeClient<impl Runtime>) -> Result<MatrixHandles> {
    let handles = export_matrix::<F>(matrix, client)?;
    matrix.set_unrounded(None);
    Ok(handles)
}
