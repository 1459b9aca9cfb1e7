use std::collections::BTreeSet;

use bainite_backend::NONE;
use bainite_error::Result;
use bainite_sparse::Colouring;
use bainite_testing::devices;

use crate::random;

/// The sizes of the colours, which must be valid and the same on every device.
fn sizes(table: &[u32], width: usize, nodes: usize) -> Result<Vec<usize>> {
    let all: Result<Vec<_>> =
        devices().iter().map(|device| Colouring::new(&device.upload(table)?, width, nodes)?.to_host()).collect();
    let all = all?;
    assert!(all.iter().all(|colours| *colours == all[0]));
    for colour in &all[0] {
        let mut seen = BTreeSet::new();
        for &item in colour {
            let own: BTreeSet<u32> = table[item as usize * width..][..width].iter().copied().collect();
            assert!(own.into_iter().all(|node| node == NONE || seen.insert(node)));
        }
    }
    let mut items = all[0].concat();
    items.sort_unstable();
    assert!(items.into_iter().eq(0..(table.len() / width) as u32));
    Ok(all[0].iter().map(Vec::len).collect())
}

#[test]
fn a_grid_has_four_equal_colours() -> Result<()> {
    let corners = |cell: u32| [0, 1, 21, 22].map(|corner| cell / 20 * 21 + cell % 20 + corner);
    assert_eq!(sizes(&(0..400).flat_map(corners).collect::<Vec<_>>(), 4, 441)?, [100; 4]);
    Ok(())
}

#[test]
fn a_fan_has_a_colour_for_each_blade() -> Result<()> {
    let table: Vec<u32> = (0..4096).flat_map(|blade| [4096, blade, (blade + 1) % 4096]).collect();
    assert_eq!(sizes(&table, 3, 4097)?, [1; 4096]);
    Ok(())
}

#[test]
fn random_items_get_colours_of_one_size() -> Result<()> {
    let mut below = random(1);
    let table: Vec<u32> = (0..40_000).map(|k| if k % 7 == 0 { NONE } else { below(3000) as u32 }).collect();
    let sizes = sizes(&table, 4, 3000)?;
    assert!(sizes.iter().all(|size| size.abs_diff(10_000 / sizes.len()) <= 10), "{sizes:?}");
    Ok(())
}

#[test]
fn a_bad_table_is_an_error() -> Result<()> {
    let device = &devices()[0];
    assert_eq!(Colouring::from_host(device, &[], 3, 0)?.count(), 0);
    assert!(Colouring::from_host(device, &[0, 5], 2, 5).unwrap_err().to_string().contains("node 5"));
    assert!(Colouring::from_host(device, &[0, 1, 2], 2, 5).is_err());
    Ok(())
}
