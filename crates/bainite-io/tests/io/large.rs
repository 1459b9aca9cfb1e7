//! Files that are read or written in many pieces.

use std::ops::Range;

use bainite_io::{Values, VtuCells, VtuFile, parse_abaqus, parse_gmsh, read_mesh};
use bainite_mesh::Mesh;
use base64::Engine;

use crate::assert_fails;

const CELLS: usize = 30_000;
const NODES: usize = 2 * CELLS + 2;

/// The nodes of a strip of rectangles. Labels are ten times the index, and one more.
fn position(node: usize) -> [f64; 3] {
    [(node / 2) as f64 / 3.0, (node % 2) as f64, 0.0]
}

fn corners(cell: usize) -> [usize; 4] {
    [0, 2, 3, 1].map(|step| 2 * cell + step)
}

fn label(index: usize) -> usize {
    10 * index + 1
}

fn assert_is_strip(mesh: &Mesh) {
    assert!(mesh.nodes().iter().copied().eq((0..NODES).map(position)));
    assert_eq!(mesh.cell_count(), CELLS);
    for cell in 0..CELLS {
        assert_eq!(mesh.cell(cell).1, corners(cell).map(|node| node as u32));
        assert_eq!(mesh.cell_label(cell), label(cell).to_string());
    }
}

/// `gap` stands between the second and the third node of an element.
fn deck(gap: &str) -> Vec<String> {
    let node = |node| format!("{}, {}, {}", label(node), position(node)[0], position(node)[1]);
    let element = |cell| {
        let [a, b, c, d] = corners(cell).map(label);
        format!("{}, {a}, {b}{gap}{c}, {d}", label(cell))
    };
    let nodes = ["*Node".to_owned()].into_iter().chain((0..NODES).map(node));
    nodes.chain(["*Element, type=CPS4, elset=all".to_owned()]).chain((0..CELLS).map(element)).collect()
}

#[test]
fn a_long_deck_is_read_however_its_lines_end() {
    let folder = tempfile::tempdir().unwrap();
    for (gap, end) in [(",", "\n"), (" ,\r\n\t", ",\r\n"), ("\n", "\n"), (",", "\r")] {
        let mut lines = deck(gap);
        lines.insert(NODES / 2, "** a comment".into());
        lines.insert(NODES + CELLS / 2, String::new());
        std::fs::write(folder.path().join("a.inp"), lines.join(end) + end).unwrap();
        let mesh = read_mesh(folder.path().join("a.inp")).unwrap();
        assert_is_strip(&mesh);
        assert_eq!(mesh.cell_set("all").unwrap().len(), CELLS);
    }
}

#[test]
fn the_first_fault_of_a_long_deck_wins() {
    let mut lines = deck(",\n");
    let (last, middle) = (NODES + 2 + CELLS - 10, NODES + 2 + CELLS / 2);
    // An element takes two lines.
    let line_of = |index: usize| index + 1 + index.saturating_sub(NODES + 2);
    for (index, text, words) in [
        (last, "7, 1, 21,\n31, 5", "element 7 uses node 5"),
        (middle + 1, "9, 1, 21,\nx, 11", ""),
        (middle, "1, 1, 21,\n31, 11", "expected a new element label, but 1 is taken"),
        (NODES - 10, "5, 1e999, 0", "expected a coordinate"),
        (NODES / 2, "1, 5, 5", "expected a new node label"),
    ] {
        lines[index] = text.into();
        let line = line_of(index) + usize::from(words.is_empty());
        assert_fails(parse_abaqus(lines.join("\n").as_bytes(), "a.inp"), &format!("line {line}: {words}"));
    }
}

/// Version 4.1 as text.
fn msh(gap: &str) -> Vec<String> {
    let mut lines = vec![format!("$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 {NODES} 1 1\n2 1 0 {NODES}")];
    lines.extend((0..NODES).map(|node| label(node).to_string()));
    lines.extend((0..NODES).map(position).map(|[x, y, z]| format!("{x} {y}{gap}{z}")));
    lines.push(format!("$EndNodes\n$Elements\n1 {CELLS} 1 1\n2 1 3 {CELLS}"));
    lines.extend((0..CELLS).map(|cell| {
        let [a, b, c, d] = corners(cell).map(label);
        format!("{} {a} {b}{gap}{c} {d}", label(cell))
    }));
    lines.push("$EndElements".into());
    lines
}

