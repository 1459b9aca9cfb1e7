//! Random meshes, written as the specifications describe and read again.

use bainite_element::{CellType, Shape};
use bainite_io::{parse_abaqus, parse_gmsh};
use bainite_mesh::{Grid, Mesh};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The number of the complete type of each shape and order.
fn gmsh_code(cell_type: Option<CellType>) -> i64 {
    let codes = [[15; 3], [1, 8, 26], [2, 9, 21], [3, 10, 36], [4, 11, 29], [5, 12, 92], [6, 13, 90], [7, 14, 0]];
    cell_type.map_or(15, |cell_type| codes[cell_type.shape() as usize][cell_type.order() - 1])
}

/// Each cell, and then each facet of `left`, with its dimension.
fn elements(mesh: &Mesh) -> Vec<(i64, Option<CellType>, Vec<u32>)> {
    let dimension = mesh.dimension() as i64;
    let cells = (0..mesh.cell_count()).map(|i| (dimension, Some(mesh.cell(i).0), mesh.cell(i).1.to_vec()));
    let facet = |&facet: &bainite_mesh::Facet| {
        (
            dimension - 1,
            mesh.cell(facet.cell as usize).0.facet_type(facet.local.into()),
            mesh.facet_nodes(facet).collect(),
        )
    };
    cells.chain(mesh.facet_set("left").unwrap().iter().map(facet)).collect()
}

#[derive(Clone, Copy, Debug)]
struct Style {
    version: &'static str,
    is_binary: bool,
    is_big_endian: bool,
    size_bytes: usize,
    /// The distance between tags.
    gap: i64,
}

struct Writer(Vec<u8>, Style);

impl Writer {
    fn text(&mut self, text: &str) -> &mut Writer {
        self.0.extend(text.bytes());
        self
    }

    fn number(&mut self, text: String, little_endian: &[u8]) {
        match (self.1.is_binary, self.1.is_big_endian) {
            (false, _) => self.0.extend((text + " ").bytes()),
            (true, false) => self.0.extend(little_endian),
            (true, true) => self.0.extend(little_endian.iter().rev()),
        }
    }

    fn whole(&mut self, bytes: usize, values: &[i64]) -> &mut Writer {
        values.iter().for_each(|value| self.number(value.to_string(), &value.to_le_bytes()[..bytes]));
        self
    }

    fn ints(&mut self, values: &[i64]) -> &mut Writer {
        self.whole(4, values)
    }

    fn sizes(&mut self, values: &[i64]) -> &mut Writer {
        self.whole(self.1.size_bytes, values)
    }

    fn reals(&mut self, values: &[f64]) -> &mut Writer {
        values.iter().for_each(|value| self.number(format!("{value:e}"), &value.to_le_bytes()));
        self
    }

    fn end(&mut self) -> &mut Writer {
        self.text(if self.1.is_binary { "" } else { "\n" })
    }

    fn tags(&mut self, indices: &[u32]) -> &mut Writer {
        let tags: Vec<_> = indices.iter().map(|&index| 1 + i64::from(index) * self.1.gap).collect();
        if self.1.version == "4.1" { self.sizes(&tags) } else { self.ints(&tags) }
    }

    /// The start of a block of one item of version 4.
    fn block(&mut self, dimension: i64, kind: i64) -> &mut Writer {
        let entity = if self.1.version == "4.1" { [dimension, 1] } else { [1, dimension] };
        self.ints(&entity).ints(&[kind]).sizes(&[1]).end()
    }

    fn open(&mut self, section: &str, count: usize) {
        let count = count as i64;
        self.text(&format!("${section}\n"));
        match self.1.version {
            "2.2" => self.text(&format!("{count}\n")),
            "4" => self.sizes(&[count, count]).end(),
            _ => self.sizes(&[count, count, 1, count * self.1.gap]).end(),
        };
    }
}

