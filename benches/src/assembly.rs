//! Assembly of a matrix and a vector into an existing pattern.

use bainite::kernels::J2Plasticity;
use bainite::prelude::*;
use bainite::solve::Operator;

use crate::bench::{Bench, Case, noise};

const LAMBDA: f64 = 15.0 / 26.0;
const MU: f64 = 5.0 / 13.0;

pub const CASES: [Case; 10] = [
    Case { name: "heat-q2", run: |bench| laplace(bench, Shape::Quadrilateral, [1000, 1000], 2, 5) },
    Case { name: "tet-p1", run: |bench| laplace(bench, Shape::Tetrahedron, [150, 64], 1, 1) },
    Case { name: "tet-p2", run: |bench| laplace(bench, Shape::Tetrahedron, [64, 32], 2, 2) },
    Case { name: "hex-elastic", run: |bench| solid(bench, [100, 40], Material::Linear) },
    Case { name: "hex-hyperelastic", run: |bench| solid(bench, [100, 40], Material::NeoHookean) },
    Case { name: "hex-plastic", run: plastic },
    Case {
        name: "tet-p2-elastic",
        run: |bench| bench.bracket().and_then(|mesh| solid_on(bench, &mesh, [2, 2], Material::Linear)),
    },
    Case { name: "hex-q3", run: |bench| laplace(bench, Shape::Hexahedron, [30, 12], 3, 7) },
    Case { name: "gmsh-tet-p2", run: |bench| bench.part().and_then(|mesh| laplace_on(bench, &mesh, 2, Some(2))) },
    Case { name: "hex-elastic-207", run: |bench| solid(bench, [207, 207], Material::Linear) },
];

/// What a mesh without a case is timed with.
pub const ANY_MESH: Case =
    Case { name: "mesh-p2", run: |bench| bench.part().and_then(|mesh| laplace_on(bench, &mesh, 2, None)) };

type Interpolation = dyn Fn(&Space, &mut Vector) -> Result<()>;

/// A problem, and two integrals that its matrix and vector must agree with.
pub struct Problem {
    pub space: Space,
    pub form: Form,
    /// For the unknowns x: xᵀKx, with K the tangent at zero.
    pub energy: Form,
    /// For the unknowns x: the load's work on them.
    pub work: Form,
    /// The field x, or (x, 0, 0), whose energy is the mesh's measure times `stiffness`.
    pub stretch: Box<Interpolation>,
    pub stiffness: f64,
    /// The multiple of that field at which a form that is not linear is assembled.
    pub strain: f64,
}

pub fn laplace(bench: &mut Bench, shape: Shape, sizes: [usize; 2], order: usize, degree: usize) -> Result<()> {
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
        Ok(Problem { space, form, energy, work, stretch, stiffness: 1.0, strain: 0.0 })
    })
}

#[derive(Clone, Copy)]
enum Material {
    Linear,
    NeoHookean,
}

fn solid(bench: &mut Bench, sizes: [usize; 2], material: Material) -> Result<()> {
    let mesh = bench.mesh(Shape::Hexahedron, sizes)?;
    solid_on(bench, &mesh, [1, 3], material)
}

fn stretch_of(displacement: Field<Vectorial>) -> Box<Interpolation> {
    Box::new(move |space, x| space.interpolate(displacement, |at: [f64; 3]| [at[0], 0.0, 0.0], x))
}

fn solid_on(bench: &Bench, mesh: &Mesh, [order, degree]: [usize; 2], material: Material) -> Result<()> {
    measure(bench, mesh, || {
        let (space, displacement) = Space::vector(mesh, "displacement", Lagrange(order), &bench.device)?;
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
        let empty = Form::new(&space).with_rule(Rule::Degree(degree));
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
        Ok(Problem {
            space,
            form,
            energy,
            work,
            stretch: stretch_of(displacement),
            stiffness: LAMBDA + 2.0 * MU,
            strain: 0.0,
        })
    })
}

/// Von Mises plasticity, at a strain along x that makes every point yield. Its stress and tangent have closed forms.
fn plastic(bench: &mut Bench) -> Result<()> {
    let (strain, yield_stress, slope, bulk) = (0.01, 0.002, 0.05, LAMBDA + 2.0 / 3.0 * MU);
    let trial = 2.0 * MU * strain;
    let kept = 1.0 - 3.0 * MU * (1.0 - yield_stress / trial) / (3.0 * MU + slope);
    let along_flow = slope / (3.0 * MU + slope);
    let mesh = bench.mesh(Shape::Hexahedron, [100, 40])?;
    measure(bench, &mesh, || {
        let (space, u) = Space::vector(&mesh, "displacement", Lagrange(1), &bench.device)?;
        let metal = J2Plasticity::new(&space, u, Rule::Degree(3), 1.0, 0.3, yield_stress)?.with_linear_hardening(slope);
        let empty = Form::new(&space).with_rule(Rule::Degree(3));
        let energy = empty.clone().on_cells(|p: &Point| {
            let strain = p.unknown(u).grad().sym();
            let (volume, shear) = (strain.trace(), strain.dev());
            bulk * volume * volume
                + 2.0 * MU * (kept * shear.ddot(shear) + (along_flow - kept) * 1.5 * shear[(0, 0)].powi(2))
        });
        let work = empty.clone().on_cells(|p: &Point| {
            let gradient = p.unknown(u).grad();
            -strain * (bulk * gradient.trace() + 2.0 * MU * kept * gradient.dev()[(0, 0)])
        });
        let stiffness = bulk + 4.0 / 3.0 * MU * along_flow;
        Ok(Problem { form: empty.on_cells(metal), space, energy, work, stretch: stretch_of(u), stiffness, strain })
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
    fn new(problem: &Problem, mut assembler: Assembler) -> Result<Assembly> {
        let mut state = (!assembler.is_linear()).then(|| assembler.vector()).transpose()?;
        if let Some(state) = state.as_mut().filter(|_| problem.strain != 0.0) {
            (problem.stretch)(&problem.space, state)?;
            state.scale(problem.strain)?;
        }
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
        bench.report_with(metric, time, Some(("plan", &self.assembler.plans()?[0].to_string())));
        Ok(())
    }
}

pub fn measure(bench: &Bench, mesh: &Mesh, pose: impl Fn() -> Result<Problem>) -> Result<()> {
    let (device, free) = (&bench.device, bench.device.free_bytes());
    let set_up = || {
        let problem = pose()?;
        let assembly = Assembly::new(&problem, Assembler::unconstrained(&problem.form)?)?;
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
        let energy = problem.stiffness * mesh.measure();
        // No rule here is exact for the volume of a curved cell.
        bench.check(
            "the energy of a stretch",
            assembly.energy(&x)?,
            energy,
            [if mesh.blocks().iter().all(|block| block.cell_type().order() == 1) { 1e-8 } else { 1e-5 }; 2],
        )?;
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
        Assembly::new(&problem, Assembler::unconstrained(&problem.form)?.tuned()?)?
            .time(bench, "tuned_ms", &x, expected)?;
    }
    for &plan in &bench.options.plans {
        match Assembly::new(&problem, Assembler::unconstrained(&problem.form)?.with_plan(plan)) {
            Ok(mut assembly) => assembly.time(bench, "assemble_ms", &x, expected)?,
            Err(error) => eprintln!("{}: the plan \"{plan}\" does not run: {error}", bench.case),
        }
    }
    Ok(())
}
