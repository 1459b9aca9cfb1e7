//! Transfers, large arrays, and running out of memory.

use bainite_backend::{Ints, Precision, Reals, uniform};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Expr, Int};
use bainite_testing::{all_devices, check, devices, fresh_devices, only};
use proptest::prelude::*;

#[test]
fn parts_of_an_array_are_written_and_read_like_a_vector() {
    for device in all_devices() {
        check(12, prop::collection::vec((0..700_000_usize, 0..700_000_usize), 1..4), |ranges| {
            let (array, mut mirror): (Reals, _) = (device.filled(700_000, -1.0)?, vec![-1.0; 700_000]);
            for (a, b) in ranges {
                let (start, end) = (a.min(b), a.max(b));
                mirror[start..end].iter_mut().zip(b..).for_each(|(x, k)| *x = k as f64);
                array.write(start, &mirror[start..end])?;
                prop_assert!(array.read(start / 2..end)? == mirror[start / 2..end], "{device}");
            }
            prop_assert!(array.to_host()? == mirror, "{device}");
            Ok(())
        });
    }
}

/// The array is larger than the 128 MiB that the smallest adapters bind at once.
#[test]
fn an_array_is_whole_across_the_limit_of_a_binding() -> Result<()> {
    const SEAM: usize = 1 << 25;
    const LEN: usize = SEAM + 300_000;
    for device in devices() {
        let array: Ints = device.upload(&(0..LEN as u32).collect::<Vec<_>>())?;
        device.for_each("cross", 2000, |i| {
            let at = i + (SEAM as u32 - 1000);
            array.store(at, array.load(at) + array.load(i));
            array.atomic(Atomic::Add, LEN as u32 - 1, 1);
        })?;
        let expected = |i: usize| match i {
            _ if i == LEN - 1 => i + 2000,
            _ if (SEAM - 1000..SEAM + 1000).contains(&i) => 2 * i + 1000 - SEAM,
            _ => i,
        };
        assert!(array.to_host()?.into_iter().enumerate().all(|(i, n)| n as usize == expected(i)), "{device}");
        drop(array);

        let (array, seam): (Reals, _) = (device.allocate(LEN / 2)?, SEAM / 2);
        array.write(seam - 2, &[1.0, 2.0, 3.0, 4.0])?;
        device.for_each("cross", 4, |i| array.accumulate(i + (seam as u32 - 2), 0.5))?;
        assert_eq!(array.read(seam - 2..seam + 2)?, [1.5, 2.5, 3.5, 4.5], "{device}");
    }
    Ok(())
}

#[test]
fn a_device_works_on_after_reaching_its_limit() -> Result<()> {
    for device in fresh_devices() {
        device.set_memory_limit(Some(10_000));
        let kept: Reals = device.filled(1000, 2.0)?;
        let error = device.allocate::<Expr>(500).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert!(error.to_string().contains("4000 bytes are needed, 2000 are free"), "{error}");
        assert_eq!(device.map("double", 10, |i| kept.load(i) * 2.0)?.to_host()?, [4.0; 10]);
        assert_eq!(device.allocate::<Int>(1 << 32).unwrap_err().kind(), ErrorKind::TooLarge);
    }
    Ok(())
}

#[test]
#[ignore = "it takes all of a card's memory, so it must run alone"]
fn a_card_works_on_after_running_out_of_memory() -> Result<()> {
    for device in only(fresh_devices(), "it needs a card", is_card) {
        let kept: Reals = device.filled(10, 2.0)?;
        let mut hoard = Vec::new();
        let error = loop {
            match device.allocate::<Expr>(1 << 29) {
                Ok(array) => hoard.push(array),
                Err(error) => break error,
            }
            assert!(hoard.len() < 128, "{device} gives more memory than a card has");
        };
        assert!(error.kind() == ErrorKind::OutOfMemory && error.to_string().contains("4294967296"), "{error}");
        assert_eq!(device.map("double", 10, |i| kept.load(i) * 2.0)?.to_host()?, [4.0; 10]);
        drop(hoard);
        assert_eq!(device.filled::<Expr>(1 << 29, 3.0)?.get((1 << 29) - 1)?, 3.0);
    }
    Ok(())
}

#[test]
#[ignore = "it needs a card with 40 GB"]
fn the_last_of_the_indices_reaches_its_element() -> Result<()> {
    const LEN: u32 = u32::MAX - 1;
    for device in only(fresh_devices(), "it needs a card", is_card) {
        assert_eq!(device.precision(), Precision::F64);
        let array = device.map("count", LEN as usize, |i| i.to_real())?;
        let last = device.map("last", 2, |i| array.load(uniform(LEN - 1) - i * (1 << 31)))?;
        assert_eq!(last.to_host()?, [f64::from(LEN - 1), f64::from(LEN - 1 - (1 << 31))], "{device}");
        assert_eq!(array.get(LEN as usize - 1)?, f64::from(LEN - 1), "{device}");
    }
    Ok(())
}

fn is_card(device: &bainite_backend::Device) -> bool {
    device.kind() != bainite_backend::BackendKind::Cpu && !device.info().is_software
}
