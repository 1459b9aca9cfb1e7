//! The dense rows and columns of global unknowns.
//!
//! No thread could own such a row. So the scatter sees a global unknown as a known field, each of its rows and
//! columns is assembled as a vector, and the entries between two global unknowns are reductions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bainite_backend::{Adjacency, Ints, Job, Reals, Reducer, Reduction, Uniform, uniform, uniform_size};
use bainite_error::{Result, index_count};
use bainite_kernel::{Bool, Expr, Int, Program, when};
use bainite_sparse::Pattern;

use crate::form::integrand::{Integrand, Operand, Quantity, Role, Source};
use crate::form::record::index_in;
use crate::form::weak::{WeakForm, inputs};
use crate::form::{Form, Term};
use crate::integral::{evaluate, point_count};
use crate::local::batch::{Arguments, Arrays, Batch};
use crate::local::pullback::{PointProgram, UnknownValues};
use crate::local::system::Request;
use crate::pass::{AssemblyPass, WeakBatch};
use crate::plan::Plan;

/// The part of a term that a vector assembly gives. An index is one of the weak form's tests or unknowns.
#[derive(Clone, Copy, PartialEq)]
enum TermPart {
    /// The residual of the fields.
    Interior,
    Row(usize),
    Column(usize),
}

/// A row (0) or a column (1), and its global unknown.
type LineId = (usize, u32);

/// What a batch adds between global unknowns: the residual of each of `rows`, then its derivative by each of `columns`.
struct GlobalBlock {
    sums: Reducer<Expr>,
    rows: Ints,
    columns: Ints,
    add_residuals: Job,
}

/// What the global unknowns of a form add to its matrix and vector.
pub(crate) struct DenseRows {
    form: Form,
    arguments: Arguments,
    lines: BTreeMap<LineId, Vec<WeakBatch>>,
    reserved: BTreeSet<LineId>,
    global_blocks: Vec<GlobalBlock>,
    sign: Uniform<Expr>,
    /// The state where none is given, once there is a global unknown.
    zeros: Option<Reals>,
    /// Each line's pass, its vector and the job that adds that to the matrix; then the jobs of the global blocks.
    passes: Vec<(AssemblyPass, Reals, Job)>,
    add_global_blocks: Vec<Job>,
}

fn is_global(operand: &Operand) -> bool {
    operand.info().family.is_none()
}

/// The values of global unknowns among some quantities, as (index, unknown).
fn globals(integrand: &Integrand, quantities: &[(usize, Quantity)]) -> Vec<(usize, u32)> {
    let global = |(index, &(operand, quantity)): (usize, &(usize, Quantity))| {
        let operand = &integrand.operands[operand];
        (is_global(operand) && quantity == Quantity::Value(0)).then(|| (index, operand.info().offset))
    };
    quantities.iter().enumerate().filter_map(global).collect()
}

/// One part of a term, as a term. Every operand stays, so that the domain and the quadrature do.
fn part_of(term: &Term, weak: &WeakForm, part: TermPart) -> Result<Term> {
    let old = &*term.integrand;
    // A known field without a vector of its own reads the state.
    let demoted = |operand: &Operand| {
        let stays = part == TermPart::Interior && operand.role == Role::Unknown && !is_global(operand);
        Operand { role: if stays { Role::Unknown } else { Role::Known }, ..operand.clone() }
    };
    let mut operands: Vec<Operand> = old.operands.iter().map(demoted).collect();
    let is_test =
        |source: &Source| matches!(*source, Source::Field { operand, .. } if old.operands[operand].role == Role::Test);
    let mut sources: Vec<Source> = old.sources.iter().filter(|source| !is_test(source)).cloned().collect();
    let program = Program::trace(|| {
        let input = |source| if is_test(source) { Expr::ZERO } else { inputs(1)[0] };
        let (flux, tangent) = weak.call(&old.sources.iter().map(input).collect::<Vec<_>>());
        let (width, mut sum) = (weak.unknowns.len(), Expr::ZERO);
        let quantities = if let TermPart::Row(_) = part { &weak.unknowns } else { &weak.tests };
        for (k, &(operand, quantity)) in quantities.iter().enumerate() {
            let test = Operand { role: Role::Test, ..old.operands[operand].clone() };
            let factor = match part {
                TermPart::Interior => flux[k],
                TermPart::Row(row) => tangent[row * width + k],
                TermPart::Column(column) => tangent[k * width + column],
            };
            if !is_global(&test) && !factor.is_zero() {
                let operand = index_in(&mut operands, test, Operand::is);
                sources.push(Source::Field { operand, quantity });
                sum += factor * Program::input();
            }
        }
        vec![sum]
    })?;
    Ok(Term { integrand: Arc::new(old.derived(operands, sources, program)), ..term.clone() })
}

