//! Diagonal mass matrices.

use bainite_backend::{Adjacency, Ints, Reals, uniform_size};
use bainite_element::Mapping;
use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Expr, Int, for_range, sum_range};
use bainite_sparse::Vector;

use crate::form::Form;
use crate::form::integrand::Quantity;
use crate::form::weak::WeakForm;
use crate::integral::{evaluate, point_count};
use crate::local::batch::{Arguments, Arrays, Batch, OperandDofs};
use crate::local::pullback::{PointProgram, UnknownValues};

/// A way to put a mass matrix on its diagonal. Each keeps the total mass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lumping {
    /// The sum of each row. It is zero or negative at the corners of quadratic simplices and serendipity elements.
    RowSums,
    /// Each cell's diagonal, scaled to the cell's mass, after Hinton, Rock and Zienkiewicz. It is always positive.
    ScaledDiagonal,
}

impl Form {
    /// The diagonal of the lumped matrix of a mass form, at time zero and without constraints.
    ///
    /// # Errors
    /// If the form is invalid, or has a term in the unknowns that is not a density times the value of a nodal field
    /// times the value of its test function.
    pub fn lumped(&self, lumping: Lumping) -> Result<Vector> {
        ensure!(self.is_on_one_space(), Unsupported, "lumping needs a form on one space");
        let (terms, masses) = (self.terms()?, self.test_space.local_zeros()?);
        let arguments = Arguments::new(self, &terms, 0.0.into());
        for term in &terms {
            let lump = || {
                let weak = WeakForm::new(&term.integrand)?;
                ensure!(weak.is_linear, Unsupported, "lumping needs a form that is linear in the unknowns");
                for batch in Batch::of_term(self, term, &arguments)? {
                    batch.tests.parts.iter().try_for_each(|part| add(&batch, &weak, part, lumping, &masses))?;
                }
                Ok(())
            };
            lump().map_err(|error: bainite_error::Error| error.context(&term.name))?;
        }
        self.test_space.vector_of(masses)
    }
}

/// The program for the density of each component of a part.
fn densities(batch: &Batch, weak: &WeakForm, part: &OperandDofs) -> Result<PointProgram> {
    let (own, mut is_mass) = (batch.operand(part.operand), true);
    let is_nodal = own.info().family.is_some() && own.mapping() == Mapping::Identity;
    let program = PointProgram::trace(batch, UnknownValues::Zero, |point| {
        let (tangent, mut densities) = (weak.call(&point.inputs).1, vec![Expr::ZERO; part.components]);
        for (k, value) in tangent.into_iter().enumerate() {
            let (test, unknown) = (weak.tests[k / weak.unknowns.len()], weak.unknowns[k % weak.unknowns.len()]);
            let other = batch.operand(unknown.0);
            let is_diagonal = (other.field, other.side, unknown.1) == (own.field, own.side, test.1);
            match test.1 {
                _ if test.0 != part.operand || value.is_zero() => {}
                Quantity::Value(c) if is_nodal && is_diagonal => densities[c] = value * point.measure,
                _ => is_mass = false,
            }
        }
        densities
    })?;
    ensure!(is_mass, Unsupported, "lumping needs a mass: the value of a nodal field times that of its test function");
    Ok(program)
}

/// Adds the masses of one part's functions.
fn add(batch: &Batch, weak: &WeakForm, part: &OperandDofs, lumping: Lumping, masses: &Reals) -> Result<()> {
    let (device, program, side) = (batch.device(), densities(batch, weak, part)?, batch.operand(part.operand).side);
    let (points, functions, components) = (batch.rule.len() as u32, part.functions as u32, part.components as u32);
    let count = |each: u32| index_count(batch.len as u64 * u64::from(each * components), "masses").map(|n| n as usize);
    let at_points: Reals = device.allocate(count(points)?)?;
    let weighted_densities = device.map_job("weighted_densities", point_count(batch)?, |index| {
        let (_, point, values) = evaluate(batch, &program, index);
        (0_u32..)
            .zip(values)
            .for_each(|(c, value)| at_points.store(index * components + c, batch.weight(point) * value));
    })?;
    weighted_densities.run(&batch.arguments.bind(Arrays::default())?)?;

    // Shares and unknowns are by item, function and component.
    let split = |k: Int| (k / (functions * components), k / components % functions, k % components);
    let at_point = |item: Int, q: Int, c: Int| at_points.load((item * points + q) * components + c);
    let shares: Reals = device.map("share_masses", count(functions)?, |k| {
        let (index, i, c) = split(k);
        let item = batch.item(index);
        sum_range(0, points, |q| {
            let value = batch.bases[part.operand].entry(item.table_point(side, q), 0, i);
            at_point(index, q, c) * if lumping == Lumping::RowSums { value } else { value * value }
        })
    })?;
    if lumping == Lumping::ScaledDiagonal {
        device.for_each("scale_masses", count(1)?, |k| {
            let (item, c) = (k / components, k % components);
            let place = |i: Int| (item * functions + i) * components + c;
            let trace = sum_range(0, functions, |i| shares.load(place(i)));
            let scale = trace.abs().gt(0.0).select(sum_range(0, points, |q| at_point(item, q, c)) / trace, 0.0);
            for_range(0, uniform_size(part.functions), |i| shares.store(place(i), scale * shares.load(place(i))));
        })?;
    }
    let unknowns: Ints = device.map("unknowns_of_masses", shares.len(), |k| {
        let (item, i, c) = split(k);
        batch.first_unknown(part.operand, batch.cell(side, item), i) + c
    })?;
    let uses = Adjacency::invert(&unknowns, masses.len())?;
    device.for_each("gather_masses", masses.len(), |row| {
        let (start, end) = uses.range(row);
        masses.accumulate(row, sum_range(start, end, |at| shares.load(uses.targets.load(at))));
    })
}
