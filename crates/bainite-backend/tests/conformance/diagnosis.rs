//! The bounds-checked mode and the report.

use bainite_backend::{Ints, Reals};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Expr, Int, Memory, Var, barrier, for_range, thread};
use bainite_testing::fresh_devices;

#[test]
fn checked_mode_names_a_stray_access_and_keeps_it_from_memory() -> Result<()> {
    for device in fresh_devices() {
        device.set_checked(true);
        let (reals, ints): (Reals, Ints) = (device.filled(100, 1.0)?, device.filled(40, 5)?);
        let through = |array: Memory<Expr>, i: Int| {
            array.store(i, 1.0);
            reals.store(i, array.load(i));
        };
        let cases: [(&dyn Fn(Int), _, _); 6] = [
            (&|i| reals.store(i, ints.load(i).gt(9).select(2.0, 1.0)), 41, "40 of its array argument 0, which has 40"),
            (&|i| reals.store(i - 1, 1.0), 9, "4294967295 of its array argument 0, which has 100"),
            (&|i| reals.accumulate(i + 100, 1.0), 1, "100 of its array argument 0"),
            (&|i| _ = ints.atomic(Atomic::Min, i + 77, 0), 1, "77 of its array argument 0"),
            (&|i| for_range(0, 1, |_| Memory::<Int>::shared(8).store(i, 0)), 9, "8 of its shared array 0, which has 8"),
            (&|i| through(Memory::private(3), i), 4, "3 of its private array 0, which has 3"),
        ];
        for (body, count, words) in cases {
            assert_eq!((reals.to_host()?, ints.to_host()?), (vec![1.0; 100], vec![5; 40]), "{device}");
            let error = device.for_each("stray", count, body).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Kernel);
            assert!(error.to_string().starts_with(&format!("stray uses index {words}")), "{device}: {error}");
        }
    }
    Ok(())
}

#[test]
fn checked_mode_changes_no_result_and_no_counter() -> Result<()> {
    for device in fresh_devices() {
        let run = |is_checked| -> Result<_> {
            device.set_checked(is_checked);
            let before = device.counters();
            let sums: Ints = device.filled(32, 1)?;
            let job = device.job("prefix", 32, 1, || {
                let (values, sum) = (Memory::<Int>::shared(32), Var::<Int>::new(0));
                values.store(thread(), thread());
                barrier();
                for_range(0, thread(), |k| sum.increase(values.load(k)));
                sums.atomic(Atomic::Add, thread(), sum.get());
            })?;
            job.run(&[])?;
            assert!(sums.to_host()?.into_iter().eq((0..32).map(|n| 1 + (0..n).sum::<u32>())), "{device}");
            let after = device.counters();
            Ok((after.allocations - before.allocations, after.downloads - before.downloads))
        };
        assert_eq!(run(true)?, run(false)?);
    }
    Ok(())
}

#[test]
fn the_report_charges_work_to_the_phases_that_it_lies_in() -> Result<()> {
    for device in fresh_devices() {
        let setup = device.phase("set-up");
        let x: Reals = device.upload(&[1.0; 1000])?;
        drop(setup);
        for _ in 0..3 {
            let _solve = device.phase("solve");
            x.fill(2.0)?;
            let _output = device.phase("output");
            x.duplicate()?.read(0..10)?;
        }
        drop(device.phase("set-up"));
        let report = device.report();
        let rows: Vec<_> = (report.phases().iter().chain([report.total()]))
            .map(|p| (&*p.name, p.depth, p.calls, p.launches, p.uploaded_bytes, p.downloaded_bytes, p.peak_bytes))
            .collect();
        let expected = [
            ("set-up", 0, 2, 0, 8000, 0, 8000),
            ("solve", 0, 3, 6, 0, 240, 16_000),
            ("output", 1, 3, 3, 0, 240, 16_000),
            ("total", 0, 1, 6, 8000, 240, 16_000),
        ];
        assert_eq!(rows, expected, "{device}");
        assert!(report.phases()[2].time <= report.phases()[1].time && report.phases()[1].time <= report.total().time);
        let table = report.to_string();
        assert!(
            table.lines().nth(3).is_some_and(|row| row.starts_with("  output") && row.ends_with("16.0 kB")),
            "{table}"
        );
        device.reset_peak();
        assert_eq!((device.counters().peak_bytes, device.report().total().peak_bytes), (8000, 16_000));
    }
    Ok(())
}
