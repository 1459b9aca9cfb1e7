use std::fs;

use bainite_element::CellType;
use bainite_error::ErrorKind;
use bainite_io::{parse_abaqus, read_mesh};
use bainite_mesh::Note;

use crate::{assert_close, assert_fails, facet_positions, inp, sample, sets};

const TRIANGLE: &str = "*Node\n1,0,0\n2,1,0\n3,0,1\n*Element,type=CPS3\n1,1,2,3\n";
const CUBE: &str = "*Node\n1,0,0,0\n2,1,0,0\n3,1,1,0\n4,0,1,0\n5,0,0,1\n6,1,0,1\n7,1,1,1\n8,0,1,1\n";

#[test]
fn instances_are_placed_and_their_sets_named() {
    let mesh = read_mesh(sample("bracket.inp")).unwrap();
    assert_close(mesh.measure(), 6.0);
    assert_eq!(
        sets(&mesh),
        "All:3:4 Body:3:1 Brick:0:8 Corners:0:16 Left foot:2:1 Left.Body:3:1 Right.Body:3:1 Skin:2:18 Tips:0:2"
    );
    // The apex (1, 0.5) moves to (6, 0.5), and then turns a quarter about (5, 0).
    let tips: Vec<_> = mesh.node_set("tips").unwrap().iter().map(|&node| mesh.nodes()[node as usize]).collect();
    assert_eq!(tips, [[1.0, 0.5, 2.5], [4.5, 1.0, 2.5]]);
    assert_eq!((mesh.cell_set("Right.All").unwrap(), &*mesh.cell_label(3)), (&[2, 3][..], "Right.20"));
    assert_eq!(mesh.cell_set("_Foot_S1").unwrap(), [0]);
}

/// A cell's nodes as the manuals number them: its corners, then the middle of each listed pair.
fn straight_cell(name: &str, corners: &[[f64; 3]], pairs: &str) -> String {
    let middle = |pair: &str| {
        let [a, b] = [0, 1].map(|end| corners[usize::from(pair.as_bytes()[end] - b'1')]);
        [0, 1, 2].map(|axis| (a[axis] + b[axis]) / 2.0)
    };
    let nodes: Vec<_> = corners.iter().copied().chain(pairs.split_whitespace().map(middle)).collect();
    let lines: String = (1..).zip(&nodes).map(|(label, [x, y, z])| format!("{label},{x},{y},{z}\n")).collect();
    let labels: String = (1..=nodes.len()).map(|label| format!(",{label}")).collect();
    format!("*Node\n{lines}*Element,type={name}\n1{}\n", labels.replace(",16", ",\n16"))
}

#[test]
fn second_order_nodes_and_faces_are_where_the_manuals_put_them() {
    use CellType::*;
    for (name, cell_type, pairs, faces) in [
        ("CPE6MH", Tri6, "12 23 31", "12 23 31"),
        ("CAX8R", Quad8, "12 23 34 41", "12 23 34 41"),
        ("C3D10HS", Tet10, "12 23 31 14 24 34", "123 142 243 341"),
        ("DC3D15", Wedge15, "12 23 31 45 56 64 14 25 36", "123 465 1452 2563 3641"),
        ("C3D20RH", Hex20, "12 23 34 41 56 67 78 85 15 26 37 48", "1234 5876 1562 2673 3784 4851"),
        ("C3D27", Hex27, "12 23 34 41 56 67 78 85 15 26 37 48 17 13 57 16 27 38 45", "1234"),
        ("C3D5", Pyramid5, "", "1234 152 253 354 451"),
    ] {
        let deck = straight_cell(name, cell_type.shape().corners(), pairs);
        for (number, face) in (1..).zip(faces.split(' ')) {
            let mesh = inp(&format!("{deck}*Surface,name=face\n1,S{number}"));
            let positions: Vec<_> = mesh.cell(0).1.iter().map(|&node| mesh.nodes()[node as usize]).collect();
            assert_eq!((mesh.cell(0).0, &positions[..]), (cell_type, cell_type.reference_nodes()));
            let vertices: Vec<_> = mesh.facet_nodes(mesh.facet_set("face").unwrap()[0]).take(face.len()).collect();
            assert!(face.bytes().all(|corner| vertices.contains(&u32::from(corner - b'1'))), "{name} S{number}");
        }
    }
    let beam = inp("*Node\n1,0\n2,1\n3,2\n4,0,1\n*Element,type=B32\n1,1,2,3,4");
    assert_eq!((beam.cell(0), beam.space_dimension()), ((Line3, &[0, 2, 1][..]), 1));
}

