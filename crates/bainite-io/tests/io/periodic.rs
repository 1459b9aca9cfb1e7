//! Gmsh's periodic boundaries.

use bainite_io::{parse_gmsh, read_mesh};
use bainite_mesh::{Feature, Mesh, Motion, Note, distribute, partition_along_curve};
use bainite_ranks::on_thread_ranks;

use crate::{facet_positions, msh, msh2, sample};

const SECTORS: [&str; 5] =
    ["sector_22.msh", "sector_22_binary.msh", "sector_40.msh", "sector_41.msh", "sector_41_binary.msh"];

fn is_near(a: [f64; 3], b: [f64; 3]) -> bool {
    (0..3).all(|k| (a[k] - b[k]).abs() < 1e-9)
}

/// Asserts the motions of `sector.geo`, scaled by `unit`.
#[track_caller]
fn assert_sector(mesh: &Mesh, unit: f64) {
    let [along, around] = &mesh.model().periodic[..] else { panic!("{:?}", mesh.model()) };
    assert!(matches!(along.motion, Motion::Translation(shift) if is_near(shift, [0.0, 0.0, 0.5 * unit])));
    assert!(matches!(around.motion, Motion::Rotation { .. }) && mesh.model().unsupported.is_empty());
    assert!(is_near(around.motion.apply([2.0 * unit + 1.0, 0.0, 7.0]), [2.0 * unit + 0.5, 0.75_f64.sqrt(), 7.0]));
}

#[track_caller]
fn assert_sets_match(mesh: &Mesh, nodes: usize) {
    for pair in &mesh.model().periodic {
        let [source, target] = [&pair.source, &pair.target].map(|set| facet_positions(mesh, set));
        assert_eq!([source.len(), target.len()], [nodes; 2]);
        assert!(source.iter().all(|&x| target.iter().any(|&y| is_near(pair.motion.apply(x), y))));
    }
}

#[test]
fn every_version_gives_the_translation_and_the_rotation() {
    for name in SECTORS {
        let mesh = read_mesh(sample(name)).unwrap();
        assert_sector(&mesh, 1.0);
        assert_sets_match(&mesh, 4);
        assert_eq!(mesh.sets().count(), 0);
        let bytes = std::fs::read(sample(name)).unwrap();
        let start = bytes.windows(9).position(|word| word == b"$Periodic").unwrap();
        assert!((start + 1..bytes.len() - 1).all(|length| parse_gmsh(&bytes[..length], name).is_err()), "{name}");
    }
}

#[test]
fn periodicity_follows_the_mesh_while_it_holds() {
    let mesh = read_mesh(sample(SECTORS[0])).unwrap().refined().unwrap().with_geometry_order(2).unwrap().shuffled(3);
    assert_sets_match(&mesh, 25);
    let enlarge = |x: [f64; 3]| x.map(|x| 10.0 * x);
    assert_sector(&mesh.mapped(enlarge).unwrap(), 10.0);
    on_thread_ranks(3, |ranks| {
        let part = distribute(&ranks, || Ok((mesh.clone(), partition_along_curve(&mesh, 3))))?;
        part.mapped(enlarge).map(|moved| assert_sector(&moved, 10.0))
    })
    .unwrap();
    let stretched = mesh.mapped(|[x, y, z]| [x, 2.0 * y, z]).unwrap();
    assert!(
        matches!(stretched.model().periodic[..], [ref only] if only.motion == Motion::Translation([0.0, 0.0, 0.5]))
    );
    assert!(stretched.notes().contains(&Note::PeriodicityLost));
}

/// A square with these lines in `$Periodic`, which is line 18.
fn square(link: &str) -> Mesh {
    let nodes = ["1 0 0 0", "2 1 0 0", "3 1 1 0", "4 0 1 0"];
    msh(&format!("{}$Periodic\n1\n{link}\n$EndPeriodic\n", msh2(&[], &nodes, &["1 3 2 0 1 1 2 3 4"])))
}

#[test]
fn the_nodes_give_the_motion_without_an_affine_map() {
    assert_eq!(square("1 2 4\n2\n2 1\n3 4").model().periodic[0].motion, Motion::Translation([1.0, 0.0, 0.0]));
    // The bottom turns about the origin onto the left side.
    assert!(is_near(square("1 4 1\n2\n1 1\n4 2").model().periodic[0].motion.apply([3.0, 1.0, 0.0]), [-1.0, 3.0, 0.0]));
}

#[test]
fn a_link_without_nodes_needs_its_elements_or_its_rim() {
    // Two squares, one on the other. Only the lower one's sides are linked.
    let nodes = ["1 0 0 0", "2 1 0 0", "3 1 1 0", "4 0 1 0", "5 1 2 0", "6 0 2 0"];
    let read = |side: &[&str], count: usize, more: &str| {
        let cells = msh2(&[], &nodes, &[&["1 3 2 0 1 1 2 3 4", "2 3 2 0 1 4 3 5 6"], side].concat());
        let link = "1 2 4\nAffine 1 0 0 1 0 1 0 0 0 0 1 0 0 0 0 1\n0";
        let mesh = msh(&format!("{cells}$Periodic\n{count}\n{link}\n{more}$EndPeriodic\n"));
        let facets = mesh.model().periodic.iter().map(|pair| mesh.facet_set(&pair.target).unwrap().len());
        (facets.sum::<usize>(), mesh.model().unsupported.len())
    };
    assert_eq!(read(&["3 1 2 0 2 2 3"], 1, ""), (1, 0));
    assert_eq!(read(&[], 3, "0 2 1\n1\n2 1\n0 5 6\n1\n5 6\n"), (2, 0));
    assert_eq!(read(&[], 3, "0 2 1\n1\n2 1\n0 3 4\n1\n3 4\n"), (0, 1));
}

#[test]
fn a_link_that_pairs_no_opposite_sides_is_unsupported() {
    // A twist, a side and a diagonal, and two lone corners.
    for link in ["1 2 4\n2\n3 1\n2 4", "1 2 4\n2\n2 1\n4 4", "0 2 1\n1\n2 1"] {
        let mesh = square(link);
        let [stated] = &mesh.model().unsupported[..] else { panic!("{link}") };
        assert_eq!((stated.feature, stated.location.line), (Feature::Periodicity, Some(18)));
    }
}

#[test]
fn binary_version_4_0_announces_its_affine_map_with_a_negative_count() {
    let ints = |values: &[i32]| values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
    let longs = |values: &[i64]| values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>();
    let node = |tag: i32| [ints(&[tag]), f64::from(tag).to_le_bytes().to_vec(), vec![0; 16]].concat();
    for affine in [vec![], [longs(&[-1]), vec![0; 128]].concat()] {
        #[rustfmt::skip]
        let pieces: [&[u8]; 19] = [
            b"$MeshFormat\n4 1 8\n", &ints(&[1]), b"\n$EndMeshFormat\n$Nodes\n",
            &longs(&[1, 2]), &ints(&[1, 1, 0]), &longs(&[2]), &node(1), &node(2), b"\n$EndNodes\n$Elements\n",
            &longs(&[1, 1]), &ints(&[1, 1, 1]), &longs(&[1]), &ints(&[1, 1, 2]), b"\n$EndElements\n$Periodic\n",
            &ints(&[1, 0, 2, 1]), &affine, &longs(&[1]), &ints(&[2, 1]), b"\n$EndPeriodic\n",
        ];
        let mesh = parse_gmsh(&pieces.concat(), "line.msh").unwrap();
        assert_eq!(mesh.model().periodic[0].motion, Motion::Translation([1.0, 0.0, 0.0]));
    }
}
