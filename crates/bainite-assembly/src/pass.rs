//! One sweep over all batches of a form, into a matrix, a vector or both.

use std::sync::Arc;

use bainite_backend::{Adjacency, Factor, Reals, Right};
use bainite_error::{ErrorKind, Result, error};
use bainite_space::Space;
use bainite_sparse::Pattern;

use crate::form::weak::WeakForm;
use crate::internal::*;
use crate::local::batch::{Arguments, Batch};
use crate::local::element::Unrolled;
use crate::local::point_rows::PointRows;
use crate::local::pullback::State;
use crate::local::rows::RowSource;
use crate::local::stored::{StoredElements, StoredRows};
use crate::local::system::{Frames, PointSystem, Request};
use crate::plan::{Plan, Staging, Strategy};
use crate::rule;
use crate::skeleton::{Launches, Mode, Target, colours, owners, ranges};

/// A batch with its differentiated kernel.
#[derive(Clone)]
pub(crate) struct Piece {
    pub batch: Arc<Batch>,
    pub weak: Arc<WeakForm>,
}

enum Schedule {
    Owners(owners::Schedule),
    Colours(colours::Schedule),
    Ranges(Arc<ranges::Schedule>),
}

/// A schedule's routines for one request.
enum Compiled {
    Launches(Launches),
    Sweep(Box<ranges::Sweep>),
}

struct Scheduled {
    piece: Piece,
    plan: Plan,
    schedule: Schedule,
}

/// The schedules for one shape of result, and the routines compiled for them so far.
pub(crate) struct Pass {
    scheduled: Vec<Scheduled>,
    /// Whether the results are cleared first, because no batch writes all of them.
    clears: bool,
    compiled: Vec<(Request, Vec<Compiled>)>,
}

impl Piece {
    /// Hands `work` the source of rows that a plan names.
    fn with_rows<R>(&self, plan: Plan, request: Request, work: impl FnOnce(&dyn RowSource) -> Result<R>) -> Result<R> {
        let batch = &*self.batch;
        let system = PointSystem::new(batch, &self.weak, request, Frames::Reference)?;
        if plan.strategy != Some(Strategy::RowOwners) && plan.staging.is_none() {
            return work(&StoredElements::new(&Unrolled { batch, system: &system })?);
        }
        let physical = PointSystem::new(batch, &self.weak, request, Frames::Physical)?;
        let slots = |system| PointRows::new(batch, system, false).slots();
        let fewest = if slots(&physical) < slots(&system) { &physical } else { &system };
        match (plan.strategy, plan.staging) {
            (Some(Strategy::ElementMatrices), _) => {
                work(&StoredRows::new(&PointRows::new(batch, fewest, false).spread())?)
            }
            (_, Some(Staging::Recomputed)) => work(&PointRows::new(batch, &physical, true)),
            _ => work(&PointRows::new(batch, fewest, false)),
        }
    }

    /// Schedules the piece for requests that ask for no more than `widest`.
    fn schedule(&self, target: &Target, widest: Request, asked: Plan, mode: Mode) -> Result<Scheduled> {
        let system = PointSystem::new(&self.batch, &self.weak, widest, Frames::Reference)?;
        let mut outcome = Err(error!(Unsupported, "no plan applies"));
        for plan in rule::candidates(&self.batch, &system, target, asked)? {
            let sizes = rule::sizes(plan);
            let schedule = match plan.strategy {
                Some(Strategy::Colours) => colours::Schedule::new(target, sizes.threads).map(Schedule::Colours),
                Some(Strategy::Ranges) => {
                    let fields = self.batch.nodes_by_field(widest.locals(&self.batch).0);
                    ranges::Schedule::new(target, &fields, sizes.threads, sizes.rows, mode).map(Schedule::Ranges)
                }
                _ => self
                    .with_rows(plan, widest, |rows| owners::Schedule::new(rows, target, sizes, mode))
                    .map(Schedule::Owners),
            };
            outcome = schedule.map(|schedule| Scheduled { piece: self.clone(), plan, schedule });
            if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::TooLarge) {
                break;
            }
        }
        outcome.map_err(|error| error.context(&self.batch.term.name))
    }
}

impl Scheduled {
    fn compile(&mut self, request: Request) -> Result<Compiled> {
        let Piece { batch, weak } = &self.piece;
        let system = || PointSystem::new(batch, weak, request, Frames::Reference);
        Ok(match &mut self.schedule {
            Schedule::Owners(schedule) => {
                Compiled::Launches(self.piece.with_rows(self.plan, request, |rows| schedule.compile(rows))?)
            }
            Schedule::Colours(schedule) => {
                Compiled::Launches(schedule.compile(&Unrolled { batch, system: &system()? })?)
            }
            Schedule::Ranges(schedule) => {
                Compiled::Sweep(Box::new(schedule.compile(&Unrolled { batch, system: &system()? })?))
            }
        })
    }
}

