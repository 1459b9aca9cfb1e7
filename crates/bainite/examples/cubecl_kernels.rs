//! Bainite between two CubeCL kernels: one computes a conductivity, and the other reads the temperatures.

use bainite::cubecl::{export_vector, export_vector_mut, import_vector, open_client};
use bainite::device::list_cards;
use bainite::prelude::*;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

/// The cells on a side of the unit square.
const SIDE: usize = 32;
const CELLS: usize = SIDE * SIDE;

// ANCHOR: kernels
/// A conductivity that rises from each column of cells to the next.
#[cube(launch)]
fn graded(conductivity: &mut Array<f64>, slope: f64) {
    if ABSOLUTE_POS < conductivity.len() {
        conductivity[ABSOLUTE_POS] = 1.0 + slope * f64::cast_from(ABSOLUTE_POS % SIDE);
    }
}

/// The fourth power of each temperature, as in the Stefan–Boltzmann law.
#[cube(launch)]
fn radiate(temperature: &Array<f64>, emission: &mut Array<f64>) {
    if ABSOLUTE_POS < temperature.len() {
        let square = temperature[ABSOLUTE_POS] * temperature[ABSOLUTE_POS];
        emission[ABSOLUTE_POS] = square * square;
    }
}
// ANCHOR_END: kernels

/// The emission of all nodes. The columns are resistors in series, so the temperatures at the nodes are known.
fn exact_emission(slope: f64) -> f64 {
    let resistance = |columns: usize| (0..columns).map(|column| 1.0 / (1.0 + slope * column as f64)).sum::<f64>();
    (0..=SIDE).map(|columns| (resistance(columns) / resistance(SIDE)).powi(4)).sum::<f64>() * (SIDE + 1) as f64
}

fn run<R: Runtime>(gpu: &R::Device) -> Result<()> {
    // ANCHOR: open
    let client = R::client(gpu);
    let device = open_client(&client, gpu, Precision::F64)?;
    // ANCHOR_END: open
    let mesh = Grid::new(Shape::Quadrilateral, SIDE).build()?;
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(1), &device)?;
    let ends = Constraints::new(&space).fix(temperature, "left", 0.0)?.fix(temperature, "right", 1.0)?;
    let (nodes, threads) = (space.dofs(), CubeDim::new_1d(256));
    let groups = |len| calculate_cube_count_elemwise(&client, len, threads);

    // ANCHOR: import
    let memory = client.create_from_slice(f64::as_bytes(&[1.0; CELLS]));
    let mut conductivity = CellData::from_vector(&space, 1, import_vector::<f64>(&device, &client, &memory, CELLS)?)?;
    // ANCHOR_END: import
    let k = conductivity.clone();
    let heat = Form::new(&space)
        .on_cells(move |p: &Point| p.get(&k) * p.unknown(temperature).grad().dot(p.test(temperature).grad()));
    let mut assembler = Assembler::new(&heat, &ends)?;
    let (mut matrix, mut load) = assembler.system()?;
    let mut solver = Cg::new().preconditioner(Jacobi::new()).tolerance(1e-12);
    let emission = client.empty(nodes * size_of::<f64>());

    for slope in [0.0, 0.5, 4.0] {
        let start = device.counters();
        // ANCHOR: write
        conductivity.modify(|vector| {
            let handle = export_vector_mut::<f64>(vector, &client)?;
            // SAFETY: the handle has this many elements.
            let values = unsafe { ArrayArg::from_raw_parts(handle, CELLS) };
            graded::launch(&client, groups(CELLS), threads, values, slope);
            Ok(())
        })?;
        assembler.system_into(&mut matrix, &mut load)?;
        // ANCHOR_END: write
        let assembled = device.counters();
        let solution = solver.solve(&matrix, &load)?;
        let solved = device.counters();

        // ANCHOR: read
        let handles = [export_vector::<f64>(&solution.vector, &client)?, emission.clone()];
        // SAFETY: both handles have an element for each node.
        let [input, output] = handles.map(|handle| unsafe { ArrayArg::from_raw_parts(handle, nodes) });
        radiate::launch(&client, groups(nodes), threads, input, output);
        // ANCHOR_END: read
        let end = device.counters();

        let total: f64 = f64::from_bytes(&client.read_one_unchecked(emission.clone())).iter().sum();
        assert!((total / exact_emission(slope) - 1.0).abs() < 1e-9);
        // Nothing moves between the kernels and Bainite. The solver sends its tolerance, and reads when to stop.
        let moved = [start, assembled, solved, end].map(|counters| counters.uploaded_bytes + counters.downloaded_bytes);
        let [before, solving, after] = [0, 1, 2].map(|step| moved[step + 1] - moved[step]);
        println!(
            "{device}: emission {total:.6}; bytes moved before, in and after the solver: {before}, {solving}, {after}"
        );
        assert!(before == 0 && after == 0 && solving < CELLS as u64);
    }
    Ok(())
}

fn main() -> Result<()> {
    #[cfg(feature = "cubecl-cuda")]
    if list_cards(BackendKind::CubeclCuda).is_ok() {
        return run::<cubecl::cuda::CudaRuntime>(&Default::default());
    }
    #[cfg(feature = "cubecl-hip")]
    if list_cards(BackendKind::CubeclHip).is_ok() {
        return run::<cubecl::hip::HipRuntime>(&Default::default());
    }
    list_cards(BackendKind::CubeclWgpu)?;
    run::<cubecl::wgpu::WgpuRuntime>(&Default::default())
}
