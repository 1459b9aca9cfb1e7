//! Interpolations from a coarse level.

use bainite_backend::{Adjacency, NONE, Reals, Reduction, reduce_teams, uniform, uniform_real};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when};
use bainite_sparse::{Layout, Matrix, OffRank, Operator, Pattern, Vector};

use super::aggregate::{Aggregates, Connections};
use super::ranks::with_stragglers;
use crate::probe::coupled_unknowns;
use crate::smoother::Smoother;

/// The step of Jacobi that smooths an interpolation, times the scaled matrix's largest eigenvalue.
const DAMPING: f64 = 1.4;
/// The most smooth vectors, unless a node has more unknowns. Each costs an unknown at every coarse node. Further ones
/// are added to the first, which loses nothing if no aggregate holds both.
const MOST_MODES: usize = 16;
/// The threads that share the unknowns of an aggregate.
const TEAM: u32 = 32;

/// The smooth vectors that a coarse level must reproduce: `count` values for each unknown.
pub struct NearNullSpace {
    pub values: Reals,
    pub count: usize,
}

impl NearNullSpace {
    /// The given vectors, or one constant for each component of a block, with zeros at the fixed unknowns of `matrix`.
    pub fn new(given: &[Vector], matrix: &Matrix, like: &Vector) -> Result<NearNullSpace> {
        let (block, coupled) = (matrix.pattern().blocks()[0], coupled_unknowns(matrix, like)?);
        let (device, len) = (coupled.device(), coupled.values().len());
        let mut kept = Vec::new();
        for vector in given {
            coupled.distribution().ensure_holds(vector, "a near-null vector")?;
            let size = vector.reduce("mode_size", Reduction::Sum, |i| (vector.load(i) * coupled.load(i)).abs())?;
            ensure!(size.is_finite(), Invalid, "a near-null vector holds a NaN or an infinity");
            kept.extend((size > 0.0).then_some(vector));
        }
        let count = if kept.is_empty() { block } else { kept.len().min(MOST_MODES.max(block)) };
        let values: Reals = device.filled(len * count, 0.0)?;
        for mode in 0..kept.len().max(count) {
            device.for_each("gather_modes", len, |i| {
                let constant = || (i % uniform(block as u32)).equals(uniform(mode as u32)).select(1.0, 0.0);
                let value = kept.get(mode).map_or_else(constant, |vector| vector.load(i));
                values.accumulate(i * uniform(count as u32) + uniform((mode % count) as u32), value * coupled.load(i));
            })?;
        }
        Ok(NearNullSpace { values, count })
    }

    /// Makes the modes orthonormal on each aggregate, in place, and gives their coefficients in that basis: the modes
    /// of the coarse level. A mode that depends on the earlier ones becomes zero. A single mode is left as it is, so
    /// that the coarse one is constant.
    fn orthonormalise(&self, aggregates: &Aggregates, block: u32) -> Result<NearNullSpace> {
        let (device, count) = (self.values.device(), self.count);
        let coarse = device.filled(aggregates.count * count * count, if count == 1 { 1.0 } else { 0.0 })?;
        if count == 1 {
            return Ok(NearNullSpace { values: coarse, count });
        }
        let members = Adjacency::invert(&aggregates.of_node, aggregates.count)?;
        let negligible = device.precision().epsilon().powf(0.7);
        let job = device.job("orthonormalise", TEAM, aggregates.count, || {
            let (aggregate, scratch, is_first) = (group(), Memory::<Expr>::shared(TEAM as usize), thread().equals(0));
            let ((start, end), count, block) = (members.range(aggregate), uniform(count as u32), uniform(block));
            let for_rows = |body: &dyn Fn(Int)| {
                for_step(thread(), (end - start) * block, TEAM, |k| {
                    body((members.targets.load(start + k / block) * block + k % block) * count)
                });
            };
            let dot = |a: Int, b: Int| {
                let sum = Var::<Expr>::new(0.0);
                for_rows(&|row| sum.increase(self.values.load(row + a) * self.values.load(row + b)));
                barrier();
                reduce_teams(scratch, TEAM, sum.get(), |a, b| a + b);
                barrier();
                scratch.load(0)
            };
            let coefficient = |basis: Int, mode: Int| (aggregate * count + basis) * count + mode;
            for_range(0, count, |mode| {
                let before = dot(mode, mode).sqrt();
                // Far from its axis a rotation is nearly a translation, so the earlier modes are removed twice.
                for_range(0, mode * 2, |k| {
                    let (basis, overlap) = (k % mode, dot(k % mode, mode));
                    when(is_first, || coarse.accumulate(coefficient(basis, mode), overlap));
                    for_rows(&|row| self.values.accumulate(row + mode, -overlap * self.values.load(row + basis)));
                });
                let length = dot(mode, mode).sqrt();
                let is_new = length.gt(uniform_real(negligible) * before);
                when(is_first, || coarse.store(coefficient(mode, mode), is_new.select(length, 0.0)));
                for_rows(&|row| {
                    self.values.store(row + mode, is_new.select(self.values.load(row + mode) / length, 0.0))
                });
            });
        })?;
        job.run(&[]).map(|()| NearNullSpace { values: coarse, count })
    }
}

