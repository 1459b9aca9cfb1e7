//! The product of a matrix that is spread over ranks, with each way of exchanging its ghosts.
//!
//! The first rank owns the inside of a cube, and the others its surface. Processes on one card take turns, which no
//! run with a card for each rank does. So while the first rank is timed, the others only answer its messages.
//! Without `mpirun` there are two ranks, which are threads.
//!
//! For each way: `_ms` is the product, `_bare` the milliseconds of its exchange alone, `_hid` the share of those that
//! the product hides, `_t_ms` the transposed product, and `_all` the product while all ranks use the card.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use bainite::prelude::*;
use bainite_backend::Transfer;
use bainite_ranks::{Communicator, Message, Ranks, on_thread_ranks};
use bainite_sparse::{Distribution, Halo, Split};

use crate::bench::{Bench, Case, failure, noise};

pub const CASES: [Case; 2] = [
    Case { name: "exchange-heat", run: |bench| run(bench, Shape::Tetrahedron, [150, 40], heat) },
    Case { name: "exchange-elastic", run: |bench| run(bench, Shape::Hexahedron, [100, 24], solid) },
];

const TRANSFERS: [(&str, Transfer); 3] =
    [("blocking", Transfer::Blocking), ("pinned", Transfer::Pinned), ("mapped", Transfer::Mapped)];

/// The whole matrix, and a vector that is 1 at the unknowns on the surface.
type Problem = fn(&Device, &Mesh) -> Result<(Matrix, Vector)>;

fn on_surface(form: &Form, surface: &Constraints) -> Result<(Matrix, Vector)> {
    let (matrix, mut marks) = Assembler::unconstrained(form)?.system()?;
    Assembler::new(form, surface)?.impose(&mut marks)?;
    Ok((matrix, marks))
}

fn heat(device: &Device, mesh: &Mesh) -> Result<(Matrix, Vector)> {
    let mut space = Space::builder(mesh);
    let (u, space) = (space.scalar("temperature", Lagrange(1)), space.build(device)?);
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
    on_surface(&form, &Constraints::new(&space).fix_boundary(u, 1.0)?)
}

fn solid(device: &Device, mesh: &Mesh) -> Result<(Matrix, Vector)> {
    let mut space = Space::builder(mesh);
    let (u, space) = (space.vector("displacement", Lagrange(1)), space.build(device)?);
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().sym().ddot(p.test(u).grad()));
    on_surface(&form, &Constraints::new(&space).fix_boundary(u, 1.0)?)
}

/// Ranks that can repeat their last exchange from host memory alone.
struct Recorder {
    ranks: Ranks,
    last: Mutex<Recording>,
}

#[derive(Default)]
struct Recording {
    is_wanted: bool,
    buffers: [Vec<u8>; 2],
    messages: [Vec<Message>; 2],
}

impl Communicator for Recorder {
    fn rank(&self) -> usize {
        self.ranks.rank()
    }

    fn size(&self) -> usize {
        self.ranks.size()
    }

    fn exchange(
        &self,
        outgoing: &[u8],
        sends: &[Message],
        incoming: &mut [u8],
        receives: &[Message],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::take(&mut last.is_wanted) {
            let with_first =
                |messages: &[Message]| messages.iter().filter(|message| message.rank == 0).cloned().collect();
            (last.buffers, last.messages) = ([outgoing.to_vec(), incoming.to_vec()], [sends, receives].map(with_first));
        }
        self.ranks.exchange(outgoing, sends, incoming, receives, meanwhile)
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        self.ranks.all_gather(own, all)
    }
}

/// What the other ranks do while the first is timed.
#[derive(Clone, Copy, PartialEq)]
enum Others {
    Answer,
    Work,
}

impl Recorder {
    /// The first rank's milliseconds for `work`, which has at most one exchange, in batches as a solver runs it.
    fn time(&self, device: &Device, others: Others, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let (batches, runs) = if device.kind() == BackendKind::Cpu { (5, 4) } else { (11, 20) };
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        work()?;
        *last() = Recording { is_wanted: self.rank() > 0, ..Recording::default() };
        work()?;
        let Recording { buffers: [outgoing, mut incoming], messages: [sends, receives], .. } =
            std::mem::take(&mut *last());
        let mut times = Vec::new();
        for _ in 0..batches {
            device.sync()?;
            self.ranks.any(false)?;
            let start = Instant::now();
            for _ in 0..runs {
                match self.rank() == 0 || others == Others::Work {
                    true => work()?,
                    false => self.ranks.exchange(&outgoing, &sends, &mut incoming, &receives, &mut || {})?,
                }
            }
            device.sync()?;
            times.push(start.elapsed().as_secs_f64() * 1e3 / f64::from(runs));
        }
        times.sort_by(f64::total_cmp);
        Ok(times[batches / 2])
    }
}

