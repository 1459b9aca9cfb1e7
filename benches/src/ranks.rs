//! Assembly, memory and multigrid on a grid that is made in parts: `mpirun -n 8 bainite-bench-ranks`.

use std::time::Instant;

use bainite::kernels::{Force, LinearElasticity};
use bainite::mesh::MeshBuilder;
use bainite::mpi::World;
use bainite::prelude::*;
use bainite::solve::{LinearSolver, Multigrid};
use bainite::{Error, ErrorKind};
use clap::{Command, arg, value_parser};

struct Bench {
    world: World,
    device: Device,
    /// Its norm makes all ranks wait for each other.
    barrier: Vector,
}

impl Bench {
    /// The milliseconds that the slowest rank takes for `work`.
    fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        self.barrier.sum()?;
        let start = Instant::now();
        let result = work()?;
        self.barrier.sum()?;
        Ok((result, start.elapsed().as_secs_f64() * 1e3))
    }

    fn median(&self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut times = (0..5).map(|_| Ok(self.time(&mut work)?.1)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[2])
    }

    fn report(&self, metric: &str, value: f64) {
        if self.world.rank() == 0 {
            println!("{metric:<16}{value:>14.digits$}", digits = if value.fract() == 0.0 { 0 } else { 3 });
        }
    }
}

/// The most memory that this process has held, on Linux.
fn peak_host_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with("VmHWM:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0)
}

fn problem(mesh: &Mesh, device: &Device, is_solid: bool) -> Result<Assembler> {
    // A part that is alone needs a support too, wherever it lies.
    let left = mesh.bounds()[0][0];
    let is_fixed = |x: [f64; 3]| x[0] == left || (!is_solid && (x.contains(&0.0) || x.contains(&1.0)));
    let mut space = Space::builder(&mesh.with_boundary_where("fixed", is_fixed)?);
    if is_solid {
        let field = space.vector("displacement", Lagrange(1));
        let space = space.build(device)?;
        let form = Form::new(&space).on_cells(LinearElasticity::new(field, 1.0, 0.3));
        let form = form.on_cells(Force::new(field, [0.0, -1.0, 0.0]));
        return Assembler::new(&form, &Constraints::new(&space).fix(field, "fixed", 0.0)?);
    }
    let field = space.scalar("temperature", Lagrange(2));
    let space = space.build(device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(2)).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(field), p.test(field));
        u.grad().dot(v.grad()) - v.value()
    });
    Assembler::new(&form, &Constraints::new(&space).fix(field, "fixed", 0.0)?)
}

/// Times the assembly of each rank's cells, ghosts included, as a whole mesh. All ranks work at once, as they did before.
fn alone(bench: &Bench, part: &Mesh, is_solid: bool) -> Result<f64> {
    let nodes = MeshBuilder::new(part.nodes());
    let mesh = part.blocks().iter().fold(nodes, |mesh, own| mesh.cells(own.cell_type(), own.connectivity())).build()?;
    let mut assembler = problem(&mesh, &bench.device, is_solid)?;
    let (mut matrix, mut load) = assembler.system()?;
    bench.median(|| assembler.system_into(&mut matrix, &mut load))
}

fn solve(bench: &Bench, assembler: &mut Assembler, matrix: &Matrix, load: &Vector) -> Result<()> {
    let mut solver = Cg::new().preconditioner(Multigrid::new());
    let (solution, first) = bench.time(|| solver.solve(matrix, load))?;
    let mut work = load.zeros_like()?;
    bench.report("solve_ms", first);
    bench.report("iterations", solution.report.iterations as f64);
    bench.report("iterate_ms", bench.time(|| solver.solve_prepared(matrix, load, &mut work))?.1);
    bench.report("product_ms", bench.median(|| matrix.multiply(load, &mut work))?);
    bench.report("compliance_e9", 1e9 * solution.dot(load)?);
    assembler.residual(&solution, &mut work)?;
    match work.norm()? / load.norm()? {
        ..1.1e-8 => Ok(()),
        relative => Err(Error::new(ErrorKind::Solver, format!("the residual is {relative:e} of the load"))),
    }
}

fn main() -> Result<()> {
    let options = Command::new("bainite-bench-ranks")
        .about("Times a problem on the unit cube under mpirun. BAINITE_DEVICE chooses the backend.")
        .args([
            arg!(--case <C> "The problem").value_parser(["tet-p2", "hex-elastic"]).default_value("tet-p2"),
            arg!(--size <N> "Cubes a side").value_parser(value_parser!(usize)).default_value("64"),
            arg!(--solve "Solve with multigrid too"),
            arg!(--whole "Give each rank the whole mesh, as a program without MPI has it"),
        ])
        .get_matches();
    let is_solid = options.get_one::<String>("case").is_some_and(|case| case == "hex-elastic");
    let size = *options.get_one("size").expect("it has a default");
    let grid = Grid::new(if is_solid { Shape::Hexahedron } else { Shape::Tetrahedron }, size);

    let world = World::start()?;
    let device = world.device(Precision::F64)?;
    let mut line = Space::builder(&world.grid(&Grid::new(Shape::Line, world.size()))?);
    line.scalar("barrier", Lagrange(1));
    let bench = Bench { barrier: line.build(&device)?.zeros()?, world, device };

    let (mesh, grid_ms) =
        bench.time(|| if options.get_flag("whole") { grid.build() } else { bench.world.grid(&grid) })?;
    let (mut assembler, space_ms) = bench.time(|| problem(&mesh, &bench.device, is_solid))?;
    let ((mut matrix, mut load), first_ms) = bench.time(|| assembler.system())?;
    bench.report("ranks", bench.world.size() as f64);
    bench.report("dofs", load.len() as f64);
    bench.report("entries", matrix.entries() as f64);
    bench.report("grid_ms", grid_ms);
    bench.report("set_up_ms", space_ms + first_ms);
    let assemble_ms = bench.median(|| assembler.system_into(&mut matrix, &mut load))?;
    bench.report("assemble_ms", assemble_ms);
    bench.report("reduce_ms", bench.median(|| Ok(()))?);
    // These are the first rank's, which owns all the unknowns that it shares.
    bench.report("device_bytes", bench.device.counters().peak_bytes as f64);
    peak_host_bytes().into_iter().for_each(|bytes| bench.report("host_bytes", bytes));
    if options.get_flag("solve") {
        solve(&bench, &mut assembler, &matrix, &load)?;
        bench.report("solver_bytes", bench.device.counters().peak_bytes as f64);
    }
    drop((assembler, matrix, load));
    let alone_ms = alone(&bench, &mesh, is_solid)?;
    bench.report("alone_ms", alone_ms);
    bench.report("to_alone", assemble_ms / alone_ms);
    Ok(())
}
