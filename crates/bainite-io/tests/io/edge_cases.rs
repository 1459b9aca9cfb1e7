//! Files that other libraries have misread.

use bainite_io::parse_gmsh;
use bainite_mesh::Mesh;

use crate::{assert_close, assert_fails, facet_positions, inp, msh, msh2, sets};

const SQUARE: [&str; 4] = ["1 0 0 0", "2 1 0 0", "3 1 1 0", "4 0 1 0"];

/// The integral of `field · n` over a set of straight edges, by the midpoint rule.
fn flux(mesh: &Mesh, name: &str, field: impl Fn(f64, f64) -> [f64; 2]) -> f64 {
    let through = |&facet| {
        let ends: Vec<_> = mesh.facet_nodes(facet).map(|node| mesh.nodes()[node as usize]).collect();
        let [u, v] = field((ends[0][0] + ends[1][0]) / 2.0, (ends[0][1] + ends[1][1]) / 2.0);
        u * (ends[1][1] - ends[0][1]) - v * (ends[1][0] - ends[0][0])
    };
    mesh.facet_set(name).unwrap().iter().map(through).sum()
}

#[test]
fn clockwise_cells_are_mirrored_and_keep_their_groups() {
    let nodes = [&SQUARE[..], &["5 0 0.5 0", "6 0.5 0.5 0", "7 0.5 0 0"]].concat();
    let cases: [(&[&str], f64); 3] = [
        (&["1 1 2 1 1 1 2", "2 2 2 0 1 1 4 2"], 0.5),
        (&["1 8 2 1 1 1 2 7", "2 9 2 0 1 1 4 2 5 6 7"], 0.5),
        (&["1 1 2 1 1 2 1", "2 2 2 0 1 1 4 2", "3 2 2 0 1 2 3 4"], 1.0),
    ];
    for (elements, area) in cases {
        let mesh = msh(&msh2(&["1 1 \"base\""], &nodes, elements));
        assert_close(mesh.measure(), area);
        assert!(facet_positions(&mesh, "base").iter().all(|x| x[1] == 0.0));
        assert_eq!(flux(&mesh, "base", |_, _| [0.0, 1.0]), -1.0);
    }
    let mesh = inp("*Node\n1,0,0\n2,0,1\n3,1,0\n*Element,type=CPS3\n1,1,2,3\n*Surface,name=base\n1,S3");
    assert_eq!(facet_positions(&mesh, "base"), [[0.0; 3], [1.0, 0.0, 0.0]]);
    assert_eq!(flux(&mesh, "base", |_, _| [0.0, 1.0]), -1.0);
}

#[test]
fn a_bow_tie_is_named_by_its_label() {
    let text = msh2(&[], &SQUARE, &["77 3 2 0 1 1 2 4 3"]);
    assert_fails(parse_gmsh(text.as_bytes(), "bow.msh"), "bow.msh: cell 77, a quad4 at [0.0, 0.0, 0.0], is tangled");
}

#[test]
fn a_node_that_no_cell_uses_keeps_its_place() {
    let nodes = [&["9 0.3 0.6 0"], &SQUARE[..]].concat();
    let mesh = msh(&msh2(&[], &nodes, &["1 15 2 5 1 9", "2 2 2 0 1 1 2 3", "3 2 2 0 1 1 3 4"]));
    assert_eq!((mesh.nodes().len(), mesh.nodes()[0]), (5, [0.3, 0.6, 0.0]));
    assert_eq!((mesh.cell(0).1, mesh.node_set("5").unwrap()), (&[1, 2, 3][..], &[0][..]));
}