#[test]
fn collapsed_bricks_become_the_shape_that_they_have() {
    for (nodes, cell_type, volume) in [
        ("1,2,3,3,5,6,7,7", CellType::Wedge6, 0.5),
        ("1,2,3,4,5,5,8,8", CellType::Wedge6, 0.5),
        ("1,2,3,4,5,5,5,5", CellType::Pyramid5, 1.0 / 3.0),
        ("1,2,3,3,5,5,5,5", CellType::Tet4, 1.0 / 6.0),
    ] {
        let mesh = inp(&format!("{CUBE}*Element,type=C3D8\n1,{nodes}\n*Surface,name=front\n1,S3"));
        assert_eq!(mesh.cell(0).0, cell_type);
        assert_close(mesh.measure(), volume);
        assert!(
            facet_positions(&mesh, "front").iter().all(|x| x[1] == 0.0) && mesh.facet_set("front").unwrap().len() == 1
        );
    }
    let mesh = inp("*Node\n1,0,0\n2,2,0\n3,0,2\n4,1,0\n5,1,1\n6,0,1\n*Element,type=CPS8\n1,1,2,3,3,4,5,3,6");
    assert_eq!(mesh.cell(0).0, CellType::Tri6);
    assert_close(mesh.measure(), 2.0);
}

#[test]
fn local_systems_move_the_nodes_that_follow() {
    let mesh = inp("*System\n10,0,0, 10,1,0\n9,0,0\n*Node\n1,1,0\n*System\n0,5,0\n*Node,system=C\n2,2,180\n*System\n\
        *Node\n3,0,0\n*Element,type=CPS3\n1,1,2,3");
    assert_eq!(mesh.nodes(), [[10.0, 1.0, 0.0], [-2.0, 5.0, 0.0], [0.0; 3]]);
}

#[test]
fn surfaces_of_shells_and_of_nodes_are_read() {
    let mesh = inp(&format!(
        "{CUBE}*Element,type=S4R,elset=skin\n1,1,2,6,5\n2,2,3,7,6\n*Surface,name=outside\nskin,SPOS\n*Surface,name=seam\n\
         1,E2\n2,E4\n*Surface,name=skin,type=node\n1,1.\n*Surface,name=rim\nlater,EDGE\n*Elset,elset=later\n1"
    ));
    assert_eq!(sets(&mesh), "later:2:1 outside:2:2 rim:1:3 seam:1:2 skin:2:2 skin@0:0:1");
    assert_eq!(mesh.facet_set("seam").unwrap().len(), 1);
}

#[test]
fn errors_give_the_line_and_the_cause() {
    for (more, words) in [
        ("*Ngen\n1,3", "a.inp, line 7: *Ngen changes the mesh and is not supported"),
        ("*Element,type=COH2D4", "line 7: the element type \"COH2D4\" is not supported"),
        ("*Element,type=CPS3,offset=10", "line 7: the parameter \"OFFSET\" of *Element is not supported"),
        ("*Element", "line 7: expected TYPE= on *Element"),
        ("*Element type=CPS3", "line 7: expected a comma after the keyword"),
        ("2,1,2\n3,1,2,3", "line 7: expected exactly 3 nodes for element 2"),
        ("2,1,2,", "line 7: expected exactly 3 nodes for element 2"),
        ("1,1,2,3", "line 7: expected a new element label"),
        ("2,1,2,9", "line 7: element 2 uses node 9"),
        ("2,3,1,2", "cells 1 and 2 have the same nodes"),
        ("*Node\n1,5,5", "line 8: expected a new node label"),
        ("*Node\n4,<width>,0", "*Parameter is not supported"),
        ("*Node\n4,0,5,1,5", "line 8: expected up to 3 coordinates"),
        ("*Nset,nset=a\n9", "line 8: expected the label of a defined node, found 9"),
        ("*Elset,elset=a\nb", "line 8: expected a label or the name of an earlier element set, found \"b\""),
        ("*Nset,nset=a,generate\n1,3,0", "a positive step"),
        ("*Surface,name=a\n1,S4", "line 8: expected a face that element 1 has, found \"S4\""),
        ("*Part,name=p", "line 7: expected *End Part"),
        ("*Instance,name=i,part=p", "line 7: expected the name of an earlier *Part"),
    ] {
        assert_fails(parse_abaqus(format!("{TRIANGLE}{more}\n").as_bytes(), "a.inp"), words);
    }
}

#[test]
fn files_include_others_but_not_themselves() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    fs::create_dir(folder.path().join("Mesh")).unwrap();
    write("job.inp", "*Node\n1,0,0\n*Include, input=\"Mesh\\rest.inp\"\n*Elset,elset=a\n1");
    write("Mesh/rest.inp", "2,1,0\n3,0,1\n*Element, type=CPS3, input=cells.txt");
    write("Mesh/cells.txt", "1,1,2,3");
    let read = || read_mesh(folder.path().join("job.inp"));
    assert_eq!(sets(&read().unwrap()), "a:2:1");
    write("Mesh/cells.txt", "\n1,1,2,x");
    assert_fails(read(), "cells.txt, line 2: expected a node label");
    write("Mesh/cells.txt", "*Include,input=job.inp");
    assert_fails(read(), "job.inp includes itself");
    write("Mesh/cells.txt", "*Include,input=absent.inp");
    assert_fails(read(), "cells.txt, line 1: cannot read");
    (0..40).for_each(|i| write(&format!("{i}.inp"), &format!("*Include,input={}.inp", i + 1)));
    assert_fails(read_mesh(folder.path().join("0.inp")), "deeper than the limit of 32");
    (0..20).for_each(|i| write(&format!("{i}.inp"), &format!("*Include,input={}.inp\n", i + 1).repeat(2)));
    write("20.inp", "");
    assert_fails(read_mesh(folder.path().join("0.inp")), "the limit of 10000");
}

