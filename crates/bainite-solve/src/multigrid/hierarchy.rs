//! The levels, and the cycle through them.

use bainite_backend::Reduction;
use bainite_error::{Result, ensure};
use bainite_sparse::{Layout, Matrix, Operator, TransposedEntries, Vector};

use super::Settings;
use super::dense::DenseInverse;
use super::floating::LoneNodes;
use super::prolong::{NearNullSpace, by_aggregation, without_fixed};
use super::ranks::{OnOneRank, is_worth_gathering};
use super::upwind::{symmetric_part, upwind};
use crate::chebyshev::Smoother;
use crate::probe::coupled_unknowns;
use crate::solver::zeros_for;

/// The most unknowns that are solved for exactly.
const COARSEST: usize = 200;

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
    steps: usize,
    coarser: Option<Coarser>,
}

struct Coarser {
    prolongation: Matrix,
    restriction: Matrix,
    /// The fine matrix times the prolongation, unless the coarse matrix comes from the operator.
    image: Option<Matrix>,
    lone_nodes: Option<LoneNodes>,
    matrix: Matrix,
    level: Level,
    rhs: Vector,
    solution: Vector,
}

/// What is known of a level's smooth vectors.
pub enum Smooth<'a> {
    /// The hints of the operator, which may name a lower order.
    Hinted(Option<&'a dyn bainite_sparse::Hints>),
    Given(&'a [Vector]),
    Inherited(NearNullSpace),
    /// The interpolation from a lower order.
    Lower(Matrix),
}

fn coupled_or_zeros(operator: &dyn Operator, like: &Vector) -> Result<Vector> {
    coupled_unknowns(operator, like)?.map_or_else(|| like.zeros_like(), Ok)
}

impl<'a> Smooth<'a> {
    /// The same as a lower order or as modes.
    fn resolved(self, matrix: &Matrix, like: &Vector) -> Result<Smooth<'a>> {
        let modes = |vectors: &[Vector]| {
            NearNullSpace::new(vectors, matrix.pattern().blocks()[0], &coupled_or_zeros(matrix, like)?)
                .map(Smooth::Inherited)
        };
        match self {
            Smooth::Given(vectors) => modes(vectors),
            Smooth::Hinted(None) => modes(&[]),
            Smooth::Hinted(Some(hints)) => match hints.lower_order()? {
                Some(lower) => Ok(Smooth::Lower(lower)),
                None => modes(&hints.near_null_space()?),
            },
            Smooth::Inherited(_) | Smooth::Lower(_) => Ok(self),
        }
    }
}

impl Level {
    /// The operator is a CSR matrix with square blocks, or has a lower order.
    pub fn new(
        operator: &dyn Operator,
        like: &Vector,
        mut smooth: Smooth,
        settings: Settings,
        depth: usize,
    ) -> Result<Level> {
        if let Some(matrix) = operator.matrix().filter(|matrix| is_worth_gathering(matrix)) {
            smooth = smooth.resolved(matrix, like)?;
            if let Smooth::Inherited(modes) = &smooth {
                return Ok(Level::Gathered(Box::new(OnOneRank::new(matrix, modes, settings, depth)?)));
            }
        } else if let Some(matrix) = operator.matrix().filter(|matrix| matrix.rows() <= COARSEST) {
            return Ok(Level::Exact(Box::new(DenseInverse::new(matrix, settings.allows_singular)?)));
        }
        let (mut upwinded, mut mirror) = (None, None);
        if let Some(matrix) =
            operator.matrix().filter(|matrix| settings.has_advection && matrix.pattern().blocks() == [1, 1])
        {
            mirror = matrix.off_rank().map(TransposedEntries::new).transpose()?;
            upwind(matrix, mirror.as_ref(), upwinded.insert(matrix.duplicate()?))?;
        }
        let operator = upwinded.as_ref().map_or(operator, |matrix| matrix);
        let smoother = Smoother::new(operator, like, upwinded.is_some())?;
        let coarser = Coarser::new(operator, &smoother, upwinded.is_some(), smooth, settings, depth)?;
        // A steep fall in order leaves more to the smoother. Coarse levels are cheap, and their errors add up.
        let is_steep =
            coarser.as_ref().is_some_and(|coarser| coarser.is_lower_order() && like.len() > 12 * coarser.rhs.len());
        let steps = if is_steep {
            4
        } else if depth == 0 && upwinded.is_none() {
            2
        } else {
            3
        };
        Ok(Level::Smoothed(Box::new(Smoothed { upwinded, mirror, smoother, steps, coarser })))
    }

    /// Takes the operator's new values, and keeps the interpolations.
    pub fn update(&mut self, operator: &dyn Operator) -> Result<()> {
        let level = match self {
            Level::Exact(dense) => return operator.matrix().map_or(Ok(()), |matrix| dense.update(matrix)),
            Level::Gathered(level) => return operator.matrix().map_or(Ok(()), |matrix| level.update(matrix)),
            Level::Smoothed(level) => &mut **level,
        };
        if let Some((matrix, upwinded)) = operator.matrix().zip(level.upwinded.as_mut()) {
            upwind(matrix, level.mirror.as_ref(), upwinded)?;
        }
        let operator = level.upwinded.as_ref().map_or(operator, |matrix| matrix);
        level.smoother.update(operator)?;
        let Some(coarser) = &mut level.coarser else { return Ok(()) };
        if let Some((matrix, image)) = operator.matrix().zip(coarser.image.as_mut()) {
            matrix.times_into(&coarser.prolongation, image)?;
            coarser.restriction.times_into(image, &mut coarser.matrix)?;
            coarser.lone_nodes.as_ref().map_or(Ok(()), LoneNodes::update)?;
        } else if let Some([_, matrix]) = operator.lower_order()? {
            coarser.matrix = matrix;
        }
        coarser.level.update(&coarser.matrix)
    }

