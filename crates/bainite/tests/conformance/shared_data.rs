//! Cell data and point data in the memory of a vector.

use bainite::compute;
use bainite::kernels::{Diffusion, Source};
use bainite::prelude::*;
use bainite_testing::{devices, fresh_devices};

use crate::problems::{assert_refused, scalar_space, value_of};
use crate::support::assert_close;

fn square() -> Result<Mesh> {
    Grid::new(Shape::Quadrilateral, 2).build()
}

#[test]
fn data_and_a_vector_share_their_memory() -> Result<()> {
    for device in fresh_devices() {
        let (space, _) = scalar_space(&device, &square()?, Lagrange(1))?;
        let (by_cell, by_point) = (Vector::from_host(&device, &[1.0, 2.0, 3.0, 4.0])?, Vector::zeros(&device, 16)?);
        let before = device.counters();
        let mut by_cell = CellData::from_vector(&space, 1, by_cell)?;
        assert_eq!(device.counters(), before, "on {device}");
        let mut by_point = PointData::from_vector(&space, 1, Rule::Degree(2), by_point)?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            p.store(&by_point, 0, p.get(&by_cell) + p.get(&by_point));
            p.get(&by_cell) * p.get(&by_point)
        });
        let (mut integral, u) = (Integral::new(&form)?, space.zeros()?);

        let before = device.counters();
        by_cell.modify(|values| values.scale(2.0))?;
        by_point.modify(|values| values.fill(3.0))?;
        let after = device.counters();
        assert_eq!(
            (after.allocations, after.uploads, after.downloads),
            (before.allocations, before.uploads, before.downloads)
        );
        assert_close(&[integral.evaluate(&u)?], &[3.0 * 5.0], 1e-14, &device);

        // The trial values follow the change, and the vector follows what the kernels store.
        by_point.commit()?;
        assert_eq!(by_point.values()?.sum()?, 16.0 * 3.0);
        integral.commit(&u)?;
        assert_eq!(by_point.values()?.to_host()?, [[5.0; 4], [7.0; 4], [9.0; 4], [11.0; 4]].concat());

        by_cell.modify(|values| compute::map(&device, 4, |_| 7.0.into()).map(|new| *values = new))?;
        assert_eq!(by_cell.values()?.to_host()?, [7.0; 4]);
        assert_close(&[integral.evaluate(&u)?], &[7.0 * 8.0], 1e-14, &device);
    }
    Ok(())
}

#[test]
fn a_change_on_the_device_outdates_the_matrix() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &square()?, Lagrange(1))?;
    let (mut k, mut f) = (CellData::new(&space, 1, &[1.0; 4])?, CellData::new(&space, 1, &[1.0; 4])?);
    let form = Form::new(&space).on_cells((Diffusion::new(u, k.clone()), Source::new(u, f.clone())));
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
    let (mut a, mut b) = assembler.system()?;
    f.modify(|values| values.fill(8.0))?;
    assembler.right_hand_side(&mut b)?;
    // The first half of this change takes effect, though the second fails.
    assert!(k.modify(|values| values.fill(2.0).and(values.copy_from_host(&[]))).is_err());
    assert_refused(assembler.right_hand_side(&mut b), "cell data in the matrix");
    assembler.system_into(&mut a, &mut b)?;
    // u = f / k (x − x² / 2)
    let end = space.value_at(u, &Cholesky::new().solve(&a, &b)?.vector, [1.0, 0.5, 0.0])?;
    assert_close(&[end], &[2.0], 1e-12, "the free end");
    k.set(&[-1.0; 4])?;
    assert_refused(assembler.system_into(&mut a, &mut b), "is -1 in cell");
    Ok(())
}

#[test]
fn a_vector_that_does_not_fit_is_refused() -> Result<()> {
    let device = &devices()[0];
    let (space, _) = scalar_space(device, &square()?, Discontinuous(0))?;
    assert_refused(CellData::from_vector(&space, 2, Vector::zeros(device, 4)?), "4 elements where 8 are needed");
    assert_refused(CellData::from_vector(&space, 1, space.zeros()?), "the order of the mesh's cells");
    let mut data = CellData::new(&space, 1, &[2.0; 4])?;
    assert_refused(data.modify(|values| Vector::zeros(device, 5).map(|new| *values = new)), "5 elements");
    assert_close(&[value_of(&Form::new(&space).on_cells(|p: &Point| p.get(&data)))?], &[2.0], 1e-14, "the old numbers");
    Ok(())
}

#[test]
fn a_filter_cannot_read_the_neighbours_that_it_overwrites() -> Result<()> {
    let (space, _) = scalar_space(&devices()[0], &square()?, Lagrange(1))?;
    let mut density = CellData::new(&space, 1, &[1.0, 2.0, 3.0, 4.0])?;
    let same = density.clone();
    let old = same.values()?;
    assert_refused(density.modify(|new| compute::map_into(new, |item| item.neighbour(old, -1))), "being written");
    assert_refused(density.modify(|new| compute::map_into(new, |item| item.gather(old, 0))), "being written");
    density.modify(|new| compute::map_into(new, |item| 2.0 * item.get(old)))?;
    assert_eq!(old.to_host()?, [2.0, 4.0, 6.0, 8.0]);
    Ok(())
}