impl DenseRows {
    pub fn new(form: &Form, arguments: &Arguments) -> DenseRows {
        DenseRows {
            form: form.clone(),
            arguments: arguments.clone(),
            lines: BTreeMap::new(),
            reserved: BTreeSet::new(),
            global_blocks: Vec::new(),
            sign: Uniform::new(1.0),
            zeros: None,
            passes: Vec::new(),
            add_global_blocks: Vec::new(),
        }
    }

    /// Adds the rows and columns of another form to the pattern. They stay zero.
    pub fn reserve_lines_of(&mut self, other: &DenseRows) {
        self.reserved.extend(other.lines.keys());
    }

    /// A state of zeros, if the form has global unknowns. Their kernels always load a state.
    pub fn zeros(&self) -> Option<Reals> {
        self.zeros.clone()
    }

    /// Takes over the global unknowns of a term with these batches, and gives the pieces that remain.
    pub fn split(&mut self, term: &Term, weak: WeakForm, batches: &[Arc<Batch>]) -> Result<Vec<WeakBatch>> {
        let [rows, columns] = [&weak.tests, &weak.unknowns].map(|list| globals(&term.integrand, list));
        if rows.is_empty() && columns.is_empty() {
            return Ok(WeakBatch::all(batches.to_vec(), weak));
        }
        if self.zeros.is_none() {
            self.zeros = Some(self.form.trial_space.zeros()?.values().clone());
        }
        let lines = rows.iter().map(|&(k, row)| ((0, row), TermPart::Row(k)));
        for (id, part) in lines.chain(columns.iter().map(|&(k, column)| ((1, column), TermPart::Column(k)))) {
            let pieces = self.pieces(term, &weak, part)?;
            self.lines.entry(id).or_default().extend(pieces);
        }
        for batch in batches.iter().filter(|_| !rows.is_empty()) {
            self.global_blocks.push(self.global_block(batch, &weak, &rows, &columns)?);
        }
        self.pieces(term, &weak, TermPart::Interior)
    }

    fn pieces(&self, term: &Term, weak: &WeakForm, part: TermPart) -> Result<Vec<WeakBatch>> {
        let (term, mut form) = (part_of(term, weak, part)?, self.form.clone());
        if let TermPart::Row(_) = part {
            form.test_space = form.trial_space.clone();
        }
        let weak = WeakForm::new(&term.integrand)?;
        let batches = if weak.tests.is_empty() { Vec::new() } else { Batch::of_term(&form, &term, &self.arguments)? };
        Ok(WeakBatch::all(batches, weak))
    }

    fn global_block(
        &self,
        batch: &Batch,
        weak: &WeakForm,
        rows: &[(usize, u32)],
        columns: &[(usize, u32)],
    ) -> Result<GlobalBlock> {
        let program = PointProgram::trace(batch, UnknownValues::Given, |point| {
            let ((flux, tangent), width) = (weak.call(&point.inputs), weak.unknowns.len());
            let entries = rows.iter().flat_map(|row| columns.iter().map(|column| tangent[row.0 * width + column.0]));
            rows.iter().map(|row| flux[row.0]).chain(entries).map(|value| value * point.measure).collect()
        })?;
        let (device, reductions) = (batch.device(), vec![Reduction::Sum; rows.len() * (1 + columns.len())]);
        let sums = device.reducer("sum_globals", point_count(batch)?, &reductions, |index| {
            let (_, point, values) = evaluate(batch, &program, index);
            values.into_iter().map(|value| batch.weight(point) * value).collect::<Vec<Expr>>()
        })?;
        let upload = |list: &[(usize, u32)]| device.upload(&list.iter().map(|entry| entry.1).collect::<Vec<_>>());
        let (rows, columns): (Ints, Ints) = (upload(rows)?, upload(columns)?);
        let add_residuals = device.map_job("add_global_residuals", rows.len(), |k| {
            self.arguments.vector.accumulate(rows.load(k), self.sign.get() * sums.results().load(k));
        })?;
        Ok(GlobalBlock { sums, rows, columns, add_residuals })
    }

