//! The levels, and the cycle through them.

use bainite_error::{Result, ensure};
use bainite_sparse::{Layout, Matrix, Operator, TransposedEntries, Vector};

use super::amli::Amli;
use super::dense::DenseInverse;
use super::floating::LoneNodes;
use super::prolong::{NearNullSpace, by_aggregation, without_fixed};
use super::ranks::{OnOneRank, is_worth_gathering};
use super::upwind::{symmetric_part, upwind};
use super::{Settings, needs_entries};
use crate::smoother::{Smoother, Splitting};

/// The most unknowns that are solved for exactly, and the same in place of a poor cycle.
const COARSEST: usize = 200;
const COARSEST_IF_POOR: usize = 1200;
/// A level is cheap if the finest has this many times its entries, or inverting it takes no more operations for each.
const CHEAP: usize = 20;
/// A large level is costly unless the finest has this many times its entries.
const COSTLY: usize = 8;
/// The entries from which the products of a matrix are bound by the memory's bandwidth.
pub const LARGE: usize = 1 << 20;
/// The entries from which a transfer is worth a rounded copy, and a product is worth computing again.
const HUGE: usize = 1 << 24;

/// A level and all coarser ones. Its operator is passed to each call.
pub enum Level {
    Exact(Box<DenseInverse>),
    Smoothed(Box<Smoothed>),
    Gathered(Box<OnOneRank>),
}

pub struct Smoothed {
    /// With advection, the matrix that this level works on in place of its operator.
    upwinded: Option<Matrix>,
    mirror: Option<TransposedEntries>,
    smoother: Smoother,
    coarser: Option<Coarser>,
    is_costly: bool,
    /// The matrix, the restriction and the prolongation in 32 bits, and whether the cycle uses them.
    rounded: [Option<Matrix>; 3],
    is_rounded: bool,
}

struct Coarser {
    prolongation: Matrix,
    restriction: Matrix,
    /// Whether the coarse matrix is a product with the fine one, and does not come from the operator.
    is_galerkin: bool,
    /// The fine matrix times the prolongation. Only an update needs it, so a huge one is not kept before the first.
    image: Option<Matrix>,
    lone_nodes: Option<LoneNodes>,
    matrix: Matrix,
    level: Level,
    /// Whether its cycle was poor. Then that is repeated, or has given way to the inverse.
    is_poor: bool,
    amli: Option<Amli>,
    rhs: Vector,
    solution: Vector,
}

/// How a level gets its coarser one.
enum Coarsening {
    Aggregation(NearNullSpace),
    /// The interpolation from a lower order, and the matrix there unless it is a Galerkin product.
    LowerOrder(Matrix, Option<Matrix>),
}

impl Coarsening {
    /// Aggregation with the given `modes`, or else what the operator's hints suggest.
    fn choose(operator: &dyn Operator, like: &Vector, modes: Option<NearNullSpace>) -> Result<Coarsening> {
        let Some(matrix) = operator.matrix() else {
            let [transfer, matrix] = operator.lower_order()?.ok_or_else(needs_entries)?;
            return Ok(Coarsening::LowerOrder(transfer, Some(matrix)));
        };
        if let Some(modes) = modes {
            return Ok(Coarsening::Aggregation(modes));
        } else if let Some(transfer) = matrix.hints().map_or(Ok(None), |hints| hints.lower_order())? {
            return Ok(Coarsening::LowerOrder(transfer, None));
        }
        let vectors = matrix.hints().map_or(Ok(Vec::new()), |hints| hints.near_null_space())?;
        NearNullSpace::new(&vectors, matrix, like).map(Coarsening::Aggregation)
    }
}

impl Level {
    /// The operator is a CSR matrix with square blocks, or has a lower order. `modes` replace those of its hints.
    pub fn new(
        operator: &dyn Operator,
        like: &Vector,
        modes: Option<NearNullSpace>,
        settings: Settings,
    ) -> Result<Level> {
        if let Some(matrix) =
            operator.matrix().filter(|matrix| matrix.rows() <= COARSEST && !is_worth_gathering(matrix))
        {
            return Ok(Level::Exact(Box::new(DenseInverse::new(matrix, settings.allows_singular)?)));
        }
        let coarsening = Coarsening::choose(operator, like, modes)?;
        if let (Some(matrix), Coarsening::Aggregation(modes)) = (operator.matrix(), &coarsening)
            && is_worth_gathering(matrix)
        {
            return Ok(Level::Gathered(Box::new(OnOneRank::new(matrix, modes, settings)?)));
        }
        let (mut upwinded, mut mirror) = (None, None);
        if let Some(matrix) =
            operator.matrix().filter(|matrix| settings.has_advection && matrix.pattern().blocks() == [1, 1])
        {
            mirror = matrix.off_rank().map(TransposedEntries::new).transpose()?;
            upwind(matrix, mirror.as_ref(), upwinded.insert(matrix.duplicate()?))?;
        }
        let operator = upwinded.as_ref().map_or(operator, |matrix| matrix);
        let splitting = match upwinded {
            Some(_) => Splitting::RowSums,
            None if settings.is_aggregated => Splitting::Nodes,
            None => Splitting::Patches,
        };
        let mut smoother = Smoother::new(operator, like, splitting)?;
        let entries = operator.matrix().map_or(0, Matrix::entries);
        let settings = Settings { finest_entries: settings.finest_entries.max(entries), ..settings };
        let is_lower_order = matches!(coarsening, Coarsening::LowerOrder(..));
        let coarser = Coarser::new(operator, &smoother, coarsening, settings)?;
        // A steep fall in order leaves more to the smoother. Coarse levels are cheap, and their errors add up.
        if coarser.as_ref().is_some_and(|coarser| is_lower_order && like.len() > 12 * coarser.rhs.len()) {
            smoother.steps = 4;
        } else if settings.is_coarse || upwinded.is_some() {
            smoother.steps = 3;
        }
        let (is_costly, rounded) = (entries >= LARGE && entries * COSTLY > settings.finest_entries, Default::default());
        Ok(Level::Smoothed(Box::new(Smoothed {
            upwinded,
            mirror,
            smoother,
            coarser,
            is_costly,
            rounded,
            is_rounded: false,
        })))
    }

