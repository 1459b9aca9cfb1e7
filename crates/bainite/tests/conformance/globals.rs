//! Global unknowns, and the blocks of a matrix by field.

use bainite::cell::{CellLoop, HostSystem};
use bainite::prelude::*;
use bainite::sparse::{HostMatrix, Layout};
use bainite_testing::devices;

use crate::support::{assert_close, assert_same_matrix, irregular, noise};

#[test]
fn dense_rows_and_blocks_equal_the_host_loop() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 5, 1);
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let (g, t, h) = (builder.global("g"), builder.scalar("t", Lagrange(1)), builder.global("h"));
        let space = builder.build(&device)?;
        let x = Vector::from_host(&device, &noise(space.dofs(), 1))?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let (u, [a, b]) = (p.unknown(t), [g, h].map(|field| p.unknown(field).value()));
            a * u.value() * p.test(t).value()
                + (u.grad()[0] * b + a) * p.test(g).value()
                + (u.value() - p.position()[1]) * p.test(h).value()
        });
        let mut expected = HostSystem::new(&space);
        CellLoop::new(&space).at(&x).for_each(|cell| {
            let n = cell.dof_count();
            let (mut ke, mut fe) = (vec![0.0; n * n], vec![0.0; n]);
            for (q, i) in cell.points().flat_map(|q| (0..n).map(move |i| (q, i))) {
                let (u, [a, b]) = (cell.unknown(t, q), [g, h].map(|field| cell.unknown(field, q).value()));
                let [v, c, d] = [t, g, h].map(|field| cell.weight(q) * cell.shape(field, q, i).value());
                fe[i] += a * u.value() * v + (u.grad()[0] * b + a) * c + (u.value() - cell.position(q)[1]) * d;
                for j in 0..n {
                    let (du, [da, db]) = (cell.shape(t, q, j), [g, h].map(|field| cell.shape(field, q, j).value()));
                    ke[i * n + j] += (da * u.value() + a * du.value()) * v
                        + (du.grad()[0] * b + u.grad()[0] * db + da) * c
                        + du.value() * d;
                }
            }
            expected.add(cell.dofs(), &ke, &fe)
        })?;
        let whole = expected.matrix()?;
        for layout in [Layout::Csr, Layout::Csc] {
            let mut assembler = Assembler::unconstrained(&form)?.with_layout(layout);
            let (mut a, mut r) = (assembler.matrix()?, assembler.vector()?);
            (0..2).try_for_each(|_| assembler.linearise(&x, &mut a, &mut r))?;
            assert_same_matrix(&a.to_host()?, &whole, 1e-13, &device);
            assert_close(&r.to_host()?, expected.vector(), 1e-13, &device);
            for (row, column) in [(t, t), (g, t), (t, g), (g, h)] {
                let (rows, columns) = (space.field_range(row)?, space.field_range(column)?);
                let inside = whole.triplets().filter(|(i, j, _)| rows.contains(i) && columns.contains(j));
                let shifted = inside.map(|(i, j, value)| (i - rows.start, j - columns.start, value));
                let block = HostMatrix::from_triplets(rows.len(), columns.len(), shifted)?;
                assert_same_matrix(&space.block(&a, row, column)?.to_host()?, &block, 1e-12, &device);
            }
        }
    }
    Ok(())
}

#[test]
fn a_global_test_function_meets_the_vectors_of_another_space() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 3, 1);
    for device in devices() {
        let (mut tests, mut trials) = (Space::builder(&mesh), Space::builder(&mesh));
        let (outflow, u) = (tests.global("outflow"), trials.vector("u", Lagrange(1)));
        let (tests, trials) = (tests.build(&device)?, trials.build(&device)?);
        let flow = |p: &Point| 0.1 * (0.3 * p.unknown(u).value().dot(p.normal()) * p.test(outflow).value());
        let mut x = trials.zeros()?;
        trials.interpolate(u, |x: [f64; 3]| [x[0], 4.0 * x[1]], &mut x)?;
        for layout in [Layout::Csr, Layout::Csc] {
            let mut assembler =
                Assembler::unconstrained(&Form::between(&tests, &trials).on_boundary(flow))?.with_layout(layout);
            assert_close(&assembler.system()?.0.to_host()?.multiply(&x.to_host()?)?, &[0.15], 1e-13, &device);
        }
    }
    Ok(())
}

#[test]
fn a_multiplier_fixes_the_mean_of_a_neumann_problem() -> Result<()> {
    for device in devices() {
        // The larger mesh has more cells than a software GPU lets one thread loop over.
        for divisions in [4, 200] {
            let mut builder = Space::builder(&Grid::new(Shape::Triangle, divisions).build()?);
            let (t, multiplier) = (builder.scalar("t", Lagrange(1)), builder.global("multiplier"));
            let space = builder.build(&device)?;
            let form = Form::new(&space)
                .on_cells(|p: &Point| {
                    let (u, v) = (p.unknown(t), p.test(t));
                    let mean = (u.value() - 3.0) * p.test(multiplier).value();
                    u.grad().dot(v.grad()) + (p.unknown(multiplier).value() - 2.0) * v.value() + mean
                })
                .on_boundary(|p: &Point| -p.normal()[0] * p.test(t).value());
            let (a, b) = Assembler::unconstrained(&form)?.system()?;
            let mut exact = space.zeros()?;
            space.interpolate(t, |x: [f64; 3]| x[0] + 2.5, &mut exact)?;
            space.interpolate(multiplier, 2.0, &mut exact)?;
            assert_close(&a.to_host()?.multiply(&exact.to_host()?)?, &b.to_host()?, 1e-11, &device);
            assert_close(&space.part(multiplier, &b)?.to_host()?, &[3.0], 1e-13, &device);
            if divisions == 4 {
                assert_close(&Lu::new().solve(&a, &b)?.vector.to_host()?, &exact.to_host()?, 1e-12, &device);
                let sides = Constraints::new(&space).fix(t, "left", 2.5)?.periodic(t, "bottom", "top", [0.0, 1.0])?;
                let (a, b) = Assembler::new(&form, &sides)?.system()?;
                assert_close(&Lu::new().solve(&a, &b)?.vector.to_host()?, &exact.to_host()?, 1e-12, &device);
            }
        }
    }
    Ok(())
}

#[test]
fn the_cpu_assembles_a_row_of_more_entries_than_sixteen_bits_count() -> Result<()> {
    let mut builder = Space::builder(&irregular(Shape::Quadrilateral, 260, 1));
    let (t, mean) = (builder.scalar("t", Lagrange(1)), builder.global("mean"));
    let space = builder.build(&bainite::device::open_cpu(Precision::F64, 2)?)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(t).value() * p.test(mean).value());
    let (matrix, _) = Assembler::unconstrained(&form)?.with_plan("ranges".parse()?).system()?;
    let mut x = space.zeros()?;
    space.interpolate(t, |at: [f64; 3]| at[0] + 3.0 * at[1], &mut x)?;
    let image = matrix.to_host()?.multiply(&x.to_host()?)?;
    assert_close(&image[space.field_range(mean)?], &[2.0], 1e-12, "the integral over the unit square");
    Ok(())
}
