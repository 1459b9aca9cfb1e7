//! L2 projections onto a discontinuous field. A thread solves the small dense system of one cell.

use std::ops::Range;

use bainite_backend::{Reals, uniform};
use bainite_element::Family;
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int, Var, for_range, when};
use bainite_space::{Field, Scalar, Space};
use bainite_sparse::Vector;

use crate::form::integrand::{Integrand, Role};
use crate::form::{Domain, Form, Point, empty_like, time_for};
use crate::local::basis::Basis;
use crate::local::batch::{Arguments, Arrays, Batch};
use crate::local::gather::At;
use crate::local::pullback::{PointProgram, UnknownValues};

/// A system with more entries lies in device memory, and its loops are not unrolled.
const ENTRIES_IN_REGISTERS: usize = 128;
/// The entries of all systems that lie there at a time.
const SCRATCH_ENTRIES: usize = 1 << 23;
/// The entries that a thread changes there in one launch. Drivers end long kernels, and lavapipe after 65,535 rounds.
const UPDATES_A_LAUNCH: usize = 1 << 15;

/// For each of `values`, a vector of `space` whose `field` fits it best under the form's measure. All else is zero.
pub fn cell_projections(
    form: &Form,
    domain: Domain,
    u: &Vector,
    (space, field): (&Space, Field<Scalar>),
    values: &dyn Fn(&Point) -> Vec<Expr>,
) -> Result<Vec<Vector>> {
    let (info, region, device) = (space.field(field.id())?, domain.region, space.device());
    let is_discontinuous = matches!(info.family, Some(Family::Discontinuous(_)));
    ensure!(
        is_discontinuous,
        Invalid,
        "{:?} joins its cells, so it cannot be fitted in each; use `project`",
        info.name
    );
    let state = form.trial_space.local_values(u, "the solution")?;
    // The test function only brings the field into the batches.
    let outputs = |p: &Point| [vec![p.test(field).value(), form.measure.at(p, region)], values(p)].concat();
    let mut form = empty_like(form, space, &form.trial_space);
    form.push_traced(domain, "cell projections", Integrand::trace(&form, region, &outputs));
    let terms = form.terms()?;
    let (arguments, integrand) = (Arguments::new(&form, &terms, time_for(&form, u)?.into()), &terms[0].integrand);
    let (tests, uses) = (integrand.inputs_of(Role::Test), integrand.program.dependencies());
    let has_test = uses[1..].iter().any(|used| tests.iter().any(|test| used[test.0]));
    ensure!(!has_test, Kernel, "an expression to project has a test function");

    let (count, len) = (integrand.program.output_count() - integrand.stores.len() - 2, space.local_dofs());
    let all: Reals = device.filled(count * len, 0.0)?;
    for batch in Batch::of_term(&form, &terms[0], &arguments)? {
        let operand = tests[0].1;
        let basis = &batch.bases[operand];
        let is_determined = terms[0].domain.rule.is_none() || tells_apart(basis, batch.rule.weights());
        ensure!(is_determined, Invalid, "the quadrature rule has too few points to fit {:?}", info.name);
        let program = PointProgram::trace(&batch, UnknownValues::Given, |point| {
            let outputs = integrand.program.call(&point.inputs);
            [&[outputs[1] * point.measure], &outputs[2..2 + count]].concat()
        })?;
        let entries = basis.len * (basis.len + 1) / 2 + basis.len * count;
        let is_large = entries > ENTRIES_IN_REGISTERS;
        let at_once = if is_large { batch.len.min(SCRATCH_ENTRIES / entries) } else { batch.len }.max(1);
        let scratch: Option<Reals> = is_large.then(|| device.allocate(at_once * entries)).transpose()?;
        // A step adds a point, or takes one row through one of the two halves of the solution.
        let (points, steps) = (batch.rule.len(), batch.rule.len() + 2 * basis.len);
        let stride = if is_large { (UPDATES_A_LAUNCH / entries).max(1) } else { steps };
        let launches = |first| (0..steps).step_by(stride).map(move |start| (first, start..start + stride));
        for (first, Range { start, end }) in (0..batch.len).step_by(at_once).flat_map(launches) {
            // This launch's share of `count` steps that follow the step `before`.
            let share = |before: usize, count: usize| {
                let bound = |step: usize| step.saturating_sub(before).min(count) as u32;
                [start, end].map(|step| if is_large { uniform(bound(step)) } else { bound(step).into() })
            };
            let job = device.map_job("project_cells", at_once.min(batch.len - first), |thread| {
                let storage = match &scratch {
                    Some(array) => Storage::Scratch(array, thread, uniform(at_once as u32)),
                    None => Storage::Registers((0..entries).map(|_| Var::new(0.0)).collect()),
                };
                let system = System { storage, rows: basis.len as u32, columns: count as u32 };
                let (item, [from, to]) = (batch.item(thread + uniform(first as u32)), share(0, points));
                when(from.equals(0), || system.each(0.into(), (entries as u32).into(), &|k| system.set(k, Expr::ZERO)));
                for_range(from, to, |point| {
                    let outputs = program.outputs.expand(&item.evaluate(&program, At::Point(point))[0]);
                    system.add_point(batch.weight(point) * outputs[0], &|i| basis.entry(point, 0, i), &outputs[1..]);
                });
                let len = uniform(len as u32);
                system.eliminate(share(points, basis.len));
                system.substitute(share(points + basis.len, basis.len), &|i, column, value| {
                    all.store(len * column + batch.first_unknown(operand, item.cells[0], i), value);
                });
            })?;
            job.run(&arguments.bind(Arrays::at(&state))?)?;
        }
    }
    let vector = |column: usize| {
        let own = device.allocate(len)?;
        own.copy_from(0, &all, column * len..(column + 1) * len)?;
        space.vector_of(own)
    };
    (0..count).map(vector).collect()
}