    /// Takes the operator's new values, and keeps the interpolations.
    pub fn update(&mut self, operator: &dyn Operator) -> Result<()> {
        let level = match self {
            Level::Exact(dense) => return operator.matrix().map_or(Ok(()), |matrix| dense.update(matrix)),
            Level::Gathered(level) => return operator.matrix().map_or(Ok(()), |matrix| level.update(matrix)),
            Level::Smoothed(level) => &mut **level,
        };
        if let Some((matrix, upwinded)) = operator.matrix().zip(level.upwinded.as_ref()) {
            upwind(matrix, level.mirror.as_ref(), upwinded)?;
        }
        let operator = level.upwinded.as_ref().map_or(operator, |matrix| matrix);
        level.is_rounded = false;
        level.smoother.update(operator)?;
        let Some(coarser) = &mut level.coarser else { return Ok(()) };
        if let Some(matrix) = operator.matrix().filter(|_| coarser.is_galerkin) {
            let image = match &mut coarser.image {
                Some(image) => matrix.times_into(&coarser.prolongation, image).map(|()| image)?,
                none => none.insert(matrix.times(&coarser.prolongation)?),
            };
            coarser.restriction.times_into(image, &mut coarser.matrix)?;
            coarser.lone_nodes.as_ref().map_or(Ok(()), LoneNodes::update)?;
        } else if let Some([_, matrix]) = operator.lower_order()? {
            coarser.matrix = matrix;
        }
        coarser.level.update(&coarser.matrix)
    }

    /// Gets the cycle ready for its present values. If it `rounds`, costly levels take their matrices in 32 bits.
    pub fn streamline(&mut self, operator: &dyn Operator, rounds: bool) -> Result<()> {
        let Level::Smoothed(level) = self else { return Ok(()) };
        let Smoothed { upwinded, smoother, coarser, is_costly, rounded, is_rounded, .. } = &mut **level;
        let matrix = upwinded.as_ref().or(operator.matrix());
        *is_rounded = rounds && *is_costly;
        let transfers = coarser.iter().flat_map(|coarser| [&coarser.restriction, &coarser.prolongation]);
        let transfers = transfers.filter(|transfer| transfer.entries() >= HUGE);
        for (matrix, copy) in matrix.into_iter().chain(transfers).zip(&mut *rounded).filter(|_| *is_rounded) {
            *copy = Some(matrix.rounded(copy.take())?);
        }
        let Some(coarser) = coarser else { return Ok(()) };
        rounded[0].as_ref().filter(|_| *is_rounded).or(matrix).map_or(Ok(()), |matrix| smoother.fuse(matrix))?;
        coarser.level.streamline(&coarser.matrix, rounds)
    }

