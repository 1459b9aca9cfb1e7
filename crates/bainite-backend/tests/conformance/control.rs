//! Branches, loops, shared memory and atomics.

use bainite_backend::{Ints, Reals, Slot, Uniform, uniform, uniform_real};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Bool, Expr, Int, Memory, Var, barrier, for_range, group, thread, when, when_else, while_loop};
use bainite_testing::{all_devices, devices, fresh_devices};

#[test]
fn threads_branch_and_loop_on_their_own() -> Result<()> {
    let collatz = |mut n: u32| {
        let mut steps = 0;
        while n > 1 {
            (n, steps) = (if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 }, steps + 1);
        }
        steps
    };
    for device in devices() {
        let steps: Ints = device.map("collatz", 1000, |i| {
            let (n, steps, goes_on) = (Var::<Int>::new(i), Var::<Int>::new(0), Var::<Bool>::new(i.gt(1)));
            while_loop(
                || goes_on.get(),
                || {
                    when_else((n.get() % 2).lt(1), || n.set(n.get() / 2), || n.set(n.get() * 3 + 1));
                    steps.increase(1);
                    goes_on.set(n.get().gt(1));
                },
            );
            steps.get()
        })?;
        assert_eq!(steps.to_host()?, (0..1000).map(collatz).collect::<Vec<_>>(), "{device}");
    }
    Ok(())
}

#[test]
fn private_arrays_take_computed_indices_in_nested_loops() -> Result<()> {
    for device in all_devices() {
        let sums: Reals = device.map("triangle", 300, |i| {
            let row = Memory::<Expr>::private(7);
            for_range(0, 7, |k| row.store(k, 0.5));
            for_range(0, i % 7, |j| for_range(0, j + 1, |k| row.accumulate(k, i.to_real())));
            row.load(i % 3)
        })?;
        let expected: Vec<f64> = (0..300_u32).map(|i| 0.5 + f64::from(i * (i % 7).saturating_sub(i % 3))).collect();
        assert_eq!(sums.to_host()?, expected, "{device}");
    }
    Ok(())
}

#[test]
fn a_group_shares_arrays_of_both_types_up_to_the_limit() -> Result<()> {
    for device in all_devices() {
        let len = ((device.info().shared_bytes.min(1 << 18) - 512) / device.precision().bytes() / 64 * 64) as u32;
        let sums: Reals = device.allocate(5 * 64)?;
        let job = device.job("mirror", 64, 5, || {
            let (order, values) = (Memory::<Int>::shared(65), Memory::<Expr>::shared(len as usize));
            order.store(thread(), Int::from(63) - thread());
            for_range(0, len / 64, |k| values.store(k * 64 + thread(), (thread() + group()).to_real()));
            barrier();
            let sum = Var::<Expr>::new(0.0);
            for_range(0, len / 64, |k| sum.increase(values.load(k * 64 + order.load((thread() + 1) % 64))));
            sums.store(group() * 64 + thread(), sum.get());
        })?;
        job.run(&[])?;
        let expected: Vec<f64> = (0..320).map(|i| f64::from(len / 64 * (63 - (i + 1) % 64 + i / 64))).collect();
        assert_eq!(sums.to_host()?, expected, "{device}");
    }
    Ok(())
}

#[test]
fn a_barrier_in_a_loop_publishes_writes_to_a_buffer() -> Result<()> {
    for device in devices() {
        let ring: Ints = device.map("count", 3 * 128, |i| i)?;
        let job = device.job("rotate", 128, 3, || {
            for_range(0, uniform(37), |_| {
                let next = ring.load(group() * 128 + (thread() + 1) % 128);
                barrier();
                ring.store(group() * 128 + thread(), next);
                barrier();
            });
        })?;
        job.run(&[])?;
        assert_eq!(ring.to_host()?, (0..384).map(|i| i / 128 * 128 + (i + 37) % 128).collect::<Vec<_>>(), "{device}");
    }
    Ok(())
}