/// Whether the mass matrix of the reference cell is regular under a rule with these weights.
fn tells_apart(basis: &Basis, weights: &[f64]) -> bool {
    let value = |point: u32, i: u32| basis.entry(point.into(), 0, i.into()).constant().unwrap_or(f64::NAN);
    let dot = |a: &[f64], b: &[f64]| weights.iter().zip(a).zip(b).map(|((w, a), b)| w * a * b).sum::<f64>();
    let mut orthonormal: Vec<Vec<f64>> = Vec::new();
    (0..basis.len as u32).all(|i| {
        let mut own: Vec<f64> = (0..weights.len() as u32).map(|point| value(point, i)).collect();
        let before = dot(&own, &own);
        for other in &orthonormal {
            let share = dot(&own, other);
            own.iter_mut().zip(other).for_each(|(x, y)| *x -= share * y);
        }
        let after = dot(&own, &own);
        orthonormal.push(own.into_iter().map(|x| x / after.sqrt()).collect());
        after > 1e-14 * before.abs()
    })
}

enum Storage<'a> {
    Registers(Vec<Var<Expr>>),
    /// An array, this thread's place in it, and the number of threads, whose entries alternate.
    Scratch(&'a Reals, Int, Int),
}

/// The lower triangle of a cell's mass matrix, and its loads, inside a trace.
struct System<'a> {
    storage: Storage<'a>,
    rows: u32,
    columns: u32,
}

impl System<'_> {
    /// The entry (i, j) of the mass matrix, for j ≤ i.
    fn mass(&self, i: Int, j: Int) -> Int {
        i * (i + 1) / 2 + j
    }

    fn load(&self, i: Int, column: u32) -> Int {
        i * self.columns + (self.rows * (self.rows + 1) / 2 + column)
    }

    /// A loop, which is unrolled if the entries are registers.
    fn each(&self, start: Int, end: Int, body: &dyn Fn(Int)) {
        match self.storage {
            Storage::Registers(_) => (known(start)..known(end)).for_each(|k| body(k.into())),
            Storage::Scratch(..) => for_range(start, end, body),
        }
    }

    fn get(&self, entry: Int) -> Expr {
        match &self.storage {
            Storage::Registers(entries) => entries[known(entry) as usize].get(),
            &Storage::Scratch(array, thread, threads) => array.load(entry * threads + thread),
        }
    }

    fn set(&self, entry: Int, value: Expr) {
        match &self.storage {
            Storage::Registers(entries) => entries[known(entry) as usize].set(value),
            &Storage::Scratch(array, thread, threads) => array.store(entry * threads + thread, value),
        }
    }

    fn add(&self, entry: Int, term: Expr) {
        self.set(entry, self.get(entry) + term);
    }

    /// `M[i][j] += w φᵢ φⱼ` and `b[i][c] += w φᵢ values[c]`.
    fn add_point(&self, weight: Expr, shape: &dyn Fn(Int) -> Expr, values: &[Expr]) {
        self.each(0.into(), self.rows.into(), &|i| {
            let weighted = weight * shape(i);
            self.each(0.into(), i + 1, &|j| self.add(self.mass(i, j), weighted * shape(j)));
            (0..).zip(values).for_each(|(column, &value)| self.add(self.load(i, column), weighted * value));
        });
    }

    fn loads(&self, i: Int) -> Vec<Expr> {
        (0..self.columns).map(|column| self.get(self.load(i, column))).collect()
    }

    fn subtract_loads(&self, i: Int, factor: Expr, values: &[Expr]) {
        (0..).zip(values).for_each(|(column, &value)| self.add(self.load(i, column), -factor * value));
    }

    /// Eliminates a range of rows from those below. The matrix is positive definite, and needs no pivoting.
    fn eliminate(&self, [from, to]: [Int; 2]) {
        self.each(from, to, &|k| {
            let (pivot, loads) = (self.get(self.mass(k, k)), self.loads(k));
            self.each(k + 1, self.rows.into(), &|i| {
                let factor = self.get(self.mass(i, k)) / pivot;
                self.each(k + 1, i + 1, &|j| self.add(self.mass(i, j), -factor * self.get(self.mass(j, k))));
                self.subtract_loads(i, factor, &loads);
            });
        });
    }

    /// Gives `store` each column of the solution in a range of rows, which count from the last.
    fn substitute(&self, [from, to]: [Int; 2], store: &dyn Fn(Int, u32, Expr)) {
        self.each(from, to, &|step| {
            let k = Int::from(self.rows - 1) - step;
            let pivot = self.get(self.mass(k, k));
            let solution: Vec<Expr> = self.loads(k).into_iter().map(|load| load / pivot).collect();
            (0..).zip(&solution).for_each(|(column, &value)| store(k, column, value));
            self.each(0.into(), k, &|i| self.subtract_loads(i, self.get(self.mass(k, i)), &solution));
        });
    }
}

fn known(index: Int) -> u32 {
    index.constant().expect("the loops over registers are unrolled")
}
