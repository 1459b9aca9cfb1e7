use bainite_error::Result;
use pulp::Arch;

use super::indices::Indices;
use super::intervals;
use super::offsets::Offsets;
use super::products::{Products, vector_len};
use crate::scatter::tests::{CELLS, offset_in_row, triangles};

#[test]
fn offsets_locate_each_entry() -> Result<()> {
    let target = triangles(&bainite_cpu::open(bainite_backend::Precision::F64, Some(1)).unwrap())?;
    let (pattern, columns) = target.matrix.as_ref().unwrap();
    let entries = CELLS.iter().flat_map(|cell| cell.iter().flat_map(|&row| cell.map(|column| (row, column))));
    let expected: Vec<u8> = entries.map(|(row, column)| offset_in_row(row, column) as u8).collect();
    let offsets = Offsets::new(&target, pattern, columns)?;
    let Indices::U8(found) = offsets.on_host() else { panic!("short rows need only a byte") };
    assert_eq!(found[..expected.len()], expected);
    Ok(())
}

#[test]
fn products_of_every_size_equal_their_sums() {
    let (left, right): (Vec<f64>, Vec<f64>) = (0..200).map(|k| (f64::from(k * 7 % 13), f64::from(k * 5 % 11))).unzip();
    let terms = [[0, 40], [20, 3], [9, 77]];
    for arch in [Arch::Scalar, Arch::new()] {
        for (rows, vectors) in (1..=9).flat_map(|rows| (1..=8).map(move |vectors| (rows, vectors))) {
            let width = vectors * vector_len(arch);
            let mut found = vec![f64::NAN; 2 * rows * width];
            Products::new(terms, [rows, width]).repeated(2, [30, 50]).run(arch, [&left, &right], &mut found);
            let entry = |k: usize| {
                let (n, i, j) = (k / (rows * width), k / width % rows, k % width);
                terms.iter().map(|[a, b]| left[30 * n + a + i] * right[50 * n + b + j]).sum()
            };
            assert_eq!(found, (0..found.len()).map(entry).collect::<Vec<f64>>(), "{rows} by {width}");
        }
    }
}

#[test]
fn each_range_has_an_interval_of_each_field() {
    assert_eq!(intervals(&[0..6, 6..9], 10, 2), [0..3, 3..6, 6..7, 7..9, 9..9, 9..10]);
}
