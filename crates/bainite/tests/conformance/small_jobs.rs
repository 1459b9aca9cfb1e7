//! Jobs that are too small to gain from a card.

use bainite::device::{compile_ahead, open_cpu};
use bainite::kernels::{Diffusion, Source};
use bainite::prelude::*;
use bainite_testing::fresh_devices_in;

/// −(k u′)′ = 2 k with u(0) = 0 and u(1) = 1, whose solution is 2 x − x².
fn rod(device: &Device, divisions: usize, has_data: bool) -> Result<(Form, Constraints, Field<Scalar>)> {
    let mesh = Grid::new(Shape::Triangle, divisions).build()?.perturbed(0.2, 1)?;
    let (space, u) = Space::scalar(&mesh, "u", Lagrange(2), device)?;
    let form = Form::new(&space).on_cells(Source::new(u, Parameter::new(6.0)));
    let form = match has_data {
        true => form.on_cells(Diffusion::new(u, CellData::new(&space, 1, &vec![3.0; mesh.cell_count()])?)),
        false => form.on_cells(Diffusion::new(u, 3.0)),
    };
    Ok((form, Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 1.0)?, u))
}

#[test]
fn the_cpu_takes_a_small_job_of_a_card_that_was_not_named() -> Result<()> {
    for (named, chosen) in fresh_devices_in(Precision::F64).into_iter().zip(fresh_devices_in(Precision::F64)) {
        chosen.leave_small_jobs_to(open_cpu(Precision::F64, 2)?);
        for (device, has_data, moves) in [(&chosen, false, true), (&chosen, true, false), (&named, false, false)] {
            let (form, constraints, u) = rod(device, 6, has_data)?;
            let launches = device.counters().launches;
            let solved = solve(&form, &constraints)?;
            assert_eq!(device.counters().launches - launches <= 1, moves, "{device}");
            assert_eq!(solved.ran_on(), if moves { BackendKind::Cpu } else { device.kind() });
            assert!((solved.value_at([0.3, 0.6, 0.0], |p| p.unknown(u).value())? - 0.51).abs() < 1e-9, "{device}");
            assert!((solved.reaction(u, "left")?[0].abs() - 6.0).abs() < 1e-8, "{device}");
        }
    }
    Ok(())
}

#[test]
fn compiling_ahead_changes_no_result() -> Result<()> {
    for device in fresh_devices_in(Precision::F64) {
        let middle = |device: &Device, divisions| {
            let (form, constraints, u) = rod(device, divisions, false)?;
            solve(&form, &constraints)?.value_at([0.5, 0.5, 0.0], |p| p.unknown(u).value())
        };
        let found = compile_ahead(&device, |stand_in| _ = middle(&stand_in, 3), || middle(&device, 8))?;
        assert!((found - 0.75).abs() < 1e-9, "{device}");
    }
    Ok(())
}
