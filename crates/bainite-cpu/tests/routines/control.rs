//! Branches and loops in which the threads of a group part ways.

use bainite_backend::{Ints, Reals, uniform};
use bainite_error::Result;
use bainite_kernel::ir::Atomic;
use bainite_kernel::{
    Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when, when_else, while_loop,
};

use crate::cpu;

#[test]
fn each_thread_takes_its_own_path_through_a_loop() -> Result<()> {
    let steps = cpu().map("collatz", 5000, |i| {
        let (n, steps) = (Var::<Int>::new(i + 1), Var::<Int>::new(0));
        while_loop(
            || n.get().differs(1),
            || {
                when_else((n.get() % 2).equals(0), || n.set(n.get() / 2), || n.set(n.get() * 3 + 1));
                steps.increase(1);
            },
        );
        steps.get()
    })?;
    let expected = (1..=5000_u32).map(|start| {
        let path = std::iter::successors(Some(start), |&n| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }));
        path.take_while(|&n| n != 1).count() as u32
    });
    assert_eq!(steps.to_host()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn nested_loops_with_ragged_bounds_fill_private_arrays() -> Result<()> {
    let sums = cpu().map("ragged", 700, |i| {
        let (own, sum) = (Memory::<Expr>::private(7), Var::<Expr>::new(0.0));
        for_range(0, i % 7, |j| own.store(j, (i + j).to_real()));
        for_range(0, i % 7, |j| for_range(0, j + 1, |k| sum.increase(own.load(k))));
        sum.get()
    })?;
    let expected = (0..700_u32).map(|i| (0..i % 7).flat_map(|j| 0..=j).map(|k| f64::from(i + k)).sum::<f64>());
    assert_eq!(sums.to_host()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_tree_in_shared_memory_sums_its_group() -> Result<()> {
    let device = cpu();
    let sums: Reals = device.allocate(40)?;
    let body = || {
        let shared = Memory::<Expr>::shared(256);
        shared.store(thread(), (group() * 256 + thread()).to_real());
        for half in (0..8).rev().map(|level| 1 << level) {
            barrier();
            when(thread().lt(half), || shared.accumulate(thread(), shared.load(thread() + half)));
        }
        when(thread().equals(0), || sums.store(group(), shared.load(0)));
    };
    device.job("tree", 256, 40, body)?.run(&[])?;
    let expected = (0..40).map(|group| (256 * group..256 * (group + 1)).map(f64::from).sum::<f64>());
    assert_eq!(sums.to_host()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn threads_that_name_one_element_all_add_to_it() -> Result<()> {
    let device = cpu();
    let (counts, sums): (Ints, Reals) = (device.filled(3, 0)?, device.filled(3, 0.0)?);
    device.for_each("count", 300_000, |i| _ = counts.atomic(Atomic::Add, i % 3, 1))?;
    device.job("add", 33, 1, || when(thread().ge(uniform(3)), || sums.accumulate(thread() % 3, 0.5)))?.run(&[])?;
    assert_eq!((counts.to_host()?, sums.to_host()?), (vec![100_000; 3], vec![5.0; 3]));
    Ok(())
}

#[test]
fn a_barrier_waits_for_the_threads_that_loop_longest() -> Result<()> {
    let device = cpu();
    let (ones, out): (Ints, Ints) = (device.filled(1000, 1)?, device.allocate(100)?);
    let body = || {
        let (shared, count) = (Memory::<Int>::shared(100), Var::<Int>::new(0));
        for_step(thread(), thread() * 10, 7, |i| count.increase(ones.load(i)));
        shared.store(thread(), count.get());
        barrier();
        out.store(thread(), shared.load(Int::from(99) - thread()));
    };
    device.job("mirror", 100, 1, body)?.run(&[])?;
    assert_eq!(out.to_host()?, (0..100_u32).rev().map(|thread| (9 * thread).div_ceil(7)).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn a_variable_outlives_the_branch_that_declares_it() -> Result<()> {
    let totals = cpu().map("escape", 100, |i| {
        let total = Var::<Int>::new(0);
        for_range(0, uniform(5), |trip| {
            let mut kept = None;
            total.increase((i * trip) ^ i);
            when(trip.equals(0), || kept = Some(Var::<Int>::new(i * i)));
            total.increase(kept.unwrap().get());
        });
        total.get()
    })?;
    let expected = (0..100_u32).map(|i| (0..5).map(|trip| ((i * trip) ^ i) + i * i).sum::<u32>());
    assert_eq!(totals.to_host()?, expected.collect::<Vec<_>>());
    Ok(())
}