#[test]
fn a_small_file_cannot_expand_without_bound() {
    let doubling = "*Nset,nset=a\n1\n".to_owned() + &"a,a\n".repeat(200);
    assert_eq!(sets(&inp(&format!("{TRIANGLE}{doubling}"))), "a:0:1");
    let sets: String = (0..3000).map(|i| format!("*Nset,nset={i}\n")).collect();
    let instances: String = (0..3000).map(|i| format!("*Instance,name={i},part=p\n*End Instance\n")).collect();
    let deck = format!("*Part,name=p\n{TRIANGLE}{sets}*End Part\n{instances}");
    assert_eq!(parse_abaqus(deck.as_bytes(), "a.inp").unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn a_lone_comma_makes_a_surface_of_all_free_faces() {
    let halves = format!("{CUBE}*Element,type=C3D6\n1,1,2,3,5,6,7\n2,1,3,4,5,7,8\n");
    assert_eq!(
        sets(&inp(&format!("{halves}*Surface,name=all\n,\n*Surface,name=one\n,\n1,S1\n,\n"))),
        "all:2:8 one:2:1"
    );
}

#[test]
fn blanks_in_a_name_count_only_within_quotes() {
    let lines = "*Nset,nset=FIX ED\n1\n*Nset,nset=Fixed\n2\n*Nset,nset=\"a b\"\nfi xed\n*Nset,nset=ab\n3\n";
    let mesh = inp(&format!("{TRIANGLE}{lines}"));
    assert_eq!(sets(&mesh), "FIXED:0:2 a b:0:2 ab:0:1");
    assert_eq!(mesh.node_set("fix ed").unwrap(), [0, 1]);
}

#[test]
fn the_liberties_that_calculix_allows_are_read() {
    let nodes = "*Node\n1,0,0,0\n2,1,0,0\n3,1,1, ,0.0\n4,0,1,0\n";
    let mesh = inp(&format!(
        "{nodes}*Element,type=CPE3\n1,1,2,3,7,\n2,1,3,4,8,\n*Nset,nset=a\n4,29,1\n*Step\n*End Step\n*Step\n"
    ));
    assert_eq!((mesh.measure(), mesh.node_set("a").unwrap()), (1.0, &[0, 3][..]));
    assert!(matches!(mesh.notes()[..], [Note::SurplusNodes(_), Note::UndefinedNodes(_)]), "{:?}", mesh.notes());
    // Here a line end has been lost.
    let joined = format!("{nodes}*Element,type=CPE3\n1,1,2,3,2,1,3,4\n3,2,3,4\n");
    assert_fails(parse_abaqus(joined.as_bytes(), "a.inp"), "exactly 3 nodes");
}

#[test]
fn a_deck_that_is_visibly_cut_off_is_refused() {
    let deck = format!("{TRIANGLE}*Node\n10,2,0\n11,2,1\n12,3,0\n");
    for rest in [
        "13,4",
        "13,4,",
        "*Element,type=CPS3\n2,10,11,1",
        "*Element,type=CPS3\n",
        "13,4,0\n14,4,1\n15,5,0\n*Element,type=CPS3\n2,2,10,3\n",
        "*Surface,name=a\n1,S1\n1",
        "*Surface,name=a\n1,S1\n1,",
        "*Surface,name=a\n1",
        "*Surface,name=a\n",
        "*Surface,na",
        "*Nset,nset=a",
        "*Nset,nset=a\n10,11,1",
        "*Nset,nset=a\n10,11,",
        "*Nset,nset=a,generate\n1,3,1\n10,12",
        "*Solid Section,elset=a,mat",
        "*Tie,name=t",
        "*Tie,name=t\nleft",
        "*Sur",
        "*",
        "*Heading\n\0\0\0",
    ] {
        assert_fails(parse_abaqus(format!("{deck}{rest}").as_bytes(), "a.inp"), "cut off");
    }
    assert_fails(parse_abaqus(format!("{deck}*Step\n*Static\n").as_bytes(), "a.inp"), "line 11: expected *End Step");
    for whole in ["13,4,0", "*Element,type=CPS3\n2,10,12,11", "*Surface,name=a\n1,S1", "*Nset,nset=a\n1,\n2,", "** End"]
    {
        assert_eq!(inp(&format!("{deck}{whole}")).summary(), inp(&format!("{deck}{whole}\n")).summary());
    }
}
