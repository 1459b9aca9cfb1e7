//! What a deck states beyond its nodes, cells and sets.

use bainite_io::read_mesh;
use bainite_mesh::Feature::{self, *};
use bainite_mesh::{Idealisation, Mesh, distribute};
use bainite_ranks::on_thread_ranks;

use crate::inp;

/// Two squares, in the sets A and B. The next line is the twelfth.
fn squares([a, b]: [&str; 2]) -> String {
    let nodes = "*Node,nset=all\n1,1,0\n2,2,0\n3,2,1\n4,1,1\n5,3,0\n6,3,1\n";
    format!("{nodes}*Element,type={a},elset=A\n1,1,2,3,4\n*Element,type={b},elset=B\n2,2,5,6,3\n")
}

/// The next line is the eighth.
const TETRAHEDRON: &str = "*Node\n1,0,0,0\n2,1,0,0\n3,0,1,0\n4,0,0,1\n*Element,type=C3D4,elset=A\n1,1,2,3,4\n";

fn unsupported(mesh: &Mesh) -> Vec<(Feature, usize)> {
    mesh.model().unsupported.iter().map(|stated| (stated.feature, stated.location.line.unwrap())).collect()
}

#[test]
fn element_types_give_the_idealisation() {
    use Idealisation::*;
    for (types, expected) in [
        (["CPS4", "CPS4R"], &[PlaneStress][..]),
        (["CPE4H", "CPE4T"], &[PlaneStrain]),
        (["CAX4R", "DCAX4"], &[Axisymmetric]),
        (["DC2D4", "DCC2D4"], &[Plane]),
        (["CAX4", "CPS4"], &[Axisymmetric, PlaneStress]),
    ] {
        let mesh = inp(&squares(types));
        assert_eq!((&mesh.model().idealisations[..], unsupported(&mesh)), (expected, vec![]));
    }
    // Gmsh writes the faces and edges of a solid in this way.
    let solid = inp(&format!("{TETRAHEDRON}*Element,type=CPS3\n2,1,2,4\n*Element,type=T3D2\n3,1,2\n"));
    assert_eq!((solid.model(), solid.notes()), (&Default::default(), vec![]));
}

#[test]
fn sections_give_materials_and_thicknesses() {
    let (a, b) = ("*Solid Section,elset=A,material=Steel\n", "*Solid Section,elset=b,material=STEEL\n");
    let cases: [(&str, String, Option<[f64; 2]>); 7] = [
        ("CPS4", format!("{a}2.5,\n{b}0.5\n"), Some([2.5, 0.5])),
        ("DC2D4", format!("{a},\n{b}3\n"), Some([1.0, 3.0])),
        ("CPE4", format!("{a}7\n{b}{a}2\n"), Some([2.0, 1.0])),
        ("CPS4", format!("{a}{b}*Nodal Thickness\nall,4\n"), Some([4.0, 4.0])),
        (
            "CPS4",
            "*Solid Sec,elset=A,material=Steel,nodal thickness\n1\n*Nodal Thickness\nall,4\n".into(),
            Some([4.0, 1.0]),
        ),
        ("CAX4", format!("{a}2\n{b}2\n"), None),
        ("CPS4", format!("{a}{b}"), None),
    ];
    for (name, sections, thicknesses) in cases {
        let mesh = inp(&(squares([name; 2]) + &sections));
        assert_eq!(mesh.cell_thicknesses(), thicknesses.map(Vec::from), "{sections}");
        assert_eq!((mesh.model().materials().len(), unsupported(&mesh)), (1, vec![]), "{sections}");
    }
    let mesh = inp(&(squares(["CPS4"; 2])
        + "*Solid Section,elset=A,material=Wood\n"
        + a
        + "*Solid Section,elset=B,material=Gel\n"));
    assert_eq!(mesh.model().materials(), ["Steel", "Gel"]);
}

#[test]
fn the_sections_of_a_part_hold_for_each_instance() {
    let part = |name: &str, thickness: u32| {
        let section = format!("*Solid Section,elset=A,material={name}\n{thickness}\n");
        format!("*Part,name={name}\n{}{section}*End Part\n", squares(["CPS4"; 2]))
    };
    let instance =
        |name: &str, part: &str, y: u32| format!("*Instance,name={name},part={part}\n0,{y}\n*End Instance\n");
    let instances = instance("i", "p", 0) + &instance("j", "q", 2) + &instance("k", "p", 4);
    let mesh =
        inp(&format!("{}{}{}*Assembly\n{instances}*End Assembly\n", part("p", 2), part("q", 3), part("idle", 9)));
    assert_eq!(mesh.cell_thicknesses().unwrap(), [2.0, 1.0, 3.0, 1.0, 2.0, 1.0]);
    assert_eq!(mesh.model().materials(), ["p", "q"]);
}