#[test]
fn a_long_gmsh_text_is_read_however_its_lines_end_and_its_first_fault_wins() {
    for (gap, end) in [(" ", "\n"), (" ", " \r\n"), ("\n", "\n"), (" ", "\n\n")] {
        assert_is_strip(&parse_gmsh(msh(gap).join(end).as_bytes(), "a.msh").unwrap());
    }
    let mut lines = msh(" ");
    for (cell, text, words) in
        [(CELLS - 5, "7 1 21 31 11 1", "expected an element"), (5000, "7 1 21 31 5", "element 7")]
    {
        lines[2 * NODES + 2 + cell] = text.into();
        let line = 2 * NODES + 11 + cell;
        assert_fails(parse_gmsh(lines.join("\n").as_bytes(), "a.msh"), &format!("line {line}: {words}"));
    }
}

#[test]
fn long_binary_files_are_read() {
    let ints = |values: &[usize]| values.iter().flat_map(|&value| (value as i32).to_le_bytes()).collect::<Vec<_>>();
    let sizes = |values: &[usize]| values.iter().flat_map(|&value| (value as u64).to_le_bytes()).collect::<Vec<_>>();
    let reals = |node| position(node).into_iter().flat_map(f64::to_le_bytes);
    let start =
        |version: &str| format!("$MeshFormat\n{version} 1 8\n\x01\0\0\0\n$EndMeshFormat\n$Nodes\n").into_bytes();

    let mut new = [start("4.1"), sizes(&[1, NODES, 1, 1]), ints(&[2, 1, 0]), sizes(&[NODES])].concat();
    new.extend((0..NODES).flat_map(|node| sizes(&[label(node)])).chain((0..NODES).flat_map(reals)));
    new.extend(b"\n$EndNodes\n$Elements\n");
    new.extend([sizes(&[1, CELLS, 1, 1]), ints(&[2, 1, 3]), sizes(&[CELLS])].concat());
    new.extend((0..CELLS).flat_map(|cell| [sizes(&[label(cell)]), sizes(&corners(cell).map(label))].concat()));

    let mut old = [start("2.2"), format!("{NODES}\n").into_bytes()].concat();
    old.extend((0..NODES).flat_map(|node| ints(&[label(node)]).into_iter().chain(reals(node))));
    old.extend(format!("\n$EndNodes\n$Elements\n{CELLS}\n").bytes().chain(ints(&[3, CELLS, 2])));
    let element = |cell| [ints(&[label(cell), 1 + cell / 7000 % 2, 1]), ints(&corners(cell).map(label))].concat();
    old.extend((0..CELLS).flat_map(element));

    for (mut bytes, tag_bytes) in [(new, 8), (old, 4)] {
        let last_node = bytes.len() - tag_bytes;
        bytes.extend(b"\n$EndElements\n");
        let mesh = parse_gmsh(&bytes, "a.msh").unwrap();
        assert_is_strip(&mesh);
        if tag_bytes == 4 {
            assert!(mesh.cell_set("2").unwrap().iter().copied().eq((7000..14_000).chain(21_000..28_000)));
        }
        bytes[last_node] += 1;
        assert_fails(parse_gmsh(&bytes, "a.msh"), &format!("element {} uses node", label(CELLS - 1)));
    }
}

#[test]
fn computed_arrays_are_written_whole_on_any_number_of_threads() {
    let (folder, count) = (tempfile::tempdir().unwrap(), 100_001);
    let cells = VtuCells::new((0..count).map(|cell| if cell % 3 == 0 { (5, 3) } else { (9, 4) }));
    let points = cells.point_count();
    let by_cell = |some: Range<usize>, out: &mut Vec<f64>| {
        out.extend((3 * cells.points_of(some.start).start..3 * cells.points_of(some.end - 1).end).map(|k| k as f64))
    };
    let by_row = |some: Range<usize>, out: &mut Vec<f64>| out.extend((7 * some.start..7 * some.end).map(|k| k as f64));
    let connectivity = Vec::from_iter(0..points as u32).into();
    let mut file = VtuFile::new(Values::by_cell(&cells, 3, by_cell), cells.clone(), connectivity);
    file.add_cell_data("seven", 7, Values::by_row(count, 7, by_row)).unwrap();
    let texts = [1, 5].map(|threads| {
        let (pool, path) = (rayon::ThreadPoolBuilder::new().num_threads(threads).build(), folder.path().join("a.vtu"));
        pool.unwrap().install(|| file.write(&path)).unwrap();
        std::fs::read_to_string(path).unwrap()
    });
    assert!(texts[0] == texts[1]);
    for (name, len) in [("Points", 3 * points), ("seven", 7 * count)] {
        let array = texts[0].split(&format!(" Name=\"{name}\"")).nth(1).unwrap().split(['>', '<']).nth(1).unwrap();
        let numbers = (0..len).flat_map(|k| (k as f64).to_ne_bytes());
        let expected: Vec<u8> = (8 * len as u64).to_ne_bytes().into_iter().chain(numbers).collect();
        assert!(base64::engine::general_purpose::STANDARD.decode(array).unwrap() == expected);
    }
}
