use bainite_backend::{Adjacency, Precision, Slot};
use bainite_error::{ErrorKind, Result};
use bainite_sparse::{BUNDLE, HostMatrix, Layout, Matrix, Pattern, ProductShape, Vector};
use bainite_testing::{all_devices, devices_in, fresh_devices, only};

use crate::{random, whole_numbers};

/// Up to `longest` entries a row, some rows empty, and one full row and column.
fn arrow(rows: usize, columns: usize, longest: usize) -> Result<HostMatrix> {
    let mut below = random(rows as u64);
    let mut places: Vec<_> = (0..columns).map(|j| (3, j)).chain((0..rows).step_by(2).map(|i| (i, 1))).collect();
    for row in 0..rows {
        places.extend((0..below(longest + 1)).map(|_| (row, below(columns))));
    }
    let values = whole_numbers(places.len(), 1);
    HostMatrix::from_triplets(rows, columns, places.into_iter().zip(values).map(|((i, j), value)| (i, j, value)))
}

fn check_products(host: &HostMatrix, matrix: &Matrix) -> Result<()> {
    let device = matrix.device();
    let (a, b) = (whole_numbers(host.columns(), 2), whole_numbers(host.rows(), 3));
    let (mut x, mut y) = (Vector::from_host(device, &a)?, Vector::from_host(device, &b)?);
    matrix.multiply_add(2.0, &x, -3.0, &mut y)?;
    let expected: Vec<f64> = host.multiply(&a)?.iter().zip(&b).map(|(ax, b)| 2.0 * ax - 3.0 * b).collect();
    assert!(y.to_host()? == expected, "{matrix:?}");
    y.copy_from_host(&b)?;
    x.fill(f64::NAN)?;
    matrix.multiply_transposed(&y, &mut x)?;
    assert!(x.to_host()? == host.clone().transpose().multiply(&b)?, "{matrix:?}");

    let before = device.counters();
    matrix.multiply(&x, &mut y)?;
    matrix.multiply_transposed(&y, &mut x)?;
    assert_eq!((device.counters().allocations, device.counters().downloads), (before.allocations, before.downloads));
    Ok(())
}

#[test]
fn products_match_the_host_in_every_layout_and_block() -> Result<()> {
    let host = arrow(1980, 1320, 9)?;
    for device in fresh_devices() {
        for (layout, blocks) in
            [(Layout::Csr, [1, 1]), (Layout::Csr, [3, 3]), (Layout::Csc, [3, 6]), (Layout::Csr, [11, 2])]
        {
            check_products(&host, &host.to_layout(layout).to_device_in_blocks(&device, blocks)?)?;
        }
    }
    Ok(())
}

#[test]
fn products_hold_with_a_row_of_a_hundred_thousand() -> Result<()> {
    let host = arrow(70_001, 100_000, 12)?;
    fresh_devices().iter().try_for_each(|device| check_products(&host, &host.to_device(device)?))
}

