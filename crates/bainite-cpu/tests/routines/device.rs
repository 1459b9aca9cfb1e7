//! Limits and failures of the device.

use bainite_backend::{Device, Ints, Precision, Reals, uniform};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Expr, Int, Memory, group, thread, when};

use crate::cpu;

#[test]
fn an_index_out_of_range_is_an_error_that_names_the_routine() -> Result<()> {
    let device = cpu();
    let x: Reals = device.filled(1000, 1.0)?;
    let error = device.map("overrun", 1000, |i| x.load(i + 1)).unwrap_err();
    assert!(error.to_string().contains("overrun uses index 1000"), "{error}");
    assert_eq!(device.map("inside", 999, |i| x.load(i + 1))?.to_host()?, vec![1.0; 999]);
    Ok(())
}

#[test]
fn neighbouring_loads_stop_at_the_end_of_an_array() -> Result<()> {
    let device = cpu();
    let x: Reals = device.upload(&(0..66).map(f64::from).collect::<Vec<_>>())?;
    let sums = |shift: u32| {
        let firsts: Ints = device.map("firsts", 64, |i| i + uniform(shift))?;
        let sum = |first: Int| (0..3).map(|k| x.load(first + k)).collect::<Vec<_>>().into_iter().sum::<Expr>();
        device.map("neighbours", 64, |i| sum(firsts.load(i)))?.to_host()
    };
    assert_eq!(sums(0)?, (0..64).map(|i| f64::from(3 * i + 3)).collect::<Vec<_>>());
    assert!(sums(1).unwrap_err().to_string().contains("neighbours uses index 66"));
    Ok(())
}

#[test]
fn loads_of_a_cells_nodes_are_joined_across_the_loads_that_use_them() -> Result<()> {
    let device = cpu();
    let nodes: Vec<u32> = (0..500).map(|k| k * 37 % 101).collect();
    let (table, x): (Ints, Reals) = (device.upload(&nodes)?, device.upload(&Vec::from_iter((0..101).map(f64::from)))?);
    let cells: Ints = device.map("cells", 100, |i| i * 7 % 100)?;
    let weighted = |cell: Int| (0..5).map(|k| x.load(table.load(cell * 5 + k)) * f64::from(k + 1)).sum::<Expr>();
    let expected = |i: usize| (0..5).map(|k| f64::from(nodes[i * 7 % 100 * 5 + k]) * (k + 1) as f64).sum();
    let found = device.map("weighted", 100, |i| weighted(cells.load(i)))?.to_host()?;
    assert_eq!(found, (0..100).map(expected).collect::<Vec<f64>>());
    Ok(())
}

#[test]
fn an_absurd_size_is_out_of_memory() {
    assert_eq!(cpu().backend().allocate(1 << 60).err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
}

#[test]
fn zero_threads_are_refused() {
    assert_eq!(bainite_cpu::open(Precision::F64, Some(0)).unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn single_precision_rounds_to_24_bits() -> Result<()> {
    let thirds = bainite_cpu::open(Precision::F32, Some(1))?.map("third", 9, |i| 1.0 / (i + 1).to_real())?;
    assert_eq!(thirds.to_host()?, (1..10_u8).map(|i| f64::from(1.0 / f32::from(i))).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn every_kind_of_access_checks_the_active_threads_alone() -> Result<()> {
    let device = cpu();
    let (x, counts): (Reals, Ints) = (device.filled(40, 1.0)?, device.filled(40, 0)?);
    let out: Reals = device.allocate(64)?;
    let accesses: [&dyn Fn(Int); 9] = [
        &|i| out.store(thread(), x.load(i)),
        &|i| x.store(i, 1.0),
        &|i| x.accumulate(i, 1.0),
        &|i| [thread() & 1, thread() & 3, i].into_iter().for_each(|i| x.accumulate(i, 1.0)),
        &|i| _ = counts.atomic(Atomic::Max, i, 1),
        &|i| Memory::<Expr>::shared(40).store(i, 1.0),
        &|i| out.store(thread(), Memory::<Expr>::shared(40).load(i)),
        &|i| Memory::<Expr>::private(40).accumulate(i, 1.0),
        &|i| out.store(thread(), Memory::<Expr>::private(40).load(i)),
    ];
    // Each index is in range for this many threads, and out of it for the next.
    let indices: [(&dyn Fn() -> Int, u32); 6] = [
        (&|| thread() + 9, 31),
        (&|| thread() * 3, 14),
        (&|| thread() * thread(), 7),
        (&|| uniform(30) - thread(), 31),
        (&|| thread() * (1 << 31), 1),
        (&|| uniform(40), 0),
    ];
    for (access, (index, fitting)) in accesses.iter().flat_map(|access| indices.map(|index| (access, index))) {
        let run =
            |active| device.job("edge", 64, 1, || when(thread().lt(uniform(active)), || access(index())))?.run(&[]);
        run(fitting)?;
        for active in [fitting + 1, 64] {
            assert_eq!(run(active).map_err(|error| error.kind()), Err(ErrorKind::Kernel));
        }
    }
    Ok(())
}

/// Sums in which the order of the terms shows in the last bits.
fn scattered_sums(device: &Device) -> Result<Vec<f64>> {
    let sums: Reals = device.filled(5 * 2000, 0.0)?;
    let term = |k: u32| (group() + thread() * k).to_real().sin();
    let body = || (1..7).for_each(|k| sums.accumulate(group() * 5 + (thread() + k) % 5, term(k)));
    device.job("sums", 64, 2000, body)?.run(&[])?;
    sums.to_host()
}

#[test]
fn results_do_not_depend_on_the_threads_that_launch_or_run() -> Result<()> {
    let expected = scattered_sums(&bainite_cpu::open(Precision::F64, Some(1))?)?;
    let device = bainite_cpu::open(Precision::F64, Some(5))?;
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| assert!(scattered_sums(&device).unwrap() == expected)));
    });
    device.backend().install(&mut || assert!(scattered_sums(&device).unwrap() == expected));
    Ok(())
}

#[test]
fn large_copies_arrive_whole() -> Result<()> {
    let data: Vec<u32> = (0..3_000_001).collect();
    let array: Ints = cpu().upload(&data)?;
    assert!(array.read(1..data.len())? == data[1..]);
    Ok(())
}
