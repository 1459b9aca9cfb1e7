//! A kernel at one point, and the search for a NaN.

use bainite::cell::{CellValues, ElementSystem};
use bainite::form::Probe;
use bainite::prelude::*;
use bainite_testing::devices;

use crate::support::{assert_close, irregular};

#[test]
fn a_probe_gives_the_value_the_flux_and_the_tangent() -> Result<()> {
    let mut builder = Space::builder(&Grid::new(Shape::Triangle, 1).build()?);
    let t = builder.scalar("t", Lagrange(1));
    let space = builder.build(&devices()[0])?;
    let source = CellData::new(&space, 1, &[1.0, 7.0])?;
    let heat = |p: &Point| {
        let (u, v) = (p.unknown(t), p.test(t));
        u.value().powi(2) * u.grad().dot(v.grad()) - p.get(&source) * p.position()[1] * v.value()
    };
    let probe = Probe::new(&Form::new(&space)).with_position([0.0, 2.0, 0.0]).with_data_of(1, 0);
    let at = probe.clone().with_unknown(t, &[3.0, 1.0, -2.0]).with_test(t, &[1.0, 1.0, 0.0]).evaluate(heat)?;
    assert_eq!(at.value(), -5.0);
    assert_eq!(at.flux(t)?, [-14.0, 9.0, -18.0]);
    assert_close(&at.tangent(t, t)?.concat(), &[0.0, 0.0, 0.0, 6.0, 9.0, 0.0, -12.0, 0.0, 9.0], 1e-15, "the tangent");
    assert!(probe.with_unknown(t, &[1.0]).evaluate(heat).unwrap_err().to_string().contains("has 3 numbers"));
    Ok(())
}

#[test]
fn a_checked_assembly_names_the_kernel_and_the_cell() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 4, 1);
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let t = builder.scalar("t", Lagrange(1));
        let space = builder.build(&device)?;
        let negative_in =
            |cell: usize| (0..mesh.cell_count()).map(|k| if k == cell { -1.0 } else { 1.0 }).collect::<Vec<_>>();
        let data = [CellData::new(&space, 1, &negative_in(99))?, CellData::new(&space, 1, &negative_in(99))?];
        let form = Form::new(&space)
            .on_cells(|p: &Point| p.get(&data[0]).sqrt() * p.unknown(t).value() * p.test(t).value())
            .with_routine(Domain::cells(), |cell: &CellValues, system: &mut ElementSystem| {
                system.add_load(0, cell.point(0).get(&data[1]).ln());
            });
        let mut assembler = Assembler::unconstrained(&form)?.checked();
        assembler.system()?;
        for (kernel, cell) in [(1, 5), (0, 17)] {
            data[kernel].set(&negative_in(cell))?;
            let message = assembler.system().unwrap_err().to_string();
            let names = [format!("kernel {} ", kernel + 1), format!("cell {},", mesh.cell_label(cell))];
            assert!(names.iter().all(|name| message.contains(name)), "{device}: {message}");
        }
    }
    Ok(())
}
