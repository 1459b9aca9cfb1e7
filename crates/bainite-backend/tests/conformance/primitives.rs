//! The parallel primitives against plain loops on the host.

use std::collections::BTreeSet;

use bainite_backend::{Adjacency, Device, Factor, Ints, NONE, Reals, Reduction, Right};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::Int;
use bainite_testing::{devices, fresh_devices};

const COUNTS: [usize; 8] = [0, 1, 2, 255, 1792, 1921, 9000, 70_001];

/// Seeded integers below `bound`.
fn random(count: usize, bound: u64, seed: u64) -> Vec<u32> {
    let mut state = seed;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 32) % bound) as u32
    };
    (0..count).map(|_| next()).collect()
}

fn upload_lists(device: &Device, lists: &[Vec<u32>]) -> Result<Adjacency> {
    let mut starts = vec![0];
    lists.iter().for_each(|list| starts.push(starts[starts.len() - 1] + list.len() as u32));
    Adjacency::upload(device, &starts, &lists.concat())
}

fn lists(adjacency: &Adjacency) -> Result<Vec<Vec<u32>>> {
    let (starts, targets) = (adjacency.starts.to_host()?, adjacency.targets.to_host()?);
    assert_eq!(starts[starts.len() - 1] as usize, targets.len());
    Ok(starts.windows(2).map(|row| targets[row[0] as usize..row[1] as usize].to_vec()).collect())
}

#[test]
fn reductions_match_a_loop() -> Result<()> {
    for device in devices() {
        for count in COUNTS {
            let host = random(count, 100, 1);
            let ints: Ints = device.upload(&host)?;
            let reduce = |how| device.reduce("ints", count, how, |i| ints.load(i));
            assert_eq!(reduce(Reduction::Sum)?, host.iter().sum::<u32>(), "{device}");
            assert_eq!(reduce(Reduction::Min)?, host.iter().copied().min().unwrap_or(NONE), "{device}");
            assert_eq!(reduce(Reduction::Max)?, host.iter().copied().max().unwrap_or(0), "{device}");
        }
    }
    Ok(())
}

#[test]
fn a_prepared_reduction_gives_several_results_and_allocates_nothing() -> Result<()> {
    for device in fresh_devices() {
        for count in [100, 50_000] {
            let host: Vec<f64> = random(count, 64, 2).iter().map(|&k| -1.0 - f64::from(k)).collect();
            let reals: Reals = device.upload(&host)?;
            let all = [Reduction::Sum, Reduction::Max, Reduction::Min];
            let reducer = device.reducer("three", count, &all, |i| vec![reals.load(i); 3])?;
            let before = device.counters();
            reducer.run(&[])?;
            let after = device.counters();
            assert_eq!((after.allocations, after.downloads), (before.allocations, before.downloads));
            let expected = [|a, b| a + b, f64::max, f64::min].map(|how| host.iter().copied().reduce(how).unwrap());
            assert_eq!(reducer.results().to_host()?, expected, "{device}");
        }
    }
    Ok(())
}