#[test]
fn what_is_not_built_is_listed_with_its_line() {
    let section = "*Solid Section,elset=A,material=m\n";
    let cases: [(&str, &[(Feature, usize)]); 19] = [
        ("*Equation\n2\n1,1,1.,2,1,-1.\n*EQUATION\n2\n1,2,1.,2,2,-1.", &[(Equation, 8)]),
        ("*Equations\n2\n1,1,1.,2,1,-1.\n*MPC\nBEAM,1,2", &[(Equation, 8), (Equation, 11)]),
        ("*Coupling,ref node=1,surface=s\n*Distributing Coupling,elset=e\n1,1.", &[(Coupling, 8), (Coupling, 9)]),
        ("*Rigid Body,elset=A,ref node=1", &[(RigidBody, 8)]),
        ("*Contact\n*Contact Inclusions,all exterior", &[(Contact, 8)]),
        ("*Element,type=MASS,elset=m\n9,1\n*Mass,elset=m\n1.", &[(Mass, 8), (Mass, 10)]),
        ("*Nonstructural Mass,elset=A\n1.", &[(Mass, 8)]),
        ("*Element,type=SPRINGA\n9,1,2", &[(Spring, 8)]),
        ("*Element,type=CONN3D2\n9,1,2", &[(Connector, 8)]),
        ("*Element,type=B31\n9,1,2", &[(Beam, 8)]),
        ("*Element,type=M3D3\n9,1,2,3", &[(Membrane, 8)]),
        ("*Element,type=S3,elset=s\n9,1,2,3\n*Shell Section,elset=s,material=m\n1.", &[(Shell, 8), (Shell, 10)]),
        ("*Element,type=T3D2,elset=t\n9,1,2\n*Solid Section,elset=t,material=m\n1.", &[(Truss, 10)]),
        ("*Element,type=CPS3,elset=t\n9,1,2,3\n*Solid Section,elset=t,material=m", &[(Skin, 10)]),
        ("*Transform,nset=n\n1,0,0,0,1,0\n*Pre-tension Section,node=1", &[(Transform, 8), (PreTension, 10)]),
        ("*Solid Section,elset=absent,material=m", &[(Section, 8)]),
        (
            &format!("{section}*Material,name=M\n*Elastic,type=ortho\n1\n*Plastic\n1"),
            &[(AnisotropicElasticity, 10), (InelasticMaterial, 12)],
        ),
        // No section uses this material, and an orientation does nothing to an isotropic one.
        (&format!("{section}*Material,name=other\n*Conductivity,type=aniso\n1"), &[]),
        (&format!("{section}*Orientation,name=o\n0,1,0,1,0,0\n*Material,name=m\n*Elastic,type=isotropic\n1"), &[]),
    ];
    for (lines, expected) in cases {
        assert_eq!(unsupported(&inp(&format!("{TETRAHEDRON}{lines}\n"))), expected, "{lines}");
    }
    assert_eq!(unsupported(&inp(&squares(["S4R", "CPEG4"]))), [(Shell, 8), (GeneralisedPlane, 10)]);
    for data in ["<t>", "2,5", "0", "1\n*Nodal Thickness\n1,2", "1\n*Nodal Thickness\nall,2"] {
        assert_eq!(
            unsupported(&inp(&format!("{}{section}{data}\n", squares(["CPS4"; 2])))),
            [(Thickness, 12)],
            "{data}"
        );
    }
}

#[test]
fn a_tie_names_its_file_its_line_and_its_surfaces() {
    let folder = tempfile::tempdir().unwrap();
    let [job, ties, table] = ["job.inp", "ties", "table"].map(|name| folder.path().join(name));
    std::fs::write(&job, format!("{TETRAHEDRON}*Include,input=ties\n*Amplitude,name=a,input=table\n")).unwrap();
    std::fs::write(&ties, "** Glue\n*Tie, name=t\nTop, Base\n").unwrap();
    let mesh = read_mesh(&job).unwrap();
    let [tie] = &mesh.model().unsupported[..] else { panic!("{:?}", mesh.model()) };
    assert!(tie.to_string().starts_with(&format!("{}, line 2: *Tie ", ties.display())), "{tie}");
    assert!(tie.surfaces == [["Top", "Base"]]);
    assert_eq!(mesh.model().files, [job, ties, table]);
}

#[test]
fn the_model_follows_the_mesh() {
    let sections = "*Solid Section,elset=A,material=a\n2\n*Solid Section,elset=B,material=b\n3\n";
    let mesh = inp(&format!("{}{sections}*Tie\ns,t\n*Node\n9,0,0\n", squares(["CPS4"; 2])));
    let assert_same = |other: &Mesh| {
        assert_eq!((other.model(), other.notes()), (mesh.model(), mesh.notes()));
        for (cell, thickness) in other.cell_thicknesses().unwrap().into_iter().enumerate() {
            assert_eq!(thickness, if other.cell_centre(cell)[0] < 2.0 { 2.0 } else { 3.0 });
        }
    };
    let other = mesh.refined().unwrap().refined().unwrap().with_geometry_order(2).unwrap().shuffled(1);
    let other = other.mapped(|[x, y, z]| [x, 2.0 * y, z]).unwrap();
    assert_same(&other);
    let owners = bainite_mesh::partition_along_curve(&other, 3);
    on_thread_ranks(3, |ranks| {
        distribute(&ranks, || Ok((other.clone(), owners.clone()))).map(|part| assert_same(&part))
    })
    .unwrap();
}
