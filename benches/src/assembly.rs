//! Assembly of a matrix and a vector into an existing pattern.

use bainite::prelude::*;
use bainite::solve::Operator;

use crate::bench::{Bench, Case, noise};

const LAMBDA: f64 = 15.0 / 26.0;
const MU: f64 = 5.0 / 13.0;

pub const CASES: [Case; 8] = [
    Case { name: "heat-q2", run: |bench| laplace(bench, Shape::Quadrilateral, [1000, 1000], 2, 5) },
    Case { name: "tet-p1", run: |bench| laplace(bench, Shape::Tetrahedron, [150, 64], 1, 1) },
    Case { name: "tet-p2", run: |bench| laplace(bench, Shape::Tetrahedron, [64, 32], 2, 2) },
    Case { name: "hex-elastic", run: |bench| solid(bench, [100, 40], Material::Linear) },
    Case { name: "hex-hyperelastic", run: |bench| solid(bench, [100, 40], Material::NeoHookean) },
    Case { name: "hex-q3", run: |bench| laplace(bench, Shape::Hexahedron, [30, 12], 3, 7) },
    Case { name: "gmsh-tet-p2", run: |bench| bench.part().and_then(|mesh| laplace_on(bench, &mesh, 2, Some(2))) },
    Case { name: "hex-elastic-207", run: |bench| solid(bench, [207, 207], Material::Linear) },
];

/// What a mesh without a case is timed with.
pub const ANY_MESH: Case =
    Case { name: "mesh-p2", run: |bench| bench.part().and_then(|mesh| laplace_on(bench, &mesh, 2, None)) };

type Interpolation = dyn Fn(&Space, &mut Vector) -> Result<()>;

/// A problem, and two integrals that its matrix and vector must agree with.
struct Problem {
    space: Space,
    form: Form,
    /// For the unknowns x: xᵀKx, with K the tangent at zero.
    energy: Form,
    /// For the unknowns x: the load's work on them.
    work: Form,
    /// The field x, or (x, 0, 0), whose energy is the mesh's measure times `stiffness`.
    stretch: Box<Interpolation>,
    stiffness: f64,
}

fn laplace(bench: &mut Bench, shape: Shape, sizes: [usize; 2], order: usize, degree: usize) -> Result<()> {
    let mesh = bench.mesh(shape, sizes)?;
    laplace_on(bench, &mesh, order, Some(degree))
}

/// Without a degree, straight simplices take the least that is exact, and other cells the library's rule.
fn laplace_on(bench: &Bench, mesh: &Mesh, order: usize, degree: Option<usize>) -> Result<()> {
    let is_affine =
        mesh.blocks().iter().map(|b| b.cell_type()).all(|cell| cell.shape().is_simplex() && cell.order() == 1);
    let (device, degree) = (bench.device.clone(), degree.or(is_affine.then_some(2 * order - 2)));
    measure(bench, mesh, || {
        let mut space = Space::builder(mesh);
        let temperature = space.scalar("temperature", Lagrange(order));
        let space = space.build(&device)?;
        let (conductivity, source) = (Parameter::new(1.0), Parameter::new(1.0));
        let empty = degree.into_iter().map(Rule::Degree).fold(Form::new(&space), Form::with_rule);
        let form = empty.clone().on_cells(|p: &Point| {
            let (u, v) = (p.unknown(temperature), p.test(temperature));
            p.get(&conductivity) * u.grad().dot(v.grad()) - p.get(&source) * v.value()
        });
        let energy = empty.clone().on_cells(|p: &Point| p.unknown(temperature).grad().norm().powi(2));
        let work = empty.on_cells(|p: &Point| p.unknown(temperature).value());
        let stretch =
            Box::new(move |space: &Space, x: &mut Vector| space.interpolate(temperature, |at: [f64; 3]| at[0], x));
        Ok(Problem { space, form, energy, work, stretch, stiffness: 1.0 })
    })
}

#[derive(Clone, Copy)]
enum Material {
    Linear,
    NeoHookean,
}

fn solid(bench: &mut Bench, sizes: [usize; 2], material: Material) -> Result<()> {
    let (mesh, device) = (bench.mesh(Shape::Hexahedron, sizes)?, bench.device.clone());
    measure(bench, &mesh, || {
        let mut space = Space::builder(&mesh);
        let displacement = space.vector("displacement", Lagrange(1));
        let space = space.build(&device)?;
        let (lambda, mu, weight) = (Parameter::new(LAMBDA), Parameter::new(MU), Parameter::new(1.0));
        let stress = |p: &Point| {
            let strain = p.unknown(displacement).grad().sym();
            p.get(&lambda) * strain.trace() * Mat3::identity() + 2.0 * p.get(&mu) * strain
        };
        let stored = |p: &Point| {
            let deformation = Mat3::identity() + p.unknown(displacement).grad();
            let (volume, mu) = (deformation.det().ln(), p.get(&mu));
            0.5 * mu * (deformation.ddot(deformation) - 3.0) - mu * volume + 0.5 * p.get(&lambda) * volume * volume
        };
        let empty = Form::new(&space).with_rule(Rule::Degree(3));
        let form = empty.clone().on_cells(|p: &Point| {
            let v = p.test(displacement);
            let internal = match material {
                Material::Linear => stress(p).ddot(v.grad()),
                Material::NeoHookean => p.variation(stored(p)),
            };
            internal - p.get(&weight) * v.value()[0]
        });
        let energy = empty.clone().on_cells(|p: &Point| stress(p).ddot(p.unknown(displacement).grad()));
        let work = empty.on_cells(|p: &Point| p.unknown(displacement).value()[0]);
        let along_x = |at: [f64; 3]| [at[0], 0.0, 0.0];
        let stretch = Box::new(move |space: &Space, x: &mut Vector| space.interpolate(displacement, along_x, x));
        Ok(Problem { space, form, energy, work, stretch, stiffness: LAMBDA + 2.0 * MU })
    })
}