#[test]
fn scan_and_filter_match_a_loop() -> Result<()> {
    for device in devices() {
        for count in COUNTS.into_iter().chain([2_000_003]) {
            let host = random(count, 50, 3);
            let values: Ints = device.upload(&host)?;
            let mut expected = vec![0];
            host.iter().for_each(|value| expected.push(expected[expected.len() - 1] + value));
            let (sums, total) = device.scan(count, |i| values.load(i))?;
            assert!(sums.to_host()? == expected && total == expected[count], "{count} on {device}");
            let passing: Vec<u32> = (0..count as u32).filter(|&i| host[i as usize] < 9).collect();
            assert!(device.filter(count, |i| values.load(i).lt(9))?.to_host()? == passing, "{count} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_scan_past_32_bits_is_an_error() -> Result<()> {
    for device in devices() {
        let scan = |count, value| device.scan(count, |_| bainite_backend::uniform(value));
        assert_eq!(scan(2, NONE / 2)?.1, NONE - 1);
        for (count, value) in [(2, 1 << 31), (3, NONE / 3), (10_000, 1 << 20), (1 << 16, 1 << 16)] {
            assert_eq!(scan(count, value).unwrap_err().kind(), ErrorKind::TooLarge, "{device}");
        }
    }
    Ok(())
}

#[test]
fn sorting_is_stable_and_looks_at_the_low_bits_alone() -> Result<()> {
    for device in devices() {
        for (count, bits) in COUNTS.into_iter().zip([5, 32, 32, 0, 3, 32, 10, 21]) {
            let keys = random(count, 1 << 32, 4);
            let mut expected: Vec<u32> = (0..count as u32).collect();
            expected.sort_by_key(|&i| u64::from(keys[i as usize]) % (1 << bits));
            assert!(device.sort(&device.upload(&keys)?, bits)?.to_host()? == expected, "{count} on {device}");
        }
    }
    Ok(())
}

#[test]
fn inverting_lists_each_position_in_order() -> Result<()> {
    for device in devices() {
        for (count, rows, crowded) in
            [(0, 0, 0), (0, 3, 0), (5, 0, 0), (900, 4, 0), (60_000, 40_000, 0), (300_000, 999, 3)]
        {
            let mut table = random(count, rows as u64 + 1, 5);
            for (position, value) in table.iter_mut().enumerate() {
                if crowded > 0 && position % crowded == 0 {
                    *value = 17;
                } else if *value as usize == rows {
                    *value = NONE;
                }
            }
            let mut expected = vec![Vec::new(); rows];
            (0..).zip(&table).filter(|(_, row)| **row != NONE).for_each(|(at, &row)| expected[row as usize].push(at));
            let inverse = Adjacency::invert(&device.upload(&table)?, rows)?;
            assert!(lists(&inverse)? == expected, "{count} in {rows} rows on {device}");
            assert_eq!(inverse.longest_row()?, expected.iter().map(Vec::len).max().unwrap_or(0));
            let owners = device.map::<Int>("owners", inverse.len(), |position| inverse.row_at(position))?;
            assert!(owners.to_host()?.iter().eq(expected.iter().flatten().map(|&position| &table[position as usize])));
        }
    }
    Ok(())
}

#[test]
fn products_match_sets_for_rows_of_every_length() -> Result<()> {
    let (width, divisor, items) = (5, 3, 30_000);
    let lengths = (0..90).map(|row| row % 16).chain([30, 45, 120, 170, 200, 260, 700, 0, 25_000]);
    let left: Vec<Vec<u32>> = (0..).zip(lengths).map(|(seed, len)| random(len, items * divisor, seed)).collect();
    let other_left: Vec<Vec<u32>> = (0..left.len()).map(|row| random(row % 5, 40, row as u64)).collect();
    for columns in [60, 700_000] {
        let mut table = random(items as usize * width, columns, 6);
        table.iter_mut().step_by(11).for_each(|column| *column = NONE);
        let right: Vec<Vec<u32>> = (0..40).map(|row| random(row % 13 + row / 39 * 900, columns, row as u64)).collect();
        let expected_row = |row: usize| {
            let first = left[row].iter().flat_map(|&t| &table[t as usize / divisor as usize * width..][..width]);
            let second = other_left[row].iter().flat_map(|&t| &right[t as usize]);
            Vec::from_iter(first.chain(second).copied().filter(|&column| column != NONE).collect::<BTreeSet<u32>>())
        };
        let expected: Vec<Vec<u32>> = (0..left.len()).map(expected_row).collect();
        for device in devices() {
            let [left, other_left, right] =
                [&left, &other_left, &right].map(|rows| upload_lists(&device, rows).unwrap());
            let table = device.upload(&table)?;
            let factors = [
                Factor { left: &left, divisor: divisor as u32, right: Right::Table(&table, width as u32) },
                Factor { left: &other_left, divisor: 1, right: Right::Lists(&right) },
            ];
            let product = Adjacency::product(&device, left.rows(), columns as usize, &factors)?;
            assert!(lists(&product)? == expected, "{columns} columns on {device}");
            assert_eq!(lists(&Adjacency::product(&device, 2, 9, &[])?)?, [[0_u32; 0]; 2]);
        }
    }
    Ok(())
}
