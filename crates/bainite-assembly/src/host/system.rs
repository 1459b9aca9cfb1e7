//! A linear system that is added up on the host.

use bainite_error::{Result, bail, ensure, index_count};
use bainite_space::{Condensation, Constraints, Diagonal, Space};
use bainite_sparse::{HostMatrix, Layout, Matrix, Vector};

/// A matrix and a right-hand side on the host, to which a [`CellLoop`](crate::CellLoop) adds.
#[derive(Clone, derive_more::Debug)]
#[debug("HostSystem {{ .. }}")]
pub struct HostSystem {
    space: Space,
    /// The entries of each row, by ascending column.
    rows: Vec<Vec<(u32, f64)>>,
    vector: Vec<f64>,
}

impl HostSystem {
    /// The system of a space, with no entries yet.
    pub fn new(space: &Space) -> HostSystem {
        let dofs = if space.halo().is_none() { space.dofs() } else { 0 };
        HostSystem { space: space.clone(), rows: vec![Vec::new(); dofs], vector: vec![0.0; dofs] }
    }

    fn ensure_whole(&self) -> Result<()> {
        self.space.refuse_distributed("`HostSystem`", "Write the loop as an element routine.")
    }

    /// Adds an element matrix, given row after row, and an element vector at the unknowns `dofs`. Either may be empty.
    ///
    /// # Errors
    /// If a length does not fit, an unknown does not exist, or a number is not finite. Nothing is added then.
    pub fn add(&mut self, dofs: &[u32], matrix: &[f64], vector: &[f64]) -> Result<()> {
        self.ensure_whole()?;
        let (n, count) = (dofs.len(), self.vector.len());
        for (what, values, wanted) in [("matrix", matrix, n * n), ("vector", vector, n)] {
            let len = values.len();
            ensure!(len == 0 || len == wanted, Invalid, "an element {what} for {n} unknowns has {len} numbers");
            if let Some(k) = values.iter().position(|value| !value.is_finite()) {
                bail!(Invalid, "number {k} of an element {what} is {}", values[k]);
            }
        }
        if let Some(dof) = dofs.iter().find(|&&dof| dof as usize >= count) {
            bail!(Invalid, "there is no unknown {dof}: the space has {count}, numbered from 0");
        }
        dofs.iter().zip(vector).for_each(|(&dof, value)| self.vector[dof as usize] += value);
        for (&row, values) in dofs.iter().zip(matrix.chunks(n.max(1))) {
            let row = &mut self.rows[row as usize];
            for (&column, &value) in dofs.iter().zip(values) {
                match row.binary_search_by_key(&column, |entry| entry.0) {
                    Ok(at) => row[at].1 += value,
                    Err(at) => row.insert(at, (column, value)),
                }
            }
        }
        Ok(())
    }

    /// The matrix so far, by rows and without constraints.
    ///
    /// # Errors
    /// If it has more entries than 32-bit indices can address.
    pub fn matrix(&self) -> Result<HostMatrix> {
        self.ensure_whole()?;
        index_count(self.rows.iter().map(|row| row.len() as u64).sum(), "matrix entries")?;
        let mut starts = vec![0];
        self.rows.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len() as u32));
        let (indices, values) = self.rows.iter().flatten().copied().unzip();
        HostMatrix::new(self.rows.len(), self.rows.len(), Layout::Csr, starts, indices, values)
    }

    /// The right-hand side so far, without constraints.
    pub fn vector(&self) -> &[f64] {
        &self.vector
    }

    /// The system on the space's device, under constraints, as [`Assembler::system`](crate::Assembler::system) gives
    /// it. Prescribed values are those of time zero, with the present parameters.
    ///
    /// # Errors
    /// If the constraints contradict each other or belong to another space, or memory runs out.
    pub fn to_device(&self, constraints: &Constraints) -> Result<(Matrix, Vector)> {
        ensure!(constraints.space().is(&self.space), Invalid, "the constraints belong to another space");
        let (device, block, host) = (self.space.device(), self.space.block_size() as usize, self.matrix()?);
        let mut condensation = Condensation::new(constraints, &0.0.into())?;
        let pattern = condensation.extend(host.to_device_in_blocks(device, [block; 2])?.pattern().clone())?;
        let mut matrix = Matrix::zeros(&pattern, Layout::Csr)?;
        let values: Vec<f64> = matrix.to_host()?.triplets().map(|(row, column, _)| host.get(row, column)).collect();
        matrix.values().write(0, &values)?;
        matrix.set_hints(self.space.hints(constraints));

        let mut vector = self.space.zeros()?;
        condensation.impose(vector.values())?;
        let lifted = host.multiply(&vector.to_host()?)?;
        vector.copy_from_host(&self.vector.iter().zip(lifted).map(|(b, lifted)| b - lifted).collect::<Vec<_>>())?;
        condensation.condense(Some(matrix.values()), Some(vector.values()), Diagonal::Keep)?;
        condensation.add_values(vector.values())?;
        Ok((matrix, vector))
    }
}
