//! Bainite beside a program's own CubeCL kernels, on each of CubeCL's backends that the tests run on.

use std::fmt::Debug;

use bainite::cubecl::{
    MatrixHandles, export_matrix, export_matrix_mut, export_vector, export_vector_mut, import_matrix, import_vector,
    open_client,
};
use bainite::kernels::{Diffusion, LinearElasticity, Source};
use bainite::prelude::{
    Assembler, BackendKind, Cg, Constraints, Device, Form, Grid, Lagrange, Precision, Result, Shape, Space, Vector,
    open_device,
};
use bainite::sparse::Layout;
use bainite_testing::{devices, only};
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;
use cubecl::server::Handle;

/// Declares a test that calls a generic function of the same name for each runtime.
macro_rules! on_each_runtime {
    ($($name:ident),*) => {
        mod each_runtime {
            use super::*;
            $(#[test]
            fn $name() -> Result<()> {
                for device in only(devices(), "it needs CubeCL", |device| device.kind().is_cubecl()) {
                    match device.kind() {
                        #[cfg(feature = "cubecl-cuda")]
                        BackendKind::CubeclCuda => super::$name(&Program::<cubecl::cuda::CudaRuntime>::new()?)?,
                        #[cfg(feature = "cubecl-hip")]
                        BackendKind::CubeclHip => super::$name(&Program::<cubecl::hip::HipRuntime>::new()?)?,
                        #[cfg(feature = "cubecl-wgpu")]
                        BackendKind::CubeclWgpu => super::$name(&Program::<cubecl::wgpu::WgpuRuntime>::new()?)?,
                        other => panic!("{other} opens without its feature"),
                    }
                }
                Ok(())
            })*
        }
    };
}

on_each_runtime!(
    launches_and_bainite_take_turns_on_one_vector,
    a_handle_keeps_its_order_on_another_thread,
    exported_memory_is_not_reused_under_a_running_launch,
    a_matrix_leaves_as_plain_arrays,
    a_matrix_from_handles_is_solved_with,
    a_changed_matrix_is_solved_as_it_is,
    handles_that_do_not_fit_are_refused,
    arrays_that_are_no_matrix_are_refused
);

/// `target = factor · source + 1`, after a loop whose result the compiler cannot know to be unused.
#[cube(launch)]
fn slow_update(source: &Array<f32>, target: &mut Array<f32>, factor: f32, laps: u32) {
    if ABSOLUTE_POS < target.len() {
        let mut state = ABSOLUTE_POS as u32;
        for lap in 0..laps {
            state = state * state + lap;
        }
        if (state | laps) != 0 {
            target[ABSOLUTE_POS] = factor * source[ABSOLUTE_POS] + 1.0;
        }
    }
}

#[cube(launch)]
fn twice(values: &mut Array<f32>) {
    if ABSOLUTE_POS < values.len() {
        values[ABSOLUTE_POS] *= 2.0;
    }
}

struct Program<R: Runtime> {
    client: ComputeClient<R>,
    device: Device,
    /// Enough for a launch to outlast many calls on the host.
    laps: u32,
}

fn array<R: Runtime>(handle: &Handle) -> ArrayArg<R> {
    // SAFETY: that is the handle's length.
    unsafe { ArrayArg::from_raw_parts(handle.clone(), handle.size_in_used() as usize / 4) }
}

impl<R: Runtime> Program<R> {
    fn new() -> Result<Program<R>> {
        let client = R::client(&R::Device::default());
        let device = open_client(&client, &R::Device::default(), Precision::F32)?;
        Ok(Program { client, laps: if bainite_testing::is_software(&device) { 1000 } else { 2_000_000 }, device })
    }

    fn create<T: CubeElement>(&self, values: &[T]) -> Handle {
        self.client.create_from_slice(T::as_bytes(values))
    }

    fn read<T: CubeElement>(&self, handle: &Handle) -> Vec<T> {
        T::from_bytes(&self.client.read_one_unchecked(handle.clone())).to_vec()
    }

