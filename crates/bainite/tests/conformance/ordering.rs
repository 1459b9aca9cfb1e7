//! The numbering follows from the mesh, whatever spaces are alive and whichever thread builds them.

use std::sync::Barrier;

use bainite::form::Quadrature;
use bainite::prelude::*;
use bainite_mesh::{distribute, partition_along_curve};
use bainite_ranks::on_thread_ranks;
use bainite_testing::{devices, fresh_devices};

use crate::problems::{scalar_space, value_of};
use crate::support::assert_close;

fn turn([x, y, z]: [f64; 3]) -> [f64; 3] {
    [-y, x, z]
}

fn points(device: &Device, mesh: &Mesh) -> Result<Vec<[f64; 3]>> {
    let (space, u) = scalar_space(device, mesh, Lagrange(1))?;
    space.dof_points(u)
}

#[test]
fn a_moved_mesh_keeps_its_numbering_after_its_space_is_dropped() -> Result<()> {
    let grid = || Grid::new(Shape::Quadrilateral, 6).build();
    for device in devices() {
        let (first, u) = scalar_space(&device, &grid()?, Lagrange(1))?;
        let expected: Vec<_> = first.dof_points(u)?.into_iter().map(turn).collect();
        first.move_nodes(&first.mesh().nodes().iter().copied().map(turn).collect::<Vec<_>>())?;
        let moved = first.mesh();
        assert_eq!(points(&device, &moved)?, expected, "{device}, beside the first space");
        drop(first);
        assert_eq!(points(&device, &moved)?, expected, "{device}, after it");
        // Another process would make the mesh anew, and perhaps move it in two steps.
        let anew = grid()?.mapped(|x| x.map(|x| 2.0 * x))?.with_nodes(moved.nodes())?;
        assert_eq!(points(&device, &anew)?, expected, "{device}, made anew");
    }
    Ok(())
}

#[test]
fn spaces_that_two_threads_build_join_in_one_form() -> Result<()> {
    for device in devices().into_iter().flat_map(|device| vec![device; 10]) {
        let (mesh, start) = (Grid::new(Shape::Triangle, 12).build()?, Barrier::new(2));
        let build = |order| {
            start.wait();
            scalar_space(&device, &mesh, Lagrange(order))
        };
        let (linear, quadratic) = std::thread::scope(|scope| {
            let other = scope.spawn(|| build(2));
            (build(1), other.join().unwrap())
        });
        let ((test, v), (trial, u)) = (linear?, quadratic?);
        let mass = Form::between(&test, &trial).on_cells(|p: &Point| p.unknown(u).value() * p.test(v).value());
        let (mut ones, mut areas) = (trial.zeros()?, test.zeros()?);
        ones.fill(1.0)?;
        Assembler::unconstrained(&mass)?.residual(&ones, &mut areas)?;
        assert_close(&[areas.sum()?], &[1.0], 1e-12, &device);
    }
    Ok(())
}

#[test]
fn a_mesh_holds_no_device_memory_after_its_last_space() -> Result<()> {
    for device in fresh_devices() {
        let used_by_a_space = |mesh: &Mesh| {
            let before = device.counters().bytes_in_use;
            scalar_space(&device, mesh, Lagrange(1)).map(|space| (device.counters().bytes_in_use - before, space))
        };
        let mesh = Grid::new(Shape::Triangle, 30).build()?;
        let (idle, moved) = (device.counters().bytes_in_use, mesh.mapped(turn)?);
        let (first, second) = (used_by_a_space(&mesh)?, used_by_a_space(&moved)?);
        assert!(2 * second.0 < first.0, "{device}: the second space shares the cells");
        drop((first, second));
        assert_eq!(device.counters().bytes_in_use, idle, "{device}");
    }
    Ok(())
}

#[test]
fn the_parts_of_a_moved_mesh_orient_their_cells_as_the_whole_does() -> Result<()> {
    let whole = Grid::new(Shape::Triangle, 5).build()?.mapped(|[x, y, _]| [-y, x, x * y])?;
    // This rule sees which vertex of a triangle comes first.
    let lopsided = Rule::Custom(vec![Quadrature::custom(Shape::Triangle, vec![[0.1, 0.2, 0.0]], vec![0.5])?]);
    let integral = |mesh: &Mesh| {
        let (space, _) = scalar_space(&fresh_devices()[0], mesh, Lagrange(1))?;
        value_of(&Form::new(&space).with_rule(lopsided.clone()).on_cells(|p: &Point| p.position()[1].exp()))
    };
    let part = |ranks| distribute(&ranks, || Ok((whole.clone(), partition_along_curve(&whole, 3))));
    assert_close(&on_thread_ranks(3, |ranks| integral(&part(ranks)?))?, &[integral(&whole)?; 3], 1e-13, "the integral");
    Ok(())
}
