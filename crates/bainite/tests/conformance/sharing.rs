//! One device for several threads, and its memory for other libraries.

use std::ffi::c_void;

use bainite::kernels::{Diffusion, Force, LinearElasticity, Source};
use bainite::prelude::*;
use bainite::sparse::{Layout, RawArray};
use bainite_testing::{devices, fresh_devices};

use crate::problems::{assert_refused, scalar_space, vector_space};
use crate::support::{assert_close, irregular};

/// The temperatures along a bar that is heated evenly and cold at its ends, from mesh to solution.
fn heated_bar(device: &Device, divisions: usize, source: f64) -> Result<Vec<f64>> {
    let (space, u) = scalar_space(device, &irregular(Shape::Triangle, divisions, 1), Lagrange(2))?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, Parameter::new(source))));
    let ends = Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 0.0)?;
    let (matrix, load) = Assembler::new(&form, &ends)?.system()?;
    let solution = Cg::new().tolerance(1e-11).solve(&matrix, &load)?.vector;
    [0.25, 0.5].into_iter().map(|x| space.value_at(u, &solution, [x, 0.3, 0.0])).collect()
}

#[test]
fn four_threads_solve_their_own_problems_on_one_device() -> Result<()> {
    for device in devices() {
        let solve = |k: usize| heated_bar(&device, 10 + 3 * k, 1.0 + k as f64);
        let together: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..4).map(|k| scope.spawn(move || solve(k))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<_>>()
        })?;
        for (k, found) in together.iter().enumerate() {
            assert_close(found, &[3.0 / 32.0, 1.0 / 8.0].map(|u| u * (1.0 + k as f64)), 1e-9, &device);
            assert_eq!(*found, solve(k)?, "{device}");
        }
    }
    Ok(())
}

/// It fails to compile if a ready-made kernel cannot go to another thread.
const _: () = {
    use bainite::kernels::*;
    const fn is_shared<T: Send + Sync>() {}
    is_shared::<(Diffusion<Scalar>, Advection<Scalar>, Mass<Scalar>, Source, Convection, Force, Pressure)>();
    is_shared::<(LinearElasticity, NeoHookean, J2Plasticity, Stokes, CurlCurl, Coefficient)>();
};

#[test]
fn the_report_has_the_phases_of_a_solve() -> Result<()> {
    for device in fresh_devices() {
        heated_bar(&device, 10, 1.0)?;
        let report = device.report();
        for name in ["space set-up", "assembly set-up", "assembly", "solver set-up", "solver iterations"] {
            assert!(report.phase(name).is_some_and(|phase| phase.launches > 0), "{name} is not in\n{report}");
        }
    }
    Ok(())
}

/// Directs this thread's calls to the first card, as any library on CUDA does.
fn enter_primary_context(cuda: &libloading::Library) {
    type Retain = unsafe extern "C" fn(*mut *mut c_void, i32) -> i32;
    type Enter = unsafe extern "C" fn(*mut c_void) -> i32;
    let mut context = std::ptr::null_mut();
    // SAFETY: the driver's functions have these signatures.
    unsafe {
        assert_eq!(cuda.get::<Retain>(b"cuDevicePrimaryCtxRetain").unwrap()(&mut context, 0), 0);
        assert_eq!(cuda.get::<Enter>(b"cuCtxSetCurrent").unwrap()(context), 0);
    }
}

/// Copies an array as another library would: by its address, and on a card through the driver.
fn follow<T: Copy + Default>(device: &Device, array: &RawArray) -> Vec<T> {
    type Copy = unsafe extern "C" fn(*mut c_void, *mut c_void, usize) -> i32;
    let (mut copy, bytes) = (vec![T::default(); array.len()], array.len() * size_of::<T>());
    let (library_name, function) = match device.kind() {
        BackendKind::Cuda | BackendKind::CubeclCuda => ("libcuda.so.1", "cuMemcpyDtoH_v2"),
        BackendKind::Hip | BackendKind::CubeclHip => ("libamdhip64.so", "hipMemcpyDtoH"),
        // SAFETY: on the CPU the address is the host's, and the array keeps its elements alive.
        _ => return unsafe { std::slice::from_raw_parts(array.pointer().cast(), array.len()) }.to_vec(),
    };
    // SAFETY: both drivers' functions have this signature, and both arrays have this many bytes.
    let status = unsafe {
        let library = libloading::Library::new(library_name).unwrap();
        if library_name.starts_with("libcuda") {
            enter_primary_context(&library);
        }
        library.get::<Copy>(function.as_bytes()).unwrap()(copy.as_mut_ptr().cast(), array.pointer(), bytes)
    };
    assert_eq!(status, 0);
    copy
}

#[test]
fn raw_arrays_hold_the_plain_matrix_and_outlive_it() -> Result<()> {
    for (device, layout) in
        devices().into_iter().flat_map(|device| [(device.clone(), Layout::Csr), (device, Layout::Csc)])
    {
        let (space, u) = vector_space(&device, &irregular(Shape::Triangle, 3, 1), Lagrange(1))?;
        let form = Form::new(&space).on_cells((LinearElasticity::new(u, 1.0, 0.3), Force::new(u, [1.0, 2.0])));
        let (matrix, load) = Assembler::unconstrained(&form)?.with_layout(layout).system()?;
        if matches!(device.kind(), BackendKind::Wgpu | BackendKind::CubeclWgpu) {
            assert_refused(matrix.raw(), "no address");
            continue;
        }
        let (raw, raw_load, host, host_load) = (matrix.raw()?, load.raw()?, matrix.to_host()?, load.to_host()?);
        drop((matrix, load));
        assert_eq!(follow::<u32>(&device, &raw.starts), host.starts());
        assert_eq!(follow::<u32>(&device, &raw.indices), host.indices());
        assert_eq!(follow::<f64>(&device, &raw.values), host.values());
        assert_eq!(follow::<f64>(&device, &raw_load), host_load);
    }
    Ok(())
}
