use std::fs;
use std::path::Path;

/// The lines under `folder`, which is `depth` modules below `form`, that name another module of this crate.
fn outside_paths(folder: &Path, depth: usize) -> Vec<String> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(outside_paths(&path, depth + 1));
            continue;
        }
        let to_crate_root = "super::".repeat(depth + if path.ends_with("mod.rs") { 1 } else { 2 });
        for line in fs::read_to_string(&path).unwrap().lines() {
            let code = line.split("//").next().unwrap();
            let is_allowed = |rest: &str| rest.starts_with("form::");
            if code.contains(&to_crate_root) || !code.split("crate::").skip(1).all(is_allowed) {
                found.push(format!("{}: {line}", path.display()));
            }
        }
    }
    found
}

#[test]
fn the_form_language_imports_nothing_of_execution() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(outside_paths(&source.join("form"), 0), Vec::<String>::new());
    assert!(!outside_paths(&source.join("assembler"), 0).is_empty(), "the search finds imports where there are some");
}
