use crate::{Desk, TWO_SQUARES, backends};

#[test]
fn bad_values_are_named() {
    let desk = Desk::new();
    for (options, cause) in [
        ("", "required"),
        ("quad.msh --grid quad:2", "cannot be used with"),
        ("--grid quad", "quad:100"),
        ("--grid cube:2", "\"cube\""),
        ("--grid quad:0", "whole number"),
        ("--grid hex:100000", "32-bit"),
        ("quad.msh --order 0", "--order"),
        ("quad.msh --order 4000000000", "order"),
        ("quad.msh --fix left=0 --quadrature-degree 4000000000", "degree"),
        ("quad.msh --conductivity 0", "greater than 0"),
        ("quad.msh --conductivity -1", "greater than 0"),
        ("quad.msh --source nan", "finite"),
        ("quad.msh --fix left", "--fix"),
        ("quad.msh --fix left=warm", "\"warm\""),
        ("quad.msh --tolerance 1", "--tolerance"),
        ("quad.msh --device tpu", "tpu"),
        ("quad.msh --precision f16", "f16"),
        ("quad.msh --colour red", "--colour"),
        ("quad.msh --flux left=1", "nothing is fixed"),
        ("quad.msh --flux lefft=1", "\"lefft\""),
        ("quad.msh --convection left=1", "comma"),
        ("quad.msh --steps 5", "--end-time"),
        ("quad.msh --end-time 1 --theta 0", "--theta"),
        ("quad.msh --precision f32 --fix left=0 --source 1e60", "infinity"),
    ] {
        desk.fails(&format!("heat {options} --out u.vtu"), cause);
    }
    desk.fails("", "Usage");
    assert!(desk.text("heat --help").contains("--conductivity"));
}

#[test]
fn bad_meshes_and_sets_are_named() {
    let desk = Desk::new();
    desk.write("bow.inp", "*Node\n1,0,0\n2,1,0\n3,0,1\n4,1,1\n*Element, type=CPS4\n77,1,2,3,4\n");
    desk.write("cut.msh", &desk.read("tet.msh")[..4000]);
    for command in ["mesh", "heat --out u.vtu"] {
        desk.fails(&format!("{command} absent.msh"), "absent.msh");
        desk.fails(&format!("{command} bow.inp"), "77");
        desk.fails(&format!("{command} cut.msh"), "cut.msh");
    }
    desk.fails("heat quad.msh --fix lefft=0 --out u.vtu", "\"lefft\"");
    desk.fails("heat quad.msh --fix lefft=0", "\"left\"");
    desk.fails("heat quad.msh --fix domain=0", "\"domain\"");
    desk.fails("heat quad.msh --conductivity steel=2", "\"steel\"");
}

#[test]
fn a_part_that_nothing_holds_is_an_error() {
    let desk = Desk::new();
    desk.write("two.inp", TWO_SQUARES);
    // Without a source the solver would find zero there, and report success.
    desk.fails("heat two.inp --fix near=1 --out u.vtu", "cell 20 has nothing fixed");
    desk.fails("heat two.inp --conductivity first=2", "cell 20 is in none");
    let faces = "*Element, type=S3\n1,1,3,2\n2,1,2,4\n3,2,3,4\n4,3,1,4\n";
    desk.write("closed.inp", format!("*Node\n1,0,0,0\n2,1,0,0\n3,0,1,0\n4,0,0,1\n{faces}"));
    desk.fails("heat closed.inp --mesh-only --out u.vtu", "nothing is fixed");
    desk.fails("heat closed.inp --mesh-only --fix-boundary 0", "the mesh is closed");
}

#[test]
fn an_unwritable_file_is_noticed_first_and_an_old_one_outlives_a_failure() {
    let desk = Desk::new();
    desk.fails("heat absent.msh --out nowhere/u.vtu", "cannot write nowhere/u.vtu");
    desk.fails("heat absent.msh --out .", "folder");
    desk.fails("heat quad.msh --out ./quad.msh", "it is the mesh file");
    desk.fails("heat quad.msh --out u.pvd", "time steps");
    desk.fails("heat quad.msh --out u.csv", "a .vtu or .pvd file");
    desk.write("u.vtu", "old");
    desk.fails("heat quad.msh --fix nothing=0 --out u.vtu", "\"nothing\"");
    assert_eq!(desk.read("u.vtu"), "old");
}

