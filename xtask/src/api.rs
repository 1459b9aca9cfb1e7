//! A snapshot of the public API, taken from the facade's documentation, in which the re-exports are spelt out.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::cargo::{cargo, run};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/bainite/api.txt");

/// Writes the snapshot, or with `checks` fails if it differs from the API.
pub fn snapshot(checks: bool) -> Result<()> {
    let output = cargo(&["metadata", "--no-deps", "--format-version", "1"]).output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    // With this folder and these flags, CI's lints have already made the documentation.
    let target = Path::new(metadata["target_directory"].as_str().ok_or("Cargo names no target folder")?).join("lints");
    let mut doc = cargo(&["doc", "--workspace", "--no-deps", "--features", "mpi,cubecl-cuda,cubecl-hip,cubecl-wgpu"]);
    run(doc.env("CARGO_TARGET_DIR", &target).env("RUSTDOCFLAGS", "-D warnings"))?;
    let folder = target.join("doc/bainite");
    let index = fs::read_to_string(folder.join("all.html"))?;
    let mut pages: Vec<&str> = between(&index, "<li><a href=\"", "\"").filter(|page| page.ends_with(".html")).collect();
    pages.sort_unstable();
    let mut api = String::new();
    for page in pages {
        api += &format!("{}\n", page.trim_end_matches(".html"));
        api.extend(signatures(&fs::read_to_string(folder.join(page))?).iter().map(|line| format!("    {line}\n")));
    }
    if !checks {
        return Ok(fs::write(SNAPSHOT, api)?);
    }
    let kept = fs::read_to_string(SNAPSHOT)?;
    match api.lines().zip(kept.lines()).find(|(found, kept)| found != kept) {
        None if api.lines().count() == kept.lines().count() => Ok(()),
        first => {
            Err(format!("the public API has changed, first at {first:?}. If that is meant, run `cargo xtask api`")
                .into())
        }
    }
}

/// Each piece of `text` that lies between `open` and the next `close`.
fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

/// The declaration on an item's page, its own methods and the traits that it has, as plain text.
fn signatures(page: &str) -> Vec<String> {
    let own = ["id=\"blanket-implementations\"", "id=\"implementors\""]
        .iter()
        .fold(page, |page, end| page.split(end).next().unwrap_or(page));
    let (own, traits) = own.split_once("id=\"trait-implementations\"").unwrap_or((own, ""));
    let own = own.split("id=\"deref-methods").next().unwrap_or(own);
    let declaration = between(own, "<pre class=\"rust item-decl\">", "</pre>");
    let methods = between(own, "<h4 class=\"code-header\">", "</h4>").filter(|method| method.starts_with("pub "));
    // The other automatic traits depend on the compiler's version.
    let is_listed = |line: &String| !["Freeze", "Unpin", "UnwindSafe"].iter().any(|name| line.contains(name));
    declaration
        .chain(methods)
        .chain(between(traits, "<h3 class=\"code-header\">", "</h3>"))
        .map(plain)
        .filter(is_listed)
        .collect()
}

/// One line of text from some HTML.
fn plain(html: &str) -> String {
    let spaced = html.replace("<div", " <div");
    let text: String = spaced.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect();
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(", )", ")");
    [("&lt;", "<"), ("&gt;", ">"), ("&#39;", "'"), ("&amp;", "&")]
        .iter()
        .fold(line, |line, (from, to)| line.replace(from, to))
}