fn gmsh_file(mesh: &Mesh, style: Style) -> Vec<u8> {
    let (mut out, is_old) = (Writer(Vec::new(), style), style.version == "2.2");
    out.text(&format!("$MeshFormat\n{} {} {}\n", style.version, u8::from(style.is_binary), style.size_bytes));
    out.ints(if style.is_binary { &[1] } else { &[] }).text("\n$EndMeshFormat\n$Unknown\n$Nodes\n$EndUnknown\n");
    out.text(&format!("$PhysicalNames\n1\n{} 1 \"left\"\n$EndPhysicalNames\n", mesh.dimension() - 1));
    if !is_old {
        out.text("$Entities\n").sizes(&[1; 4]).end();
        for dimension in 0..4 {
            let coordinates = if (dimension, style.version) == (0, "4.1") { 3 } else { 6 };
            out.ints(&[1]).reals(&[0.0; 6][..coordinates]).sizes(&[1]).ints(&[1]).sizes(&[0][..dimension.min(1)]).end();
        }
        out.text("\n$EndEntities\n");
    }
    out.open("Nodes", mesh.nodes().len());
    for (node, x) in (0..).zip(mesh.nodes()) {
        if is_old { &mut out } else { out.block(3, 0) }.tags(&[node]).reals(x).end();
    }
    out.text("\n$EndNodes\n").open("Elements", elements(mesh).len());
    for (index, (dimension, cell_type, nodes)) in (0..).zip(elements(mesh)) {
        let code = gmsh_code(cell_type);
        match (is_old, style.is_binary) {
            (true, true) => out.ints(&[code, 1, 2]).tags(&[index]).ints(&[1, 1]),
            (true, false) => out.tags(&[index]).ints(&[code, 2, 1, 1]),
            _ => out.block(dimension, code).tags(&[index]),
        };
        out.tags(&nodes).end();
    }
    out.text("\n$EndElements\n");
    out.0
}

fn abaqus_file(mesh: &Mesh, gap: usize) -> String {
    let line = |(node, [x, y, z]): (usize, &[f64; 3])| format!("{}, {x:e}, {y:e}, {z:e}\n", 1 + node * gap);
    let mut deck = "*Node\n".to_owned() + &mesh.nodes().iter().enumerate().map(line).collect::<String>();
    for (index, (dimension, _, nodes)) in elements(mesh).into_iter().enumerate() {
        let labels: String = nodes.iter().map(|&node| format!("{},", 1 + node as usize * gap)).collect();
        let set = if index < mesh.cell_count() { "1" } else { "left" };
        let Some(family) = [None, Some("T3D"), Some("CPS"), Some("C3D")][dimension as usize] else { continue };
        deck += &format!("*Element, type={family}{}, elset={set}\n{}, {labels}\n", nodes.len(), 1 + index * gap);
    }
    deck
}

fn assert_same(read: &Mesh, mesh: &Mesh) {
    assert_eq!((read.nodes(), read.cell_count()), (mesh.nodes(), mesh.cell_count()));
    assert!((0..mesh.cell_count()).all(|cell| read.cell(cell) == mesh.cell(cell)));
    assert_eq!(read.cell_set("1").unwrap().len(), mesh.cell_count());
    assert_eq!(read.facet_set("left").unwrap(), mesh.facet_set("left").unwrap());
}

/// Refined pyramids are mixed with tetrahedra.
fn random_mesh(shape: Shape, order: usize, seed: u64) -> Mesh {
    let (order, divisions) = if shape == Shape::Pyramid { (order.min(2), 1) } else { (order, 2) };
    let mesh = Grid::new(shape, divisions).build().unwrap().with_geometry_order(order).unwrap();
    if shape == Shape::Pyramid { mesh.refined().unwrap() } else { mesh }.perturbed(0.1, seed).unwrap().shuffled(seed)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn gmsh_files_read_back_bit_for_bit(
        (shape, order, seed) in (1..8usize, 1..4usize, any::<u64>()),
        (version, size_bytes) in prop::sample::select(&[("2.2", 8), ("4", 8), ("4.1", 8), ("4.1", 4)][..]),
        (is_binary, is_big_endian, gap) in (any::<bool>(), any::<bool>(), prop::sample::select(&[1, 5, 100_000][..])),
    ) {
        let mesh = random_mesh(Shape::ALL[shape], order, seed);
        let file = gmsh_file(&mesh, Style { version, is_binary, is_big_endian, size_bytes, gap });
        assert_same(&parse_gmsh(&file, "a.msh").unwrap(), &mesh);
    }

    #[test]
    fn abaqus_files_read_back_bit_for_bit(shape in 2..8usize, seed in any::<u64>(), gap in 1..1000usize) {
        let mesh = random_mesh(Shape::ALL[shape], 1, seed);
        assert_same(&parse_abaqus(abaqus_file(&mesh, gap).as_bytes(), "a.inp").unwrap(), &mesh);
    }
}
