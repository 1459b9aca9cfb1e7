//! Laws of the user's own, parameters, and the far field.

use std::f64::consts::PI;

use bainite_assembly::Parameter;
use bainite_dg::{Acoustics, Advection, Coefficient, Euler, Law, Simulation, State};
use bainite_element::Shape::Triangle;
use bainite_kernel::{Expr, Vec3};
use bainite_mesh::{Grid, Mesh};
use bainite_testing::fresh_devices;

use crate::exact::*;

/// A channel from x = −1 to 1, with the halves "near" and "far".
fn channel() -> Mesh {
    let mesh = Grid::with_divisions(Triangle, [16, 1]).spanning([-1.0, 0.0], [1.0, 0.125]).build().unwrap();
    mesh.with_cells_where("near", |x| x[0] < 0.0).unwrap().with_cells_where("far", |x| x[0] > 0.0).unwrap()
}

fn pulse(x: Expr) -> Expr {
    (-50.0 * x * x).exp()
}

/// Sound with the default numerical flux.
struct PlainSound(Acoustics);

impl Law for PlainSound {
    fn components(&self, dimension: usize) -> Vec<String> {
        self.0.components(dimension)
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        self.0.flux(state, direction)
    }

    fn wave_speed(&self, state: &State) -> Expr {
        self.0.wave_speed(state)
    }

    fn coefficients(&self) -> Vec<Coefficient> {
        self.0.coefficients()
    }

    fn capacities(&self, state: &State) -> Vec<Expr> {
        self.0.capacities(state)
    }
}

#[test]
fn the_default_flux_keeps_the_stable_step_between_unlike_materials() {
    let material = |far| Coefficient::by_set(&[("near", 1.0), ("far", far)]);
    let builder = periodic(&channel(), PlainSound(Acoustics::new(material(1600.0), material(2.0))), 4);
    let mut simulation = start(builder, &main_device(), |x, _| vec![pulse(x[0] + 0.5), pulse(x[0] + 0.5), Expr::ZERO]);
    simulation.advance_to(0.7).unwrap();
    let peaks = simulation.probe("pressure", &[[-0.2, 0.05, 0.0], [0.4, 0.05, 0.0]]).unwrap();
    assert!(gap(&peaks, &[3199.0 / 3201.0, 6400.0 / 3201.0]) < 3e-3, "{peaks:?}");
}

type NumericalFlux = fn(Expr, Expr, Vec3) -> Expr;

/// Burgers' equation along x, with some slip.
struct Burgers(fn(Vec3) -> Expr, NumericalFlux);

fn rusanov(u: Expr, v: Expr, normal: Vec3) -> Expr {
    0.25 * (u * u + v * v) * normal[0] + 0.5 * u.abs().max(v.abs()) * (u - v)
}

impl Law for Burgers {
    fn components(&self, _: usize) -> Vec<String> {
        vec!["u".into()]
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        vec![0.5 * state[0] * state[0] * self.0(direction)]
    }

    fn wave_speed(&self, state: &State) -> Expr {
        state[0].abs()
    }

    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        vec![self.1(inner[0], outer[0], normal)]
    }
}

#[test]
fn fluxes_that_break_the_rules_are_refused() {
    let refuses = |law: Burgers, words| assert_says(periodic(&channel(), law, 1).build(&main_device()), words);
    refuses(Burgers(|direction| direction[0] / direction.norm(), rusanov), "not linear in the direction");
    refuses(Burgers(|direction| direction[0], |u, _, normal| 0.5 * u * u * normal[0]), "more than its sign");
    refuses(Burgers(|direction| direction[0], |u, v, normal| 2.0 * rusanov(u, v, normal)), "between equal states");
}

#[test]
fn a_nonlinear_flux_is_dealiased_unasked() {
    // The flux has the degree 2, so order 1 holds this solution only with one degree more.
    let exact: Exact = |x, time| vec![(x[0] + 2.0) / (1.0 + time)];
    let builder = || open(&channel(), Burgers(|direction| direction[0], rusanov), 1, exact);
    let [unasked, aliased] = [builder(), builder().dealiased(false)].map(|builder| error_at(0.1, builder, exact));
    assert!(unasked < 1e-6 && aliased > 1e-4, "{unasked} {aliased}");
}

#[test]
fn an_inflow_that_outruns_the_step_is_reported() {
    let builder = open(&channel(), Burgers(|direction| direction[0], rusanov), 1, |_, _| vec![Expr::ONE]);
    let mut simulation = start(builder, &main_device(), |_, _| vec![Expr::from(1e-3)]);
    assert_says(simulation.advance_to(0.1), "take smaller steps");
}

#[test]
fn the_step_follows_a_flow_that_turns_round() {
    let exact: Exact = |x, time| vec![(PI * x[0] - (PI * time).sin()).sin()];
    let law = Advection::varying(|state| Vec3::new((PI * state.time()).cos(), Expr::ZERO, Expr::ZERO));
    let mut simulation = start(periodic(&channel(), law, 3), &main_device(), exact);
    // The speed is nearly zero at the second start.
    [0.5001, 1.0].into_iter().for_each(|end| _ = simulation.advance_to(end).unwrap());
    assert!(error(&simulation, exact) < 1e-5, "{}", error(&simulation, exact));
}

