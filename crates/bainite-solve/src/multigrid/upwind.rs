//! Stand-ins for an unsymmetric scalar matrix, in CSR.

use bainite_backend::Reduction;
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, for_range};
use bainite_sparse::{Matrix, TransposedEntries};

/// Runs `body` with the position of each entry of a row, its column, its value and that of its mirror image.
fn for_mirrored(matrix: &Matrix, row: Int, body: impl FnOnce(Int, Int, Expr, Expr)) {
    let (start, end) = matrix.pattern().adjacency().range(row);
    for_range(start, end, |k| {
        let (column, mirrored) = (matrix.pattern().adjacency().targets.load(k), Var::<Expr>::new(0.0));
        matrix.pattern().with_entry(column, row, |position| mirrored.set(matrix.values().load(position)));
        body(k, column, matrix.values().load(k), mirrored.get());
    });
}

/// Writes a matrix with the same row sums, whose entries off the diagonal are `change` of each and its mirror image.
fn rewrite(
    name: &str,
    matrix: &Matrix,
    mirror: Option<&TransposedEntries>,
    result: &mut Matrix,
    change: impl Fn(Expr, Expr) -> Expr,
) -> Result<()> {
    let add_to_diagonal =
        |row: Int, sum: Expr| matrix.pattern().with_entry(row, row, |k| result.values().accumulate(k, sum));
    matrix.device().for_each(name, matrix.pattern().rows(), |row| {
        let moved = Var::<Expr>::new(0.0);
        for_mirrored(matrix, row, |k, column, value, mirrored| {
            let changed = column.equals(row).select(value, change(value, mirrored));
            result.values().store(k, changed);
            moved.increase(value - changed);
        });
        add_to_diagonal(row, moved.get());
    })?;
    let Some(((from, to), mirror)) = matrix.off_rank().zip(result.off_rank()).zip(mirror) else { return Ok(()) };
    let (mirrored, from) = (mirror.of(from)?, from.block());
    matrix.device().for_each(name, from.rows(), |row| {
        let ((start, end), moved) = (from.pattern().adjacency().range(row), Var::<Expr>::new(0.0));
        for_range(start, end, |k| {
            let value = from.values().load(k);
            let changed = change(value, mirrored.values().load(k));
            to.block().values().store(k, changed);
            moved.increase(value - changed);
        });
        add_to_diagonal(row, moved.get());
    })
}

/// Adds to each connection just the diffusion that outweighs its advection. A symmetric matrix stays as it is.
pub fn upwind(matrix: &Matrix, mirror: Option<&TransposedEntries>, result: &mut Matrix) -> Result<()> {
    rewrite("upwind", matrix, mirror, result, |value, mirrored| {
        let (advection, diffusion) = (0.5 * (value - mirrored).abs(), (-0.5 * (value + mirrored)).max(0.0));
        value - (advection - diffusion).max(0.0)
    })
}

/// The diffusion in a matrix.
pub fn symmetric_part(matrix: &Matrix) -> Result<Matrix> {
    let (mut result, mirror) = (matrix.duplicate()?, matrix.off_rank().map(TransposedEntries::new).transpose()?);
    rewrite("symmetric_part", matrix, mirror.as_ref(), &mut result, |value, mirrored| 0.5 * (value + mirrored))?;
    Ok(result)
}

/// The largest share that the unsymmetric part has of a row of the owned blocks, between 0 and 1.
pub fn asymmetry(matrix: &Matrix) -> Result<f64> {
    let own = matrix.device().reduce("asymmetry", matrix.pattern().rows(), Reduction::Max, |row| {
        let [skew, all] = [0.0; 2].map(Var::<Expr>::new);
        for_mirrored(matrix, row, |_, _, value, mirrored| {
            skew.increase((value - mirrored).abs());
            all.increase(value.abs() + mirrored.abs());
        });
        all.get().gt(0.0).select(skew.get() / all.get(), 0.0)
    })?;
    matrix.distributions()[0].map_or(Ok(own), |rows| Ok(rows.combine(&[own], Reduction::Max)?[0]))
}
