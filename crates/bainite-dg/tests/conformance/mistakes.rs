use bainite_assembly::Parameter;
use bainite_dg::{Acoustics, Advection, Euler, Maxwell, Plan, Simulation, SimulationBuilder};
use bainite_element::Shape::{Quadrilateral, Triangle};
use bainite_kernel::Expr;

use crate::exact::*;

#[test]
fn a_wrong_set_up_is_refused_by_name() {
    let (mesh, law) = (grid(Triangle, 2), || Maxwell::new(1.0, 1.0));
    let refuses = |builder: SimulationBuilder, words: &str| assert_says(builder.build(&main_device()), words);
    refuses(walled(&grid(Quadrilateral, 2), law(), 1), "quad4");
    refuses(walled(&mesh, law(), 9), "from 1 to 8");
    refuses(Simulation::builder(&mesh, law(), 1).periodic("left", "right").wall("top"), "\"bottom\" has no condition");
    refuses(Simulation::builder(&mesh, law(), 1).periodic("left", "top"), "not periodic");
    refuses(walled(&mesh, law(), 1).absorbing("top"), "a condition already");
    refuses(walled(&mesh, law(), 1).wall("roof"), "roof");
    refuses(walled(&mesh, Advection::new([1.0; 3]), 1), "no wall");
    refuses(walled(&mesh, law(), 1).source(|u| vec![u[0]]), "a source has 1 numbers");
    refuses(walled(&mesh, law(), 1).source(|u| vec![u[6]; 6]), "component 6");
    refuses(walled(&mesh, Maxwell::new(vec![1.0; 3], 1.0), 1), "has 8 numbers, and 3 are given");
    refuses(walled(&mesh, Maxwell::new(vec![f64::NAN; 8], 1.0), 1), "not finite");
    let elsewhere = cell_data(&grid(Triangle, 3), &main_device(), |_| 1.0).unwrap();
    refuses(walled(&mesh, Maxwell::new(&elsewhere, 1.0), 1), "another mesh");
    refuses(walled(&mesh, Acoustics::new(-1.0, 1.0), 1), "not positive");
    refuses(walled(&mesh, Euler::new(1.0), 1), "must exceed 1");
    refuses(walled(&mesh, Euler::new(1.4), 8).dealiased(true), "from 1 to 7");
    let open_top = |gas| Simulation::builder(&mesh, gas, 1).periodic("left", "right").wall("bottom").absorbing("top");
    refuses(open_top(Euler::new(1.4)), "with_far_field");
    refuses(open_top(Euler::new(1.4).with_far_field(1.0, [0.0; 3], 0.0)), "pressure positive");
    assert_says("rows=0".parse::<Plan>(), "from 1 to 512");

    let mut gas = walled(&mesh, Euler::new(1.4), 1).build(&main_device()).unwrap();
    assert_says(gas.advance_to(1.0), "set_state");
    assert_says(gas.set_state(0.0, |_| [1.0, 0.0, 0.0, -1.0].map(Expr::from).to_vec()), "negative pressure");
    assert_says(gas.component("heat"), "momentum_y");
    gas.set_state(0.0, |_| [1.0, 0.0, 0.0, 1.0].map(Expr::from).to_vec()).unwrap();
    assert_says(gas.probe("density", &[[2.0, 0.0, 0.0]]), "outside the mesh");
}

#[test]
fn a_blow_up_is_reported_with_its_time_and_cause() {
    for device in bainite_testing::devices() {
        let builder = periodic(&grid(Triangle, 2), Advection::new([1.0, 0.0, 0.0]), 1);
        let mut simulation = start(builder, &device, |x, _| vec![x[0] * x[1]]);
        (0..100).for_each(|_| simulation.step(100.0).unwrap());
        assert_says(simulation.energy(), "the step 1.000e2");
        // Each step multiplies by about 10¹⁵, so the overflow comes near the twentieth.
        assert_says(simulation.check(), "e3: ");
        simulation.set_state(0.0, |x| vec![x[0] * x[1]]).unwrap();
        assert!(simulation.advance_to(0.1).unwrap() > 0);
    }
}

#[test]
fn a_parameter_that_is_compiled_in_or_makes_the_material_impossible_stops_the_steps() {
    let (mesh, parameter) = (grid(Triangle, 2), Parameter::new(1.0));
    let own = parameter.clone();
    let frozen = walled(&mesh, Acoustics::new(1.0, 1.0), 1).source(move |u| vec![-own.get() * u[0]; 3]);
    for (builder, words) in [
        (frozen, "state.get(&parameter)"),
        (walled(&mesh, Acoustics::new(&parameter, 1.0), 1), "not positive"),
        (walled(&mesh, Acoustics::new(1.0, &parameter), 1), "wave speed is negative"),
        (walled(&mesh, Maxwell::new(&parameter, &parameter), 1), "not positive"),
    ] {
        parameter.set(1.0);
        let mut simulation = builder.build(&main_device()).unwrap();
        simulation.step(0.01).unwrap();
        parameter.set(-1.0);
        assert_says(simulation.step(0.01), words);
        assert!(simulation.advance_to(1.0).is_err());
    }
}