#[test]
fn parameters_change_a_run_without_compiling() {
    for device in fresh_devices() {
        let values = bainite_sparse::Vector::from_host(&device, &[1.0, 0.0]).unwrap();
        let (in_a_vector, gain) = (bainite_space::Parameters::from_vector(values).unwrap(), Parameter::new(0.0));
        let [speed, inflow] = [0, 1].map(|k| in_a_vector.as_slice()[k].clone());
        let (own_speed, own_gain, own_inflow) = (speed.clone(), gain.clone(), inflow.clone());
        let law = Advection::varying(move |state| Vec3::new(state.get(&own_speed), Expr::ZERO, Expr::ZERO));
        let builder = Simulation::builder(&channel(), law, 1).periodic("bottom", "top").absorbing("right");
        let builder = builder.boundary("left", move |state, _| vec![state.get(&own_inflow)]);
        let mut simulation = builder.source(move |state| vec![state.get(&own_gain)]).build(&device).unwrap();
        let (step, compiled) = (simulation.stable_step().unwrap(), device.counters().compilations);
        speed.set(2.0);
        inflow.set(3.0);
        assert_eq!(simulation.stable_step(), Ok(step / 2.0));
        simulation.advance_to(0.05).unwrap();
        speed.set(0.0);
        gain.set(5.0);
        simulation.step(0.1).unwrap();
        assert_eq!(device.counters().compilations, compiled);
        assert_eq!(simulation.component(&simulation.components()[0]).unwrap().time(), Some(simulation.time()));
        let total = simulation.integrate(|state| state[0] * state.get(&gain)).unwrap();
        assert!((total - 5.0 * 0.125 * (2.0 * 3.0 * 0.05 + 2.0 * 5.0 * 0.1)).abs() < 1e-12, "{total} on {device}");
    }

    let density = Parameter::new(1.0);
    let builder = walled(&channel(), Acoustics::new(&density, 1.0), 1);
    let simulation = start(builder, &main_device(), |_, _| [0.0, 2.0, 0.0].map(Expr::from).to_vec());
    density.set(3.0);
    assert!((simulation.energy().unwrap() - 1.5).abs() < 1e-13);
    density.set(-3.0);
    assert_says(simulation.check(), "not positive");
}

#[test]
fn sound_heat_and_shear_leave_through_the_far_field() {
    for (speed, end) in [(0.6, 3.6), (-1.7, 2.1)] {
        let gas = Euler::new(1.4).with_far_field(1.4, [speed, 0.1, 0.0], 1.0);
        let builder = Simulation::builder(&channel(), gas.clone(), 3).periodic("bottom", "top");
        let mut simulation = builder.absorbing("left").absorbing("right").build(&main_device()).unwrap();
        let state = |bump: Expr| gas.conserved(1.4 + 3.0 * bump, &[speed.into(), 0.1 + bump], 1.0 + bump);
        simulation.set_state(0.0, |x| state(1e-3 * pulse(x[0]))).unwrap();
        let disturbance = |simulation: &Simulation| {
            let square = |u: &State| u.values().iter().zip(state(Expr::ZERO)).map(|(&u, v)| (u - v).powi(2)).sum();
            simulation.integrate(square).unwrap().sqrt()
        };
        let before = disturbance(&simulation);
        simulation.advance_to(end).unwrap();
        assert!(disturbance(&simulation) < 1e-3 * before, "{speed}: {}", disturbance(&simulation) / before);
    }
}

#[test]
fn the_far_field_replaces_another_gas() {
    let gas = Euler::new(1.4).with_far_field(1.4, [0.5, 0.0, 0.0], 1.0);
    let mesh = Grid::new(Triangle, 2).build().unwrap();
    let builder = SIDES[..4].iter().fold(Simulation::builder(&mesh, gas.clone(), 1), |all, side| all.absorbing(side));
    let mut simulation = builder.build(&main_device()).unwrap();
    simulation.set_state(0.0, |_| gas.conserved(1.3.into(), &[0.45.into(), 0.05.into()], 1.05.into())).unwrap();
    simulation.advance_to(20.0).unwrap();
    let means = [0, 1, 2].map(|k| simulation.integrate(|state| state[k]).unwrap());
    assert!(gap(&means, &[1.4, 0.7, 0.0]) < 1e-4, "{means:?}");
}

/// Transport at a speed for each cell, whose flux forgets the speed beyond the face.
struct OneSided;

impl Law for OneSided {
    fn components(&self, _: usize) -> Vec<String> {
        vec!["u".into()]
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        vec![state.coefficient(0) * state[0] * direction[0]]
    }

    fn wave_speed(&self, state: &State) -> Expr {
        state.coefficient(0)
    }

    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        vec![0.5 * inner.coefficient(0) * (inner[0] + outer[0]) * normal[0]]
    }

    fn coefficients(&self) -> Vec<Coefficient> {
        vec![Coefficient::by_set(&[("near", 1.0), ("far", 2.0)])]
    }
}

#[test]
fn a_flux_that_leaks_between_materials_is_refused() {
    assert_says(periodic(&channel(), OneSided, 1).build(&main_device()), "more than its sign");
}
