//! Finds the kernel and the cell that give a number which is not finite.

use std::sync::Arc;

use bainite_backend::{NONE, Reals, Reducer, Reduction};
use bainite_error::{Result, bail};
use bainite_kernel::{Bool, Expr, Int};

use crate::form::weak::WeakForm;
use crate::integral::{evaluate, point_count};
use crate::local::batch::{Arrays, Batch};
use crate::local::gather::Item;
use crate::local::pullback::{PointProgram, UnknownValues};

/// For each batch, the first cell with a faulty residual and the first with a faulty tangent.
pub(crate) struct Checker(Vec<(Arc<Batch>, Reducer<Int>)>);

fn faults(item: &Item, values: [&[Expr]; 2]) -> Vec<Int> {
    let is_sound = |values: &[Expr]| values.iter().fold(Bool::from(true), |all, value| all & value.is_finite());
    values.map(|values| is_sound(values).select_int(NONE, item.user_cell(0))).to_vec()
}

fn search(batch: &Batch) -> Result<Reducer<Int>> {
    let (device, least) = (batch.device(), [Reduction::Min; 2]);
    if let Some(routine) = batch.routine() {
        return device.reducer("check_cells", batch.len, &least, |index| {
            let item = batch.item(index);
            let outputs = routine.call(&item, UnknownValues::Given);
            let (residual, rest) = outputs.split_at(routine.rows.len());
            faults(&item, [residual, &rest[..residual.len() * routine.columns.len()]])
        });
    }
    let weak = WeakForm::new(&batch.term.integrand)?;
    let program =
        PointProgram::trace(batch, UnknownValues::Given, |point| <[_; 2]>::from(weak.call(&point.inputs)).concat())?;
    device.reducer("check_points", point_count(batch)?, &least, |index| {
        let (item, _, values) = evaluate(batch, &program, index);
        faults(&item, values.split_at(weak.tests.len()).into())
    })
}

impl Checker {
    pub fn new(batches: &[Arc<Batch>]) -> Result<Checker> {
        batches.iter().map(|batch| Ok((batch.clone(), search(batch)?))).collect::<Result<_>>().map(Checker)
    }

    pub fn run(&self, state: &Reals) -> Result<()> {
        for (batch, search) in &self.0 {
            search.run(&batch.arguments.bind(Arrays::at(state))?)?;
            let mut found = ["residual", "tangent"].into_iter().zip(search.results().to_host()?);
            if let Some((what, cell)) = found.find(|found| found.1 != NONE) {
                let (mesh, name) = (batch.space.mesh(), &batch.term.name);
                let (label, centre) = (mesh.cell_label(cell as usize), mesh.cell_centre(cell as usize));
                let centre = &centre[..mesh.space_dimension()];
                bail!(Kernel, "{name} gives a {what} that is NaN or infinite in cell {label}, around {centre:?}");
            }
        }
        Ok(())
    }
}