#[test]
fn atomics_lose_no_update() -> Result<()> {
    for device in devices() {
        let (totals, tickets): (Ints, Ints) = (device.upload(&[0, u32::MAX, 0, 0, 0])?, device.allocate(40 * 128)?);
        let job = device.job("atomics", 128, 40, || {
            let (i, local) = (group() * 128 + thread(), Memory::<Int>::shared(1));
            when(thread().lt(1), || local.store(0, 0));
            barrier();
            local.atomic(Atomic::Add, 0, thread());
            tickets.store(i, totals.atomic(Atomic::Add, 0, 1));
            totals.atomic(Atomic::Min, 1, i * 800_000 + 7);
            totals.atomic(Atomic::Max, 2, i * 800_000);
            totals.atomic(Atomic::Or, 3, Int::from(1) << (i % 32));
            barrier();
            when(thread().lt(1), || _ = totals.atomic(Atomic::Add, 4, local.load(0)));
        })?;
        job.run(&[])?;
        assert_eq!(totals.to_host()?, [5120, 7, 5119 * 800_000, u32::MAX, 40 * 127 * 64], "{device}");
        let mut tickets = tickets.to_host()?;
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq(0..5120), "{device}");
    }
    Ok(())
}

#[test]
fn a_launch_has_more_than_65535_groups() -> Result<()> {
    const GROUPS: usize = 140_003;
    for device in devices() {
        let visits: Ints = device.filled(GROUPS + 8, 0)?;
        device.job("visit", 1, GROUPS, || visits.accumulate(group(), group() + 1))?.run(&[])?;
        assert!(visits.to_host()?.into_iter().eq((1..=GROUPS as u32).chain([0; 8])), "{device}");
    }
    Ok(())
}

#[test]
fn a_routine_without_arrays_runs() -> Result<()> {
    for device in fresh_devices() {
        device.for_each("nothing", 5, |_| ())?;
        device.sync()?;
        assert_eq!(device.counters().launches, 1, "{device}");
    }
    Ok(())
}

#[test]
fn a_long_loop_runs_to_its_end_or_fails() -> Result<()> {
    for device in fresh_devices() {
        let run = |laps: u32| {
            let state: Ints = device.map("long_loop", 3, |i| {
                let state = Var::<Int>::new(i);
                for_range(0, uniform(laps), |k| state.set(state.get() * 31 + k));
                state.get()
            })?;
            state.get(2)
        };
        let expected = |laps| (0..laps).fold(2_u32, |state, k| state.wrapping_mul(31).wrapping_add(k));
        assert_eq!(run(60_000)?, expected(60_000), "{device}");
        match run(200_000) {
            Ok(state) => assert_eq!(state, expected(200_000), "{device}"),
            Err(error) => {
                assert!(device.info().is_software && error.kind() == ErrorKind::Unsupported, "{error}");
                assert!(error.to_string().contains("long_loop"), "{error}");
            }
        }
    }
    Ok(())
}

#[test]
fn queued_launches_keep_their_own_arguments_and_their_order_with_uploads() -> Result<()> {
    for device in all_devices() {
        let (total, step): (Reals, Reals) = (device.filled(1, 0.0)?, device.filled(1, 1.0)?);
        let (factor, slot) = (Uniform::<Int>::new(0), Slot::<Expr>::default());
        let job = device.map_job("add", 1, |i| {
            slot.accumulate(i, uniform_real(0.5) * factor.get().to_real() * step.load(0));
        })?;
        for k in 0..1000 {
            if k == 777 {
                step.write(0, &[3.0])?;
            }
            job.run(&[factor.bind(k), slot.bind(&total)])?;
        }
        let expected: f64 = (0..1000).map(|k| f64::from(k) * if k < 777 { 0.5 } else { 1.5 }).sum();
        assert_eq!(total.get(0)?, expected, "{device}");
    }
    Ok(())
}

#[test]
fn host_threads_share_a_device() {
    for device in devices() {
        let work = |seed: u32| -> Result<()> {
            for round in 0..10 {
                let values: Ints = device.upload(&vec![seed + round; 5000])?;
                let sums: Ints = device.map("shift", 5000, |i| values.load(i) + i)?;
                assert!(sums.to_host()?.into_iter().eq(seed + round..seed + round + 5000), "{device}");
            }
            Ok(())
        };
        std::thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || work(100 * seed).unwrap())));
    }
}
