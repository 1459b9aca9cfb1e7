//! Prints the values of the reference problems as one JSON object. `cargo xtask reference` builds and runs it.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use bainite::prelude::*;
use clap::{ArgMatches, Command, arg, value_parser};
use serde_json::{Map, Value};

fn options() -> ArgMatches {
    Command::new("cargo xtask reference")
        .about("Computes the reference problems, and prints their values as one JSON object")
        .args([
            arg!(<DIR> "The folder that holds meshes/tri.msh and its like").value_parser(value_parser!(PathBuf)),
            arg!(--device <D> "cpu, cuda, hip, wgpu, cubecl-cuda and its like, or a card, as in cuda:1 [default: the best]")
                .value_parser(DeviceId::from_str),
            arg!(--only <KEY_PREFIX>... "Only the cases whose keys start so, such as laplace/tri [default: all]"),
        ])
        .get_matches()
}

fn compute(options: &ArgMatches) -> Result<Value> {
    let folder: PathBuf = options.get_one("DIR").cloned().unwrap_or_default();
    let prefixes: Vec<&str> = options.get_many("only").into_iter().flatten().map(String::as_str).collect();
    let cases = bainite_reference::select(&prefixes)?;
    let device = match options.get_one::<DeviceId>("device") {
        Some(&id) => open_device(id, Precision::F64)?,
        None => best_device(Precision::F64)?,
    };
    let entries = cases.iter().map(|case| Ok((case.key.clone(), case.compute(&folder, &device)?)));
    Ok(entries.collect::<Result<Map<_, _>>>()?.into())
}

fn run() -> std::result::Result<(), Box<dyn std::error::Error>> {
    Ok(writeln!(std::io::stdout(), "{:#}", compute(&options())?)?)
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