#[test]
fn normals_on_a_hole_point_into_it_however_its_lines_run() {
    let nodes: Vec<_> = (0..16).map(|i| format!("{} {} {} 0", i + 1, i % 4, i / 4)).collect();
    let square = |i: usize| format!("3 2 0 1 {i} {} {} {}", i + 1, i + 5, i + 4);
    let mut elements: Vec<_> = [1, 2, 3, 5, 7, 9, 10, 11].map(square).to_vec();
    for (group, ring) in [(1, &[1, 2, 3, 4, 8, 12, 16, 15, 14, 13, 9, 5, 1][..]), (2, &[6, 7, 11, 10, 6])] {
        let line = |(i, ends): (usize, &[i32])| format!("1 2 {group} 1 {} {}", ends[i * i % 3], ends[1 - i * i % 3]);
        elements.extend(ring.windows(2).enumerate().map(line));
    }
    let elements: Vec<_> = (1..).zip(elements).map(|(tag, element)| format!("{tag} {element}")).collect();
    let [nodes, elements] = [&nodes, &elements].map(|lines| lines.iter().map(String::as_str).collect::<Vec<_>>());
    let mesh = msh(&msh2(&["1 1 \"outer\"", "1 2 \"hole\""], &nodes, &elements));
    assert_eq!(["outer", "hole"].map(|name| flux(&mesh, name, |x, y| [x, y])), [18.0, -2.0]);
}

#[test]
fn a_cell_in_two_groups_counts_once() {
    let names = ["2 1 \"steel\"", "2 2 \"all\""];
    let repeated = ["1 2 2 1 1 1 2 3", "2 2 2 1 1 1 3 4", "3 2 2 2 1 1 2 3", "4 2 2 2 1 1 4 3"];
    let version4 = "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$PhysicalNames\n2\n2 1 \"steel\"\n2 2 \"all\"\n\
        $EndPhysicalNames\n$Entities\n0 0 1 0\n1 0 0 0 1 1 0 2 1 -2 0\n$EndEntities\n$Nodes\n1 4 1 4\n2 1 0 4\n1\n2\n3\n4\n\
        0 0 0\n1 0 0\n1 1 0\n0 1 0\n$EndNodes\n$Elements\n1 2 1 2\n2 1 2 2\n1 1 2 3\n2 1 3 4\n$EndElements\n";
    for mesh in [msh(&msh2(&names, &SQUARE, &repeated)), msh(version4)] {
        assert_eq!((mesh.cell_count(), &*sets(&mesh)), (2, "all:2:2 steel:2:2"));
        assert_close(mesh.measure(), 1.0);
    }
}

#[test]
fn one_tag_in_two_dimensions_makes_two_sets() {
    let cases: [(&[&str], _, _, _); 3] = [
        (&["3 1 \"body\"", "2 1 \"wall\""], "body", "wall", "body:3:1 wall:2:1"),
        (&[], "1", "1", "1:3:1 1@2:2:1"),
        (&["3 1 \"a\"", "2 1 \"a\""], "a", "a@2", "a:3:1 a@2:2:1"),
    ];
    for (names, cells, facets, listing) in cases {
        let nodes = ["1 0 0 0", "2 1 0 0", "3 0 1 0", "4 0 0 1"];
        let mesh = msh(&msh2(names, &nodes, &["1 2 2 1 1 1 2 3", "2 4 2 1 1 1 2 3 4"]));
        assert_eq!((mesh.cell_set(cells).unwrap(), mesh.facet_set(facets).unwrap().len()), (&[0][..], 1));
        assert_eq!(sets(&mesh), listing);
    }
}

#[test]
fn both_formats_put_the_mid_side_nodes_of_a_tetrahedron_right() {
    let nodes = [
        "1 0 0 0",
        "2 1 0 0",
        "3 0 1 0",
        "4 0 0 1",
        "5 .5 0 0",
        "6 .5 .5 0",
        "7 0 .5 0",
        "8 0 0 .5",
        "9 0 .5 .5",
        "10 .6 0 .5",
    ];
    let deck = format!("*Node\n{}\n*Element,type=C3D10\n1,1,2,3,4,5,6,7,8,10,9", nodes.join("\n").replace(' ', ","));
    assert_close(inp(&deck).measure(), 11.0 / 60.0);
    assert_close(msh(&msh2(&[], &nodes, &["1 11 0 1 2 3 4 5 6 7 8 9 10"])).measure(), 11.0 / 60.0);
}

