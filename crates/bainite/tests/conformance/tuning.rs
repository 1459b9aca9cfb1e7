//! The tuner and its cache, and the estimate of memory.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use bainite::prelude::*;
use bainite::space::Family;
use bainite::{Error, ErrorKind};
use bainite_assembly::tune_in;
use bainite_backend::tuning::{Tunable, tune};
use bainite_testing::{devices, fresh_devices};

use crate::support::{assert_close, irregular};

/// Work that sleeps longer the further its plan is from 4, and whose plans from `too_large` do not fit.
struct Sleeper {
    too_large: u32,
    prepared: RefCell<Vec<u32>>,
}

impl Tunable for Sleeper {
    type Plan = u32;
    type Ready = u32;

    fn first(&self) -> u32 {
        1
    }

    fn rivals(&self, round: usize, best: &u32, _: &u32) -> Option<Vec<u32>> {
        (round < 3).then(|| vec![best / 2, best * 2])
    }

    fn prepare(&self, &plan: &u32) -> Result<u32> {
        self.prepared.borrow_mut().push(plan);
        if plan == 0 || plan >= self.too_large { Err(Error::new(ErrorKind::TooLarge, "too large")) } else { Ok(plan) }
    }

    fn run(&self, plan: &mut u32) -> Result<()> {
        std::thread::sleep(Duration::from_millis(60) * plan.ilog2().abs_diff(2));
        Ok(())
    }
}

#[test]
fn a_search_runs_again_only_if_its_entry_is_absent_damaged_or_stale() -> Result<()> {
    let (device, folder) = (&devices()[0], tempfile::tempdir().unwrap());
    let search = |problem: &str, too_large: u32| {
        let work = Sleeper { too_large, prepared: RefCell::default() };
        let (plan, _) = tune(device, Some(folder.path()), problem, &work).unwrap();
        (plan, work.prepared.into_inner())
    };
    assert_eq!(search("a", 8), (4, vec![1, 0, 2, 4, 8]));
    assert_eq!(search("a", 8), (4, vec![4]));
    let file = std::fs::read_dir(folder.path().join("plans")).unwrap().next().unwrap().unwrap().path();
    let mut content = std::fs::read(&file).unwrap();
    *content.last_mut().unwrap() = b'2';
    std::fs::write(&file, content).unwrap();
    assert_eq!(search("a", 8), (4, vec![1, 0, 2, 4, 8]));
    assert_eq!(search("a", 2), (1, vec![4, 1, 0, 2]));
    assert_eq!(search("b", 2), (1, vec![1, 0, 2]));
    Ok(())
}

#[test]
fn a_tuned_assembler_gives_the_same_system_and_its_plan_pins_the_bits() -> Result<()> {
    let (mesh, folder) = (irregular(Shape::Triangle, 12, 1), tempfile::tempdir().unwrap());
    let entries = |folder: &Path| std::fs::read_dir(folder.join("plans")).map_or(0, Iterator::count);
    for device in fresh_devices() {
        let mut builder = Space::builder(&mesh);
        let field = builder.scalar("u", Lagrange(1));
        let space = builder.build(&device)?;
        let heat = |p: &Point| p.unknown(field).grad().dot(p.test(field).grad()) - p.test(field).value();
        let (form, walls) = (Form::new(&space).on_cells(heat), Constraints::new(&space).fix(field, "left", 1.0)?);
        let system = |mut assembler: Assembler| -> Result<_> {
            let (a, b) = assembler.system()?;
            Ok(([a.to_host()?.values(), &b.to_host()?].concat(), assembler.plan()))
        };
        let (untuned, before) = (|| Assembler::new(&form, &walls), entries(folder.path()));
        let launches = || device.counters().launches;
        let (tuned, plan) = system(tune_in(untuned()?, Some(folder.path()))?)?;
        let searched = launches();
        assert_eq!(system(tune_in(untuned()?, Some(folder.path()))?)?, (tuned.clone(), plan));
        assert!(launches() - searched < searched / 2, "{device} searches twice");
        assert_eq!(entries(folder.path()), before + 1);
        assert_eq!(system(untuned()?.with_plan(plan.to_string().parse()?))?.0, tuned);
        assert_close(&tuned, &system(untuned()?)?.0, 1e-13, &device);
    }
    Ok(())
}

#[test]
fn the_estimate_of_memory_is_within_a_factor_of_two() -> Result<()> {
    let cases: [(Shape, usize, Family, bool); 4] = [
        (Shape::Quadrilateral, 100, Lagrange(2), false),
        (Shape::Tetrahedron, 20, Lagrange(1), false),
        (Shape::Tetrahedron, 10, Lagrange(2), false),
        (Shape::Hexahedron, 12, Lagrange(1), true),
    ];
    for (shape, size, family, is_vector) in cases {
        let mesh = Grid::new(shape, size).build()?;
        for device in fresh_devices() {
            let mut builder = Space::builder(&mesh);
            let (vector, scalar) =
                (is_vector.then(|| builder.vector("u", family)), (!is_vector).then(|| builder.scalar("u", family)));
            let estimate = builder.estimate(device.precision())?;
            let space = builder.build(&device)?;
            let form = Form::new(&space).on_cells(|p: &Point| match (vector, scalar) {
                (Some(u), _) => p.unknown(u).grad().sym().ddot(p.test(u).grad()),
                (_, u) => p.unknown(u.unwrap()).grad().dot(p.test(u.unwrap()).grad()),
            });
            let (matrix, _) = Assembler::unconstrained(&form)?.system()?;
            let what = format!("{family} on {shape:?}, {device}");
            let tolerance = if mesh.nodes().len() <= 4096 { 0.0 } else { 0.03 };
            assert_close(&[estimate.dofs as f64], &[space.dofs() as f64], tolerance, &what);
            assert_close(&[estimate.entries as f64], &[matrix.entries() as f64], tolerance, &what);
            let ratio = estimate.peak_bytes as f64 / device.counters().peak_bytes as f64;
            assert!((0.5..2.0).contains(&ratio), "{what}: the estimate is {ratio} times the peak");
        }
    }
    Ok(())
}

#[test]
fn a_linear_form_with_a_global_unknown_is_tuned() -> Result<()> {
    let mut builder = Space::builder(&irregular(Shape::Triangle, 3, 1));
    let (t, mean) = (builder.scalar("t", Lagrange(1)), builder.global("mean"));
    let form = Form::new(&builder.build(&devices()[0])?).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(t), p.test(t));
        u.grad().dot(v.grad()) + (p.unknown(mean).value() - 1.0) * v.value() + u.value() * p.test(mean).value()
    });
    let (matrix, load) = Assembler::unconstrained(&form)?.system()?;
    let tuned = tune_in(Assembler::unconstrained(&form)?, None)?.system()?;
    crate::support::assert_same_matrix(&tuned.0.to_host()?, &matrix.to_host()?, 1e-5, "the matrix");
    assert_close(&tuned.1.to_host()?, &load.to_host()?, 1e-5, "the load");
    Ok(())
}