/// The request that needs the most of a schedule.
fn widest(matrix: bool, is_transposed: bool) -> Request {
    Request { matrix, vector: !is_transposed, is_transposed, is_negated: false, state: State::Given }
}

/// The pieces that add to the rows, with their targets in a matrix whose rows are `spaces[0]`'s, and its pattern.
pub(crate) fn matrix_targets(
    pieces: &[Piece],
    spaces: [&Space; 2],
    is_transposed: bool,
    extend: &dyn Fn(Pattern) -> Result<Pattern>,
) -> Result<(Vec<(Piece, Target)>, Pattern)> {
    let mut found = Vec::new();
    for piece in pieces {
        let (rows, columns) = widest(true, is_transposed).locals(&piece.batch);
        if rows.nodes > 0 {
            let table = (columns.nodes > 0).then(|| piece.batch.node_table(columns)).transpose()?;
            found.push((piece, Target::new(&piece.batch, rows)?, table, columns.nodes));
        }
    }
    let factors: Vec<Factor> = (found.iter())
        .filter_map(|(_, target, table, width)| {
            Some(Factor {
                left: &target.uses,
                divisor: target.width as u32,
                right: Right::Table(table.as_ref()?, *width as u32),
            })
        })
        .collect();
    let blocks = spaces.map(|space| space.block_size() as usize);
    let [rows, columns] = [0, 1].map(|k| spaces[k].local_dofs() / blocks[k]);
    let pattern =
        extend(Pattern::new(Adjacency::product(spaces[0].device(), rows, columns, &factors)?, columns, blocks)?)?;
    let targets = found.into_iter().map(|(piece, target, table, column_width)| {
        (piece.clone(), Target { matrix: table.map(|table| (pattern.clone(), table)), column_width, ..target })
    });
    Ok((targets.collect(), pattern))
}

impl Pass {
    /// The pass for a vector alone.
    pub fn for_vector(pieces: &[Piece], plan: Plan) -> Result<Pass> {
        let with_rows = pieces.iter().filter(|piece| piece.batch.tests.nodes > 0);
        let targets = with_rows.map(|piece| Ok((piece.clone(), Target::new(&piece.batch, &piece.batch.tests)?)));
        Pass::new(&targets.collect::<Result<Vec<_>>>()?, widest(false, false), plan)
    }

    /// The pass for a matrix, and unless that is transposed, a vector too.
    pub fn for_matrix(targets: &[(Piece, Target)], is_transposed: bool, plan: Plan) -> Result<Pass> {
        Pass::new(targets, widest(true, is_transposed), plan)
    }

    fn new(targets: &[(Piece, Target)], widest: Request, plan: Plan) -> Result<Pass> {
        let overwrites = |(piece, target): &(Piece, Target)| {
            piece.batch.is_on_cells()
                && target.matrix.is_some() == widest.matrix
                && plan.strategy != Some(Strategy::Colours)
        };
        let clears = !targets.first().is_some_and(overwrites);
        let schedule = |(index, (piece, target)): (usize, &(Piece, Target))| {
            let mode = if index == 0 && !clears { Mode::Overwrite } else { Mode::Add };
            piece.schedule(target, Request { matrix: target.matrix.is_some(), ..widest }, plan, mode)
        };
        Ok(Pass {
            scheduled: targets.iter().enumerate().map(schedule).collect::<Result<_>>()?,
            clears,
            compiled: Vec::new(),
        })
    }

    /// The plan of each batch.
    pub fn plans(&self) -> Vec<Plan> {
        self.scheduled.iter().map(|scheduled| scheduled.plan).collect()
    }

    /// Assembles into the matrix and the vector, which follow the state in `arrays`.
    pub fn run(&mut self, request: Request, arguments: &Arguments, arrays: [Option<&Reals>; 3]) -> Result<()> {
        if self.compiled.iter().all(|compiled| compiled.0 != request) {
            let mut launches = Vec::new();
            for scheduled in &mut self.scheduled {
                let batch = &scheduled.piece.batch.clone();
                let own = Request { matrix: request.matrix && request.locals(batch).1.nodes > 0, ..request };
                if own.matrix || own.vector {
                    launches.push(scheduled.compile(own).map_err(|error| error.context(&batch.term.name))?);
                }
            }
            self.compiled.push((request, launches));
        }
        if self.clears {
            arrays[1..].iter().flatten().try_for_each(|array| array.fill(0.0))?;
        }
        let bindings = arguments.bind(arrays)?;
        let compiled = self.compiled.iter().filter(|compiled| compiled.0 == request);
        compiled.flat_map(|compiled| &compiled.1).try_for_each(|compiled| match compiled {
            Compiled::Launches(launches) => launches.run(&bindings),
            Compiled::Sweep(sweep) => sweep.run(&bindings, [arrays[1], arrays[2]]),
        })
    }
}
