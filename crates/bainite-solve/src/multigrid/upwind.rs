//! Stand-ins for an unsymmetric scalar matrix, in CSR.

use bainite_backend::Reduction;
use bainite_error::Result;
use bainite_kernel::{Expr, Var};
use bainite_sparse::{Matrix, TransposedEntries};

/// Writes a matrix with the same row sums, whose entries off the diagonal are `change(A[i][j], A[j][i])`.
fn rewrite(
    name: &str,
    matrix: &Matrix,
    mirror: Option<&TransposedEntries>,
    result: &Matrix,
    change: impl Fn(Expr, Expr) -> Expr,
) -> Result<()> {
    let fetched = matrix.off_rank().zip(mirror).map(|(off_rank, mirror)| mirror.of(off_rank)).transpose()?;
    for ((from, to), fetched) in matrix.parts().zip(result.parts()).zip([None, fetched]) {
        matrix.device().for_each(name, from.pattern().rows(), |i| {
            let moved = Var::<Expr>::new(0.0);
            from.pattern().for_entries(i, |j, k| {
                let value = from.values().load(k);
                let changed = match fetched {
                    None => j.equals(i).select(value, change(value, matrix.entry(j, i))),
                    Some(mirrored) => change(value, mirrored.entry(i, j)),
                };
                to.values().store(k, changed);
                moved.increase(value - changed);
            });
            matrix.pattern().with_entry(i, i, |k| result.values().accumulate(k, moved.get()));
        })?;
    }
    Ok(())
}

/// Adds to each connection just the diffusion that outweighs its advection. A symmetric matrix stays as it is.
pub fn upwind(matrix: &Matrix, mirror: Option<&TransposedEntries>, result: &Matrix) -> Result<()> {
    rewrite("upwind", matrix, mirror, result, |value, mirrored| {
        let (advection, diffusion) = (0.5 * (value - mirrored).abs(), (-0.5 * (value + mirrored)).max(0.0));
        value - (advection - diffusion).max(0.0)
    })
}

/// The diffusion in a matrix.
pub fn symmetric_part(matrix: &Matrix) -> Result<Matrix> {
    let (result, mirror) = (matrix.duplicate()?, matrix.off_rank().map(TransposedEntries::new).transpose()?);
    rewrite("symmetric_part", matrix, mirror.as_ref(), &result, |value, mirrored| 0.5 * (value + mirrored))?;
    Ok(result)
}

/// The largest share that the unsymmetric part has of a row of the owned blocks, between 0 and 1.
pub fn asymmetry(matrix: &Matrix) -> Result<f64> {
    let own = matrix.device().reduce("asymmetry", matrix.pattern().rows(), Reduction::Max, |row| {
        let [skew, all] = [0.0; 2].map(Var::<Expr>::new);
        matrix.pattern().for_entries(row, |column, k| {
            let (value, mirrored) = (matrix.values().load(k), matrix.entry(column, row));
            skew.increase((value - mirrored).abs());
            all.increase(value.abs() + mirrored.abs());
        });
        all.get().gt(0.0).select(skew.get() / all.get(), 0.0)
    })?;
    Ok(matrix.distributions()[0].combine("asymmetry", &[own], Reduction::Max)?[0])
}
