use std::collections::BTreeSet;

use bainite_error::Result;

use super::intervals;
use super::offsets::{HostOffsets, Offsets};
use crate::scatter::WriteMode;
use crate::scatter::tests::{CELLS, offset_in_row, triangles};

#[test]
fn offsets_locate_each_entry_and_mark_its_first_term() -> Result<()> {
    let target = triangles(&bainite_cpu::open(bainite_backend::Precision::F64, Some(1)).unwrap())?;
    let (pattern, columns) = target.matrix.as_ref().unwrap();
    for mode in [WriteMode::Overwrite, WriteMode::Add] {
        let (overwrites, mut seen) = (mode == WriteMode::Overwrite, BTreeSet::new());
        let entries = CELLS.iter().flat_map(|cell| cell.iter().flat_map(|&row| cell.map(|column| (row, column))));
        let offset =
            |(row, column)| 2 * offset_in_row(row, column) + u32::from(overwrites && seen.insert((row, column)));
        let expected: Vec<u16> = entries.map(offset).map(|offset| offset as u16).collect();

        let offsets = Offsets::new(&target, pattern, columns, mode)?;
        let HostOffsets::Narrow(found) = offsets.on_host() else { panic!("short rows need only 16 bits") };
        assert_eq!(found[..expected.len()], expected);
        let to_clear: Vec<usize> = offsets.incomplete.into_iter().flatten().collect();
        assert_eq!(to_clear, if overwrites { &[4, 5][..] } else { &[] });
    }
    Ok(())
}

#[test]
fn each_range_has_an_interval_of_each_field() {
    assert_eq!(intervals(&[0..6, 6..9], 10, 2), [0..3, 3..6, 6..7, 7..9, 9..9, 9..10]);
}