/// The interpolation of smoothed aggregation and the coarse modes, unless the matrix does not coarsen.
pub fn by_aggregation(
    whole: &Matrix,
    smoother: &Smoother,
    modes: &NearNullSpace,
) -> Result<Option<(Matrix, NearNullSpace)>> {
    let matrix = &whole.owned_block();
    let (device, block) = (matrix.device(), matrix.pattern().blocks()[0]);
    let is_diffusion = block == 1 && modes.count == 1;
    let connections = Connections::new(matrix, is_diffusion)?;
    // With the six rigid motions of a solid, small aggregates cost more memory and time than they save iterations.
    let mut aggregates = connections.aggregate(modes.count < 6)?;
    if let Some(off_rank) = whole.off_rank() {
        aggregates = with_stragglers(&aggregates, off_rank)?;
    }
    let total = whole.distributions()[0].with_owned(aggregates.count)?.total() as usize;
    if total == 0 || total * modes.count * 5 > whole.rows() * 4 {
        return Ok(None);
    }
    let coarse_modes = modes.orthonormalise(&aggregates, block as u32)?;

    // A node outside the aggregates has an empty row.
    let (nodes, size) = (aggregates.of_node.len(), (block * modes.count) as u32);
    let (starts, members) = device.scan(nodes, |node| aggregates.of_node.load(node).differs(NONE).to_int())?;
    let adjacency = Adjacency { starts, targets: device.allocate(members as usize)? };
    let tentative = Matrix::zeros(&Pattern::new(adjacency, aggregates.count, [block, modes.count])?, Layout::Csr)?;
    device.for_each("tentative", modes.values.len(), |index| {
        let size = uniform(size);
        let (node, k) = (index / size, index % size);
        let row = tentative.pattern().row(node);
        when(row.len.gt(0), || {
            let targets = &tentative.pattern().adjacency().targets;
            when(k.equals(0), || targets.store(row.start, aggregates.of_node.load(node)));
            tentative.values().store(row.start * size + k, modes.values.load(index));
        });
    })?;

    // Smoothing along weak connections would fill the coarse matrix. Lumping them keeps only a constant mode exact, so
    // other problems smooth along all connections.
    let tentative = OffRank::block_diagonal(&tentative, whole)?;
    let image = if is_diffusion {
        connections.lump(whole)?.times_through(&connections.strong, &tentative)?
    } else {
        whole.times_through(&connections.nonzero(matrix)?, &tentative)?
    };
    // P = T − ω D⁻¹ A T, where the tentative interpolation T lies in the owned part.
    let [height, width] = [block, modes.count].map(|size| size as u32);
    for (part, image) in image.parts().enumerate() {
        let (pattern, weight) = (image.pattern(), DAMPING / smoother.largest);
        // A thread has a whole column of a block, so P can take the place of A T.
        pattern.adjacency().for_positions("smooth_prolongation", width, |node, position, b| {
            let (row, first, weight) = (pattern.row(node), node * height, uniform_real(weight));
            let is_own = pattern.adjacency().targets.load(position).equals(aggregates.of_node.load(node)) & (part == 0);
            let at = |i: Int| row.entry(position - row.start, i - first, b);
            let smoothed = |i: Int| {
                let step = weight * smoother.diagonal.times(i, |j| image.values().load(at(j)));
                (at(i), is_own.select(modes.values.load(i * width + b), 0.0) - step)
            };
            let column = Vec::from_iter((0..height).map(|a| smoothed(first + a)));
            column.into_iter().for_each(|(at, value)| image.values().store(at, value));
        })?;
    }
    Ok(Some((image, coarse_modes)))
}

/// A copy of an interpolation from a lower order that leaves the fixed unknowns alone: without their rows, and
/// without the coarse unknowns that coincide with them.
pub fn without_fixed(given: &Matrix, fine: &dyn Operator, like: &Vector) -> Result<Matrix> {
    let (device, pattern, coupled) = (given.device(), given.pattern(), &coupled_unknowns(fine, like)?);
    ensure!(given.layout() == Layout::Csr, Invalid, "an interpolation from a lower order is stored by rows");
    let [rows, columns] = given.distributions();
    rows.ensure_holds(coupled, "a vector of the finer space")?;
    // A coarse unknown has the same owner as the fine one that it coincides with.
    let is_fixed = device.filled::<Int>(pattern.columns(), 0)?;
    device.for_each("find_coarse_fixed", pattern.rows(), |i| {
        pattern.for_entries(i, |column, position| {
            let coincides = coupled.load(i).equals(0.0) & (given.values().load(position) - 1.0).abs().lt(1e-5);
            when(coincides, || _ = is_fixed.atomic(bainite_kernel::ir::Atomic::Or, column, 1));
        });
    })?;
    let is_fixed = device.map("fixed_as_reals", is_fixed.len(), |column| is_fixed.load(column).to_real())?;
    let prolongation = given.duplicate()?;
    for (part, is_fixed) in prolongation.parts().zip(given.at_columns(&Vector::distributed(is_fixed, columns)?)?) {
        device.for_each("drop_fixed", pattern.rows(), |i| {
            part.pattern().for_entries(i, |column, position| {
                let is_dropped = coupled.load(i).equals(0.0) | is_fixed.load(column).equals(1.0);
                when(is_dropped, || part.values().store(position, 0.0));
            });
        })?;
    }
    Ok(prolongation)
}