    /// Overwrites `x` with the result of one cycle.
    pub fn cycle(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<()> {
        let Smoothed { upwinded, smoother, coarser, rounded, is_rounded, .. } = match self {
            Level::Exact(dense) => return dense.inverse.multiply(rhs, x),
            Level::Gathered(level) => return level.cycle(rhs, x),
            Level::Smoothed(level) => &mut **level,
        };
        let [matrix, restriction, prolongation] = rounded.each_ref().map(|copy| copy.as_ref().filter(|_| *is_rounded));
        let operator = matrix.or(upwinded.as_ref()).map_or(operator, |matrix| matrix);
        let Some(coarser) = coarser else { return smoother.smooth(operator, rhs, x, true) };
        smoother.around(operator, rhs, x, |residual, x| {
            let Coarser { matrix, level, amli, rhs, solution, .. } = coarser;
            restriction.unwrap_or(&coarser.restriction).multiply(residual, rhs)?;
            match amli {
                Some(amli) => amli.solve(level, matrix, rhs, solution),
                None => level.cycle(matrix, rhs, solution),
            }?;
            prolongation.unwrap_or(&coarser.prolongation).multiply_add(1.0, solution, 1.0, x)
        })
    }

    /// Whether some level's cycle has been found poor.
    pub fn has_poor_level(&self) -> bool {
        let Level::Smoothed(level) = self else { return false };
        level.coarser.as_ref().is_some_and(|coarser| coarser.is_poor || coarser.level.has_poor_level())
    }

    /// The unknowns and the entries of the coarser levels.
    pub fn coarse_sizes(&self) -> Vec<[usize; 2]> {
        match self {
            Level::Exact(_) => Vec::new(),
            Level::Gathered(level) => level.coarse_sizes.clone(),
            Level::Smoothed(level) => level.coarser.as_ref().map_or(Vec::new(), |Coarser { matrix, level, .. }| {
                [vec![[matrix.rows(), matrix.entries()]], level.coarse_sizes()].concat()
            }),
        }
    }

    /// On this rank, the smallest pivot of the coarsest matrix or of a lone coarse node, relative to its diagonal entry.
    pub fn smallest_pivot(&self) -> Result<f64> {
        match self {
            Level::Exact(dense) => dense.smallest_pivot(),
            Level::Gathered(level) => level.level.as_ref().map_or(Ok(1.0), Level::smallest_pivot),
            Level::Smoothed(level) => {
                level.coarser.as_ref().map_or(Ok(1.0), |Coarser { lone_nodes, level, .. }| {
                    Ok(lone_nodes.as_ref().map_or(Ok(1.0), LoneNodes::smallest_share)?.min(level.smallest_pivot()?))
                })
            }
        }
    }
}

impl Coarser {
    fn new(
        operator: &dyn Operator,
        smoother: &Smoother,
        coarsening: Coarsening,
        settings: Settings,
    ) -> Result<Option<Coarser>> {
        let like = &smoother.image;
        let fine = || operator.matrix().ok_or_else(needs_entries);
        let (prolongation, given, modes) = match coarsening {
            Coarsening::LowerOrder(transfer, given) => (without_fixed(&transfer, operator, like)?, given, None),
            Coarsening::Aggregation(modes) => match coarsen(fine()?, smoother, &modes)? {
                Some((prolongation, modes)) => (prolongation, None, Some(modes)),
                None => return Ok(None),
            },
        };
        let (restriction, mut image) = (prolongation.transposed()?, None);
        let mut matrix = given.map_or_else(|| restriction.times(image.insert(fine()?.times(&prolongation)?)), Ok)?;
        ensure!(matrix.layout() == Layout::Csr, Invalid, "a matrix of lower order is stored by rows");
        let (rhs, solution) = (matrix.distributions()[0].zeros()?, matrix.distributions()[0].zeros()?);
        if let Some(hints) = prolongation.hints().filter(|_| image.is_some()) {
            matrix.set_hints(hints.clone());
        }
        let lone_nodes = || LoneNodes::new(&matrix, &restriction, &smoother.diagonal, settings.allows_singular);
        let lone_nodes = image.is_some().then(lone_nodes).transpose()?;
        let (is_galerkin, image) = (image.is_some(), image.filter(|image| image.entries() < HUGE));
        // Only a field of vectors can bend.
        let (is_aggregated, can_bend) = (modes.is_some(), modes.as_ref().is_some_and(|modes| modes.count > 1));
        let mut level = Level::new(&matrix, &rhs, modes, Settings { is_coarse: true, is_aggregated, ..settings })?;
        let may_be_poor =
            can_bend && !matches!(level, Level::Exact(_)) && matrix.entries() * CHEAP <= settings.finest_entries;
        let mut amli = if may_be_poor { Amli::if_needed(&mut level, &matrix, &rhs)? } else { None };
        let is_small = matrix.rows() <= COARSEST_IF_POOR && matrix.rows().pow(3) <= CHEAP * settings.finest_entries;
        let is_poor = amli.is_some();
        if is_poor && is_small && matrix.off_rank().is_none() {
            (level, amli) = (Level::Exact(Box::new(DenseInverse::new(&matrix, settings.allows_singular)?)), None);
        }
        Ok(Some(Coarser {
            prolongation,
            restriction,
            is_galerkin,
            image,
            lone_nodes,
            matrix,
            level,
            is_poor,
            amli,
            rhs,
            solution,
        }))
    }
}

/// Smoothed aggregation of a matrix, or of its diffusion if it is upwinded.
fn coarsen(matrix: &Matrix, smoother: &Smoother, modes: &NearNullSpace) -> Result<Option<(Matrix, NearNullSpace)>> {
    if smoother.splitting == Splitting::RowSums {
        let diffusion = symmetric_part(matrix)?;
        return coarsen(&diffusion, &Smoother::new(&diffusion, &smoother.image, Splitting::Nodes)?, modes);
    }
    match by_aggregation(matrix, smoother, modes)? {
        // So many modes may leave the coarse level as large as this one. One constant for each component does not.
        None if modes.count > matrix.pattern().blocks()[0] => {
            by_aggregation(matrix, smoother, &NearNullSpace::new(&[], matrix, &smoother.image)?)
        }
        coarsened => Ok(coarsened),
    }
}