    fn import(&self, handle: &Handle, len: usize) -> Result<Vector> {
        import_vector::<f32>(&self.device, &self.client, handle, len)
    }

    fn groups(&self, handle: &Handle) -> CubeCount {
        calculate_cube_count_elemwise(&self.client, handle.size_in_used() as usize / 4, CubeDim::new_1d(64))
    }

    fn update(&self, source: &Handle, target: &Handle, factor: f32) {
        let (groups, threads) = (self.groups(target), CubeDim::new_1d(64));
        slow_update::launch(&self.client, groups, threads, array(source), array(target), factor, self.laps);
    }

    /// `[[4, 1, 0], [1, 3, 0], [0, 0, 2]]`, if the starts and indices are the right ones.
    fn matrix(&self, starts: &[u32], indices: &[u32]) -> MatrixHandles {
        let (starts, indices, values) =
            (self.create(starts), self.create(indices), self.create(&[4_f32, 1.0, 1.0, 3.0, 2.0]));
        MatrixHandles { rows: 3, columns: 3, entries: 5, layout: Layout::Csr, starts, indices, values }
    }
}

const STARTS: [u32; 4] = [0, 2, 4, 5];
const INDICES: [u32; 5] = [0, 1, 0, 1, 2];
const LEN: usize = 1000;

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.to_string().contains(words), "{error}");
}

/// Keeps Bainite's stream busy, and then negates `vector`.
fn negate_late(vector: &mut Vector) -> Result<()> {
    let is_software = bainite_testing::is_software(vector.device());
    let mut ballast = Vector::zeros(vector.device(), if is_software { 1 << 10 } else { 1 << 23 })?;
    (0..100).try_for_each(|_| ballast.scale(2.0))?;
    vector.scale(-1.0)
}

fn launches_and_bainite_take_turns_on_one_vector<R: Runtime>(program: &Program<R>) -> Result<()> {
    let handles = [program.create(&[1_f32; LEN]), program.create(&[0_f32; LEN])];
    let mut vectors = [program.import(&handles[0], LEN)?, program.import(&handles[1], LEN)?];
    let mut expected = 1.0;
    for turn in 0..8 {
        program.update(&handles[turn % 2], &handles[1 - turn % 2], 2.0);
        // Every other turn Bainite is the one that would be early.
        if turn % 2 == 0 { vectors[1].scale(-1.0) } else { negate_late(&mut vectors[0]) }?;
        expected = -(2.0 * expected + 1.0);
    }
    assert_eq!(program.read::<f32>(&handles[0]), [expected; LEN]);
    let counters = program.device.counters();
    assert_eq!([counters.uploads, counters.downloads], [0, 0]);

    program.update(&handles[0], &handles[1], 0.0);
    vectors[0].copy_from_host(&[5.0; LEN])?;
    assert_eq!(vectors[1].to_host()?, [1.0; LEN]);
    program.update(&handles[0], &handles[1], 1.0);
    vectors[0].copy_from_host(&[9.0; LEN])?;
    assert_eq!(vectors[1].to_host()?, [6.0; LEN]);
    Ok(())
}

