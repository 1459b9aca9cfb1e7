//! Memory and streams of other libraries. The facade's tests have those of CubeCL.

use std::ffi::c_void;
use std::sync::Arc;

use bainite_backend::{Array, BackendKind, Device, Element, Foreign, Ints, Reals, Stream, uniform};
use bainite_error::{ErrorKind, Result};
use bainite_kernel::{Expr, Int, Var, for_range};
use bainite_testing::{fresh_devices, runs_on};

/// Pairs of devices on one card. The second stands for another library.
fn with_addresses() -> impl Iterator<Item = (Device, Device)> {
    let has_addresses = |kind| matches!(kind, BackendKind::Cpu | BackendKind::Cuda | BackendKind::Hip);
    let pairs = fresh_devices().into_iter().zip(fresh_devices());
    pairs.filter(move |(device, _)| runs_on(device, has_addresses(device.kind()), "it imports no address"))
}

fn address<T: Element>(array: &Array<T>) -> *mut u8 {
    array.device().sync().unwrap();
    array.device().backend().device_pointer(array.buffer()).unwrap()
}

/// Imports `len` reals from a byte offset of `lender`, which is said to have `bytes` from there.
fn import(device: &Device, lender: &Reals, offset: usize, bytes: usize, len: usize) -> Result<Reals> {
    let (start, owner) = (address(lender).wrapping_add(offset), Box::new(lender.clone()));
    // SAFETY: the owner keeps the memory alive, and `address` has waited for the work on it.
    unsafe { device.import(Foreign::Address { start, bytes, owner }, len) }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
}

#[test]
fn imported_memory_is_used_in_place_and_keeps_its_owner() -> Result<()> {
    for (device, other) in with_addresses() {
        let (lender, owner): (Reals, _) = (other.map("count", 1000, |i| i.to_real())?, Arc::new(()));
        // Three elements in, it is aligned for no vector instruction.
        let memory =
            Foreign::Address { start: address(&lender).wrapping_add(24), bytes: 7976, owner: Box::new(owner.clone()) };
        // SAFETY: the lender outlives the array, and is idle meanwhile.
        let array: Reals = unsafe { device.import(memory, 900) }?;
        device.for_each("negate", 900, |i| array.store(i, -array.load(i)))?;
        assert_eq!(Arc::strong_count(&owner), 2);
        drop(array);
        assert_eq!(Arc::strong_count(&owner), 1);
        let expected = (0..1000).map(|i| f64::from(if (3..903).contains(&i) { -i } else { i }));
        assert!(lender.to_host()?.into_iter().eq(expected), "{device}");
        let counters = device.counters();
        assert_eq!([counters.uploads, counters.downloads, counters.allocations, counters.bytes_in_use], [0; 4]);
    }
    Ok(())
}

#[test]
fn memory_that_is_short_misaligned_or_in_use_is_refused() -> Result<()> {
    for (device, other) in with_addresses() {
        let lender: Reals = other.filled(100, 1.0)?;
        assert_refused(import(&device, &lender, 0, 800, 101), "has 800 bytes, and 808 are needed");
        assert_refused(import(&device, &lender, 4, 796, 10), "not aligned");
        let first = import(&device, &lender, 0, 800, 50)?;
        assert_refused(import(&device, &lender, 392, 408, 50), "overlaps");
        assert_eq!(import(&device, &lender, 400, 400, 50)?.to_host()?, [1.0; 50]);
        drop(first);
        assert_eq!(import(&device, &lender, 392, 408, 50)?.len(), 50);

        let own: Reals = device.filled(10, 0.0)?;
        own.expose()?;
        assert_refused(import(&device, &own, 8, 72, 1), "overlaps");
        // SAFETY: the import fails.
        assert_refused(unsafe { device.import::<Expr>(Foreign::Object(Box::new(1)), 1) }, "by its address");
        if !device.is_host() {
            assert_refused(import(&device, &lender, 0, 1 << 33, 1 << 30), "8589934592 are needed");
            let mut on_host = [0.0_f64];
            let memory = Foreign::Address { start: on_host.as_mut_ptr().cast(), bytes: 8, owner: Box::new(()) };
            // SAFETY: as above.
            assert_refused(unsafe { device.import::<Expr>(memory, 1) }, "is no address on");
        }
    }
    Ok(())
}