#[test]
fn every_shape_of_product_agrees() -> Result<()> {
    let (host, x) = (arrow(700, 900, 70)?, whole_numbers(900, 4));
    for device in all_devices() {
        let (matrix, mut y) = (host.to_device(&device)?, Vector::zeros(&device, 700)?);
        for shape in [ProductShape::Stream { depth: 4 }, ProductShape::Teams { lanes: 32, depth: 1 }] {
            y.fill(1.0)?;
            matrix.shaped_product(shape)?(&Vector::from_host(&device, &x)?, &mut y)?;
            assert!(y.to_host()? == host.multiply(&x)?, "{shape:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn copies_transposes_and_diagonals_keep_every_entry() -> Result<()> {
    let host = arrow(60, 42, 8)?;
    let agrees = |other: &HostMatrix| (0..60).all(|i| (0..42).all(|j| other.get(i, j) == host.get(i, j)));
    assert_eq!(host.to_layout(Layout::Csc).to_layout(Layout::Csr), host);
    for device in all_devices() {
        let matrix = host.to_device_in_blocks(&device, [2, 3])?;
        let by_columns = matrix.to_layout(Layout::Csc)?;
        assert!(agrees(&matrix.to_host()?) && agrees(&by_columns.to_host()?));
        assert!(agrees(&matrix.transposed()?.to_host()?.transpose()));
        assert!(by_columns.diagonal()?.to_host()?.into_iter().eq((0..42).map(|i| host.get(i, i))));
        let mut sum = Matrix::zeros(matrix.pattern(), Layout::Csr)?;
        let part = |even: bool| {
            let triplets = host.triplets().filter(|&(i, j, _)| (i + j).is_multiple_of(2) == even);
            HostMatrix::from_triplets(60, 42, triplets)?.to_device_in_blocks(&device, [2, 3])
        };
        sum.add_scaled(2.0, &matrix)?;
        [true, false].into_iter().try_for_each(|even| sum.add_scaled(-4.0, &part(even)?))?;
        sum.scale(-0.5)?;
        assert!(agrees(&sum.to_host()?) && sum.add_scaled(1.0, &by_columns).is_err());
        assert!(part(true)?.add_scaled(1.0, &matrix).is_err());
    }
    Ok(())
}

#[test]
fn a_product_of_matrices_acts_as_one_after_the_other() -> Result<()> {
    let (left, right, x) = (arrow(90, 60, 5)?, arrow(60, 48, 3)?, whole_numbers(48, 5));
    for device in all_devices() {
        for [height, inner, width] in [[1, 1, 1], [3, 2, 6]] {
            let factor = right.to_device_in_blocks(&device, [inner, width])?;
            let product = left.to_device_in_blocks(&device, [height, inner])?.times(&factor)?;
            assert_eq!(product.to_host()?.multiply(&x)?, left.multiply(&right.multiply(&x)?)?, "{device}");
        }
    }
    Ok(())
}

#[test]
fn wrong_sizes_are_errors() -> Result<()> {
    assert!(HostMatrix::from_triplets(2, 2, [(0, 2, 1.0)]).is_err());
    assert!(HostMatrix::new(1, 2, Layout::Csr, vec![0, 2], vec![1, 0], vec![1.0; 2]).is_err());
    for device in all_devices() {
        let matrix = HostMatrix::from_triplets(2, 3, [])?.to_device(&device)?;
        let (x, mut y) = (Vector::zeros(&device, 3)?, Vector::from_host(&device, &[1.0; 2])?);
        assert!(matrix.multiply_transposed(&x, &mut y).unwrap_err().to_string().contains("3 elements where 2"));
        matrix.multiply(&x, &mut y)?;
        assert_eq!(y.to_host()?, [0.0; 2]);
        let huge = Pattern::new(Adjacency::upload(&device, &[0, 1], &[0])?, 1, [1 << 16; 2]);
        assert_eq!(huge.unwrap_err().kind(), ErrorKind::TooLarge);
    }
    Ok(())
}

#[test]
fn rounded_entries_have_21_bits_in_any_range() -> Result<()> {
    let entry = |k: usize| {
        (1.0 + (k as f64).sin().abs())
            * 1e3_f64.powi(k as i32 % 181 - 90)
            * if k.is_multiple_of(3) { -1.0 } else { 1.0 }
    };
    let host = HostMatrix::from_triplets(600, 600, (0..600).map(|k| (k, k * 7 % 600, entry(k))))?;
    for device in devices_in(Precision::F64) {
        for block in [1, 3] {
            let (ones, mut image) = (Vector::from_host(&device, &[1.0; 600])?, Vector::zeros(&device, 600)?);
            host.to_device_in_blocks(&device, [block; 2])?.rounded(None)?.multiply(&ones, &mut image)?;
            let errors: Vec<f64> =
                image.to_host()?.iter().enumerate().map(|(k, found)| found / entry(k) - 1.0).collect();
            let worst = errors.iter().fold(0.0, |worst: f64, error| worst.max(error.abs()));
            assert!(worst > 1e-7 && worst <= 0.5_f64.powi(21), "{device}: {worst}");
        }
    }
    Ok(())
}

#[test]
fn bundled_and_fused_products_match_the_host() -> Result<()> {
    let (host, x) = (arrow(240, 240, 9)?, whole_numbers(240 * BUNDLE, 4));
    let expected: Vec<f64> = x.chunks(240).map(|x| host.multiply(x)).collect::<Result<Vec<_>>>()?.concat();
    for device in only(all_devices(), "the host multiplies in plain loops", |device| !device.is_host()) {
        for block in [1, 3, 6] {
            let (matrix, y) = (host.to_device_in_blocks(&device, [block; 2])?, device.allocate(x.len())?);
            matrix.multiply_bundle(&device.upload(&x)?, &y)?;
            assert!(y.to_host()? == expected, "{device}, {block}");

            // Each row takes the sum of its node's first row.
            let slot = Slot::default();
            let fused = matrix.fused_product("test", slot, &|i, sums| y.store(i, sums(i - i % block as u32)))?.unwrap();
            fused.run(&matrix, &[slot.bind(&device.upload(&x[..240])?)])?;
            assert!(y.read(0..240)? == Vec::from_iter((0..240).map(|i| expected[i - i % block])), "{device}, {block}");
        }
    }
    Ok(())
}