fn a_handle_keeps_its_order_on_another_thread<R: Runtime>(program: &Program<R>) -> Result<()> {
    fn on_new_thread(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        std::thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    let (mut source, mut target) =
        (Vector::from_host(&program.device, &[3.0; LEN])?, Vector::zeros(&program.device, LEN)?);
    let mut expected = 3.0;
    for _ in 0..4 {
        on_new_thread(|| negate_late(&mut source))?;
        on_new_thread(|| {
            let input = export_vector::<f32>(&source, &program.client)?;
            program.update(&input, &export_vector_mut::<f32>(&mut target, &program.client)?, 2.0);
            Ok(())
        })?;
        source.copy_from(&target)?;
        expected = 1.0 - 2.0 * expected;
    }
    assert_eq!(source.to_host()?, [expected; LEN]);
    Ok(())
}

fn exported_memory_is_not_reused_under_a_running_launch<R: Runtime>(program: &Program<R>) -> Result<()> {
    // No other test has arrays of this size, so the pool gives the same block again.
    const LEN: usize = 7777;
    let result = program.create(&[0_f32; LEN]);
    for value in [3.0, 4.0, 5.0] {
        let vector = Vector::from_host(&program.device, &[value; LEN])?;
        program.update(&export_vector::<f32>(&vector, &program.client)?, &result, 2.0);
        drop(vector);
        Vector::zeros(&program.device, LEN)?;
        program.device.sync()?;
        assert!(program.read::<f32>(&result) == [2.0 * value as f32 + 1.0; LEN]);
    }
    Ok(())
}

fn a_matrix_leaves_as_plain_arrays<R: Runtime>(program: &Program<R>) -> Result<()> {
    let mesh = Grid::new(Shape::Triangle, 3).build()?;
    let (space, u) = Space::vector(&mesh, "u", Lagrange(1), &program.device)?;
    let form = Form::new(&space).on_cells(LinearElasticity::new(u, 1.0, 0.3));
    let matrix = Assembler::unconstrained(&form)?.system()?.0;
    let (host, before) = (matrix.to_host()?, program.device.counters());
    let handles = export_matrix::<f32>(&matrix, &program.client)?;
    let after = program.device.counters();
    assert_eq!((after.uploads, after.downloads), (before.uploads, before.downloads));
    assert_refused(import_matrix::<f32>(&program.device, &program.client, &handles), "the values: the memory overlaps");
    drop(matrix);
    assert_eq!([handles.rows, handles.columns, handles.entries], [32, 32, host.values().len()]);
    assert_eq!(program.read::<u32>(&handles.starts), host.starts());
    assert_eq!(program.read::<u32>(&handles.indices), host.indices());
    assert!(program.read::<f32>(&handles.values).into_iter().map(f64::from).eq(host.values().iter().copied()));
    assert_eq!(import_matrix::<f32>(&program.device, &program.client, &handles)?.to_host()?, host);
    Ok(())
}

fn a_matrix_from_handles_is_solved_with<R: Runtime>(program: &Program<R>) -> Result<()> {
    let matrix = import_matrix::<f32>(&program.device, &program.client, &program.matrix(&STARTS, &INDICES))?;
    let load = program.import(&program.create(&[6_f32, 7.0, 6.0]), 3)?;
    let solution = Cg::new().solve(&matrix, &load)?.vector;
    let found = program.read::<f32>(&export_vector::<f32>(&solution, &program.client)?);
    assert!(
        found.len() == 3 && found.iter().zip([1.0, 2.0, 3.0]).all(|(x, exact)| (x - exact).abs() < 1e-5),
        "{found:?}"
    );
    Ok(())
}

fn a_changed_matrix_is_solved_as_it_is<R: Runtime>(program: &Program<R>) -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 8).build()?;
    let (space, u) = Space::scalar(&mesh, "u", Lagrange(1), &program.device)?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
    let ends = Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 0.0)?;
    let (mut matrix, load) = Assembler::new(&form, &ends)?.system()?;
    let values = export_matrix_mut::<f32>(&mut matrix, &program.client)?.values;
    twice::launch(&program.client, program.groups(&values), CubeDim::new_1d(64), array(&values));
    // -2u″ = 1 gives 1/16 in the middle.
    let middle = Cg::new().solve(&matrix, &load)?.vector.max_norm()?;
    assert!((middle - 0.0625).abs() < 1e-5, "{middle}");
    Ok(())
}