/// The split of a matrix among the ranks, an argument, and its product with the whole matrix.
fn spread(ranks: &Ranks, whole: &Matrix, marks: &Vector) -> Result<(Split, [Vector; 2])> {
    let (device, len, block) = (whole.device(), whole.rows(), whole.pattern().blocks()[0]);
    let owner =
        |(row, mark): (usize, f64)| if mark == 0.0 { 0 } else { 1 + row / block * block * (ranks.size() - 1) / len };
    let owners = Vec::from_iter(marks.to_host()?.into_iter().enumerate().map(owner));
    let rows = Distribution::new(device, ranks, owners.iter().filter(|&&owner| owner == ranks.rank()).count())?;
    let mut numbers = Vec::from_iter((0..ranks.size()).map(|rank| rows.range_of(rank)));
    let halo = Halo::from_globals(rows, &Vec::from_iter(owners.into_iter().filter_map(|owner| numbers[owner].next())))?;
    let (argument, mut image) = (Vector::from_host(device, &noise(len))?, marks.zeros_like()?);
    whole.multiply(&argument, &mut image)?;
    let [mut x, mut exact] = [halo.zeros()?, halo.zeros()?];
    halo.restrict(argument.values(), &mut x).and(halo.restrict(image.values(), &mut exact))?;
    Ok((Split::new(whole.pattern(), whole.layout(), &halo, &halo)?, [x, exact]))
}

fn measure(bench: &Bench, ranks: Ranks, (whole, marks): (Matrix, Vector)) -> Result<()> {
    let (device, recorder) = (&bench.device, Arc::new(Recorder { ranks, last: Mutex::default() }));
    let report = |metric: &str, value: f64| {
        if recorder.rank() == 0 {
            bench.report(metric, value);
        }
    };
    let (split, [x, exact]) = spread(&(recorder.clone() as Ranks), &whole, &marks)?;
    let (mut matrix, mut y) = (split.zeros()?, x.zeros_like()?);
    split.copy(&whole, &mut matrix)?;
    let (owned, off_rank) = (matrix.owned_block(), matrix.off_rank().expect("a split gives a distributed matrix"));
    let [own_x, mut own_y] = [&x, &y].map(|vector| Vector::from_values(vector.values().clone()));
    let alone = recorder.time(device, Others::Answer, || owned.multiply(&own_x, &mut own_y))?;
    report("owned", owned.rows() as f64);
    report("ghosts", off_rank.block().columns() as f64);
    report("owned_ms", alone);
    report("owned_t_ms", recorder.time(device, Others::Answer, || owned.multiply_transposed(&own_x, &mut own_y))?);
    for (name, transfer) in TRANSFERS {
        let matrix = off_rank.rebuilt(matrix.owned_block(), transfer)?;
        let off_rank = matrix.off_rank().expect("it is rebuilt with one");
        let exchange = recorder.time(device, Others::Answer, || off_rank.ghosts_of(&x).map(drop))?;
        // The matrix is symmetric, so both products have the same result.
        let mut time = |multiply: fn(&Matrix, &Vector, &mut Vector) -> Result<()>, others: Others| {
            let time = recorder.time(device, others, || multiply(&matrix, &x, &mut y))?;
            multiply(&matrix, &x, &mut y).and(y.add_scaled(-1.0, &exact))?;
            let error = y.norm()? / exact.norm()?;
            let is_right = error <= 100.0 * device.precision().epsilon();
            if is_right { Ok(time) } else { Err(failure(format!("the {name} product is wrong by {error:e}"))) }
        };
        let product = time(Matrix::multiply, Others::Answer)?;
        report(&format!("{name}_ms"), product);
        report(&format!("{name}_bare"), exchange);
        report(&format!("{name}_hid"), 1.0 - (product - alone) / exchange);
        report(&format!("{name}_t_ms"), time(Matrix::multiply_transposed, Others::Answer)?);
        report(&format!("{name}_all"), time(Matrix::multiply, Others::Work)?);
    }
    Ok(())
}

/// The processes of `mpirun`, if there are several.
fn processes() -> Result<Option<Ranks>> {
    #[cfg(feature = "mpi")]
    return Ok(Some(bainite_mpi::Process::start()?.ranks()).filter(|ranks| ranks.size() > 1));
    #[cfg(not(feature = "mpi"))]
    Ok(None)
}

fn run(bench: &mut Bench, shape: Shape, [on_gpu, on_cpu]: [usize; 2], problem: Problem) -> Result<()> {
    let Bench { case, options, ref device, .. } = *bench;
    let size = options.size.unwrap_or(if device.kind() == BackendKind::Cpu { on_cpu } else { on_gpu });
    let (mesh, precision) = (Grid::new(shape, size).build()?, device.precision());
    if let Some(ranks) = processes()? {
        return measure(bench, ranks, problem(device, &mesh)?);
    }
    let on_thread = |ranks| {
        let bench = Bench { case, device: crate::open(options, precision)?, options, mesh: &mut None };
        measure(&bench, ranks, problem(&bench.device, &mesh)?)
    };
    on_thread_ranks(2, on_thread).map(drop)
}