#[test]
fn an_empty_set_cannot_be_fixed_or_loaded() {
    let desk = Desk::new();
    desk.write("two.inp", format!("{TWO_SQUARES}*Nset, nset=none\n*Surface, name=bare\n*Elset, elset=void\n"));
    desk.fails("heat two.inp --device cpu --fix near=0 --fix far=0 --fix none=1", "--fix none: the set is empty");
    desk.fails(
        "elasticity two.inp --device cpu --young 1 --poisson 0 --plane-stress --fix none",
        "--fix none: the set is empty",
    );
    for load in ["--flux bare=1", "--convection bare=1,1", "--source void=1"] {
        desk.fails(&format!("heat two.inp --device cpu --fix near=0 --fix far=0 {load}"), "the set is empty");
    }
    let solid = "elasticity two.inp --device cpu --young 1 --poisson 0 --fix near --fix far";
    for load in
        ["--traction bare=1,0", "--force bare=1,0", "--pressure bare=1", "--expansion 1 --temperature-change void=1"]
    {
        desk.fails(&format!("{solid} {load}"), "the set is empty");
    }
}

#[test]
fn a_closed_output_is_an_error_and_no_panic() {
    let desk = Desk::new();
    for line in ["devices", "mesh quad.msh", "heat quad.msh --fix left=0 --json", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = desk.command(line).stdout(writer).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("standard output"), "{line}: {message}");
    }
}

#[test]
fn an_absent_device_is_an_error_with_the_listed_cause() {
    let desk = Desk::new();
    let (backends, listing) = (desk.json("devices"), desk.text("devices"));
    for kind in ["cpu", "cuda", "hip", "wgpu", "cubecl-cuda", "cubecl-hip", "cubecl-wgpu"] {
        assert!(listing.lines().any(|line| line.starts_with(kind)), "{listing}");
        match backends[kind]["unavailable"].as_str() {
            Some(cause) => desk.fails(&format!("heat quad.msh --device {kind} --out u.vtu"), cause),
            None => assert!(listing.contains(backends[kind]["devices"][0]["name"].as_str().unwrap())),
        }
    }
}

#[test]
fn the_environment_can_choose_the_device() {
    let desk = Desk::new();
    let run = |name: &str| {
        desk.command("heat --grid tri:2 --fix left=0 --json").env("BAINITE_DEVICE", name).output().unwrap()
    };
    for name in backends() {
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&run(&name).stdout).unwrap()["device"], name);
    }
    assert!(String::from_utf8_lossy(&run("gpu").stderr).contains("BAINITE_DEVICE is \"gpu\": \"gpu\" is none of cpu"));
}

#[test]
fn a_card_is_chosen_by_its_number_and_a_missing_one_lists_the_others() {
    let (desk, heat) = (Desk::new(), "heat --grid tri:2 --fix left=0 --precision f32");
    let (found, listing) = (desk.json("devices"), desk.text("devices"));
    for kind in backends().into_iter().filter(|kind| kind != "cpu") {
        let cards = found[&kind]["devices"].as_array().unwrap();
        let (last, name) = (format!("{kind}:{}", cards.len() - 1), cards.last().unwrap()["name"].as_str().unwrap());
        assert!(listing.lines().any(|line| line.starts_with(&last) && line.contains(name)), "{listing}");
        assert_eq!(desk.json(&format!("{heat} --device {last}"))["device_name"], name);
        desk.fails(&format!("{heat} --device {kind}:{}", cards.len()), &format!("{last} ({name})"));
        let said = desk.command(heat).env("BAINITE_DEVICE", format!("{kind}:99")).output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&said).contains(&format!("there is no card {kind}:99, only {kind}:0")));
    }
    desk.fails(&format!("{heat} --device cpu:1"), "takes no number");
    for name in ["cuda:", "cuda:-1", "cuda:first", "cuda:0:1"] {
        desk.fails(&format!("{heat} --device {name}"), "is no card's number");
    }
}