/// Sets every element to 1, after some milliseconds.
fn fill_slowly(array: &Ints) -> Result<()> {
    array.device().for_each("fill_slowly", array.len(), |i| {
        let state = Var::<Int>::new(i);
        for_range(0, uniform(20_000), |k| state.set(state.get() * state.get() + k));
        array.store(i, (state.get() & uniform(0)) + 1);
    })
}

#[test]
fn a_device_and_a_stream_of_the_driver_wait_for_each_other() -> Result<()> {
    const LEN: usize = 1 << 24;
    for device in fresh_devices() {
        let (library, names) = match device.kind() {
            BackendKind::Cuda => ("libcuda.so.1", ["cuStreamCreate", "cuMemsetD32Async"]),
            BackendKind::Hip => ("libamdhip64.so", ["hipStreamCreateWithFlags", "hipMemsetD32Async"]),
            _ => {
                runs_on(&device, false, "it has no driver's streams");
                continue;
            }
        };
        let array: Ints = device.allocate(LEN)?;
        let (start, mut stream) = (address(&array), std::ptr::null_mut());
        fill_slowly(&array)?;
        // SAFETY: both drivers' functions have these signatures, the array is long enough, and the stream stays.
        unsafe {
            type Create = unsafe extern "C" fn(*mut *mut c_void, u32) -> i32;
            type Set = unsafe extern "C" fn(*mut u8, u32, usize, *mut c_void) -> i32;
            let library = libloading::Library::new(library).unwrap();
            assert_eq!(library.get::<Create>(names[0].as_bytes()).unwrap()(&mut stream, 1), 0);
            device.backend().make_stream_wait(Stream(stream.expose_provenance() as u64))?;
            for value in 2..=300 {
                assert_eq!(library.get::<Set>(names[1].as_bytes()).unwrap()(start, value, LEN - 1, stream), 0);
            }
            device.backend().wait_for_stream(Stream(stream.expose_provenance() as u64))?;
        }
        assert_eq!(array.read(LEN - 3..LEN)?, [300, 300, 1], "{device}");
    }
    Ok(())
}

#[test]
fn a_wgpu_buffer_is_used_in_place_and_in_the_order_of_the_queue() -> Result<()> {
    use wgpu::BufferUsages as Usage;
    for device in fresh_devices() {
        if !runs_on(&device, device.kind() == BackendKind::Wgpu, "it imports no wgpu buffer") {
            continue;
        }
        let (gpu, queue) = bainite_gpu::wgpu_queue(&device)?;
        let buffer = |usage| {
            gpu.create_buffer(&wgpu::BufferDescriptor { label: None, size: 16, usage, mapped_at_creation: false })
        };
        // SAFETY: the buffers are this device's, and all work on them goes through its queue.
        let import = |buffer: &wgpu::Buffer, len| unsafe {
            device.import::<Int>(Foreign::Object(Box::new(buffer.clone())), len)
        };
        let shared = buffer(Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        assert_refused(import(&shared, 5), "has 16 bytes, and 20 are needed");
        assert_refused(import(&buffer(Usage::STORAGE), 4), "usage");
        let array = import(&shared, 4)?;
        assert_refused(import(&shared, 1), "overlaps");

        fill_slowly(&array)?;
        // SAFETY: wgpu ignores the stream.
        unsafe { device.backend().make_stream_wait(Stream(0)) }?;
        queue.write_buffer(&shared, 4, &7_u32.to_le_bytes());
        queue.submit([]);
        // SAFETY: as above.
        unsafe { device.backend().wait_for_stream(Stream(0)) }?;
        assert_eq!(device.map("double", 4, |i| array.load(i) * 2)?.to_host()?, [2, 14, 2, 2]);
        assert_eq!(device.counters().uploads, 0);
    }
    Ok(())
}
