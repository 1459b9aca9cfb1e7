use std::{fs, io};

use bainite_element::Shape;
use bainite_io::{PvdFile, PvtuFiles, VtkCell, VtuFile, write_file};
use bainite_mesh::Grid;
use base64::Engine;

use crate::assert_fails;

#[test]
fn a_full_disk_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("result.vtu");
    let overflow =
        |out: &mut dyn io::Write| out.write_all(&vec![0; 1 << 20]).and(Err(io::ErrorKind::StorageFull.into()));
    assert_fails(write_file(&path, overflow), "result.vtu: no storage space");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    fs::write(&path, "old").unwrap();
    assert_fails(write_file(&path, overflow), "cannot write");
    assert_eq!((&*fs::read_to_string(&path).unwrap(), fs::read_dir(folder.path()).unwrap().count()), ("old", 1));
    assert_fails(write_file(&folder.path().join("absent/result.vtu"), |_| Ok(())), "cannot write");
    assert_fails(write_file(folder.path(), |_| Ok(())), "cannot write");
}

#[cfg(target_os = "linux")]
#[test]
fn links_pipes_and_open_descriptors_are_never_replaced() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [link, target, plain, pipe] = ["link", "target", "plain", "pipe"].map(|name| folder.path().join(name));
    symlink("target", &link).unwrap();
    write_file(&link, |out| write!(out, "one")).unwrap();
    fs::write(&plain, "").unwrap();
    assert!(link.is_symlink() && target.metadata().unwrap().mode() == plain.metadata().unwrap().mode());

    let open = fs::File::open(&target).unwrap();
    write_file(format!("/dev/fd/{}", open.as_raw_fd()).as_ref(), |out| write!(out, " two")).unwrap();
    assert_eq!(io::read_to_string(open).unwrap(), "one two");

    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        move || fs::read_to_string(pipe).unwrap()
    });
    write_file(&pipe, |out| write!(out, "three")).unwrap();
    assert!(pipe.metadata().unwrap().file_type().is_fifo());
    assert_eq!(reader.join().unwrap(), "three");
}

#[test]
fn a_vtu_file_holds_its_arrays_and_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let mut series = PvdFile::new(folder.path().join("a&b.pvd"));
    let mesh = Grid::new(Shape::Line, 2).build().unwrap();
    let mut file = VtuFile::of_mesh(&mesh);
    file.add_point_data("\"/><b>\0", 1, &[1.5, f64::MIN_POSITIVE, -3.0][..]).unwrap();
    assert_fails(file.add_cell_data("stress", 3, vec![0.0; 5]), "has 5 values, not 3 for each of 2 cells");
    let path = series.next_path();
    file.write(&path).unwrap();
    series.add(0.25, &path).unwrap();

    let text = fs::read_to_string(path).unwrap();
    let array = text.split("Name=\"&#34;/&#62;&#60;b&#62;\u{fffd}\"").nth(1).unwrap().split(['>', '<']).nth(1).unwrap();
    let expected = [24u64.to_ne_bytes(), 1.5f64.to_ne_bytes(), f64::MIN_POSITIVE.to_ne_bytes(), (-3f64).to_ne_bytes()];
    assert_eq!(base64::engine::general_purpose::STANDARD.decode(array).unwrap(), expected.concat());
    let list = fs::read_to_string(folder.path().join("a&b.pvd")).unwrap();
    assert!(list.contains(r#"timestep="0.25" part="0" file="a&#38;b_0000.vtu""#), "{list}");
}

fn names_in(folder: &tempfile::TempDir) -> Vec<String> {
    let names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[cfg(target_os = "linux")]
#[test]
fn an_unfinished_file_has_no_name_that_a_killed_process_could_leave() {
    let folder = tempfile::tempdir().unwrap();
    for (text, names) in [("new", &[][..]), ("replaced", &["a"][..])] {
        let write = |out: &mut dyn io::Write| {
            assert_eq!(names_in(&folder), names);
            write!(out, "{text}")
        };
        write_file(&folder.path().join("a"), write).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("a")).unwrap(), text);
    }
}

#[test]
fn a_rerun_removes_the_steps_and_pieces_of_the_old_series_and_nothing_else() {
    let (folder, mesh) = (tempfile::tempdir().unwrap(), Grid::new(Shape::Line, 1).build().unwrap());
    let (list, file) = (folder.path().join("s.pvd"), VtuFile::of_mesh(&mesh));
    let run = |steps: usize, ranks: Option<usize>| {
        let mut series = PvdFile::new(&list);
        for step in 0..steps {
            let mut path = series.next_path();
            if let Some(ranks) = ranks {
                let pieces = PvtuFiles::new(&path);
                (0..ranks).for_each(|rank| file.write(pieces.piece(rank)).unwrap());
                pieces.write_index(&file, ranks).unwrap();
                path = pieces.index().to_owned();
            } else {
                file.write(&path).unwrap();
            }
            series.add(step as f64, path).unwrap();
            let text = fs::read_to_string(&list).unwrap();
            assert!(text.matches("<DataSet ").count() == step + 1 && text.ends_with("/>\n</Collection>\n</VTKFile>\n"));
        }
        names_in(&folder).join(" ")
    };
    fs::write(folder.path().join("s_0009.vtu"), "another's").unwrap();
    run(4, None);
    assert_eq!(run(2, None), "s.pvd s_0000.vtu s_0001.vtu s_0009.vtu");
    run(3, Some(3));
    assert_eq!(run(1, Some(2)), "s.pvd s_0000.pvtu s_0000_0.vtu s_0000_1.vtu s_0009.vtu");
    assert_eq!(run(1, None), "s.pvd s_0000.vtu s_0009.vtu");
    fs::write(&list, fs::read_to_string(&list).unwrap().replace("s_0000", "s_0009")).unwrap();
    assert_eq!(run(1, None), "s.pvd s_0000.vtu s_0009.vtu");
}

#[cfg(target_os = "linux")]
#[test]
fn a_series_writes_bytes_in_proportion_to_its_steps() {
    let written = || {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse::<u64>().unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let (list, step) = (folder.path().join("s.pvd"), folder.path().join("step.vtu"));
    fs::write(&step, "").unwrap();
    let (mut series, before) = (PvdFile::new(&list), written());
    (0..1000).for_each(|time| series.add(time.into(), &step).unwrap());
    assert!(written() - before < 2 * list.metadata().unwrap().len());
}

#[test]
fn vtk_cells_have_every_point_of_their_lattice_once() {
    for n in 1..=VtkCell::MAX_ORDER {
        let (side, triangle) = (n + 1, (n + 1) * (n + 2) / 2);
        let counts = [
            side,
            triangle,
            side * side,
            triangle * (n + 3) / 3,
            side.pow(3),
            triangle * side,
            if n == 1 { 5 } else { 13 },
        ];
        for (&shape, count) in Shape::ALL[1..].iter().zip(counts) {
            let cell = VtkCell::new(shape, n).unwrap();
            let distinct: std::collections::HashSet<_> =
                cell.reference_nodes().iter().map(|x| x.map(f64::to_bits)).collect();
            assert_eq!([distinct.len(), cell.reference_nodes().len()], [count; 2], "{shape} {n}");
            assert!(cell.reference_nodes().iter().all(|&x| shape.contains(x, 1e-12)));
        }
    }
}