fn handles_that_do_not_fit_are_refused<R: Runtime>(program: &Program<R>) -> Result<()> {
    let Program { client, device, .. } = program;
    let handle = program.create(&(0..1024).map(|i| i as f32).collect::<Vec<_>>());
    assert_refused(program.import(&handle, 1025), "has 4096 bytes, and 4100 are needed");
    assert_refused(program.import(&handle.clone().offset_start(2), 4), "not aligned");
    assert_refused(program.import(&handle.clone().offset_start(8192), 1), "has 0 bytes");
    assert_refused(import_vector::<f64>(device, client, &handle, 4), "elements are f64");
    assert_refused(program.import(&Handle::new(handle.stream, 16), 4), "names no memory");

    let front = program.import(&handle, 257)?;
    assert_refused(program.import(&handle.clone().offset_start(1024), 1), "overlaps");
    assert_eq!(program.import(&handle.clone().offset_start(2048), 2)?.to_host()?, [512.0, 513.0]);
    assert_eq!(export_vector::<f32>(&front, client)?.size_in_used(), 1028);
    assert_eq!(export_vector::<f32>(&program.import(&handle, 0)?, client)?.size_in_used(), 0);
    let own = Vector::zeros(device, 4)?;
    assert_refused(program.import(&export_vector::<f32>(&own, client)?, 4), "overlaps");

    let cpu = open_device(BackendKind::Cpu, Precision::F32)?;
    assert_refused(import_vector::<f32>(&cpu, client, &handle, 4), "does not run on this client");
    assert_refused(export_vector::<f32>(&Vector::zeros(&cpu, 4)?, client), "does not run on this client");
    // The device works on.
    assert_eq!(front.sum()?, 128.0 * 257.0);
    Ok(())
}

fn arrays_that_are_no_matrix_are_refused<R: Runtime>(program: &Program<R>) -> Result<()> {
    let import = |handles: MatrixHandles| import_matrix::<f32>(&program.device, &program.client, &handles);
    for starts in [[1, 2, 4, 5], [0, 2, 4, 4], [0, 9, 4, 5], [0, 2, 4, u32::MAX]] {
        assert_refused(import(program.matrix(&starts, &INDICES)), "must rise from 0 to the number of entries, 5");
    }
    for (indices, line) in [([1, 0, 0, 1, 2], 0), ([0, 1, 1, 1, 2], 1), ([0, 1, 0, 1, 3], 2)] {
        assert_refused(
            import(program.matrix(&STARTS, &indices)),
            &format!("line {line} must ascend and be less than 3"),
        );
    }
    assert_refused(import(program.matrix(&STARTS[..3], &INDICES)), "the starts: the handle has 12 bytes");
    let handles = program.matrix(&STARTS, &INDICES);
    assert_refused(import(MatrixHandles { values: handles.indices.clone(), ..handles }), "overlaps");
    let empty = import(MatrixHandles { entries: 0, ..program.matrix(&[0; 4], &INDICES) })?;
    assert_eq!(empty.diagonal()?.to_host()?, [0.0; 3]);
    Ok(())
}

#[cfg(feature = "cubecl-wgpu")]
#[test]
fn a_client_of_another_server_and_an_array_in_parts_are_refused() -> Result<()> {
    use cubecl::wgpu::{WgpuDevice, WgpuRuntime};
    for device in devices() {
        let is_lavapipe = device.kind() == BackendKind::CubeclWgpu && bainite_testing::is_software(&device);
        if !bainite_testing::runs_on(&device, is_lavapipe, "it needs CubeCL on a software adapter") {
            continue;
        }
        let (client, other) = (WgpuRuntime::client(&WgpuDevice::DefaultDevice), WgpuRuntime::client(&WgpuDevice::Cpu));
        assert_refused(open_client(&other, &WgpuDevice::DefaultDevice, Precision::F64), "is not that of DefaultDevice");
        assert_refused(export_vector::<f64>(&Vector::zeros(&device, 4)?, &other), "does not run on this client");
        assert_refused(export_vector::<f64>(&Vector::zeros(&device, (1 << 24) + 1)?, &client), "split");
    }
    Ok(())
}
