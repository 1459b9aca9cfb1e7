use std::fs;
use std::path::Path;

use super::{chart, draw, pages};

const EXAMPLE: &str = "fn main() {
    // ANCHOR: sum
    let a = 1;
    let b = a + 1;
    // ANCHOR_END: sum
    // ANCHOR: open
    let c = b;
}";

/// The faults of a small, sound repository after `text` is appended to one of its files.
fn faults(file: &str, text: &str) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let sound = [
        ("README.md", "# Top\n"),
        ("docs/SUMMARY.md", "[Start](README.md)\n- [A](a.md)\n- [B](deep/b.md)\n"),
        ("docs/README.md", "# Start\n"),
        ("docs/a.md", "# A\n\n## The `heat` command, again\n\n## A\n"),
        ("docs/deep/b.md", "# B\n"),
        ("crates/bainite/examples/sum.rs", EXAMPLE),
        ("crates/bainite/src/lib.rs", "pub fn f() {}"),
    ];
    for (name, content) in sound.into_iter().chain([(file, text)]) {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + "\n" + content).unwrap();
    }
    pages::survey(root.path()).unwrap().faults
}

fn included(argument: &str) -> String {
    format!("```rust,ignore\n{{{{#include ../crates/bainite/{argument}}}}}\n```")
}

#[track_caller]
fn assert_fault(file: &str, text: &str, cause: &str) {
    let faults = faults(file, text);
    assert!(faults.len() == 1 && faults[0].starts_with(file) && faults[0].contains(cause), "{text}: {faults:?}");
}

#[test]
fn sound_pages_pass() {
    for (file, text) in [
        ("docs/a.md", &included("examples/sum.rs:sum")[..]),
        ("docs/a.md", "[0, 1], `[x](y)`, [up](#a-1), [out](https://example.org/#x)\n\n    cargo run"),
        ("docs/deep/b.md", "[a](../a.md#the-heat-command-again) [code](../../crates/bainite/examples/sum.rs)"),
        ("README.md", "[book](docs/README.md#start) [all](docs)\n```rust\nlet b = a + 1;\nlet c = b;\n```"),
    ] {
        assert_eq!(faults(file, text), [""; 0], "{text}");
    }
}

#[test]
fn broken_listings_are_found() {
    assert_fault("docs/a.md", &included("examples/gone.rs:sum"), "does not exist");
    for anchor in ["su", "open", "2:3"] {
        assert_fault("docs/a.md", &included(&format!("examples/sum.rs:{anchor}")), "has no lines between");
    }
    assert_fault("docs/a.md", &included("examples/sum.rs"), "would show its anchors");
    assert_fault("docs/a.md", &included("src/lib.rs"), "included from an example");
    assert_fault("docs/a.md", "```rust\nlet a = 1;\n```", "included from an example");
    assert_fault("docs/a.md", "```\nlet a = 1;\n```", "looks like Rust");
    assert_fault("docs/a.md", "    solver.solve()?;", "looks like Rust");
    assert_fault("README.md", "```rust\nlet a = 1;\nlet c = b;\n```", "README.md:4: no example has these lines");
}

#[test]
fn broken_links_are_found() {
    assert_fault("README.md", "[a](docs/c.md)", "docs/c.md does not exist");
    assert_fault("README.md", "[a](docs/a.md#b)", "no heading #b");
    assert_fault("README.md", "[a](#bottom)", "no heading #bottom");
    assert_fault("README.md", "[a][b]", "[b] is not defined");
    assert_fault("docs/a.md", "| a |\n|---|\n| ![a](plots/a.png) |", "plots/a.png does not exist");
    assert_fault("docs/a.md", "[a](../../docs/a.md)", "does not exist");
    for lost in ["../README.md", "README.md", "../crates"] {
        assert_fault("docs/a.md", &format!("[a]({lost})"), "the built book cannot link");
    }
    assert_fault("docs/SUMMARY.md", "- [C](c.md)", "c.md does not exist");
    assert_fault("docs/c.md", "# C", "does not list this page");
}

#[test]
fn a_plot_needs_an_example_that_writes_it() {
    let output = tempfile::tempdir().unwrap();
    let error = draw(output.path(), Path::new("docs/plots/a.svg")).unwrap_err();
    assert_eq!(error.to_string(), "no example writes a.csv");
}

#[test]
fn a_chart_has_a_dot_for_each_row_and_refuses_bad_tables() {
    let svg = chart::lines("x,y: Bainite,exact\n0,1,1\n5,100,100\n10,10000,10000\n").unwrap();
    assert!(svg.matches("<circle").count() == 3 && svg.contains("exact"), "{svg}");
    assert!(chart::lines("x,y: a\n0,1\n1,NaN\n").is_err() && chart::lines("x,y\n0,1\n1,2\n").is_err());
}

#[test]
fn the_bars_show_the_first_time_of_each_run() {
    let line =
        |value| format!(r#"{{"case":"a","device":"cpu","precision":"f64","metric":"assemble_ms","value":{value}}}"#);
    let svg = chart::assembly_times(&[line(1.25), line(7.75)].join("\n")).unwrap();
    assert!(svg.contains("a, cpu, f64") && svg.contains("1.25") && !svg.contains("7.75"), "{svg}");
    assert!(chart::assembly_times("no figures").is_err());
}