    /// Overwrites `x` with the result of one V-cycle.
    pub fn cycle(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<()> {
        let Smoothed { upwinded, smoother, steps, coarser, .. } = match self {
            Level::Exact(dense) => return dense.inverse.multiply(rhs, x),
            Level::Gathered(level) => return level.cycle(rhs, x),
            Level::Smoothed(level) => &mut **level,
        };
        let operator = upwinded.as_ref().map_or(operator, |matrix| matrix);
        smoother.smooth(operator, rhs, x, *steps, true)?;
        let Some(coarser) = coarser else { return Ok(()) };
        operator.apply(x, &mut smoother.image)?;
        smoother.image.update(-1.0, &[(1.0, rhs)])?;
        coarser.restriction.multiply(&smoother.image, &mut coarser.rhs)?;
        coarser.level.cycle(&coarser.matrix, &coarser.rhs, &mut coarser.solution)?;
        coarser.prolongation.multiply_add(1.0, &coarser.solution, 1.0, x)?;
        smoother.smooth(operator, rhs, x, *steps, false)
    }

    fn coarser(&self) -> Option<&Coarser> {
        match self {
            Level::Exact(_) | Level::Gathered(_) => None,
            Level::Smoothed(level) => level.coarser.as_ref(),
        }
    }

    /// The unknowns and the entries of the coarser levels.
    pub fn coarse_sizes(&self) -> Vec<(usize, usize)> {
        match (self, self.coarser()) {
            (Level::Gathered(level), _) => level.coarse_sizes.clone(),
            (_, Some(Coarser { matrix, level, .. })) => {
                [vec![(matrix.rows(), matrix.entries())], level.coarse_sizes()].concat()
            }
            (_, None) => Vec::new(),
        }
    }

    /// The smallest pivot of the coarsest matrix, relative to its diagonal entry, or the like of a lone coarse node.
    pub fn smallest_pivot(&self) -> Result<f64> {
        match self {
            Level::Exact(dense) => dense.smallest_pivot(),
            Level::Gathered(level) => level.smallest_pivot(),
            Level::Smoothed(_) => self.coarser().map_or(Ok(1.0), Coarser::smallest_pivot),
        }
    }
}

impl Coarser {
    fn new(
        operator: &dyn Operator,
        smoother: &Smoother,
        is_upwinded: bool,
        smooth: Smooth,
        settings: Settings,
        depth: usize,
    ) -> Result<Option<Coarser>> {
        let like = &smoother.image;
        let coupled = || coupled_or_zeros(operator, like);
        let finish = |prolongation: Matrix, given: Option<Matrix>, smooth: Smooth| {
            let (restriction, mut image) = (prolongation.transposed()?, None);
            let matrix = match (given, operator.matrix()) {
                (Some(matrix), _) => matrix,
                (_, Some(fine)) => restriction.times(image.insert(fine.times(&prolongation)?))?,
                _ => unreachable!("an operator without entries brings its coarse matrix"),
            };
            let lone_nodes = || LoneNodes::new(&matrix, &restriction, &smoother.diagonal, settings.allows_singular);
            let lone_nodes = image.is_some().then(lone_nodes).transpose()?;
            let (rhs, solution) = (zeros_for(&matrix)?, zeros_for(&matrix)?);
            let level = Level::new(&matrix, &rhs, smooth, settings, depth + 1)?;
            Ok(Some(Coarser { prolongation, restriction, image, lone_nodes, matrix, level, rhs, solution }))
        };
        let Some(matrix) = operator.matrix() else {
            let Some([prolongation, matrix]) = operator.lower_order()? else { return Ok(None) };
            ensure!(matrix.layout() == Layout::Csr, Invalid, "a matrix of lower order is stored by rows");
            let hints = matrix.hints().cloned();
            return finish(without_fixed(&prolongation, &coupled()?)?, Some(matrix), Smooth::Hinted(hints.as_deref()));
        };
        let modes = match smooth.resolved(matrix, like)? {
            Smooth::Inherited(modes) => modes,
            Smooth::Lower(lower) => {
                let smooth = Smooth::Hinted(lower.hints().map(|hints| &**hints));
                return finish(without_fixed(&lower, &coupled()?)?, None, smooth);
            }
            Smooth::Hinted(_) | Smooth::Given(_) => unreachable!("these are resolved"),
        };
        let coarsened = if is_upwinded {
            let diffusion = symmetric_part(matrix)?;
            by_aggregation(&diffusion, &Smoother::new(&diffusion, like, false)?, &modes)?
        } else {
            by_aggregation(matrix, smoother, &modes)?
        };
        drop(modes);
        coarsened.map_or(Ok(None), |(prolongation, modes)| finish(prolongation, None, Smooth::Inherited(modes)))
    }

    fn smallest_pivot(&self) -> Result<f64> {
        let own =
            self.lone_nodes.as_ref().map_or(Ok(1.0), LoneNodes::smallest_share)?.min(self.level.smallest_pivot()?);
        self.rhs.distribution().map_or(Ok(own), |rows| Ok(rows.combine(&[own], Reduction::Min)?[0]))
    }

    fn is_lower_order(&self) -> bool {
        self.prolongation.hints().is_some()
    }
}
