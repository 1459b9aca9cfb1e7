//! Mistakes that would give a plausible, wrong mesh get an error or a note.

use bainite_error::Result;
use bainite_mesh::Mesh;

use crate::{assert_fails, inp, msh, msh2};

/// Nine lines: the nodes of two squares, and the first square.
const HALF: &str = "*Node\n1,0,0\n2,1,0\n3,1,1\n4,0,1\n5,2,0\n6,2,1\n*Element,type=CPE4\n1,1,2,3,4\n";
const SECOND: &str = "2,2,5,6,3\n";
const TETRAHEDRON: &str = "*Node\n1,0,0,0\n2,1,0,0\n3,0,1,0\n4,0,0,1\n*Element,type=C3D4\n1,1,2,3,4\n";

fn read(text: &str) -> Result<Mesh> {
    bainite_io::parse_abaqus(text.as_bytes(), "test.inp")
}

#[track_caller]
fn assert_note(mesh: &Mesh, words: &str) {
    assert!(
        matches!(&mesh.notes()[..], [only] if only.to_string().contains(words)),
        "{:?} is not {words:?}",
        mesh.notes()
    );
}

#[test]
fn a_comment_with_one_star_loses_no_data() {
    for comment in ["* second half", "*second half", "*-----", "*", "*7,1,2,3,4"] {
        let text = format!("{HALF}{comment}\n{SECOND}");
        assert_fails(read(&text), "line 10");
        assert_fails(read(&text), "two stars");
    }
    assert_fails(read(&format!("{HALF}* one\n* two\n{SECOND}")), "two stars");
    assert_fails(read(&format!("{HALF}*Nset,nset=a\n1\n* more\n2\n")), "line 12");
}

#[test]
fn a_misspelt_mesh_keyword_is_an_error() {
    for (line, meant) in [
        ("*Elemnt, type=CPE4", "*Element"),
        ("*Ndoe", "*Node"),
        ("*Nsett, nset=a", "*Nset"),
        ("*Surfce, name=a", "*Surface"),
        ("*Inlcude, input=a", "*Include"),
    ] {
        let text = format!("{HALF}{line}\n{SECOND}");
        assert_fails(read(&text), "line 10");
        assert_fails(read(&text), meant);
    }
}

#[test]
fn real_keywords_and_harmless_comments_pass() {
    for rest in [
        "*Node Output\nU\n*El Print, elset=a\nS\n*Element Output\n1,2\n*Node File\nU",
        "* Boundary\n1,1,2,0",
        "* note\n*Boundary\n1,1,2",
        "*Elset,elset=b\n1\n*-----\n* Solid Section, elset=b, material=a\n1",
        "* N set, nset=a\n1",
        "*Initial Conditions, type=temperature\n1,0",
    ] {
        let mesh = inp(&format!("{HALF}{SECOND}{rest}\n"));
        assert_eq!((mesh.cell_count(), mesh.notes().len()), (2, 0), "{rest}");
    }
}

#[test]
fn nodes_without_a_cell_are_noted() {
    assert_note(&inp(HALF), "2 of 6 nodes belong to no cell");
}

#[test]
fn cells_on_one_side_of_a_facet_are_refused() {
    for cells in ["1,1,2,3\n2,2,3,4", "1,1,3,2\n2,2,4,3"] {
        assert_fails(
            read(&format!("*Node\n1,0,0\n2,1,0\n3,0,1\n4,.2,.2\n*Element,type=CPE3\n{cells}\n")),
            "folded over",
        );
    }
    assert_fails(read(&format!("{TETRAHEDRON}2,1,2,3,5\n*Node\n5,.1,.1,.1\n")), "folded over");
}

#[test]
fn decimal_commas_are_suspected() {
    let text = "*Node\n1,0,0\n2,2,5,0\n3,2,5,1\n4,0,1\n*Element,type=CPS4\n1,1,2,3,4\n";
    assert_fails(read(text), "line 7");
    assert_fails(read(text), "decimal commas");
    let text = "*Node\n1,0,0,0,0,0,0\n2,1,0,0,0,0,0\n3,0,0,1,0,0,0\n4,0,0,0,0,1,0\n*Element,type=C3D4\n1,1,2,3,4\n";
    assert_fails(read(text), "no volume. Some nodes have more than 3 numbers");
}

#[test]
fn parts_that_nothing_places_are_noted() {
    let part = |name: &str| format!("*Part,name={name}\n{TETRAHEDRON}*End Part\n");
    assert!(inp(&part("a")).notes().is_empty());
    assert_note(&inp(&(part("a") + &part("b"))), "the 2 parts");
}

#[test]
fn physical_groups_that_lack_elements_are_noted() {
    let (names, nodes) = (["2 1 \"wall\""], ["1 0 0 0", "2 1 0 0", "3 0 1 0", "4 0 0 1"]);
    let saved_all = msh(&msh2(&names, &nodes, &["1 2 2 0 1 1 2 3", "2 4 2 0 1 1 2 3 4"]));
    assert_note(&saved_all, "\"wall\". In version 2.2, Gmsh's \"Save all\"");
    assert_note(&msh(&msh2(&names, &nodes, &["1 2 2 1 1 1 2 3", "2 2 2 1 1 1 2 4"])), "Physical Volume");
    assert!(msh(&msh2(&names, &nodes[..3], &["1 2 2 1 1 1 2 3"])).notes().is_empty());
}
