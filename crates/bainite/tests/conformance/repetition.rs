//! Assembling again gives the same bits, and costs no memory, no transfer and no compilation.

use bainite::device::{Counters, open_cpu};
use bainite::kernels::{Advection, Convection, Diffusion, Force, NeoHookean, Source, Stokes};
use bainite::prelude::*;
use bainite_testing::fresh_devices;

use crate::problems::{scalar_space, vector_space};
use crate::support::{assert_close, irregular, noise};

fn bits(matrix: &Matrix, vector: &Vector) -> Result<Vec<u64>> {
    Ok(matrix.to_host()?.values().iter().chain(&vector.to_host()?).map(|value| value.to_bits()).collect())
}

fn costs(counters: Counters) -> [u64; 4] {
    [counters.allocations, counters.uploads, counters.downloads, counters.compilations]
}

/// Transport with a term on the boundary, free or with fixed values and a tie.
fn transport(device: &Device, divisions: usize, is_constrained: bool) -> Result<Assembler> {
    let (space, u) = scalar_space(device, &irregular(Shape::Quadrilateral, divisions, 1), Lagrange(2))?;
    let form = Form::new(&space)
        .on_cells((Diffusion::new(u, Parameter::new(2.0)), Advection::new(u, [1.0, 0.5]), Source::new(u, 1.0)))
        .on_facet_set("right", Convection::new(u, 3.0, 20.0));
    let mut constraints = Constraints::new(&space);
    if is_constrained {
        constraints = constraints.fix(u, "left", 1.0)?.periodic(u, "bottom", "top", [0.0, 1.0])?;
    }
    Assembler::new(&form, &constraints)
}

#[test]
fn a_hundred_assemblies_give_the_same_bits_and_move_nothing() -> Result<()> {
    for device in fresh_devices() {
        for is_constrained in [false, true] {
            let mut assembler = transport(&device, 12, is_constrained)?;
            let (mut matrix, mut load) = assembler.system()?;
            let first = bits(&matrix, &load)?;
            for round in 0..100 {
                let before = costs(device.counters());
                assembler.system_into(&mut matrix, &mut load)?;
                assert_eq!(costs(device.counters()), before, "round {round} on {device}");
                assert!(bits(&matrix, &load)? == first, "round {round} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Result<()> {
    let results = |threads: usize| -> Result<Vec<u64>> {
        let (device, mut all) = (open_cpu(Precision::F64, threads)?, Vec::new());
        for is_constrained in [false, true] {
            let (matrix, load) = transport(&device, 60, is_constrained)?.system()?;
            all.extend(bits(&matrix, &load)?);
        }
        let (space, u) = vector_space(&device, &irregular(Shape::Hexahedron, 12, 2), Lagrange(1))?;
        let (rubber, mut state) = (NeoHookean::new(u, 1.0, 0.3), Vector::from_host(&device, &noise(space.dofs(), 3))?);
        state.scale(2e-3)?;
        let form = Form::new(&space).on_cells(rubber.clone()).on_boundary(Force::new(u, [1.0, 2.0, 3.0]));
        let mut assembler = Assembler::unconstrained(&form)?;
        let (mut matrix, mut residual) = (assembler.matrix()?, assembler.vector()?);
        assembler.linearise(&state, &mut matrix, &mut residual)?;
        all.extend(bits(&matrix, &residual)?);
        all.push(Form::new(&space).on_cells(|p: &Point| rubber.energy(p)).integrate(&state)?.to_bits());
        assert!(all.iter().all(|&value| f64::from_bits(value).is_finite()));
        Ok(all)
    };
    assert!(results(1)? == results(3)?);
    Ok(())
}

#[test]
fn neither_the_ranges_nor_the_old_values_change_a_bit() -> Result<()> {
    let (device, factor) = (open_cpu(Precision::F64, 2)?, Parameter::new(1.0));
    let mut builder = Space::builder(&irregular(Shape::Tetrahedron, 4, 1));
    let (_unused, u, p) =
        (builder.scalar("t", Lagrange(1)), builder.vector("u", Lagrange(2)), builder.scalar("p", Lagrange(1)));
    let space = builder.build(&device)?;
    let form = Form::new(&space).on_cells((Stokes::new(u, p, factor.clone()), Source::new(p, factor.clone())));
    // The tied rows have entries that no cell adds to.
    let ties = Constraints::new(&space).tie(space.dofs() / 2, &[(space.dofs() - 1, 1.0)], 0.0)?;
    let results = |plan: &str| -> Result<Vec<u64>> {
        let mut assembler = Assembler::new(&form, &ties)?.with_plan(plan.parse()?);
        let (mut matrix, mut load) = assembler.system()?;
        let first = bits(&matrix, &load)?;
        for value in [f64::NAN, 1.0] {
            factor.set(value);
            // An assembly may refuse what is not a number, but only after it has written that.
            assert!(assembler.system_into(&mut matrix, &mut load).is_ok() || value.is_nan());
        }
        assert!(bits(&matrix, &load)? == first, "{plan}");
        Ok(first)
    };
    let whole = results("ranges rows=1000000")?;
    for plan in ["ranges rows=1", "ranges rows=100 threads=8", "ranges rows=500 threads=64"] {
        assert!(results(plan)? == whole, "{plan}");
    }
    Ok(())
}

#[test]
fn new_inputs_and_moved_nodes_need_no_compilation() -> Result<()> {
    for device in fresh_devices() {
        let mesh = irregular(Shape::Triangle, 4, 1);
        let ((space, u), cells) = (scalar_space(&device, &mesh, Lagrange(1))?, mesh.cell_count());
        let (factor, by_cell) = (Parameter::new(1.0), CellData::new(&space, 1, &vec![1.0; cells])?);
        let by_point = PointData::new(&space, 1, Rule::Degree(2))?;
        let point_values = |value: f64| vec![value; cells * by_point.points_per_cell()];
        by_point.set(&point_values(1.0))?;
        let mut known_values = Vector::from_host(&device, &vec![1.0; space.dofs()])?;
        let known = KnownField::new(&space, u, &known_values)?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let density = p.get(&factor) * p.get(&by_cell) * p.get(&by_point) * p.known(&known).value();
            density * (1.0 + p.time()) * (p.unknown(u).value() - 1.0) * p.test(u).value()
        });
        let mut assembler = Assembler::unconstrained(&form)?;
        let (mut matrix, mut load) = assembler.system()?;
        known_values.copy_from_host(&vec![11.0; space.dofs()])?;
        let (compilations, mut mass) = (device.counters().compilations, 1.0);
        let stretched: Vec<_> = mesh.nodes().iter().map(|&[x, y, z]| [13.0 * x + y, y, z]).collect();
        for change in [2, 3, 5, 7, 11, 13] {
            match change {
                2 => factor.set(2.0),
                3 => by_cell.set(&vec![3.0; cells])?,
                5 => by_point.set(&point_values(5.0))?,
                7 => assembler.set_time(6.0)?,
                11 => known.set(&known_values)?,
                _ => space.move_nodes(&stretched)?,
            }
            mass *= f64::from(change);
            assembler.system_into(&mut matrix, &mut load)?;
            let sums = [matrix.to_host()?.values().iter().sum(), load.to_host()?.iter().sum()];
            assert_close(&sums, &[mass; 2], 1e-13, format_args!("change {change} on {device}"));
            assert_eq!(device.counters().compilations, compilations, "change {change} on {device}");
        }
    }
    Ok(())
}