#[test]
fn sets_span_blocks_append_and_copy_other_sets_as_they_stood() {
    let mesh = inp("*Node\n1,0,0\n2,1,0\n3,1,1\n4,0,1\n5,2,0\n6,2,1\n*Element,type=CPS3\n10,1,2,3\n30,1,3,4\n\
        *Elset,elset=A\n30\n*Element,type=CPS4\n20,2,5,6,3\n*Elset,elset=B,generate\n10,30,10\n*Elset,elset=C\na,20\n\
        *Elset,elset=A\n10");
    let labels =
        |name| mesh.cell_set(name).unwrap().iter().map(|&c| mesh.cell_label(c as usize)).collect::<Vec<_>>().join(" ");
    assert_eq!(["A", "b", "C"].map(labels), ["10 30", "10 30 20", "30 20"]);
}

#[test]
fn labels_may_have_huge_gaps() {
    let deck = "*Node\n900000000,0,0\n7,1,0\n42,0,1\n*Element,type=CPS3\n999999999,900000000,7,42\n*Nset,nset=5\n7\n\
        *Nset,nset=all,generate\n1,999999999";
    let nodes = ["9000000000000000000 0 0 0", "7 1 0 0", "42 0 1 0"];
    for mesh in [inp(deck), msh(&msh2(&[], &nodes, &["1 15 1 5 7", "2 2 0 9000000000000000000 7 42"]))] {
        assert_eq!((mesh.nodes().len(), mesh.node_set("5").unwrap()), (3, &[1][..]));
        assert_close(mesh.measure(), 0.5);
    }
    assert_eq!(inp(deck).node_set("all").unwrap(), [0, 1, 2]);
}

#[test]
fn a_negative_physical_tag_reverses_the_curve() {
    let (names, cells) = (["1 1 \"with\"", "1 2 \"against\""], ["1 2 2 0 1 1 2 3", "2 2 2 0 1 1 3 4"]);
    // Version 2.2 repeats the line for each group. Gmsh reverses the repeat, and also reads a negative tag.
    let version2 = |repeat| msh2(&names, &SQUARE, &[&cells[..], &["3 1 2 1 1 1 3", repeat]].concat());
    let version4 = "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$PhysicalNames\n2\n1 1 \"with\"\n1 2 \"against\"\n\
        $EndPhysicalNames\n$Entities\n0 1 1 0\n1 0 0 0 1 1 0 2 1 -2 0\n1 0 0 0 1 1 0 0 0\n$EndEntities\n$Nodes\n1 4 1 4\n\
        2 1 0 4\n1\n2\n3\n4\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n$EndNodes\n$Elements\n2 3 1 3\n1 1 1 1\n3 1 3\n2 1 2 2\n1 1 2 3\n\
        2 1 3 4\n$EndElements\n";
    for text in [&version2("4 1 2 2 1 3 1"), &version2("4 1 2 -2 1 1 3"), version4] {
        assert_eq!(["with", "against"].map(|name| flux(&msh(text), name, |_, _| [1.0, 0.0])), [1.0, -1.0], "{text}");
    }
}

#[test]
fn nodes_inside_a_volume_may_have_parameters() {
    for parameters in [" 0.1 0.2 0.3", ""] {
        let nodes = ["0 0 0", "1 0 0", "0 1 0", "0 0 1"].map(|x| format!("{x}{parameters}\n")).concat();
        let mesh = msh(&format!(
            "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 4 1 4\n3 1 1 4\n1\n2\n3\n4\n{nodes}$EndNodes\n$Elements\n1 1 1 1\n\
             3 1 4 1\n1 1 2 3 4\n$EndElements\n"
        ));
        assert_close(mesh.measure(), 1.0 / 6.0);
    }
}
