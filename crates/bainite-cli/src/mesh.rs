//! `bainite mesh`.

use std::path::PathBuf;

use bainite::prelude::*;
use clap::{ArgMatches, Command, arg, value_parser};
use serde_json::{Map, json};

use crate::options::{self, given};

pub fn command() -> Command {
    Command::new("mesh")
        .about("Print what a mesh file holds, with the quality of its cells")
        .args([arg!(<FILE> "A Gmsh .msh or Abaqus .inp file").value_parser(value_parser!(PathBuf)), options::json()])
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let summary = read_mesh(given::<PathBuf>(matches, "FILE"))?.summary();
    if !matches.get_flag("json") {
        return Ok(summary.to_string());
    }
    let types = summary.cells_by_type.iter().map(|(cell_type, count)| (cell_type.to_string(), json!(count)));
    let sets =
        summary.sets.iter().map(|set| (set.key.clone(), json!({"dimension": set.dimension, "count": set.count})));
    let report = json!({
        "dimension": summary.dimension,
        "space_dimension": summary.space_dimension,
        "nodes": summary.nodes,
        "cells": summary.cells,
        "cells_by_type": types.collect::<Map<_, _>>(),
        "measure": summary.measure,
        "bounds": summary.bounds,
        "quality": {"min": summary.quality.min, "mean": summary.quality.mean, "worst_cell": summary.worst_cell_label},
        "sets": sets.collect::<Map<_, _>>(),
        "notes": summary.notes,
    });
    Ok(report.to_string())
}
