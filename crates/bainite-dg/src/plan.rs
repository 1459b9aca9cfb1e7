//! How a stage's work is split.

use std::fmt;
use std::str::FromStr;

use bainite_backend::Precision;
use bainite_error::{Error, Result, bail, ensure, error};

use crate::problem::DgProblem;

/// How the work of a stage is split across threads, within a thread and in sequence.
///
/// Its text, such as `teams=5 rows=7 depth=1 resident=3 matrix=shared faces=apart`, parses back to the same plan, and
/// will in later releases too. It needs all six words. A plan repeats the bits within one release only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The threads that share a cell.
    pub(crate) teams: usize,
    /// The nodes whose sums a thread holds. Further groups take the nodes that are left.
    pub(crate) rows: usize,
    /// The nodes whose fluxes a thread computes between two barriers.
    pub(crate) depth: usize,
    /// The groups that should fit on a multiprocessor.
    pub(crate) resident: usize,
    pub(crate) shares_matrix: bool,
    /// Whether the flux through a face inside a block is computed once, and not by each side.
    pub(crate) pairs_faces: bool,
}

/// A number of items, cut into rounds of one width.
#[derive(Clone, Copy)]
pub(crate) struct Rounds {
    pub count: usize,
    pub width: usize,
}

impl Rounds {
    fn new(len: usize, widest: usize) -> Rounds {
        let count = len.div_ceil(widest);
        Rounds { count, width: len.div_ceil(count) }
    }
}

/// The sizes that follow from a plan.
#[derive(Clone, Copy)]
pub(crate) struct StageSizes {
    pub volume: Rounds,
    /// Of the nodes of one face, or of all faces at once where they are paired.
    pub face: Rounds,
    /// The groups that share a block of cells.
    pub passes: usize,
    /// A team's entries in a column of the matrix, padded so that they load 16 bytes at a time.
    pub stride: usize,
    /// The columns of the widest round.
    pub columns: usize,
}

impl Plan {
    pub(crate) fn sizes(&self, problem: &DgProblem) -> StageSizes {
        let reference = &problem.reference;
        let volume = Rounds::new(reference.flux_element.len(), self.teams * self.depth);
        let at_once = if self.pairs_faces { reference.dimension + 1 } else { 1 };
        let columns = (volume.width * reference.dimension).max(at_once);
        let stride = self.rows.next_multiple_of(16 / problem.device.precision().bytes());
        let passes = reference.len().div_ceil(self.teams * self.rows);
        StageSizes { volume, face: Rounds::new(reference.flux_face_len, columns / at_once), passes, stride, columns }
    }

    pub(crate) fn ensure_fits(&self, problem: &DgProblem) -> Result<()> {
        let (sizes, device) = (self.sizes(problem), &problem.device);
        let matrix = if self.shares_matrix { self.teams * sizes.stride } else { 0 };
        let bytes =
            sizes.columns * (problem.names.len() * problem.cells.lanes as usize + matrix) * device.precision().bytes();
        let threads = self.teams * problem.cells.lanes as usize;
        let fits = bytes <= device.info().shared_bytes && threads <= device.info().group_size as usize;
        ensure!(
            fits,
            TooLarge,
            "the plan \"{self}\" needs {threads} threads and {bytes} shared bytes: too much for {device}"
        );
        Ok(())
    }

    /// The plan whose threads hold at most `rows` nodes, with as many teams as serve and fit.
    pub(crate) fn with_rows(problem: &DgProblem, rows: usize) -> Plan {
        let (len, device) = (problem.reference.len(), &problem.device);
        let on_host = device.info().runs_on_host;
        let plan = |most: usize| {
            let all = len.div_ceil(rows.max(1));
            let passes = all.div_ceil(most);
            let teams = all.div_ceil(passes);
            let rows = len.div_ceil(teams * passes);
            let registers = rows * problem.names.len() * device.precision().bytes() / 4 + 80;
            let resident = (65_536 / (registers * teams * problem.cells.lanes as usize)).clamp(1, 16);
            // Pairing costs a barrier, which pays where the values on a face are interpolated.
            let pairs_faces = problem.reference.is_dealiased();
            Plan { teams, rows, depth: 1, resident, shares_matrix: !on_host, pairs_faces }
        };
        let most = if on_host { 1 } else { 12 };
        (2..=most).rev().map(plan).find(|plan| plan.ensure_fits(problem).is_ok()).unwrap_or_else(|| plan(1))
    }

    pub(crate) fn by_rule(problem: &DgProblem) -> Plan {
        let (device, components) = (&problem.device, problem.names.len());
        let rows = match device.precision() {
            _ if device.info().runs_on_host => 360 / components,
            Precision::F32 => (48 / components).min(16),
            _ => (42 / components).min(12),
        };
        Plan::with_rows(problem, rows)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Plan { teams, rows, depth, resident, shares_matrix, pairs_faces } = *self;
        let faces = if pairs_faces { "paired" } else { "apart" };
        let matrix = if shares_matrix { "shared" } else { "global" };
        write!(f, "teams={teams} rows={rows} depth={depth} resident={resident} matrix={matrix} faces={faces}")
    }
}

impl FromStr for Plan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Plan> {
        let mut plan = Plan { teams: 1, rows: 4, depth: 1, resident: 1, shares_matrix: true, pairs_faces: false };
        for word in text.split_whitespace() {
            let size = |value: &str| {
                let size = value.parse().ok().filter(|size| (1..=512).contains(size));
                size.ok_or_else(|| error!(Invalid, "{word:?} in a plan needs a number from 1 to 512"))
            };
            match word.split_once('=') {
                Some(("teams", value)) => plan.teams = size(value)?,
                Some(("rows", value)) => plan.rows = size(value)?,
                Some(("depth", value)) => plan.depth = size(value)?,
                Some(("resident", value)) => plan.resident = size(value)?,
                Some(("matrix", place @ ("shared" | "global"))) => plan.shares_matrix = place == "shared",
                Some(("faces", way @ ("paired" | "apart"))) => plan.pairs_faces = way == "paired",
                _ => bail!(Invalid, "a plan has no {word:?}. A whole one is \"{plan}\"."),
            }
        }
        let is_given = |name: &&str| text.split_whitespace().any(|word| word.split('=').next() == Some(name));
        if let Some(name) =
            ["teams", "rows", "depth", "resident", "matrix", "faces"].into_iter().find(|name| !is_given(name))
        {
            bail!(Invalid, "the plan {text:?} lacks `{name}=`. Start from the text of a simulation's `plan()`.");
        }
        Ok(plan)
    }
}
