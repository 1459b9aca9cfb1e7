//! Outputs lose nothing, and leave nothing behind.

use crate::{Desk, TWO_SQUARES};

const SERIES: &str = "--fix left=1 --end-time 1 --device cpu --out s.pvd";

#[test]
fn a_shorter_rerun_leaves_none_of_its_old_steps() {
    let desk = Desk::new();
    desk.write("s_0020.vtu", "another's");
    let before = desk.files().len();
    desk.text(&format!("heat --grid quad:4 {SERIES} --steps 10"));
    desk.fails(&format!("heat --grid quad:4 {SERIES} --flux lefft=1"), "lefft");
    desk.text(&format!("heat --grid quad:4 {SERIES} --steps 3"));
    assert_eq!((desk.files().len() - before, desk.read("s.pvd").matches("<DataSet").count()), (5, 4));
    assert_eq!(desk.read("s_0020.vtu"), "another's");
}

#[test]
fn no_output_replaces_an_included_file() {
    let desk = Desk::new();
    desk.write("deck.inp", "*Include, input=nodes\n");
    desk.write("nodes", "*Include, input=s_0001.vtu\n*Include, input=a.png\n");
    desk.write("s_0001.vtu", TWO_SQUARES);
    desk.write("a.png", "** nothing\n");
    for output in ["--out nodes", "--plot a.png", SERIES] {
        desk.fails(&format!("heat deck.inp --fix-boundary 1 {output}"), "the mesh file includes it");
    }
    assert_eq!(desk.read("s_0001.vtu"), TWO_SQUARES);
}

#[cfg(unix)]
#[test]
fn no_output_replaces_the_mesh_under_any_name() {
    use std::os::unix::fs::symlink;
    let desk = Desk::new();
    std::fs::hard_link(desk.path("quad.msh"), desk.path("hard.vtu")).unwrap();
    for link in ["soft.vtu", "soft.png", "s_0002.vtu"] {
        symlink("quad.msh", desk.path(link)).unwrap();
    }
    for output in ["--out hard.vtu", "--out soft.vtu", "--plot soft.png", SERIES] {
        desk.fails(&format!("heat quad.msh --fix right=0 {output}"), "it is the mesh file");
    }
    symlink("a.png", desk.path("a.vtu")).unwrap();
    desk.fails("heat quad.msh --fix left=0 --out a.vtu --plot ./a.png", "the same file");
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_a_complete_series_and_no_other_file() {
    use std::os::unix::process::ExitStatusExt;
    // SIGINT and SIGHUP take the same path, but the tests' own caller may have them ignored.
    let signal = libc::SIGTERM;
    let desk = Desk::new();
    let before = desk.files().len();
    let mut child = desk.command(&format!("heat --grid quad:4 {SERIES} --steps 1000000")).spawn().unwrap();
    while !desk.path("s_0005.vtu").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    // This is how an unfinished file looks on a file system that has no unnamed ones.
    desk.write(&format!(".bainite-{}-abcdef", child.id()), "half");
    // SAFETY: the call touches no memory, and the child has not been waited for, so the number is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    assert_eq!(child.wait().unwrap().signal(), Some(signal));
    let list = desk.read("s.pvd");
    assert!(list.ends_with("</VTKFile>\n"));
    assert_eq!(desk.files().len() - before, 1 + list.matches("<DataSet").count());
}