/// An assembler with what it assembles into.
struct Assembly {
    assembler: Assembler,
    matrix: Matrix,
    vector: Vector,
    /// The unknowns of a form that is not linear.
    state: Option<Vector>,
}

impl Assembly {
    fn new(mut assembler: Assembler) -> Result<Assembly> {
        let state = (!assembler.is_linear()).then(|| assembler.vector()).transpose()?;
        let mut assembly = Assembly { matrix: assembler.matrix()?, vector: assembler.vector()?, assembler, state };
        assembly.run().map(|()| assembly)
    }

    fn run(&mut self) -> Result<()> {
        match &self.state {
            Some(state) => self.assembler.linearise(state, &mut self.matrix, &mut self.vector),
            None => self.assembler.system_into(&mut self.matrix, &mut self.vector),
        }
    }

    fn energy(&self, x: &Vector) -> Result<f64> {
        let mut image = x.zeros_like()?;
        self.matrix.apply(x, &mut image)?;
        image.dot(x)
    }

    /// Times the assembly, and compares its result with the problem's integrals for random unknowns.
    fn time(&mut self, bench: &Bench, metric: &str, random: &Vector, [energy, work]: [f64; 2]) -> Result<()> {
        let time = bench.median(|| self.run())?;
        let sign = if self.state.is_some() { -1.0 } else { 1.0 };
        bench.check("the energy of random unknowns", self.energy(random)?, energy, [1e-11, 1e-4])?;
        bench.check("the work on random unknowns", sign * self.vector.dot(random)?, work, [1e-11, 1e-4])?;
        bench.report_with(metric, time, Some(&self.assembler.plans()?[0].to_string()));
        Ok(())
    }
}

fn measure(bench: &Bench, mesh: &Mesh, pose: impl Fn() -> Result<Problem>) -> Result<()> {
    let (device, free) = (&bench.device, bench.device.free_bytes());
    let set_up = || {
        let problem = pose()?;
        let assembly = Assembly::new(Assembler::unconstrained(&problem.form)?)?;
        Ok((problem, assembly))
    };
    // The CPU's set-up is the median of three from nothing, as that of the peers is.
    let spare = if device.kind() == BackendKind::Cpu { 2 } else { 0 };
    let mut times = (0..spare).map(|_| Ok(bench.once(set_up)?.1)).collect::<Result<Vec<_>>>()?;
    let ((problem, mut assembly), last) = bench.once(set_up)?;
    times.push(last);
    let compile = times[0][1];
    times.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let setup = times[spare / 2][0];
    // The driver may hold more than the arrays do.
    let held = free.zip(device.free_bytes()).filter(|_| device.kind() != BackendKind::Cpu);
    let peak = device.counters().peak_bytes.max(held.map_or(0, |(before, after)| before.saturating_sub(after)));

    let (dofs, entries) = (problem.space.dofs(), assembly.matrix.entries());
    let mut x = problem.space.zeros()?;
    if device.precision() == Precision::F64 {
        (problem.stretch)(&problem.space, &mut x)?;
        let is_unit_grid = bench.options.mesh.is_none() && !bench.case.starts_with("gmsh");
        let energy = problem.stiffness * if is_unit_grid { 1.0 } else { mesh.measure() };
        bench.check("the energy of a stretch", assembly.energy(&x)?, energy, [1e-8; 2])?;
    }
    x.copy_from_host(&noise(dofs).iter().map(|value| value + 0.5).collect::<Vec<_>>())?;
    let expected = [problem.energy.integrate(&x)?, problem.work.integrate(&x)?];
    assembly.time(bench, "assemble_ms", &x, expected)?;
    drop(assembly);

    let reals = entries + dofs + mesh.nodes().len() * mesh.space_dimension();
    let corners: usize = mesh.blocks().iter().map(|block| block.connectivity().len()).sum();
    bench.report("floor_ms", bench.floor(reals * device.precision().bytes() + 4 * corners)?);
    bench.report("setup_ms", setup);
    bench.report("compile_ms", compile);
    bench.report("peak_bytes", peak as f64);
    bench.report("entries", entries as f64);
    if bench.options.tune {
        Assembly::new(Assembler::unconstrained(&problem.form)?.tuned()?)?.time(bench, "tuned_ms", &x, expected)?;
    }
    for &plan in &bench.options.plans {
        match Assembly::new(Assembler::unconstrained(&problem.form)?.with_plan(plan)) {
            Ok(mut assembly) => assembly.time(bench, "assemble_ms", &x, expected)?,
            Err(error) => eprintln!("{}: the plan \"{plan}\" does not run: {error}", bench.case),
        }
    }
    Ok(())
}