    /// The pattern with full rows and columns for the global unknowns, which come after all others.
    pub fn extend(&self, pattern: Pattern, is_transposed: bool) -> Result<Pattern> {
        let lines: BTreeSet<&LineId> = self.lines.keys().chain(&self.reserved).collect();
        if lines.is_empty() {
            return Ok(pattern);
        }
        let on_axis = |axis: usize| lines.iter().filter(|id| id.0 == axis).map(|id| id.1).collect::<Vec<_>>();
        let (full, appended) = (on_axis(usize::from(is_transposed)), on_axis(usize::from(!is_transposed)));
        let (device, old, [rows, columns]) = (pattern.device(), pattern.adjacency(), pattern.nodes());
        let added = (full.len() * columns + (rows - full.len()) * appended.len()) as u64;
        index_count(old.len() as u64 + added, "matrix entries")?;
        let is_full = |row: Int| full.iter().fold(Bool::from(false), |any, &own| any | row.equals(uniform(own)));
        let (starts, len) = device.scan(rows, |row| {
            is_full(row).select_int(uniform_size(columns), old.row_len(row) + uniform_size(appended.len()))
        })?;
        let new = Adjacency { starts, targets: device.allocate(len as usize)? };
        device.for_each("dense_rows_pattern", new.len(), |at| {
            let row = new.row_at(at);
            let (k, (start, end)) = (at - new.starts.load(row), old.range(row));
            let pick = |found: Int, (j, &own): (u32, &u32)| k.equals(end - start + j).select_int(uniform(own), found);
            new.targets.store(at, is_full(row).select_int(k, (0..).zip(&appended).fold(k, pick)));
            when(k.lt(end - start), || new.targets.store(at, old.targets.load(start + k)));
        })?;
        Pattern::new(new, columns, pattern.blocks())
    }

    /// Compiles the additions to a matrix whose pattern [`extend`](DenseRows::extend) has completed.
    pub fn prepare(&mut self, pattern: &Pattern, is_transposed: bool) -> Result<()> {
        let (device, [height, width]) = (pattern.device(), pattern.blocks().map(|block| block as u32));
        let add = |mut entry: [Int; 2], value: Expr| {
            entry.rotate_left(usize::from(is_transposed));
            let [row, column] = entry;
            let at = pattern.row(row / height).entry(
                pattern.find(row / height, column / width),
                row % height,
                column % width,
            );
            self.arguments.matrix.accumulate(at, value);
        };
        let (mut passes, mut vectors) = (Vec::new(), [None, None]);
        for (&(axis, global), pieces) in self.lines.iter().filter(|line| !line.1.is_empty()) {
            let len = [&self.form.trial_space, &self.form.test_space][axis].dofs();
            let vector: Reals = vectors[axis].take().map_or_else(|| device.allocate(len), Ok)?;
            let job = device.map_job("add_global_line", len, |k| {
                add(if axis == 0 { [uniform(global), k] } else { [k, uniform(global)] }, vector.load(k));
            })?;
            vectors[axis] = Some(vector.clone());
            passes.push((AssemblyPass::for_vector(pieces, Plan::default())?, vector, job));
        }
        let add_block = |GlobalBlock { sums, rows, columns, .. }: &GlobalBlock| {
            device.map_job("add_global_entries", rows.len() * columns.len(), |k| {
                let width = uniform_size(columns.len());
                add([rows.load(k / width), columns.load(k % width)], sums.results().load(k + uniform_size(rows.len())));
            })
        };
        let with_entries = self.global_blocks.iter().filter(|global_block| !global_block.columns.is_empty());
        (self.add_global_blocks, self.passes) = (with_entries.map(add_block).collect::<Result<_>>()?, passes);
        Ok(())
    }

    /// Adds to the matrix and the vector.
    pub fn add(&mut self, arrays: Arrays, is_negated: bool) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let (Arrays { state, matrix, vector }, mut bindings) = (arrays, self.arguments.bind(arrays)?);
        bindings.push(self.sign.bind(if is_negated { -1.0 } else { 1.0 }));
        for global_block in &self.global_blocks {
            global_block.sums.run(&bindings)?;
            vector.map_or(Ok(()), |_| global_block.add_residuals.run(&bindings))?;
        }
        if matrix.is_none() {
            return Ok(());
        }
        for (pass, line, add) in &mut self.passes {
            pass.run(Request::RESIDUAL, &self.arguments, Arrays { state, matrix: None, vector: Some(line) })?;
            add.run(&bindings)?;
        }
        self.add_global_blocks.iter().try_for_each(|job| job.run(&bindings))
    }
}
